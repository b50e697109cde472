/* Moves unfinished jobs into the ring, and their completions out of it. */
#include "client/lib/client.h"
#include "proto/clock.h"

static struct flight *flight_of(gpuimg_client *client, uint64_t job)
{
    return &client->flights[job % client->depth];
}

void flight_publish(gpuimg_client *client, uint64_t job)
{
    if (client->state != STATE_UP)
        return;
    struct flight *flight = flight_of(client, job);
    flight->missing = flight->features & ~client->connection.features;
    if (!ring_submit(&client->connection.ring, job - client->ring_base, &flight->entry,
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
static int final_status(gpuimg_client *client, const struct flight *flight, int reported)
{
    if (flight->missing) {
        client->missing_features = flight->missing;
        return GPUIMG_ERR_REFUSED;
    }
    return flight->stopped && reported == GPUIMG_ERR_CANCELLED ? flight->stopped : reported;
}

static void finish_oldest(gpuimg_client *client, const struct ring_completion *result)
{
    const struct flight *flight = flight_of(client, client->completed++);
    const struct gpuimg_completion completion = {
        .size = sizeof completion,
        .tag = flight->tag,
        .status = final_status(client, flight, result->status),
        .submitted = flight->entry.submitted,
        .started = result->started,
        .finished = result->finished,
    };
    client->last_finished = result->finished;
    end_use(&flight->plan->object);
    for (int i = 0; i < PLACE_COUNT; i++)
        if (flight->buffers[i])
            end_use(&flight->buffers[i]->object);

    struct finished *queue = &client->finished;
    if (flight->runner)
        *flight->runner = (struct runner){true, completion};
    else
        queue->items[(queue->first + queue->count++) % queue->capacity] = completion;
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
}
