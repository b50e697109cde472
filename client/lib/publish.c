/*
 * Gives jobs their places in a channel's ring, and publishes their frames.
 *
 * A job's frames lie in a row, so one that does not fit before the ring's end starts again at place
 * 0. It skips fewer places than it has frames, and unfinished jobs have at most half of the ring.
 * So together they never reach the newest settled frame, nor each other's places.
 */
#include <inttypes.h>
#include <string.h>

#include "client/lib/channel.h"
#include "proto/clock.h"

/* A core that has been idle for this long can take longer to wake than a job takes to run. */
#define LONG_PAUSE_NS (2 * NS_PER_MS)

static uint64_t frames_at(const struct flight *flight, int place)
{
    const uint64_t group = flight->plan->summary.outputs[place - PLACE_OUTPUT].group;
    return group ? flight->entry.frames / group : 1;
}

static struct channel *channel_at(const struct flight *flight, int place)
{
    return channel_of(&flight->buffers[place]->object);
}

static int check_frames(const struct channel *channel, const struct flight *flight, int place)
{
    const struct plan_summary *plan = &flight->plan->summary;
    const int output = place - PLACE_OUTPUT;
    const struct layout *layout = &plan->outputs[output].layout;
    const bool compressed = place_chunk_stride(plan, place);
    if (compressed != channel->format.compressed ||
        memcmp(layout, &channel->format.layout, sizeof *layout) != 0)
        return api_fail(GPUIMG_ERR_INVALID,
                        "output %d has %sframes of %s, but channel \"%s\" carries %sframes of %s",
                        output, compressed ? "compressed " : "", layout_text(layout).text,
                        channel->name, channel->format.compressed ? "compressed " : "",
                        layout_text(&channel->format.layout).text);
    if (frames_at(flight, place) > channel->format.frames / 2)
        return api_fail(GPUIMG_ERR_LIMIT,
                        "the job has %" PRIu64 " frames for channel \"%s\", which is over half of "
                        "its ring of %u; split the job, or give the channel more frames",
                        frames_at(flight, place), channel->name, channel->format.frames);
    return GPUIMG_OK;
}

int publish_prepare(struct flight *flight, int place)
{
    const struct channel *channel = channel_at(flight, place);
    if (place < PLACE_OUTPUT || place >= PLACE_JOB_INPUT)
        return api_fail(GPUIMG_ERR_INVALID,
                        "channel \"%s\" can only be a job's output, not an input or its state; "
                        "subscribe to read it",
                        channel->name);
    if (place - PLACE_OUTPUT >= (int)flight->plan->summary.output_count)
        return GPUIMG_OK; /* job_check refuses it */
    struct job_place *given = &flight->entry.places[place];
    if (given->offset || given->row_stride || given->frame_stride)
        return api_fail(GPUIMG_ERR_INVALID,
                        "output %d is channel \"%s\", which places its frames itself; leave the "
                        "offset and strides at 0",
                        place - PLACE_OUTPUT, channel->name);
    for (int other = PLACE_OUTPUT; other < place; other++)
        if (flight->buffers[other] == flight->buffers[place])
            return api_fail(GPUIMG_ERR_INVALID,
                            "outputs %d and %d are both channel \"%s\"; give each its own",
                            other - PLACE_OUTPUT, place - PLACE_OUTPUT, channel->name);
    if (check_frames(channel, flight, place))
        return last_error()->code;
    given->offset = channel->sizes.first_place;
    given->frame_stride = frames_at(flight, place) > 1 ? channel->sizes.place_stride : 0;
    flight->channels |= 1U << place;
    return GPUIMG_OK;
}

const struct channel *publish_find_full(const struct flight *flight)
{
    for (unsigned left = flight->channels; left; left &= left - 1) {
        const int place = __builtin_ctz(left);
        const struct channel *channel = channel_at(flight, place);
        const uint64_t unfinished = channel->numbered - channel->settled;
        if (unfinished + frames_at(flight, place) > channel->format.frames / 2)
            return channel;
    }
    return NULL;
}

/* Returns the first of the places. */
static uint32_t reserve(struct channel *channel, uint32_t count)
{
    const uint32_t first =
        channel->next_place + count <= channel->format.frames ? channel->next_place : 0;
    channel->next_place = first + count;
    for (uint32_t place = first; place < first + count; place++) {
        channel->oldest = later(channel->oldest, channel->occupants[place]);
        channel->occupants[place] = ++channel->numbered;
    }
    /*
     * The fence puts this before the job's submission and the new records. So a subscriber that has
     * read anything which those caused finds, after its own fence, that its frame has gone.
     */
    atomic_store_explicit(&channel->header->oldest, channel->oldest, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    return first;
}

void publish_reserve(struct flight *flight)
{
    for (unsigned left = flight->channels; left; left &= left - 1) {
        const int place = __builtin_ctz(left);
        struct channel *channel = channel_at(flight, place);
        flight->entry.places[place].offset +=
            reserve(channel, frames_at(flight, place)) * channel->sizes.place_stride;
    }
}

void publish_expect(const struct flight *flight)
{
    for (unsigned left = flight->channels; left; left &= left - 1) {
        struct channel *channel = channel_at(flight, __builtin_ctz(left));
        if (channel->paused_at && flight->entry.submitted > channel->paused_at + LONG_PAUSE_NS)
            channel_expect(channel->header, channel->settled);
        channel->paused_at = 0;
    }
}

static void settle(struct channel *channel, uint32_t first, uint32_t count,
                   const struct gpuimg_completion *completion)
{
    struct channel_header *header = channel->header;
    const bool good = completion->status == GPUIMG_OK;
    for (uint32_t place = first; place < first + count; place++) {
        struct channel_record *record =
            channel_record_of(header, channel->format.frames, channel->settled++);
        atomic_store_explicit(&record->good, good, memory_order_relaxed);
        atomic_store_explicit(&record->place, place, memory_order_relaxed);
        atomic_store_explicit(&record->tag, completion->tag, memory_order_relaxed);
        atomic_store_explicit(&record->submitted, completion->submitted, memory_order_relaxed);
        atomic_store_explicit(&record->finished, completion->finished, memory_order_relaxed);
    }
    if (channel->settled == channel->numbered)
        channel->paused_at = completion->finished;
    if (good)
        channel->published = channel->settled;
    /*
     * Release: whoever sees a count also sees the records, and the frames, which were written
     * before the completion that this thread has read. Whoever sees `published` sees `settled` as
     * high.
     */
    atomic_store_explicit(&header->settled, channel->settled, memory_order_release);
    atomic_store_explicit(&header->published, channel->published, memory_order_release);
    channel_announce(header);
}

void publish_settle(const struct flight *flight, const struct gpuimg_completion *completion)
{
    for (unsigned left = flight->channels; left; left &= left - 1) {
        const int place = __builtin_ctz(left);
        struct channel *channel = channel_at(flight, place);
        const uint64_t offset = flight->entry.places[place].offset - channel->sizes.first_place;
        settle(channel, offset / channel->sizes.place_stride, frames_at(flight, place), completion);
    }
}
