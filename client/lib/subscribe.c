/* Asks a daemon for a channel's memory, on a connection that lasts for that one request. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "client/lib/api.h"
#include "client/lib/connection.h"
#include "client/lib/instance.h"
#include "client/lib/spin.h"
#include "client/lib/subscriber.h"
#include "proto/clock.h"

#define RETRY_NS (20 * NS_PER_MS)

struct inquiry {
    struct request request;
    int timeout_ms;
    int fd; /* the answer */
};

static int receive_memory(struct connection *connection, uint64_t deadline, int *fd,
                          struct error *error)
{
    if (!socket_await(connection->control, POLLIN, deadline))
        return connection_timed_out(error);
    struct reply reply;
    struct message_fds fds;
    const int status = connection_receive(connection, &reply, &fds, error);
    if (!status) {
        *fd = fds.fd[0];
        fds.fd[0] = -1;
    }
    message_fds_close(&fds);
    /* There was no hello to learn the features from. An older daemon refuses in one of two ways. */
    if ((status == GPUIMG_ERR_REFUSED || status == GPUIMG_ERR_PROTOCOL) && reply.error.code &&
        reply.magic == PROTOCOL_MAGIC)
        return features_check(FEATURE_CHANNELS, 0, error);
    return status;
}

static int ask(const struct address *address, void *context, struct error *error)
{
    struct inquiry *inquiry = context;
    struct connection connection = CONNECTION_CLOSED;
    int status = connection_open(&connection, address, &inquiry->request, error);
    if (!status)
        status =
            receive_memory(&connection, deadline_after(inquiry->timeout_ms), &inquiry->fd, error);
    connection_close(&connection);
    return status;
}

static bool may_yet_appear(int status)
{
    return status == GPUIMG_ERR_NO_CHANNEL || status == GPUIMG_ERR_NO_DAEMON ||
           status == GPUIMG_ERR_DISCONNECTED || status == GPUIMG_ERR_BUSY;
}

static int find_memory(const struct gpuimg_subscriber_options *options, int *fd)
{
    struct inquiry inquiry = {
        .request = {.type = REQUEST_SUBSCRIBE, .features = FEATURE_CHANNELS},
        .timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS,
        .fd = -1,
    };
    snprintf(inquiry.request.name, sizeof inquiry.request.name, "%s", options->name);
    const uint64_t deadline = deadline_after(options->wait_ms);
    struct error error;
    while (instance_ask(options->socket, ask, &inquiry, &error)) {
        if (!may_yet_appear(error.code) || clock_now() >= deadline)
            return api_fail(error.code, "%s", error.message);
        socket_await(-1, 0, earlier(clock_now() + RETRY_NS, deadline));
    }
    *fd = inquiry.fd;
    return GPUIMG_OK;
}

static int map_memory(gpuimg_subscriber *subscriber)
{
    if (channel_inspect(subscriber->fd, &subscriber->format, &subscriber->sizes, last_error()))
        return error_prefix(last_error(), subscriber->name);
    void *memory = mmap(NULL, subscriber->sizes.bytes, PROT_READ, MAP_SHARED, subscriber->fd, 0);
    if (memory == MAP_FAILED)
        return api_fail_errno("cannot map the channel");
    subscriber->header = memory;
    return GPUIMG_OK;
}

int gpuimg_subscribe(const struct gpuimg_subscriber_options *options,
                     gpuimg_subscriber **subscriber)
{
    if (!subscriber)
        return api_null_argument();
    *subscriber = NULL;
    struct gpuimg_subscriber_options chosen;
    if (struct_read(&chosen, sizeof chosen, options, "gpuimg_subscriber_options") ||
        channel_check_name(chosen.name, last_error()))
        return last_error()->code;
    if (chosen.reserved || chosen.flags & ~(uint64_t)GPUIMG_SUBSCRIBER_LATEST)
        return api_fail(GPUIMG_ERR_INVALID,
                        "the options set a flag or field that libgpuimg %s does not know",
                        GPUIMG_VERSION);

    gpuimg_subscriber *made = calloc(1, sizeof *made);
    if (!made)
        return api_fail(GPUIMG_ERR_NO_MEMORY, "no memory for a subscriber");
    snprintf(made->name, sizeof made->name, "%s", chosen.name);
    made->latest = chosen.flags & GPUIMG_SUBSCRIBER_LATEST;
    const int spin_us = chosen.spin_us ? chosen.spin_us : default_spin_us();
    made->spin_ns = spin_us > 0 ? spin_us * NS_PER_US : 0;
    made->always_spins = chosen.spin_us > 0;
    made->fd = -1;
    const uint64_t since = clock_now();
    if (find_memory(&chosen, &made->fd) || map_memory(made)) {
        gpuimg_unsubscribe(made);
        return last_error()->code;
    }
    subscriber_start(made, since);
    *subscriber = made;
    return GPUIMG_OK;
}

void gpuimg_unsubscribe(gpuimg_subscriber *subscriber)
{
    if (!subscriber)
        return;
    if (subscriber->header)
        munmap(subscriber->header, subscriber->sizes.bytes);
    close_fd(&subscriber->fd);
    free(subscriber);
}
