/*
 * The arithmetic of beamforming, and the geometry of a linear array; probe.h has that of any other.
 * Each pixel of each image is one chain of multiply-adds, over the waves and within them over the
 * elements, whatever runs beside it.
 */
#ifndef KERNELS_ULTRASOUND_BEAMFORM_H
#define KERNELS_ULTRASOUND_BEAMFORM_H

#include "kernels/ultrasound/phasor.h"

/* Passes divide the image by these tiles, which are numbered in reading order. */
#define BEAM_TILE_WIDTH 16
#define BEAM_TILE_HEIGHT 8

/*
 * Pass 0 copies the records to scratch memory as floats, with several images' samples side by side.
 * Each record is followed by zeros, at least two, for the taps that add nothing, up to a multiple
 * of BEAM_RUN samples.
 */
#define BEAM_ZEROS 2
#define BEAM_RUN 8

struct beam_wave {
    double sine, cosine, delay;
};

struct beamform {
    const struct beam_wave *waves; /* NULL unless they are plane */
    int32_t angles;                /* the waves of an image, plane or not */
    int32_t elements, samples, padded_samples;
    int64_t tiles_across, tiles, tiles_per_pass;
    double x0, dx, z0, dz, pitch, fnumber, fs, fc, t0;
    double slowness; /* 1 / c */

    /* The path back to an element is measured in samples, as floats. */
    double samples_per_metre;
    float pitch_samples, turns_per_sample;

    /* 1 / the share of the aperture over which the window rises and falls; 0 for no window. */
    float inverse_taper;
};

/* What all terms of a pixel share. */
struct beam_pixel {
    double x, z;
    int32_t first, last; /* the aperture's elements; `last` is less if there are none */

    /* Floats count from the nearest element, so a long array costs no precision. */
    int32_t nearest;
    float from_nearest, depth_squared; /* in samples */
    float window_centre, window_scale; /* from elements to -1..1 */
};

/* When a wave reaches a pixel. Doubles work it out, so a late t0 or delay costs no precision. */
struct __attribute__((aligned(8))) beam_arrival {
    float position, turns;
};

/* A pixel's echo in one element's record. */
struct beam_echo {
    bool adds;
    float back;            /* the way from the pixel to the element, in samples */
    float position, whole; /* in the record, and that rounded down */
    float weight;
};

/* One term: the weights of a sample and of the one after it. They are real for RF. */
struct beam_tap {
    int32_t sample;
    struct phasor near, far;
};

SHARED_FN double beam_middle_element(const struct beamform *beam)
{
    return (beam->elements - 1) * 0.5;
}

SHARED_FN bool beam_hears(const struct beamform *beam, double x, double half_aperture, int element)
{
    return fabs(x - (element - beam_middle_element(beam)) * beam->pitch) <= half_aperture;
}

SHARED_FN int32_t beam_clamp_element(const struct beamform *beam, double element)
{
    return (int32_t)fmin(fmax(element, 0.0), beam->elements - 1.0);
}

SHARED_FN struct beam_pixel beam_pixel_at(const struct beamform *beam, int64_t column, int64_t row)
{
    struct beam_pixel pixel;
    pixel.x = beam->x0 + (double)column * beam->dx;
    pixel.z = beam->z0 + (double)row * beam->dz;
    const double below = pixel.x / beam->pitch + beam_middle_element(beam);
    const double depth = pixel.z * beam->samples_per_metre;
    pixel.nearest = beam_clamp_element(beam, rint(below));
    pixel.from_nearest = (float)((below - pixel.nearest) * beam->pitch * beam->samples_per_metre);
    pixel.depth_squared = (float)(depth * depth);
    if (beam->fnumber == 0) {
        pixel.first = 0;
        pixel.last = beam->elements - 1;
        pixel.window_centre = (float)(beam_middle_element(beam) - pixel.nearest);
        pixel.window_scale = 2.0f / (float)beam->elements;
        return pixel;
    }

    /* Round grids put elements exactly on the aperture's edge, so the definition itself decides. */
    const double half_aperture = pixel.z / (2 * beam->fnumber), reach = half_aperture / beam->pitch;
    pixel.first = beam_clamp_element(beam, floor(below - reach));
    pixel.last = beam_clamp_element(beam, ceil(below + reach));
    for (int nudge = 0; nudge < 2; nudge++) {
        pixel.first += !beam_hears(beam, pixel.x, half_aperture, pixel.first);
        pixel.last -= !beam_hears(beam, pixel.x, half_aperture, pixel.last);
    }
    pixel.window_centre = (float)(below - pixel.nearest);
    pixel.window_scale = reach > 0 ? 1 / (float)reach : 0;
    return pixel;
}

