/* Pairs one input's frames with the rows of the --value files, and refuses counts that differ. */
#ifndef CTL_SUBMIT_PAIRING_H
#define CTL_SUBMIT_PAIRING_H

#include "client/ctl/submit/submit.h"

struct pairing {
    const struct task *task;
    const struct reader *reader;
    struct values values;        /* the request's, with the rows that are for this input */
    const struct value *counted; /* the request's first value with several rows, or NULL */
    uint64_t frames;             /* that the rows are for; LENGTH_UNKNOWN if they suit any number */
    bool may_repeat;             /* if the input has just one frame, that is used for every row */
};

/* Once the plan is made. Fails if the input's length is known, and does not suit the rows. */
int pairing_make(struct pairing *pairing, const struct task *task, const struct reader *reader,
                 struct problem *problem);

/* Whether it is known from the start that one frame is used several times. */
bool pairing_repeats(const struct pairing *pairing);

/* How many frames go through the chain, or LENGTH_UNKNOWN. */
uint64_t pairing_length(const struct pairing *pairing);

/* Once reading has stopped, and `submitted` frames have gone through: whether the rows matched. */
int pairing_check_end(const struct pairing *pairing, uint64_t submitted, struct problem *problem);

#endif
