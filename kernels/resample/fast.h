/* The fast resampling kernels, for the sample types that cameras and detectors give. */
#ifndef KERNELS_RESAMPLE_FAST_H
#define KERNELS_RESAMPLE_FAST_H

#include <cuda_runtime.h>

#include "kernels/resample/area.h"
#include "kernels/resample/warp.h"

/* Each queues the work, or returns false if its kernels do not serve these frames. */
bool warp_fast(const warp &warp, const stage_io &io, cudaStream_t stream);
bool warp_resize(const warp &warp, const stage_io &io, cudaStream_t stream); /* warp_is_separable */
bool area_fast(const area &area, const stage_io &io, cudaStream_t stream);

#endif
