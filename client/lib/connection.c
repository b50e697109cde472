/* Connects to the daemon and exchanges control messages with it. */
#include "client/lib/connection.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "client/lib/descriptors.h"
#include "client/lib/fork.h"
#include "proto/clock.h"

uint64_t deadline_from(uint64_t start, int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : start + (uint64_t)timeout_ms * NS_PER_MS;
}

uint64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : deadline_from(clock_now(), timeout_ms);
}

int connection_timed_out(struct error *error)
{
    return fail(error, GPUIMG_ERR_TIMEOUT,
                "gpuimgd did not answer in time; it may be stopped or overloaded");
}

static int connect_failed(const char *path, int cause, struct error *error)
{
    switch (cause) {
    case EACCES:
    case EPERM:
        return fail(error, GPUIMG_ERR_DENIED,
                    "no permission to connect to %s; join the group that owns the socket "
                    "(usually gpuimg) and log in again",
                    path);
    case EAGAIN:
        return fail(error, GPUIMG_ERR_BUSY, "gpuimgd at %s is not accepting connections", path);
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return fail(error, GPUIMG_ERR_SYSTEM, "cannot open a socket: %s%s", strerror(cause),
                    cause == EMFILE ? "; raise the limit with ulimit -n" : "");
    default:
        return fail(error, GPUIMG_ERR_NO_DAEMON,
                    "no daemon answers at %s (%s); start gpuimgd, or name its socket in "
                    "GPUIMG_SOCKET",
                    path, strerror(cause));
    }
}

int connection_send(struct connection *connection, const struct request *request,
                    struct message_fds fds, struct error *error)
{
    struct request stamped = *request;
    stamped.magic = PROTOCOL_MAGIC;
    stamped.version = PROTOCOL_VERSION;
    stamped.serial = connection->serial % UINT32_MAX + 1;
    const int cause = -message_send(connection->control, &stamped, sizeof stamped, fds);
    /* After a hang-up there may still be a reply that says why. */
    if (cause && cause != EPIPE && cause != ECONNRESET)
        return fail(error, GPUIMG_ERR_SYSTEM, "cannot send to gpuimgd: %s", strerror(cause));
    connection->serial = stamped.serial;
    connection->unanswered++;
    return GPUIMG_OK;
}

bool socket_await(int fd, short events, uint64_t deadline)
{
    for (;;) {
        const uint64_t now = clock_now();
        const struct timespec left = clock_timespec(deadline > now ? deadline - now : 0);
        struct pollfd item = {.fd = fd, .events = events};
        const int ready = ppoll(&item, 1, deadline == NEVER ? NULL : &left, NULL);
        if (ready >= 0 || errno != EINTR)
            return ready != 0;
    }
}

static int receive_held(struct connection *connection, struct reply *reply, struct message_fds *fds,
                        struct error *error)
{
    ssize_t length;
    /* The kernel reports a reset once, ahead of the messages sent before it, so read again. */
    do
        length = message_receive(connection->control, reply, sizeof *reply, fds);
    while (length == -EINTR || length == -ECONNRESET);
    if (length == -EAGAIN)
        return connection_timed_out(error);
    if (length <= 0 && length != -EMFILE)
        return fail(error, GPUIMG_ERR_DISCONNECTED, "gpuimgd closed the connection; see its log");
    if (connection->unanswered)
        connection->unanswered--;
    if (length == -EMFILE)
        return fail(error, GPUIMG_ERR_SYSTEM, "too many open files; raise ulimit -n");
    if (reply->magic != PROTOCOL_MAGIC)
        return fail(error, GPUIMG_ERR_PROTOCOL, "the program on that socket is not gpuimgd");
    if (!reply->error.code)
        return GPUIMG_OK;
    return fail(error, reply->error.code, "%.*s", ERROR_MESSAGE_SIZE - 1, reply->error.message);
}

int connection_receive(struct connection *connection, struct reply *reply, struct message_fds *fds,
                       struct error *error)
{
    standard_streams_reserve();
    fork_hold();
    const int status = receive_held(connection, reply, fds, error);
    fork_release();
    standard_streams_restore();
    return status;
}

int connection_open(struct connection *connection, const struct address *address,
                    const struct request *hello, struct error *error)
{
    standard_streams_reserve();
    fork_hold();
    connection->control = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int cause = errno;
    fork_release();
    if (connection->control >= 0)
        cause = address_connect(address, connection->control);
    standard_streams_restore();
    if (connection->control < 0 || cause)
        return connect_failed(address->given, cause, error);
    struct request greeting = *hello;
    if (hello->type == REQUEST_HELLO)
        greeting.features = features_known();
    return connection_send(connection, &greeting, NO_FDS, error);
}

int connection_attach(struct connection *connection, uint32_t depth, uint64_t deadline,
                      struct error *error)
{
    if (!socket_await(connection->control, POLLIN, deadline))
        return connection_timed_out(error);
    struct reply reply;
    struct message_fds fds;
    standard_streams_reserve();
    fork_hold();
    int status = receive_held(connection, &reply, &fds, error);
    if (!status) {
        connection->load = reply.load;
        connection->features = reply.features;
        connection->bell = fds.fd[1];
        fds.fd[1] = -1;
        status =
            ring_map(&connection->ring, fds.fd[0], depth, reply.features, connection->bell, error);
    }
    message_fds_close(&fds);
    fork_release();
    standard_streams_restore();
    return status;
}

bool connection_has_hung_up(const struct connection *connection)
{
    struct pollfd item = {.fd = connection->bell, .events = POLLRDHUP};
    return poll(&item, 1, 0) > 0;
}

void connection_close_held(struct connection *connection)
{
    ring_unmap(&connection->ring);
    close_fd(&connection->bell);
    close_fd(&connection->control);
    connection->unanswered = 0;
}

void connection_close(struct connection *connection)
{
    fork_hold();
    connection_close_held(connection);
    fork_release();
}
