/*
 * The ring of batches: a feeding thread fills and submits them, and the caller drains them.
 *
 * Where an output combines more frames than one job holds, each job hands its running totals to
 * the next, and so must finish before that one is submitted.
 */
#include "client/ctl/submit/pipeline.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "client/ctl/await.h"
#include "client/ctl/ctl.h"
#include "client/ctl/footprint.h"
#include "client/ctl/formats/reader.h"
#include "client/ctl/interrupt.h"

enum {
    BATCH_BYTES = 4 << 20,       /* enough to hide the cost of a job */
    THREADED_BYTES = 96 << 20,   /* the most for giving each thread a frame */
    MAX_BATCH_BYTES = 256 << 20, /* --frames beyond this is split, which changes no result */
    RING_BYTES = 512 << 20,      /* large batches make the ring shorter, down to two */
    REPEAT_WEIGHT = 8, /* the results of a job, as a multiple of the frame that it repeats */
};

struct run {
    const struct pipeline *pipeline;
    struct session *session;
    uint64_t multiple;   /* every job's frame count is a multiple of this */
    uint64_t span;       /* frames that make one combined result; LENGTH_UNKNOWN: all */
    bool combines;       /* some output combines a span */
    bool only_combines;  /* every output does */
    bool publishes;      /* some output is a channel */
    uint64_t job_frames; /* the most in a batch */
    unsigned batch_count;
    uint64_t input_bytes, state_bytes;             /* the former includes the job inputs */
    uint64_t job_input_offsets[GPUIMG_MAX_INPUTS]; /* from a batch's input */
    struct footprint footprint;
    struct batch batches[PIPELINE_BATCHES];

    uint64_t in_span; /* the feeder's: frames submitted towards the next combined result */
    uint64_t spans_closed;
    uint64_t total; /* frames submitted */
    struct job_values job_values;
    struct gpuimg_job job; /* the last, with all its outputs in the ring of batches */
    struct gpuimg_input job_inputs[GPUIMG_MAX_INPUTS];
    struct problem feeder_problem;
    uint64_t failed_frame; /* the caller's: which frame of the input failed a job */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t submitted, completed, drained;
    bool fed, feeder_failed, stopping;
};

static uint64_t least_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t most_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

uint64_t pipeline_results(const struct pipeline *pipeline, const struct session *session,
                          unsigned output)
{
    const uint64_t group = gpuimg_plan_output_group(session->plan, output);
    if (!group && pipeline->spans)
        return pipeline->span_count;
    if (!group && !pipeline->per_job)
        return 1;
    if (pipeline->frames == LENGTH_UNKNOWN)
        return LENGTH_UNKNOWN;
    return group ? pipeline->frames / group : (pipeline->frames - 1) / pipeline->per_job + 1;
}

static int check_multiple(const struct run *run, const char *what, uint64_t frames,
                          struct problem *problem)
{
    if (frames % run->multiple == 0)
        return 0;
    return complain(problem,
                    "%s: the chain takes frames in groups of %" PRIu64 ", but %s %" PRIu64
                    "; give a multiple of %" PRIu64,
                    run->pipeline->name, run->multiple, what, frames, run->multiple);
}

static size_t job_input_count(const struct run *run)
{
    return run->pipeline->job_inputs ? run->pipeline->job_inputs->count : 0;
}

/* `lone_bytes` are those of the frames that every job uses again. */
static uint64_t batch_bytes(const struct run *run, uint64_t group_bytes, uint64_t lone_bytes)
{
    if (run->pipeline->per_job)
        return MAX_BATCH_BYTES;
    /*
     * With every job, running totals cross the link twice, and a repeated frame once. Let the rest
     * of the batch outweigh them.
     */
    const uint64_t again =
        2 * gpuimg_plan_state_bytes(run->session->plan) + REPEAT_WEIGHT * lone_bytes;
    const uint64_t fixed = least_of(again, RING_BYTES / PIPELINE_BATCHES);
    const uint64_t shared = least_of(run->pipeline->threads * group_bytes, THREADED_BYTES);
    return most_of(most_of(fixed, shared), BATCH_BYTES);
}

