/* Checks the arguments of `beamform` and turns them into a stage. */
#include "kernels/ultrasound/beamform.h"
#include "kernels/ultrasound/lower.h"

#include <inttypes.h>

#define MAX_SAMPLES (1 << 18) /* a float still resolves 1/64 of a sample there */
#define MAX_TERMS (1 << 18)   /* per pixel; one thread adds them all, in one launch */
#define BATCH_IMAGES 32

static const struct stage_kind beamform_stage = {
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
    const int delays = (int)call->args[BEAMFORM_DELAY].count;
    if (delays > 1 && delays != count_angles(call))
        return fail(error, GPUIMG_ERR_CHAIN,
                    "there are %d delays for %d angle(s); give one delay, or one per angle", delays,
                    count_angles(call));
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
    if (in.height * count_angles(call) > MAX_TERMS)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "%" PRId64
                    " elements (rows) times %d angle(s) is more than %d terms per pixel; "
                    "use fewer, or `transpose` first if the rows are samples",
                    in.height, count_angles(call), MAX_TERMS);
    return require_real_or_complex(builder);
}

static int fill_waves(void *data, const void *context)
{
    const struct op_call *call = context;
    const struct op_arg angles = call->args[BEAMFORM_ANGLES], delays = call->args[BEAMFORM_DELAY];
    struct beam_wave *waves = data;
    for (int i = 0; i < count_angles(call); i++) {
        const double radians = angles.count ? angles.values[i] * (M_PI / 180) : 0;
        const double delay = delays.count > 1 ? delays.values[i] : op_real(call, BEAMFORM_DELAY);
        waves[i] = (struct beam_wave){sin(radians), cos(radians), delay};
    }
    return GPUIMG_OK;
}

static struct beamform describe(const struct op_call *call, struct shape in, struct shape out)
{
    const double *x = call->args[BEAMFORM_X].values, *z = call->args[BEAMFORM_Z].values;
    const double fs = op_real(call, BEAMFORM_FS), fc = op_real(call, BEAMFORM_FC);
    const double c = op_real(call, BEAMFORM_C), pitch = op_real(call, BEAMFORM_PITCH);
    const int64_t tiles_across = ceil_div(out.width, BEAM_TILE_WIDTH);
    return (struct beamform){
        .angles = count_angles(call),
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
    int status = check_arguments(builder_error(builder), call);
    if (!status)
        status = check_input(builder, call);
    if (status)
        return status;

    const struct shape in = builder_shape(builder);
    const struct shape out = {GPUIMG_F32, in.channels,
                              (int64_t)call->args[BEAMFORM_X].values[AXIS_COUNT],
                              (int64_t)call->args[BEAMFORM_Z].values[AXIS_COUNT]};
    struct stage *stage =
        add_unaligned_stage(builder, &beamform_stage, out, sizeof(struct beamform));
    if (!stage)
        return builder_error(builder)->code;
    struct beamform *beam = stage->params;
    *beam = describe(call, in, out);
    beam->tiles_per_pass = split_into_passes(
        builder, stage, beam->tiles, in.height * beam->angles * BEAM_TILE_WIDTH * BEAM_TILE_HEIGHT);
    stage->group = beam->angles;
    stage->batch = BATCH_IMAGES * beam->angles;
    stage->scratch_bytes_per_frame = in.height * beam->padded_samples * in.channels * sizeof(float);
    beam->waves =
        builder_constant(builder, beam->angles * sizeof(struct beam_wave), fill_waves, call);
    return beam->waves ? GPUIMG_OK : builder_error(builder)->code;
}
