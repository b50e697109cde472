/* Overlaps reading, the device and writing, in a fixed ring of shared memory. */
#ifndef CTL_SUBMIT_PIPELINE_H
#define CTL_SUBMIT_PIPELINE_H

#include "client/ctl/job_inputs.h"
#include "client/ctl/values.h"

enum { PIPELINE_BATCHES = 4 };

/* A connection, with the plan and buffer that its last input used and its next may use again. */
struct session {
    gpuimg_client *client;
    gpuimg_plan *plan;
    struct gpuimg_layout planned;
    char *planned_text;
    gpuimg_buffer *buffer;
    struct job_inputs *job_inputs; /* its own, so that it has its own place in each file */
    unsigned threads;              /* its share of the machine, for decoding and encoding */
};

/* Makes `buffer` at least this large. Waits while other sessions' buffers leave no room for it. */
int session_reserve(struct session *session, uint64_t bytes, struct problem *problem);

/* Disconnects, which makes room for others. Accepts a session that never connected. */
void session_close(struct session *session);

/* Makes `plan` suit this chain and input. The tables must be the same every time. */
int session_plan(struct session *session, const struct chain *chain,
                 const struct gpuimg_layout *input, struct problem *problem);

/* The layout of one of the plan's outputs. */
struct gpuimg_layout session_output(const struct session *session, unsigned output);

/* One job's frames and results. */
struct batch {
    unsigned position; /* in the ring; no other batch has it from fill until drain returns */
    void *input;
    uint64_t frames;
    uint64_t tag; /* of its job: the number of its first frame, unless `fill` changes that */
    bool repeats; /* each of its frames is the first batch's first, where `input` then points */
    void *job_inputs[GPUIMG_MAX_INPUTS];
    bool has_lone_frame[GPUIMG_MAX_INPUTS]; /* for `fill` to note a frame that need not be put there
                                               again */
    const void *outputs[GPUIMG_MAX_OUTPUTS]; /* without the results that went to a channel */
    uint64_t results[GPUIMG_MAX_OUTPUTS];    /* how many frames of each output are finished */
};

struct pipeline {
    const char *name;      /* of the input, for messages */
    uint64_t frame_bytes;  /* from one input frame to the next */
    uint64_t frames;       /* in all, or LENGTH_UNKNOWN */
    uint64_t per_job;      /* frames to submit and to combine at a time; 0 leaves it open */
    const uint64_t *spans; /* if set, the frames in each combined result, which overrules that */
    uint64_t span_count;
    unsigned threads; /* among which `fill` or `drain` shares a batch's frames; 0 for 1 */
    bool trickles;    /* `fill` may give fewer frames than there is room for, before the end */
    bool shallow;     /* have few frames under way, since they go stale */
    gpuimg_buffer *channels[GPUIMG_MAX_OUTPUTS]; /* each, if set, gets that output's results */
    void *user;

    const struct values *values;         /* bound to the plan; may be NULL if the chain has none */
    const struct job_inputs *job_inputs; /* likewise; `fill` brings their frames too */
    const uint64_t *order; /* which frame of the input each frame is; NULL if in order */
    bool repeats;          /* every batch will repeat one frame, and needs room for no more */

    /*
     * Puts frames at `batch->input` and returns their number, 0 at the end, or -1. That is a
     * multiple of `least` up to `most`, except at the end. Runs on a thread of its own, where a
     * system call fails with EINTR once the other side has failed. If the input turns out to be one
     * frame, it may set `batch->repeats` instead of bringing frames, in that and all later batches.
     */
    int64_t (*fill)(void *user, struct batch *batch, uint64_t least, uint64_t most,
                    struct problem *problem);

    /* Takes the results, in order, on the caller's thread. */
    int (*drain)(void *user, const struct batch *batch, struct problem *problem);

    /* May reword the problem of a damaged frame. It runs once `fill` has stopped, and may be NULL.
     */
    void (*explain_damage)(void *user, uint64_t frame, struct problem *problem);
};

/* How many frames an output will have in all, or LENGTH_UNKNOWN. */
uint64_t pipeline_results(const struct pipeline *pipeline, const struct session *session,
                          unsigned output);

/* Runs the session's plan on everything that `fill` gives. No job is left outstanding. */
int pipeline_run(const struct pipeline *pipeline, struct session *session, struct problem *problem);

#endif
