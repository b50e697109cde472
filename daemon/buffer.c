/* Maps and page-locks clients' shared memory, and makes and maps their device buffers. */
#include "daemon/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/channel.h"
#include "daemon/guard.h"
#include "proto/memfd.h"

/* Other threads cannot change the address space during a step. */
#define POPULATE_STEP (2 << 20)

int shared_memory_check_kind(int fd, int seals, struct error *error)
{
    /* Only files in memory have seals, even if none is set. */
    const int present = fcntl(fd, F_GET_SEALS);
    if (present < 0)
        return fail(error, GPUIMG_ERR_INVALID,
                    "the descriptor is not shared memory; use shm_open or memfd_create");
    if ((present & seals) != seals)
        return fail(error, GPUIMG_ERR_PROTOCOL, "the shared memory is not sealed");
    return GPUIMG_OK;
}

int shared_memory_check(int fd, uint64_t bytes, int seals, struct error *error)
{
    if (shared_memory_check_kind(fd, seals, error))
        return error->code;
    struct stat file = {0};
    fstat(fd, &file);
    if (!bytes || bytes > (uint64_t)file.st_size)
        return fail(error, GPUIMG_ERR_INVALID,
                    "the shared memory holds %jd bytes, not %" PRIu64 "; size it with ftruncate",
                    (intmax_t)file.st_size, bytes);
    if (bytes > GPUIMG_MAX_BUFFER_BYTES)
        return fail(error, GPUIMG_ERR_LIMIT, "shared memory is limited to %s",
                    size_text(GPUIMG_MAX_BUFFER_BYTES).text);
    return GPUIMG_OK;
}

static uint64_t whole_pages(uint64_t bytes)
{
    return round_up((int64_t)bytes, sysconf(_SC_PAGESIZE));
}

/*
 * Turns a later shortage into an error now. It also spares the driver the page faults, which it
 * would take while holding a lock that every other client's jobs need.
 */
static int populate(void *data, uint64_t bytes, const struct account *account, struct error *error)
{
    for (uint64_t done = 0; done < bytes; done += POPULATE_STEP) {
        if (account_check_wanted(account, error))
            return error->code;
        const uint64_t step = min64((int64_t)(bytes - done), POPULATE_STEP);
        if (madvise((uint8_t *)data + done, step, MADV_POPULATE_WRITE) != 0 && errno != EINVAL)
            return fail(error, GPUIMG_ERR_NO_MEMORY,
                        "too little memory, or space in /dev/shm, for a buffer of %s",
                        size_text(bytes).text);
    }
    return GPUIMG_OK;
}

static int map_and_pin(struct buffer *buffer, int fd, atomic_bool *broken, struct error *error)
{
    const uint64_t bytes = whole_pages(buffer->bytes);
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), *address;
    if (data == MAP_FAILED)
        return fail(error, errno == ENOMEM ? GPUIMG_ERR_NO_MEMORY : GPUIMG_ERR_INVALID,
                    "gpuimgd cannot map the buffer for writing: %s", strerror(errno));
    /* Frames are other people's data, and would make a core dump enormous. */
    madvise(data, bytes, MADV_DONTDUMP);
    if (guard_add(data, bytes, broken, error) || populate(data, bytes, buffer->account, error) ||
        buffer->backend->pin(data, bytes, &address, error)) {
        guard_remove(data);
        munmap(data, bytes);
        return error->code;
    }
    buffer->data = data;
    buffer->address = address;
    return GPUIMG_OK;
}

static enum resource resource_of(const struct buffer *buffer)
{
    return buffer->on_device ? RESOURCE_DEVICE : RESOURCE_PINNED;
}

static uint64_t charge_of(const struct buffer *buffer)
{
    return buffer->on_device ? gpu_memory_bytes(buffer->bytes) : whole_pages(buffer->bytes);
}

/* A copy of `model` that is counted against the quota, and has no memory yet. */
static struct buffer *reserve(struct buffer model, struct error *error)
{
    if (account_take(model.account, resource_of(&model), charge_of(&model), error))
        return NULL;
    struct buffer *buffer = malloc(sizeof *buffer);
    if (buffer) {
        *buffer = model;
    } else {
        account_return(model.account, resource_of(&model), charge_of(&model));
        error_format(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for a buffer");
    }
    return buffer;
}

static int keep_unless_failed(struct buffer **buffer, int status)
{
    if (status) {
        buffer_destroy(*buffer);
        *buffer = NULL;
    }
    return status;
}

int buffer_create(int fd, uint64_t bytes, const struct backend *backend, struct account *account,
                  atomic_bool *broken, struct buffer **buffer, struct error *error)
{
    *buffer = NULL;
    if (shared_memory_check(fd, bytes, 0, error))
        return error->code;
    *buffer =
        reserve((struct buffer){.bytes = bytes, .backend = backend, .account = account}, error);
    if (!*buffer)
        return error->code;
    return keep_unless_failed(buffer, map_and_pin(*buffer, fd, broken, error));
}

/* Where the device is the host, its memory is ordinary shared memory. */
static int share_host_memory(struct buffer *buffer, int *fd, atomic_bool *broken,
                             struct error *error)
{
    if (*fd < 0)
        *fd = memfd_of_size("gpuimg-device-buffer", buffer->bytes);
    if (*fd < 0)
        return fail(error, GPUIMG_ERR_SYSTEM, "gpuimgd cannot make shared memory: %s",
                    memfd_strerror(errno));
    if (shared_memory_check(*fd, buffer->bytes, F_SEAL_SHRINK, error))
        return error_prefix(error, "a device buffer needs the back end that made it");
    return map_and_pin(buffer, *fd, broken, error);
}

int buffer_create_on_device(int *fd, uint64_t bytes, const struct backend *backend,
                            struct account *account, atomic_bool *broken, struct buffer **buffer,
                            struct gpu_id *id, struct error *error)
{
    *buffer = NULL;
    if (!bytes || bytes > GPUIMG_MAX_BUFFER_BYTES)
        return fail(error, GPUIMG_ERR_LIMIT, "a device buffer has from 1 byte to %s",
                    size_text(GPUIMG_MAX_BUFFER_BYTES).text);
    *buffer = reserve(
        (struct buffer){.bytes = bytes, .on_device = true, .backend = backend, .account = account},
        error);
    if (!*buffer)
        return error->code;
    if (backend->is_host)
        return keep_unless_failed(buffer, share_host_memory(*buffer, fd, broken, error));
    void *address = NULL;
    const int status = backend->share(fd, bytes, &address, id, error);
    (*buffer)->address = status ? NULL : address;
    return keep_unless_failed(buffer, status);
}

void buffer_destroy(struct buffer *buffer)
{
    channel_destroy(buffer->channel);
    if (buffer->data) {
        buffer->backend->unpin(buffer->data);
        guard_remove(buffer->data);
        munmap(buffer->data, whole_pages(buffer->bytes));
    } else if (buffer->address) {
        buffer->backend->unshare(buffer->address, buffer->bytes);
    }
    account_return(buffer->account, resource_of(buffer), charge_of(buffer));
    free(buffer);
}
