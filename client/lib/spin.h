/* How long a wait polls before it sleeps, unless the program says otherwise. */
#ifndef LIB_SPIN_H
#define LIB_SPIN_H

#include <sched.h>

#define DEFAULT_SPIN_US 250
#define AMPLE_CORES 8
#define AMPLE_SPIN_US 750

/*
 * Waking from sleep adds tens of microseconds, so with cores to spare a wait polls for as long as a
 * few other clients' frames take. On a single core it would only keep the daemon from running.
 */
static inline int default_spin_us(void)
{
    cpu_set_t set;
    const int cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : AMPLE_CORES;
    return cores == 1 ? -1 : cores < AMPLE_CORES ? DEFAULT_SPIN_US : AMPLE_SPIN_US;
}

#endif
