/*
 * Channels: named streams of results that other processes can read.
 *
 * A publisher's jobs write a ring of frames in shared memory, which subscribers can only read. The
 * publisher never waits for them, so one that falls behind misses frames, and is told how many.
 * The conventions of gpuimg.h hold here too.
 */
#ifndef GPUIMG_CHANNEL_H
#define GPUIMG_CHANNEL_H

#include "gpuimg.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpuimg_subscriber gpuimg_subscriber;

/* ---- Publishing ---- */

enum gpuimg_channel_flag {
    GPUIMG_CHANNEL_PUBLIC = 1, /* other users may subscribe too */
};

struct gpuimg_channel_options {
    size_t size;
    const char *name; /* ASCII letters, digits, '.', '_' and '-' */
    uint32_t output;  /* the plan's output whose frames it carries */
    uint32_t frames;  /* in the ring, 2 or more; default: what fits 256 MiB, from 4 to 1,024 */
    uint64_t flags;   /* of gpuimg_channel_flag */
};

/*
 * Makes a channel, or fails with GPUIMG_ERR_BUSY if another has its name. It is a buffer of the
 * plan's client, and outlives the plan. Destroying or releasing it ends the channel after its jobs.
 *
 * To publish, give it as a target's `buffer`, with no offset or strides, in a job of any plan whose
 * output has such frames. They take the next places in the ring and the next numbers, from 0.
 * Subscribers see them once this process sees the job complete, as in gpuimg_wait(). Those of a job
 * that fails are missed. Unfinished jobs may fill half of the ring, and beyond that gpuimg_submit()
 * waits as it does for `depth`. So one job has at most half of the ring's frames.
 */
int gpuimg_channel_create(gpuimg_plan *plan, const struct gpuimg_channel_options *options,
                          gpuimg_buffer **channel);

struct gpuimg_channel_info {
    size_t size;
    uint32_t frames;      /* in the ring */
    uint32_t compressed;  /* 1 if each frame is a bslz4 chunk, which has no gpuimg_chunk_header */
    uint64_t frame_bytes; /* of a plain frame, or the most of a compressed one */
    uint64_t published;   /* 1 + the number of the newest frame, or 0 */
};

/* Describes a channel to its publisher. */
int gpuimg_channel_describe(const gpuimg_buffer *channel, struct gpuimg_channel_info *info);

/* ---- Subscribing. One thread at a time may use a subscriber. ---- */

enum gpuimg_subscriber_flag {
    GPUIMG_SUBSCRIBER_LATEST = 1, /* each frame that is taken is the newest, as for a viewer */
};

struct gpuimg_subscriber_options {
    size_t size;
    const char *name;
    const char *socket; /* as for gpuimg_connect(); "@any" looks in every instance */
    uint64_t flags;     /* of gpuimg_subscriber_flag */
    int32_t wait_ms;    /* how long the channel, or the daemon, may take to appear; default 0 */
    int32_t timeout_ms; /* for the daemon's answer; default 30 s */
    int32_t spin_us;    /* polling before each sleep; default: only after a pause; < 0: none */
    uint32_t reserved;
};

/*
 * Subscribes to the frames that are published from now on, or from the first if the channel is made
 * during the wait; with GPUIMG_SUBSCRIBER_LATEST, from the newest one so far. Fails with
 * GPUIMG_ERR_NO_CHANNEL, or with GPUIMG_ERR_DENIED for another user's channel that is not public,
 * unless the caller is root. Afterwards a subscriber has no need of the daemon.
 */
int gpuimg_subscribe(const struct gpuimg_subscriber_options *options,
                     gpuimg_subscriber **subscriber);

/* Frees the subscriber, and unmaps its frames. Accepts NULL. */
void gpuimg_unsubscribe(gpuimg_subscriber *subscriber);

/* Describes the channel, and its plain frames, which have no padding. Either may be NULL. */
int gpuimg_subscriber_describe(const gpuimg_subscriber *subscriber,
                               struct gpuimg_channel_info *info, struct gpuimg_layout *layout);

struct gpuimg_frame {
    size_t size;
    const void *data;
    uint64_t bytes;
    uint64_t number;
    uint64_t missed;              /* frames between the one taken before and this one */
    uint64_t tag;                 /* of the job that made it */
    uint64_t submitted, finished; /* that job's times */
};

/*
 * Copies the next whole frame to `to`, which has room for `bytes`, at least the channel's
 * `frame_bytes`. Fails with GPUIMG_ERR_TIMEOUT; or, after the last frame, with GPUIMG_ERR_ENDED or
 * GPUIMG_ERR_ABANDONED. With those two, `frame->missed` counts the frames missed at the end,
 * once. After any failure, `to` may hold anything.
 */
int gpuimg_subscriber_read(gpuimg_subscriber *subscriber, void *to, uint64_t bytes,
                           struct gpuimg_frame *frame, int timeout_ms);

/*
 * The same without a copy: `frame->data` points into the ring, where the publisher may overwrite it
 * at any time. Trust what was read from it only if gpuimg_subscriber_check() then succeeds. That
 * call is about the frame last taken, and fails with GPUIMG_ERR_OVERWRITTEN.
 */
int gpuimg_subscriber_peek(gpuimg_subscriber *subscriber, struct gpuimg_frame *frame,
                           int timeout_ms);
int gpuimg_subscriber_check(const gpuimg_subscriber *subscriber);

#ifdef __cplusplus
}
#endif

#endif
