/* Sleeps on the clients' bells, with an alarm for the next camera frame that is due. */
#include "daemon/engine/idle.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "proto/clock.h"

/* An idle engine wakes this often, to check the device and show the watchdog that it is alive. */
#define HEARTBEAT_MS 250
#define EVENTS_PER_WAKE 64

/* A device that has been left alone for this long is slow to start. */
#define COLD_AFTER_NS (1000 * NS_PER_US)

static bool watch(const struct idle *idle, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    return epoll_ctl(idle->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

int idle_open(struct idle *idle, const struct backend *backend, struct error *error)
{
    idle->backend = backend;
    idle->epoll = epoll_create1(EPOLL_CLOEXEC);
    idle->eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    idle->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (idle->epoll < 0 || idle->eventfd < 0 || idle->timer < 0 || !watch(idle, idle->eventfd) ||
        !watch(idle, idle->timer))
        return fail(error, GPUIMG_ERR_SYSTEM, "cannot start the engine: %s", strerror(errno));
    if (backend->notify)
        backend->notify(idle->eventfd);
    return GPUIMG_OK;
}

void idle_close(struct idle *idle)
{
    if (idle->backend->notify)
        idle->backend->notify(-1);
    close_fd(&idle->epoll);
    close_fd(&idle->eventfd);
    close_fd(&idle->timer);
}

bool idle_watch(struct idle *idle, const struct client *client)
{
    return watch(idle, client->bell);
}

void idle_unwatch(struct idle *idle, const struct client *client)
{
    epoll_ctl(idle->epoll, EPOLL_CTL_DEL, client->bell, NULL);
}

/* Raises the flag in each ring. Returns false if a job came in first. */
static bool announce_sleep(struct client *clients)
{
    bool quiet = true;
    for (struct client *client = clients; client; client = client->next) {
        const bool can_take = !client->waiting && client->admitted < client->drain_limit &&
                              !client->closing && !client->broken;
        quiet &= ring_set_asleep(&client->ring, true) == client->admitted || !can_take ||
                 client_is_held(client);
    }
    return quiet;
}

/* `alarm` is 0 for none. */
static bool sleep_until(struct idle *idle, struct client *clients, uint64_t alarm)
{
    if (alarm != idle->alarm) {
        const struct itimerspec setting = {.it_value = clock_timespec(alarm)};
        timerfd_settime(idle->timer, TFD_TIMER_ABSTIME, &setting, NULL);
        idle->alarm = alarm;
    }
    struct epoll_event events[EVENTS_PER_WAKE];
    const int count = announce_sleep(clients)
                          ? epoll_wait(idle->epoll, events, EVENTS_PER_WAKE, HEARTBEAT_MS)
                          : -1;
    for (int i = 0; i < count; i++) {
        const int fd = events[i].data.fd;
        eventfd_t ignored; /* a timer is read in the same way */
        if (fd == idle->eventfd || fd == idle->timer)
            eventfd_read(fd, &ignored);
        else if (!bell_drain(fd))
            epoll_ctl(idle->epoll, EPOLL_CTL_DEL, fd, NULL);
    }
    for (struct client *client = clients; client; client = client->next)
        ring_set_asleep(&client->ring, false);
    return count != 0;
}

/* Waking the engine alone gains little. The driver's code must have run lately too. */
static void keep_warm(struct idle *idle, const struct client *client, uint64_t last_work,
                      uint64_t now)
{
    if (!idle->backend->warm || now < max64(last_work, idle->last_warm) + COLD_AFTER_NS)
        return;
    idle->backend->warm(client->priority == GPUIMG_PRIORITY_HIGH);
    idle->last_warm = now;
}

bool idle_wait(struct idle *idle, struct client *clients, uint64_t last_work, uint64_t now)
{
    /* A back end that can wake the engine computes on the cores that polling would take. */
    const uint64_t spin_ns = idle->backend->notify ? 0 : idle->spin_ns;
    uint64_t alarm = 0;
    bool likely = false;
    for (const struct client *client = clients; client && spin_ns; client = client->next) {
        likely |= now < client->last_finished + pace_linger(&client->pace, spin_ns);
        struct window frame;
        if (!pace_next_frame(&client->pace, now, &frame))
            continue;
        if (now >= frame.opens) {
            keep_warm(idle, client, last_work, now);
            likely = true;
        } else if (!alarm || frame.opens < alarm) {
            alarm = frame.opens;
        }
    }
    if (!likely)
        return sleep_until(idle, clients, alarm);
    spin_pause();
    return true;
}
