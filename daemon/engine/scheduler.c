/*
 * Fair scheduling by cost. Each client's `service` grows with the time that its parts take, and the
 * waiting client that has had the least goes next. High priority goes before all others, and low
 * priority is charged more for the same work.
 *
 * A client that sends its next job as soon as the last is done is seldom waiting when the choice is
 * made. So that it gets its share too, the others may only run a little ahead of it.
 *
 * Clients that pause between jobs want less than their share, and differ in service only by chance.
 * Among themselves they go in order of arrival, which gives the shortest worst wait.
 */
#include "daemon/engine/scheduler.h"

#include "daemon/engine/meter.h"
#include "proto/clock.h"

/* The most that a client can save up by being idle. */
#define MAX_CREDIT_NS (2 * NS_PER_MS)

/* How far others may get ahead of a client whose next job is expected. */
#define MAX_LEAD_NS (400 * NS_PER_US)

/* They stop waiting for it if its job runs for this many times the gap that it is allowed. */
#define PATIENCE_WHILE_RUNNING 16

/* How much more service than the chosen client another may have had, and still join its batch. */
#define MAX_JOINING_LEAD_NS (100 * NS_PER_US)

static bool is_high(const struct client *client)
{
    return client->priority == GPUIMG_PRIORITY_HIGH;
}

static bool goes_before(const struct client *a, const struct client *b)
{
    return is_high(a) != is_high(b) ? is_high(a) : a->service < b->service;
}

void scheduler_note_arrival(const struct job *job, uint64_t now)
{
    struct client *client = job->client;
    const uint64_t patience =
        min64((int64_t)(job->link_bytes / LINK_BYTES_PER_NS / 2), MAX_LEAD_NS);
    const bool prompt = now - client->last_finished < patience;
    /* Only a client that can keep the link busy by itself is worth leaving it idle for. */
    const bool large =
        job->link_bytes > MEDIUM_JOB_BYTES && !job->cut.has_passes && !job->on_device;
    client->patience_ns = large && prompt ? patience : 0;
    client->pauses = large && !prompt && client->published == job->number && job->single_part;
    client->last_arrived = now;
    if (job->number == client->published)
        pace_note(&client->pace, job->submitted,
                  job->submitted - min64(job->submitted, client->last_finished));
}

struct job *scheduler_admit(struct client *client, uint64_t now)
{
    struct job *job = job_admit(client);
    if (job->done)
        return NULL;
    scheduler_note_arrival(job, now);
    return job;
}

static bool may_start(const struct job *job, const struct device *device,
                      struct isolation *isolation, uint64_t now)
{
    return !isolation_bars(isolation, job, now) && device_find_slot(device, job);
}

/* Of the clients that pause as `best` does, the one that has waited longest. */
static struct client *first_to_arrive(struct client *clients, struct client *best,
                                      const struct device *device, struct isolation *isolation,
                                      uint64_t now)
{
    struct client *first = best;
    for (struct client *client = clients; client; client = client->next)
        if (client->waiting && client->pauses && client->priority == best->priority &&
            client->last_arrived < first->last_arrived &&
            client->service < best->service + MAX_CREDIT_NS + MAX_LEAD_NS &&
            may_start(client->waiting, device, isolation, now))
            first = client;
    return first;
}

static bool is_expected(const struct client *client, uint64_t now)
{
    if (client->waiting || !client->patience_ns)
        return false;
    if (client->published < client->admitted)
        return now < client->last_arrived + PATIENCE_WHILE_RUNNING * client->patience_ns;
    return now < client->last_finished + client->patience_ns;
}

/* Whether `best` should wait for a client that has had less, and is about to want more. */
static bool must_yield(const struct client *clients, const struct client *best, uint64_t now)
{
    for (const struct client *client = clients; client; client = client->next)
        if (is_expected(client, now) && is_high(client) == is_high(best) &&
            best->service > client->service + MAX_LEAD_NS)
            return true;
    return false;
}

/* The client that has had the least, among those whose next part could start. */
static struct client *choose_client(struct scheduler *scheduler, struct client *clients,
                                    const struct device *device, struct isolation *isolation,
                                    uint64_t now)
{
    struct client *best = NULL;
    uint64_t jobs = 0;
    for (struct client *client = clients; client; client = client->next) {
        if (!client->waiting)
            continue;
        jobs += atomic_load_explicit(&client->queued, memory_order_relaxed);
        const double floor = scheduler->front[is_high(client)] - MAX_CREDIT_NS;
        if (client->service < floor)
            client->service = floor;
        if (!isolation_bars(isolation, client->waiting, now) &&
            (!best || goes_before(client, best)) && device_find_slot(device, client->waiting))
            best = client;
    }
    scheduler->alone = jobs == 1;
    return best && best->pauses ? first_to_arrive(clients, best, device, isolation, now) : best;
}

/* A client with no job counts as one, since it may only be between two. */
static uint64_t count_unfinished(const struct client *clients)
{
    uint64_t jobs = 0;
    for (const struct client *each = clients; each; each = each->next)
        jobs += max64((int64_t)atomic_load_explicit(&each->queued, memory_order_relaxed), 1);
    return jobs;
}

/*
 * Adds the client's jobs from `job` on, or from its ring if that is NULL. Looking at the ring this
 * late catches the jobs that answer this turn's completions, so batches merge instead of splitting.
 */
static void gather_from(struct batch *batch, struct client *client, struct job *job, int most,
                        uint64_t now)
{
    for (; batch->count < most; job = job_after(job)) {
        if (!job && client_has_new_job(client))
            job = scheduler_admit(client, now);
        if (!job || !batch_add(batch, job, now))
            return;
    }
}

static void gather_batch(struct batch *batch, struct job *first, struct client *clients,
                         uint64_t now)
{
    batch->jobs[0] = first;
    batch->count = 1;
    batch->frames = first->next.frames;
    const int most = decide_batch_size(first, count_unfinished(clients));
    gather_from(batch, first->client, job_after(first), most, now);

    /* Other clients join out of turn. Only with small jobs does that cost nobody their share. */
    const struct client *chosen = first->client;
    for (struct client *client = clients; client && first->bytes <= SMALL_JOB_BYTES;
         client = client->next)
        if (client != chosen && client->priority == chosen->priority &&
            client->service <= chosen->service + MAX_JOINING_LEAD_NS)
            gather_from(batch, client, client->waiting, most, now);
}

bool scheduler_pick(struct scheduler *scheduler, struct client *clients,
                    const struct device *device, struct isolation *isolation, uint64_t now,
                    struct batch *batch)
{
    scheduler->holding = false;
    struct client *best = choose_client(scheduler, clients, device, isolation, now);
    if (!best ||
        (decide_waits_for_link(best->waiting) && !device_link_has_room(device, QUEUE_UPLOAD)))
        return false;
    scheduler->holding = must_yield(clients, best, now);
    if (scheduler->holding || !isolation_admits(isolation, best->waiting, now))
        return false;
    if (scheduler->front[is_high(best)] < best->service)
        scheduler->front[is_high(best)] = best->service;
    gather_batch(batch, best->waiting, clients, now);
    return true;
}
