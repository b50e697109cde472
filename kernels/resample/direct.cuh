/* What all fast warp kernels share: which frames they serve, and their way without a patch. */
#ifndef KERNELS_RESAMPLE_DIRECT_CUH
#define KERNELS_RESAMPLE_DIRECT_CUH

#include "kernels/resample/choice.h"
#include "kernels/resample/writer.cuh"

/* Of an input frame, so that every tap's index fits an int. */
constexpr int64_t MAX_SIDE = WARP_FAR / 2;

/* Calls `body` with a sample, the channels and the taps as constants, or returns false. */
template <class Body> static bool with_fast_warp(const warp &warp, const stage_io &io, Body body)
{
    if (!warp_is_fast_for(io.in.type) || max64(warp.width, warp.height) > MAX_SIDE)
        return false;
    const auto with = [&](auto zero) {
        with_channels(io.in.channels, [&](auto channels) {
            with_taps(warp.taps, [&](auto taps) { body(zero, channels, taps); });
        });
    };
    if (io.in.type == GPUIMG_U8)
        with(uint8_t{});
    else if (io.in.type == GPUIMG_U16)
        with(uint16_t{});
    else
        with(float{});
    return true;
}

/* A team of threads that has a tap outside the input tile leaves its pixels to warp_pixel. */
template <class T, int CHANNELS, bool ALIGNED, int TAPS>
static __device__ __forceinline__ void
read_directly(const warp &warp, const stage_io &io, const value_words &value, tile_start tile,
              const gather<TAPS> *gathers, int frame, int frames)
{
    using own = share<T, CHANNELS, ALIGNED>;
    const int last_x = (int)io.in.width - TAPS, last_y = (int)io.in.height - TAPS;
    bool inside = last_x >= 0 && last_y >= 0;
    int64_t corners[THREAD_PIXELS];
#pragma unroll
    for (int p = 0; p < THREAD_PIXELS; p++) {
        const unsigned x = gathers[p].reads_frame ? gathers[p].x : 0;
        const unsigned y = gathers[p].reads_frame ? gathers[p].y : 0;
        inside &= x <= (unsigned)last_x && y <= (unsigned)last_y;
        corners[p] = y * io.in.row_stride + (int64_t)x * own::PIXEL;
    }
    const unsigned lanes = writer<T, CHANNELS, ALIGNED>::whole_teams(inside);
    if (lanes >> threadIdx.x % WARP_LANES & 1) {
        writer<T, CHANNELS, ALIGNED> out(io.out, tile, frame, lanes);
        const uint8_t *source = view_row(&io.in, frame, 0);
#pragma unroll 1
        for (int k = 0; k < frames; k++, source += io.in.frame_stride)
            out.template write<true>(io.out, value, gathers, source, corners, io.in.row_stride);
        return;
    }
#pragma unroll 1
    for (int p = 0; p < THREAD_PIXELS; p++)
        if (own::x(tile, p) < io.out.width && own::y(tile, p) < io.out.height)
            warp_pixel(&warp, &io, type_code<T>(), TAPS, own::x(tile, p), own::y(tile, p), frame,
                       frames);
}

#endif
