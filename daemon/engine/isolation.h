/*
 * A job that was on the device when a daemon failed is a suspect. It runs only while nothing else
 * does, so that a second failure shows whether it was the cause. A long suspect takes turns with
 * the other jobs, between its parts or passes. Engine thread only.
 */
#ifndef DAEMON_ENGINE_ISOLATION_H
#define DAEMON_ENGINE_ISOLATION_H

#include "daemon/engine/device.h"

struct isolation {
    struct job *suspect; /* has the device to itself, or waits for it to empty; or NULL */
    uint64_t claimed_at;
    uint64_t turn_ends; /* 0 until the device has emptied */
    bool others_wait;

    uint64_t next_claim_at; /* the others' turn lasts until then */
    uint64_t flag_expires;  /* suspects come from the last daemon, so they come soon */
};

void isolation_init(struct isolation *isolation, uint64_t now);

/* Whether it is not the job's turn. A suspect that keeps another job waiting will give way. */
bool isolation_bars(struct isolation *isolation, const struct job *job, uint64_t now);

/* Whether the job may queue work now. For a suspect, asking claims the device. */
bool isolation_admits(struct isolation *isolation, struct job *job, uint64_t now);

/* Starts or ends the suspect's turn, if the device is empty. Returns whether it did. */
bool isolation_update(struct isolation *isolation, const struct device *device);

/* Called for each job that finishes. */
void isolation_forget(struct isolation *isolation, const struct job *job);

/* Tells clients which jobs were on the device. For a dying process: any thread or handler. */
void isolation_blame(const struct device *device);

#endif
