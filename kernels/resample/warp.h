/*
 * The stage that reads each output pixel from a computed position: where that is, and which pixels
 * lie around it. Positions are doubles in the whole frame's coordinates, so neither a large frame
 * nor tiling costs a bit.
 */
#ifndef KERNELS_RESAMPLE_WARP_H
#define KERNELS_RESAMPLE_WARP_H

#include "kernels/sample.h"
#include "proto/ops/resample.h"

/* A position this far outside the frame means nothing, and gives `value` whatever the border. */
#define WARP_FAR (1 << 30)
#define WARP_MAX_TAPS 4
#define WARP_OUTSIDE (-1) /* for an index: the tap reads `value` */

enum warp_mapping { WARP_SCALE, WARP_AFFINE, WARP_PERSPECTIVE, WARP_LENS, WARP_TABLE };

struct position {
    double x, y;
};

struct lens {
    double fx, fy, cx, cy, k1, k2, p1, p2, k3;
    double per_fx, per_fy;
};

struct __attribute__((aligned(8))) map_entry {
    float x, y;
};

struct warp {
    int32_t mapping, border;
    int32_t taps;              /* along each axis: 1 for nearest, 2 for linear, 4 for cubic */
    int64_t width, height;     /* of the input frame */
    struct position low, high; /* a position that is not strictly between these gives `value` */
    double value[GPUIMG_MAX_CHANNELS]; /* rounded to the sample type */
    union {
        struct position scale;
        double matrix[9]; /* row-major, from the output to the input */
        struct lens lens;
        struct {
            const struct map_entry *entries; /* in the back end's memory */
            int64_t width;
        } table;
    };
};

SHARED_FN double scaled_source(double scale, int32_t index)
{
    return (index + 0.5) * scale - 0.5;
}

SHARED_FN double matrix_row(const double *row, double x, double y)
{
    return fma(row[0], x, fma(row[1], y, row[2]));
}

/* Written as a displacement, so that a lens without distortion changes nothing at all. */
SHARED_FN struct position lens_source(const struct lens *lens, double column, double row)
{
    const double x = (column - lens->cx) * lens->per_fx, y = (row - lens->cy) * lens->per_fy;
    const double r2 = fma(x, x, y * y);
    const double radial = fma(fma(lens->k3, r2, lens->k2), r2, lens->k1) * r2;
    const double gain = fma(2.0, fma(lens->p2, x, lens->p1 * y), radial);
    const struct position source = {fma(lens->fx, fma(x, gain, lens->p2 * r2), column),
                                    fma(lens->fy, fma(y, gain, lens->p1 * r2), row)};
    return source;
}

/* Where output pixel (x, y) of the frame comes from. `mapping` is the warp's, maybe as a constant.
 */
SHARED_FN struct position warp_source(const struct warp *warp, int mapping, int32_t x, int32_t y)
{
    struct position source;
    if (mapping == WARP_SCALE) {
        source.x = scaled_source(warp->scale.x, x);
        source.y = scaled_source(warp->scale.y, y);
    } else if (mapping == WARP_LENS) {
        source = lens_source(&warp->lens, x, y);
    } else if (mapping == WARP_TABLE) {
        const struct map_entry entry = warp->table.entries[y * warp->table.width + x];
        source.x = entry.x;
        source.y = entry.y;
    } else {
        source.x = matrix_row(&warp->matrix[0], x, y);
        source.y = matrix_row(&warp->matrix[3], x, y);
        if (mapping == WARP_PERSPECTIVE) {
            const double per_depth = 1 / matrix_row(&warp->matrix[6], x, y);
            source.x *= per_depth;
            source.y *= per_depth;
        }
    }
    return source;
}

/* False for NaN too. */
SHARED_FN bool warp_reads_frame(const struct warp *warp, struct position source)
{
    return source.x > warp->low.x && source.x < warp->high.x && source.y > warp->low.y &&
           source.y < warp->high.y;
}

/* The first of the pixels that a coordinate reads, and how far it lies past the pixel before it. */
SHARED_FN int64_t first_tap(int taps, double coordinate, double *fraction)
{
    const double whole = taps == 1 ? rint(coordinate) : floor(coordinate);
    *fraction = coordinate - whole;
    return (int64_t)whole - (taps - 1) / 2;
}

/* The pixel that stands in for `index` along a side of `size`, or WARP_OUTSIDE. */
SHARED_FN int64_t border_index(int border, int64_t index, int64_t size)
{
    if (index >= 0 && index < size)
        return index;
    if (border == BORDER_CONSTANT)
        return WARP_OUTSIDE;
    if (border == BORDER_REPLICATE || size == 1)
        return index < 0 ? 0 : size - 1;
    /* Both fit 32 bits, since taps end near WARP_FAR, and that division is far cheaper on a GPU. */
    const uint32_t period = (uint32_t)(2 * (size - 1));
    const uint32_t phase = (uint32_t)(index < 0 ? -index : index) % period;
    return phase < size ? phase : period - phase;
}

/* border_index within a tile. The clamp keeps reads in bounds without trusting the footprint. */
SHARED_FN int32_t tile_index(int border, int64_t index, int64_t size, int64_t start, int64_t length)
{
    const int64_t inside = border_index(border, index, size);
    if (inside == WARP_OUTSIDE)
        return WARP_OUTSIDE;
    return (int32_t)max64(0, min64(inside - start, length - 1));
}

SHARED_FN int32_t warp_column(const struct warp *warp, const struct view *in, int64_t x)
{
    return tile_index(warp->border, x, warp->width, in->x0, in->width);
}

SHARED_FN int32_t warp_row(const struct warp *warp, const struct view *in, int64_t y)
{
    return tile_index(warp->border, y, warp->height, in->y0, in->height);
}

LAUNCHER void warp_cuda(const void *params, const struct stage_io *io, void *stream);
LAUNCHER bool warp_cuda_each(const void *params, const struct stage_io *io, void *stream);

#ifndef __CUDACC__
void warp_cpu(const void *params, const struct stage_io *io);
#endif

#endif
