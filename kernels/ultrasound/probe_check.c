/* Checks the tables of `beamform elements= transmit=`, which come from a client. */
#include "kernels/sample.h"
#include "kernels/ultrasound/lower.h"

#include <inttypes.h>

#define TABLE_SHAPE "@%s is %" PRId64 " frame(s) of %" PRId64 " x %" PRId64 " with %d channel(s)"
#define TABLE_SHAPE_OF(table)                                                    \
    (table)->name, (table)->frames, (table)->shape.height, (table)->shape.width, \
        (int)(table)->shape.channels

/* A third column is taken for something other than degrees only if there are this many elements. */
#define FEWEST_SUSPECT_ELEMENTS 4
#define LEAST_SUSPECT_TURN 0.1    /* radians, between the normals that differ most */
#define SUSPECT_NORMAL_ERROR 0.01 /* radians */
#define SHALLOWEST_SUSPECT_Z 1e-6 /* metres; less may be a 0 that was rounded */
#define DEEPEST_SUSPECT_Z 0.25    /* metres */

static const char *hint_if_transposed(int64_t length, int64_t elements)
{
    return length == elements ? "; transpose it" : "";
}

static bool is_in_range(double value)
{
    return fabs(value) <= ULTRASOUND_LARGEST;
}

static double entry(const struct table *table, int64_t element, int column)
{
    return sample_load(table->shape.type, table->data, element * ELEMENT_VALUES + column);
}

/* Whether the normals, read as radians, are square to the line from each element to the next. */
static bool fit_as_radians(const struct table *table, int64_t elements)
{
    for (int64_t e = 1; e < elements; e++) {
        const double dx = entry(table, e, ELEMENT_X) - entry(table, e - 1, ELEMENT_X);
        const double dz = entry(table, e, ELEMENT_Z) - entry(table, e - 1, ELEMENT_Z);
        const double a = entry(table, e - 1, ELEMENT_NORMAL), b = entry(table, e, ELEMENT_NORMAL);
        const double along = (dx * (sin(a) + sin(b)) + dz * (cos(a) + cos(b))) / 2;
        if (fabs(along) >= SUSPECT_NORMAL_ERROR * hypot(dx, dz))
            return false;
    }
    return true;
}

/* Simulators give normals in radians, and places as x, y, z. Either would silently blur. */
static int check_normals(struct builder *builder, const struct table *table, int64_t elements)
{
    double least = INFINITY, most = -INFINITY;
    bool level = true;
    for (int64_t e = 0; e < elements; e++) {
        least = fmin(least, entry(table, e, ELEMENT_NORMAL));
        most = fmax(most, entry(table, e, ELEMENT_NORMAL));
        level &= entry(table, e, ELEMENT_Z) == 0;
    }
    if (most - least >= LEAST_SUSPECT_TURN && fit_as_radians(table, elements))
        return builder_refuse(builder,
                              "elements=@%s has normals from %g to %g, which fit the probe's curve "
                              "as radians; give them in degrees",
                              table->name, least, most);
    const double largest = fmax(-least, most);
    if (level && largest > SHALLOWEST_SUSPECT_Z && largest < DEEPEST_SUSPECT_Z)
        return builder_refuse(builder,
                              "elements=@%s has only 0 as z, and normals from %g to %g degrees, "
                              "which looks like x, y, z; give x, z or x, z, normal",
                              table->name, least, most);
    return GPUIMG_OK;
}

/* A single row of pixels with 2 or 3 channels, such as complex x + iz, has the same bytes. */
static int check_elements(struct builder *builder, const struct table *table)
{
    static const char *const names[] = {
        [ELEMENT_X] = "x", [ELEMENT_Z] = "z", [ELEMENT_NORMAL] = "normal"};
    const int64_t elements = builder_shape(builder).height;
    const struct shape shape = table->shape;
    const int64_t rows = shape.channels == 1 ? shape.height : shape.height * shape.width;
    const int64_t columns = shape.channels == 1 ? shape.width : shape.channels;
    if (table->frames != 1 || rows != elements || columns < ELEMENT_NORMAL ||
        columns > ELEMENT_VALUES)
        return builder_refuse(builder,
                              "elements=" TABLE_SHAPE ", but needs a row x, z or x, z, normal for "
                              "each of the frames' %" PRId64 " elements (rows)%s",
                              TABLE_SHAPE_OF(table), elements,
                              hint_if_transposed(columns, elements));
    for (int64_t i = 0; i < rows * columns; i++) {
        const double value = sample_load(shape.type, table->data, i);
        if (!is_in_range(value))
            return builder_refuse(builder,
                                  "elements=@%s has %g as the %s of element %" PRId64
                                  "; give finite numbers up to %g, in metres and degrees",
                                  table->name, value, names[i % columns], i / columns,
                                  ULTRASOUND_LARGEST);
    }
    return columns == ELEMENT_VALUES && elements >= FEWEST_SUSPECT_ELEMENTS
               ? check_normals(builder, table, elements)
               : GPUIMG_OK;
}

static int check_wave(struct builder *builder, const struct table *table, int64_t wave)
{
    const int64_t elements = builder_shape(builder).height;
    bool fires = false;
    for (int64_t element = 0; element < elements; element++) {
        const double time = sample_load(table->shape.type, table->data, wave * elements + element);
        if (!isnan(time) && !is_in_range(time))
            return builder_refuse(builder,
                                  "transmit=@%s has %g for element %" PRId64 " of wave %" PRId64
                                  "; give a time in seconds, or NaN for a silent element",
                                  table->name, time, element, wave);
        fires |= !isnan(time);
    }
    if (fires)
        return GPUIMG_OK;
    return builder_refuse(builder,
                          "transmit=@%s has only NaN for wave %" PRId64
                          ", so every element is silent; drop that row and its frames",
                          table->name, wave);
}

/* One wave may also be a column, as a text file with a time on each line gives. */
static int check_transmit(struct builder *builder, const struct table *table, int *waves)
{
    const int64_t elements = builder_shape(builder).height;
    const struct shape shape = table->shape;
    const bool is_column = shape.width == 1 && shape.height == elements;
    if (table->frames != 1 || shape.channels != 1 || (shape.width != elements && !is_column))
        return builder_refuse(builder,
                              "transmit=" TABLE_SHAPE ", but needs a row for each wave, with a "
                              "time for each of the frames' %" PRId64 " elements (rows)%s",
                              TABLE_SHAPE_OF(table), elements,
                              hint_if_transposed(shape.height, elements));
    const int64_t rows = is_column ? 1 : shape.height;
    if (rows > BEAMFORM_MAX_WAVES)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "transmit=@%s has %" PRId64 " waves (rows) but the limit is %d; beamform them "
                    "in several chains, and add the images",
                    table->name, rows, BEAMFORM_MAX_WAVES);
    *waves = (int)rows;
    int status = GPUIMG_OK;
    for (int64_t wave = 0; wave < rows && !status; wave++)
        status = check_wave(builder, table, wave);
    return status;
}

int probe_check(struct builder *builder, const struct op_call *call, int *waves)
{
    const struct table *elements = builder_table(builder, call, BEAMFORM_ELEMENTS);
    const struct table *transmit = builder_table(builder, call, BEAMFORM_TRANSMIT);
    const int status = elements ? check_elements(builder, elements) : GPUIMG_OK;
    return status || !transmit ? status : check_transmit(builder, transmit, waves);
}
