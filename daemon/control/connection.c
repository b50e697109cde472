/* Accepts peers, reads their requests, and tears them down whatever the reason. */
#include "daemon/control/connection.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/control/requests.h"
#include "daemon/log.h"
#include "proto/clock.h"

/* A connection may always have its socket, its bell, its values file, and one request's two. */
#define DESCRIPTORS_PER_CONNECTION 5

/* For a hello, a refusal, a reload and the driver. */
#define SPARE_DESCRIPTORS 24

static void on_readable(uv_poll_t *poll, int status, int events);

static void run_on_pool(struct connection *connection, void (*work)(void *), void (*done)(void *))
{
    connection->working = true;
    connection->task = (struct pool_task){.work = work, .done = done, .context = connection};
    pool_run(&connection->server->pool, &connection->task);
}

/* ---- Teardown ---- */

static void on_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    struct server *server = connection->server;
    struct connection **at = &server->connections;
    while (*at != connection)
        at = &(*at)->next;
    *at = connection->next;
    server->connection_count--;
    account_close(&connection->account);
    close_fd(&connection->fd);
    free(connection);
    server_check_finished(server);
}

static void destroy_client(void *context)
{
    const struct connection *connection = context;
    if (connection->client)
        client_destroy(connection->client);
}

static void on_client_destroyed(void *context)
{
    struct connection *connection = context;
    uv_close((uv_handle_t *)&connection->poll, on_closed);
}

/*
 * Goes on once neither the engine nor the pool is using the client. The peer sees the hang-up only
 * then, so it never resubmits a job, or reuses a buffer, while the device is still writing it.
 */
static void continue_teardown(struct connection *connection)
{
    if (!connection->attached && !connection->working)
        run_on_pool(connection, destroy_client, on_client_destroyed);
}

/* Every way in which a connection can end comes here. */
static void teardown(struct connection *connection, int level, const char *reason)
{
    if (connection->closing)
        return;
    connection->closing = true;
    log_line(level, "client %" PRIu64 " \"%s\" (pid %d) %s", connection->serial,
             log_name(connection->name).text, connection->peer.pid, reason);
    uv_poll_stop(&connection->poll);
    connection->account.abandoned = true;
    if (connection->attached)
        engine_detach(connection->server->engine, connection->client);
    continue_teardown(connection);
}

void connection_client_returned(struct connection *connection)
{
    connection->attached = false;
    teardown(connection, LOG_WARNING, "was dropped: it damaged its ring or truncated its memory");
    continue_teardown(connection);
}

/* ---- Requests ---- */

static void send_reply(struct connection *connection)
{
    /* A subscriber that waits for its channel asks many times a second. */
    const int level = connection->request.type == REQUEST_SUBSCRIBE ? LOG_DEBUG : LOG_INFO;
    if (connection->reply.error.code == GPUIMG_ERR_DEVICE)
        engine_fail(connection->server->engine, connection->reply.error.message);
    if (connection->reply.error.code)
        log_line(level, "client %" PRIu64 " was refused: %s", connection->serial,
                 connection->reply.error.message);
    const int failed =
        message_send(connection->fd, &connection->reply, sizeof connection->reply, connection->fds);
    message_fds_close(&connection->fds);
    if (failed == -EAGAIN)
        teardown(connection, LOG_WARNING, "was dropped: it does not read its replies");
    else if (failed || !connection->client)
        teardown(connection, level, "left");
}

static void work_on_request(void *context)
{
    request_change_objects(context);
}

static void on_request_done(void *context)
{
    struct connection *connection = context;
    connection->working = false;
    if (connection->closing) {
        message_fds_close(&connection->fds);
        continue_teardown(connection);
        return;
    }
    uv_poll_start(&connection->poll, UV_READABLE | UV_DISCONNECT, on_readable);
    send_reply(connection);
}

