/* Reads, writes and converts samples, with the one rounding rule that every operation follows. */
#ifndef KERNELS_SAMPLE_H
#define KERNELS_SAMPLE_H

#include <math.h>

#include "kernels/stage.h"

/* X(type, C type), for each sample type. */
#define SAMPLE_TYPES(X)     \
    X(GPUIMG_U8, uint8_t)   \
    X(GPUIMG_I8, int8_t)    \
    X(GPUIMG_U16, uint16_t) \
    X(GPUIMG_I16, int16_t)  \
    X(GPUIMG_U32, uint32_t) \
    X(GPUIMG_I32, int32_t)  \
    X(GPUIMG_F32, float)    \
    X(GPUIMG_F64, double)

SHARED_FN bool sample_is_float(int32_t type)
{
    return type >= GPUIMG_F32;
}

SHARED_FN bool sample_is_signed(int32_t type)
{
    return type != GPUIMG_U8 && type != GPUIMG_U16 && type != GPUIMG_U32;
}

/* The range of an integer type. */
SHARED_FN double sample_min(int32_t type)
{
    return sample_is_signed(type) ? -(double)(1LL << (8 * sample_bytes(type) - 1)) : 0;
}

SHARED_FN double sample_max(int32_t type)
{
    return (double)((1LL << (8 * sample_bytes(type) - sample_is_signed(type))) - 1);
}

/* What `value` becomes as a sample: integers round half to even and saturate, and NaN gives 0. */
SHARED_FN double sample_round(int32_t type, double value)
{
    if (sample_is_float(type))
        return type == GPUIMG_F32 ? (double)(float)value : value;
    if (isnan(value))
        return 0;
    const double low = sample_min(type), high = sample_max(type);
    return value <= low ? low : value >= high ? high : rint(value) + 0.0; /* never -0 */
}

SHARED_FN double sample_load(int32_t type, const void *samples, int64_t index)
{
    switch (type) {
#define SAMPLE_LOAD(code, ctype) \
    case code:                   \
        return (double)((const ctype *)samples)[index];
        SAMPLE_TYPES(SAMPLE_LOAD)
#undef SAMPLE_LOAD
    default:
        return 0;
    }
}

/*
 * For a sample that steers an address. A client may rewrite it at any time, and the compiler is
 * free to repeat a plain load: once for the check, and again for the use.
 */
SHARED_FN double sample_load_once(int32_t type, const void *samples, int64_t index)
{
    switch (type) {
#define SAMPLE_LOAD(code, ctype) \
    case code:                   \
        return (double)((volatile const ctype *)samples)[index];
        SAMPLE_TYPES(SAMPLE_LOAD)
#undef SAMPLE_LOAD
    default:
        return 0;
    }
}

SHARED_FN void sample_store(int32_t type, void *samples, int64_t index, double value)
{
    switch (type) {
#define SAMPLE_STORE(code, ctype)                                     \
    case code:                                                        \
        ((ctype *)samples)[index] = (ctype)sample_round(code, value); \
        break;
        SAMPLE_TYPES(SAMPLE_STORE)
#undef SAMPLE_STORE
    default:
        break;
    }
}

#endif
