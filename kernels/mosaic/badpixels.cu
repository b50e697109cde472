/* Repairs bad pixels on the GPU. They are few, so a plain copy comes first and they follow. */
#include "kernels/mosaic/badpixels.h"
#include "kernels/pixel/walk.cuh"

constexpr int COPY_ITEMS = 2;
constexpr int REPAIR_THREADS = 128;
constexpr int REPAIR_MAX_BLOCKS = 1024; /* for each frame */

static __global__ void __launch_bounds__(WALK_THREADS)
    copy_kernel(const plane in, const plane out, const walk<COPY_ITEMS> cells)
{
    const cell at = cells.at(thread_index());
    run<ROW_ALIGNMENT> runs[COPY_ITEMS];
    load_cell(in, at, runs);
    const auto writer = writer_for<ROW_ALIGNMENT>(out, at);
#pragma unroll
    for (int item = 0; item < COPY_ITEMS; item++)
        writer.store(item, runs[item]);
}

template <int32_t TYPE>
static __global__ void __launch_bounds__(REPAIR_THREADS)
    repair_kernel(const badpixels bad, const view in, const view out)
{
    const int64_t end = bad.row_starts[out.y0 + out.height];
    for (int64_t i = bad.row_starts[out.y0] + thread_index(); i < end; i += gridDim.x * blockDim.x)
        badpixels_repair(TYPE, &in, &out, blockIdx.y, bad.list[i], bad.reach);
}

void badpixels_cuda(const void *params, const stage_io *io, void *stream)
{
    const badpixels *bad = (const badpixels *)params;
    const int64_t runs = ceil_div(view_row_bytes(&io->out), ROW_ALIGNMENT);
    const auto cells = walk<COPY_ITEMS>::over(io, runs, false);
    copy_kernel<<<cells.blocks(), WALK_THREADS, 0, (cudaStream_t)stream>>>(
        cells.plane_of(view_under_output(io)), cells.plane_of(io->out), cells);

    const dim3 grid(min64(ceil_div(bad->count, REPAIR_THREADS), REPAIR_MAX_BLOCKS), io->frames);
    switch (io->in.type) {
#define REPAIR_CASE(code, ctype)   \
    case code:                     \
        return repair_kernel<code> \
            <<<grid, REPAIR_THREADS, 0, (cudaStream_t)stream>>>(*bad, io->in, io->out);
        SAMPLE_TYPES(REPAIR_CASE)
#undef REPAIR_CASE
    }
}
