/* The kernels with which the engine copies arrays, where a copy engine would be slow. */
#ifndef KERNELS_COPY_COPY_H
#define KERNELS_COPY_COPY_H

#include "kernels/stage.h"

/* Copies rows of bytes. It takes any alignment, and writes no padding. */
LAUNCHER void repack_cuda(const void *params, const struct stage_io *io, void *stream);

#define MAX_LAUNCH_RUNS 64

struct byte_run {
    uint8_t *to;
    const uint8_t *from;
    int64_t bytes;
};

/* Copies 1 to MAX_LAUNCH_RUNS runs of any alignment. */
LAUNCHER void copy_runs_cuda(const struct byte_run *runs, int count, void *stream);

/* The cudaError_t of looking for a kernel on the current device, to see if the build has code. */
LAUNCHER int repack_probe_cuda(void);

#ifndef __CUDACC__
extern const struct stage repack_stage;

void repack_cpu(const void *params, const struct stage_io *io);
#endif

#endif
