/* A plan's binders, which write numbers into the params of its stages: the chain's, or a job's. */
#ifndef DAEMON_PLAN_BINDING_H
#define DAEMON_PLAN_BINDING_H

#include "kernels/builder.h"
#include "proto/blueprint.h"

struct binding;

/* All zero is empty. */
struct bindings {
    struct binding *first; /* in the chain's order */

    /* The chain's $names. */
    struct variable_descriptor variables[GPUIMG_MAX_VALUES];
    uint32_t variable_count, row_width;
};

/* Appends a binder for the stage that has these params. */
int bindings_add(struct bindings *bindings, const void *stage_params, const struct binder *binder,
                 struct error *error);

/* A bit for each variable that the stage's binders read. */
uint32_t bindings_variables_of(const struct bindings *bindings, const void *stage_params);

/*
 * Runs the binders of the stage that has `stage_params` on `copy`, which holds those params with
 * any numbers bound. `row` has any numbers at all for the variables, or is NULL for typical ones.
 * It allocates nothing, and any thread may call it. After a failure, `copy` must be bound again
 * before it runs.
 */
int bindings_apply(const struct bindings *bindings, const void *stage_params, const double *row,
                   void *copy, struct error *error);

void bindings_free(struct bindings *bindings);

#endif
