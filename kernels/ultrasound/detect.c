/* Turns `envelope`, `bmode` and `doppler` into stages, and runs them on the CPU. */
#include "kernels/ultrasound/detect.h"

#include <string.h>

#include "kernels/sample.h"
#include "kernels/ultrasound/lower.h"

#define DOPPLER_BATCH_FRAMES 16 /* so that reading and writing the sums is a small share */
#define DOPPLER_RUN 256         /* pixels whose sums the CPU holds at a time */

static float magnitude_at(const struct view *in, int64_t frame, int64_t y, int64_t x)
{
    const uint8_t *row = view_row(in, frame, y);
    return magnitude(sample_load(in->type, row, x * in->channels),
                     in->channels == 2 ? sample_load(in->type, row, 2 * x + 1) : 0);
}

static void envelope_cpu(const void *params, const struct stage_io *io)
{
    (void)params;
    const int64_t left = io->out.x0 - io->in.x0, top = io->out.y0 - io->in.y0;
    for (int64_t frame = 0; frame < io->frames; frame++) {
        for (int64_t y = 0; y < io->out.height; y++) {
            float *to = (float *)view_row(&io->out, frame, y);
            for (int64_t x = 0; x < io->out.width; x++)
                to[x] = magnitude_at(&io->in, frame, top + y, left + x);
        }
    }
}

static void bmode_cpu(const void *params, const struct stage_io *io)
{
    const struct bmode *bmode = params;
    const struct view in = io->in;
    for (int64_t frame = 0; frame < io->frames; frame++) {
        float peak = 0;
        for (int64_t y = 0; y < in.height; y++)
            for (int64_t x = 0; x < in.width; x++)
                peak = bmode_raise_peak(peak, magnitude_at(&in, frame, y, x));
        for (int64_t y = 0; y < in.height; y++) {
            uint8_t *to = view_row(&io->out, frame, y);
            for (int64_t x = 0; x < in.width; x++)
                to[x] = bmode_level(bmode->thresholds, magnitude_at(&in, frame, y, x), peak);
        }
    }
}

/* `count` pixels of row `y`, from `first`. */
static void doppler_run(const struct doppler *doppler, const struct stage_io *io, int64_t y,
                        int64_t first, int64_t count)
{
    const struct view *in = &io->in;
    struct doppler_sum sums[DOPPLER_RUN] = {{0}}, *kept = io->state;
    const int64_t at = y * in->width + first;
    if (io->prior_frames)
        memcpy(sums, &kept[at], count * sizeof *sums);
    for (int64_t frame = 0; frame < io->frames; frame++) {
        const uint8_t *row = view_row(in, frame, y);
        for (int64_t i = 0; i < count; i++)
            doppler_add(&sums[i], sample_load(in->type, row, 2 * (first + i)),
                        sample_load(in->type, row, 2 * (first + i) + 1));
    }
    for (int64_t i = 0; io->last && i < count; i++)
        ((float *)view_row(&io->out, 0, y))[first + i] = doppler_velocity(doppler, &sums[i]);
    if (kept)
        memcpy(&kept[at], sums, count * sizeof *sums);
}

static void doppler_cpu(const void *params, const struct stage_io *io)
{
    for (int64_t y = 0; y < io->in.height; y++)
        for (int64_t first = 0; first < io->in.width; first += DOPPLER_RUN)
            doppler_run(params, io, y, first, min64(DOPPLER_RUN, io->in.width - first));
}

static struct rect same_pixels(const void *params, struct rect out)
{
    (void)params;
    return out;
}

static const struct stage_kind envelope_stage = {
    .name = "envelope",
    .cpu = envelope_cpu,
    .cuda = CUDA_LAUNCHER(envelope_cuda),
    .footprint = same_pixels,
};

static const struct stage_kind bmode_stage = {
    .name = "bmode",
    .cpu = bmode_cpu,
    .cuda = CUDA_LAUNCHER(bmode_cuda),
};

static const struct stage_kind doppler_stage = {
    .name = "doppler",
    .cpu = doppler_cpu,
    .cuda = CUDA_LAUNCHER(doppler_cuda),
};

/* Adds a stage that gives one sample of `type` per pixel. Returns NULL with the error set. */
static struct stage *add_detector(struct builder *builder, const struct stage_kind *kind,
                                  int32_t type, size_t params_size)
{
    if (require_real_or_complex(builder))
        return NULL;
    const struct shape in = builder_shape(builder);
    return add_unaligned_stage(builder, kind, (struct shape){type, 1, in.width, in.height},
                               params_size);
}

int lower_envelope(struct builder *builder, const struct op_call *call)
{
    (void)call;
    const struct stage *stage = add_detector(builder, &envelope_stage, GPUIMG_F32, 0);
    return stage ? GPUIMG_OK : builder_error(builder)->code;
}

int lower_bmode(struct builder *builder, const struct op_call *call)
{
    struct stage *stage = add_detector(builder, &bmode_stage, GPUIMG_U8, sizeof(struct bmode));
    if (!stage)
        return builder_error(builder)->code;
    stage->scratch_bytes_per_frame = sizeof(float);

    const int white = BMODE_LEVELS - 1;
    double thresholds[BMODE_LEVELS];
    for (int level = 0; level <= white; level++) {
        const double decibels = op_real(call, BMODE_RANGE) * (level - white) / white;
        thresholds[level] = pow(10, decibels / 20);
    }
    struct bmode *bmode = stage->params;
    bmode->thresholds = builder_copy(builder, thresholds, sizeof thresholds);
    return bmode->thresholds ? GPUIMG_OK : builder_error(builder)->code;
}

int lower_doppler(struct builder *builder, const struct op_call *call)
{
    const struct shape in = builder_shape(builder);
    if (in.channels != 2)
        return builder_refuse(builder,
                              "the frames have %d channel(s), but velocity comes from the phase of "
                              "IQ, which has 2; start the chain with `demodulate`",
                              in.channels);
    struct stage *stage = add_detector(builder, &doppler_stage, GPUIMG_F32, sizeof(struct doppler));
    if (!stage)
        return builder_error(builder)->code;
    stage->group = 0;
    stage->batch = DOPPLER_BATCH_FRAMES;
    stage->state_bytes = in.width * in.height * sizeof(struct doppler_sum);
    ((struct doppler *)stage->params)->speed_per_radian = op_real(call, DOPPLER_C) *
                                                          op_real(call, DOPPLER_PRF) /
                                                          (4 * M_PI * op_real(call, DOPPLER_FC));
    return GPUIMG_OK;
}
