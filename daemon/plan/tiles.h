/* Searches for tiles that fit a slot and move few more bytes than the whole frame would. */
#ifndef DAEMON_PLAN_TILES_H
#define DAEMON_PLAN_TILES_H

#include "daemon/plan/place.h"

/*
 * The work that all of a plan's searches may take, which is about a second. It is counted and not
 * timed, so that a plan which was accepted once is accepted again on a busy machine.
 */
#define TILE_SEARCH_BUDGET 1.5e9

/* The first stage that needs whole frames, or NULL. */
const struct stage *untileable_stage(const struct graph *graph);

/* Sets the plan's cut, or returns false. `*budget` is negative once it has run out. */
bool tiles_choose(struct plan *plan, double *budget);

/* Sets the plan's bands, if its frames are large enough for them. */
void tiles_choose_bands(struct plan *plan, double *budget);

#endif
