/* Connects to the daemon and exchanges control messages with it. */
#include "client/lib/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "client/lib/fork.h"
#include "proto/clock.h"

uint64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : clock_now() + (uint64_t)timeout_ms * NS_PER_MS;
}

static int hung_up(struct error *error)
{
    return fail(error, GPUIMG_ERR_DISCONNECTED, "gpuimgd closed the connection; see its log");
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
        return fail(error, GPUIMG_ERR_SYSTEM, "cannot open a socket: %s", strerror(cause));
    default:
        return fail(error, GPUIMG_ERR_NO_DAEMON,
                    "no daemon answers at %s (%s); start gpuimgd, or name its socket in "
                    "GPUIMG_SOCKET",
                    path, strerror(cause));
    }
}

static int send_request(struct link *link, const struct request *request, int fd,
                        struct error *error)
{
    struct request stamped = *request;
    stamped.magic = PROTOCOL_MAGIC;
    stamped.version = PROTOCOL_VERSION;
    link->serial = link->serial % UINT32_MAX + 1;
    stamped.serial = link->serial;
    const int cause =
        -message_send(link->control, &stamped, sizeof stamped, (struct message_fds){{fd, -1}});
    /* After a hang-up there may still be a reply that says why. */
    if (!cause || cause == EPIPE || cause == ECONNRESET)
        return GPUIMG_OK;
    return fail(error, GPUIMG_ERR_SYSTEM, "cannot send to gpuimgd: %s", strerror(cause));
}

static bool wait_for(int fd, short events, uint64_t deadline)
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

static int receive_reply(struct link *link, uint64_t deadline, struct reply *reply,
                         struct message_fds *fds, struct error *error)
{
    for (;; message_fds_close(fds)) {
        if (!wait_for(link->control, POLLIN, deadline))
            return fail(error, GPUIMG_ERR_TIMEOUT,
                        "gpuimgd did not answer in time; it may be stopped or overloaded");
        fork_hold();
        const ssize_t length = message_receive(link->control, reply, sizeof *reply, fds);
        fork_release();
        /* A reset is reported once, ahead of what the daemon sent before it. */
        if (length == -EAGAIN || length == -EINTR || length == -ECONNRESET)
            continue;
        if (length == -EMFILE)
            return fail(error, GPUIMG_ERR_SYSTEM, "too many open files; raise ulimit -n");
        if (length <= 0)
            return hung_up(error);
        if (reply->magic != PROTOCOL_MAGIC)
            return fail(error, GPUIMG_ERR_PROTOCOL, "the program on that socket is not gpuimgd");
        if (reply->serial != link->serial && reply->serial != 0)
            continue;
        if (!reply->error.code)
            return GPUIMG_OK;
        return fail(error, reply->error.code, "%.*s", ERROR_MESSAGE_SIZE - 1, reply->error.message);
    }
}

int link_open(struct link *link, const struct sockaddr_un *address, const struct request *hello,
              struct error *error)
{
    fork_hold();
    link->control = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const int cause = errno;
    fork_release();
    if (link->control < 0)
        return connect_failed(address->sun_path, cause, error);
    if (connect(link->control, (const struct sockaddr *)address, sizeof *address) != 0)
        return connect_failed(address->sun_path, errno, error);
    return send_request(link, hello, -1, error);
}

int link_attach(struct link *link, uint32_t depth, uint64_t deadline, struct error *error)
{
    struct reply reply;
    struct message_fds fds = NO_FDS;
    int status = receive_reply(link, deadline, &reply, &fds, error);
    if (!status) {
        fork_hold();
        link->load = reply.load;
        link->bell = fds.fd[1];
        fds.fd[1] = -1;
        status = ring_map(&link->ring, fds.fd[0], depth, link->bell, error);
        fork_release();
    }
    message_fds_close(&fds);
    return status;
}

int link_request(struct link *link, const struct request *request, int fd, uint64_t deadline,
                 struct reply *reply, struct message_fds *fds, struct error *error)
{
    struct message_fds received = NO_FDS;
    int status = send_request(link, request, fd, error);
    if (!status)
        status = receive_reply(link, deadline, reply, &received, error);
    if (fds && !status)
        *fds = received;
    else
        message_fds_close(&received);
    return status;
}

bool link_has_hung_up(const struct link *link)
{
    struct pollfd item = {.fd = link->bell, .events = POLLRDHUP};
    return poll(&item, 1, 0) > 0;
}

void link_take_leave(const struct link *link, uint64_t deadline)
{
    if (link->ring.header && shutdown(link->control, SHUT_WR) == 0)
        wait_for(link->control, POLLRDHUP, deadline);
}

void link_close_held(struct link *link)
{
    ring_unmap(&link->ring);
    close_fd(&link->bell);
    close_fd(&link->control);
}

void link_close(struct link *link)
{
    fork_hold();
    link_close_held(link);
    fork_release();
}
