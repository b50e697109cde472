/* Submitting jobs and collecting their completions. A frame's way starts and ends here. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/lib/channel.h"
#include "client/lib/client.h"
#include "client/lib/inputs.h"
#include "proto/clock.h"

#define MAX_UNCOLLECTED 65536

/* A job on its way in. */
struct submission {
    struct flight flight;
    struct given_values values;
    uint64_t after; /* the tag */
};

static void set_place(struct flight *flight, int place, const struct gpuimg_target *target)
{
    const uint32_t id = target->buffer->object.id;
    flight->buffers[place] = target->buffer;
    if (place < PLACE_JOB_INPUT) {
        flight->entry.places[place] =
            (struct job_place){id, 0, target->offset, target->row_stride, target->frame_stride};
        return;
    }
    struct input_place *input = &flight->inputs.each[place - PLACE_JOB_INPUT];
    input->buffer = id;
    input->offset = target->offset;
}

/* `targets` has one for each place. */
static int place_and_check(struct flight *flight, const struct gpuimg_target *targets)
{
    const gpuimg_plan *plan = flight->plan;
    struct job_facts facts = {&flight->entry, &flight->inputs, &plan->summary, &plan->inputs, {0}};
    const int count = job_place_count(&plan->inputs);
    for (int i = 0; i < count; i++) {
        const gpuimg_buffer *buffer = targets[i].buffer;
        if (!buffer)
            continue;
        if (buffer->object.client != plan->object.client)
            return api_fail(GPUIMG_ERR_INVALID, "the job uses a buffer of another client");
        set_place(flight, i, &targets[i]);
        if (buffer->object.is_channel && publish_prepare(flight, i))
            return last_error()->code;
        facts.buffer_bytes[i] = buffer->object.bytes;
    }
    struct layout outputs[GPUIMG_MAX_OUTPUTS];
    return job_check(&facts, outputs, &flight->features, last_error());
}

/* Turns a caller's job into a flight, and checks it as the daemon will, but with a message. */
static int prepare(gpuimg_client *client, const struct gpuimg_job *theirs,
                   struct submission *submission)
{
    struct flight *flight = &submission->flight;
    struct gpuimg_job job;
    int status = client_check(client);
    if (!status)
        status = struct_read(&job, sizeof job, theirs, "gpuimg_job");
    if (status)
        return status;
    if (!job.plan || job.plan->object.client != client)
        return api_fail(GPUIMG_ERR_INVALID, "the job needs a plan that this client made");

    struct gpuimg_target targets[MAX_PLACES];
    targets[PLACE_INPUT] = target_at(job.input);
    targets[PLACE_STATE_IN] = target_at(job.state_in);
    targets[PLACE_STATE_OUT] = target_at(job.state_out);
    for (int i = 0; i < GPUIMG_MAX_OUTPUTS; i++)
        targets[PLACE_OUTPUT + i] = job.outputs[i];
    *flight = (struct flight){
        .entry = {.plan = job.plan->object.id,
                  .frames = job.frames ? job.frames : 1,
                  .prior_frames = job.prior_frames,
                  .deadline = job.deadline},
        .tag = job.tag,
        .first_frame = job.first_frame,
        .plan = job.plan,
    };
    submission->after = job.after;
    status = values_find(&job.plan->variables, &job, &submission->values, &flight->entry);
    if (!status && (job.plan->inputs.count || job.input_count))
        status = inputs_find(&job.plan->inputs, &job, targets + PLACE_JOB_INPUT, &flight->inputs,
                             &flight->entry);
    return status ? status : place_and_check(flight, targets);
}

