/* Envelope, B-mode and Doppler on the GPU. */
#include "kernels/sample.cuh"
#include "kernels/ultrasound/detect.h"

namespace
{

constexpr int WARPS = 8; /* a block's height; it is a warp wide */
constexpr int MAX_GRID_ROWS = 65535;

/* Rows per thread where a pixel is little work. It also keeps a frame's atomics few. */
constexpr int LIGHT_ROWS = 4;

template <class... Params, class... Args>
void launch(void (*kernel)(Params...), const view &area, int rows_per_thread, int64_t frames,
            void *stream, Args... args)
{
    const dim3 grid(ceil_div(area.width, WARP_LANES),
                    min64(ceil_div(area.height, WARPS * rows_per_thread), MAX_GRID_ROWS), frames);
    kernel<<<grid, dim3(WARP_LANES, WARPS), 0, (cudaStream_t)stream>>>(args...);
}

/* Calls `body(y, x)` for this thread's pixels of an area that was given to `launch`. */
template <class Body> __device__ __forceinline__ void for_my_pixels(const view &area, Body body)
{
    const int64_t x = (int64_t)blockIdx.x * WARP_LANES + threadIdx.x;
    if (x >= area.width)
        return;
#pragma unroll 1
    for (int64_t y = blockIdx.y * WARPS + threadIdx.y; y < area.height; y += gridDim.y * WARPS)
        body(y, x);
}

template <class T, int ALIGNMENT = sizeof(T)> struct alignas(ALIGNMENT) Pair {
    T re, im;
};

template <class T>
__device__ __forceinline__ float magnitude_at(const view &in, int64_t y, int64_t x)
{
    const uint8_t *row = view_row(&in, blockIdx.z, y);
    const Pair<T> value =
        in.channels == 2 ? ((const Pair<T> *)row)[x] : Pair<T>{((const T *)row)[x], 0};
    return magnitude(value.re, value.im);
}

template <class T> __global__ void envelope_kernel(view in, view out)
{
    for_my_pixels(out, [&](int64_t y, int64_t x) {
        ((float *)view_row(&out, blockIdx.z, y))[x] =
            magnitude_at<T>(in, out.y0 - in.y0 + y, out.x0 - in.x0 + x);
    });
}

/* Floats from 0 up are ordered like their bits, and a maximum is the same in any order. */
template <class T> __global__ void peak_kernel(view in, float *peaks)
{
    __shared__ float warp_peaks[WARPS];
    float peak = 0;
    for_my_pixels(in, [&](int64_t y, int64_t x) {
        peak = bmode_raise_peak(peak, magnitude_at<T>(in, y, x));
    });
    for (int distance = 1; distance < WARP_LANES; distance *= 2)
        peak = fmaxf(peak, __shfl_xor_sync(ALL_LANES, peak, distance));
    if (threadIdx.x == 0)
        warp_peaks[threadIdx.y] = peak;
    __syncthreads();
    if (threadIdx.x != 0 || threadIdx.y != 0)
        return;
    for (int warp = 1; warp < WARPS; warp++)
        peak = fmaxf(peak, warp_peaks[warp]);
    atomicMax((unsigned *)peaks + blockIdx.z, __float_as_uint(peak));
}

template <class T> __global__ void bmode_kernel(bmode levels, view in, view out, const float *peaks)
{
    const float peak = peaks[blockIdx.z];
    for_my_pixels(in, [&](int64_t y, int64_t x) {
        view_row(&out, blockIdx.z, y)[x] =
            bmode_level(levels.thresholds, magnitude_at<T>(in, y, x), peak);
    });
}

template <class Value>
__device__ __forceinline__ void add_frames(doppler_sum *sum, const stage_io &io, int64_t y,
                                           int64_t x)
{
#pragma unroll 8
    for (int frame = 0; frame < (int)io.frames; frame++) {
        const Value value = ((const Value *)view_row(&io.in, frame, y))[x];
        doppler_add(sum, value.re, value.im);
    }
}

template <class T> __global__ void doppler_kernel(doppler scale, stage_io io)
{
    for_my_pixels(io.in, [&](int64_t y, int64_t x) {
        doppler_sum *kept = (doppler_sum *)io.state;
        const int64_t at = y * io.in.width + x;
        doppler_sum sum = io.prior_frames ? kept[at] : doppler_sum{};
        if (((uintptr_t)io.in.data | io.in.row_stride | io.in.frame_stride) % sizeof(Pair<T>) == 0)
            add_frames<Pair<T, sizeof(Pair<T>)>>(&sum, io, y, x); /* one load for each pair */
        else
            add_frames<Pair<T>>(&sum, io, y, x);
        if (io.last)
            ((float *)view_row(&io.out, 0, y))[x] = doppler_velocity(&scale, &sum);
        if (kept)
            kept[at] = sum;
    });
}

} // namespace

LAUNCHER void envelope_cuda(const void *, const stage_io *io, void *stream)
{
    with_sample(io->in.type, [&](auto zero) {
        launch(envelope_kernel<decltype(zero)>, io->out, LIGHT_ROWS, io->frames, stream, io->in,
               io->out);
    });
}

LAUNCHER void bmode_cuda(const void *params, const stage_io *io, void *stream)
{
    float *peaks = (float *)io->scratch;
    cudaMemsetAsync(peaks, 0, io->frames * sizeof *peaks, (cudaStream_t)stream);
    with_sample(io->in.type, [&](auto zero) {
        using T = decltype(zero);
        launch(peak_kernel<T>, io->in, LIGHT_ROWS, io->frames, stream, io->in, peaks);
        launch(bmode_kernel<T>, io->in, LIGHT_ROWS, io->frames, stream, *(const bmode *)params,
               io->in, io->out, peaks);
    });
}

LAUNCHER void doppler_cuda(const void *params, const stage_io *io, void *stream)
{
    with_sample(io->in.type, [&](auto zero) {
        launch(doppler_kernel<decltype(zero)>, io->in, 1, 1, stream, *(const doppler *)params, *io);
    });
}
