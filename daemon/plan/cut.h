/* Chooses the size of a job's parts. */
#ifndef DAEMON_PLAN_CUT_H
#define DAEMON_PLAN_CUT_H

#include "daemon/plan/place.h"

/* Sets the plan's cuts for frames that cross the link, or refuses a plan that cannot fit a slot. */
int cut_plan(struct plan *plan, struct error *error);

/* The cut for a job that has some of its frames on the device, where much more fits in a part. */
struct cut cut_on_device(const struct plan *plan, const struct job_memory *memory, int64_t frames);

/* How long a part keeps the device busy, where 1 is as long as a part should take at most. */
double cut_device_time(const struct plan *plan, const struct placement *placement);

#endif
