/* Works out the constants of `struct probe` from the checked tables. */
#include "kernels/sample.h"
#include "kernels/ultrasound/lower.h"
#include "kernels/ultrasound/probe.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_PATHS 0x1p35 /* pixels times elements times waves; the plan takes a step for each */
#define RUN 16           /* pixels of a row, which the compiler works on as vectors */

struct element {
    double x, z, sine, cosine;
};

struct geometry {
    struct builder *builder;
    const struct op_call *call;
    const struct beamform *beam;
    const struct probe *probe;
    struct element *elements;
    double *firings;       /* [wave][element], in seconds; NaN for none */
    double (*travel)[RUN]; /* the seconds from each element to the current run's pixels */
};

/* Up to RUN pixels. The places go on beyond the row's end, so that loops have a fixed length. */
struct run {
    int64_t first, count;
    double x[RUN], z;
};

/* Moves on from a zeroed run to the first, and then to each next one. False after the last. */
static bool next_run(const struct geometry *geometry, struct run *run)
{
    const struct probe *probe = geometry->probe;
    const struct beamform *beam = geometry->beam;
    run->first += run->count;
    const int64_t column = run->first % probe->columns, row = run->first / probe->columns;
    run->count = min64(RUN, probe->columns - column);
    run->z = probe_pixel_at(beam, probe, column, row).z;
    for (int i = 0; i < RUN; i++)
        run->x[i] = probe_pixel_at(beam, probe, column + i, row).x;
    return run->first < probe->pixels && !builder_is_abandoned(geometry->builder);
}

static struct element element_at(const struct beamform *beam, const struct table *table, int index)
{
    double row[ELEMENT_VALUES] = {[ELEMENT_X] = (index - beam_middle_element(beam)) * beam->pitch};
    if (table) {
        const int64_t columns = table_samples(table) / beam->elements;
        for (int64_t i = 0; i < columns; i++)
            row[i] = sample_load(table->shape.type, table->data, index * columns + i);
    }
    const double radians = row[ELEMENT_NORMAL] * (M_PI / 180);
    return (struct element){row[ELEMENT_X], row[ELEMENT_Z], sin(radians), cos(radians)};
}

static int fill_elements(void *data, const void *context)
{
    const struct geometry *geometry = context;
    const double scale = geometry->beam->samples_per_metre;
    struct probe_element *elements = data;
    for (int e = 0; e < geometry->beam->elements; e++) {
        const struct element at = geometry->elements[e];
        elements[e] = (struct probe_element){(float)((at.x - geometry->probe->centre_x) * scale),
                                             (float)((at.z - geometry->probe->centre_z) * scale),
                                             (float)at.sine, (float)at.cosine};
    }
    return GPUIMG_OK;
}

/* With a normal of 0 this rounds as `beam_hears` does, so both agree on the aperture's edge. */
static bool hears(struct element at, double x, double z, double fnumber)
{
    const double dx = x - at.x, dz = z - at.z;
    const double ahead = dx * at.sine + dz * at.cosine, aside = dx * at.cosine - dz * at.sine;
    return fnumber == 0 || fabs(aside) <= ahead / (2 * fnumber);
}

static int fill_apertures(void *data, const void *context)
{
    const struct geometry *geometry = context;
    const double fnumber = geometry->beam->fnumber;
    for (struct run run = {0}; next_run(geometry, &run);) {
        for (int e = 0; e < geometry->beam->elements; e++) {
            uint32_t *words =
                (uint32_t *)data + e / PROBE_WORD_BITS * geometry->probe->pixels + run.first;
            for (int i = 0; i < run.count; i++)
                words[i] |= (uint32_t)hears(geometry->elements[e], run.x[i], run.z, fnumber)
                            << e % PROBE_WORD_BITS;
        }
    }
    return GPUIMG_OK;
}

static void measure_travel(const struct geometry *geometry, struct run run)
{
    const double slowness = geometry->beam->slowness;
    for (int e = 0; e < geometry->beam->elements; e++) {
        const double x = geometry->elements[e].x, dz = run.z - geometry->elements[e].z;
        double *travel = geometry->travel[e];
        for (int i = 0; i < RUN; i++)
            travel[i] = sqrt((run.x[i] - x) * (run.x[i] - x) + dz * dz) * slowness;
    }
}

