/* Gets a part ready in its slot, before anything is queued. Engine thread only. */
#ifndef DAEMON_ENGINE_PREPARE_H
#define DAEMON_ENGINE_PREPARE_H

#include "daemon/engine/slot.h"

/* Binds the part's values and sets its placement. If the values are bad, fails the job instead. */
bool prepare_part(struct slot *slot);

#endif
