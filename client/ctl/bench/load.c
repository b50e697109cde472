/*
 * One benchmark client: the measured loop, and the checks that follow it.
 *
 * Jobs take their input from a pool of random frames, each starting a frame later than the last,
 * so a result left over from an earlier job is a wrong result. Now and then a finished job's
 * outputs are set aside and spare ones take their place; nothing is compared until the end.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/ctl/await.h"
#include "client/ctl/bench/bench.h"
#include "client/ctl/bench/reference.h"
#include "client/ctl/ctl.h"
#include "client/ctl/footprint.h"

enum {
    KEPT_JOBS = 2,    /* set aside during the run */
    LAST_JOBS = 2,    /* also checked, as they lie at the end */
    INPUT_STARTS = 3, /* different inputs */
    WARM_UP_MS = 100,
    WARM_UP_SHARE = 20, /* a shorter run warms up for this fraction of its length */
};

/* Where a job's results go. */
struct place {
    uint64_t offset;
    uint64_t start; /* the input frame at which the latest job here began */
    uint64_t first; /* the frames of all jobs before that one, which picks its rows of --value */
    uint64_t submitted;
    bool valid; /* it holds the result of a measured job */
};

struct load {
    const struct bench *bench;
    struct outcome *outcome;
    gpuimg_client *client;
    gpuimg_buffer *buffer;  /* shared: the pool of inputs, and what the checks need */
    gpuimg_buffer *results; /* holds the places: `buffer`, or memory on the device */
    uint64_t fetched;       /* where in `buffer` a result from the device is checked */
    struct gpuimg_job job;
    struct job_values values;
    struct footprint footprint;
    uint64_t frame_bytes;
    uint64_t random;
    unsigned kept_count;
    struct place kept[KEPT_JOBS], expected;
    struct place places[]; /* `depth` of them */
};

/* The limits and the progress of the warm-up or the measurement. */
struct lap {
    bool measured;
    uint64_t start, end, jobs;
    uint64_t submitted, completed;
    uint64_t next, oldest; /* the places of the next job to submit, and to complete */
    uint64_t now, due;     /* the next job is not submitted before `due` */
};

static bool note_error(struct outcome *outcome, int error)
{
    if (!outcome->errors++)
        problem_from_library(&outcome->problem, error);
    return false;
}

static uint64_t frame_bytes(const struct bench *bench)
{
    return gpuimg_layout_bytes(&bench->layout, 2) - gpuimg_layout_bytes(&bench->layout, 1);
}

static uint64_t pool_bytes(const struct bench *bench)
{
    return footprint_pages(bench->frames + INPUT_STARTS - 1, frame_bytes(bench));
}

static bool has_reference(const struct bench *bench, struct reference *reference)
{
    return reference_for(bench->chain.text, &bench->layout, reference);
}

/* The pool; then the places, or room to fetch one from the device; then any lone run's result. */
uint64_t load_bytes(const struct bench *bench, const gpuimg_plan *plan)
{
    struct reference unused;
    const uint64_t places =
        (bench->device_output ? 1 : bench->depth + KEPT_JOBS) + !has_reference(bench, &unused);
    return pool_bytes(bench) + footprint_pages(places, footprint_of(plan, bench->frames).total);
}

/* Marsaglia's xorshift. */
static uint64_t next_random(uint64_t state)
{
    state ^= state << 13;
    state ^= state >> 7;
    return state ^ state << 17;
}

/* Random bits; but floats lie in [0, 1), since NaN and huge values take paths of their own. */
static void fill_random(void *data, uint64_t bytes, uint32_t type, uint64_t state)
{
    for (uint64_t i = 0; i < bytes / sizeof state; i++) {
        state = next_random(state);
        if (type == GPUIMG_F64) {
            ((double *)data)[i] = (double)(state >> 11) * 0x1p-53;
        } else if (type == GPUIMG_F32) {
            ((float *)data)[2 * i] = (float)(state >> 40) * 0x1p-24f;
            ((float *)data)[2 * i + 1] = (float)(state & 0xffffff) * 0x1p-24f;
        } else {
            ((uint64_t *)data)[i] = state;
        }
    }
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
        note_error(outcome, error);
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
                .frames = bench->frames},
        .footprint = footprint,
        .frame_bytes = frame_bytes(bench),
        .random = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15),
    };
    if (job_values_init(&load->values, &bench->values, bench->frames, &outcome->problem)) {
        outcome->errors++;
        load_destroy(load);
        return NULL;
    }
    /* Already zero, but this takes its page faults before the measurement. */
    memset(&outcome->latency, 0, sizeof outcome->latency);
    fill_random(gpuimg_buffer_data(buffer), pool_bytes(bench), bench->layout.type, load->random);
    uint64_t offset = device ? 0 : pool_bytes(bench);
    for (uint64_t i = 0; i < places; i++, offset += footprint.total)
        *(i < bench->depth ? &load->places[i] : &load->kept[i - bench->depth]) =
            (struct place){.offset = offset, .start = i % INPUT_STARTS};
    return load;
}

