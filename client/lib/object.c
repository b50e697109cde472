/* What buffers and plans have in common: an id, and a descriptor that the daemon is given. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/channel.h"
#include "client/lib/client.h"
#include "proto/clock.h"

/* How long a wait for jobs goes on before it asks whether the daemon still answers. */
#define PROBE_INTERVAL_NS (200 * NS_PER_MS)

uint32_t object_index(const struct object *object)
{
    return object->kind * GPUIMG_MAX_OBJECTS + object->id - 1;
}

int object_choose_id(struct object *object, struct error *error)
{
    for (object->id = 1; object->id <= GPUIMG_MAX_OBJECTS; object->id++)
        if (!object->client->objects[object_index(object)])
            return GPUIMG_OK;
    return fail(error, GPUIMG_ERR_LIMIT, "a client is limited to %d %s; destroy some",
                GPUIMG_MAX_OBJECTS, object->kind == OBJECT_PLAN ? "plans" : "buffers");
}

/* The one place where a daemon is given an object, whether new or restored. */
int object_send(const struct object *object, struct error *error)
{
    struct connection *connection = &object->client->connection;
    if (object->is_channel)
        return channel_send(channel_of(object), error);
    if (features_check(object->features, connection->features, error))
        return error->code;
    struct request request = {
        .type = object->kind == OBJECT_PLAN ? REQUEST_PLAN_ADD
                : object->on_device         ? REQUEST_DEVICE_BUFFER_ADD
                                            : REQUEST_BUFFER_ADD,
        .id = object->id,
        .bytes = object->bytes,
        .features = object->features,
    };
    if (object->kind == OBJECT_PLAN)
        memcpy(request.chain, ((const gpuimg_plan *)object)->label, sizeof request.chain);
    const int values =
        object->features & FEATURE_VALUES ? value_store_file(object->client->values) : -1;
    return connection_send(connection, &request, (struct message_fds){{object->fd, values}}, error);
}

/* Completes a new object from the daemon's reply. From here on it is restored after a restart. */
void object_accept(struct object *object, const struct reply *reply, struct message_fds *fds)
{
    if (object->kind == OBJECT_PLAN) {
        gpuimg_plan *plan = (gpuimg_plan *)object;
        plan->summary = reply->plan;
        memcpy(plan->variables.groups, reply->variable_groups, sizeof plan->variables.groups);
        for (uint32_t i = 0; i < plan->inputs.count; i++)
            plan->inputs.each[i].group = reply->input_groups[i];
    } else {
        ((gpuimg_buffer *)object)->gpu = reply->gpu;
    }
    if (object->fd < 0) {
        object->fd = fds->fd[0];
        fds->fd[0] = -1;
    }
    object->client->objects[object_index(object)] = object;
    object->client->handles++;
}

int object_add(struct object *object)
{
    pthread_mutex_lock(&object->client->lock);
    const int status = request_add(object, last_error());
    pthread_mutex_unlock(&object->client->lock);
    return status;
}

void object_free(struct object *object)
{
    gpuimg_client *client = object->client;
    client->objects[object_index(object)] = NULL;
    if (!client->forked)
        request_removal(client, object_index(object));
    if (object->is_channel)
        channel_close(channel_of(object));
    close_fd(&object->fd);
    free(object);
}

static bool is_unused(const gpuimg_client *client, const void *object)
{
    (void)client;
    return ((const struct object *)object)->jobs == 0;
}

static bool daemon_answers(gpuimg_client *client)
{
    struct error ignored;
    int fd;
    const int status = request_status(client, &fd, &ignored);
    close_fd(&fd);
    return status != GPUIMG_ERR_TIMEOUT;
}

void object_await_jobs(struct object *object)
{
    gpuimg_client *client = object->client;
    if (client->forked)
        return;
    pthread_mutex_lock(&client->lock);
    while (!client_await(client, is_unused, object, clock_now() + PROBE_INTERVAL_NS) &&
           daemon_answers(client))
        continue;
    pthread_mutex_unlock(&client->lock);
}

void object_release(struct object *object, bool wait)
{
    gpuimg_client *client = object->client;
    if (client->forked) {
        object_free(object);
    } else {
        pthread_mutex_lock(&client->lock);
        object->released = true;
        if (!object->jobs)
            object_free(object);
        if (client->state == STATE_UP)
            client_step(client);
        if (wait)
            requests_await_answers(client);
        pthread_mutex_unlock(&client->lock);
    }
    client_drop_handle(client);
}
