/*
 * Resizes by area on the GPU: picks the kernel, and has the plain one, which serves every sample
 * type with a thread for each output sample, or several for a large box.
 */
#include "kernels/resample/fast.h"
#include "kernels/resample/launch.cuh"

static_assert(AREA_MAX_LANES <= THREADS, "a box's lanes are in one block");

/* Gives lane 0 the sum of a box's lanes, in order. The whole block calls it. */
static __device__ double add_lanes(double partial, int lane, int lanes)
{
    __shared__ double partials[THREADS];
    __syncthreads();
    partials[threadIdx.x] = partial;
    __syncthreads();
    for (int i = 1; lane == 0 && i < lanes; i++)
        partial += partials[threadIdx.x + i];
    return partial;
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    area_kernel(const __grid_constant__ area area, const __grid_constant__ stage_io io,
                int block_frames)
{
    const int lanes = area_lanes(&area), lane = threadIdx.x & (lanes - 1);
    const int64_t samples = io.out.width * io.out.channels;
    const int64_t wanted =
        ((int64_t)blockIdx.x * THREADS + threadIdx.x) >> (area.x.lane_bits + area.y.lane_bits);
    /* Threads past the row repeat its last sample, since they have to reach the barriers. */
    const int64_t sample = min64(wanted, samples - 1), x = sample / io.out.channels;
    const struct area_span across = area_span(&area.x, io.out.x0 + x);
    const struct area_span down = area_span(&area.y, io.out.y0 + blockIdx.y);
    const int frame = blockIdx.z * block_frames;
    const uint8_t *corner = area_corner(&io.in, frame, &across, &down, sample - x * io.in.channels);
    uint8_t *out = view_row(&io.out, frame, blockIdx.y) + sample * sizeof(T);

    const auto average = [&](auto constant) {
        constexpr int count = decltype(constant)::value;
        double sums[count];
        area_partial(&area, &io.in, type_code<T>(), corner, &across, &down, lane, count, sums);
#pragma unroll
        for (int i = 0; i < count; i++, out += io.out.frame_stride) {
            const double sum = lanes > 1 ? add_lanes(sums[i], lane, lanes) : sums[i];
            if (lane == 0 && wanted < samples)
                *(T *)out = to_sample<T>(area_mean(&area, sum));
        }
        corner += count * io.in.frame_stride;
    };
    int left = frames_of_block(io, block_frames);
    for (; left >= AREA_MAX_FRAMES; left -= AREA_MAX_FRAMES)
        average(std::integral_constant<int, AREA_MAX_FRAMES>{});
    for (; left > 0; left--)
        average(std::integral_constant<int, 1>{});
}

void area_cuda(const void *params, const stage_io *io, void *stream)
{
    const area &area = *(const struct area *)params;
    if (area_fast(area, *io, (cudaStream_t)stream))
        return;
    const int64_t columns = ceil_div(io->out.width * io->out.channels * area_lanes(&area), THREADS);
    with_sample(io->in.type, [&](auto zero) {
        cover_output(*io, columns, 1, [&](dim3 grid, const stage_io &band, int block_frames) {
            area_kernel<decltype(zero)>
                <<<grid, THREADS, 0, (cudaStream_t)stream>>>(area, band, block_frames);
        });
    });
}
