/*
 * Beamforming with `elements=` or `transmit=`. What depends on the whole probe is worked out in
 * doubles when the plan is made, and kept for each pixel: its aperture, and when each wave arrives.
 */
#ifndef KERNELS_ULTRASOUND_PROBE_H
#define KERNELS_ULTRASOUND_PROBE_H

#include "kernels/ultrasound/beamform.h"

#define PROBE_WORD_BITS 32

/* Its place is in samples from the probe's centre, so a distant origin costs no precision. */
struct __attribute__((aligned(16))) probe_element {
    float x, z;
    float sine, cosine; /* of its normal */
};

/* Pixels are numbered in reading order. */
struct probe {
    const struct probe_element *elements;
    const uint32_t *apertures; /* [element / PROBE_WORD_BITS][pixel], a bit for each element */
    const struct beam_arrival *arrivals; /* [wave][pixel]; NULL for plane waves */
    int64_t columns, pixels;
    double centre_x, centre_z;
    float twice_fnumber, middle_element, inverse_half_array;
};

/* The stage's params. */
struct beamform_stage {
    struct beamform beam;
    struct probe probe; /* all zero for a linear array's plane waves */
};

struct probe_pixel {
    int64_t index;
    double x, z;
    float from_centre_x, from_centre_z; /* in samples */
};

SHARED_FN struct probe_pixel probe_pixel_at(const struct beamform *beam, const struct probe *probe,
                                            int64_t column, int64_t row)
{
    struct probe_pixel pixel;
    pixel.index = row * probe->columns + column;
    pixel.x = beam->x0 + (double)column * beam->dx;
    pixel.z = beam->z0 + (double)row * beam->dz;
    pixel.from_centre_x = (float)((pixel.x - probe->centre_x) * beam->samples_per_metre);
    pixel.from_centre_z = (float)((pixel.z - probe->centre_z) * beam->samples_per_metre);
    return pixel;
}

SHARED_FN struct beam_arrival probe_arrival_at(const struct beamform *beam,
                                               const struct probe *probe,
                                               const struct probe_pixel *pixel, int wave)
{
    if (probe->arrivals)
        return probe->arrivals[wave * probe->pixels + pixel->index];
    return beam_plane_arrival(beam, pixel->x, pixel->z, wave);
}

/* Which elements hear the pixel, from `first` on. That is a multiple of PROBE_WORD_BITS. */
SHARED_FN uint32_t probe_aperture_at(const struct probe *probe, const struct probe_pixel *pixel,
                                     int first)
{
    return probe->apertures[first / PROBE_WORD_BITS * probe->pixels + pixel->index];
}

/* For the window: 0 at the centre of the aperture, and 1 at its edge. */
SHARED_FN float probe_off_centre(const struct probe *probe, struct probe_element at, int element,
                                 float dx, float dz)
{
    if (probe->twice_fnumber == 0)
        return fabsf(((float)element - probe->middle_element) * probe->inverse_half_array);
    const float ahead = fmaf(dx, at.sine, dz * at.cosine);
    const float aside = fmaf(dx, at.cosine, -dz * at.sine);
    return ahead > 0 ? fabsf(aside) * probe->twice_fnumber / ahead : 0;
}

SHARED_FN struct beam_tap probe_tap_at(const struct beamform *beam, const struct probe *probe,
                                       const struct probe_pixel *pixel, struct beam_arrival arrival,
                                       int element, bool hears, bool is_iq)
{
    const struct probe_element at = probe->elements[element];
    const float dx = pixel->from_centre_x - at.x, dz = pixel->from_centre_z - at.z;
    struct beam_echo echo = beam_echo_of(beam, arrival, sqrtf(fmaf(dx, dx, dz * dz)), hears);
    if (beam->inverse_taper > 0)
        echo.weight *= beam_window(beam, probe_off_centre(probe, at, element, dx, dz));
    return beam_tap_of(beam, arrival, echo, is_iq);
}

#endif
