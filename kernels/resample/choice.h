/* Which GPU kernels serve a warp or a resize. The launchers and the lowering both ask. */
#ifndef KERNELS_RESAMPLE_CHOICE_H
#define KERNELS_RESAMPLE_CHOICE_H

#include "kernels/resample/warp.h"

/* Beyond this ratio a block's input is too large, or mostly unused. */
#define SEPARABLE_MAX_RATIO 4

/* In an output row, so that a warp always has a full share. */
#define SEPARABLE_MIN_SAMPLES 128

SHARED_FN bool suits_separable(double ratio_x, double ratio_y, int64_t row_samples)
{
    return fmax(ratio_x, ratio_y) <= SEPARABLE_MAX_RATIO && row_samples >= SEPARABLE_MIN_SAMPLES;
}

/* Other types have only the plain kernel. */
SHARED_FN bool warp_is_fast_for(int32_t type)
{
    return type == GPUIMG_U8 || type == GPUIMG_U16 || type == GPUIMG_F32;
}

/* The fast kernels have a second version, for rows of any alignment, for the commonest pixels. */
#define HAS_UNALIGNED_WARP(sample_size, channels) \
    ((channels) == 1 || ((channels) == 3 && (sample_size) <= 2))

SHARED_FN bool warp_is_separable(const struct warp *warp, int32_t type, int32_t channels)
{
    if (warp->mapping != WARP_SCALE || warp->border != BORDER_REPLICATE || warp->taps == 1)
        return false;
    const int64_t width = llrint((double)warp->width / warp->scale.x);
    return warp_is_fast_for(type) &&
           suits_separable(warp->scale.x, warp->scale.y, width * channels);
}

/* Whether warp_cuda reads and writes rows of any alignment, in every tile of the frame. */
SHARED_FN bool warp_takes_any_rows(const struct warp *warp, int32_t type, int32_t channels)
{
    return warp_is_separable(warp, type, channels) || !warp_is_fast_for(type) ||
           HAS_UNALIGNED_WARP(sample_bytes(type), channels);
}

#endif
