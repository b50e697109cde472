/* What every family's CUDA code says in the same way. */
#ifndef KERNELS_DEVICE_CUH
#define KERNELS_DEVICE_CUH

#define DEVICE_FN __device__ __forceinline__

constexpr unsigned ALL_LANES = 0xffffffff;

/* Memory is written in sectors. One that two blocks each write half of is first read back. */
constexpr int SECTOR_BYTES = 32;

/* The unit in which the link and the caches move memory. */
constexpr int LINE_BYTES = 128;

/*
 * Adding one of these to a smaller number rounds it half to even, and leaves it in the low bits.
 * That is quicker than a conversion.
 */
constexpr double WHOLE_DOUBLE = 0x1.8p52;
constexpr float WHOLE_FLOAT = 0x1.8p23F;

#endif
