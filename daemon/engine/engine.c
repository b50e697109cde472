/* The engine's loop: rings to scheduler to slots and back, and sleep when it has nothing to do. */
#include "daemon/engine/engine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "daemon/engine/idle.h"
#include "daemon/engine/scheduler.h"
#include "daemon/log.h"
#include "proto/clock.h"

struct engine {
    pthread_t thread;
    void (*wake)(void *);
    void *context;

    /* Shared with the control thread. */
    pthread_mutex_t lock;
    struct client *arriving, *leaving; /* under `lock` */
    atomic_bool has_arrivals, drain_asked, drained, stopping, turned;

    /* The engine's own. */
    struct client *clients;
    int urgent_clients;
    struct scheduler scheduler;
    struct pipeline pipeline;
    struct idle idle;
};

_Noreturn void engine_fail(struct engine *engine, const char *cause)
{
    isolation_blame(&engine->pipeline.device);
    log_line(LOG_ERR, "device fault: %s; exiting, so that a new process can use the device", cause);
    log_exit();
}

/* One slot is kept free while a high-priority client is connected, so that it need not wait. */
static void count_urgent(struct engine *engine, const struct client *client, int change)
{
    if (client->priority == GPUIMG_PRIORITY_HIGH)
        engine->urgent_clients += change;
    struct device *device = &engine->pipeline.device;
    device->reserved = engine->urgent_clients > 0 && device->slot_count > 2;
}

static void adopt_arrivals(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->has_arrivals = false;
    while (engine->arriving) {
        struct client *client = engine->arriving;
        engine->arriving = client->next;
        client->next = engine->clients;
        engine->clients = client;
        count_urgent(engine, client, 1);
        if (!idle_watch(&engine->idle, client))
            client->broken = true;
    }
    pthread_mutex_unlock(&engine->lock);
}

static void hand_back(struct engine *engine, struct client *client)
{
    idle_unwatch(&engine->idle, client);
    count_urgent(engine, client, -1);
    pthread_mutex_lock(&engine->lock);
    client->next = engine->leaving;
    engine->leaving = client;
    pthread_mutex_unlock(&engine->lock);
    engine->wake(engine->context);
}

static bool publish_jobs(struct engine *engine)
{
    bool moved = false;
    for (struct client *client = engine->clients; client; client = client->next)
        moved |= jobs_publish(client, &engine->pipeline.totals);
    return moved;
}

/* Takes the client's next job, and ends jobs that should stop. Returns whether it did either. */
static bool admit_job(struct engine *engine, struct client *client, uint64_t now)
{
    bool moved = false;
    for (; client_has_new_job(client) && !client->waiting; moved = true)
        scheduler_admit(client, now);
    for (; client->waiting && job_should_stop(client->waiting, now); moved = true)
        pipeline_stop_job(&engine->pipeline, client->waiting, clock_now());
    return moved;
}

/* Also hands back the clients that have left, once none of their jobs remains. */
static bool admit_jobs(struct engine *engine, uint64_t now)
{
    bool moved = false;
    for (struct client **at = &engine->clients; *at;) {
        struct client *client = *at;
        moved |= admit_job(engine, client, now);
        if ((client->closing || client->broken) && client->published == client->admitted) {
            *at = client->next;
            hand_back(engine, client);
        } else {
            at = &client->next;
        }
    }
    return moved;
}

static bool start_part(struct engine *engine, uint64_t now)
{
    struct pipeline *pipeline = &engine->pipeline;
    const struct device *device = &pipeline->device;
    struct batch batch;
    if (device->busy == device->slot_count ||
        !scheduler_pick(&engine->scheduler, engine->clients, device, &pipeline->isolation, now,
                        &batch))
        return false;
    pipeline_start(pipeline, &batch, !device->busy && engine->scheduler.alone, now);
    return true;
}

static void drain(struct engine *engine)
{
    bool finished = true;
    for (struct client *client = engine->clients; client; client = client->next) {
        /* It only ever falls, so jobs that a client takes back are not waited for. */
        const uint64_t submitted = ring_submitted(&client->ring);
        if (client->drain_limit > submitted)
            client->drain_limit = submitted;
        finished &= client->published >= client->drain_limit;
    }
    if (finished && !atomic_exchange(&engine->drained, true))
        engine->wake(engine->context);
}