/* Makes room for one more job's completion now, so that finishing a job never fails. */
static int reserve_completion(gpuimg_client *client)
{
    struct finished *queue = &client->finished;
    if (queue->count >= MAX_UNCOLLECTED)
        return api_fail(GPUIMG_ERR_FULL, "%d completions are uncollected; call gpuimg_wait",
                        MAX_UNCOLLECTED);
    if (queue->count + (client->submitted - client->completed) < queue->capacity)
        return GPUIMG_OK;
    const size_t capacity = queue->capacity ? 2 * queue->capacity : client->depth;
    struct result *items = calloc(capacity, sizeof *items);
    if (!items)
        return api_fail(GPUIMG_ERR_NO_MEMORY, "no memory for completions; call gpuimg_wait");
    for (size_t i = 0; queue->capacity && i < queue->count; i++)
        items[i] = queue->items[(queue->first + i) % queue->capacity];
    free(queue->items);
    *queue = (struct finished){items, 0, queue->count, capacity};
    return GPUIMG_OK;
}

/* Puts a failed job's message in the last error, and returns its status. */
static int explain(const gpuimg_client *client, int status)
{
    if (status == GPUIMG_ERR_DISCONNECTED)
        return api_fail(status, "%s", client->fatal.message);
    if (status == GPUIMG_ERR_DEVICE)
        return api_fail(status, "this job, or others of its plan, made gpuimgd fail repeatedly, so "
                                "it was given up; see the daemon's log");
    return status ? api_fail(status, "%s", gpuimg_strerror(status)) : GPUIMG_OK;
}

/* Hands a result to the caller, whose `completion` may be NULL. Returns as `explain` does. */
static int deliver(const gpuimg_client *client, const struct result *result,
                   struct gpuimg_completion *completion)
{
    const int status = explain(client, result->completion.status);
    if (result->reason)
        error_format(last_error(), status, "%s", result->reason);
    free(result->reason);
    if (completion)
        struct_write(completion, &result->completion, sizeof result->completion);
    return status;
}

/* Makes the flight wait for the latest job that has the tag. */
static int order_after(const gpuimg_client *client, uint64_t tag, struct flight *flight)
{
    const uint64_t end = client->submitted, first = end - earlier(end, GPUIMG_MAX_DEPTH);
    for (flight->after = end; flight->after > first; flight->after--) {
        if (client->past[(flight->after - 1) % PAST_JOBS].tag == tag) {
            flight->features |= FEATURE_JOB_ORDER;
            return GPUIMG_OK;
        }
    }
    return api_fail(GPUIMG_ERR_INVALID,
                    "the job is to wait for tag %" PRIu64
                    ", which none of the client's last %d jobs has",
                    tag, GPUIMG_MAX_DEPTH);
}

static bool has_room(const gpuimg_client *client, const void *flight)
{
    return client->submitted - client->completed < client->depth && !publish_find_full(flight);
}

static int explain_full(const gpuimg_client *client, const struct flight *flight)
{
    const struct channel *channel = publish_find_full(flight);
    if (channel)
        return api_fail(GPUIMG_ERR_FULL,
                        "unfinished jobs may fill only half of the %u frames of channel \"%s\"; "
                        "wait for one",
                        channel->format.frames, channel->name);
    return api_fail(GPUIMG_ERR_FULL,
                    "%u jobs are unfinished, which is the client's depth; wait for one",
                    client->depth);
}

static bool is_not_recovering(const gpuimg_client *client, const void *context)
{
    (void)context;
    return client->state == STATE_UP || client->state == STATE_ENDED;
}

static int launch(gpuimg_client *client, struct submission *submission, uint64_t deadline)
{
    struct flight *flight = &submission->flight;
    /* A program that only ever submits must also get its daemon back. */
    if (client->state != STATE_UP)
        client_await(client, is_not_recovering, NULL, 0);
    if (!client_await(client, has_room, flight, deadline))
        return explain_full(client, flight);
    if (client->state == STATE_ENDED)
        return explain(client, GPUIMG_ERR_DISCONNECTED);
    if (plan_keeps_crashing(flight->plan))
        return explain(client, GPUIMG_ERR_DEVICE);
    if (submission->after && order_after(client, submission->after, flight))
        return last_error()->code;
    /* The successor of a dead daemon may have the feature. If not, the job completes as refused. */
    const struct connection *connection = &client->connection;
    if (client->state == STATE_UP && flight->features & ~connection->features &&
        !connection_has_hung_up(connection))
        return features_check(flight->features, connection->features, last_error());
    if (reserve_completion(client) ||
        (flight->entry.value_rows &&
         value_store_keep(client->values, client->submitted, &submission->values, &flight->entry)))
        return last_error()->code;

    client->past[client->submitted % PAST_JOBS] = (struct past_job){.tag = flight->tag};
    struct flight *kept = &client->flights[client->submitted % client->depth];
    *kept = *flight;
    publish_reserve(kept);
    kept->entry.submitted = clock_now();
    kept->plan->object.jobs++;
    for (int i = 0; i < job_place_count(&kept->plan->inputs); i++)
        if (kept->buffers[i])
            kept->buffers[i]->object.jobs++;
    flight_publish(client, client->submitted++);
    publish_expect(kept);
    if (client->state != STATE_UP)
        pollable_arm(client);
    return GPUIMG_OK;
}

