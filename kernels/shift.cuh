/* Shifts bytes, so that rows at any address are still moved in aligned vectors. */
#ifndef KERNELS_SHIFT_CUH
#define KERNELS_SHIFT_CUH

#include <cuda_runtime.h>

#include "kernels/device.cuh"
#include "kernels/stage.h"

/* Moves `words` down by 0 to 15 bytes, leaving the first COUNT valid. It holds COUNT + 4. */
template <int COUNT> static DEVICE_FN void shift_down(uint32_t *words, int bytes)
{
#pragma unroll
    for (int i = 0; i < COUNT + 2; i++)
        words[i] = bytes & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < COUNT + 1; i++)
        words[i] = bytes & 4 ? words[i + 1] : words[i];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        words[i] = __funnelshift_r(words[i], words[i + 1], 8 * (bytes & 3));
}

/*
 * Writes a piece of an output row, at any address, from `line` in shared memory. The piece is moved
 * on to the next sector, so `line` holds its VECTORS and a sector more, and the row's `first` piece
 * also writes the bytes before. The row ends `room` bytes after `to`. It is called once for each
 * `vector`.
 */
template <int VECTORS>
static DEVICE_FN void store_unaligned(uint8_t *to, const uint4 *line, int room, bool first,
                                      int vector)
{
    const int shift = -(uint32_t)(uintptr_t)to % SECTOR_BYTES, start = shift + 16 * vector;
    if (start + 16 <= room) {
        const uint32_t *words = (const uint32_t *)line + shift / 4 + 4 * vector;
        const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], 8 * shift); };
        *(uint4 *)(to + start) = make_uint4(word(0), word(1), word(2), word(3));
    }
    if (!first && room >= 16 * VECTORS + SECTOR_BYTES)
        return;
    const auto store_bytes = [&](int from, int end) {
#pragma unroll 1
        for (int byte = from + vector; byte < end; byte += VECTORS)
            to[byte] = ((const uint8_t *)line)[byte];
    };
    if (first)
        store_bytes(0, min(shift, room));
    if (room > shift && room < shift + 16 * VECTORS)
        store_bytes(room - (room - shift) % 16, room);
}

/*
 * A warp's piece of a row, when each lane makes the next BYTES of it. The piece is whole sectors,
 * made by the first LANES. The other lanes make the sector after it.
 */
template <int BYTES> struct warp_piece {
    static constexpr int LANES = WARP_LANES - (BYTES % 16 ? 4 : 2), VECTORS = LANES * BYTES / 16;
    static_assert(LANES * BYTES % SECTOR_BYTES == 0 && BYTES >= 16);

    /* Writes piece number `piece` of a row. `fill(to)` stores the lane's bytes. Whole warps call
     * it. */
    template <int BLOCK_THREADS, class Fill>
    static DEVICE_FN void store(uint8_t *row, int64_t row_bytes, int64_t piece, Fill fill)
    {
        __shared__ uint4 lines[BLOCK_THREADS / WARP_LANES][WARP_LANES * BYTES / 16];
        uint4 *line = lines[threadIdx.x / WARP_LANES];
        const int lane = threadIdx.x % WARP_LANES;
        __syncwarp();
        fill((uint8_t *)line + lane * BYTES);
        __syncwarp();
        const int64_t start = piece * (LANES * BYTES);
        const int room = (int)min64(row_bytes - start, WARP_LANES * BYTES);
#pragma unroll
        for (int vector = 0; vector < VECTORS; vector += WARP_LANES)
            if (vector + lane < VECTORS)
                store_unaligned<VECTORS>(row + start, line, room, !piece, vector + lane);
    }
};

#endif
