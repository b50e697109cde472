/* Reads the `values` and `tables` properties: words of the form NAME=TEXT. */
#ifndef GSTREAMER_ARGUMENTS_H
#define GSTREAMER_ARGUMENTS_H

#include "plugin.h"

#define MOST_NUMBERS 9 /* in a row, as for `perspective $h` */

/* One row for each of a plan's `$name`s. It points into itself and into the plan. */
struct values {
    struct gpuimg_value each[GPUIMG_MAX_VALUES];
    double numbers[GPUIMG_MAX_VALUES][MOST_NUMBERS];
    size_t count;
};

/* From text such as "a=12.5 m=1,0,5,0,1,0", which may be NULL. */
bool values_parse(struct values *values, const char *text, const gpuimg_plan *plan, GError **error);

struct tables {
    struct gpuimg_table each[GPUIMG_MAX_TABLES];
    struct gpuimg_layout layouts[GPUIMG_MAX_TABLES];
    size_t count;
};

/* From text such as "dark=dark.raw:640x480:u16", which may be NULL. Clear them even if it fails. */
bool tables_load(struct tables *tables, const char *text, GError **error);
void tables_clear(struct tables *tables);

#endif