SHARED_FN struct beam_arrival beam_arrival_of(const struct beamform *beam, double time)
{
    const double turns = time * beam->fc;
    const struct beam_arrival arrival = {(float)((time - beam->t0) * beam->fs),
                                         (float)(turns - rint(turns))};
    return arrival;
}

SHARED_FN struct beam_arrival beam_plane_arrival(const struct beamform *beam, double x, double z,
                                                 int angle)
{
    const struct beam_wave wave = beam->waves[angle];
    return beam_arrival_of(beam, (x * wave.sine + z * wave.cosine) * beam->slowness + wave.delay);
}

/* `off_centre` is 0 at the centre of the aperture, and 1 at its edge. */
SHARED_FN float beam_window(const struct beamform *beam, float off_centre)
{
    const float from_edge = fminf(fmaxf((1 - off_centre) * beam->inverse_taper, 0), 1);
    return fmaf(phasor_of_turns(0.5f * from_edge).re, -0.5f, 0.5f);
}

/* Outside the aperture or the record, the echo is read from the zeros, and weighs nothing. */
SHARED_FN struct beam_echo beam_echo_of(const struct beamform *beam, struct beam_arrival arrival,
                                        float back, bool hears)
{
    const float reached = arrival.position + back;
    const bool adds = hears && reached >= 0 && reached <= (float)(beam->samples - 1);
    const float position = adds ? reached : (float)beam->samples;
    const struct beam_echo echo = {adds, back, position, floorf(position), adds ? 1.0f : 0.0f};
    return echo;
}

SHARED_FN struct beam_tap beam_tap_of(const struct beamform *beam, struct beam_arrival arrival,
                                      struct beam_echo echo, bool is_iq)
{
    const float far = echo.weight * (echo.position - echo.whole), near = echo.weight - far;
    struct beam_tap tap = {(int32_t)echo.position, {near, 0}, {far, 0}};
    if (is_iq) {
        const float turns = echo.adds ? fmaf(echo.back, beam->turns_per_sample, arrival.turns) : 0;
        const struct phasor unit = phasor_of_turns(turns - rintf(turns));
        tap.near.re = near * unit.re;
        tap.near.im = near * unit.im;
        tap.far.re = far * unit.re;
        tap.far.im = far * unit.im;
    }
    return tap;
}

/* Takes any element, even one beyond the array. */
SHARED_FN struct beam_tap beam_tap_at(const struct beamform *beam, const struct beam_pixel *pixel,
                                      struct beam_arrival arrival, int element, bool is_iq)
{
    const float steps = (float)(element - pixel->nearest);
    const float across = fmaf(steps, -beam->pitch_samples, pixel->from_nearest);
    const float back = sqrtf(fmaf(across, across, pixel->depth_squared));
    struct beam_echo echo =
        beam_echo_of(beam, arrival, back, element >= pixel->first && element <= pixel->last);
    if (beam->inverse_taper > 0)
        echo.weight *=
            beam_window(beam, fabsf((steps - pixel->window_centre) * pixel->window_scale));
    return beam_tap_of(beam, arrival, echo, is_iq);
}

/* Adds a term to `count` floats: that many RF images, or half as many IQ ones. */
SHARED_FN void beam_add(float *sums, const struct beam_tap *tap, const float *near,
                        const float *far, int count, bool is_iq)
{
    for (int i = 0; i < count; i += is_iq ? 2 : 1) {
        if (is_iq) {
            struct phasor sum = {sums[i], sums[i + 1]};
            sum = phasor_add(sum, tap->near, near[i], near[i + 1]);
            sum = phasor_add(sum, tap->far, far[i], far[i + 1]);
            sums[i] = sum.re;
            sums[i + 1] = sum.im;
        } else {
            sums[i] = fmaf(tap->far.re, far[i], fmaf(tap->near.re, near[i], sums[i]));
        }
    }
}

/*
 * Turns -0 into 0. Adding an empty tap does that too, and the kernels differ in how many of those
 * they add.
 */
SHARED_FN float beam_finish(float sum)
{
    return sum + 0.0f;
}

/* Their params are a `struct beamform_stage`. */
LAUNCHER void beamform_cuda(const void *params, const struct stage_io *io, void *stream);

#ifndef __CUDACC__
void beamform_cpu(const void *params, const struct stage_io *io);
#endif

#endif
