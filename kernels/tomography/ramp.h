/*
 * The ramp filter, which comes before back-projection. It is a direct convolution of each row: an
 * output starts at 0, and takes fmaf(sample, tap, sum) for every sample from left to right.
 */
#ifndef KERNELS_TOMOGRAPHY_RAMP_H
#define KERNELS_TOMOGRAPHY_RAMP_H

#include "kernels/stage.h"

/* The taps go on for this many zeros or more at both ends, so that no loop needs a short step. */
#define RAMP_PADDING 64

struct ramp {
    int64_t width;     /* of a whole row */
    const float *taps; /* indexed by the output's column minus the sample's; 16-byte aligned */
};

#ifndef __CUDACC__
#include "proto/ops/tomography.h"

/* Adds the stage, whose output is f32. `window` is not RAMP_NONE. */
int ramp_add(struct builder *builder, enum ramp_window window);
#endif

LAUNCHER void ramp_cuda(const void *params, const struct stage_io *io, void *stream);

#endif
