/* Handles the hello, and the requests for status, buffers, plans and channels. */
#include "daemon/control/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/channel.h"
#include "daemon/control/status.h"
#include "daemon/log.h"

#define MAX_PEER_GROUPS 1024

static bool may_bring_two_descriptors(const struct request *request)
{
    return request->type == REQUEST_CHANNEL_ADD ||
           (request->type == REQUEST_PLAN_ADD && request->features & FEATURE_VALUES);
}

static bool has_right_descriptors(const struct request *request, const struct message_fds *fds)
{
    if (request->type == REQUEST_CHANNEL_ADD)
        return fds->fd[1] >= 0;
    const bool needed = request->type == REQUEST_BUFFER_ADD || request->type == REQUEST_PLAN_ADD;
    return request->type == REQUEST_DEVICE_BUFFER_ADD || (fds->fd[0] >= 0) == needed;
}

bool request_is_well_formed(const struct request *request, ssize_t length,
                            const struct message_fds *fds)
{
    return length >= REQUEST_MIN_BYTES && request->magic == PROTOCOL_MAGIC && request->serial &&
           (request->version != PROTOCOL_VERSION || has_right_descriptors(request, fds)) &&
           (fds->fd[1] < 0 || may_bring_two_descriptors(request));
}

static bool changes_objects(const struct request *request)
{
    return (request->type >= REQUEST_BUFFER_ADD && request->type <= REQUEST_PLAN_REMOVE) ||
           request->type == REQUEST_DEVICE_BUFFER_ADD || request->type == REQUEST_CHANNEL_ADD;
}

static bool is_listed(const struct access_list *list, const struct connection *connection)
{
    gid_t groups[1 + MAX_PEER_GROUPS] = {connection->peer.gid};
    socklen_t bytes = MAX_PEER_GROUPS * sizeof *groups;
    if (getsockopt(connection->fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &bytes) != 0)
        bytes = 0;
    bool listed = list->everyone;
    for (unsigned i = 0; i < list->user_count; i++)
        listed |= list->users[i] == connection->peer.uid;
    for (unsigned i = 0; i < list->group_count; i++)
        for (size_t k = 0; k <= bytes / sizeof *groups; k++)
            listed |= list->groups[i] == groups[k];
    return listed;
}

static int hello(struct connection *connection, struct error *error)
{
    const struct request *request = &connection->request;
    struct server *server = connection->server;
    snprintf(connection->name, sizeof connection->name, "%.*s", CLIENT_NAME_SIZE - 1,
             request->name);
    if (request->depth < 1 || request->depth > GPUIMG_MAX_DEPTH ||
        request->priority < GPUIMG_PRIORITY_LOW || request->priority > GPUIMG_PRIORITY_HIGH)
        return fail(error, GPUIMG_ERR_INVALID, "the depth or the priority is out of range");
    if (request->priority == GPUIMG_PRIORITY_HIGH &&
        !is_listed(&server->config.high_priority, connection))
        return fail(error, GPUIMG_ERR_DENIED,
                    "user %u may not use high priority; add it to high_priority in gpuimgd.conf",
                    connection->peer.uid);
    if (client_create(request->depth, request->priority, request->features, &connection->client,
                      &connection->fds, error))
        return error->code;

    connection->reply.load = status_load(server);
    connection->reply.features = features_known();
    connection->client->owner = connection;
    connection->attached = true;
    engine_attach(server->engine, connection->client);
    log_line(LOG_INFO, "client %" PRIu64 " \"%s\" connected: pid %d, uid %u, gid %u",
             connection->serial, log_name(connection->name).text, connection->peer.pid,
             connection->peer.uid, connection->peer.gid);
    return GPUIMG_OK;
}

static int check_understood(const struct request *request, struct error *error)
{
    if (request->version != PROTOCOL_VERSION)
        return fail(error, GPUIMG_ERR_PROTOCOL,
                    "the library speaks protocol %d and gpuimgd %s speaks %d; upgrade gpuimgd",
                    request->version, GPUIMG_VERSION, PROTOCOL_VERSION);
    /* A newer library may have more features. It learns from the reply which to leave unused. */
    return request->type == REQUEST_HELLO
               ? GPUIMG_OK
               : features_check(request->features, features_known(), error);
}

bool request_answer_at_once(struct connection *connection)
{
    const struct request *request = &connection->request;
    struct error *error = &connection->reply.error;
    const bool acceptable = !check_understood(request, error) &&
                            (request->type != REQUEST_CHANNEL_ADD ||
                             !connections_check_descriptors(connection->server, error));
    if (acceptable && connection->client && changes_objects(request))
        return false;

    message_fds_close(&connection->fds);
    if (!acceptable)
        return true;
    if (request->type == REQUEST_HELLO && !connection->client)
        hello(connection, error);
    else if (request->type == REQUEST_STATUS && connection->client)
        status_write(connection, &connection->fds.fd[0], error);
    else if (request->type == REQUEST_SUBSCRIBE && !connection->client)
        channel_subscribe(request->name, connection->peer.uid, &connection->fds.fd[0], error);
    else
        error_format(error, GPUIMG_ERR_PROTOCOL, "gpuimgd %s does not expect request %d here",
                     GPUIMG_VERSION, request->type);
    return true;
}

static int add_buffer(struct connection *connection, struct error *error)
{
    struct buffer *buffer;
    if (buffer_create(connection->fds.fd[0], connection->request.bytes, connection->server->backend,
                      &connection->account, &connection->client->broken, &buffer, error))
        return error->code;
    return client_set(connection->client, HANDLE_BUFFER, connection->request.id, buffer, error);
}

