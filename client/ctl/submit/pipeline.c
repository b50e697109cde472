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
#include <sys/param.h>
#include <time.h>

#include "client/ctl/await.h"
#include "client/ctl/ctl.h"
#include "client/ctl/formats/reader.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/submit/batching.h"

struct run {
    const struct pipeline *pipeline;
    struct session *session;
    struct batching batching;
    struct batch batches[PIPELINE_BATCHES];

    uint64_t span;    /* the feeder's: frames that make the next combined result */
    uint64_t in_span; /* frames submitted towards it */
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
    if (frames % run->batching.multiple == 0)
        return 0;
    return complain(problem,
                    "%s: the chain takes frames in groups of %" PRIu64 ", but %s %" PRIu64
                    "; give a multiple of %" PRIu64,
                    run->pipeline->name, run->batching.multiple, what, frames,
                    run->batching.multiple);
}

static int make_ring(struct run *run, struct problem *problem)
{
    struct session *session = run->session;
    if (session_reserve(session, batching_offset(&run->batching, run->batching.batch_count),
                        problem))
        return -1;
    for (unsigned position = 0; position < run->batching.batch_count; position++) {
        char *input =
            (char *)gpuimg_buffer_data(session->buffer) + batching_offset(&run->batching, position);
        run->batches[position] = (struct batch){.position = position, .input = input};
        for (size_t i = 0; i < run->batching.job_inputs; i++)
            run->batches[position].job_inputs[i] = input + run->batching.job_input_offsets[i];
        for (unsigned i = 0; i < run->batching.footprint.outputs; i++)
            run->batches[position].outputs[i] =
                input + run->batching.input_bytes + run->batching.footprint.offsets[i];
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

/* Submits `run->job`. Finished results go to their channels, but running totals do not. */
static int submit_job(const struct run *run, const struct batch *batch, struct problem *problem)
{
    struct gpuimg_job job = run->job;
    for (unsigned i = 0; i < run->batching.footprint.outputs; i++) {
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
    const uint64_t offset = batching_offset(&run->batching, batch->position);
    struct gpuimg_job job = {
        .size = sizeof job,
        .plan = session->plan,
        .tag = batch->tag,
        .input = {session->buffer, batch->repeats ? batching_offset(&run->batching, 0) : offset},
        .frames = batch->repeats ? 1 : batch->frames};
    if (run->pipeline->values)
        job_values_select(&run->job_values, run->total, batch->frames, run->pipeline->order, &job);
    job.inputs = run->job_inputs;
    job.input_count = run->batching.job_inputs;
    for (size_t i = 0; i < job.input_count; i++)
        run->job_inputs[i] =
            job_input_at(&run->pipeline->job_inputs->list[i], session->buffer,
                         offset + run->batching.job_input_offsets[i], batch->frames);
    run->total += batch->frames;
    footprint_place(&run->batching.footprint, session->buffer, offset + run->batching.input_bytes,
                    &job);

    const bool closes = run->in_span + batch->frames == run->span;
    for (unsigned i = 0; i < run->batching.footprint.outputs; i++) {
        const uint64_t group = gpuimg_plan_output_group(session->plan, i);
        batch->results[i] = group ? batch->frames / group : closes;
    }
    if (run->batching.state_bytes && (run->in_span || !closes)) {
        if (!await(run, &run->completed, index, &run->stopping))
            return -1;
        job.state_out =
            (struct gpuimg_place){session->buffer, index % 2 * run->batching.state_bytes};
        if (run->in_span)
            job.state_in =
                (struct gpuimg_place){session->buffer, (index + 1) % 2 * run->batching.state_bytes};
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
        struct batch *batch = &run->batches[index % run->batching.batch_count];
        if (!await(run, &run->drained,
                   index < run->batching.batch_count ? 0 : index + 1 - run->batching.batch_count,
                   &run->stopping))
            return -1;
        if (pipeline->spans)
            run->span = pipeline->spans[run->spans_closed];
        const uint64_t most = MIN(run->batching.job_frames, run->span - run->in_span);
        /* Do not wait for a full batch from a pipe, if fewer frames already give a result. */
        const uint64_t least =
            pipeline->per_job || run->batching.only_combines ? most : run->batching.multiple;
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
        if (run->batching.publishes && keep_channels_listed(run, index, problem))
            return -1;
        if (!await(run, &run->submitted, index + 1, &run->fed))
            return 0;
        if (collect(run, problem))
            return -1;
        advance(run, &run->completed);
        if (pipeline->drain(pipeline->user, &run->batches[index % run->batching.batch_count],
                            problem))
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
    struct batch last = run->batches[(run->submitted - 1) % run->batching.batch_count];
    last.frames = 0;
    bool publishes = false;
    for (unsigned i = 0; i < run->batching.footprint.outputs; i++) {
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
    for (unsigned i = 0; i < run->batching.batch_count; i++)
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
    return run->batching.combines && run->in_span ? drain_last_span(run, problem) : 0;
}

int pipeline_run(const struct pipeline *pipeline, struct session *session, struct problem *problem)
{
    struct run run = {.pipeline = pipeline,
                      .session = session,
                      .batching = batching_choose(pipeline, session->plan),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER};
    if (check_multiple(&run, "--frames is", pipeline->per_job, problem) ||
        (pipeline->frames != LENGTH_UNKNOWN &&
         check_multiple(&run, "the input has", pipeline->frames, problem)))
        return -1;
    run.span = run.batching.span;
    if (make_ring(&run, problem))
        return blame(problem, pipeline->name);

    if (pipeline->values &&
        job_values_init(&run.job_values, pipeline->values, run.batching.job_frames, problem))
        return -1;
    const int result = feed_and_drain(&run, problem);
    job_values_free(&run.job_values);
    return result;
}
