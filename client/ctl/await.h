/*
 * Waits for jobs that may take any time, but not for a daemon that has stopped. The waits fail
 * with GPUIMG_ERR_TIMEOUT once it has been silent for the client's `timeout_ms`. They then hang up,
 * so that the other jobs fail at once.
 */
#ifndef CTL_AWAIT_H
#define CTL_AWAIT_H

#include "gpuimg.h"

enum { AWAIT_PROBE_MS = 1000 };

/* Asks whether the daemon is there, which also reconnects to one that has restarted. */
int await_probe(gpuimg_client *client);

/* As gpuimg_wait(). */
int await_completion(gpuimg_client *client, struct gpuimg_completion *completion);

/* As gpuimg_run(), for a client with no other job outstanding. */
int await_run(gpuimg_client *client, const struct gpuimg_job *job);

#endif