static void choose_sizes(struct run *run)
{
    const struct pipeline *pipeline = run->pipeline;
    const gpuimg_plan *plan = run->session->plan;
    const uint64_t each = (pipeline->repeats ? 0 : pipeline->frame_bytes) +
                          (pipeline->values ? values_row_bytes(pipeline->values) : 0);
    uint64_t group_bytes = most_of(each * run->multiple, 1);
    uint64_t lone_bytes = pipeline->repeats ? pipeline->frame_bytes : 0;
    for (size_t i = 0; i < job_input_count(run); i++) {
        const struct job_input *input = &pipeline->job_inputs->list[i];
        *(job_input_is_lone(input) ? &lone_bytes : &group_bytes) +=
            job_input_share(input, run->multiple) * input->frame_bytes;
    }
    const struct footprint group = footprint_of(plan, run->multiple);
    run->only_combines = true;
    bool streams = false;
    for (unsigned i = 0; i < group.outputs; i++) {
        const bool combined = !gpuimg_plan_output_group(plan, i);
        run->combines |= combined;
        run->only_combines &= combined;
        run->publishes |= pipeline->channels[i] != NULL;
        streams |= !combined && pipeline->channels[i];
        group_bytes += combined ? 0 : group.bytes[i];
    }
    /* A frame for a channel has a job of its own, so it waits for no other and has its own tag. */
    const uint64_t groups = streams ? 1 : batch_bytes(run, group_bytes, lone_bytes) / group_bytes;
    run->span = pipeline->per_job ? pipeline->per_job : pipeline->frames;
    for (uint64_t i = 0; i < pipeline->span_count; i++)
        run->span = most_of(i ? run->span : 0, pipeline->spans[i]);
    run->job_frames =
        least_of((groups ? groups : 1) * run->multiple, least_of(run->span, pipeline->frames));

    run->input_bytes =
        footprint_pages(pipeline->repeats ? 1 : run->job_frames, pipeline->frame_bytes);
    for (size_t i = 0; i < job_input_count(run); i++) {
        const struct job_input *input = &pipeline->job_inputs->list[i];
        run->job_input_offsets[i] = run->input_bytes;
        run->input_bytes +=
            footprint_pages(job_input_share(input, run->job_frames), input->frame_bytes);
    }
    run->footprint = footprint_of(plan, run->job_frames);
    const uint64_t fit =
        pipeline->shallow ? 2 : RING_BYTES / (run->input_bytes + run->footprint.total);
    const uint64_t jobs = (pipeline->frames - 1) / run->job_frames + 1;
    run->batch_count = least_of(least_of(fit < 2 ? 2 : fit, PIPELINE_BATCHES), jobs);
    run->state_bytes = jobs > 1 || run->job_frames < run->span || pipeline->trickles
                           ? footprint_pages(1, gpuimg_plan_state_bytes(plan))
                           : 0;
}

/* The buffer holds the two states, and then each batch's input, job inputs and outputs. */
static uint64_t batch_offset(const struct run *run, unsigned position)
{
    return 2 * run->state_bytes + position * (run->input_bytes + run->footprint.total);
}

static int make_ring(struct run *run, struct problem *problem)
{
    struct session *session = run->session;
    if (session_reserve(session, batch_offset(run, run->batch_count), problem))
        return -1;
    for (unsigned position = 0; position < run->batch_count; position++) {
        char *input = (char *)gpuimg_buffer_data(session->buffer) + batch_offset(run, position);
        run->batches[position] = (struct batch){.position = position, .input = input};
        for (size_t i = 0; i < job_input_count(run); i++)
            run->batches[position].job_inputs[i] = input + run->job_input_offsets[i];
        for (unsigned i = 0; i < run->footprint.outputs; i++)
            run->batches[position].outputs[i] =
                input + run->input_bytes + run->footprint.offsets[i];
    }
    return 0;
}

/* Waits until `*counter` reaches `goal`. Returns false if `*give_up` is set while it has not. */
static bool await(struct run *run, const uint64_t *counter, uint64_t goal, const bool *give_up)
{
    pthread_mutex_lock(&run->lock);
    while (*counter < goal && !*give_up)
        pthread_cond_wait(&run->changed, &run->lock);
    const bool reached = *counter >= goal && !run->stopping;
    pthread_mutex_unlock(&run->lock);
    return reached;
}

static void advance(struct run *run, uint64_t *counter)
{
    pthread_mutex_lock(&run->lock);
    ++*counter;
    pthread_cond_broadcast(&run->changed);
    pthread_mutex_unlock(&run->lock);
}

static void raise_flag(struct run *run, bool *flag)
{
    pthread_mutex_lock(&run->lock);
    *flag = true;
    pthread_cond_broadcast(&run->changed);
    pthread_mutex_unlock(&run->lock);
}

/* Submits `run->job`. Only an output that has results goes to its channel: running totals do not.
 */
static int submit_job(const struct run *run, const struct batch *batch, struct problem *problem)
{
    struct gpuimg_job job = run->job;
    for (unsigned i = 0; i < run->footprint.outputs; i++) {
        if (run->pipeline->channels[i] && batch->results[i])
            job.outputs[i] = (struct gpuimg_target){.buffer = run->pipeline->channels[i]};
    }
    const int error = gpuimg_submit(run->session->client, &job, GPUIMG_FOREVER);
    if (!error)
        return 0;
    problem_from_library(problem, error);
    return blame(problem, run->pipeline->name);
}

