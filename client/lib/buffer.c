/* Buffers: shared memory that the device reads and writes, and memory on the device itself. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/client.h"
#include "client/lib/descriptors.h"
#include "client/lib/memory.h"
#include "driver/gpu_memory.h"

static int check_size(uint64_t bytes)
{
    if (!bytes)
        return api_fail(GPUIMG_ERR_INVALID, "a buffer needs at least 1 byte");
    if (bytes > GPUIMG_MAX_BUFFER_BYTES)
        return api_fail(GPUIMG_ERR_LIMIT, "a buffer of %s is over the limit of %s",
                        size_text(bytes).text, size_text(GPUIMG_MAX_BUFFER_BYTES).text);
    return GPUIMG_OK;
}

static void unmap(gpuimg_buffer *buffer)
{
    if (buffer->data && buffer->device == GPUIMG_HOST) {
        munmap(buffer->data, buffer->object.bytes);
    } else if (buffer->data && !buffer->object.client->forked) {
        gpu_finish(buffer->device);
        gpu_memory_unmap(buffer->device, buffer->data, buffer->object.bytes);
    }
}

/* Takes over `fd`, even when it fails. Without one, the daemon makes a device buffer. */
static int adopt(gpuimg_client *client, int fd, uint64_t bytes, gpuimg_buffer **buffer)
{
    gpuimg_buffer *made = calloc(1, sizeof *made);
    if (!made) {
        close_fd(&fd);
        return api_fail(GPUIMG_ERR_NO_MEMORY, "no memory for a buffer");
    }
    made->object = (struct object){
        .client = client, .kind = OBJECT_BUFFER, .fd = fd, .bytes = bytes, .on_device = fd < 0};
    made->device = GPUIMG_HOST;
    int status = fd < 0 ? GPUIMG_OK : memory_map(fd, bytes, &made->data);
    if (!status)
        status = object_add(&made->object);
    if (status) {
        unmap(made);
        close_fd(&made->object.fd);
        free(made);
        return status;
    }
    *buffer = made;
    return GPUIMG_OK;
}

int gpuimg_buffer_create(gpuimg_client *client, uint64_t bytes, gpuimg_buffer **buffer)
{
    if (!buffer)
        return api_null_argument();
    *buffer = NULL;
    int fd = -1;
    if (client_check(client) || check_size(bytes) || memory_create("gpuimg-buffer", bytes, &fd)) {
        close_fd(&fd);
        return last_error()->code;
    }
    return adopt(client, fd, bytes, buffer);
}

int gpuimg_buffer_import(gpuimg_client *client, int fd, uint64_t bytes, gpuimg_buffer **buffer)
{
    if (!buffer)
        return api_null_argument();
    *buffer = NULL;
    struct stat file;
    if (fstat(fd, &file) != 0)
        return api_fail_errno("cannot import the descriptor");
    if (!bytes)
        bytes = (uint64_t)file.st_size;
    if (client_check(client) || check_size(bytes))
        return last_error()->code;
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0)
        return api_fail_errno("cannot import the descriptor");
    return adopt(client, copy, bytes, buffer);
}

int gpuimg_buffer_create_device(gpuimg_client *client, uint64_t bytes, gpuimg_buffer **buffer)
{
    if (!buffer)
        return api_null_argument();
    *buffer = NULL;
    if (client_check(client) || check_size(bytes))
        return last_error()->code;
    return adopt(client, -1, bytes, buffer);
}

static int map_device_buffer(gpuimg_buffer *buffer)
{
    static const struct gpu_id host;
    const struct object *object = &buffer->object;
    if (memcmp(&buffer->gpu, &host, sizeof host) == 0)
        return memory_map(object->fd, object->bytes, &buffer->data);
    standard_streams_reserve(); /* the driver opens its devices */
    int status = gpu_find(&buffer->gpu, &buffer->device, last_error());
    if (!status)
        status =
            gpu_memory_map(buffer->device, object->fd, object->bytes, &buffer->data, last_error());
    standard_streams_restore();
    return status;
}

int gpuimg_buffer_map(gpuimg_buffer *buffer, struct gpuimg_mapping *mapping)
{
    if (!buffer)
        return api_null_argument();
    gpuimg_client *client = buffer->object.client;
    if (client_check(client) || struct_check(mapping, "gpuimg_mapping"))
        return last_error()->code;
    if (buffer->object.is_channel)
        return api_fail(GPUIMG_ERR_INVALID, "a channel cannot be mapped; subscribe to read it");
    pthread_mutex_lock(&client->mapping);
    const int status = buffer->data ? GPUIMG_OK : map_device_buffer(buffer);
    const struct gpuimg_mapping found = {sizeof found, buffer->data, buffer->device, 0};
    pthread_mutex_unlock(&client->mapping);
    if (!status)
        struct_write(mapping, &found, sizeof found);
    return status;
}

void *gpuimg_buffer_data(const gpuimg_buffer *buffer)
{
    return buffer && !buffer->object.on_device ? buffer->data : NULL;
}

uint64_t gpuimg_buffer_bytes(const gpuimg_buffer *buffer)
{
    return buffer ? buffer->object.bytes : 0;
}

void gpuimg_buffer_destroy(gpuimg_buffer *buffer)
{
    if (!buffer)
        return;
    object_await_jobs(&buffer->object);
    unmap(buffer);
    object_release(&buffer->object, true);
}

void gpuimg_buffer_release(gpuimg_buffer *buffer)
{
    if (!buffer)
        return;
    unmap(buffer);
    object_release(&buffer->object, false);
}
