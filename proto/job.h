/* A job as it lies in the ring, and the check that both sides apply to it. */
#ifndef PROTO_JOB_H
#define PROTO_JOB_H

#include "proto/layout.h"

/* What a client needs to know about a plan. */
struct plan_summary {
    struct layout input;
    uint64_t frame_multiple;
    uint64_t state_bytes;
    uint32_t output_count, reserved;
    struct output_summary {
        struct layout layout;
        uint64_t group; /* input frames per output frame; 0 for all of them */
    } outputs[GPUIMG_MAX_OUTPUTS];
};

enum {
    PLACE_INPUT,
    PLACE_STATE_IN,
    PLACE_STATE_OUT, /* this and the later ones are written */
    PLACE_OUTPUT,
    PLACE_COUNT = PLACE_OUTPUT + GPUIMG_MAX_OUTPUTS,
};

struct job_place {
    uint32_t buffer; /* 0 for none */
    uint32_t reserved;
    uint64_t offset;
    uint64_t row_stride, frame_stride; /* of an output */
};

/* The job was on the device when a daemon failed. It runs alone, to show if it was the cause. */
#define JOB_ISOLATE 1u

/* The input is one frame, which stands for each of the job's frames. It needs FEATURE_VALUES. */
#define JOB_REPEAT_INPUT 2u

#define JOB_KNOWN_FLAGS (JOB_ISOLATE | JOB_REPEAT_INPUT)

/* Other flags, and all reserved fields, must be 0. A later feature may give them a meaning. */
struct job_entry {
    uint32_t plan, flags;
    uint64_t frames, prior_frames;
    uint64_t submitted, deadline;
    struct job_place places[PLACE_COUNT];

    /*
     * For a plan with variables: 1 row of doubles, or a row for each frame. The rows are in the
     * job's annex if they fit there, and otherwise at `values_offset` in the client's values file.
     */
    uint64_t value_rows, values_offset;

    uint64_t after; /* how many jobs back the one lies that must first be published; or 0 */
    uint64_t reserved[3];
};

/*
 * Checks that everything a job touches lies inside its buffers, and that nothing it writes shares a
 * byte with anything else. Arrays may interleave, so one's padding may hold another's samples.
 * `buffer_bytes` has the size of each place's buffer. Gives the outputs' layouts.
 */
int job_check(const struct job_entry *job, const struct plan_summary *plan,
              const uint64_t buffer_bytes[PLACE_COUNT], struct layout outputs[GPUIMG_MAX_OUTPUTS],
              struct error *error);

/* The same, and gives the features that a daemon needs for the job. */
int job_check_features(const struct job_entry *job, const struct plan_summary *plan,
                       const uint64_t buffer_bytes[PLACE_COUNT],
                       struct layout outputs[GPUIMG_MAX_OUTPUTS], uint64_t *features,
                       struct error *error);

#endif
