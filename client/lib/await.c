/* The one place where the library waits: for jobs on the ring, and for all else on the socket. */
#include <poll.h>

#include "client/lib/client.h"
#include "proto/clock.h"

/*
 * Nothing wakes a waiting thread when the daemon dies or another thread hangs up, so it wakes this
 * often to check.
 */
#define SLICE_NS (20 * NS_PER_MS)

/* Runs without the lock. It spins briefly, and then sleeps on the semaphore. */
static bool daemon_is_gone(gpuimg_client *client, uint64_t seen, uint64_t deadline)
{
    struct ring *ring = &client->connection.ring;
    uint64_t now = clock_now();
    const uint64_t spin_ns = client->spin_us > 0 ? client->spin_us * NS_PER_US : 0;
    for (const uint64_t until = earlier(now + spin_ns, deadline); now < until; now = clock_now()) {
        if (ring_completed(ring) != seen)
            return false;
        spin_pause();
    }
    if (now < deadline)
        ring_sleep(ring, seen, earlier(now + SLICE_NS, deadline));
    return ring_completed(ring) == seen && connection_has_hung_up(&client->connection);
}

static void await_other_thread(gpuimg_client *client, uint64_t deadline)
{
    const struct timespec until = clock_timespec(earlier(deadline, clock_now() + NS_PER_S));
    pthread_cond_timedwait(&client->changed, &client->lock, &until);
}

static void watch_ring(gpuimg_client *client, uint64_t deadline)
{
    const uint64_t seen = client->completed - client->ring_base;
    client->ring_is_watched = true;
    pthread_mutex_unlock(&client->lock);
    const bool gone = daemon_is_gone(client, seen, deadline);
    pthread_mutex_lock(&client->lock);
    client->ring_is_watched = false;
    if (gone) {
        recover_begin(client);
        client_step(client);
    }
    pthread_cond_broadcast(&client->changed);
}

static void watch_socket(gpuimg_client *client, uint64_t deadline)
{
    const int control = client->connection.control;
    const uint64_t due =
        client->state == STATE_DOWN ? client->outage.retry_at : clock_now() + SLICE_NS;
    client->socket_is_watched = true;
    pthread_mutex_unlock(&client->lock);
    socket_await(control, POLLIN, earlier(due, deadline));
    pthread_mutex_lock(&client->lock);
    client->socket_is_watched = false;
}

/*
 * While another thread waits on the socket, this one must not read the reply that it waits for.
 * While one waits on the ring, this one must not start a recovery, which unmaps the ring.
 */
static bool is_another_threads_turn(const gpuimg_client *client)
{
    return client->socket_is_watched || (client->state == STATE_LOST && client->ring_is_watched);
}

void client_step(gpuimg_client *client)
{
    if (client->state == STATE_UP && !client->socket_is_watched)
        requests_step(client);
    if (client->state != STATE_UP && client->state != STATE_ENDED &&
        !is_another_threads_turn(client)) {
        recover_step(client);
        pollable_arm(client);
    }
    requests_send_removals(client);
    pthread_cond_broadcast(&client->changed);
}

void client_await_step(gpuimg_client *client, uint64_t deadline)
{
    if (is_another_threads_turn(client)) {
        await_other_thread(client, deadline);
        return;
    }
    if (client->state != STATE_LOST)
        watch_socket(client, deadline);
    client_step(client);
}

bool client_await(gpuimg_client *client, ready_fn *ready, const void *context, uint64_t deadline)
{
    /* Even with no time to wait it takes one turn, so that polling notices a death and recovers. */
    for (bool first = true;; first = false) {
        flights_update(client);
        if (client->removal_count)
            client_step(client);
        if (ready(client, context))
            return true;
        if (!first && clock_now() >= deadline)
            return false;
        if (client->state != STATE_UP)
            client_await_step(client, deadline);
        else if (client->ring_is_watched)
            await_other_thread(client, deadline);
        else
            watch_ring(client, deadline);
    }
}