static int submit(struct run *run, struct batch *batch, uint64_t index, struct problem *problem)
{
    const struct session *session = run->session;
    const uint64_t offset = batch_offset(run, batch->position);
    struct gpuimg_job job = {
        .size = sizeof job,
        .plan = session->plan,
        .tag = batch->tag,
        .input = {session->buffer, batch->repeats ? batch_offset(run, 0) : offset},
        .frames = batch->repeats ? 1 : batch->frames};
    if (run->pipeline->values)
        job_values_select(&run->job_values, run->total, batch->frames, run->pipeline->order, &job);
    job.inputs = run->job_inputs;
    job.input_count = job_input_count(run);
    for (size_t i = 0; i < job.input_count; i++)
        run->job_inputs[i] = job_input_at(&run->pipeline->job_inputs->list[i], session->buffer,
                                          offset + run->job_input_offsets[i], batch->frames);
    run->total += batch->frames;
    footprint_place(&run->footprint, session->buffer, offset + run->input_bytes, &job);

    const bool closes = run->in_span + batch->frames == run->span;
    for (unsigned i = 0; i < run->footprint.outputs; i++) {
        const uint64_t group = gpuimg_plan_output_group(session->plan, i);
        batch->results[i] = group ? batch->frames / group : closes;
    }
    if (run->state_bytes && (run->in_span || !closes)) {
        if (!await(run, &run->completed, index, &run->stopping))
            return -1;
        job.state_out = (struct gpuimg_place){session->buffer, index % 2 * run->state_bytes};
        if (run->in_span)
            job.state_in =
                (struct gpuimg_place){session->buffer, (index + 1) % 2 * run->state_bytes};
        job.prior_frames = run->in_span;
    }
    run->spans_closed += closes;
    run->in_span = closes ? 0 : run->in_span + batch->frames;

    run->job = job;
    if (submit_job(run, batch, problem))
        return -1;
    advance(run, &run->submitted);
    return 0;
}

static int feed(struct run *run, struct problem *problem)
{
    const struct pipeline *pipeline = run->pipeline;
    for (uint64_t index = 0; run->total < pipeline->frames; index++) {
        struct batch *batch = &run->batches[index % run->batch_count];
        if (!await(run, &run->drained, index < run->batch_count ? 0 : index + 1 - run->batch_count,
                   &run->stopping))
            return -1;
        if (pipeline->spans)
            run->span = pipeline->spans[run->spans_closed];
        const uint64_t most = least_of(run->job_frames, run->span - run->in_span);
        /* Do not wait for a full batch from a pipe, if fewer frames already give a result. */
        const uint64_t least = pipeline->per_job || run->only_combines ? most : run->multiple;
        batch->tag = run->total;
        const int64_t frames = pipeline->fill(pipeline->user, batch, least, most, problem);
        if (frames <= 0)
            return frames;
        batch->frames = frames;
        if (batch->repeats && batch->position)
            batch->input = run->batches[0].input;
        if (check_multiple(run, "the input has", run->total + frames, problem) ||
            submit(run, batch, index, problem))
            return -1;
    }
    return 0;
}

static void *feeder_main(void *user)
{
    struct run *run = user;
    if (feed(run, &run->feeder_problem))
        raise_flag(run, &run->feeder_failed);
    raise_flag(run, &run->fed);
    return NULL;
}

/* The library numbers frames as they were submitted, which need not be the input's order. */
static void explain_frame(struct run *run, const struct gpuimg_completion *completion,
                          struct problem *problem)
{
    const struct pipeline *pipeline = run->pipeline;
    const uint64_t frame = completion->failed_frame;
    run->failed_frame = pipeline->order ? pipeline->order[frame] : frame;
    if (pipeline->repeats && completion->status == GPUIMG_ERR_DATA)
        run->failed_frame = 0;
    const struct problem cause = *problem;
    const char *colon = strchr(cause.text, ':');
    problem_set(problem, "frame %" PRIu64 ":%s (frames count from 0)", run->failed_frame,
                colon ? colon + 1 : cause.text);
    problem->error = cause.error;
}

static int collect(struct run *run, struct problem *problem)
{
    struct gpuimg_completion completion = {.size = sizeof completion};
    const int error = await_completion(run->session->client, &completion);
    if (!error && !completion.status)
        return 0;
    problem_from_library(problem, error ? error : completion.status);
    if (!error && (completion.status == GPUIMG_ERR_VALUE || completion.status == GPUIMG_ERR_DATA))
        explain_frame(run, &completion, problem);
    return blame(problem, run->pipeline->name);
}

