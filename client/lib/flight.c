/* Moves unfinished jobs into the ring, and their completions out of it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/lib/channel.h"
#include "client/lib/client.h"
#include "proto/clock.h"

static struct flight *flight_of(gpuimg_client *client, uint64_t job)
{
    return &client->flights[job % client->depth];
}

/* The daemon sees to a job that is still unfinished. It may never have heard of an older one. */
static void settle_order(gpuimg_client *client, uint64_t job)
{
    struct flight *flight = flight_of(client, job);
    const uint64_t awaited = flight->after - 1;
    flight->entry.after = awaited >= client->completed ? job - awaited : 0;
    if (!flight->entry.after && client->past[awaited % PAST_JOBS].failed && !flight->stopped)
        flight->stopped = GPUIMG_ERR_DEPENDENCY;
}

void flight_publish(gpuimg_client *client, uint64_t job)
{
    if (client->state != STATE_UP)
        return;
    struct flight *flight = flight_of(client, job);
    flight->missing = flight->features & ~client->connection.features;
    struct ring *ring = &client->connection.ring;
    if (flight->after)
        settle_order(client, job);
    if (flight->entry.value_rows)
        value_store_fill_annex(client->values, job, ring_annex(ring, job - client->ring_base));
    /* A daemon that has accepted the plan has FEATURE_JOB_INPUTS. */
    if (flight->plan->inputs.count)
        ring_write_inputs(ring, job - client->ring_base, &flight->inputs);
    if (!ring_submit(ring, job - client->ring_base, &flight->entry,
                     flight->stopped || flight->missing))
        recover_begin(client);
}

void flight_stop(gpuimg_client *client, uint64_t job, int status)
{
    flight_of(client, job)->stopped = status;
    if (client->state == STATE_UP)
        ring_cancel(&client->connection.ring, job - client->ring_base);
}

static void end_use(struct object *object)
{
    if (--object->jobs == 0 && object->released)
        object_free(object);
}

/* The daemon reports a job that it skipped as cancelled, or as invalid if it lacks a feature. */
static struct result result_of(gpuimg_client *client, uint64_t job,
                               const struct ring_completion *reported)
{
    const struct flight *flight = flight_of(client, job);
    const bool skipped = flight->stopped && reported->status == GPUIMG_ERR_CANCELLED;
    struct result result = {.completion = {
                                .size = sizeof result.completion,
                                .tag = flight->tag,
                                .status = skipped ? flight->stopped : reported->status,
                                .submitted = flight->entry.submitted,
                                .started = reported->started,
                                .finished = reported->finished,
                            }};
    const struct ring_annex *annex =
        reported->failed_frame ? ring_annex(&client->connection.ring, job - client->ring_base)
                               : NULL;
    if (flight->missing) {
        struct error error;
        result.completion.status = features_check(flight->missing, 0, &error);
        result.reason = strdup(error.message);
    } else if (annex) {
        result.completion.failed_frame = flight->first_frame + reported->failed_frame - 1;
        if (asprintf(&result.reason, "frame %" PRIu64 ": %.*s", result.completion.failed_frame,
                     ANNEX_REASON_SIZE, annex->reason) < 0)
            result.reason = NULL;
    }
    return result;
}

static void finish_oldest(gpuimg_client *client, const struct ring_completion *reported)
{
    const uint64_t job = client->completed++;
    const struct flight *flight = flight_of(client, job);
    const struct result result = result_of(client, job, reported);
    client->past[job % PAST_JOBS].failed = result.completion.status != GPUIMG_OK;
    client->last_finished = reported->finished;
    publish_settle(flight, &result.completion);
    if (flight->entry.value_rows)
        value_store_forget(client->values, job);
    const int places = job_place_count(&flight->plan->inputs);
    end_use(&flight->plan->object);
    for (int i = 0; i < places; i++)
        if (flight->buffers[i])
            end_use(&flight->buffers[i]->object);

    struct finished *queue = &client->finished;
    if (flight->runner)
        *flight->runner = (struct runner){true, result};
    else
        queue->items[(queue->first + queue->count++) % queue->capacity] = result;
}

void flights_update(gpuimg_client *client)
{
    if (client->state != STATE_UP && client->state != STATE_LOST)
        return;
    const struct ring *ring = &client->connection.ring;
    const uint64_t completed = client->ring_base + ring_completed(ring);
    while (client->completed < completed && client->completed < client->submitted)
        finish_oldest(client,
                      &ring->completions[(client->completed - client->ring_base) % ring->depth]);
}

void flights_fail(gpuimg_client *client, int status)
{
    const uint64_t now = clock_now();
    const struct ring_completion failure = {.status = status, .started = now, .finished = now};
    while (client->completed < client->submitted)
        finish_oldest(client, &failure);
    for (size_t index = 0; index < OBJECT_INDICES; index++)
        if (client->objects[index] && client->objects[index]->is_channel)
            channel_end(channel_of(client->objects[index]));
}
