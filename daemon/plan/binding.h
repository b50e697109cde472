/* A plan's binders, which write the chain's numbers into the params of its stages. */
#ifndef DAEMON_PLAN_BINDING_H
#define DAEMON_PLAN_BINDING_H

#include "kernels/builder.h"

struct binding;

/* All zero is empty. */
struct bindings {
    struct binding *first; /* in the chain's order */
    double *numbers;       /* what the chain gives each binder, in the same order */
    int number_count;
};

/* Appends a binder for the stage that has these params. */
int bindings_add(struct bindings *bindings, const void *stage_params, const struct binder *binder,
                 struct error *error);

/*
 * Runs the binders of the stage that has `stage_params` on `copy`, which holds those params with
 * any numbers bound. `numbers` is laid out like `bindings->numbers`. It allocates nothing, and any
 * thread may call it. After a failure, `copy` must be bound again before it runs.
 */
int bindings_apply(const struct bindings *bindings, const void *stage_params, const double *numbers,
                   void *copy, struct error *error);

void bindings_free(struct bindings *bindings);

#endif
