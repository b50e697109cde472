/* Rearranges pixels of any size inside registers. Every index is a constant once unrolled. */
#ifndef KERNELS_ORIENT_PIXELS_CUH
#define KERNELS_ORIENT_PIXELS_CUH

#include <cuda_runtime.h>
#include <type_traits>

#include "kernels/shift.cuh"

/* The shortest run of whole pixels that is also whole 16-byte vectors. */
template <int PIXEL> struct unit {
    static constexpr int bytes = PIXEL % 3 == 0 ? 48 : PIXEL == 32 ? 32 : 16;
    static constexpr int pixels = bytes / PIXEL;
    static constexpr int vectors = bytes / 16;
    static constexpr int words = bytes / 4;
};

/* Word `index` of a run whose byte b is byte `source(b)` of `words`. */
template <int PIXEL, class Source>
static __device__ __forceinline__ uint32_t gather_word(const uint32_t *words, int index,
                                                       Source source)
{
    const int a = source(4 * index), b = source(4 * index + 1);
    const int c = source(4 * index + 2), d = source(4 * index + 3);
    if (PIXEL % 4 == 0)
        return words[a / 4];
    if (PIXEL % 2 == 0)
        return __byte_perm(words[a / 4], words[c / 4],
                           (a % 4) | (b % 4) << 4 | (4 + c % 4) << 8 | (4 + d % 4) << 12);
    const uint32_t low = __byte_perm(words[a / 4], words[b / 4], (a % 4) | (4 + b % 4) << 4);
    const uint32_t high = __byte_perm(words[c / 4], words[d / 4], (c % 4) | (4 + d % 4) << 4);
    return __byte_perm(low, high, 0x5410);
}

/* Reads the vector at `offset` of an aligned row, or zeroes if it lies outside the row. */
static __device__ __forceinline__ void load_vector(const uint8_t *row, int64_t offset,
                                                   int64_t row_bytes, uint32_t *words)
{
    uint4 vector = {0, 0, 0, 0};
    if (offset >= 0 && offset < row_bytes)
        vector = __ldg((const uint4 *)(row + offset));
    words[0] = vector.x;
    words[1] = vector.y;
    words[2] = vector.z;
    words[3] = vector.w;
}

/*
 * A unit at any address, from the aligned vectors that hold it. `load` only starts the reads, so
 * that a thread can have several units in flight before it calls `align`.
 */
template <int PIXEL> struct unaligned_unit {
    uint32_t words[unit<PIXEL>::words + 4];
    int shift;

    /* The unit starts `start` bytes into the row. What lies outside the row is junk. */
    DEVICE_FN void load(const uint8_t *row, int64_t start, int64_t row_bytes, bool wanted)
    {
        /* The part of the unit that lies inside the row. */
        const int begin = (int)min64(max64(-start, 0), unit<PIXEL>::bytes);
        const int end = (int)max64(min64(row_bytes - start, unit<PIXEL>::bytes), 0);
        shift = (uintptr_t)(row + start) % 16;
        const uint4 *from = (const uint4 *)(row + start - shift);
#pragma unroll
        for (int v = 0; v <= unit<PIXEL>::vectors; v++) {
            uint4 vector = {};
            if (wanted && begin < end && 16 * v < shift + end && 16 * (v + 1) > shift + begin)
                vector = __ldg(from + v);
            memcpy(words + 4 * v, &vector, sizeof vector);
        }
    }

    DEVICE_FN void align()
    {
        shift_down<unit<PIXEL>::words>(words, shift);
    }
};

/* Calls `body` with a pixel's size as a constant: `decltype(size)::value`. */
template <class Body> static void with_pixel_size(int bytes, Body body)
{
    switch (bytes) {
#define SIZE_CASE(size) \
    case size:          \
        return body(std::integral_constant<int, size>{});
        SIZE_CASE(1)
        SIZE_CASE(2)
        SIZE_CASE(3)
        SIZE_CASE(4)
        SIZE_CASE(6)
        SIZE_CASE(8)
        SIZE_CASE(12)
        SIZE_CASE(16)
        SIZE_CASE(24)
        SIZE_CASE(32)
#undef SIZE_CASE
    }
}

#endif
