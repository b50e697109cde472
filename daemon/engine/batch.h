/* Lets jobs that are already waiting share one part. Nothing ever waits to fill a batch. */
#ifndef DAEMON_ENGINE_BATCH_H
#define DAEMON_ENGINE_BATCH_H

#include "daemon/engine/job.h"

struct batch {
    struct job *jobs[MAX_BATCH];
    int count;
    struct part part; /* holds the jobs' frames, in order */

    /* At most two jobs of one frame each, which run as a stack wherever they lie. */
    bool paired;
};

/* The share of a part's frames, bytes or time that falls to one of its jobs. */
static inline int64_t batch_share(const struct batch *batch, const struct job *job, int64_t amount)
{
    return batch->count == 1 ? amount : amount * (int64_t)job->entry.frames / batch->part.frames;
}

/*
 * Starts the next part of `lead`. If that is all of the job, it takes along the waiting jobs of
 * `clients` that do the same work. Engine thread only.
 */
void batch_gather(struct batch *batch, struct job *lead, struct client *clients, uint64_t now);

#endif
