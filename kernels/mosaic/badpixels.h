/* The stage that copies frames and then repairs a list of their pixels. */
#ifndef KERNELS_MOSAIC_BADPIXELS_H
#define KERNELS_MOSAIC_BADPIXELS_H

#include "kernels/pixel/pixel.h"

#define NEIGHBOURS 8

struct bad_pixel {
    int32_t x, y;
    uint32_t good; /* a bit for each neighbour that is in the frame and not masked; never 0 */
};

struct badpixels {
    const struct bad_pixel *list; /* in the order of rows */
    const int64_t *row_starts;    /* in the list, for each row of the frame and for its end */
    int64_t count;
    int32_t reach; /* how many pixels away the neighbours are */
};

/* Neighbours count along the rows of the 3x3 square, and skip its centre. */
SHARED_FN int neighbour_dx(int neighbour)
{
    return (neighbour + (neighbour >= NEIGHBOURS / 2)) % 3 - 1;
}

SHARED_FN int neighbour_dy(int neighbour)
{
    return (neighbour + (neighbour >= NEIGHBOURS / 2)) / 3 - 1;
}

/*
 * The median of `count` values; the array's other places hold infinity. Every index is a constant
 * once the loops are unrolled, so CUDA keeps the array in registers.
 */
SHARED_FN double median_of(double values[NEIGHBOURS], int count)
{
    for (int round = 0; round < NEIGHBOURS / 2; round++) {
        for (int parity = 0; parity < 2; parity++) {
            for (int i = parity; i + 1 < NEIGHBOURS; i += 2) {
                const double first = values[i], second = values[i + 1];
                values[i] = second < first ? second : first;
                values[i + 1] = second < first ? first : second;
            }
        }
    }
    double low = values[0], high = values[0];
    for (int i = 1; i <= NEIGHBOURS / 2; i++) {
        low = i <= (count - 1) / 2 ? values[i] : low;
        high = i <= count / 2 ? values[i] : high;
    }
    return low == high ? low : low / 2 + high / 2;
}

/* Repairs `bad`, which lies in one of the output tile's rows, if it lies in the tile. */
SHARED_FN void badpixels_repair(int32_t type, const struct view *in, const struct view *out,
                                int64_t frame, struct bad_pixel bad, int reach)
{
    if (bad.x < out->x0 || bad.x >= out->x0 + out->width)
        return;
    const int channels = in->channels;
    for (int c = 0; c < channels; c++) {
        double values[NEIGHBOURS];
        int count = 0;
        bool any_nan = false;
        for (int n = 0; n < NEIGHBOURS; n++) {
            /* Reading the pixel itself for a missing neighbour lets all loads go out together. */
            const int good = bad.good >> n & 1, step = good * reach;
            const double value =
                sample_load(type, view_row(in, frame, bad.y + step * neighbour_dy(n) - in->y0),
                            (bad.x + step * neighbour_dx(n) - in->x0) * channels + c);
            values[n] = good ? value : (double)INFINITY;
            any_nan |= isnan(values[n]) != 0;
            count += good;
        }
        sample_store(type, view_row(out, frame, bad.y - out->y0), (bad.x - out->x0) * channels + c,
                     one_nan(any_nan ? (double)NAN : median_of(values, count)));
    }
}

LAUNCHER void badpixels_cuda(const void *params, const struct stage_io *io, void *stream);

#ifndef __CUDACC__
void badpixels_cpu(const void *params, const struct stage_io *io);

/*
 * Checks a mask against the builder's frames and lists the pixels that can be repaired.
 * The caller has set `bad->reach`.
 */
int badpixels_prepare(struct builder *builder, const struct table *mask, struct badpixels *bad);
#endif

#endif
