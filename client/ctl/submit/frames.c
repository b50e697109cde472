/* Runs a chain on an input's frames: decoded into shared memory, and encoded out of it. */
#include <stdlib.h>
#include <sys/param.h>

#include "client/ctl/submit/advice.h"
#include "client/ctl/submit/carry.h"
#include "client/ctl/submit/input_pairing.h"
#include "client/ctl/submit/progress.h"
#include "client/ctl/submit/recording.h"
#include "client/ctl/submit/tally.h"

struct frames {
    struct task *task;
    struct reader *reader;
    struct pairing pairing;
    struct input_pairing input_pairing;
    struct grouping grouping;
    struct recording recording;
    unsigned wanted; /* a bit for each output that this pass over the input writes */
    bool are_points;
    struct tally tally;

    /* The feeding thread's, while the pipeline runs. */
    uint64_t submitted; /* frames, in this pass */
    bool repeats;       /* the input was one frame, which now serves every row of --value */
};

/* As recording_read(), but it stops where the rows of --value do. Notices a lone frame. */
static int64_t read_paired(struct frames *frames, void *data, uint64_t wanted,
                           struct problem *problem)
{
    const struct reader *reader = frames->reader;
    /* After the last row, one more frame shows whether the input goes on. */
    const uint64_t left = frames->pairing.frames - frames->submitted;
    wanted = left ? MIN(wanted, left) : 1;
    const int64_t got = recording_read(&frames->recording, data, wanted, problem);
    if (got < 0)
        return blame(problem, frames->task->name);
    const bool ended = (uint64_t)got < wanted && reader->frames == LENGTH_UNKNOWN;
    frames->repeats = frames->pairing.may_repeat && reader->done == 1 &&
                      (reader->frames == 1 || ended) && !recording_broke_off(&frames->recording);
    return left ? got : 0;
}

static int64_t fill(void *user, struct batch *batch, uint64_t least, uint64_t most,
                    struct problem *problem)
{
    struct frames *frames = user;
    if (frames->input_pairing.exhausted ||
        !recording_goes_on(&frames->recording, frames->submitted))
        return 0;
    const uint64_t ready = reader_ready(frames->reader);
    const uint64_t wanted = ready >= most ? most : ready <= least ? least : ready - ready % least;
    int64_t got = frames->repeats ? 0 : read_paired(frames, batch->input, wanted, problem);
    if (got < 0)
        return -1;
    if (frames->recording.subscribes)
        batch->tag = frames->reader->tag;
    batch->repeats = frames->repeats;
    if (frames->repeats)
        got = MIN(most, frames->pairing.frames - frames->submitted);
    got = input_pairing_fill(&frames->input_pairing, batch, frames->submitted, got, problem);
    if (got < 0)
        return blame(problem, frames->task->name);
    frames->submitted += got;
    return got;
}

static int drain(void *user, const struct batch *batch, struct problem *problem)
{
    struct frames *frames = user;
    for (unsigned i = 0; i < frames->task->request->output_count; i++) {
        struct output *output = &frames->task->outputs[i];
        if (!(frames->wanted & 1u << i))
            continue;
        if (colour_needs_swap(frames->task, i))
            swap_red_and_blue((void *)batch->outputs[i], &output->writer.layout, batch->results[i]);
        if (recording_write(&frames->recording, output, batch->outputs[i], batch->results[i],
                            problem))
            return -1;
    }
    if (frames->are_points)
        tally_add(&frames->tally, batch, batch->frames * frames->reader->layout.height);
    advise_on_batch(frames->task, batch);
    progress_add(batch->frames);
    return 0;
}

/* Only the reader knows which file of --stack a frame is from, and says so as it fails on it too.
 */
static void explain_damage(void *user, uint64_t frame, struct problem *problem)
{
    struct reader *reader = ((struct frames *)user)->reader;
    void *plain = malloc(reader->frame_bytes);
    struct problem found;
    if (plain && reader_fetch(reader, 0, frame, plain, &found))
        *problem = found;
    free(plain);
}

