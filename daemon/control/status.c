/* Turns the engine's counters into JSON. docs/running.md describes the fields. */
#include "daemon/control/status.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/channel.h"
#include "proto/clock.h"
#include "proto/memfd.h"

/* Of one client. */
#define MAX_LISTED_CHAINS 16

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_S;
}

static void gauge_tick(struct gauge *gauge, uint64_t busy_ns, double elapsed)
{
    const double share = seconds(busy_ns - gauge->seen_ns) / elapsed;
    *gauge = (struct gauge){busy_ns, share < 1 ? share : 1};
}

void status_tick(struct server *server)
{
    struct pipeline *pipeline = engine_pipeline(server->engine);
    const uint64_t now = clock_now();
    const double elapsed = seconds(now - server->last_tick);
    server->last_tick = now;
    stats_tick(&pipeline->totals, elapsed);
    for (struct connection *each = server->connections; each; each = each->next)
        if (connection_is_client(each))
            stats_tick(&each->client->stats, elapsed);
    for (int i = 0; i < pipeline->device.slot_count; i++)
        gauge_tick(&server->slots[i], pipeline->device.slots[i].busy_ns, elapsed);
    for (int i = 0; i < pipeline->device.queue_count; i++)
        gauge_tick(&server->queues[i], pipeline->device.queues[i].busy_ns, elapsed);
}

struct daemon_load status_load(const struct server *server)
{
    double busiest = 0;
    for (int i = 0; i < MAX_QUEUES; i++)
        busiest = server->queues[i].busy > busiest ? server->queues[i].busy : busiest;
    return (struct daemon_load){(uint32_t)(100 * busiest),
                                (uint32_t)connections_count_clients(server)};
}

static json_int_t count(const struct stats *stats, enum counter counter)
{
    return (json_int_t)stats->counts[counter];
}

/* JSON must be UTF-8. A name that was cut inside a character loses it; other bad bytes become ?. */
static json_t *text(const char *bytes)
{
    char copy[CHAIN_LABEL_SIZE];
    const size_t length = (size_t)snprintf(copy, sizeof copy, "%.*s", CHAIN_LABEL_SIZE - 1, bytes);
    const size_t most_cut = length == CLIENT_NAME_SIZE - 1 ? 3 : 0;
    for (size_t cut = 0; cut <= most_cut; cut++) {
        json_t *string = json_stringn(copy, length - cut);
        if (string)
            return string;
    }
    for (char *c = copy; *c; c++)
        if ((unsigned char)*c > 0x7f)
            *c = '?';
    return json_string(copy);
}

/* Adds the fields that a client and the whole daemon both have. */
static json_t *with_stats(json_t *object, const struct stats *stats, const struct account *account)
{
    /* clang-format off */
    json_object_update_new(
        object,
        json_pack("{sf sI sI sI sI sI s{sI sI sI} s{sf sf sf sf sf} s{sI sI sI} sI sI sI sI}",
                  "frames_per_s", stats->frames_per_s,
                  "jobs", count(stats, COUNT_JOBS),
                  "frames", count(stats, COUNT_FRAMES),
                  "errors", count(stats, COUNT_ERRORS),
                  "bytes_up", count(stats, COUNT_BYTES_UP),
                  "bytes_down", count(stats, COUNT_BYTES_DOWN),
                  "latency_us",
                  "p50", (json_int_t)stats_percentile(stats, 0.5),
                  "p90", (json_int_t)stats_percentile(stats, 0.9),
                  "p99", (json_int_t)stats_percentile(stats, 0.99),
                  "seconds",
                  "queue", seconds(stats->counts[COUNT_QUEUE_NS]),
                  "upload", seconds(stats->counts[COUNT_UPLOAD_NS]),
                  "compute", seconds(stats->counts[COUNT_COMPUTE_NS]),
                  "download", seconds(stats->counts[COUNT_DOWNLOAD_NS]),
                  "latency", seconds(stats->counts[COUNT_LATENCY_NS]),
                  "routes",
                  "direct", count(stats, COUNT_DIRECT),
                  "banded", count(stats, COUNT_BANDED),
                  "batched", count(stats, COUNT_BATCHED),
                  "device_bytes", (json_int_t)account_used(account, RESOURCE_DEVICE),
                  "pinned_bytes", (json_int_t)account_used(account, RESOURCE_PINNED),
                  "table_bytes", (json_int_t)account_used(account, RESOURCE_TABLES),
                  "plans", (json_int_t)account_used(account, RESOURCE_PLANS)));
    /* clang-format on */
    return object;
}

struct listed_chain {
    char label[CHAIN_LABEL_SIZE];
    struct plan_summary summary;
};

/* The engine needs the client's lock for every job, so it is held only to make these copies. */
static size_t copy_chains(struct client *client, struct listed_chain *chains)
{
    size_t found = 0;
    pthread_mutex_lock(&client->lock);
    for (size_t i = 0; i < GPUIMG_MAX_OBJECTS && found < MAX_LISTED_CHAINS; i++) {
        const struct plan *plan = client->handles[HANDLE_PLAN][i].object;
        if (!plan)
            continue;
        memcpy(chains[found].label, plan->label, sizeof plan->label);
        chains[found++].summary = plan->summary;
    }
    pthread_mutex_unlock(&client->lock);
    return found;
}

