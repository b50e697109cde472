/* Makes a client's ring and bell, and keeps its buffers and plans. */
#include "daemon/client.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/engine/job.h"
#include "daemon/guard.h"
#include "proto/clock.h"
#include "proto/memfd.h"

static int system_failure(const char *what, int cause, struct error *error)
{
    return fail(error, GPUIMG_ERR_SYSTEM, "gpuimgd cannot %s: %s", what, memfd_strerror(cause));
}

/* The object has a name only for a moment, so nothing stays in /dev/shm whoever dies. */
static int create_ring_memory(size_t bytes, int *fd, struct error *error)
{
    char name[64];
    snprintf(name, sizeof name, "/gpuimg-%d-%" PRIx64, getpid(), clock_now());
    *fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (*fd < 0)
        return system_failure("make a ring in /dev/shm", errno, error);
    shm_unlink(name);
    const int cause = posix_fallocate(*fd, 0, (off_t)bytes);
    return cause ? system_failure("reserve space for a ring in /dev/shm", cause, error) : GPUIMG_OK;
}

static int connect_ring(struct client *client, uint32_t depth, uint64_t features,
                        struct message_fds *fds, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return system_failure("make a socket pair", errno, error);
    client->bell = ends[0];
    fds->fd[1] = ends[1];
    if (create_ring_memory(ring_bytes(depth, features), &fds->fd[0], error) ||
        ring_map(&client->ring, fds->fd[0], depth, features, client->bell, error))
        return error->code;
    return guard_add(client->ring.header, client->ring.shared_bytes, &client->broken, error);
}

int client_create(uint32_t depth, int priority, uint64_t features, struct client **client,
                  struct message_fds *fds, struct error *error)
{
    *client = NULL;
    *fds = NO_FDS;
    struct client *made = calloc(1, sizeof *made);
    if (!made)
        return fail(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for another client");
    made->priority = priority;
    made->bell = -1;
    made->values_file = -1;
    made->drain_limit = UINT64_MAX;
    pthread_mutex_init(&made->lock, NULL);
    made->jobs = calloc(depth, sizeof *made->jobs);

    const int status =
        made->jobs ? connect_ring(made, depth, features, fds, error)
                   : fail(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for another client");
    if (status) {
        message_fds_close(fds);
        client_destroy(made);
    } else {
        *client = made;
    }
    return status;
}

static void destroy_object(enum handle_kind kind, void *object)
{
    if (object && kind == HANDLE_BUFFER)
        buffer_destroy(object);
    else if (object)
        plan_destroy(object);
}

void client_destroy(struct client *client)
{
    for (int kind = 0; kind < HANDLE_KINDS; kind++)
        for (size_t i = 0; i < GPUIMG_MAX_OBJECTS; i++)
            destroy_object(kind, client->handles[kind][i].object);
    if (client->ring.header)
        guard_remove(client->ring.header);
    ring_unmap(&client->ring);
    close_fd(&client->bell);
    close_fd(&(int){client->values_file});
    pthread_mutex_destroy(&client->lock);
    free(client->jobs);
    free(client);
}

static struct handle *handle_at(struct client *client, enum handle_kind kind, uint32_t id)
{
    return id >= 1 && id <= GPUIMG_MAX_OBJECTS ? &client->handles[kind][id - 1] : NULL;
}

struct handle *client_find(struct client *client, enum handle_kind kind, uint32_t id)
{
    struct handle *handle = handle_at(client, kind, id);
    return handle && handle->object ? handle : NULL;
}

int client_set(struct client *client, enum handle_kind kind, uint32_t id, void *object,
               struct error *error)
{
    struct handle *handle = handle_at(client, kind, id);
    void *unwanted = object;
    int status = GPUIMG_OK;
    pthread_mutex_lock(&client->lock);
    if (!handle) {
        status = fail(error, GPUIMG_ERR_PROTOCOL, "%" PRIu32 " is not a valid id", id);
    } else if (handle->jobs) {
        status = fail(error, GPUIMG_ERR_BUSY, "a job still uses that buffer or plan; wait for it");
    } else {
        unwanted = handle->object;
        handle->object = object;
    }
    pthread_mutex_unlock(&client->lock);
    destroy_object(kind, unwanted);
    return status;
}
