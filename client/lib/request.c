/*
 * Requests to a daemon that is up, and their replies.
 *
 * The daemon answers in order. So a caller that runs out of time takes its request back by sending
 * a removal after it, and nobody needs to wait for a removal: any later request finds it done.
 */
#include "client/lib/client.h"
#include "proto/clock.h"

/* A request that this many daemons in a row die on is probably what kills them. */
#define MAX_ATTEMPTS 8

/* A caller that waits for a reply. It lies on that caller's stack. */
struct request_call {
    struct object *object; /* to add; NULL asks for the status */
    struct message_fds fds;
    struct error *error;
    uint32_t serial;
    unsigned attempts;
    bool done;
    int status;
};

void request_removal(gpuimg_client *client, uint32_t index)
{
    /* An index is used again only once this list is empty, so none is listed twice. */
    if (client->state == STATE_UP || client->state == STATE_RESTORING)
        client->removals[client->removal_count++] = index;
}

static void note_sending(gpuimg_client *client)
{
    if (!client->connection.unanswered)
        client->silent_since = clock_now();
}

void requests_send_removals(gpuimg_client *client)
{
    while (client->state == STATE_UP && client->removal_count &&
           client->connection.unanswered < MAX_UNANSWERED) {
        const uint32_t index = client->removals[client->removal_count - 1];
        const struct request request = {
            .type = index / GPUIMG_MAX_OBJECTS == OBJECT_PLAN ? REQUEST_PLAN_REMOVE
                                                              : REQUEST_BUFFER_REMOVE,
            .id = index % GPUIMG_MAX_OBJECTS + 1,
        };
        struct error ignored;
        note_sending(client);
        if (connection_send(&client->connection, &request, NO_FDS, &ignored))
            return;
        client->removal_count--;
    }
}

static void finish(gpuimg_client *client, int status)
{
    struct request_call *call = client->call;
    client->call = NULL;
    call->done = true;
    call->status = status;
}

/* The daemon may have made the object, or may yet, although the caller will not get it. */
static void take_back(gpuimg_client *client, int status)
{
    if (client->call->object)
        request_removal(client, object_index(client->call->object));
    finish(client, status);
}

static void deliver(gpuimg_client *client, const struct reply *reply, struct message_fds *fds,
                    const struct error *failure)
{
    struct request_call *call = client->call;
    if (failure) {
        *call->error = *failure;
        /* Unless the daemon refused, it is this side that failed, as with no free descriptor. */
        if (reply->error.code)
            finish(client, failure->code);
        else
            take_back(client, failure->code);
        return;
    }
    if (call->object) {
        object_accept(call->object, reply, fds);
    } else {
        call->fds = *fds;
        *fds = NO_FDS;
    }
    finish(client, GPUIMG_OK);
}

void requests_step(gpuimg_client *client)
{
    for (;;) {
        struct reply reply;
        struct message_fds fds;
        struct error error;
        const int status = connection_receive(&client->connection, &reply, &fds, &error);
        if (status == GPUIMG_ERR_DISCONNECTED)
            recover_begin(client);
        if (status == GPUIMG_ERR_DISCONNECTED || status == GPUIMG_ERR_TIMEOUT)
            return;
        client->silent_since = clock_now();
        if (client->call && reply.serial == client->call->serial)
            deliver(client, &reply, &fds, status ? &error : NULL);
        message_fds_close(&fds);
        if (!client->connection.unanswered)
            return;
    }
}

void requests_forget(gpuimg_client *client)
{
    client->removal_count = 0;
    client->call = NULL; /* its caller sends it again */
}

static bool is_answered(const gpuimg_client *client)
{
    return !client->connection.unanswered && !client->removal_count;
}

static int send_call(gpuimg_client *client, struct request_call *call)
{
    static const struct request status_request = {.type = REQUEST_STATUS};
    if (call->attempts++ == MAX_ATTEMPTS)
        return fail(call->error, GPUIMG_ERR_DISCONNECTED,
                    "gpuimgd closed the connection %d times on this request; see its log",
                    MAX_ATTEMPTS);
    note_sending(client);
    if (call->object
            ? object_choose_id(call->object, call->error) || object_send(call->object, call->error)
            : connection_send(&client->connection, &status_request, NO_FDS, call->error))
        return call->error->code;
    call->serial = client->connection.serial;
    client->call = call;
    return GPUIMG_OK;
}

/*
 * `timeout_ms` limits the wait for a connected daemon's answer. While there is no daemon,
 * `reconnect_ms` limits the wait instead.
 */
static int make_call(gpuimg_client *client, struct request_call *call)
{
    const uint64_t start = clock_now();
    while (!call->done) {
        if (client->state == STATE_ENDED)
            return fail(call->error, GPUIMG_ERR_DISCONNECTED, "%s", client->fatal.message);
        if (client->state == STATE_UP && !client->call && is_answered(client) &&
            send_call(client, call)) {
            /*
             * If the daemon that lacks the feature has died, wait for the next one, which may have
             * it.
             */
            if (call->error->code != GPUIMG_ERR_REFUSED ||
                !connection_has_hung_up(&client->connection))
                return call->error->code;
            recover_begin(client);
        }
        const uint64_t deadline =
            deadline_from(later(start, client->silent_since), client->timeout_ms);
        if (clock_now() < deadline) {
            client_await_step(client, deadline);
            continue;
        }
        if (client->call == call)
            take_back(client, GPUIMG_ERR_TIMEOUT);
        requests_send_removals(client);
        return connection_timed_out(call->error);
    }
    return call->status;
}

int request_add(struct object *object, struct error *error)
{
    struct request_call call = {.object = object, .fds = NO_FDS, .error = error};
    return make_call(object->client, &call);
}

int request_status(gpuimg_client *client, int *json_fd, struct error *error)
{
    struct request_call call = {.fds = NO_FDS, .error = error};
    const int status = make_call(client, &call);
    *json_fd = call.fds.fd[0];
    close_fd(&call.fds.fd[1]);
    return status;
}

void requests_await_answers(gpuimg_client *client)
{
    /* Another thread's request is sent only after ours have been answered. */
    const uint32_t serial = client->connection.serial;
    /* A daemon that was silent for long is waited for again if it has since finished a job. */
    const uint64_t alive_at = client->last_finished;
    while (client->state == STATE_UP && !is_answered(client) &&
           !(client->call && client->call->serial > serial)) {
        const uint64_t deadline =
            deadline_from(later(client->silent_since, alive_at), client->timeout_ms);
        if (clock_now() >= deadline)
            return;
        client_await_step(client, deadline);
    }
}
