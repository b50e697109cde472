/* The stages that detect brightness and motion in beamformed images, and their arithmetic. */
#ifndef KERNELS_ULTRASOUND_DETECT_H
#define KERNELS_ULTRASOUND_DETECT_H

#include <math.h>

#include "kernels/stage.h"

#define BMODE_LEVELS 256

/* Scratch memory holds a float per frame: its largest finite magnitude. */
struct bmode {
    const double *thresholds; /* for each level, the least magnitude / peak that reaches it */
};

struct doppler {
    double speed_per_radian;
};

/* What `doppler` keeps of a pixel between runs. All zero is right before the first frame. */
struct doppler_sum {
    double re, im; /* of the sum of IQ[n] * conj(IQ[n + 1]) */
    double previous_re, previous_im;
};

/* In doubles, the square of a float neither overflows nor vanishes. */
SHARED_FN float magnitude(double re, double im)
{
    return (float)sqrt(re * re + im * im);
}

SHARED_FN float bmode_raise_peak(float peak, float value)
{
    return value > peak && value < INFINITY ? value : peak;
}

/* Searches the thresholds, since the back ends' logarithms differ at the edge of a level. */
SHARED_FN uint8_t bmode_level(const double *thresholds, float value, float peak)
{
    int level = 0;
    for (int step = BMODE_LEVELS / 2; step > 0; step /= 2)
        level += value >= thresholds[level + step] * peak ? step : 0;
    return value > 0 ? level : 0;
}

SHARED_FN void doppler_add(struct doppler_sum *sum, double re, double im)
{
    sum->re += sum->previous_re * re + sum->previous_im * im;
    sum->im += sum->previous_im * re - sum->previous_re * im;
    sum->previous_re = re;
    sum->previous_im = im;
}

SHARED_FN float doppler_velocity(const struct doppler *doppler, const struct doppler_sum *sum)
{
    return (float)(0 - doppler->speed_per_radian * atan2(sum->im, sum->re)); /* at rest, not -0 */
}

LAUNCHER void envelope_cuda(const void *params, const struct stage_io *io, void *stream);
LAUNCHER void bmode_cuda(const void *params, const struct stage_io *io, void *stream);
LAUNCHER void doppler_cuda(const void *params, const struct stage_io *io, void *stream);

#endif
