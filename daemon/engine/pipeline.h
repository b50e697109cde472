/* How parts move through the slots: upload, kernels, download. Engine thread only. */
#ifndef DAEMON_ENGINE_PIPELINE_H
#define DAEMON_ENGINE_PIPELINE_H

#include "daemon/engine/isolation.h"

struct pipeline {
    struct device device;
    struct isolation isolation;
    struct stats totals;
    bool poison;
    bool faulted;
};

int pipeline_open(struct pipeline *pipeline, const struct config *config,
                  const struct backend *backend, struct error *error);

/* Starts a part, for which the device has a slot. `idle`: no other job is running or waiting. */
void pipeline_start(struct pipeline *pipeline, const struct batch *batch, bool idle, uint64_t now);

/* Polls the events and moves parts on. Returns whether any moved. */
bool pipeline_advance(struct pipeline *pipeline);

/* Stops a job from starting more parts, and finishes it once it has left the device. */
void pipeline_stop_job(struct pipeline *pipeline, struct job *job, uint64_t now);

#endif
