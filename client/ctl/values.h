/* The numbers that --value gives for a chain's `$name`s, from the command line to each job. */
#ifndef CTL_VALUES_H
#define CTL_VALUES_H

#include "client/ctl/chain.h"

struct value {
    const char *name;
    const char *given; /* what follows the = : numbers, or @FILE */
    uint64_t width;    /* the numbers in a row */
    uint64_t rows;
    double *numbers;
    uint64_t group; /* the frames that share a row; see values_bind() */
};

/* A copy shares the numbers of the original. */
struct values {
    size_t count;
    struct value list[GPUIMG_MAX_VALUES];
};

#define VALUES_HELP                                                                   \
    "      --value NAME=X    the number for $NAME in the chain; a matrix, as in\n"    \
    "                        m=1,0,5,0,1,0; or @FILE, text or .npy, with a row for\n" \
    "                        each frame\n"

/* ---- values.c: the command line. Wrong usage exits. ---- */

/* Takes the argument of one --value, which it keeps and changes. */
void values_add(struct values *values, char *argument);

/* Before the chain is parsed: notices that the shell has replaced its `$name`s. */
void values_check_quoting(const struct values *values, const char *text);

/* Requires a --value for each of the chain's names. */
void values_check_complete(const struct values *values, const struct chain *chain);

/* Gets the numbers. `decimal` is as in read_options. Call values_free() even after a failure. */
int values_load(struct values *values, const struct chain *chain, char decimal,
                struct problem *problem);
void values_free(struct values *values);

/* The value of this name, or NULL. */
const struct value *values_find(const struct values *values, const char *name);

/* ---- values_file.c ---- */

/* Sets `rows` and `numbers` from a file, for a value whose name and width are known. */
int value_read_file(struct value *value, const char *path, char decimal, struct problem *problem);

/* ---- values_job.c ---- */

/* Sets each `group`. Refuses several rows for a name that comes after all frames are combined. */
int values_bind(struct values *values, const gpuimg_plan *plan, struct problem *problem);

/* The numbers of one row of every value, in bytes. */
uint64_t values_row_bytes(const struct values *values);

/* As chain_op_number(), but an argument that varies has its number for this frame. */
double values_op_number(const struct values *values, uint64_t frame,
                        const struct gpuimg_operation *op, const char *argument);

/* Room for what one job at a time points to. */
struct job_values {
    const struct values *values;
    struct gpuimg_value list[GPUIMG_MAX_VALUES];
    double *numbers;
};

/* For jobs of up to `frames` frames. */
int job_values_init(struct job_values *room, const struct values *values, uint64_t frames,
                    struct problem *problem);
void job_values_free(struct job_values *room);

/*
 * Gives a job the rows for `frames` frames from `first` on. If `order` is set, those are its
 * entries from `first` on. After a value's last row comes its first again.
 */
void job_values_select(struct job_values *room, uint64_t first, uint64_t frames,
                       const uint64_t *order, struct gpuimg_job *job);

#endif
