/* Makes jobs large enough to be cheap, and few enough to bound the memory. */
#include "client/ctl/submit/batching.h"

#include <sys/param.h>

enum {
    BATCH_BYTES = 4 << 20,       /* enough to hide the cost of a job */
    THREADED_BYTES = 96 << 20,   /* the most for giving each thread a frame */
    MAX_BATCH_BYTES = 256 << 20, /* --frames beyond this is split, which changes no result */
    RING_BYTES = 512 << 20,      /* large batches make the ring shorter, down to two */
    REPEAT_WEIGHT = 8, /* the results of a job, as a multiple of the frame that it repeats */
};

/* `lone_bytes` are those of the frames that every job uses again. */
static uint64_t batch_bytes(const struct pipeline *pipeline, const gpuimg_plan *plan,
                            uint64_t group_bytes, uint64_t lone_bytes)
{
    if (pipeline->per_job)
        return MAX_BATCH_BYTES;
    /*
     * With every job, running totals cross the link twice, and a repeated frame once. Let the rest
     * of the batch outweigh them.
     */
    const uint64_t again = 2 * gpuimg_plan_state_bytes(plan) + REPEAT_WEIGHT * lone_bytes;
    const uint64_t fixed = MIN(again, RING_BYTES / PIPELINE_BATCHES);
    const uint64_t shared = MIN(pipeline->threads * group_bytes, THREADED_BYTES);
    const uint64_t needed = MAX(fixed, shared);
    return MAX(needed, BATCH_BYTES);
}

/* How many groups of `multiple` frames suit a job. */
static uint64_t count_groups(const struct batching *batching, const struct pipeline *pipeline,
                             const gpuimg_plan *plan)
{
    const uint64_t each = (pipeline->repeats ? 0 : pipeline->frame_bytes) +
                          (pipeline->values ? values_row_bytes(pipeline->values) : 0);
    uint64_t group_bytes = MAX(each * batching->multiple, 1);
    uint64_t lone_bytes = pipeline->repeats ? pipeline->frame_bytes : 0;
    for (size_t i = 0; i < batching->job_inputs; i++) {
        const struct job_input *input = &pipeline->job_inputs->list[i];
        *(job_input_is_lone(input) ? &lone_bytes : &group_bytes) +=
            job_input_share(input, batching->multiple) * input->frame_bytes;
    }
    const struct footprint group = footprint_of(plan, batching->multiple);
    for (unsigned i = 0; i < group.outputs; i++) {
        if (!gpuimg_plan_output_group(plan, i))
            continue;
        /* A frame for a channel has its own job, so it waits for no other and has its own tag. */
        if (pipeline->channels[i])
            return 1;
        group_bytes += group.bytes[i];
    }
    const uint64_t groups = batch_bytes(pipeline, plan, group_bytes, lone_bytes) / group_bytes;
    return MAX(groups, 1);
}

static void lay_out(struct batching *batching, const struct pipeline *pipeline,
                    const gpuimg_plan *plan)
{
    const uint64_t frames = batching->job_frames;
    batching->input_bytes = footprint_pages(pipeline->repeats ? 1 : frames, pipeline->frame_bytes);
    for (size_t i = 0; i < batching->job_inputs; i++) {
        const struct job_input *input = &pipeline->job_inputs->list[i];
        batching->job_input_offsets[i] = batching->input_bytes;
        batching->input_bytes +=
            footprint_pages(job_input_share(input, frames), input->frame_bytes);
    }
    batching->footprint = footprint_of(plan, frames);
    const uint64_t fit = RING_BYTES / (batching->input_bytes + batching->footprint.total);
    const uint64_t most = pipeline->shallow || fit < 2 ? 2 : MIN(fit, PIPELINE_BATCHES);
    const uint64_t jobs = (pipeline->frames - 1) / frames + 1;
    batching->batch_count = MIN(most, jobs);
    if (jobs > 1 || frames < batching->span || pipeline->trickles)
        batching->state_bytes = footprint_pages(1, gpuimg_plan_state_bytes(plan));
}

struct batching batching_choose(const struct pipeline *pipeline, const gpuimg_plan *plan)
{
    struct batching batching = {.multiple = gpuimg_plan_frame_multiple(plan),
                                .span = pipeline->per_job ? pipeline->per_job : pipeline->frames,
                                .only_combines = true,
                                .job_inputs =
                                    pipeline->job_inputs ? pipeline->job_inputs->count : 0};
    for (uint64_t i = 0; i < pipeline->span_count; i++)
        batching.span = MAX(i ? batching.span : 0, pipeline->spans[i]);
    for (unsigned i = 0; i < gpuimg_plan_outputs(plan); i++) {
        const bool combined = !gpuimg_plan_output_group(plan, i);
        batching.combines |= combined;
        batching.only_combines &= combined;
        batching.publishes |= pipeline->channels[i] != NULL;
    }
    const uint64_t wanted = count_groups(&batching, pipeline, plan) * batching.multiple;
    const uint64_t most = MIN(batching.span, pipeline->frames);
    batching.job_frames = MIN(wanted, most);
    lay_out(&batching, pipeline, plan);
    return batching;
}

uint64_t batching_offset(const struct batching *batching, unsigned position)
{
    return 2 * batching->state_bytes +
           position * (batching->input_bytes + batching->footprint.total);
}
