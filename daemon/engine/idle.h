/* What the engine does when it has nothing to do: poll if a job is likely, and sleep if not. */
#ifndef DAEMON_ENGINE_IDLE_H
#define DAEMON_ENGINE_IDLE_H

#include "daemon/engine/job.h"

struct idle {
    const struct backend *backend;
    int epoll;
    int eventfd; /* any thread may write to it, to wake the engine */
    int timer;
    uint64_t alarm;           /* what the timer is set to, or 0 */
    uint64_t last_warm;       /* when the device was last given something to do */
    _Atomic uint64_t spin_ns; /* the longest to poll after a job; any thread may set it */
};

int idle_open(struct idle *idle, const struct backend *backend, struct error *error);
void idle_close(struct idle *idle);

/* Lets the client's bell wake the engine. Returns false if it cannot. */
bool idle_watch(struct idle *idle, const struct client *client);
void idle_unwatch(struct idle *idle, const struct client *client);

/*
 * Waits for a moment if a job is likely, and otherwise until something happens. `last_work` is when
 * the engine last did anything. Returns false if it slept for a whole heartbeat.
 */
bool idle_wait(struct idle *idle, struct client *clients, uint64_t last_work, uint64_t now);

#endif
