/* Connecting, disconnecting and asking for the daemon's status. */
#include "client/lib/client.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/fork.h"
#include "client/lib/instance.h"
#include "proto/clock.h"

#define DEFAULT_DEPTH 64
#define DEFAULT_TIMEOUT_MS 30000
#define DEFAULT_RECONNECT_MS 10000
#define DEFAULT_SPIN_US 250
#define AMPLE_CORES 8
#define AMPLE_SPIN_US 750
#define BACKLOG_RETRY_US 2000

/* Far longer than freeing a client takes, but a hung daemon must not keep a program from ending. */
#define MAX_LEAVE_MS 5000

/* A request that this many daemons in a row die on is probably what kills them. */
#define MAX_REQUEST_ATTEMPTS 8

int client_check(const gpuimg_client *client)
{
    if (!client)
        return api_fail(GPUIMG_ERR_INVALID, "the client is NULL");
    if (client->forked)
        return api_fail(GPUIMG_ERR_FORKED,
                        "this client was connected before fork(); connect again in the child");
    return GPUIMG_OK;
}

/*
 * Waking from sleep adds tens of microseconds, so with cores to spare a wait polls for as long as a
 * few other clients' frames take. On a single core it would only keep the daemon from running.
 */
static int default_spin_us(void)
{
    cpu_set_t set;
    const int cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : AMPLE_CORES;
    return cores == 1 ? -1 : cores < AMPLE_CORES ? DEFAULT_SPIN_US : AMPLE_SPIN_US;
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

    return instance_resolve(options->socket, &client->address);
}

static gpuimg_client *client_create(void)
{
    gpuimg_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->link = LINK_CLOSED;
    client->poll_fd = client->timer_fd = -1;
    pthread_mutex_init(&client->control, NULL);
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

static int connect_first(gpuimg_client *client)
{
    const uint64_t deadline = deadline_after(client->timeout_ms);
    for (unsigned hang_ups = 0;;) {
        int status = link_open(&client->link, &client->address, &client->hello, last_error());
        if (!status)
            status = link_attach(&client->link, client->depth, deadline, last_error());
        /* A full backlog drains, and a daemon that died just now may have a successor. */
        const bool passing = status == GPUIMG_ERR_BUSY || (status == GPUIMG_ERR_DISCONNECTED &&
                                                           ++hang_ups < MAX_REQUEST_ATTEMPTS);
        if (!passing || clock_now() >= deadline)
            return status;
        link_close(&client->link);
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
        status = made->flights ? connect_first(made) : api_fail_errno("cannot make a client");
    }
    if (status)
        gpuimg_disconnect(made);
    else
        *client = made;
    return status;
}

void gpuimg_disconnect(gpuimg_client *client)
{
    if (!client)
        return;
    const bool impatient = client->timeout_ms > 0 && client->timeout_ms < MAX_LEAVE_MS;
    link_take_leave(&client->link, deadline_after(impatient ? client->timeout_ms : MAX_LEAVE_MS));
    link_close(&client->link);
    fork_forget(client);
    close_fd(&client->poll_fd);
    close_fd(&client->timer_fd);
    if (!client->forked) {
        client->state = LINK_DEAD;
        flights_fail(client, GPUIMG_ERR_DISCONNECTED);
    }
    for (size_t i = 0; i < GPUIMG_MAX_OBJECTS; i++) {
        gpuimg_buffer_destroy((gpuimg_buffer *)client->objects[OBJECT_BUFFER][i]);
        gpuimg_plan_destroy((gpuimg_plan *)client->objects[OBJECT_PLAN][i]);
    }
    /* In a child, the locks may be held by threads that did not come along. */
    if (!client->forked) {
        pthread_cond_destroy(&client->changed);
        pthread_mutex_destroy(&client->lock);
        pthread_mutex_destroy(&client->mapping);
        pthread_mutex_destroy(&client->control);
    }
    free(client->finished.items);
    free(client->flights);
    free(client);
}

bool client_is_settled(const gpuimg_client *client, const void *context)
{
    (void)context;
    return client->state == LINK_UP || client->state == LINK_DEAD;
}

int client_begin_request(gpuimg_client *client)
{
    for (;;) {
        pthread_mutex_lock(&client->control);
        pthread_mutex_lock(&client->lock);
        const enum link_state state = client->state;
        if (state != LINK_UP) {
            pthread_mutex_unlock(&client->control);
            client_await(client, client_is_settled, NULL, NEVER);
        }
        pthread_mutex_unlock(&client->lock);
        if (state == LINK_UP)
            return GPUIMG_OK;
        if (state == LINK_DEAD)
            return api_fail(GPUIMG_ERR_DISCONNECTED, "%s", client->fatal.message);
    }
}

bool client_end_request(gpuimg_client *client, int status, unsigned *attempts)
{
    const bool lost = status == GPUIMG_ERR_DISCONNECTED;
    if (lost) {
        pthread_mutex_lock(&client->lock);
        recover_begin(client);
        pthread_mutex_unlock(&client->lock);
    }
    pthread_mutex_unlock(&client->control);
    return lost && ++*attempts < MAX_REQUEST_ATTEMPTS;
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
    const struct request request = {.type = REQUEST_STATUS};
    struct reply reply;
    struct message_fds fds = NO_FDS;
    unsigned attempts = 0;
    int status;
    do {
        if (client_check(client) || client_begin_request(client))
            return last_error()->code;
        status = link_request(&client->link, &request, -1, deadline_after(client->timeout_ms),
                              &reply, &fds, last_error());
    } while (client_end_request(client, status, &attempts));
    if (!status)
        status = read_text(fds.fd[0], json);
    message_fds_close(&fds);
    return status;
}
