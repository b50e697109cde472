/*
 * One benchmark client: its memory, and the measured loop.
 *
 * Jobs take their input from a pool of random frames, each starting a frame later than the last,
 * so a result left over from an earlier job is a wrong result. Now and then a finished job's
 * outputs are set aside and spare ones take their place; nothing is compared until the end.
 */
#include "client/ctl/bench/load.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/ctl/await.h"
#include "client/ctl/ctl.h"

enum {
    WARM_UP_MS = 100,
    WARM_UP_SHARE = 20, /* a shorter run warms up for this fraction of its length */
};

/* The limits and the progress of the warm-up or the measurement. */
struct lap {
    bool measured;
    uint64_t start, end, jobs;
    uint64_t submitted, completed;
    uint64_t next, oldest; /* the places of the next job to submit, and to complete */
    uint64_t now, due;     /* the next job is not submitted before `due` */
};

bool load_note_error(struct outcome *outcome, int error)
{
    if (!outcome->errors++)
        problem_from_library(&outcome->problem, error);
    return false;
}

bool load_has_reference(const struct bench *bench, struct reference *reference)
{
    return reference_for(bench->chain.text, &bench->layout, reference);
}

/* The pool; then the places, or room to fetch one from the device; then any lone run's result. */
uint64_t load_bytes(const struct bench *bench, const gpuimg_plan *plan)
{
    struct reference unused;
    const uint64_t places =
        (bench->device_output ? 1 : bench->depth + KEPT_JOBS) + !load_has_reference(bench, &unused);
    return pool_bytes(bench) + footprint_pages(places, footprint_of(plan, bench->frames).total);
}

struct load *load_create(const struct bench *bench, gpuimg_client *client, uint64_t seed,
                         struct outcome *outcome)
{
    gpuimg_plan *plan;
    if (chain_plan(&bench->chain, client, &bench->layout, &plan, &outcome->problem)) {
        outcome->errors++;
        return NULL;
    }
    const struct footprint footprint = footprint_of(plan, bench->frames);
    const uint64_t places = bench->depth + KEPT_JOBS;
    gpuimg_buffer *buffer, *device = NULL;
    int error = gpuimg_buffer_create(client, load_bytes(bench, plan), &buffer);
    if (!error && bench->device_output)
        error =
            gpuimg_buffer_create_device(client, footprint_pages(places, footprint.total), &device);
    if (error) {
        load_note_error(outcome, error);
        return NULL;
    }
    struct load *load = calloc(1, sizeof *load + bench->depth * sizeof *load->places);
    if (!load) {
        outcome->errors++;
        problem_set(&outcome->problem, "out of memory");
        return NULL;
    }
    *load = (struct load){
        .bench = bench,
        .outcome = outcome,
        .client = client,
        .buffer = buffer,
        .results = device ? device : buffer,
        .fetched = pool_bytes(bench),
        .expected.offset = load_bytes(bench, plan) - footprint.total,
        .job = {.size = sizeof load->job,
                .plan = plan,
                .input.buffer = buffer,
                .frames = bench->frames,
                .inputs = load->job_inputs,
                .input_count = bench->job_inputs.count},
        .footprint = footprint,
        .frame_bytes = pool_frame_bytes(bench),
        .random = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15),
    };
    if (job_values_init(&load->values, &bench->values, bench->frames, &outcome->problem)) {
        outcome->errors++;
        load_destroy(load);
        return NULL;
    }
    /* Already zero, but this takes its page faults before the measurement. */
    memset(&outcome->latency, 0, sizeof outcome->latency);
    pool_fill(bench, gpuimg_buffer_data(buffer), load->random);
    uint64_t offset = device ? 0 : pool_bytes(bench);
    for (uint64_t i = 0; i < places; i++, offset += footprint.total)
        *(i < bench->depth ? &load->places[i] : &load->kept[i - bench->depth]) =
            (struct place){.offset = offset, .start = i % BENCH_INPUT_STARTS};
    return load;
}

void load_destroy(struct load *load)
{
    if (load)
        job_values_free(&load->values);
    free(load);
}

const struct gpuimg_job *load_job_at(struct load *load, gpuimg_buffer *buffer,
                                     const struct place *place)
{
    load->job.input.offset = place->start * load->frame_bytes;
    for (size_t i = 0; i < load->job.input_count; i++)
        load->job_inputs[i] = pool_job_input(load->bench, i, load->buffer, place->start);
    footprint_place(&load->footprint, buffer, place->offset, &load->job);
    job_values_select(&load->values, place->first, load->bench->frames, NULL, &load->job);
    return &load->job;
}

