/* Sizes the grid of a kernel that follows a `launch_shape`. Such a kernel loops over its work. */
#ifndef KERNELS_GRID_CUH
#define KERNELS_GRID_CUH

#include "kernels/stage.h"

/* `most` is the kernel's own choice, and its launch bound. */
static inline int block_threads(const stage_io *io, int most)
{
    return io->shape.threads ? (int)min64(io->shape.threads, most) : most;
}

/* Limits the grid's x. Each x loads `block_bytes` at a time, summed over the grid's y. */
static inline unsigned grid_blocks(const stage_io *io, int64_t blocks, int64_t block_bytes)
{
    const int64_t limit = io->shape.bytes_in_flight;
    return (unsigned)(limit ? min64(blocks, ceil_div(limit, block_bytes)) : blocks);
}

#endif
