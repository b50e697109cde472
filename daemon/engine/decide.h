/*
 * All choices about how a part runs. These functions look at nothing but their arguments, and
 * whatever they choose, the result has the same bits.
 */
#ifndef DAEMON_ENGINE_DECIDE_H
#define DAEMON_ENGINE_DECIDE_H

#include "daemon/engine/batch.h"

/* Which queues carry a part's copies. */
enum copy_queues {
    COPY_ON_LINK_QUEUES, /* the two that all parts share, which keeps both directions full */
    COPY_IN_LINE,        /* that of its kernels, which saves handing over between three */
    COPY_AT_ONCE,        /* likewise, with one event for the whole, which counts as computing */
};

enum kernel_queue { KERNELS_ORDINARY, KERNELS_URGENT, KERNELS_LONG };

struct decision {
    /* These hold for the job's later parts too. */
    enum route route;
    bool on_trial;
    struct cut cut;

    struct part part;
    struct port_memory ports[MAX_PORTS]; /* where its frames are, as one stack for each port */
    unsigned in_place; /* a bit for each port whose stages use the client's memory */
    unsigned copied;   /* and for each that is copied */
    enum copy_queues copy_queues;
    enum kernel_queue kernel_queue;
};

/* Sizes up a job that has just been decoded, and sets its cut and its first part. */
void decide_cut(struct job *job);

/* The rest change nothing. */

/* Whether the job's next part may have to wait for room on the link's queues. */
bool decide_waits_for_link(const struct job *job);

/* Whether the job may share a part with others that are waiting. */
bool decide_batchable(const struct job *job);

/* The most jobs for a part that starts with this one, while all clients have `unfinished` jobs. */
int decide_batch_size(const struct job *job, uint64_t unfinished);

/* How the batch's part runs. `idle`: no other job is running or waiting. */
struct decision decide(const struct batch *batch, bool idle);

#endif
