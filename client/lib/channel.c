/* Makes and ends channels. publish.c puts the frames in them. */
#include "client/lib/channel.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "client/lib/descriptors.h"
#include "client/lib/memory.h"
#include "proto/clock.h"

#define DEFAULT_RING_BYTES (UINT64_C(256) << 20)
#define FEWEST_DEFAULT_FRAMES 4
#define MOST_DEFAULT_FRAMES 1024

static int choose_format(const struct plan_summary *plan,
                         const struct gpuimg_channel_options *options,
                         struct channel_format *format, struct channel_sizes *sizes)
{
    if (options->flags & ~(uint64_t)GPUIMG_CHANNEL_PUBLIC)
        return api_fail(GPUIMG_ERR_INVALID,
                        "the channel has a flag that libgpuimg %s does not know; upgrade it",
                        GPUIMG_VERSION);
    if (options->output >= plan->output_count)
        return api_fail(GPUIMG_ERR_INVALID,
                        "there is no output %u; the plan has %u, counted from 0", options->output,
                        plan->output_count);
    const struct layout *layout = &plan->outputs[options->output].layout;
    const uint64_t chunk = place_chunk_stride(plan, PLACE_OUTPUT + (int)options->output);
    const uint64_t fitting = DEFAULT_RING_BYTES / (chunk ? chunk : layout->frame_stride);
    *format = (struct channel_format){
        .magic = CHANNEL_MAGIC,
        .version = CHANNEL_VERSION,
        .frames = options->frames
                      ? options->frames
                      : later(FEWEST_DEFAULT_FRAMES, earlier(fitting, MOST_DEFAULT_FRAMES)),
        .compressed = chunk != 0,
        .layout = *layout,
        .created = clock_now(),
    };
    return channel_measure(format, sizes, last_error());
}

/* Opens the memory twice more. Unlike copies of a descriptor, each has its own rights and locks. */
static int open_again(struct channel *channel)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", channel->buffer.object.fd);
    standard_streams_reserve();
    channel->read_only = open(path, O_RDONLY | O_CLOEXEC);
    const bool opened = channel->read_only >= 0 && parent_fd_open(&channel->life, path, O_RDWR);
    standard_streams_restore();
    return opened ? GPUIMG_OK : api_fail_errno("cannot open the channel's memory through /proc");
}

static int make_memory(struct channel *channel)
{
    int *fd = &channel->buffer.object.fd;
    void *header;
    if (memory_create("gpuimg-channel", channel->sizes.bytes, fd) || open_again(channel) ||
        memory_map(*fd, channel->sizes.first_place, &header))
        return last_error()->code;
    channel->header = header;
    channel->header->format = channel->format;
    /* A memfd's mode lets anyone write it, so a subscriber could open it again as we just did. */
    if (fchmod(*fd, S_IRUSR) != 0 || !channel_set_alive(channel->life.fd, true))
        return api_fail_errno("cannot protect the channel's memory");
    return GPUIMG_OK;
}

int gpuimg_channel_create(gpuimg_plan *plan, const struct gpuimg_channel_options *options,
                          gpuimg_buffer **channel)
{
    if (channel)
        *channel = NULL;
    if (!plan || !channel)
        return api_null_argument();
    struct gpuimg_channel_options chosen;
    struct channel_format format;
    struct channel_sizes sizes;
    if (client_check(plan->object.client) ||
        struct_read(&chosen, sizeof chosen, options, "gpuimg_channel_options") ||
        channel_check_name(chosen.name, last_error()) ||
        choose_format(&plan->summary, &chosen, &format, &sizes))
        return last_error()->code;

    struct channel *made = calloc(1, sizeof *made + format.frames * sizeof *made->occupants);
    if (!made)
        return api_fail(GPUIMG_ERR_NO_MEMORY, "no memory for a channel");
    made->buffer.object = (struct object){.client = plan->object.client,
                                          .kind = OBJECT_BUFFER,
                                          .fd = -1,
                                          .bytes = sizes.bytes,
                                          .is_channel = true};
    snprintf(made->name, sizeof made->name, "%s", chosen.name);
    made->is_public = chosen.flags & GPUIMG_CHANNEL_PUBLIC;
    made->format = format;
    made->sizes = sizes;
    made->read_only = made->life.fd = -1;
    if (make_memory(made) || object_add(&made->buffer.object)) {
        channel_close(made);
        close_fd(&made->buffer.object.fd);
        free(made);
        return last_error()->code;
    }
    *channel = &made->buffer;
    return GPUIMG_OK;
}

int channel_send(const struct channel *channel, struct error *error)
{
    const struct object *object = &channel->buffer.object;
    struct connection *connection = &object->client->connection;
    const bool restored = object->client->state == STATE_RESTORING;
    struct request request = {.type = REQUEST_BUFFER_ADD, .id = object->id, .bytes = object->bytes};
    struct message_fds fds = {{object->fd, -1}};
    /* With an older daemon the channel loses its name, but keeps its jobs and its subscribers. */
    if (restored && !(connection->features & FEATURE_CHANNELS))
        return connection_send(connection, &request, fds, error);

    if (features_check(FEATURE_CHANNELS, connection->features, error))
        return error->code;
    request.type = REQUEST_CHANNEL_ADD;
    request.features = FEATURE_CHANNELS;
    request.flags = (channel->is_public ? CHANNEL_PUBLIC : 0) | (restored ? CHANNEL_RESTORED : 0);
    snprintf(request.name, sizeof request.name, "%s", channel->name);
    fds.fd[1] = channel->read_only;
    return connection_send(connection, &request, fds, error);
}

void channel_end(struct channel *channel)
{
    if (channel->ended || !channel->header)
        return;
    channel->ended = true;
    /*
     * Release: whoever sees this also sees the last frames. It comes before the lock goes, so an
     * end is never taken for a death.
     */
    atomic_store_explicit(&channel->header->ended, 1, memory_order_release);
    channel_set_alive(channel->life.fd, false);
    channel_announce(channel->header);
}

void channel_close(struct channel *channel)
{
    if (!channel->buffer.object.client->forked)
        channel_end(channel);
    if (channel->header)
        munmap(channel->header, channel->sizes.first_place);
    close_fd(&channel->read_only);
    parent_fd_close(&channel->life);
}

int channel_export(const struct channel_format *format, const struct channel_sizes *sizes,
                   uint64_t published, struct gpuimg_channel_info *info)
{
    const struct gpuimg_channel_info found = {sizeof found, format->frames, format->compressed,
                                              sizes->frame_bytes, published};
    const int status = struct_check(info, "gpuimg_channel_info");
    if (!status)
        struct_write(info, &found, sizeof found);
    return status;
}

int gpuimg_channel_describe(const gpuimg_buffer *channel, struct gpuimg_channel_info *info)
{
    if (!channel)
        return api_null_argument();
    gpuimg_client *client = channel->object.client;
    if (client_check(client))
        return last_error()->code;
    const struct channel *ours = channel_of(&channel->object);
    if (!ours)
        return api_fail(GPUIMG_ERR_INVALID, "the buffer is not a channel");
    pthread_mutex_lock(&client->lock);
    const uint64_t published = ours->published;
    pthread_mutex_unlock(&client->lock);
    return channel_export(&ours->format, &ours->sizes, published, info);
}
