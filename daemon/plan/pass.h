/* Cuts a long stage into passes, between which other jobs and cancellation get a turn. */
#ifndef DAEMON_PLAN_PASS_H
#define DAEMON_PLAN_PASS_H

#include "daemon/plan/place.h"

/*
 * Turns all that a node works on into what its pass number `pass` does. Returns how many passes the
 * node has in this part.
 */
int64_t pass_select(const struct plan *plan, const struct placement *placement,
                    const struct node *node, int64_t pass, struct stage_io *io);

#endif
