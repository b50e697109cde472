/*
 * The quickest route for one large frame on an idle device depends on the machine, the chain and
 * how long the device has rested. So a plan's first such jobs try each route in turn, and later
 * ones take the one that is quickest at present.
 */
#ifndef DAEMON_PLAN_TRIALS_H
#define DAEMON_PLAN_TRIALS_H

#include <stdint.h>

/* How a job's frames cross the link. Every route gives the same bits. */
enum route {
    ROUTE_COPY,   /* they are copied to and from a slot */
    ROUTE_DIRECT, /* one-touch stages read and write the client's memory */
    ROUTE_BANDS,  /* they are copied in a few bands, so that one goes up while another comes down */
    ROUTES,
};

/* All zero is the start. */
struct trials {
    int runs[ROUTES]; /* up to the number that a trial takes */
    double expected_ns[ROUTES];
};

/* The route for the next job. `open` has a bit for each route that the job could take. */
enum route trials_choose(const struct trials *trials, unsigned open);

void trials_record(struct trials *trials, enum route route, uint64_t ns);

#endif
