/* Keeps an estimate of each route's time: at first the best of a few, and then a running mean. */
#include "daemon/plan/trials.h"

#include <math.h>

#define TRIALS_PER_ROUTE 4

/* A job moves its route's estimate by this share of the difference. One slow job counts little. */
#define NEW_TIME_WEIGHT 0.125
#define SLOWEST_CREDIBLE 1.25

/* The other routes' estimates shrink by this much with each job, so each gets another try. */
#define FORGETTING (1.0 / 8192)

enum route trials_choose(const struct trials *trials, unsigned open)
{
    enum route quickest = ROUTE_COPY, least_tried = ROUTE_COPY;
    for (enum route route = ROUTE_COPY + 1; route < ROUTES; route++) {
        if (!(open >> route & 1))
            continue;
        if (trials->expected_ns[route] < trials->expected_ns[quickest])
            quickest = route;
        if (trials->runs[route] < trials->runs[least_tried])
            least_tried = route;
    }
    return trials->runs[least_tried] < TRIALS_PER_ROUTE ? least_tried : quickest;
}

void trials_record(struct trials *trials, enum route route, uint64_t ns)
{
    double *expected = &trials->expected_ns[route];
    if (trials->runs[route] < TRIALS_PER_ROUTE) {
        *expected = trials->runs[route]++ ? fmin(*expected, (double)ns) : (double)ns;
        return;
    }
    *expected += NEW_TIME_WEIGHT * (fmin((double)ns, SLOWEST_CREDIBLE * *expected) - *expected);
    for (enum route other = ROUTE_COPY; other < ROUTES; other++)
        trials->expected_ns[other] *= other == route ? 1 : 1 - FORGETTING;
}
