/* Sample types for CUDA templates: dispatch on a type code, and the rounding rule in hardware. */
#ifndef KERNELS_SAMPLE_CUH
#define KERNELS_SAMPLE_CUH

#include <cuda_runtime.h>
#include <type_traits>

#include "kernels/device.cuh"
#include "kernels/sample.h"

/* Calls `body` with a zero of the type: `with_sample(type, [&](auto zero) { ... })`. */
template <class Body> static void with_sample(int32_t type, Body body)
{
    switch (type) {
#define SAMPLE_CASE(code, ctype) \
    case code:                   \
        return body(ctype{});
        SAMPLE_TYPES(SAMPLE_CASE)
#undef SAMPLE_CASE
    }
}

/* Calls `body` with the channel count as a constant: `decltype(count)::value`. */
template <class Body> static void with_channels(int32_t channels, Body body)
{
    switch (channels) {
    case 1:
        return body(std::integral_constant<int, 1>{});
    case 2:
        return body(std::integral_constant<int, 2>{});
    case 3:
        return body(std::integral_constant<int, 3>{});
    default:
        return body(std::integral_constant<int, 4>{});
    }
}

/* sample_round for a float or a double. The instructions saturate at 32 bits. */
template <class T, class Real> static __device__ __forceinline__ T to_sample(Real value)
{
    if constexpr (std::is_floating_point_v<T>) {
        return (T)value;
    } else {
        constexpr bool single = std::is_same_v<Real, float>;
        constexpr int spare = 32 - 8 * sizeof(T);
        /* From a float the hardware turns NaN into 0, but from a double into 0x80000000. */
        if (!single && isnan(value))
            return 0;
        if constexpr (std::is_signed_v<T>) {
            const int whole = single ? __float2int_rn(value) : __double2int_rn(value);
            return (T)max(INT32_MIN >> spare, min(INT32_MAX >> spare, whole));
        } else {
            const unsigned whole = single ? __float2uint_rn(value) : __double2uint_rn(value);
            return (T)min(UINT32_MAX >> spare, whole);
        }
    }
}

#endif
