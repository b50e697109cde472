/* Counts samples in bins on the GPU. Integer atomics give the same counts in any order. */
#include "kernels/reduce/fold.cuh"
#include "kernels/reduce/histogram.h"

constexpr int THREADS = 256;
constexpr int MOST_SHARED_COUNTS = 48 * 1024 / sizeof(uint32_t);
/* Merging a block's counts is costly, so blocks are made long, as long as enough remain. */
constexpr int FEWEST_BLOCK_VECTORS = 4 * THREADS, ENOUGH_BLOCKS = 4096;
constexpr int SAMPLES_PER_COUNT = 4; /* a block reads at least so many for each count it merges */

struct HistogramJob {
    struct histogram histogram;
    struct view in, out;
    int64_t row_vectors, block_vectors;
    int32_t shared_counts; /* 0 if they do not fit, and samples go straight to the output */
};

static __global__ void clear_counts(const struct view out)
{
    const int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < out.width * out.channels)
        ((uint32_t *)view_row(&out, blockIdx.y, 0))[i] = 0;
}

/* Lanes that hit the same count add once, or a flat frame would queue on one address. */
static DEVICE_FN void count_in_output(uint32_t *counts, int index)
{
    const unsigned same = __match_any_sync(__activemask(), index);
    if (threadIdx.x % WARP_LANES == __ffs(same) - 1)
        atomicAdd(&counts[index], __popc(same));
}

/* Bytes are counted by value, and each value's bin is found when the block merges its counts. */
template <class T, bool ALIGNED>
static __global__ void __launch_bounds__(THREADS) count(const HistogramJob job)
{
    constexpr int SAMPLES = VECTOR_BYTES / sizeof(T);
    constexpr int32_t EDGE_TYPE = std::is_same_v<T, float> ? GPUIMG_F32 : GPUIMG_F64;
    extern __shared__ uint32_t shared[];
    uint32_t *counts = (uint32_t *)view_row(&job.out, blockIdx.y, 0);
    const int channels = job.in.channels;
    for (int i = threadIdx.x; i < job.shared_counts; i += THREADS)
        shared[i] = 0;
    __syncthreads();

    const int64_t start = blockIdx.x * job.block_vectors;
    const int64_t end = min64(start + job.block_vectors, job.row_vectors * job.in.height);
    for (int64_t index = start + threadIdx.x; index < end; index += THREADS) {
        const int64_t y = index / job.row_vectors, x = index - y * job.row_vectors;
        const int valid = min64(job.in.width * channels - x * SAMPLES, SAMPLES);
        Fetch<ALIGNED> fetch;
        fetch.start(view_row(&job.in, blockIdx.y, y) + x * VECTOR_BYTES, valid * sizeof(T));
        const Vector vector = fetch.get();
        int channel = x * SAMPLES % channels;
#pragma unroll
        for (int j = 0; j < SAMPLES; j++) {
            if (j >= valid)
                break;
            const int slot = sizeof(T) == 1
                                 ? vector.sample<uint8_t>(j)
                                 : histogram_bin(&job.histogram, EDGE_TYPE, vector.sample<T>(j));
            if (sizeof(T) == 1 || (slot != NO_BIN && job.shared_counts))
                atomicAdd(&shared[slot * channels + channel], 1);
            else if (slot != NO_BIN)
                count_in_output(counts, slot * channels + channel);
            channel = channel + 1 == channels ? 0 : channel + 1;
        }
    }
    __syncthreads();

    for (int i = threadIdx.x; i < job.shared_counts; i += THREADS) {
        const int slot = i / channels;
        const int bin = sizeof(T) == 1 ? histogram_bin(&job.histogram, EDGE_TYPE, (T)slot) : slot;
        if (shared[i] && bin != NO_BIN)
            atomicAdd(&counts[bin * channels + i % channels], shared[i]);
    }
}

void histogram_cuda(const void *params, const struct stage_io *io, void *stream)
{
    const struct view in = io->in;
    HistogramJob job = {};
    job.histogram = *(const struct histogram *)params;
    job.in = in;
    job.out = io->out;
    const int slots = (sample_bytes(in.type) == 1 ? BYTE_VALUES : job.histogram.bins) * in.channels;
    job.shared_counts = slots <= MOST_SHARED_COUNTS ? slots : 0;
    job.row_vectors = ceil_div(in.width * in.channels, vector_samples(in.type));
    const int64_t to_merge = job.shared_counts * SAMPLES_PER_COUNT / vector_samples(in.type);
    const int64_t share = job.row_vectors * in.height * io->frames / ENOUGH_BLOCKS;
    job.block_vectors = round_up(max64(FEWEST_BLOCK_VECTORS, max64(to_merge, share)), THREADS);

    const dim3 out_grid(ceil_div(job.histogram.bins * in.channels, THREADS), io->frames);
    clear_counts<<<out_grid, THREADS, 0, (cudaStream_t)stream>>>(job.out);
    const dim3 grid(ceil_div(job.row_vectors * in.height, job.block_vectors), io->frames);
    with_sample(in.type, [&](auto zero) {
        using T = decltype(zero);
        const auto kernel = view_is_aligned(&in) ? count<T, true> : count<T, false>;
        kernel<<<grid, THREADS, job.shared_counts * sizeof(uint32_t), (cudaStream_t)stream>>>(job);
    });
}
