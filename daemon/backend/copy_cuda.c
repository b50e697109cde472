/* A copy engine is the fastest way over the link, but each call keeps it idle for microseconds. */
#include "daemon/backend/copy_cuda.h"

#include "kernels/copy/copy.h"

/* Beside kernels, a run of bytes up to this long goes by kernel too. */
#define SHORT_RUN_BYTES (256 << 10)

/* Past this many copy calls for one transfer, a kernel is quicker. */
#define MAX_COPY_CALLS 8

/* A transfer as the copy engines see it: `calls` blocks of `rows` rows. */
struct blocks {
    int64_t calls, rows, row_bytes;
    int64_t to_pitch, from_pitch;
    bool linear;
};

static struct blocks blocks_of(const struct transfer *transfer)
{
    const struct view *to = &transfer->to, *from = &transfer->from;
    const bool one_row = to->height == 1;
    struct blocks blocks = {
        .row_bytes = view_row_bytes(to),
        .to_pitch = one_row ? to->frame_stride : to->row_stride,
        .from_pitch = one_row ? from->frame_stride : from->row_stride,
    };
    /* Frames whose rows continue evenly are one tall frame. */
    const bool tall = to->frame_stride == to->height * blocks.to_pitch &&
                      from->frame_stride == from->height * blocks.from_pitch;
    blocks.rows = to->height * (tall ? transfer->frames : 1);
    blocks.calls = tall ? 1 : transfer->frames;
    blocks.linear = blocks.rows == 1 ||
                    (blocks.to_pitch == blocks.row_bytes && blocks.from_pitch == blocks.row_bytes);
    return blocks;
}

static cudaError_t copy_blocks(const struct transfer *transfer, const struct blocks *blocks,
                               cudaStream_t stream)
{
    cudaError_t result = cudaSuccess;
    for (int64_t i = 0; i < blocks->calls && result == cudaSuccess; i++) {
        void *to = view_row(&transfer->to, i, 0);
        const void *from = view_row(&transfer->from, i, 0);
        result = blocks->linear ? cudaMemcpyAsync(to, from, blocks->rows * blocks->row_bytes,
                                                  cudaMemcpyDefault, stream)
                                : cudaMemcpy2DAsync(to, blocks->to_pitch, from, blocks->from_pitch,
                                                    blocks->row_bytes, blocks->rows,
                                                    cudaMemcpyDefault, stream);
    }
    return result;
}

/* Handed over together, runs follow each other without the gaps of separate calls. */
static cudaError_t copy_runs_by_engine(const struct byte_run *runs, int count, cudaStream_t stream)
{
#if CUDART_VERSION >= 13000
    if (count > 1) {
        void *to[MAX_TRANSFERS];
        const void *from[MAX_TRANSFERS];
        size_t bytes[MAX_TRANSFERS], first = 0;
        for (int i = 0; i < count; i++) {
            to[i] = runs[i].to;
            from[i] = runs[i].from;
            bytes[i] = runs[i].bytes;
        }
        struct cudaMemcpyAttributes order = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
        return cudaMemcpyBatchAsync(to, from, bytes, count, &order, &first, 1, stream);
    }
#endif
    cudaError_t result = cudaSuccess;
    for (int i = 0; i < count && result == cudaSuccess; i++)
        result =
            cudaMemcpyAsync(runs[i].to, runs[i].from, runs[i].bytes, cudaMemcpyDefault, stream);
    return result;
}

cudaError_t copy_cuda(const struct transfer *transfers, int count, bool link_queue,
                      int64_t max_pitch, cudaStream_t stream)
{
    struct byte_run runs[MAX_TRANSFERS];
    int run_count = 0;
    bool by_kernel = !link_queue;
    cudaError_t result = cudaSuccess;
    for (int i = 0; i < count && result == cudaSuccess; i++) {
        const struct transfer *each = &transfers[i];
        const struct blocks blocks = blocks_of(each);
        const int64_t bytes = blocks.rows * blocks.row_bytes;
        if (blocks.calls == 1 && blocks.linear) {
            runs[run_count++] = (struct byte_run){each->to.data, each->from.data, bytes};
            by_kernel &= bytes <= SHORT_RUN_BYTES;
        } else if (each->within_device || blocks.calls > MAX_COPY_CALLS ||
                   (!blocks.linear && max64(blocks.to_pitch, blocks.from_pitch) > max_pitch)) {
            const struct stage_io io = {.in = each->from, .out = each->to, .frames = each->frames};
            repack_cuda(NULL, &io, stream);
        } else {
            result = copy_blocks(each, &blocks, stream);
        }
    }
    for (int first = 0; by_kernel && first < run_count; first += MAX_LAUNCH_RUNS)
        copy_runs_cuda(runs + first, (int)min64(run_count - first, MAX_LAUNCH_RUNS), stream);
    if (!by_kernel && result == cudaSuccess)
        result = copy_runs_by_engine(runs, run_count, stream);
    return result == cudaSuccess ? cudaGetLastError() : result;
}
