/* The stage that turns a Bayer mosaic into RGB, and its filters. */
#ifndef KERNELS_MOSAIC_DEMOSAIC_H
#define KERNELS_MOSAIC_DEMOSAIC_H

#include "kernels/pixel/pixel.h"

struct demosaic {
    int32_t red_x, red_y; /* where red lies in the frame's top-left 2x2 */
    bool malvar;
};

/* How far the filters reach. */
#define BILINEAR_RADIUS 1
#define MALVAR_RADIUS 2

/*
 * Mirrors a position that is at most MALVAR_RADIUS outside [0, size); any other gives some position
 * inside. An input tile ends only where no tap reaches or where the frame does, so mirroring at its
 * edges is mirroring at the frame's.
 */
SHARED_FN int64_t mosaic_mirror(int64_t position, int64_t size)
{
    position = position < 0 ? -position : position;
    position = position < size ? position : 2 * (size - 1) - position;
    return min64(position < 0 ? -position : position, size - 1);
}

/* Every step is exact in a float for 8- and 16-bit samples, so CUDA uses floats for those. */
#ifdef __CUDACC__
#define FOR_ANY_REAL template <class real>
#define MOSAIC_TAPS mosaic_taps<real>
#else
typedef double real;
#define FOR_ANY_REAL
#define MOSAIC_TAPS struct mosaic_taps
#endif

/* A sample and sums of those around it. The far ones are two pixels away, for Malvar only. */
FOR_ANY_REAL struct mosaic_taps {
    real centre;
    real beside, above_below, corners;
    real far_beside, far_above_below;
};

/*
 * The filters of Malvar, He and Cutler, "High-quality linear interpolation for demosaicing of
 * Bayer-patterned color images" (2004), add a multiple of the centre colour's Laplacian to the
 * bilinear ones.
 */

/* Green, at a red or blue pixel. */
FOR_ANY_REAL SHARED_FN real mosaic_green(MOSAIC_TAPS at, bool malvar)
{
    const real near = at.beside + at.above_below, far = at.far_beside + at.far_above_below;
    return malvar ? (2 * near + (4 * at.centre - far)) / 8 : near / 4;
}

/* Blue at a red pixel, or red at a blue one. */
FOR_ANY_REAL SHARED_FN real mosaic_opposite(MOSAIC_TAPS at, bool malvar)
{
    const real far = at.far_beside + at.far_above_below;
    return malvar ? (4 * at.corners + 3 * (4 * at.centre - far)) / 16 : at.corners / 4;
}

/* At a green pixel, the colour of its neighbours in the row, or else in the column. */
FOR_ANY_REAL SHARED_FN real mosaic_at_green(MOSAIC_TAPS at, bool in_row, bool malvar)
{
    const real near = in_row ? at.beside : at.above_below;
    const real along = in_row ? at.far_beside : at.far_above_below;
    const real across = in_row ? at.far_above_below : at.far_beside;
    return malvar ? (4 * near + (5 * at.centre - at.corners) - along + across / 2) / 8 : near / 2;
}

LAUNCHER void demosaic_cuda(const void *params, const struct stage_io *io, void *stream);

#ifndef __CUDACC__
void demosaic_cpu(const void *params, const struct stage_io *io);
#endif

#endif
