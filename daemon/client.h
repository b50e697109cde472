/*
 * A client, as the control side and the engine share it. The control side makes it and fills its
 * tables. The engine has it from engine_attach until it hands it back, with no job on the device.
 */
#ifndef DAEMON_CLIENT_H
#define DAEMON_CLIENT_H

#include <pthread.h>

#include "daemon/buffer.h"
#include "daemon/engine/pace.h"
#include "daemon/plan/plan.h"
#include "daemon/stats.h"
#include "proto/message.h"
#include "proto/ring.h"

enum handle_kind { HANDLE_BUFFER, HANDLE_PLAN, HANDLE_KINDS };

/* A buffer or a plan under the id that the client gave it. */
struct handle {
    void *object;
    uint32_t jobs; /* that use it */
};

struct job;

struct client {
    /* Constant. */
    int priority;
    int bell;
    struct ring ring;
    void *owner; /* for whoever attached it */

    /* Holds its jobs' longer lists of values. It comes with a plan, and is -1 until then. */
    atomic_int values_file;

    atomic_bool closing; /* the control side wants it back */
    atomic_bool broken;  /* it damaged its ring or truncated its memory */
    struct stats stats;

    pthread_mutex_t lock;
    struct handle handles[HANDLE_KINDS][GPUIMG_MAX_OBJECTS]; /* by id - 1, under `lock` */

    /* The engine's. `jobs` has those from `published` up to `admitted`, at their number % depth. */
    struct client *next;
    struct job *jobs;
    struct job *waiting; /* the first admitted job that has parts to start, if any */
    uint64_t admitted, published;
    uint64_t drain_limit;
    double service; /* the scheduler's measure of what it has had */
    uint64_t last_arrived, last_finished;
    bool pauses;          /* its latest job came after a rest, and crosses the link in one part */
    uint64_t patience_ns; /* how long the scheduler waits for its next job */
    struct pace pace;
    _Atomic uint64_t queued;
};

/*
 * `features` are its library's. Gives the ring and the far end of the bell in `fds`, which the
 * caller passes on and closes.
 */
int client_create(uint32_t depth, int priority, uint64_t features, struct client **client,
                  struct message_fds *fds, struct error *error);

/* Also destroys its buffers and plans, which may take a while. */
void client_destroy(struct client *client);

/*
 * Puts `object`, or NULL, under an id, and destroys what was there. Fails if a job uses that, and
 * then destroys `object` instead.
 */
int client_set(struct client *client, enum handle_kind kind, uint32_t id, void *object,
               struct error *error);

/* The handle with an untrusted id, or NULL if it holds nothing. Called with `lock`. */
struct handle *client_find(struct client *client, enum handle_kind kind, uint32_t id);

#endif
