/* Which input pixels a rectangle of resampled output needs, so that large frames can be tiled. */
#ifndef KERNELS_RESAMPLE_FOOTPRINT_H
#define KERNELS_RESAMPLE_FOOTPRINT_H

#include "kernels/resample/warp.h"

/* Pixels of the input frame, ends included. It is empty if `left` is past `right`. */
struct reach {
    int32_t left, top, right, bottom;
};

/* The params of a stage with WARP_TABLE: the warp, and what each square cell of its output reads.
 */
struct surveyed_warp {
    struct warp warp;
    int64_t cell, columns;
    struct reach cells[];
};

/* The size of the params for a map of this size. */
size_t survey_bytes(int64_t width, int64_t height);

/* Fills in all but `survey->warp` from the map, which is in host memory. */
void survey_map(struct surveyed_warp *survey, const struct map_entry *map, int64_t width,
                int64_t height);

struct rect warp_footprint(const void *params, struct rect out);

#endif
