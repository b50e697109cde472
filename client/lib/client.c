/* Connecting, disconnecting and asking for the daemon's status. */
#include "client/lib/client.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/fork.h"
#include "client/lib/instance.h"
#include "client/lib/spin.h"
#include "proto/clock.h"

#define DEFAULT_DEPTH 64
#define DEFAULT_RECONNECT_MS 10000
#define BACKLOG_RETRY_US 2000

/* Far longer than freeing a client takes, but a hung daemon must not keep a program from ending. */
#define MAX_LEAVE_MS 5000

/* If a daemon dies during the hello, another may be started. Connecting tries this many times. */
#define MAX_HELLO_ATTEMPTS 8

int client_check(const gpuimg_client *client)
{
    if (!client)
        return api_fail(GPUIMG_ERR_INVALID, "the client is NULL");
    if (client->forked)
        return api_fail(GPUIMG_ERR_FORKED,
                        "this client was connected before fork(); connect again in the child");
    return GPUIMG_OK;
}

static int apply_options(gpuimg_client *client, const struct gpuimg_options *options)
{
    if (options->depth > GPUIMG_MAX_DEPTH)
        return api_fail(GPUIMG_ERR_LIMIT, "a depth of %u is over the limit of %d jobs",
                        options->depth, GPUIMG_MAX_DEPTH);
    if (options->priority < GPUIMG_PRIORITY_LOW || options->priority > GPUIMG_PRIORITY_HIGH)
        return api_fail(GPUIMG_ERR_INVALID, "%d is not a gpuimg_priority", options->priority);
    if (options->reserved)
        return api_fail(GPUIMG_ERR_INVALID, "the options' reserved field must be 0");
    client->depth = options->depth ? options->depth : DEFAULT_DEPTH;
    client->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    client->reconnect_ms = options->reconnect_ms ? options->reconnect_ms : DEFAULT_RECONNECT_MS;
    client->spin_us = options->spin_us ? options->spin_us : default_spin_us();

    client->hello.type = REQUEST_HELLO;
    client->hello.depth = client->depth;
    client->hello.priority = options->priority;
    snprintf(client->hello.name, sizeof client->hello.name, "%s",
             options->name ? options->name : program_invocation_short_name);
    return GPUIMG_OK;
}

