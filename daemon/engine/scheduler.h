/* Chooses whose part goes next. Engine thread only. */
#ifndef DAEMON_ENGINE_SCHEDULER_H
#define DAEMON_ENGINE_SCHEDULER_H

#include "daemon/engine/isolation.h"

/* All zero is its start. */
struct scheduler {
    double front[2]; /* the service of the client chosen last: ordinary, and high priority */
    bool holding; /* a job is held back for a moment, after which nothing would wake the engine */
    bool alone;   /* the last job that was picked was the only one waiting */
};

/* Whether a part should start now. If so, `batch` has its jobs. */
bool scheduler_pick(struct scheduler *scheduler, struct client *clients,
                    const struct device *device, struct isolation *isolation, uint64_t now,
                    struct batch *batch);

/* Takes the client's new job from its ring. NULL if the job is refused. */
struct job *scheduler_admit(struct client *client, uint64_t now);

/* What scheduler_admit learns from a job about how its client behaves. */
void scheduler_note_arrival(const struct job *job, uint64_t now);

#endif
