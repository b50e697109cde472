/*
 * Flat-field correction of many runs by the same table entries. These are the steps of nvcc's own
 * division, with the reciprocal shared, so they give the bits of flatfield_narrow unless something
 * overflows or underflows. For 8- and 16-bit samples the entries alone can rule that out.
 */
#ifndef KERNELS_PIXEL_DIVIDER_CUH
#define KERNELS_PIXEL_DIVIDER_CUH

#include "kernels/pixel/run.cuh"

template <int SAMPLES> struct divider {
    run<SAMPLES * sizeof(float)> darks[1], spans[1]; /* as load_cell gives them */
    float reciprocals[SAMPLES];

    /* False if these entries need true divisions, or could turn a T into more than `most`. */
    template <class T> DEVICE_FN bool prepare(float most)
    {
        const auto moderate = [](float value) { return value > 0x1p-30F && value < 0x1p30F; };
        bool usable = true;
#pragma unroll
        for (int i = 0; i < SAMPLES; i++)
            usable &= moderate(span(i)) & (moderate(fabsf(dark(i))) | (dark(i) == 0)) &
                      ((1 << 8 * sizeof(T)) + fabsf(dark(i)) < most * span(i));
#pragma unroll
        for (int i = 0; i < SAMPLES; i++) {
            float rough;
            asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(span(i)));
            reciprocals[i] = fmaf(rough, fmaf(rough, -span(i), 1), rough);
        }
        return usable;
    }

    DEVICE_FN float dark(int i) const
    {
        return darks[0].template get<float>(i);
    }

    DEVICE_FN float span(int i) const
    {
        return spans[0].template get<float>(i);
    }

    DEVICE_FN float correct(int i, float sample) const
    {
        const float signal = sample - dark(i), estimate = signal * reciprocals[i];
        return fmaf(fmaf(-estimate, span(i), signal), reciprocals[i], estimate);
    }
};

#endif
