/* Counts the points that could not be transformed, and looks for the reason. */
#ifndef CTL_SUBMIT_TALLY_H
#define CTL_SUBMIT_TALLY_H

#include "client/ctl/submit/submit.h"

enum { MAX_POINT_WIDTH = 3, TALLY_SAMPLES = 64 };

struct tally {
    const struct session *session;
    uint64_t points, failed;
    unsigned kept; /* the first few that failed, as they came in */
    double samples[TALLY_SAMPLES][MAX_POINT_WIDTH];
    unsigned tried, cured; /* of those, with x and y swapped */
};

/* Whether the session's plan turns unpadded rows of points into rows of the same width. */
bool tally_applies(const struct task *task);

/* Looks at the first `points` rows of a finished batch. */
void tally_add(struct tally *tally, const struct batch *batch, uint64_t points);

/* If points failed, says how many, and whether swapping their axes would help. */
void tally_report(struct tally *tally, const struct task *task);

#endif
