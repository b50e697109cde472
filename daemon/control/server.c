/* Starts the daemon, and handles signals, timers and systemd's notifications. */
#include "daemon/control/server.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/control/connection.h"
#include "daemon/control/selftest.h"
#include "daemon/control/status.h"
#include "daemon/guard.h"
#include "daemon/log.h"
#include "proto/clock.h"

#define MS_PER_S 1000
#define TICK_MS 1000
#define FEEDS_PER_WATCHDOG_PERIOD 4

/* For the signal handler, which has no context. */
static _Atomic(struct pipeline *) running_pipeline;

static void last_words(void)
{
    if (running_pipeline)
        isolation_blame(&running_pipeline->device);
}

static void notify_status(const struct server *server)
{
    sd_notifyf(0, "STATUS=%s back end (%s), %zu clients, %.0f frames/s", server->backend->name,
               server->backend->describe(), connections_count_clients(server),
               engine_pipeline(server->engine)->totals.frames_per_s);
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void on_tick(uv_timer_t *timer)
{
    struct server *server = timer->data;
    status_tick(server);
    connections_drop_silent(server);
    notify_status(server);
    log_flush();
    if (!server->draining)
        uv_poll_start(&server->accepting, UV_READABLE, on_connection);
}

static void on_watchdog(uv_timer_t *timer)
{
    const struct server *server = timer->data;
    if (engine_is_progressing(server->engine, uv_timer_get_repeat(timer) * NS_PER_MS))
        sd_notify(0, "WATCHDOG=1");
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    /* If even accepting fails, the socket stays readable; the next tick tries again. */
    if (!connection_accept(poll->data))
        uv_poll_stop(poll);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void server_check_finished(struct server *server)
{
    if (server->draining && !server->connections)
        uv_stop(&server->loop);
}

static void on_engine_news(uv_async_t *async)
{
    struct server *server = async->data;
    for (struct client *client; (client = engine_collect(server->engine));)
        connection_client_returned(client->owner);
    if (engine_is_drained(server->engine))
        connections_close_all(server);
    server_check_finished(server);
}

static void wake_control(void *context)
{
    struct server *server = context;
    uv_async_send(&server->engine_news);
}

static void start_timer(struct server *server, uv_timer_t *timer, uv_timer_cb callback, uint64_t ms)
{
    uv_timer_init(&server->loop, timer);
    timer->data = server;
    uv_timer_start(timer, callback, ms, ms);
}

/* No job is lost by this: its client gives it to the next daemon, as after a crash. */
static void on_drain_timeout(uv_timer_t *timer)
{
    struct server *server = timer->data;
    uv_timer_stop(timer);
    if (!engine_is_drained(server->engine))
        log_line(LOG_WARNING, "leaving the jobs that drain_timeout_s was too short for to the "
                              "next daemon");
    connections_close_all(server);
}

static void on_terminate(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;
    (void)number;
    if (server->draining) {
        log_line(LOG_NOTICE, "stopping at once, on a second signal");
        log_exit();
    }
    log_line(LOG_NOTICE, "stopping once the submitted jobs are done");
    sd_notify(0, "STOPPING=1");
    server->draining = true;
    uv_close((uv_handle_t *)&server->accepting, NULL);
    listener_close(&server->listener);
    engine_drain(server->engine);
    start_timer(server, &server->drain_timeout, on_drain_timeout,
                server->config.drain_timeout_s * MS_PER_S);
}

static void apply_config(struct server *server)
{
    log_set_level(config_log_level(&server->config));
    quota_configure(&server->config);
}

static void on_reload(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;
    (void)number;
    if (server->draining)
        return;
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now() / NS_PER_US);
    struct config fresh;
    struct error error;
    if (config_load(&fresh, server->source, &error)) {
        log_line(LOG_ERR, "%s; keeping the old settings", error.message);
    } else {
        config_update(&server->config, &fresh);
        log_line(LOG_NOTICE, "reloaded the settings");
        apply_config(server);
        engine_configure(server->engine, &server->config);
    }
    sd_notify(0, "READY=1");
}

static void watch_signal(struct server *server, uv_signal_t *handle, uv_signal_cb callback,
                         int number)
{
    uv_signal_init(&server->loop, handle);
    handle->data = server;
    uv_signal_start(handle, callback, number);
}

static uint64_t count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 0;
    uint64_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void serve(struct server *server)
{
    server->own_descriptors = count_descriptors();
    uv_update_time(&server->loop);
    uv_poll_init(&server->loop, &server->accepting, server->listener.fd);
    server->accepting.data = server;
    uv_poll_start(&server->accepting, UV_READABLE, on_connection);
    start_timer(server, &server->tick, on_tick, TICK_MS);
    uint64_t watchdog_us;
    if (sd_watchdog_enabled(0, &watchdog_us) > 0)
        start_timer(server, &server->watchdog, on_watchdog,
                    watchdog_us / 1000 / FEEDS_PER_WATCHDOG_PERIOD + 1);

    const struct config *config = &server->config;
    server->started = server->last_tick = clock_now();
    log_line(LOG_NOTICE,
             "ready on %s: %s back end (%s), %" PRIu64 " streams, %" PRIu64 " slots of %s",
             server->listener.path, server->backend->name, server->backend->describe(),
             config->streams, config->slots, size_text(config->slot_size).text);
    notify_status(server);
    sd_notify(0, "READY=1");
    uv_run(&server->loop, UV_RUN_DEFAULT);
}

static int run_engine(struct server *server, struct error *error)
{
    if (engine_start(&server->config, server->backend, wake_control, server, &server->engine,
                     error))
        return error->code;
    running_pipeline = engine_pipeline(server->engine);
    int status = selftest_run(&server->config, server->backend, server->engine, error);
    if (!status)
        status = pool_open(&server->pool, &server->loop, error);
    if (!status) {
        serve(server);
        pool_close(&server->pool);
    }
    running_pipeline = NULL;
    engine_stop(server->engine);
    return status;
}

static int run_loop(struct server *server, struct error *error)
{
    /* First, so that a signal during the slow start is kept until the loop runs. */
    watch_signal(server, &server->terminate, on_terminate, SIGTERM);
    watch_signal(server, &server->interrupt, on_terminate, SIGINT);
    watch_signal(server, &server->reload, on_reload, SIGHUP);
    uv_async_init(&server->loop, &server->engine_news, on_engine_news);
    server->engine_news.data = server;

    /* Before the device is opened: a second daemon fails quickly, and early clients can queue. */
    if (listener_open(&server->listener, &server->config, error))
        return error->code;
    server->backend = backend_open(&server->config, error);
    if (!server->backend)
        return error->code;
    const int status = run_engine(server, error);
    server->backend->close();
    return status;
}

int server_run(const struct config *config, const struct config_source *source, struct error *error)
{
    static struct server server;
    server.config = *config;
    server.source = source;
    server.listener.fd = -1;
    apply_config(&server);
    guard_install(last_words);
    if (!ring_semaphore_is_safe())
        return fail(error, GPUIMG_ERR_SYSTEM,
                    "this C library's semaphores cannot be shared safely; gpuimgd needs glibc");
    const int cause = uv_loop_init(&server.loop);
    if (cause)
        return fail(error, GPUIMG_ERR_SYSTEM, "cannot start the event loop: %s",
                    uv_strerror(cause));

    const int status = run_loop(&server, error);
    uv_walk(&server.loop, close_handle, NULL);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    uv_loop_close(&server.loop);
    listener_close(&server.listener);
    log_flush();
    return status;
}
