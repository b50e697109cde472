/* The ramp filter on the GPU. A thread sums a few neighbouring outputs in each of several rows. */
#include "kernels/sample.cuh"
#include "kernels/tomography/ramp.h"

namespace
{

constexpr int THREADS = 128;
constexpr int ROWS = 8;
constexpr int STEP = 4;                 /* a thread's columns, and the samples in one load */
constexpr int SEGMENT = THREADS * STEP; /* a block's columns */
constexpr int STAGED = 2 * THREADS;     /* samples of each row in shared memory */
constexpr int UNROLLED = 4;             /* steps */
static_assert(STEP * UNROLLED <= RAMP_PADDING, "the last steps stay within the taps");

/* `later` are the taps from the first output's distance to the first sample on. */
DEVICE_FN void add_step(float (&sums)[ROWS][STEP], const float (*samples)[STAGED], int first,
                        float4 earlier, float4 later)
{
    const float taps[] = {earlier.x, earlier.y, earlier.z, earlier.w,
                          later.x,   later.y,   later.z,   later.w};
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const float4 loaded = *(const float4 *)&samples[row][first];
        const float step[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
        for (int k = 0; k < STEP; k++)
#pragma unroll
            for (int i = 0; i < STEP; i++)
                sums[row][i] = fmaf(step[k], taps[STEP + i - k], sums[row][i]);
    }
}

template <class T>
__global__ void __launch_bounds__(THREADS) ramp_kernel(ramp filter, view in, view out)
{
    __shared__ __align__(16) float samples[ROWS][STAGED];
    const int x = blockIdx.x * SEGMENT + threadIdx.x * STEP, top = blockIdx.y * ROWS;
    const int width = (int)filter.width, rows = (int)min64(ROWS, out.height - top);
    const uint8_t *from = view_row(&in, blockIdx.z, out.y0 + top - in.y0);
    float sums[ROWS][STEP] = {};
    for (int first = 0; first < width; first += STAGED) {
        __syncthreads();
#pragma unroll
        for (int row = 0; row < ROWS; row++)
#pragma unroll
            for (int k = 0; k < STAGED; k += THREADS) {
                /* Clamping needs no branch, so all the loads are in flight together. */
                const int column = first + k + threadIdx.x;
                const T *line = (const T *)(from + min(row, rows - 1) * in.row_stride);
                const float sample = (float)line[min(column, width - 1)];
                samples[row][k + threadIdx.x] = column < width ? sample : 0;
            }
        __syncthreads();
        if (x >= out.width)
            continue;
        const float4 *taps = (const float4 *)(filter.taps + (out.x0 + x - first));
        float4 later = __ldg(taps);
        for (int done = 0; done < min(STAGED, width - first); done += STEP * UNROLLED)
#pragma unroll
            for (int k = 0; k < UNROLLED; k++) {
                const float4 earlier = __ldg(--taps);
                add_step(sums, samples, done + k * STEP, earlier, later);
                later = earlier;
            }
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int i = 0; i < STEP; i++)
            if (row < rows && x + i < out.width)
                ((float *)view_row(&out, blockIdx.z, top + row))[x + i] = sums[row][i];
}

} // namespace

LAUNCHER void ramp_cuda(const void *params, const stage_io *io, void *stream)
{
    const dim3 grid(ceil_div(io->out.width, SEGMENT), ceil_div(io->out.height, ROWS), io->frames);
    with_sample(io->in.type, [&](auto zero) {
        ramp_kernel<decltype(zero)>
            <<<grid, THREADS, 0, (cudaStream_t)stream>>>(*(const ramp *)params, io->in, io->out);
    });
}
