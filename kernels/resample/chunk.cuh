/* Reads input in chunks, which are the widest accesses to memory. */
#ifndef KERNELS_RESAMPLE_CHUNK_CUH
#define KERNELS_RESAMPLE_CHUNK_CUH

#include <cuda_pipeline_primitives.h>

#include "kernels/device.cuh"
#include "kernels/orient/pixels.cuh"

constexpr int CHUNK = ROW_ALIGNMENT; /* bytes that a thread copies at once */

/* Loads a chunk from any address, reading only aligned chunks that hold its first `bytes`. */
static DEVICE_FN uint4 load_unaligned(const uint8_t *from, int bytes)
{
    const int skew = (uintptr_t)from % CHUNK, end = skew + min(bytes, CHUNK);
    uint32_t words[8];
    load_vector(from - skew, 0, CHUNK, words);
    load_vector(from - skew, CHUNK, end, words + 4);
    shift_down<4>(words, skew);
    return make_uint4(words[0], words[1], words[2], words[3]);
}

/* Starts a copy to shared memory. It asks for the whole cache line, which a neighbour will want. */
static __device__ __forceinline__ void start_chunk(uint8_t *to, const uint8_t *from)
{
#if __CUDA_ARCH__ >= 800
    const auto place = (unsigned)__cvta_generic_to_shared(to);
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], %2;"
                 :
                 : "r"(place), "l"(from), "n"(CHUNK)
                 : "memory");
#else
    __pipeline_memcpy_async(to, from, CHUNK);
#endif
}

#endif