static void sleep_until(uint64_t time)
{
    const struct timespec until = ctl_timespec(time);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

static struct place *take_place(struct load *load, uint64_t *cursor)
{
    struct place *place = &load->places[(*cursor)++];
    if (*cursor == load->bench->depth)
        *cursor = 0;
    return place;
}

/* Sets when the next job is due. It is called whenever a job could be submitted at once. */
static void pace(struct load *load, struct lap *lap)
{
    const struct bench *bench = load->bench;
    if (bench->rate > 0) {
        lap->due = lap->start + (uint64_t)((double)lap->submitted / bench->rate * CTL_SECOND);
    } else if (bench->most_pause) {
        load->random = pool_next_random(load->random);
        lap->due = lap->now + bench->least_pause +
                   load->random % (bench->most_pause - bench->least_pause + 1);
    }
}

static bool is_full(const struct load *load, const struct lap *lap)
{
    return lap->submitted - lap->completed == load->bench->depth;
}

static bool submit_one(struct load *load, struct lap *lap)
{
    struct place *place = take_place(load, &lap->next);
    place->start = (place->start + 1) % BENCH_INPUT_STARTS;
    place->first = lap->submitted * load->bench->frames;
    place->valid = false;
    load->job.tag = lap->submitted++;
    const struct gpuimg_job *job = load_job_at(load, load->results, place);
    lap->now = place->submitted = gpuimg_now();
    const int error = gpuimg_submit(load->client, job, GPUIMG_FOREVER);
    if (!is_full(load, lap))
        pace(load, lap);
    return !error || load_note_error(load->outcome, error);
}

/* The first job's results are set aside, and then one from the middle of the run. */
static void keep_if_due(struct load *load, const struct lap *lap, struct place *place)
{
    const unsigned kept = load->kept_count;
    if (kept == KEPT_JOBS || (lap->now - lap->start < (lap->end - lap->start) / KEPT_JOBS * kept &&
                              lap->completed < lap->jobs / KEPT_JOBS * kept))
        return;
    const struct place spare = load->kept[kept];
    load->kept[load->kept_count++] = *place;
    *place = spare;
}

static bool collect_one(struct load *load, struct lap *lap, int timeout_ms)
{
    struct outcome *outcome = load->outcome;
    struct gpuimg_completion completion = {.size = sizeof completion};
    const int error = timeout_ms == GPUIMG_FOREVER
                          ? await_completion(load->client, &completion)
                          : gpuimg_wait(load->client, &completion, timeout_ms);
    lap->now = gpuimg_now();
    if (error)
        return (error == GPUIMG_ERR_TIMEOUT && timeout_ms != GPUIMG_FOREVER) ||
               load_note_error(outcome, error);
    if (is_full(load, lap))
        pace(load, lap);
    const uint64_t index = lap->completed++;
    struct place *place = take_place(load, &lap->oldest);
    if (completion.status) {
        load_note_error(outcome, completion.status);
        return lap->measured && completion.status != GPUIMG_ERR_DISCONNECTED;
    }
    if (completion.tag != index && !outcome->errors++)
        problem_set(&outcome->problem, "job %" PRIu64 " completed out of order", completion.tag);
    if (!lap->measured)
        return true;
    if (index >= load->bench->skip)
        latency_add(&outcome->latency, lap->now - place->submitted);
    outcome->jobs++;
    place->valid = true;
    keep_if_due(load, lap, place);
    return true;
}

static bool run_lap(struct load *load, struct lap *lap)
{
    lap->due = lap->start;
    lap->now = gpuimg_now();
    for (bool going = true; going;) {
        const uint64_t due = lap->due;
        const uint64_t outstanding = lap->submitted - lap->completed;
        const bool more = !lap->submitted ||
                          (lap->submitted < lap->jobs && due < lap->end && lap->now < lap->end);
        if (!more && !outstanding)
            return true;
        if (!more || is_full(load, lap)) {
            going = collect_one(load, lap, GPUIMG_FOREVER);
        } else if (due <= lap->now) {
            going = submit_one(load, lap);
        } else if (outstanding) {
            /* Rounded down, so the last millisecond is polled and neither time comes out late. */
            going = collect_one(load, lap, (due - lap->now) / CTL_MILLISECOND);
        } else {
            sleep_until(due);
            lap->now = gpuimg_now();
        }
    }
    return false;
}

bool load_warm_up(struct load *load)
{
    const struct bench *bench = load->bench;
    const uint64_t share = (uint64_t)(bench->seconds * CTL_SECOND) / WARM_UP_SHARE;
    const uint64_t full = WARM_UP_MS * CTL_MILLISECOND, start = gpuimg_now();
    struct lap lap = {.start = start,
                      .end = start + (share && share < full ? share : full),
                      .jobs = bench->jobs ? bench->jobs / WARM_UP_SHARE : UINT64_MAX};
    return run_lap(load, &lap);
}

bool load_measure(struct load *load, uint64_t start)
{
    const struct bench *bench = load->bench;
    struct lap lap = {.measured = true,
                      .start = start,
                      .end = bench->seconds > 0 ? start + (uint64_t)(bench->seconds * CTL_SECOND)
                                                : UINT64_MAX,
                      .jobs = bench->jobs ? bench->jobs : UINT64_MAX};
    const bool finished = run_lap(load, &lap);
    /* At a fixed rate, the last job has a whole period too. */
    const bool early = bench->rate > 0 && finished && lap.now < lap.due;
    load->outcome->elapsed = (early ? lap.due : lap.now) - start;
    if (finished && !load->outcome->latency.count && !load->outcome->errors++)
        problem_set(&load->outcome->problem,
                    "--skip left no job to time, since only %" PRIu64 " ran; raise --seconds",
                    lap.completed);
    return finished;
}
