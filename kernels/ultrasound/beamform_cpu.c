/*
 * Beamforming on the CPU. A lane is one channel of one image, and scratch memory holds the records
 * as [angle][element][sample][lane], so that a tap is worked out once for many images.
 */
#include "kernels/host_fma.h"
#include "kernels/sample.h"
#include "kernels/ultrasound/probe.h"

#include <string.h>

#define MAX_LANES 64 /* that are summed at once; even, to keep I with Q */

static int64_t count_lanes(const struct beamform *beam, const struct stage_io *io)
{
    return io->frames / beam->angles * io->in.channels;
}

static float *record_at(const struct beamform *beam, const struct stage_io *io, int64_t lanes,
                        int angle, int element)
{
    return (float *)io->scratch +
           ((int64_t)angle * beam->elements + element) * beam->padded_samples * lanes;
}

static void pack_record(const struct beamform *beam, const struct stage_io *io, int angle,
                        int element)
{
    const int64_t lanes = count_lanes(beam, io), channels = io->in.channels;
    float *to = record_at(beam, io, lanes, angle, element);
    for (int64_t lane = 0; lane < lanes; lane++) {
        const uint8_t *from = view_row(&io->in, lane / channels * beam->angles + angle, element);
        const int64_t channel = lane % channels;
        for (int64_t n = 0; n < beam->samples; n++)
            to[n * lanes + lane] = (float)sample_load(io->in.type, from, n * channels + channel);
    }
    memset(to + beam->samples * lanes, 0,
           (beam->padded_samples - beam->samples) * lanes * sizeof *to);
}

/* Some of a pixel's lanes. */
struct lanes {
    int64_t total, first;
    int count;
    float *sums;
};

static inline void add_tap(const struct beamform *beam, const struct stage_io *io,
                           struct lanes lanes, int wave, int element, struct beam_tap tap)
{
    const float *near =
        record_at(beam, io, lanes.total, wave, element) + tap.sample * lanes.total + lanes.first;
    beam_add(lanes.sums, &tap, near, near + lanes.total, lanes.count, io->in.channels == 2);
}

static void add_linear_array(const struct beamform *beam, const struct stage_io *io,
                             struct lanes lanes, int64_t x, int64_t y)
{
    const struct beam_pixel pixel = beam_pixel_at(beam, x, y);
    for (int wave = 0; wave < beam->angles; wave++) {
        const struct beam_arrival arrival = beam_plane_arrival(beam, pixel.x, pixel.z, wave);
        for (int element = pixel.first; element <= pixel.last; element++)
            add_tap(beam, io, lanes, wave, element,
                    beam_tap_at(beam, &pixel, arrival, element, io->in.channels == 2));
    }
}

static void add_probe(const struct beamform *beam, const struct probe *probe,
                      const struct stage_io *io, struct lanes lanes, int64_t x, int64_t y)
{
    const struct probe_pixel pixel = probe_pixel_at(beam, probe, x, y);
    for (int wave = 0; wave < beam->angles; wave++) {
        const struct beam_arrival arrival = probe_arrival_at(beam, probe, &pixel, wave);
        for (int first = 0; first < beam->elements; first += PROBE_WORD_BITS) {
            for (uint32_t bits = probe_aperture_at(probe, &pixel, first); bits; bits &= bits - 1) {
                const int element = first + __builtin_ctz(bits);
                add_tap(beam, io, lanes, wave, element,
                        probe_tap_at(beam, probe, &pixel, arrival, element, true,
                                     io->in.channels == 2));
            }
        }
    }
}

static void sum_pixel(const struct beamform_stage *stage, const struct stage_io *io, int64_t x,
                      int64_t y)
{
    const int64_t total = count_lanes(&stage->beam, io), channels = io->in.channels;
    for (int64_t first = 0; first < total; first += MAX_LANES) {
        float sums[MAX_LANES] = {0};
        const struct lanes lanes = {total, first, (int)min64(MAX_LANES, total - first), sums};
        if (stage->probe.elements)
            add_probe(&stage->beam, &stage->probe, io, lanes, x, y);
        else
            add_linear_array(&stage->beam, io, lanes, x, y);
        for (int i = 0; i < lanes.count; i++) {
            float *row = (float *)view_row(&io->out, (first + i) / channels, y);
            row[x * channels + i % channels] = beam_finish(sums[i]);
        }
    }
}

WITH_FMA static void sum_pixel_fma(const struct beamform_stage *stage, const struct stage_io *io,
                                   int64_t x, int64_t y)
{
    sum_pixel(stage, io, x, y);
}

void beamform_cpu(const void *params, const struct stage_io *io)
{
    const struct beamform_stage *stage = params;
    const struct beamform *beam = &stage->beam;
    if (io->pass == 0)
        for (int angle = 0; angle < beam->angles; angle++)
            for (int element = 0; element < beam->elements; element++)
                pack_record(beam, io, angle, element);

    const int64_t end = min64((io->pass + 1) * beam->tiles_per_pass, beam->tiles);
    for (int64_t tile = io->pass * beam->tiles_per_pass; tile < end; tile++) {
        const int64_t left = tile % beam->tiles_across * BEAM_TILE_WIDTH;
        const int64_t top = tile / beam->tiles_across * BEAM_TILE_HEIGHT;
        for (int64_t y = top; y < min64(top + BEAM_TILE_HEIGHT, io->out.height); y++)
            for (int64_t x = left; x < min64(left + BEAM_TILE_WIDTH, io->out.width); x++)
                (HOST_HAS_FMA ? sum_pixel_fma : sum_pixel)(stage, io, x, y);
    }
}
