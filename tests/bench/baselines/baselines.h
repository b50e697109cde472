/*
 * What the benchmarks measure inside their own process, without the daemon. Python loads it.
 * Each call returns seconds, or a negative number with a message in gpuimg_last_error().
 */
#ifndef BENCH_BASELINES_H
#define BENCH_BASELINES_H

#include <cuda_runtime_api.h>

#include "gpuimg.h"

/* When a camera's frames come. */
struct pace {
    const double *due; /* for each frame, in seconds from the start */
    int32_t frames;
    int32_t unmeasured; /* how many of the first frames are left out of the result */
};

/* A chain and frames to run it on. */
struct workload {
    const char *chain;
    const struct gpuimg_layout *layout;
    const struct gpuimg_table *tables;
    size_t table_count;
    const void *data;
    int64_t frames;
    const struct pace *pace; /* or NULL, for one run straight after another */
};

/* The chain's kernels over all the frames, which are already on the device. The median. */
double baseline_resident(const struct workload *workload);

/* What a careful user would write: pinned upload, kernels, download, wait. The median. */
double baseline_round_trip(const struct workload *workload);

/* One device-to-device copy. The median. */
double baseline_device_copy(uint64_t bytes);

/* An upload and a download at once, with no kernel, over many such pairs. Either may be 0. */
double baseline_link(uint64_t up, uint64_t down);

/* ---- Shared by the above ---- */

/* Page-locked shared memory, of the kind that clients use, filled with noise. */
void *pinned_create(uint64_t bytes);
void pinned_destroy(void *memory, uint64_t bytes);

/* The median time of `work`, by device events or, with `on_host`, including the wait for it. */
double time_median(void (*work)(void *context, cudaStream_t stream), void *context, int on_host);

/* The median time of `work` and the wait for it, in a thread that sleeps until each frame is due.
 */
double time_paced(void (*work)(void *context, cudaStream_t stream), void *context,
                  const struct pace *pace);

/* `seconds`, unless CUDA has failed. */
double checked(double seconds);

#endif