void load_destroy(struct load *load)
{
    if (load)
        job_values_free(&load->values);
    free(load);
}

static const struct gpuimg_job *job_at(struct load *load, gpuimg_buffer *buffer,
                                       const struct place *place)
{
    load->job.input.offset = place->start * load->frame_bytes;
    footprint_place(&load->footprint, buffer, place->offset, &load->job);
    job_values_select(&load->values, place->first, load->bench->frames, NULL, &load->job);
    return &load->job;
}

static void sleep_until(uint64_t time)
{
    const struct timespec until = {time / CTL_SECOND, time % CTL_SECOND};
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
        load->random = next_random(load->random);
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
    place->start = (place->start + 1) % INPUT_STARTS;
    place->first = lap->submitted * load->bench->frames;
    place->valid = false;
    load->job.tag = lap->submitted++;
    const struct gpuimg_job *job = job_at(load, load->results, place);
    lap->now = place->submitted = gpuimg_now();
    const int error = gpuimg_submit(load->client, job, GPUIMG_FOREVER);
    if (!is_full(load, lap))
        pace(load, lap);
    return !error || note_error(load->outcome, error);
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
               note_error(outcome, error);
    if (is_full(load, lap))
        pace(load, lap);
    const uint64_t index = lap->completed++;
    struct place *place = take_place(load, &lap->oldest);
    if (completion.status) {
        note_error(outcome, completion.status);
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

/* The first frame, the last, and one between that changes from check to check. */
static bool matches_reference(const struct load *load, const struct reference *reference,
                              const struct place *place)
{
    const char *memory = gpuimg_buffer_data(load->buffer);
    const uint64_t frames = load->bench->frames;
    const uint64_t middle = (load->outcome->checked + 1) * frames / (KEPT_JOBS + LAST_JOBS + 1);
    for (uint64_t frame = 0; frame < frames; frame++) {
        if ((frame == 0 || frame == middle || frame == frames - 1) &&
            !reference_matches(reference, memory + (place->start + frame) * load->frame_bytes,
                               memory + place->offset +
                                   frame * (load->footprint.bytes[0] / frames)))
            return false;
    }
    return true;
}

static bool matches_lone_run(struct load *load, const struct place *place)
{
    const char *memory = gpuimg_buffer_data(load->buffer);
    struct place *expected = &load->expected;
    if (!expected->valid || expected->start != place->start ||
        (load->bench->values.count && expected->first != place->first)) {
        expected->first = place->first;
        expected->start = place->start;
        const int error = await_run(load->client, job_at(load, load->buffer, expected));
        expected->valid = !error;
        if (error)
            return note_error(load->outcome, error);
    }
    const struct footprint *footprint = &load->footprint;
    for (unsigned i = 0; i < footprint->outputs; i++) {
        const char *output = memory + footprint->offsets[i];
        if (memcmp(output + place->offset, output + expected->offset, footprint->bytes[i]) != 0)
            return false;
    }
    return true;
}

/* Copies a place from the device to shared memory, as rows of bytes, and points it there. */
static bool fetch(struct load *load, struct place *place)
{
    const struct gpuimg_layout pages = {.size = sizeof pages,
                                        .type = GPUIMG_U8,
                                        .width = FOOTPRINT_PAGE_BYTES,
                                        .height = load->footprint.total / FOOTPRINT_PAGE_BYTES};
    struct gpuimg_job job = {.size = sizeof job,
                             .input = {load->results, place->offset},
                             .outputs = {{.buffer = load->buffer, .offset = load->fetched}}};
    int error = gpuimg_plan_create(load->client, "copy", &pages, NULL, 0, &job.plan);
    if (error)
        return note_error(load->outcome, error);
    error = await_run(load->client, &job);
    if (error)
        note_error(load->outcome, error);
    gpuimg_plan_destroy(job.plan);
    place->offset = load->fetched;
    return !error;
}

static bool check_place(struct load *load, struct place *place)
{
    struct outcome *outcome = load->outcome;
    struct reference reference;
    if (!place->valid || (load->bench->device_output && !fetch(load, place)))
        return false;
    const bool plain = has_reference(load->bench, &reference);
    const bool right =
        plain ? matches_reference(load, &reference, place) : matches_lone_run(load, place);
    outcome->checked++;
    if (!right && !outcome->errors++)
        problem_set(&outcome->problem,
                    "a job's result is wrong: it differs from %s; this is a fault in gpuimg or the "
                    "hardware",
                    plain ? "the CPU's" : "that of the same job run alone");
    return true;
}

static bool daemon_answers(const struct load *load)
{
    return load->outcome->problem.error != GPUIMG_ERR_TIMEOUT;
}

void load_check(struct load *load)
{
    for (unsigned i = 0; i < load->kept_count && daemon_answers(load); i++)
        check_place(load, &load->kept[i]);
    for (uint64_t i = 0, checked = 0;
         i < load->bench->depth && checked < LAST_JOBS && daemon_answers(load); i++)
        checked += check_place(load, &load->places[i]);
}