/* The name comes first, since page-locking a ring takes long. */
static int add_channel(struct connection *connection, struct error *error)
{
    const struct request *request = &connection->request;
    struct publisher publisher = {connection->serial, "", connection->peer.pid,
                                  connection->peer.uid};
    memcpy(publisher.name, connection->name, sizeof publisher.name);
    struct channel *channel;
    struct buffer *buffer;
    if (channel_create(request, &connection->fds, &publisher, &connection->account, &channel,
                       error) ||
        buffer_create(connection->fds.fd[0], request->bytes, connection->server->backend,
                      &connection->account, &connection->client->broken, &buffer, error)) {
        channel_destroy(channel);
        return error->code;
    }
    buffer->channel = channel;
    channel_open(channel, buffer->data);
    return client_set(connection->client, HANDLE_BUFFER, request->id, buffer, error);
}

static int add_device_buffer(struct connection *connection, struct error *error)
{
    struct buffer *buffer;
    if (buffer_create_on_device(&connection->fds.fd[0], connection->request.bytes,
                                connection->server->backend, &connection->account,
                                &connection->client->broken, &buffer, &connection->reply.gpu,
                                error))
        return error->code;
    return client_set(connection->client, HANDLE_BUFFER, connection->request.id, buffer, error);
}

/* The first release's library sends no text, so its plans show only their operations' names. */
static void label_plan(struct plan *plan, const struct request *request,
                       const struct blueprint *blueprint)
{
    char *label = plan->label;
    snprintf(label, CHAIN_LABEL_SIZE, "%.*s", CHAIN_LABEL_SIZE - 1, request->chain);
    uint32_t branch = 0;
    for (uint32_t i = 0; !*request->chain && i < blueprint->op_count; i++) {
        const struct op_descriptor *op = &blueprint->ops[i];
        const bool starts_branch = op->branch != branch;
        const char *joint = !i ? "" : starts_branch && branch ? " ; " : " ! ";
        const size_t used = strlen(label);
        snprintf(label + used, CHAIN_LABEL_SIZE - used, "%s%s%s%s", joint,
                 starts_branch && !branch ? "{ " : "", op->name,
                 op->branch && i + 1 == blueprint->op_count ? " }" : "");
        branch = op->branch;
    }
}

static int build_plan(struct connection *connection, const void *data, struct plan **plan,
                      struct error *error)
{
    struct blueprint blueprint;
    if (blueprint_read(data, connection->request.bytes, &blueprint, error))
        return error->code;
    /* Reading the tables makes the kernel find memory for them, even if the file is all holes. */
    uint64_t table_bytes = 0;
    for (uint32_t i = 0; i < blueprint.table_count; i++)
        table_bytes += table_data_bytes(&blueprint.tables[i]);
    if (account_take(&connection->account, RESOURCE_TABLES, table_bytes, error))
        return error->code;
    account_return(&connection->account, RESOURCE_TABLES, table_bytes);
    /* Only settings that need a restart are read here, so a reload cannot race with this. */
    if (plan_create(&blueprint, &connection->server->config, connection->server->backend,
                    &connection->account, plan, error))
        return error->code;
    label_plan(*plan, &connection->request, &blueprint);
    return GPUIMG_OK;
}

/* A client has one values file, so only the first is kept. Any size will do, since it may grow. */
static int adopt_values_file(struct connection *connection, struct error *error)
{
    int *fd = &connection->fds.fd[1];
    if (*fd < 0 || connection->client->values_file >= 0)
        return GPUIMG_OK;
    if (shared_memory_check_kind(*fd, 0, error))
        return error->code;
    connection->client->values_file = *fd;
    *fd = -1;
    return GPUIMG_OK;
}

static int add_plan(struct connection *connection, struct error *error)
{
    const int fd = connection->fds.fd[0];
    const uint64_t bytes = connection->request.bytes;
    if (shared_memory_check(fd, bytes, F_SEAL_WRITE | F_SEAL_SHRINK, error) ||
        adopt_values_file(connection, error))
        return error->code;
    void *data = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return fail(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd cannot map the plan: %s",
                    strerror(errno));
    struct plan *plan = NULL;
    const int status = build_plan(connection, data, &plan, error);
    munmap(data, bytes);
    if (!plan)
        return status;
    connection->reply.plan = plan->summary;
    memcpy(connection->reply.variable_groups, plan->variable_groups, sizeof plan->variable_groups);
    for (uint32_t i = 0; i < plan->inputs.count; i++)
        connection->reply.input_groups[i] = plan->inputs.each[i].group;
    return client_set(connection->client, HANDLE_PLAN, connection->request.id, plan, error);
}

void request_change_objects(struct connection *connection)
{
    const struct request *request = &connection->request;
    const bool makes_memory =
        request->type == REQUEST_DEVICE_BUFFER_ADD && connection->fds.fd[0] < 0;
    struct error error;
    int status;
    if (request->type == REQUEST_BUFFER_ADD)
        status = add_buffer(connection, &error);
    else if (request->type == REQUEST_DEVICE_BUFFER_ADD)
        status = add_device_buffer(connection, &error);
    else if (request->type == REQUEST_CHANNEL_ADD)
        status = add_channel(connection, &error);
    else if (request->type == REQUEST_PLAN_ADD)
        status = add_plan(connection, &error);
    else
        status = client_set(connection->client,
                            request->type == REQUEST_PLAN_REMOVE ? HANDLE_PLAN : HANDLE_BUFFER,
                            request->id, NULL, &error);
    if (status)
        error_format(&connection->reply.error, status, "%s", error.message);
    if (status || !makes_memory)
        message_fds_close(&connection->fds);
}
