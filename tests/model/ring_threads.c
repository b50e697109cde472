/*
 * Both sides of proto/ring.c on two threads, for ThreadSanitizer. They share one mapping, since it
 * follows addresses. Neither side spins, so each sleeps and is woken as often as can be.
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/ring.h"

#define JOBS 20000
#define DEPTH 4
#define PATIENCE_S 60

static struct ring client_side, daemon_side;

static void require(bool condition, const char *otherwise)
{
    if (condition)
        return;
    fprintf(stderr, "%s\n", otherwise);
    _exit(EXIT_FAILURE);
}

static void await_bell(int bell)
{
    struct pollfd item = {.fd = bell, .events = POLLIN};
    require(poll(&item, 1, PATIENCE_S * 1000) == 1 && bell_drain(bell), "a bell was not rung");
}

static void *serve(void *unused)
{
    struct ring *ring = &daemon_side;
    for (uint64_t number = 0; number < JOBS; number++) {
        while (ring_submitted(ring) == number) {
            if (ring_set_asleep(ring, true) == number)
                await_bell(ring->bell);
            ring_set_asleep(ring, false);
        }
        struct job_entry job;
        ring_read_job(ring, number, &job);
        require(job.frames == number, "an entry is wrong");
        const int status = ring_is_cancelled(ring, number) ? GPUIMG_ERR_CANCELLED : GPUIMG_OK;
        ring_complete(ring, number, &(struct ring_completion){.status = status, .started = number});
    }
    return unused;
}

static void collect(struct ring *ring, uint64_t number)
{
    const bool by_bell = number / 100 % 2;
    const uint64_t deadline = clock_now() + PATIENCE_S * NS_PER_S;
    while (ring_completed(ring) == number) {
        if (!by_bell)
            ring_sleep(ring, number, deadline);
        else if (ring_request_wake(ring, WAKE_BELL) == number)
            await_bell(ring->bell);
        require(clock_now() < deadline, "the semaphore was not posted");
    }
    require(ring->completions[number % DEPTH].started == number, "a completion is wrong");
}

int main(void)
{
    const int memory = memfd_create("ring", 0);
    int bells[2];
    struct error error;
    require(!ftruncate(memory, (off_t)ring_bytes(DEPTH, 0)) &&
                !socketpair(AF_UNIX, SOCK_STREAM, 0, bells) &&
                !ring_map(&client_side, memory, DEPTH, 0, bells[0], &error),
            "cannot make a ring");
    daemon_side = client_side;
    daemon_side.bell = bells[1];
    pthread_t thread;
    require(!pthread_create(&thread, NULL, serve, NULL), "cannot start a thread");

    uint64_t collected = 0;
    for (uint64_t number = 0; number < JOBS; number++) {
        while (number - collected > number / 1000 % DEPTH)
            collect(&client_side, collected++);
        require(ring_submit(&client_side, number, &(struct job_entry){.frames = number}, false),
                "the bell is broken");
        if (number % 7 == 0)
            ring_cancel(&client_side, number);
    }
    while (collected < JOBS)
        collect(&client_side, collected++);
    return pthread_join(thread, NULL);
}
