/* Checks the arguments of `beamform` and turns them into a stage. */
#include "kernels/ultrasound/lower.h"
#include "kernels/ultrasound/probe.h"

#include <inttypes.h>

#define MAX_SAMPLES (1 << 18) /* a float still resolves 1/64 of a sample there */
#define MAX_TERMS (1 << 18)   /* per pixel; one thread adds them all, in one launch */
#define BATCH_IMAGES 32

static const struct stage_kind beamform_kind = {
    .name = "beamform",
    .cpu = beamform_cpu,
    .cuda = CUDA_LAUNCHER(beamform_cuda),
};

static const float inverse_tapers[] = {
    [BEAMFORM_RECT] = 0, [BEAMFORM_HANN] = 1, [BEAMFORM_TUKEY] = 2};

static int count_angles(const struct op_call *call)
{
    return op_given(call, BEAMFORM_ANGLES) ? (int)call->args[BEAMFORM_ANGLES].count : 1;
}

static int check_arguments(struct error *error, const struct op_call *call)
{
    for (int axis = BEAMFORM_X; axis <= BEAMFORM_Z; axis++) {
        const double count = call->args[axis].values[AXIS_COUNT];
        if (count < 1 || count != floor(count))
            return fail(
                error, GPUIMG_ERR_CHAIN,
                "%s is FIRST,STEP,COUNT, and COUNT must be a whole number from 1, not %.15g",
                call->spec->params[axis].name, count);
    }
    if (!op_given(call, BEAMFORM_PITCH) && !op_given(call, BEAMFORM_ELEMENTS))
        return fail(error, GPUIMG_ERR_CHAIN,
                    "pitch is missing (the spacing of the elements in metres); for a probe that is "
                    "no linear array, give elements=@ instead");
    if (op_given(call, BEAMFORM_PITCH) && op_given(call, BEAMFORM_ELEMENTS))
        return fail(error, GPUIMG_ERR_CHAIN,
                    "pitch and elements both say where the elements are; give only one");
    if (op_given(call, BEAMFORM_ANGLES) && op_given(call, BEAMFORM_TRANSMIT))
        return fail(error, GPUIMG_ERR_CHAIN,
                    "angles and transmit both describe the waves; give only one");
    return GPUIMG_OK;
}

static int check_waves(struct builder *builder, const struct op_call *call, int waves)
{
    const char *noun = op_given(call, BEAMFORM_TRANSMIT) ? "wave" : "angle";
    const int delays = (int)call->args[BEAMFORM_DELAY].count;
    if (delays > 1 && delays != waves)
        return fail(builder_error(builder), GPUIMG_ERR_CHAIN,
                    "there are %d delays for %d %s(s); give one delay, or one per %s", delays,
                    waves, noun, noun);
    const int64_t elements = builder_shape(builder).height;
    if (elements * waves > MAX_TERMS)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "%" PRId64 " elements (rows) times %d %s(s) is more than %d terms per pixel; "
                    "use fewer, or `transpose` first if the rows are samples",
                    elements, waves, noun, MAX_TERMS);
    return GPUIMG_OK;
}

static int check_input(struct builder *builder, const struct op_call *call)
{
    const struct shape in = builder_shape(builder);
    if (in.channels == 2 && !op_given(call, BEAMFORM_FC))
        return fail(builder_error(builder), GPUIMG_ERR_CHAIN,
                    "fc is missing; IQ frames need the frequency that they were demodulated with");
    if (in.width > MAX_SAMPLES)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "a row has %" PRId64 " samples but the limit is %d; `crop` the record to the "
                    "depths of the grid, and raise t0 to match",
                    in.width, MAX_SAMPLES);
    return require_real_or_complex(builder);
}

static int fill_waves(void *data, const void *context)
{
    const struct op_call *call = context;
    const struct op_arg angles = call->args[BEAMFORM_ANGLES];
    struct beam_wave *waves = data;
    for (int i = 0; i < count_angles(call); i++) {
        const double radians = angles.count ? angles.values[i] * (M_PI / 180) : 0;
        waves[i] = (struct beam_wave){sin(radians), cos(radians), beamform_delay(call, i)};
    }
    return GPUIMG_OK;
}

static struct beamform describe(const struct op_call *call, int waves, struct shape in,
                                struct shape out)
{
    const double *x = call->args[BEAMFORM_X].values, *z = call->args[BEAMFORM_Z].values;
    const double fs = op_real(call, BEAMFORM_FS), fc = op_real(call, BEAMFORM_FC);
    const double c = op_real(call, BEAMFORM_C), pitch = op_real(call, BEAMFORM_PITCH);
    const int64_t tiles_across = ceil_div(out.width, BEAM_TILE_WIDTH);
    return (struct beamform){
        .angles = waves,
        .elements = in.height,
        .samples = in.width,
        .padded_samples = round_up(in.width + BEAM_ZEROS, BEAM_RUN),
        .tiles_across = tiles_across,
        .tiles = tiles_across * ceil_div(out.height, BEAM_TILE_HEIGHT),
        .x0 = x[AXIS_FIRST],
        .dx = x[AXIS_STEP],
        .z0 = z[AXIS_FIRST],
        .dz = z[AXIS_STEP],
        .pitch = pitch,
        .fnumber = op_real(call, BEAMFORM_FNUMBER),
        .fs = fs,
        .fc = fc,
        .t0 = op_real(call, BEAMFORM_T0),
        .slowness = 1 / c,
        .samples_per_metre = fs / c,
        .pitch_samples = (float)(pitch * fs / c),
        .turns_per_sample = (float)(fc / fs),
        .inverse_taper = inverse_tapers[op_integer(call, BEAMFORM_WINDOW)],
    };
}

int lower_beamform(struct builder *builder, const struct op_call *call)
{
    int waves = count_angles(call);
    int status = check_arguments(builder_error(builder), call);
    if (!status)
        status = probe_check(builder, call, &waves);
    if (!status)
        status = check_waves(builder, call, waves);
    if (!status)
        status = check_input(builder, call);
    if (status)
        return status;

    const struct shape in = builder_shape(builder);
    const struct shape out = {GPUIMG_F32, in.channels,
                              (int64_t)call->args[BEAMFORM_X].values[AXIS_COUNT],
                              (int64_t)call->args[BEAMFORM_Z].values[AXIS_COUNT]};
    struct stage *stage =
        add_unaligned_stage(builder, &beamform_kind, out, sizeof(struct beamform_stage));
    if (!stage)
        return builder_error(builder)->code;
    struct beamform *beam = &((struct beamform_stage *)stage->params)->beam;
    *beam = describe(call, waves, in, out);
    beam->tiles_per_pass = split_into_passes(
        builder, stage, beam->tiles, in.height * beam->angles * BEAM_TILE_WIDTH * BEAM_TILE_HEIGHT);
    stage->group = beam->angles;
    stage->batch = BATCH_IMAGES * beam->angles;
    stage->scratch_bytes_per_frame = in.height * beam->padded_samples * in.channels * sizeof(float);
    if (op_given(call, BEAMFORM_TRANSMIT))
        return probe_prepare(builder, call, stage);
    beam->waves = builder_constant(builder, waves * sizeof(struct beam_wave), fill_waves, call);
    if (!beam->waves)
        return builder_error(builder)->code;
    return op_given(call, BEAMFORM_ELEMENTS) ? probe_prepare(builder, call, stage) : GPUIMG_OK;
}
