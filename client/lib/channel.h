/* A channel as its publisher holds it: a buffer whose places the library gives to jobs in turn. */
#ifndef LIB_CHANNEL_H
#define LIB_CHANNEL_H

#include "client/lib/client.h"
#include "client/lib/fork.h"
#include "gpuimg_channel.h"
#include "proto/channel.h"

struct channel {
    gpuimg_buffer buffer; /* its `data` is NULL */

    /* Constant. */
    char name[GPUIMG_MAX_CHANNEL_NAME + 1];
    bool is_public;
    struct channel_format format;
    struct channel_sizes sizes;
    struct channel_header *header; /* mapped with the records, and never read */
    int read_only;                 /* the descriptor that subscribers get */
    struct parent_fd life;         /* holds the lock that shows the publisher to be alive */

    /* Under the client's `lock`. */
    uint64_t numbered; /* frames that jobs have been given */
    uint64_t oldest, settled, published;
    uint64_t paused_at; /* when its last unfinished job finished; 0 while it has some */
    bool ended;
    uint32_t next_place;
    uint64_t occupants[]; /* for each place, 1 + the last frame that it was given to, or 0 */
};

/* The channel that an object is, or NULL. */
static inline struct channel *channel_of(const struct object *object)
{
    return object->is_channel ? (struct channel *)object : NULL;
}

/* channel.c. Fills in a caller's struct. */
int channel_export(const struct channel_format *format, const struct channel_sizes *sizes,
                   uint64_t published, struct gpuimg_channel_info *info);

/* As object_send does for a buffer. */
int channel_send(const struct channel *channel, struct error *error);

/* Tells the subscribers that no more frames will come, and frees the name. */
void channel_end(struct channel *channel);

/* Ends it, unless this is a forked child, and lets go of all that a plain buffer does not have. */
void channel_close(struct channel *channel);

/*
 * publish.c. Checks that a job may have the channel at that place, and points the place at the
 * start of the ring, so that job_check can follow.
 */
int publish_prepare(struct flight *flight, int place);

/* The rest are called with `lock`. The first gives a channel that has no room yet, or NULL. */
const struct channel *publish_find_full(const struct flight *flight);

/* Gives the job its places, before the daemon hears of it. */
void publish_reserve(struct flight *flight);

/* Once the daemon has the job: tells subscribers of a frame that follows a pause. */
void publish_expect(const struct flight *flight);

/* Shows subscribers the frames of a job that has completed, or that they are missed. */
void publish_settle(const struct flight *flight, const struct gpuimg_completion *completion);

#endif
