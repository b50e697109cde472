/*
 * Shared memory of one size, lent out as GstMemory.
 *
 * Making a gpuimg buffer is slow, so it comes back here when its GstMemory is freed, whichever
 * GstBuffer held it last. That may be long after the element has gone. Any thread may call.
 */
#ifndef GSTREAMER_STORE_H
#define GSTREAMER_STORE_H

#include "plugin.h"

/* A client that is let go with the last of its users. */
struct connection {
    gpuimg_client *client;
};

struct connection *connection_open(const struct gpuimg_options *options, GError **error);
void connection_unref(struct connection *connection);

struct store;

struct store *store_create(struct connection *connection, gsize bytes);
struct store *store_ref(struct store *store);
void store_unref(struct store *store);

/* Frees the spare memory, and from now on whatever comes back; then unrefs. Accepts NULL. */
void store_close(struct store *store);

GstMemory *store_lend(struct store *store, GError **error);

/*
 * Whether so much is lent that other elements should get ordinary memory. Shared memory is
 * page-locked and takes a descriptor, while a queue may keep any number of frames.
 */
bool store_is_strained(struct store *store);

/* Where `memory` starts, if it was lent by any store of the same connection. Else no buffer. */
struct gpuimg_place store_find(const struct store *store, GstMemory *memory);

#endif
