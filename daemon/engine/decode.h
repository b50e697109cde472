/* Turns a job as the ring has it into the engine's own form. Nothing else sees the ring's. */
#ifndef DAEMON_ENGINE_DECODE_H
#define DAEMON_ENGINE_DECODE_H

#include "daemon/engine/job.h"

/*
 * Reads and checks the job of `job->client` and `job->number`. If it is good, the job holds its
 * plan and buffers. Otherwise this returns why it is refused.
 */
int job_decode(struct job *job, uint64_t now);

/* Copies `count` rows of the job's values from `first` on. False if the client has lost them. */
bool job_read_rows(const struct job *job, int64_t first, int64_t count, double *rows);

/* From here on another thread may destroy the plan and the buffers, if the client asks. */
void job_release(struct job *job);

#endif
