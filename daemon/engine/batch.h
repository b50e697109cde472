/* Lets jobs that are already waiting share one part. Nothing ever waits to fill a batch. */
#ifndef DAEMON_ENGINE_BATCH_H
#define DAEMON_ENGINE_BATCH_H

#include "daemon/engine/job.h"

/* The jobs in one part. Several are each there whole, with their frames in order. */
struct batch {
    struct job *jobs[MAX_BATCH];
    int count;
    int64_t frames;
};

/* The share of a part's frames, bytes or time that falls to one of its jobs. */
static inline int64_t batch_share(const struct batch *batch, const struct job *job, int64_t amount)
{
    return batch->count == 1 ? amount : amount * job->frames / batch->frames;
}

/* Adds the job, if it does the same work and fits. */
bool batch_add(struct batch *batch, struct job *job, uint64_t now);

#endif
