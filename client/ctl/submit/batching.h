/* How a pipeline divides its input into jobs, and where those lie in its buffer. */
#ifndef CTL_SUBMIT_BATCHING_H
#define CTL_SUBMIT_BATCHING_H

#include "client/ctl/footprint.h"
#include "client/ctl/submit/pipeline.h"

struct batching {
    uint64_t multiple;   /* every job's frame count is a multiple of this */
    uint64_t span;       /* the most frames in a combined result; LENGTH_UNKNOWN: all */
    bool combines;       /* some output combines a span */
    bool only_combines;  /* every output does */
    bool publishes;      /* some output is a channel */
    uint64_t job_frames; /* the most in a batch */
    unsigned batch_count;
    size_t job_inputs;
    uint64_t input_bytes, state_bytes;             /* the former includes the job inputs */
    uint64_t job_input_offsets[GPUIMG_MAX_INPUTS]; /* from a batch's input */
    struct footprint footprint;
};

struct batching batching_choose(const struct pipeline *pipeline, const gpuimg_plan *plan);

/* The buffer holds the two states, and then each batch's input, job inputs and outputs. */
uint64_t batching_offset(const struct batching *batching, unsigned position);

#endif
