/*
 * The memory that a channel's publisher shares with its subscribers, who can only read it.
 *
 * One memfd holds the header, a record for each frame, and the ring's places. Frames are numbered
 * from 0. Frame n has record n % frames, which names its place. The publisher raises `oldest`
 * before a job may write a place, so a frame was read whole if `oldest` has not passed it
 * afterwards.
 *
 * While the channel lasts, the publisher holds a write lock on the file. The kernel drops that when
 * the process dies, and a read-only descriptor can test for it but cannot take it.
 */
#ifndef PROTO_CHANNEL_H
#define PROTO_CHANNEL_H

#include "proto/ring.h"

#define CHANNEL_MAGIC 0x6e616863u /* "chan" */

/* Changes only if older subscribers would misread the memory. They ignore reserved fields. */
#define CHANNEL_VERSION 1

/* Written once, before anyone else has the memory. */
struct channel_format {
    uint32_t magic, version;
    uint32_t frames;      /* places in the ring */
    uint32_t compressed;  /* 1: each place holds a chunk, with its header */
    struct layout layout; /* of a plain frame, without padding */
    uint64_t created;     /* by clock_now() */
    uint64_t reserved[8];
};

struct channel_header {
    struct channel_format format;

    /* Each only ever rises. */
    alignas(CACHE_LINE) _Atomic uint64_t oldest; /* earlier frames may have been overwritten */
    _Atomic uint64_t settled;                    /* frames whose jobs have completed, well or not */
    _Atomic uint64_t published;                  /* 1 + the newest of those that is good, or 0 */
    _Atomic uint32_t ended;                      /* 1 once the rest are final */
    _Atomic uint32_t news;                       /* a futex; it changes after the three above */
    _Atomic uint64_t expected; /* a hint: 1 + the latest frame that was submitted after a pause */

    alignas(CACHE_LINE) uint64_t reserved[8];
};

/* Atomic, since a subscriber may be reading one when it is used again. */
struct channel_record {
    _Atomic uint32_t good; /* 0 if its job failed */
    _Atomic uint32_t place;
    _Atomic uint64_t tag, submitted, finished;
    uint64_t reserved[4];
};

#define CHANNEL_FIRST_PLACE_ALIGNMENT 4096
#define CHANNEL_PLACE_ALIGNMENT 256

/* Where things lie in the memory. Each side works it out, so it is part of the protocol. */
struct channel_sizes {
    uint64_t frame_bytes; /* of a plain frame, or the most of a chunk after its header */
    uint64_t first_place, place_stride;
    uint64_t bytes; /* of it all */
};

/* Checks a private copy of a format, which may be anyone's. */
int channel_measure(const struct channel_format *format, struct channel_sizes *sizes,
                    struct error *error);

/* Reads the format from a descriptor that may be anyone's, and checks that it is safe to map. */
int channel_inspect(int fd, struct channel_format *format, struct channel_sizes *sizes,
                    struct error *error);

static inline struct channel_record *channel_record_of(struct channel_header *header,
                                                       uint32_t frames, uint64_t number)
{
    return (struct channel_record *)(header + 1) + number % frames;
}

/* `name` need not end within GPUIMG_MAX_CHANNEL_NAME + 1 bytes. */
int channel_check_name(const char *name, struct error *error);

/* Takes or drops the lock, by a descriptor that no other process has. False with errno set. */
bool channel_set_alive(int fd, bool alive);
bool channel_is_alive(int fd);

/* Tells subscribers that the header has changed. */
void channel_announce(struct channel_header *header);

/* Wakes a few subscribers without news, so that they poll for this frame. */
void channel_expect(struct channel_header *header, uint64_t number);

/* Sleeps while `news` is `seen`, until `deadline` at most. It may return early. */
void channel_sleep(struct channel_header *header, uint32_t seen, uint64_t deadline);

#endif