/*
 * Waits until job `index` is submitted, or none will be. A daemon that has restarted learns of our
 * channels only from a call, and the input may give no reason for one for a long time.
 */
static int keep_channels_listed(struct run *run, uint64_t index, struct problem *problem)
{
    for (;;) {
        const struct timespec until = ctl_timespec(gpuimg_now() + AWAIT_PROBE_MS * CTL_MILLISECOND);
        int silent = 0;
        pthread_mutex_lock(&run->lock);
        while (run->submitted <= index && !run->fed && !silent)
            silent = pthread_cond_clockwait(&run->changed, &run->lock, CLOCK_MONOTONIC, &until);
        pthread_mutex_unlock(&run->lock);
        if (!silent)
            return 0;
        const int error = await_probe(run->session->client);
        if (error == GPUIMG_ERR_DISCONNECTED)
            return complain_of_library(problem, error);
    }
}

static int drain(struct run *run, struct problem *problem)
{
    const struct pipeline *pipeline = run->pipeline;
    for (uint64_t index = 0;; index++) {
        if (run->publishes && keep_channels_listed(run, index, problem))
            return -1;
        if (!await(run, &run->submitted, index + 1, &run->fed))
            return 0;
        if (collect(run, problem))
            return -1;
        advance(run, &run->completed);
        if (pipeline->drain(pipeline->user, &run->batches[index % run->batch_count], problem))
            return -1;
        advance(run, &run->drained);
    }
}

/*
 * The input ended within a span, so what the last job combined is final after all. Only jobs can
 * write a channel, so for one the job runs again. All that it read is still in place.
 */
static int drain_last_span(struct run *run, struct problem *problem)
{
    struct batch last = run->batches[(run->submitted - 1) % run->batch_count];
    last.frames = 0;
    bool publishes = false;
    for (unsigned i = 0; i < run->footprint.outputs; i++) {
        last.results[i] = !gpuimg_plan_output_group(run->session->plan, i);
        publishes |= last.results[i] && run->pipeline->channels[i];
    }
    if (publishes && (submit_job(run, &last, problem) || collect(run, problem)))
        return -1;
    return run->pipeline->drain(run->pipeline->user, &last, problem);
}

/* The feeder may be waiting on a pipe that stays silent for ever. */
static void abandon(struct run *run, pthread_t feeder)
{
    gpuimg_client *client = run->session->client;
    raise_flag(run, &run->stopping);
    while (pthread_tryjoin_np(feeder, NULL)) {
        interrupt_thread(feeder);
        nanosleep(&(struct timespec){.tv_nsec = CTL_MILLISECOND}, NULL);
    }
    for (unsigned i = 0; i < run->batch_count; i++)
        gpuimg_cancel(client, run->batches[i].tag);
    struct gpuimg_completion completion = {.size = sizeof completion};
    while (await_completion(client, &completion) == GPUIMG_OK)
        continue;
}

static int feed_and_drain(struct run *run, struct problem *problem)
{
    pthread_t feeder;
    const int error = pthread_create(&feeder, NULL, feeder_main, run);
    if (error)
        return complain(problem, "cannot start a thread: %s", strerror(error));
    if (drain(run, problem)) {
        abandon(run, feeder);
        if (problem->error == GPUIMG_ERR_DATA && run->pipeline->explain_damage)
            run->pipeline->explain_damage(run->pipeline->user, run->failed_frame, problem);
        return -1;
    }
    pthread_join(feeder, NULL);
    if (run->feeder_failed) {
        *problem = run->feeder_problem;
        return -1;
    }
    return run->combines && run->in_span ? drain_last_span(run, problem) : 0;
}

int pipeline_run(const struct pipeline *pipeline, struct session *session, struct problem *problem)
{
    struct run run = {.pipeline = pipeline,
                      .session = session,
                      .multiple = gpuimg_plan_frame_multiple(session->plan),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER};
    if (check_multiple(&run, "--frames is", pipeline->per_job, problem) ||
        (pipeline->frames != LENGTH_UNKNOWN &&
         check_multiple(&run, "the input has", pipeline->frames, problem)))
        return -1;
    choose_sizes(&run);
    if (make_ring(&run, problem))
        return blame(problem, pipeline->name);

    if (pipeline->values &&
        job_values_init(&run.job_values, pipeline->values, run.job_frames, problem))
        return -1;
    const int result = feed_and_drain(&run, problem);
    job_values_free(&run.job_values);
    return result;
}
