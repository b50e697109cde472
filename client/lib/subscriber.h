/* The state behind a subscriber's handle. subscribe.c makes it, and subscriber.c takes frames. */
#ifndef LIB_SUBSCRIBER_H
#define LIB_SUBSCRIBER_H

#include "gpuimg_channel.h"
#include "proto/channel.h"

struct gpuimg_subscriber {
    /* Constant. */
    char name[GPUIMG_MAX_CHANNEL_NAME + 1];
    bool latest;
    uint64_t spin_ns;
    bool always_spins; /* and not only for a frame that the publisher says to expect */
    int fd;
    struct channel_format format; /* a copy that has been checked */
    struct channel_sizes sizes;
    struct channel_header *header; /* the whole memory, where anything may change at any time */

    uint64_t next;      /* the first frame that may still be taken */
    uint64_t accounted; /* earlier frames were taken, reported as missed, or before its time */
    uint64_t taken;     /* 1 + the frame last taken, or 0 */
    uint64_t expected;  /* the header's, when it last polled */
    unsigned laps;      /* how often the publisher has overtaken it since it last had to wait */
    int end;            /* GPUIMG_ERR_ENDED or _ABANDONED, once that is known */
};

/* Sets where it begins. It has been asking for the channel `since` then. */
void subscriber_start(gpuimg_subscriber *subscriber, uint64_t since);

#endif
