/* The greatest common divisor, for strides, ratios and groups of frames. */
#ifndef PROTO_DIVISOR_H
#define PROTO_DIVISOR_H

#include <stdint.h>

static inline uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        const uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

/* The least number that both divide, or 0 if one is 0. They are not both 0. */
static inline uint64_t common_multiple(uint64_t a, uint64_t b)
{
    return a / common_divisor(a, b) * b;
}

#endif