static gpuimg_client *client_create(void)
{
    gpuimg_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->connection = CONNECTION_CLOSED;
    client->poll_fd = client->timer_fd = -1;
    client->handles = 1;
    client->state = STATE_DOWN;
    pthread_mutex_init(&client->mapping, NULL);
    pthread_mutex_init(&client->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&client->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    fork_watch(client);
    return client;
}

static int connect_first(gpuimg_client *client, const char *socket)
{
    const uint64_t deadline = deadline_after(client->timeout_ms);
    if (instance_resolve(socket, client->timeout_ms, &client->address))
        return last_error()->code;
    for (unsigned hang_ups = 0;;) {
        int status =
            connection_open(&client->connection, &client->address, &client->hello, last_error());
        if (!status)
            status = connection_attach(&client->connection, client->depth, deadline, last_error());
        /* GPUIMG_ERR_BUSY means that the socket's backlog is full, so trying again may work. */
        const bool passing = status == GPUIMG_ERR_BUSY ||
                             (status == GPUIMG_ERR_DISCONNECTED && ++hang_ups < MAX_HELLO_ATTEMPTS);
        if (!passing || clock_now() >= deadline)
            return status;
        connection_close(&client->connection);
        usleep(BACKLOG_RETRY_US);
    }
}

int gpuimg_connect(const struct gpuimg_options *options, gpuimg_client **client)
{
    if (!client)
        return api_null_argument();
    *client = NULL;
    struct gpuimg_options chosen = {0};
    if (options && struct_read(&chosen, sizeof chosen, options, "gpuimg_options"))
        return last_error()->code;

    gpuimg_client *made = client_create();
    if (!made)
        return api_fail_errno("cannot make a client");
    int status = apply_options(made, &chosen);
    if (!status) {
        made->flights = calloc(made->depth, sizeof *made->flights);
        status = made->flights ? connect_first(made, chosen.socket)
                               : api_fail_errno("cannot make a client");
    }
    if (status) {
        gpuimg_client_release(made);
        return status;
    }
    made->state = STATE_UP;
    *client = made;
    return GPUIMG_OK;
}

/* With `lock` held. The sockets stay open, since other threads may be waiting on them. */
static void end(gpuimg_client *client)
{
    if (client->state == STATE_ENDED)
        return;
    flights_update(client);
    /*
     * Cancel the jobs, or a paused daemon would start them when it resumes, before it reads the
     * hang-up.
     */
    for (uint64_t job = client->completed; job < client->submitted; job++)
        flight_stop(client, job, GPUIMG_ERR_CANCELLED);
    if (client->state == STATE_UP)
        pollable_watch_bell(client, false);
    shutdown(client->connection.control, SHUT_WR);
    error_format(&client->fatal, GPUIMG_ERR_DISCONNECTED, "this client has hung up; connect again");
    client->state = STATE_ENDED;
    requests_forget(client);
    flights_fail(client, GPUIMG_ERR_DISCONNECTED);
    pollable_arm(client);
    pthread_cond_broadcast(&client->changed);
}

/* The daemon hangs up in its turn once it has freed all that the client held. */
static bool hang_up(gpuimg_client *client, uint64_t deadline)
{
    pthread_mutex_lock(&client->lock);
    end(client);
    pthread_mutex_unlock(&client->lock);
    return !client->connection.ring.header ||
           socket_await(client->connection.control, POLLRDHUP, deadline);
}

int gpuimg_hang_up(gpuimg_client *client, int timeout_ms)
{
    if (client_check(client))
        return last_error()->code;
    return hang_up(client, deadline_after(timeout_ms)) ? GPUIMG_OK
                                                       : connection_timed_out(last_error());
}

void client_drop_handle(gpuimg_client *client)
{
    if (--client->handles)
        return;
    /* After fork, a lock may be held by a thread that exists only in the parent. */
    if (!client->forked) {
        hang_up(client, 0);
        pthread_cond_destroy(&client->changed);
        pthread_mutex_destroy(&client->lock);
        pthread_mutex_destroy(&client->mapping);
    }
    for (size_t index = 0; index < OBJECT_INDICES; index++)
        if (client->objects[index])
            object_free(client->objects[index]);
    connection_close(&client->connection);
    fork_forget(client);
    close_fd(&client->poll_fd);
    close_fd(&client->timer_fd);
    const struct finished *queue = &client->finished;
    for (size_t i = 0; i < queue->count; i++)
        free(queue->items[(queue->first + i) % queue->capacity].reason);
    free(queue->items);
    value_store_destroy(client->values);
    free(client->flights);
    free(client);
}

void gpuimg_client_release(gpuimg_client *client)
{
    if (client)
        client_drop_handle(client);
}

void gpuimg_disconnect(gpuimg_client *client)
{
    if (!client)
        return;
    const bool impatient = client->timeout_ms > 0 && client->timeout_ms < MAX_LEAVE_MS;
    if (!client->forked)
        hang_up(client, deadline_after(impatient ? client->timeout_ms : MAX_LEAVE_MS));
    for (size_t index = 0; index < OBJECT_INDICES; index++) {
        struct object *object = client->objects[index];
        if (!object || object->released)
            continue;
        if (object->kind == OBJECT_BUFFER)
            gpuimg_buffer_release((gpuimg_buffer *)object);
        else
            gpuimg_plan_release((gpuimg_plan *)object);
    }
    client_drop_handle(client);
}

static int read_text(int fd, char **text)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return api_fail_errno("cannot read the status");
    *text = calloc(1, (size_t)file.st_size + 1);
    if (*text && pread(fd, *text, (size_t)file.st_size, 0) == file.st_size)
        return GPUIMG_OK;
    free(*text);
    *text = NULL;
    return api_fail_errno("cannot read the status");
}

int gpuimg_status(gpuimg_client *client, char **json)
{
    if (!json)
        return api_null_argument();
    *json = NULL;
    if (client_check(client))
        return last_error()->code;
    int fd;
    pthread_mutex_lock(&client->lock);
    int status = request_status(client, &fd, last_error());
    pthread_mutex_unlock(&client->lock);
    if (!status)
        status = read_text(fd, json);
    close_fd(&fd);
    return status;
}
