/* A client's buffer, made ready for the device once. Any thread may call these. */
#ifndef DAEMON_BUFFER_H
#define DAEMON_BUFFER_H

#include <stdatomic.h>

#include "daemon/backend/backend.h"
#include "daemon/quota.h"

struct channel;

struct buffer {
    uint8_t *data;    /* where the daemon sees it; NULL for a GPU's memory */
    uint8_t *address; /* where the device sees it */
    uint64_t bytes;
    bool on_device;
    const struct backend *backend;
    struct account *account;
    struct channel *channel; /* its name, if it has one, which is destroyed with it */
};

/* `*broken` is set if the client is later found to have truncated the memory. */
int buffer_create(int fd, uint64_t bytes, const struct backend *backend, struct account *account,
                  atomic_bool *broken, struct buffer **buffer, struct error *error);

/*
 * Takes back the device memory that `*fd` holds. If that is negative, makes zeroed memory and sets
 * it. The caller closes `*fd` in every case. `id` says where the memory lies.
 */
int buffer_create_on_device(int *fd, uint64_t bytes, const struct backend *backend,
                            struct account *account, atomic_bool *broken, struct buffer **buffer,
                            struct gpu_id *id, struct error *error);

void buffer_destroy(struct buffer *buffer);

/*
 * Checks that a descriptor is shared memory with these seals. Any other kind of file could make the
 * daemon wait on a disk, or on the client itself. The second also checks that it has `bytes`.
 */
int shared_memory_check_kind(int fd, int seals, struct error *error);
int shared_memory_check(int fd, uint64_t bytes, int seals, struct error *error);

#endif
