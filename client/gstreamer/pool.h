/* The buffer pool that `gpuimg` offers upstream, so that frames start out in shared memory. */
#ifndef GSTREAMER_POOL_H
#define GSTREAMER_POOL_H

#include "store.h"

/* Adds a pool over `store` to an allocation query, whose frames are `bytes` long. */
void pool_propose(GstQuery *query, struct store *store, gsize bytes);

#endif
