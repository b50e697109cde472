/* Takes frames from a channel's memory, and trusts nothing in it. */
#include "client/lib/subscriber.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>

#include "client/lib/channel.h"
#include "proto/clock.h"

/* Nothing wakes a subscriber when the publisher dies, so it wakes this often to check. */
#define SLICE_NS (50 * NS_PER_MS)

/* A subscriber that is overtaken again and again reaches the newest frame in this many steps. */
#define STEPS_TO_NEWEST 2

enum outcome { TAKEN, NO_FRAME, OVERTAKEN, DAMAGED };

/* Acquire: the records and frames that a count covers were written before it. */
static uint64_t count_of(const _Atomic uint64_t *count)
{
    return atomic_load_explicit(count, memory_order_acquire);
}

void subscriber_start(gpuimg_subscriber *subscriber, uint64_t since)
{
    const uint64_t published = count_of(&subscriber->header->published);
    if (subscriber->latest && published)
        subscriber->next = published - 1;
    else if (subscriber->format.created < since)
        subscriber->next = count_of(&subscriber->header->settled);
    subscriber->accounted = subscriber->next;
}

/* Whether all that has been read of a frame and its record was the frame's own. */
static bool is_intact(const gpuimg_subscriber *subscriber, uint64_t number)
{
    /* The fence keeps those reads before this one. It pairs with the fence in publish.c. */
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&subscriber->header->oldest, memory_order_relaxed) <= number;
}

/*
 * Moves past the frames that are gone or not wanted, and returns the count of settled ones.
 *
 * After a pause the oldest frame loses the least. But it is the next to be overwritten, so a slow
 * subscriber that kept going there would never read a whole one.
 */
static uint64_t catch_up(gpuimg_subscriber *subscriber)
{
    const struct channel_header *header = subscriber->header;
    const uint64_t published = count_of(&header->published), settled = count_of(&header->settled);
    const uint64_t oldest =
        later(count_of(&header->oldest), settled - earlier(settled, subscriber->format.frames));
    const uint64_t newest = published > oldest ? published - 1 : oldest;
    if (subscriber->latest) {
        subscriber->next = later(subscriber->next, newest);
    } else if (subscriber->next < oldest) {
        const unsigned steps = subscriber->end ? 0 : subscriber->laps;
        subscriber->next = oldest + (newest - oldest) * steps / STEPS_TO_NEWEST;
        subscriber->laps += subscriber->laps < STEPS_TO_NEWEST;
    }
    return settled;
}

/* Describes frame `next`, and copies it unless `to` is NULL. NO_FRAME: its job failed. */
static enum outcome fetch(const gpuimg_subscriber *subscriber, void *to, struct gpuimg_frame *frame)
{
    const struct channel_sizes *sizes = &subscriber->sizes;
    const struct channel_record *record =
        channel_record_of(subscriber->header, subscriber->format.frames, subscriber->next);
    if (!atomic_load_explicit(&record->good, memory_order_relaxed))
        return NO_FRAME;
    const uint32_t place = atomic_load_explicit(&record->place, memory_order_relaxed);
    if (place >= subscriber->format.frames)
        return DAMAGED;
    const uint8_t *data =
        (const uint8_t *)subscriber->header + sizes->first_place + place * sizes->place_stride;
    uint64_t bytes = sizes->frame_bytes;
    if (subscriber->format.compressed) {
        bytes = ((const volatile struct gpuimg_chunk_header *)data)->bytes;
        data += sizeof(struct gpuimg_chunk_header);
    }
    if (bytes > sizes->frame_bytes)
        return DAMAGED;
    *frame = (struct gpuimg_frame){
        .data = to ? memcpy(to, data, bytes) : data,
        .bytes = bytes,
        .number = subscriber->next,
        .missed = subscriber->next - subscriber->accounted,
        .tag = atomic_load_explicit(&record->tag, memory_order_relaxed),
        .submitted = atomic_load_explicit(&record->submitted, memory_order_relaxed),
        .finished = atomic_load_explicit(&record->finished, memory_order_relaxed),
    };
    return TAKEN;
}

/* Looks at no more records than the ring has. */
static enum outcome try_to_take(gpuimg_subscriber *subscriber, void *to, struct gpuimg_frame *frame)
{
    for (const uint64_t settled = catch_up(subscriber); subscriber->next < settled;) {
        const enum outcome outcome = fetch(subscriber, to, frame);
        if (!is_intact(subscriber, subscriber->next))
            return OVERTAKEN;
        subscriber->next++;
        if (outcome == TAKEN)
            subscriber->taken = subscriber->accounted = subscriber->next;
        if (outcome != NO_FRAME)
            return outcome;
    }
    return NO_FRAME;
}

/* Acquire: the last frames were settled before it. */
static bool has_ended(const gpuimg_subscriber *subscriber)
{
    return atomic_load_explicit(&subscriber->header->ended, memory_order_acquire);
}

/* By default it polls once for each frame that the publisher says to expect. */
static uint64_t choose_spin_ns(gpuimg_subscriber *subscriber)
{
    const uint64_t before = subscriber->expected;
    subscriber->expected = count_of(&subscriber->header->expected);
    const bool is_due = subscriber->expected != before && subscriber->expected > subscriber->next;
    return is_due || subscriber->always_spins ? subscriber->spin_ns : 0;
}