/* Returns a bit for each output that combines frames. */
static unsigned describe_outputs(struct frames *frames, struct pipeline *pipeline)
{
    struct task *task = frames->task;
    unsigned combining = 0;
    for (unsigned i = 0; i < task->request->output_count; i++) {
        struct writer *writer = &task->outputs[i].writer;
        const uint64_t group = gpuimg_plan_output_group(task->session->plan, i);
        writer->layout = session_output(task->session, i);
        writer->frames = pipeline_results(pipeline, task->session, i);
        writer->stack = frames->reader->stack && group == 1;
        writer->options = task->request->write;
        writer->options.data_set = task->request->data_sets[i];
        writer->chunk_stride = gpuimg_plan_output_chunk_stride(task->session->plan, i);
        writer->options.threads = task->session->threads;
        /*
         * ImageJ 1.53 silently misreads deflated TIFF that stores differences between neighbours.
         * So only ordinary pictures are stored that way, never measurements.
         */
        writer->options.differences = encoder_named(task->decoder->extension)->picture &&
                                      frames->reader->metadata.dialect == DIALECT_NONE;
        colour_advise_on_output(task, i);
        carry_metadata(task, i, &frames->pairing, &frames->grouping);
        if (task->outputs[i].numbered ||
            (writer->options.compress && writer->encoder == &tiff_encoder))
            pipeline->threads = task->session->threads;
        combining |= (unsigned)!group << i;
    }
    return combining;
}

/* Takes all the input through the chain, for the outputs that have a bit in `wanted`. */
static int run_pass(struct frames *frames, struct pipeline *pipeline, unsigned wanted,
                    struct problem *problem)
{
    frames->submitted = 0;
    frames->wanted = wanted;
    for (unsigned i = 0; i < GPUIMG_MAX_OUTPUTS; i++)
        pipeline->channels[i] = wanted & 1u << i ? frames->task->outputs[i].channel : NULL;
    return pipeline_run(pipeline, frames->task->session, problem);
}

static int run(struct frames *frames, struct problem *problem)
{
    struct task *task = frames->task;
    struct reader *reader = frames->reader;
    const struct grouping *grouping = &frames->grouping;
    reader->chunk_stride = gpuimg_plan_input_chunk_stride(task->session->plan);
    struct pipeline pipeline = {
        .name = task->name,
        .frame_bytes = reader_stride(reader),
        .frames = pairing_length(&frames->pairing),
        .per_job = task->request->per_job,
        .spans = grouping->sizes,
        .span_count = grouping->count,
        .threads = reader->slow && !reader->chunk_stride ? task->session->threads : 0,
        .trickles = reader->file_bytes == LENGTH_UNKNOWN,
        .shallow = reader->options.latest,
        .values = &frames->pairing.values,
        .job_inputs = task->session->job_inputs,
        .repeats = pairing_repeats(&frames->pairing),
        .user = frames,
        .fill = fill,
        .drain = drain,
        .explain_damage = task->request->stack ? explain_damage : NULL};
    const unsigned combining = describe_outputs(frames, &pipeline);
    const unsigned all = (1u << task->request->output_count) - 1;
    /* The other outputs need the frames in the file's order, and so a pass of their own. */
    const bool twice = grouping->order && combining != all;
    progress_count("frames", twice ? 2 * pipeline.frames : pipeline.frames);
    if (carry_check_overwriting(task, reader, problem) || task_open_outputs(task, problem))
        return -1;

    int result = recording_begin(&frames->recording, task, reader, problem);
    if (result == 0 && twice)
        result = run_pass(frames, &pipeline, all & ~combining, problem);
    if (grouping->order)
        reader_seek(reader, 0, grouping->order);
    pipeline.order = frames->input_pairing.order = grouping->order;
    if (result == 0 && !(twice && recording_broke_off(&frames->recording)))
        result = run_pass(frames, &pipeline, twice ? combining : all, problem);
    if (result == 0 && !recording_broke_off(&frames->recording) &&
        (input_pairing_check_end(&frames->input_pairing, frames->submitted, problem) ||
         pairing_check_end(&frames->pairing, frames->submitted, problem)))
        result = blame(problem, task->name);
    return recording_end(&frames->recording, result, problem);
}

int frames_run(struct task *task, struct reader *reader, struct problem *problem)
{
    if (compression_plan(task, reader, problem) || advise_on_plan(task, problem))
        return blame(problem, task->name);
    struct frames frames = {.task = task,
                            .reader = reader,
                            .are_points = tally_applies(task),
                            .tally = {.session = task->session}};
    if (pairing_make(&frames.pairing, task, reader, problem) ||
        input_pairing_make(&frames.input_pairing, &frames.pairing, problem))
        return blame(problem, task->name);
    const bool failed = (!pairing_repeats(&frames.pairing) &&
                         grouping_make(&frames.grouping, task, reader, problem)) ||
                        run(&frames, problem);
    grouping_free(&frames.grouping);
    if (failed)
        return -1;
    tally_report(&frames.tally, task);
    return 0;
}
