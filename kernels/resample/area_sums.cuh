/*
 * Area's arithmetic for u8 and u16, in narrower numbers than area.h's doubles. Every sum is a whole
 * number and exact, so it can be formed in any order, and the bits are the same.
 */
#ifndef KERNELS_RESAMPLE_AREA_SUMS_CUH
#define KERNELS_RESAMPLE_AREA_SUMS_CUH

#include "kernels/device.cuh"
#include "kernels/resample/area.h"

/* Up to this divisor a remainder fits 32 bits, and area_mean takes no quotient for a tie. */
constexpr int64_t MAX_BOX_WEIGHT = 1 << 30;

/* The limit of an axis's `in` and `out`. A weight fits 16 bits, and a sum along the axis 32. */
constexpr int64_t MAX_AXIS_WEIGHT = UINT16_MAX;

/* An area_axis whose positions fit an int. */
struct small_axis {
    uint32_t in, out;

    DEVICE_FN int first(int index) const
    {
        return index * in / out;
    }

    DEVICE_FN int last(int index) const
    {
        return (index * in + in - 1) / out;
    }

    /* How much of input `pixel` lies under output pixel `index`. */
    DEVICE_FN uint32_t overlap(int index, int pixel) const
    {
        const int start = index * in - pixel * out;
        return max(0, min(start + (int)in, (int)out) - max(start, 0));
    }

    /* The most input pixels under one output pixel. */
    int taps() const
    {
        return ceil_div(in + out - 1, out);
    }
};

/* Whether a small_axis can stand for `axis`, for output pixels before `end`. */
static inline bool is_small(const area_axis &axis, int64_t end)
{
    return max64(axis.in, axis.out) <= MAX_AXIS_WEIGHT && end * axis.in < INT32_MAX / 2;
}

/* Sums in integers, and their mean, rounded half to even. */
template <class Total> struct integer_sums {
    using Number = uint32_t;
    using Sum = Total;
    static constexpr Number ACROSS_UNIT = 1, DOWN_UNIT = 1; /* what weights are scaled by */
    static constexpr uint64_t MAX_SUM = ~(Sum)0 / 2;

    uint32_t divisor;
    Sum reciprocal;

    explicit integer_sums(uint32_t by) : divisor(by), reciprocal(~(Sum)0 / by)
    {
    }

    static DEVICE_FN Number number(uint32_t sample)
    {
        return sample;
    }

    template <class Result> static DEVICE_FN Result add(Result sum, Number weight, Number value)
    {
        return sum + (Result)weight * value;
    }

    DEVICE_FN uint32_t mean(Sum sum) const
    {
        /* The estimate is less than 1.5 too low, so the result is either it or the next. */
        const uint32_t low =
            sizeof(Sum) == 4 ? __umulhi(sum, reciprocal) : (uint32_t)__umul64hi(sum, reciprocal);
        const uint32_t rest = (uint32_t)sum - low * divisor;
        return low + (2 * rest + (low & 1) > divisor);
    }
};

/*
 * The same in floats, which is quicker. Below MAX_SUM they hold every sum, and a quotient that is
 * no tie lies too far from one to be rounded to it. The mean is in the low bits of the result.
 */
struct float_sums {
    using Number = float;
    using Sum = float;
    static constexpr uint64_t MAX_SUM = (1 << 23) - 1;

    /* A sample's bits, read as a float, are the sample times 2^-149. These make up for that. */
    static constexpr Number ACROSS_UNIT = 0x1p100F, DOWN_UNIT = 0x1p49F;

    float divisor, reciprocal;

    explicit float_sums(uint32_t by) : divisor(by), reciprocal(1 / divisor)
    {
    }

    static DEVICE_FN Number number(uint32_t sample)
    {
        return __uint_as_float(sample);
    }

    static DEVICE_FN float add(float sum, float weight, float value)
    {
        return fmaf(weight, value, sum);
    }

    DEVICE_FN uint32_t mean(float sum) const
    {
        /* One step of refinement makes a tie exact. */
        const float near = sum * reciprocal;
        return __float_as_uint(fmaf(fmaf(-near, divisor, sum), reciprocal, near) + WHOLE_FLOAT);
    }
};

#endif