static void find_arrivals(const struct geometry *geometry, int wave, int64_t count,
                          struct beam_arrival *arrivals)
{
    const struct beamform *beam = geometry->beam;
    const double *firings = geometry->firings + (int64_t)wave * beam->elements;
    double least[RUN];
    for (int i = 0; i < RUN; i++)
        least[i] = INFINITY;
    for (int e = 0; e < beam->elements; e++) {
        if (isnan(firings[e]))
            continue;
        for (int i = 0; i < RUN; i++) {
            const double time = firings[e] + geometry->travel[e][i];
            least[i] = time < least[i] ? time : least[i];
        }
    }
    for (int i = 0; i < count; i++)
        arrivals[i] = beam_arrival_of(beam, least[i] + beamform_delay(geometry->call, wave));
}

static int fill_arrivals(void *data, const void *context)
{
    const struct geometry *geometry = context;
    struct beam_arrival *arrivals = data;
    for (struct run run = {0}; next_run(geometry, &run);) {
        measure_travel(geometry, run);
        for (int wave = 0; wave < geometry->beam->angles; wave++)
            find_arrivals(geometry, wave, run.count,
                          arrivals + wave * geometry->probe->pixels + run.first);
    }
    return GPUIMG_OK;
}

/* The largest comes first, so that a plan past its table memory is usually refused at once. */
static int make_constants(const struct geometry *geometry, struct probe *probe)
{
    struct builder *builder = geometry->builder;
    const struct beamform *beam = geometry->beam;
    const struct table *elements = builder_table(builder, geometry->call, BEAMFORM_ELEMENTS);
    const struct table *transmit = builder_table(builder, geometry->call, BEAMFORM_TRANSMIT);
    for (int e = 0; e < beam->elements; e++) {
        geometry->elements[e] = element_at(beam, elements, e);
        probe->centre_x += geometry->elements[e].x / beam->elements;
        probe->centre_z += geometry->elements[e].z / beam->elements;
    }
    if (transmit) {
        for (int i = 0; i < beam->angles * beam->elements; i++)
            geometry->firings[i] = sample_load(transmit->shape.type, transmit->data, i);
        probe->arrivals =
            builder_constant(builder, beam->angles * probe->pixels * sizeof *probe->arrivals,
                             fill_arrivals, geometry);
        if (!probe->arrivals)
            return builder_error(builder)->code;
    }
    const int64_t words = ceil_div(beam->elements, PROBE_WORD_BITS) * probe->pixels;
    probe->apertures =
        builder_constant(builder, words * sizeof *probe->apertures, fill_apertures, geometry);
    if (probe->apertures)
        probe->elements = builder_constant(builder, beam->elements * sizeof *probe->elements,
                                           fill_elements, geometry);
    return probe->elements ? GPUIMG_OK : builder_error(builder)->code;
}

int probe_prepare(struct builder *builder, const struct op_call *call, const struct stage *stage)
{
    struct beamform_stage *params = stage->params;
    const struct beamform *beam = &params->beam;
    params->probe = (struct probe){
        .columns = stage->out.width,
        .pixels = stage->out.width * stage->out.height,
        .twice_fnumber = (float)(2 * beam->fnumber),
        .middle_element = (float)beam_middle_element(beam),
        .inverse_half_array = 2.0f / (float)beam->elements,
    };
    const int waves = op_given(call, BEAMFORM_TRANSMIT) ? beam->angles : 1;
    if ((double)params->probe.pixels * beam->elements * waves > MAX_PATHS)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "%" PRId64 " pixels times %d elements times %d wave(s) is more than 2^35 paths "
                    "to work out; use a coarser grid, or a chain for each part of it",
                    params->probe.pixels, beam->elements, waves);

    const struct geometry geometry = {
        .builder = builder,
        .call = call,
        .beam = beam,
        .probe = &params->probe,
        .elements = calloc(beam->elements, sizeof *geometry.elements),
        .firings = calloc((size_t)waves * beam->elements, sizeof *geometry.firings),
        .travel = calloc(beam->elements, sizeof *geometry.travel),
    };
    const int status = geometry.elements && geometry.firings && geometry.travel
                           ? make_constants(&geometry, &params->probe)
                           : fail(builder_error(builder), GPUIMG_ERR_NO_MEMORY,
                                  "gpuimgd has no memory for the probe's geometry");
    free(geometry.elements);
    free(geometry.firings);
    free(geometry.travel);
    return status;
}
