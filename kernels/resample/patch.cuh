/* Copies the patch of input that a block reads into shared memory, with its border filled in. */
#ifndef KERNELS_RESAMPLE_PATCH_CUH
#define KERNELS_RESAMPLE_PATCH_CUH

#include "kernels/resample/chunk.cuh"
#include "kernels/resample/launch.cuh"
#include "kernels/resample/warp.h"

constexpr int PATCH_BYTES = 47 * 1024;

/* A patch lies within this many pixels of the input tile's corner, so its bytes fit an int. */
constexpr int PATCH_RANGE = 1 << 24;

/* Pixels in the input tile's coordinates, ends included. It may lie outside the tile. */
struct __align__(16) box
{
    int left, top, right, bottom;
};

static __device__ __forceinline__ int lane_min(int value)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(ALL_LANES, value);
#else
    for (int distance = WARP_LANES / 2; distance; distance /= 2)
        value = min(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
#endif
}

static __device__ __forceinline__ box lane_union(box own)
{
    return {lane_min(own.left), lane_min(own.top), ~lane_min(~own.right), ~lane_min(~own.bottom)};
}

/* The box around those of all the block's threads. */
static __device__ __forceinline__ box block_union(box own)
{
    __shared__ box boxes[THREADS / WARP_LANES];
    own = lane_union(own);
    if (threadIdx.x % WARP_LANES == 0)
        boxes[threadIdx.x / WARP_LANES] = own;
    __syncthreads();
    return lane_union(boxes[threadIdx.x % (THREADS / WARP_LANES)]);
}

template <int PIXEL, bool ALIGNED> static __device__ __forceinline__ bool fits_patch(box box)
{
    if (min(box.left, box.top) < -PATCH_RANGE || max(box.right, box.bottom) >= PATCH_RANGE)
        return false;
    /* Aligning either end, making the pitch odd and skewing it add less than a chunk each. */
    const int pitch = (box.right - box.left + 1) * PIXEL + (ALIGNED ? 3 : 4) * CHUNK;
    return (int64_t)pitch * (box.bottom - box.top + 1) + (ALIGNED ? 0 : 4 * CHUNK) <= PATCH_BYTES;
}

/* Division for numbers that count shared memory. They are far too small for a float to go wrong. */
static __device__ __forceinline__ int small_quotient(int value, int divisor)
{
    return (int)__fdividef(value + 0.5F, divisor);
}

/*
 * How a box lies in shared memory, one plane for each frame. Columns are counted in bytes.
 *
 * Input that is not aligned is still copied in aligned chunks. Its rows and planes are skewed, so
 * that every byte lies as far into a chunk as it does in the input.
 */
