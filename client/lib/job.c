/* Submitting jobs and collecting their completions. A frame's way starts and ends here. */
#include <stdlib.h>

#include "client/lib/client.h"
#include "proto/clock.h"

#define MAX_UNCOLLECTED 65536

/* Turns a caller's job into a flight, and checks it as the daemon will, but with a message. */
static int prepare(gpuimg_client *client, const struct gpuimg_job *theirs, struct flight *flight)
{
    struct gpuimg_job job;
    int status = client_check(client);
    if (!status)
        status = struct_read(&job, sizeof job, theirs, "gpuimg_job");
    if (status)
        return status;
    if (!job.plan || job.plan->object.client != client)
        return api_fail(GPUIMG_ERR_INVALID, "the job needs a plan that this client made");

    struct gpuimg_target targets[PLACE_COUNT] = {
        [PLACE_INPUT] = {.buffer = job.input.buffer, .offset = job.input.offset},
        [PLACE_STATE_IN] = {.buffer = job.state_in.buffer, .offset = job.state_in.offset},
        [PLACE_STATE_OUT] = {.buffer = job.state_out.buffer, .offset = job.state_out.offset},
    };
    for (int i = 0; i < GPUIMG_MAX_OUTPUTS; i++)
        targets[PLACE_OUTPUT + i] = job.outputs[i];
    *flight = (struct flight){
        .entry = {.plan = job.plan->object.id,
                  .frames = job.frames ? job.frames : 1,
                  .prior_frames = job.prior_frames,
                  .deadline = job.deadline},
        .tag = job.tag,
        .plan = job.plan,
    };

    uint64_t sizes[PLACE_COUNT] = {0};
    for (int i = 0; i < PLACE_COUNT; i++) {
        const struct gpuimg_target *target = &targets[i];
        if (!target->buffer)
            continue;
        if (target->buffer->object.client != client)
            return api_fail(GPUIMG_ERR_INVALID, "the job uses a buffer of another client");
        flight->buffers[i] = target->buffer;
        flight->entry.places[i] = (struct job_place){target->buffer->object.id, 0, target->offset,
                                                     target->row_stride, target->frame_stride};
        sizes[i] = target->buffer->object.bytes;
    }
    struct layout outputs[GPUIMG_MAX_OUTPUTS];
    return job_check_features(&flight->entry, &job.plan->summary, sizes, outputs, &flight->features,
                              last_error());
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
    struct gpuimg_completion *items = calloc(capacity, sizeof *items);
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
    if (status == GPUIMG_ERR_REFUSED && client->missing_features)
        return features_check(client->missing_features, 0, last_error());
    return status ? api_fail(status, "%s", gpuimg_strerror(status)) : GPUIMG_OK;
}

static bool has_room(const gpuimg_client *client, const void *context)
{
    (void)context;
    return client->submitted - client->completed < client->depth;
}

static bool is_not_recovering(const gpuimg_client *client, const void *context)
{
    (void)context;
    return client->state == STATE_UP || client->state == STATE_ENDED;
}

static int launch(gpuimg_client *client, const struct flight *flight, uint64_t deadline)
{
    /* A program that only ever submits must also get its daemon back. */
    if (client->state != STATE_UP)
        client_await(client, is_not_recovering, NULL, 0);
    if (!client_await(client, has_room, NULL, deadline))
        return api_fail(GPUIMG_ERR_FULL,
                        "%u jobs are unfinished, which is the client's depth; wait for one",
                        client->depth);
    if (client->state == STATE_ENDED)
        return explain(client, GPUIMG_ERR_DISCONNECTED);
    if (plan_keeps_crashing(flight->plan))
        return explain(client, GPUIMG_ERR_DEVICE);
    /* The successor of a dead daemon may have the feature. If not, the job completes as refused. */
    const struct connection *connection = &client->connection;
    if (client->state == STATE_UP && flight->features & ~connection->features &&
        !connection_has_hung_up(connection))
        return features_check(flight->features, connection->features, last_error());
    const int status = reserve_completion(client);
    if (status)
        return status;

    struct flight *kept = &client->flights[client->submitted % client->depth];
    *kept = *flight;
    kept->entry.submitted = clock_now();
    kept->plan->object.jobs++;
    for (int i = 0; i < PLACE_COUNT; i++)
        if (kept->buffers[i])
            kept->buffers[i]->object.jobs++;
    flight_publish(client, client->submitted++);
    if (client->state != STATE_UP)
        pollable_arm(client);
    return GPUIMG_OK;
}

int gpuimg_submit(gpuimg_client *client, const struct gpuimg_job *job, int timeout_ms)
{
    struct flight flight;
    int status = prepare(client, job, &flight);
    if (status)
        return status;
    pthread_mutex_lock(&client->lock);
    status = launch(client, &flight, deadline_after(timeout_ms));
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
    const struct gpuimg_completion *oldest = &queue->items[queue->first];
    struct_write(completion, oldest, sizeof *oldest);
    explain(client, oldest->status);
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
    struct flight flight;
    int status = prepare(client, job, &flight);
    if (!status && completion)
        status = struct_check(completion, "gpuimg_completion");
    if (status)
        return status;

    struct runner runner = {0};
    flight.runner = &runner;
    const uint64_t deadline = deadline_after(timeout_ms);
    pthread_mutex_lock(&client->lock);
    status = launch(client, &flight, deadline);
    struct flight *kept = &client->flights[(client->submitted - 1) % client->depth];
    if (!status && !client_await(client, is_done, &runner, deadline)) {
        kept->runner = NULL;
        status =
            api_fail(GPUIMG_ERR_TIMEOUT,
                     "the job did not finish within %d ms; it is still outstanding", timeout_ms);
    }
    if (!status)
        status = explain(client, runner.completion.status);
    pthread_mutex_unlock(&client->lock);
    if (completion && runner.done)
        struct_write(completion, &runner.completion, sizeof runner.completion);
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
