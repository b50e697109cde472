/* The params of a part's stages, once a job's values have been bound into them. */
#ifndef DAEMON_PLAN_BOUND_H
#define DAEMON_PLAN_BOUND_H

#include <stdalign.h>

#include "daemon/plan/plan.h"

#define BOUND_NUMBERS (1 << 15)
#define BOUND_PARAMS_BYTES (1 << 20)

/* Each slot has one, since the CPU back end reads params until the part is done. */
struct bound_part {
    double rows[BOUND_NUMBERS]; /* a private copy of the job's, which the client cannot change */
    struct bound nodes[MAX_STAGES];
    alignas(max_align_t) uint8_t params[BOUND_PARAMS_BYTES];
};

/* Sets the plan's `variable_groups` and `most_rows`, or refuses a plan whose rows do not fit. */
int bound_measure(struct plan *plan, struct error *error);

/*
 * Binds the first `count` of `bound->rows`: one for all the part's frames, or one for each, up to
 * the plan's `most_rows`. A failure gives the first row that cannot be used.
 */
int bound_fill(struct bound_part *bound, const struct plan *plan, int64_t count,
               int64_t *failed_row, struct error *error);

#endif