static void on_hang_up(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    teardown(poll->data, LOG_INFO, "left");
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    struct request *request = &connection->request;
    (void)events;
    const ssize_t length =
        message_receive(connection->fd, request, sizeof *request, &connection->fds);
    if (status == 0 && (length == -EAGAIN || length == -EINTR))
        return;
    if (status < 0 || !request_is_well_formed(request, length, &connection->fds)) {
        message_fds_close(&connection->fds);
        if (status == 0 && (length > 0 || length == -EMFILE))
            teardown(connection, LOG_WARNING, "was dropped: it sent a malformed message");
        else
            teardown(connection, connection->client ? LOG_INFO : LOG_DEBUG, "left");
        return;
    }

    /* Zeroed whole, since all of it is sent. */
    memset(&connection->reply, 0, sizeof connection->reply);
    connection->reply.magic = PROTOCOL_MAGIC;
    connection->reply.serial = request->serial;
    if (request_answer_at_once(connection)) {
        send_reply(connection);
        return;
    }
    /* Page-locking and preparing tables can take seconds, which the loop must not spend. */
    uv_poll_start(poll, UV_DISCONNECT, on_hang_up);
    run_on_pool(connection, work_on_request, on_request_done);
}

/* ---- Accepting ---- */

int connections_check_descriptors(const struct server *server, struct error *error)
{
    const rlim_t needed = server->own_descriptors + SPARE_DESCRIPTORS +
                          account_used(NULL, RESOURCE_CHANNELS) +
                          (server->connection_count + 1) * DESCRIPTORS_PER_CONNECTION;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && needed > limit.rlim_cur)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "gpuimgd is running out of descriptors; raise LimitNOFILE in its unit");
    return GPUIMG_OK;
}

static int admit(struct server *server, int fd, const struct ucred *peer, struct error *error)
{
    if (connections_check_descriptors(server, error))
        return error->code;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return fail(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for another client");
    if (account_open(&connection->account, peer->uid, error)) {
        free(connection);
        return error->code;
    }
    connection->server = server;
    connection->fd = fd;
    connection->peer = *peer;
    connection->serial = ++server->connection_serial;
    connection->opened = clock_now();
    connection->next = server->connections;
    server->connections = connection;
    server->connection_count++;
    uv_poll_init(&server->loop, &connection->poll, fd);
    connection->poll.data = connection;
    uv_poll_start(&connection->poll, UV_READABLE | UV_DISCONNECT, on_readable);
    return GPUIMG_OK;
}

bool connection_accept(struct server *server)
{
    int fd = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED))
        return true;
    if (fd < 0) {
        log_line(LOG_WARNING, "cannot accept a connection: %s", strerror(errno));
        return false;
    }
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    struct reply refusal = {.magic = PROTOCOL_MAGIC};
    if (admit(server, fd, &peer, &refusal.error)) {
        server->refused++;
        log_line(LOG_WARNING, "refused pid %d, uid %u: %s", peer.pid, peer.uid,
                 refusal.error.message);
        message_send(fd, &refusal, sizeof refusal, NO_FDS);
        close_fd(&fd);
    }
    return true;
}

/* ---- All connections ---- */

bool connection_is_client(const struct connection *connection)
{
    return connection->client && !connection->closing;
}

size_t connections_count_clients(const struct server *server)
{
    size_t count = 0;
    for (const struct connection *each = server->connections; each; each = each->next)
        count += connection_is_client(each);
    return count;
}

void connections_drop_silent(struct server *server)
{
    const uint64_t now = clock_now(), patience = server->config.hello_timeout_s * NS_PER_S;
    for (struct connection *each = server->connections; each; each = each->next)
        if (!each->client && now - each->opened >= patience)
            teardown(each, LOG_WARNING, "was dropped: it said nothing within hello_timeout_s");
}

void connections_close_all(struct server *server)
{
    for (struct connection *each = server->connections; each; each = each->next)
        teardown(each, LOG_DEBUG, "was closed, because the daemon is stopping");
}
