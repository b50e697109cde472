/* One thread's share of a copy between any two alignments. */
#ifndef KERNELS_COPY_VECTOR_CUH
#define KERNELS_COPY_VECTOR_CUH

#include <cuda_runtime.h>

#include "kernels/stage.h"

/* Writes the target's aligned 16 bytes number `vector`, or as many of them as are in the copy. */
static __device__ __forceinline__ void copy_vector(uint8_t *to, const uint8_t *from, int64_t bytes,
                                                   int64_t vector)
{
    const int64_t start = vector * 16 - (int64_t)((uintptr_t)to % 16);
    if (start < 0 || start + 16 > bytes) {
        for (int64_t i = max64(start, 0); i < min64(start + 16, bytes); i++)
            to[i] = from[i];
        return;
    }
    if ((uintptr_t)(from + start) % 16 == 0) {
        *(uint4 *)(to + start) = *(const uint4 *)(from + start);
        return;
    }
    /* Each word that is read holds at least one byte of the copy, so it lies in the same pages. */
    const int shift = (uintptr_t)(from + start) % 4;
    const uint32_t *source = (const uint32_t *)(from + start - shift);
    const uint32_t a = source[0], b = source[1], c = source[2], d = source[3];
    const uint32_t e = shift ? source[4] : 0;
    *(uint4 *)(to + start) =
        make_uint4(__funnelshift_r(a, b, 8 * shift), __funnelshift_r(b, c, 8 * shift),
                   __funnelshift_r(c, d, 8 * shift), __funnelshift_r(d, e, 8 * shift));
}

#endif