static json_t *chains(struct client *client)
{
    struct listed_chain copies[MAX_LISTED_CHAINS];
    const size_t found = copy_chains(client, copies);
    json_t *list = json_array();
    for (const struct listed_chain *each = copies; each < copies + found; each++) {
        json_t *outputs = json_array();
        for (uint32_t i = 0; i < each->summary.output_count; i++)
            json_array_append_new(outputs,
                                  json_string(layout_text(&each->summary.outputs[i].layout).text));
        json_array_append_new(list, json_pack("{so ss so}", "chain", text(each->label), "input",
                                              layout_text(&each->summary.input).text, "outputs",
                                              outputs));
    }
    return list;
}

static json_t *clients(const struct connection *asker)
{
    static const char *const priorities[] = {"low", "normal", "high"};
    json_t *list = json_array();
    for (const struct connection *each = asker->server->connections; each; each = each->next) {
        if (each == asker || !connection_is_client(each))
            continue;
        struct client *client = each->client;
        /* clang-format off */
        json_t *item = json_pack("{sI so si sI ss si sI so}",
                                 "id", (json_int_t)each->serial,
                                 "name", text(each->name),
                                 "pid", each->peer.pid,
                                 "uid", (json_int_t)each->peer.uid,
                                 "priority", priorities[client->priority - GPUIMG_PRIORITY_LOW],
                                 "depth", (int)client->ring.depth,
                                 "queued", (json_int_t)client->queued,
                                 "chains", chains(client));
        /* clang-format on */
        json_array_insert_new(list, 0, with_stats(item, &client->stats, &each->account));
    }
    return list;
}

static void append_channel(const struct channel *channel, void *list)
{
    /* clang-format off */
    json_array_append_new(
        list,
        json_pack("{ss sI so ss sI sI sI sb sb}",
                  "name", channel->name,
                  "client", (json_int_t)channel->publisher.client,
                  "publisher", text(channel->publisher.name),
                  "frame", layout_text(&channel->format.layout).text,
                  "frames", (json_int_t)channel->format.frames,
                  "published", (json_int_t)(channel->header->published & INT64_MAX),
                  "bytes", (json_int_t)channel->bytes,
                  "public", channel->is_public,
                  "compressed", (int)channel->format.compressed));
    /* clang-format on */
}

static json_t *channels(void)
{
    json_t *list = json_array();
    channels_visit(append_channel, list);
    return list;
}

static json_t *gauge_item(const char *name, const struct gauge *gauge, uint64_t busy_ns)
{
    return json_pack("{ss sf sf}", "name", name, "busy", gauge->busy, "busy_seconds",
                     seconds(busy_ns));
}

static json_t *slots(const struct server *server, const struct pipeline *pipeline)
{
    json_t *list = json_array();
    for (int i = 0; i < pipeline->device.slot_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        json_array_append_new(
            list, gauge_item(name, &server->slots[i], pipeline->device.slots[i].busy_ns));
    }
    return list;
}

static json_t *streams(const struct server *server, const struct pipeline *pipeline)
{
    static const char *const fixed[QUEUE_COMPUTE] = {"upload", "download", "long", "urgent"};
    json_t *list = json_array();
    for (int i = 0; i < pipeline->device.queue_count; i++) {
        char name[24];
        snprintf(name, sizeof name, "compute%d", i - QUEUE_COMPUTE);
        json_array_append_new(list,
                              gauge_item(i < QUEUE_COMPUTE ? fixed[i] : name, &server->queues[i],
                                         pipeline->device.queues[i].busy_ns));
    }
    return list;
}

/* The number of jobs under each power of two, in microseconds. The last entry has them all. */
static json_t *histogram(const struct stats *stats)
{
    json_t *list = json_array();
    json_int_t jobs = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        jobs += (json_int_t)stats->latencies[i];
        if (i % BUCKETS_PER_OCTAVE == BUCKETS_PER_OCTAVE - 1)
            json_array_append_new(list,
                                  json_pack("{sI sI}", "under_us",
                                            (json_int_t)latency_bucket_limit(i), "jobs", jobs));
    }
    return list;
}

static json_t *report(const struct connection *asker)
{
    const struct server *server = asker->server;
    const struct pipeline *pipeline = engine_pipeline(server->engine);
    /* clang-format off */
    json_t *root = json_pack("{ss ss so so si sf sI sI so so so so so}",
                             "version", GPUIMG_VERSION,
                             "backend", server->backend->name,
                             "device", text(server->backend->describe()),
                             "socket", text(server->listener.path),
                             "pid", getpid(),
                             "uptime_s", seconds(clock_now() - server->started),
                             "slot_size", (json_int_t)server->config.slot_size,
                             "refused_connections", (json_int_t)server->refused,
                             "clients", clients(asker),
                             "channels", channels(),
                             "slots", slots(server, pipeline),
                             "streams", streams(server, pipeline),
                             "latency_histogram", histogram(&pipeline->totals));
    /* clang-format on */
    return with_stats(root, &pipeline->totals, NULL);
}

int status_write(const struct connection *asker, int *fd, struct error *error)
{
    json_t *root = report(asker);
    char *json = root ? json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(12)) : NULL;
    json_decref(root);
    *fd = memfd_create("gpuimg-status", MFD_CLOEXEC);
    int status = GPUIMG_OK;
    if (!json || *fd < 0 || dprintf(*fd, "%s", json) < 0)
        status = fail(error, GPUIMG_ERR_SYSTEM, "gpuimgd cannot write its status: %s",
                      memfd_strerror(errno));
    free(json);
    return status;
}
