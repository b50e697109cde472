/* Turns weighted sums into stages. */
#include <inttypes.h>

#include "kernels/integrate/terms.h"
#include "proto/ops/integrate.h"
#include "proto/ops/reduce.h"

#define TERM_WORK 2
#define SEGMENT_WORK 8

static const struct stage_kind integrate_stage = {
    .name = "integrate",
    .cpu = integrate_cpu,
    .cuda = CUDA_LAUNCHER(integrate_cuda),
};

static int check_frames(struct builder *builder, const struct op_call *call)
{
    const struct shape in = builder_shape(builder);
    const int64_t pixels = in.width * in.height;
    if (op_given(call, INTEGRATE_PIXELS) && op_integer(call, INTEGRATE_PIXELS) != pixels)
        return builder_refuse(builder,
                              "@%s is for frames of %" PRId64 " pixels, a matrix with that many "
                              "columns, but these are %" PRId64 "x%" PRId64 " and have %" PRId64,
                              builder_table(builder, call, INTEGRATE_WEIGHTS)->name,
                              op_integer(call, INTEGRATE_PIXELS), in.width, in.height, pixels);
    if (pixels > MAX_INTEGRATED_PIXELS)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "the frames have %" PRId64 " pixels, but the limit is %" PRIu32 "; crop them",
                    pixels, MAX_INTEGRATED_PIXELS);
    return GPUIMG_OK;
}

static int add_stage(struct builder *builder, const struct op_call *call,
                     const struct sorted_terms *terms)
{
    const struct shape in = builder_shape(builder), out = {GPUIMG_F64, in.channels, terms->bins, 1};
    const bool mean = op_integer(call, INTEGRATE_MODE) == INTEGRATE_MEAN;
    const bool skip_nan = op_integer(call, INTEGRATE_NAN) == NAN_SKIP && sample_is_float(in.type);
    struct stage *stage = builder_add(builder, &integrate_stage, out, sizeof(struct integrate));
    int64_t padded_terms;
    if (!stage || terms_pack(builder, terms, mean && !skip_nan, stage->params, &padded_terms))
        return builder_error(builder)->code;

    struct integrate *plan = stage->params;
    plan->skip_nan = skip_nan;
    plan->weighs = mean && skip_nan;
    const int64_t sums = (int64_t)in.channels * (1 + plan->weighs); /* for each segment */
    const int64_t work =
        sums * (TERM_WORK * padded_terms + SEGMENT_WORK * (int64_t)plan->segment_count);
    plan->tasks_per_pass =
        ceil_div(plan->task_count, ceil_div(work, (int64_t)builder_pass_work(builder)));
    stage->passes = ceil_div(plan->task_count, plan->tasks_per_pass);
    stage->sample_work = (double)work / (double)(out.width * out.channels);
    stage->scratch_bytes_per_frame = sums * plan->segment_count * sizeof(double);
    stage->reads_unaligned = stage->writes_unaligned = true;
    return GPUIMG_OK;
}

static int lower_integrate(struct builder *builder, const struct op_call *call)
{
    int status = check_frames(builder, call);
    if (status)
        return status;
    const uint32_t bins = op_given(call, INTEGRATE_BINS) ? op_integer(call, INTEGRATE_BINS) : 0;
    struct sorted_terms terms;
    status = terms_read(builder, builder_table(builder, call, INTEGRATE_WEIGHTS), bins, &terms);
    if (!status)
        status = add_stage(builder, call, &terms);
    terms_free(&terms);
    return status;
}

const struct op_lowering integrate_ops[] = {
    {"integrate", lower_integrate},
    {0},
};
