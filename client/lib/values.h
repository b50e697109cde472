/*
 * A job's values, from the caller's arrays to where the daemon reads them.
 *
 * They are kept until the job completes, so that it can be sent again. A few numbers go in the
 * job's annex in the ring. More go in the client's values file, a memfd that grows as needed, so
 * that there is always room and submitting never waits for it.
 */
#ifndef LIB_VALUES_H
#define LIB_VALUES_H

#include "gpuimg.h"
#include "proto/blueprint.h"
#include "proto/ring.h"

/* A plan's $names. */
struct variables {
    uint32_t count;
    struct variable_descriptor each[GPUIMG_MAX_VALUES];
    uint64_t groups[GPUIMG_MAX_VALUES]; /* as in struct reply */
};

/* The caller's numbers for each variable, once they are known to suit the plan. */
struct given_values {
    const struct variables *variables;
    uint32_t row_width;
    struct {
        const double *numbers;
        uint64_t rows;
    } each[GPUIMG_MAX_VALUES];
};

/* Finds a job's values. Sets the entry's `value_rows` and, if they repeat its input, its frames. */
int values_find(const struct variables *variables, const struct gpuimg_job *job,
                struct given_values *given, struct job_entry *entry);

/* The values of a client's unfinished jobs. The client's lock guards it. */
struct value_store;

int value_store_create(uint32_t depth, struct value_store **store);
void value_store_destroy(struct value_store *store); /* accepts NULL */
int value_store_file(const struct value_store *store);

/* In these, `job` is a job's number over the client's whole life. */
int value_store_keep(struct value_store *store, uint64_t job, const struct given_values *given,
                     struct job_entry *entry);
void value_store_fill_annex(const struct value_store *store, uint64_t job,
                            struct ring_annex *annex);
void value_store_forget(struct value_store *store, uint64_t job);

#endif