int gpuimg_submit(gpuimg_client *client, const struct gpuimg_job *job, int timeout_ms)
{
    struct submission submission;
    int status = prepare(client, job, &submission);
    if (status)
        return status;
    pthread_mutex_lock(&client->lock);
    status = launch(client, &submission, deadline_after(timeout_ms));
    pthread_mutex_unlock(&client->lock);
    return status;
}

static bool has_news(const gpuimg_client *client, const void *context)
{
    (void)context;
    return client->finished.count || client->completed == client->submitted;
}

static int collect(gpuimg_client *client, struct gpuimg_completion *completion, int timeout_ms)
{
    struct finished *queue = &client->finished;
    if (!client_await(client, has_news, NULL, deadline_after(timeout_ms)))
        return api_fail(GPUIMG_ERR_TIMEOUT, "no job finished within %d ms", timeout_ms);
    if (!queue->count)
        return api_fail(GPUIMG_ERR_IDLE, "no job is outstanding, so there is nothing to wait for");
    deliver(client, &queue->items[queue->first], completion);
    queue->first = (queue->first + 1) % queue->capacity;
    queue->count--;
    return GPUIMG_OK;
}

int gpuimg_wait(gpuimg_client *client, struct gpuimg_completion *completion, int timeout_ms)
{
    if (client_check(client) || struct_check(completion, "gpuimg_completion"))
        return last_error()->code;
    pthread_mutex_lock(&client->lock);
    const int status = collect(client, completion, timeout_ms);
    if (!client->finished.count)
        pollable_arm(client);
    pthread_mutex_unlock(&client->lock);
    return status;
}

static bool is_done(const gpuimg_client *client, const void *runner)
{
    (void)client;
    return ((const struct runner *)runner)->done;
}

int gpuimg_run(gpuimg_client *client, const struct gpuimg_job *job,
               struct gpuimg_completion *completion, int timeout_ms)
{
    struct submission submission;
    int status = prepare(client, job, &submission);
    if (!status && completion)
        status = struct_check(completion, "gpuimg_completion");
    if (status)
        return status;

    struct runner runner = {0};
    submission.flight.runner = &runner;
    const uint64_t deadline = deadline_after(timeout_ms);
    pthread_mutex_lock(&client->lock);
    status = launch(client, &submission, deadline);
    struct flight *kept = &client->flights[(client->submitted - 1) % client->depth];
    if (!status && !client_await(client, is_done, &runner, deadline)) {
        kept->runner = NULL;
        status =
            api_fail(GPUIMG_ERR_TIMEOUT,
                     "the job did not finish within %d ms; it is still outstanding", timeout_ms);
    }
    if (!status)
        status = deliver(client, &runner.result, completion);
    pthread_mutex_unlock(&client->lock);
    return status;
}

int gpuimg_cancel(gpuimg_client *client, uint64_t tag)
{
    int count = client_check(client);
    if (count)
        return count;
    pthread_mutex_lock(&client->lock);
    flights_update(client);
    for (uint64_t job = client->completed; job < client->submitted; job++) {
        if (client->flights[job % client->depth].tag == tag) {
            flight_stop(client, job, GPUIMG_ERR_CANCELLED);
            count++;
        }
    }
    pthread_mutex_unlock(&client->lock);
    return count;
}
