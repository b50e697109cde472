/* The table of the ultrasound operations, and the checks that several of them make. */
#include "kernels/ultrasound/lower.h"

/* A pass is sized for a run of this many images. A term is about one unit of work in each. */
#define IMAGES_PER_PASS 32

struct stage *add_unaligned_stage(struct builder *builder, const struct stage_kind *kind,
                                  struct shape out, size_t params_size)
{
    struct stage *stage = builder_add(builder, kind, out, params_size);
    if (stage)
        stage->reads_unaligned = stage->writes_unaligned = true;
    return stage;
}

int require_real_or_complex(struct builder *builder)
{
    const int channels = builder_shape(builder).channels;
    if (channels <= 2)
        return GPUIMG_OK;
    return builder_refuse(builder,
                          "the frames have %d channels, but a signal has 1 (real) or 2 (complex); "
                          "pick them with `channels`",
                          channels);
}

int64_t split_into_passes(const struct builder *builder, struct stage *stage, int64_t units,
                          int64_t terms)
{
    const int64_t most = max64((int64_t)builder_pass_work(builder) / IMAGES_PER_PASS / terms, 1);
    const int64_t samples = stage->out.width * stage->out.height * stage->out.channels;
    stage->sample_work = (double)units * (double)terms / (double)samples;
    stage->passes = ceil_div(units, most);
    return ceil_div(units, stage->passes);
}

const struct op_lowering ultrasound_ops[] = {
    {"delaysum", lower_delaysum},
    {"demodulate", lower_demodulate},
    {"beamform", lower_beamform},
    {"envelope", lower_envelope},
    {"bmode", lower_bmode},
    {"doppler", lower_doppler},
    {0},
};
