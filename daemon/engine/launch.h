/* Queues the work of a part that has been placed in a slot. Engine thread only. */
#ifndef DAEMON_ENGINE_LAUNCH_H
#define DAEMON_ENGINE_LAUNCH_H

#include "daemon/engine/slot.h"

/* Fills the part's memory with junk, so that tests catch a stage that depends on leftovers. */
void launch_poison(struct slot *slot, int queue);

/* The part's upload or its download. */
void launch_copies(struct slot *slot, int queue, enum direction direction);

/* All of the part's stages, or their first pass if it has passes. */
void launch_stages(struct slot *slot);

/* Once a pass is done: whether there is another, and the call that queues it. */
bool launch_has_more_passes(const struct slot *slot);
void launch_next_pass(struct slot *slot);

#endif
