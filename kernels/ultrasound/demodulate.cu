/* Demodulation on the GPU. A block filters part of one row out of shared memory. */
#include "kernels/sample.cuh"
#include "kernels/ultrasound/demodulate.h"

namespace
{

constexpr int THREADS = 128;
constexpr int STEP = DEMODULATE_STEP;
constexpr int SEGMENT = THREADS * STEP; /* outputs per block */
static_assert(STEP * sizeof(float) == sizeof(float4), "a step of samples is one load");

/* Each thread slides a window of registers along the samples, so a load feeds 32 multiply-adds. */
__device__ __forceinline__ void filter_step(const demodulate &filter, const float4 *samples,
                                            phasor (&sums)[STEP])
{
    const float4 *tap_pairs = (const float4 *)filter.taps;
    const int steps = 2 * filter.reach / STEP;
    float4 near = samples[0];
#pragma unroll 2
    for (int step = 0; step < steps; step++) {
        const float4 far = samples[step + 1];
        const float4 a = __ldg(tap_pairs + 2 * step), b = __ldg(tap_pairs + 2 * step + 1);
        const phasor taps[STEP] = {{a.x, a.y}, {a.z, a.w}, {b.x, b.y}, {b.z, b.w}};
        const float window[] = {near.x, near.y, near.z, near.w, far.x, far.y, far.z};
#pragma unroll
        for (int k = 0; k < STEP; k++)
#pragma unroll
            for (int i = 0; i < STEP; i++)
                sums[i] = phasor_add_real(sums[i], taps[k], window[i + k]);
        near = far;
    }
    const phasor last = filter.taps[2 * filter.reach];
    const float window[] = {near.x, near.y, near.z, near.w};
#pragma unroll
    for (int i = 0; i < STEP; i++)
        sums[i] = phasor_add_real(sums[i], last, window[i]);
}

/* Stores as many outputs as the row has `room` for: two at a time, if they are whole and aligned.
 */
__device__ __forceinline__ void store_step(phasor *to, const phasor (&outputs)[STEP], int room)
{
    if (room >= STEP && (uintptr_t)to % sizeof(float4) == 0) {
#pragma unroll
        for (int i = 0; i < STEP; i += 2)
            ((float4 *)to)[i / 2] = {outputs[i].re, outputs[i].im, outputs[i + 1].re,
                                     outputs[i + 1].im};
        return;
    }
#pragma unroll
    for (int i = 0; i < STEP; i++)
        if (i < room)
            to[i] = outputs[i];
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    demodulate_kernel(demodulate filter, view in, view out, unsigned segments)
{
    extern __shared__ float4 samples[];
    const int64_t y = blockIdx.x / segments, x = (int64_t)(blockIdx.x % segments) * SEGMENT;
    const int64_t first = out.x0 + x;
    const int count = min64(SEGMENT, out.width - x);
    const int64_t end = min64(first + count + filter.reach, filter.samples);
    const T *from = (const T *)view_row(&in, blockIdx.y, out.y0 + y - in.y0);
#pragma unroll 4
    for (int i = threadIdx.x; i < SEGMENT + 2 * filter.reach; i += THREADS) {
        const int64_t n = first - filter.reach + i;
        ((float *)samples)[i] = n >= 0 && n < end ? (float)from[n - in.x0] : 0;
    }
    __syncthreads();

    const int mine = threadIdx.x * STEP;
    if (mine >= count)
        return;
    phasor sums[STEP] = {};
    filter_step(filter, samples + threadIdx.x, sums);

    const float4 *carrier = (const float4 *)(filter.carrier + first + mine);
#pragma unroll
    for (int i = 0; i < STEP; i += 2) {
        const float4 turn = __ldg(carrier + i / 2);
        sums[i] = demodulate_finish(sums[i], {turn.x, turn.y});
        sums[i + 1] = demodulate_finish(sums[i + 1], {turn.z, turn.w});
    }
    store_step((phasor *)view_row(&out, blockIdx.y, y) + x + mine, sums, count - mine);
}

} // namespace

LAUNCHER void demodulate_cuda(const void *params, const stage_io *io, void *stream)
{
    const demodulate &filter = *(const demodulate *)params;
    const unsigned segments = ceil_div(io->out.width, SEGMENT);
    const dim3 grid(segments * io->out.height, io->frames);
    const size_t shared = (SEGMENT + 2 * filter.reach) * sizeof(float);
    with_sample(io->in.type, [&](auto zero) {
        demodulate_kernel<decltype(zero)>
            <<<grid, THREADS, shared, (cudaStream_t)stream>>>(filter, io->in, io->out, segments);
    });
}
