/*
 * The arithmetic of back-projection, which both back ends share.
 *
 * A slice is divided into squares, on a grid that no tile or pass moves. For each angle, the middle
 * of a square is projected onto the detector in f64. Its pixels' positions are counted from the
 * column there, so they are small and f32 holds them well. Each pixel adds its angles in order.
 */
#ifndef KERNELS_TOMOGRAPHY_BACKPROJECT_H
#define KERNELS_TOMOGRAPHY_BACKPROJECT_H

#include <math.h>

#include "kernels/stage.h"

#define SQUARE_SIDE 64
#define SQUARE_HALF 32

/* A square's shadow lies within this many columns on either side: over SQUARE_HALF * sqrt(2) + 1 */
#define SHADOW_HALF 48
#define SHADOW_COLUMNS (2 * SHADOW_HALF)

/* In columns. It is far more than the rounding error of a position. */
#define EDGE_DOUBT 0x1p-12F

struct direction {
    double cos, sin;
};

struct backproject {
    const struct direction *directions; /* one for each angle */
    double center;
    int32_t columns, angles; /* the sinogram's width and height */
    int32_t axis;            /* the slice's column and row at which the axis of rotation lies */
    float scale;
};

/* The middle of a square, in pixels from the axis. */
struct square {
    int32_t x, y;
};

enum overlap { OFF_DETECTOR, ON_DETECTOR, ACROSS_EDGE };

/* Where a square falls at one angle. */
struct shadow {
    float cos, sin;
    float middle; /* the position of the square's middle, from 0 to 1 */
    int32_t overlap;
    int32_t origin; /* the column that is position 0 */
};

/* The line through two neighbouring samples. In this form it needs no fraction of a position. */
struct segment {
    float at_origin, slope;
};

/* `left` and `top` are the square's first pixel in the slice. */
SHARED_FN struct square square_at(const struct backproject *scan, int64_t left, int64_t top)
{
    const struct square square = {(int32_t)left + SQUARE_HALF - scan->axis,
                                  (int32_t)top + SQUARE_HALF - scan->axis};
    return square;
}

/* How far from the axis a pixel falls on the detector. */
SHARED_FN double project_pixel(struct direction direction, int32_t x, int32_t y)
{
    return x * direction.cos - y * direction.sin;
}

/* A shadow that is far off the detector never becomes an integer, so any center is safe. */
SHARED_FN struct shadow shadow_of(const struct backproject *scan, struct square square, int angle)
{
    const struct direction direction = scan->directions[angle];
    const double middle = scan->center + project_pixel(direction, square.x, square.y);
    const double reach = SQUARE_HALF * (fabs(direction.cos) + fabs(direction.sin)) + EDGE_DOUBT;
    const double depth = fmin(middle, scan->columns - 1 - middle);
    struct shadow shadow = {(float)direction.cos, (float)direction.sin, 0, OFF_DETECTOR, 0};
    if (depth >= -reach) {
        shadow.middle = (float)(middle - floor(middle));
        shadow.overlap = depth > reach ? ON_DETECTOR : ACROSS_EDGE;
        shadow.origin = (int32_t)floor(middle);
    }
    return shadow;
}

/* `dx` and `dy` are a pixel's distances from the middle of its square. */
SHARED_FN float shadow_position(const struct shadow *shadow, float dx, float dy)
{
    return fmaf(dx, shadow->cos, fmaf(dy, -shadow->sin, shadow->middle));
}

SHARED_FN float detector_sample(const struct backproject *scan, const float *row, int32_t column)
{
    const int32_t last = scan->columns - 1, at_most_last = column < last ? column : last;
    return row[at_most_last > 0 ? at_most_last : 0];
}

/* The segment from this whole position to the next. Past the detector's ends it is level. */
SHARED_FN struct segment segment_at(const struct backproject *scan, const float *row,
                                    int32_t origin, int32_t position)
{
    const float sample = detector_sample(scan, row, origin + position);
    const float slope = detector_sample(scan, row, origin + position + 1) - sample;
    const struct segment segment = {fmaf((float)-position, slope, sample), slope};
    return segment;
}

SHARED_FN float segment_value(struct segment segment, float position)
{
    return fmaf(position, segment.slope, segment.at_origin);
}

/* How far a position is inside the detector's nearer end. Within EDGE_DOUBT of 0 it cannot tell. */
SHARED_FN float shadow_depth(const struct backproject *scan, const struct shadow *shadow,
                             float position)
{
    return fminf(position + (float)shadow->origin,
                 (float)(scan->columns - 1 - shadow->origin) - position);
}

/* A term drops to 0 at the detector's ends, so this decides in f64, as scikit-image does. */
SHARED_FN bool meets_detector(const struct backproject *scan, int angle, int32_t x, int32_t y)
{
    const double offset = project_pixel(scan->directions[angle], x, y);
    return offset >= -scan->center && offset <= scan->columns - 1 - scan->center;
}

/* The back ends make NaNs with different bits. */
SHARED_FN float backproject_finish(const struct backproject *scan, float sum)
{
    return isnan(sum) ? NAN : sum * scan->scale;
}

void backproject_cpu(const void *params, const struct stage_io *io);
LAUNCHER void backproject_cuda(const void *params, const struct stage_io *io, void *stream);
LAUNCHER bool backproject_cuda_each(const void *params, const struct stage_io *io, void *stream);

#endif