/* Waits a while for the header to change, and notes if the publisher has gone instead. */
static void await_news(gpuimg_subscriber *subscriber, uint32_t seen, uint64_t deadline)
{
    struct channel_header *header = subscriber->header;
    uint64_t now = clock_now();
    for (const uint64_t until = earlier(now + choose_spin_ns(subscriber), deadline);
         now < until && header->news == seen; now = clock_now())
        sched_yield(); /* the publisher or the daemon may want this core */
    if (now < deadline && header->news == seen)
        channel_sleep(header, seen, earlier(now + SLICE_NS, deadline));
    if (header->news == seen && !channel_is_alive(subscriber->fd))
        subscriber->end = GPUIMG_ERR_ABANDONED;
}

static int report_end(gpuimg_subscriber *subscriber, struct gpuimg_frame *frame)
{
    *frame = (struct gpuimg_frame){.number = subscriber->next,
                                   .missed = subscriber->next - subscriber->accounted};
    subscriber->accounted = subscriber->next;
    if (subscriber->end == GPUIMG_ERR_ENDED)
        return api_fail(GPUIMG_ERR_ENDED, "the publisher has ended channel \"%s\"",
                        subscriber->name);
    return api_fail(GPUIMG_ERR_ABANDONED, "the publisher of channel \"%s\" died without ending it",
                    subscriber->name);
}

static int await_frame(gpuimg_subscriber *subscriber, void *to, struct gpuimg_frame *frame,
                       int timeout_ms)
{
    const uint64_t deadline = deadline_after(timeout_ms);
    /* Even with no time to wait, it has enough turns to reach the newest frame or see a death. */
    for (uint64_t turn = 0;; turn++) {
        /* Acquire, and first: whatever this turn misses changes `news`, which ends the sleep. */
        const uint32_t seen = atomic_load_explicit(&subscriber->header->news, memory_order_acquire);
        if (has_ended(subscriber))
            subscriber->end = GPUIMG_ERR_ENDED;
        const enum outcome outcome = try_to_take(subscriber, to, frame);
        if (outcome == TAKEN)
            return GPUIMG_OK;
        if (outcome == DAMAGED)
            return api_fail(GPUIMG_ERR_PROTOCOL,
                            "the publisher of channel \"%s\" has damaged frame %" PRIu64,
                            subscriber->name, subscriber->next - 1);
        if (outcome == NO_FRAME && subscriber->end)
            return report_end(subscriber, frame);
        if (outcome == NO_FRAME) {
            subscriber->laps = 0;
            if (turn && clock_now() >= deadline)
                return api_fail(GPUIMG_ERR_TIMEOUT, "channel \"%s\" had no frame within %d ms",
                                subscriber->name, timeout_ms);
            await_news(subscriber, seen, deadline);
        } else if (turn > STEPS_TO_NEWEST && clock_now() >= deadline) {
            return api_fail(GPUIMG_ERR_TIMEOUT,
                            "for %d ms, channel \"%s\" overwrote each frame before it was read; "
                            "give the channel more frames",
                            timeout_ms, subscriber->name);
        }
    }
}

static int take(gpuimg_subscriber *subscriber, void *to, struct gpuimg_frame *theirs,
                int timeout_ms)
{
    if (struct_check(theirs, "gpuimg_frame"))
        return last_error()->code;
    struct gpuimg_frame frame = {0};
    const int status = await_frame(subscriber, to, &frame, timeout_ms);
    if (status && status != subscriber->end)
        frame = (struct gpuimg_frame){0};
    struct_write(theirs, &frame, sizeof frame);
    return status;
}

int gpuimg_subscriber_read(gpuimg_subscriber *subscriber, void *to, uint64_t bytes,
                           struct gpuimg_frame *frame, int timeout_ms)
{
    if (!subscriber || !to)
        return api_null_argument();
    if (bytes < subscriber->sizes.frame_bytes)
        return api_fail(GPUIMG_ERR_INVALID,
                        "a frame of channel \"%s\" needs room for %" PRIu64 " bytes, not %" PRIu64,
                        subscriber->name, subscriber->sizes.frame_bytes, bytes);
    return take(subscriber, to, frame, timeout_ms);
}

int gpuimg_subscriber_peek(gpuimg_subscriber *subscriber, struct gpuimg_frame *frame,
                           int timeout_ms)
{
    return subscriber ? take(subscriber, NULL, frame, timeout_ms) : api_null_argument();
}

int gpuimg_subscriber_check(const gpuimg_subscriber *subscriber)
{
    if (!subscriber)
        return api_null_argument();
    if (!subscriber->taken)
        return api_fail(GPUIMG_ERR_INVALID, "no frame has been taken, so there is none to check");
    if (is_intact(subscriber, subscriber->taken - 1))
        return GPUIMG_OK;
    return api_fail(GPUIMG_ERR_OVERWRITTEN,
                    "frame %" PRIu64 " of channel \"%s\" was overwritten while it was in use; "
                    "copy it, or give the channel more frames",
                    subscriber->taken - 1, subscriber->name);
}

int gpuimg_subscriber_describe(const gpuimg_subscriber *subscriber,
                               struct gpuimg_channel_info *info, struct gpuimg_layout *layout)
{
    if (!subscriber)
        return api_null_argument();
    if (info && channel_export(&subscriber->format, &subscriber->sizes,
                               count_of(&subscriber->header->published), info))
        return last_error()->code;
    return layout ? layout_export(&subscriber->format.layout, layout) : GPUIMG_OK;
}