template <class T, int CHANNELS, bool ALIGNED> struct patch {
    static constexpr int PIXEL = sizeof(T) * CHANNELS;

    int left, right, top, bottom; /* the box, ends excluded */
    int origin;                   /* the column at which a row of shared memory starts */
    int pitch;                    /* an odd number of chunks, which spreads rows over the banks */
    int plane;                    /* bytes from one frame to the next */

    __device__ patch(box box, const view &in)
        : left(box.left * PIXEL), right((box.right + 1) * PIXEL), top(box.top),
          bottom(box.bottom + 1)
    {
        if constexpr (ALIGNED) {
            origin = left & -CHUNK;
            pitch = whole_chunks(right - origin) | CHUNK;
            plane = pitch * (bottom - top);
        } else {
            /* The gaps keep the chunks of two rows apart, and leave room to skew the first. */
            origin = left - skew(left + top * in.row_stride);
            pitch = (whole_chunks(right - left + CHUNK - 1) | CHUNK) + skew(in.row_stride);
            plane = whole_chunks(pitch * (bottom - top)) + 2 * CHUNK + skew(in.frame_stride);
        }
    }

    static __device__ int whole_chunks(int bytes)
    {
        return (bytes + CHUNK - 1) & -CHUNK;
    }

    /* How far into a chunk an address or a stride of the input leads. */
    static __device__ int skew(uintptr_t bytes)
    {
        return ALIGNED ? 0 : bytes % CHUNK;
    }

    __device__ int offset(int column, int row) const
    {
        return (row - top) * pitch + column - origin;
    }

    /* Copies the chunks that hold a rectangle of the tile. If ALIGNED, it is whole chunks. */
    __device__ __forceinline__ void copy(const view &in, const uint8_t *source, uint8_t *shared,
                                         int frames, int x0, int x1, int y0, int y1) const
    {
        const int chunks =
            ALIGNED || x0 == x1 ? (x1 - x0) / CHUNK : whole_chunks(x1 - x0 + CHUNK - 1) / CHUNK;
#pragma unroll 1
        for (int i = threadIdx.x; i < chunks * (y1 - y0); i += THREADS) {
            const int down = small_quotient(i, chunks);
            const int column = x0 + (i - down * chunks) * CHUNK, row = y0 + down;
            const uint8_t *from = source + row * in.row_stride + column;
            uint8_t *to = shared + offset(column, row);
#pragma unroll 1
            for (int k = 0; k < frames; k++, from += in.frame_stride, to += plane) {
                const int before = skew((uintptr_t)from);
                if (ALIGNED || column - before < x1)
                    start_chunk(to - before, from - before);
            }
        }
    }

    /* Fills any rectangle by the border rule, a sample at a time. */
    __device__ __forceinline__ void fill(const warp &warp, const view &in, const uint8_t *source,
                                         uint8_t *shared, int frames, int x0, int x1, int y0,
                                         int y1) const
    {
        const int samples = max(x1 - x0, 0) / (int)sizeof(T), count = samples * (y1 - y0);
#pragma unroll 1
        for (int i = threadIdx.x; i < count * frames; i += THREADS) {
            const int frame = small_quotient(i, count), rest = i - frame * count;
            const int down = small_quotient(rest, samples);
            const int column = x0 + (rest - down * samples) * (int)sizeof(T), row = y0 + down;
            const unsigned from_left = column - left, channel = from_left % PIXEL / sizeof(T);
            const int64_t x = warp_column(&warp, &in, in.x0 + left / PIXEL + from_left / PIXEL);
            const int64_t y = warp_row(&warp, &in, in.y0 + row);
            const T *line = (const T *)(source + frame * in.frame_stride + y * in.row_stride);
            *(T *)(shared + frame * plane + offset(column, row)) =
                x < 0 || y < 0 ? (T)warp.value[channel] : line[x * CHANNELS + channel];
        }
    }

    /* Loads the box of `frames` frames, of which `source` is the first. The whole block calls it.
     */
    __device__ __forceinline__ void load(const warp &warp, const view &in, const uint8_t *source,
                                         uint8_t *shared, int frames) const
    {
        /* A row's last chunk may end in padding, which will do unless the border belongs there. */
        const int width = min((int)in.width, PATCH_RANGE) * PIXEL;
        const int x0 = max(ALIGNED ? origin : left, 0);
        const int x1 = max(x0, !ALIGNED         ? min(right, width)
                               : right <= width ? whole_chunks(right)
                                                : width & -CHUNK);
        const int y0 = min(max(top, 0), bottom), y1 = max(y0, min(bottom, (int)in.height));
        copy(in, source, shared, frames, x0, x1, y0, y1);
        __pipeline_commit();

        if (left < 0 || right > width || top < y0 || bottom > y1) {
            if constexpr (!ALIGNED) { /* its chunks reach into the border, so they land first */
                __pipeline_wait_prior(0);
                __syncthreads();
            }
#pragma unroll 1
            for (int side = 0; side < 4; side++) {
                /* Above, below, to the left and to the right of what was copied. */
                fill(warp, in, source, shared, frames, side == 3 ? max(x1, left) : left,
                     side == 2 ? min(0, right) : right,
                     side == 0   ? top
                     : side == 1 ? y1
                                 : y0,
                     side == 0   ? y0
                     : side == 1 ? bottom
                                 : y1);
            }
        }
        __pipeline_wait_prior(0);
        __syncthreads();
    }
};

#endif