static bool turn(struct engine *engine)
{
    struct pipeline *pipeline = &engine->pipeline;
    if (engine->has_arrivals)
        adopt_arrivals(engine);
    bool moved = pipeline_advance(pipeline);
    if (pipeline->faulted)
        engine_fail(engine, pipeline->device.backend->fault());
    /* In this order, a client that answers a completion at once can join this turn's batch. */
    moved |= publish_jobs(engine);
    moved |= admit_jobs(engine, clock_now());
    moved |= start_part(engine, clock_now());
    moved |= isolation_update(&pipeline->isolation, &pipeline->device);
    if (engine->drain_asked)
        drain(engine);
    return moved;
}

static void check_device(struct engine *engine)
{
    const char *fault = engine->pipeline.device.backend->fault();
    if (fault)
        engine_fail(engine, fault);
}

/* Whether something is about to happen that would not wake a sleeping engine. */
static bool must_poll(const struct engine *engine)
{
    const struct device *device = &engine->pipeline.device;
    return engine->scheduler.holding || (device->busy && !device->backend->notify);
}

static void *run(void *context)
{
    struct engine *engine = context;
    check_device(engine);
    for (uint64_t last_work = 0; !engine->stopping;) {
        const bool moved = turn(engine);
        atomic_store_explicit(&engine->turned, true, memory_order_relaxed);
        if (moved)
            last_work = clock_now();
        else if (must_poll(engine))
            spin_pause();
        else if (!idle_wait(&engine->idle, engine->clients, last_work, clock_now()))
            check_device(engine);
    }
    return NULL;
}

static void engine_free(struct engine *engine)
{
    idle_close(&engine->idle);
    device_close(&engine->pipeline.device);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

static int start_thread(struct engine *engine, struct error *error)
{
    const int cause = pthread_create(&engine->thread, NULL, run, engine);
    if (cause)
        return fail(error, GPUIMG_ERR_SYSTEM, "cannot start the engine: %s", strerror(cause));
    pthread_setname_np(engine->thread, "gpuimgd-engine");
    return GPUIMG_OK;
}

int engine_start(const struct config *config, const struct backend *backend, void (*wake)(void *),
                 void *context, struct engine **engine, struct error *error)
{
    *engine = NULL;
    struct engine *made = calloc(1, sizeof *made);
    if (!made)
        return fail(error, GPUIMG_ERR_NO_MEMORY, "too little memory to start");
    made->wake = wake;
    made->context = context;
    pthread_mutex_init(&made->lock, NULL);
    engine_configure(made, config);
    if (idle_open(&made->idle, backend, error) ||
        pipeline_open(&made->pipeline, config, backend, error) || start_thread(made, error)) {
        engine_free(made);
        return error->code;
    }
    *engine = made;
    return GPUIMG_OK;
}

/* Raises a flag that the engine looks at on every turn, and wakes it. */
static void signal_engine(struct engine *engine, atomic_bool *flag)
{
    *flag = true;
    eventfd_write(engine->idle.eventfd, 1);
}

void engine_stop(struct engine *engine)
{
    signal_engine(engine, &engine->stopping);
    pthread_join(engine->thread, NULL);
    engine_free(engine);
}

void engine_configure(struct engine *engine, const struct config *config)
{
    engine->idle.spin_ns = config->spin_us * NS_PER_US;
}

void engine_attach(struct engine *engine, struct client *client)
{
    pthread_mutex_lock(&engine->lock);
    client->next = engine->arriving;
    engine->arriving = client;
    pthread_mutex_unlock(&engine->lock);
    signal_engine(engine, &engine->has_arrivals);
}

void engine_detach(struct engine *engine, struct client *client)
{
    signal_engine(engine, &client->closing);
}

struct client *engine_collect(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    struct client *client = engine->leaving;
    if (client)
        engine->leaving = client->next;
    pthread_mutex_unlock(&engine->lock);
    return client;
}

void engine_drain(struct engine *engine)
{
    signal_engine(engine, &engine->drain_asked);
}

bool engine_is_drained(struct engine *engine)
{
    return engine->drained;
}

bool engine_is_progressing(struct engine *engine, uint64_t patience_ns)
{
    const uint64_t now = clock_now();
    const struct device *device = &engine->pipeline.device;
    for (int i = 0; i < device->queue_count; i++)
        if (load_is_stuck(&device->queues[i], now, patience_ns))
            return false;
    return atomic_exchange(&engine->turned, false);
}

struct pipeline *engine_pipeline(struct engine *engine)
{
    return &engine->pipeline;
}
