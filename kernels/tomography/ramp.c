/* Works out the ramp filter's taps, adds its stage, and runs it on the CPU. */
#include "kernels/tomography/ramp.h"

#include <complex.h>
#include <stdlib.h>

#include "kernels/builder.h"
#include "kernels/host_fma.h"
#include "kernels/sample.h"

#define SHORTEST_TRANSFORM 64
#define TAP_WORK 0.06
#define RUN RAMP_PADDING /* outputs that the CPU sums at once */

/* ---- The taps ---- */

struct design {
    enum ramp_window window;
    int64_t width;
    int64_t reach; /* the table has this many taps before the middle one, and as many from it on */
    struct error *error;
};

/* The Fourier transform of `count` values that lie `stride` apart. `count` is a power of two. */
static void transform(const double complex *from, int64_t stride, double complex *to, int64_t count)
{
    if (count == 1) {
        *to = *from;
        return;
    }
    const int64_t half = count / 2;
    transform(from, 2 * stride, to, half);
    transform(from + stride, 2 * stride, to + half, half);
    for (int64_t k = 0; k < half; k++) {
        const double complex odd = to[half + k] * cexp(-I * M_PI * (double)k / (double)half);
        to[half + k] = to[k] - odd;
        to[k] += odd;
    }
}

/* The gain at entry `k` of a transform. As in scikit-image, two windows are half an entry off. */
static double window_gain(enum ramp_window window, int64_t k, int64_t count)
{
    const double from_lowest = (double)((k + count / 2) % count), length = (double)count;
    const double phase = M_PI * (from_lowest / length - 0.5);
    switch (window) {
    case RAMP_SHEPP_LOGAN:
        return k ? sin(phase) / phase : 1;
    case RAMP_COSINE:
        return cos(phase);
    case RAMP_HANN:
        return 0.5 - 0.5 * cos(2 * M_PI * from_lowest / (length - 1));
    case RAMP_HAMMING:
        return 0.54 - 0.46 * cos(2 * M_PI * from_lowest / (length - 1));
    default:
        return 1;
    }
}

static double plain_tap(int64_t distance)
{
    return distance == 0 ? 0.25 : distance % 2 ? -1 / pow(M_PI * (double)distance, 2) : 0;
}

/* scikit-image applies the window to a padded transform, whose length thus goes into the taps. */
static int fill_taps(void *data, const void *context)
{
    const struct design *design = context;
    int64_t count = SHORTEST_TRANSFORM;
    while (count < 2 * design->width)
        count *= 2;
    double complex *taps = calloc(2 * count, sizeof *taps);
    if (!taps)
        return fail(design->error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for a plan");
    double complex *spectrum = taps + count;
    for (int64_t k = 0; k < count; k++)
        taps[k] = plain_tap(min64(k, count - k));
    transform(taps, 1, spectrum, count);
    for (int64_t k = 0; k < count; k++)
        spectrum[k] = creal(spectrum[k]) * window_gain(design->window, k, count) / (double)count;
    transform(spectrum, 1, taps, count);

    /*
     * The taps almost cancel, and an error in their sum would shift the whole slice. So what one
     * loses by rounding goes to the next. Half of the middle tap belongs to each side.
     */
    float *middle = (float *)data + design->reach;
    double lost = 0;
    for (int64_t k = 0; k < design->width; k++) {
        const double wanted = creal(taps[k]) + lost;
        middle[k] = middle[-k] = (float)wanted;
        lost = (wanted - middle[k]) / (k ? 1 : 2);
    }
    free(taps);
    return GPUIMG_OK;
}

/* ---- The stage ---- */

static void filter_run(const struct ramp *ramp, const struct stage_io *io, int64_t frame, int64_t x,
                       int64_t y)
{
    const uint8_t *samples = view_row(&io->in, frame, io->out.y0 + y - io->in.y0);
    float sums[RUN] = {0};
    for (int64_t column = 0; column < ramp->width; column++) {
        const float sample = (float)sample_load(io->in.type, samples, column);
        const float *taps = ramp->taps + (io->out.x0 + x - column);
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++)
            sums[i] = fmaf(sample, taps[i], sums[i]);
    }
    float *to = (float *)view_row(&io->out, frame, y) + x;
    for (int64_t i = 0; i < min64(RUN, io->out.width - x); i++)
        to[i] = sums[i];
}

WITH_FMA static void filter_run_fma(const struct ramp *ramp, const struct stage_io *io,
                                    int64_t frame, int64_t x, int64_t y)
{
    filter_run(ramp, io, frame, x, y);
}

static void ramp_cpu(const void *params, const struct stage_io *io)
{
    for (int64_t frame = 0; frame < io->frames; frame++)
        for (int64_t y = 0; y < io->out.height; y++)
            for (int64_t x = 0; x < io->out.width; x += RUN)
                (HOST_HAS_FMA ? filter_run_fma : filter_run)(params, io, frame, x, y);
}

static struct rect whole_rows(const void *params, struct rect out)
{
    const struct ramp *ramp = params;
    return (struct rect){0, out.y, ramp->width, out.height};
}

static const struct stage_kind ramp_stage = {
    .name = "ramp filter",
    .cpu = ramp_cpu,
    .cuda = CUDA_LAUNCHER(ramp_cuda),
    .footprint = whole_rows,
};

int ramp_add(struct builder *builder, enum ramp_window window)
{
    const struct shape in = builder_shape(builder), out = {GPUIMG_F32, 1, in.width, in.height};
    const int64_t reach = round_up(in.width, RAMP_PADDING) + RAMP_PADDING;
    const struct design design = {window, in.width, reach, builder_error(builder)};
    const float *table = builder_constant(builder, 2 * reach * sizeof *table, fill_taps, &design);
    struct stage *stage =
        table ? builder_add(builder, &ramp_stage, out, sizeof(struct ramp)) : NULL;
    if (!stage)
        return builder_error(builder)->code;
    *(struct ramp *)stage->params = (struct ramp){in.width, table + reach};
    stage->reads_unaligned = stage->writes_unaligned = true;
    stage->sample_work = TAP_WORK * (double)in.width;
    return GPUIMG_OK;
}
