/*
 * The names of channels. To the engine a channel is a buffer like any other. The daemon only keeps
 * a read-only descriptor of it, to give to subscribers. Any thread may call these.
 */
#ifndef DAEMON_CHANNEL_H
#define DAEMON_CHANNEL_H

#include "daemon/quota.h"
#include "proto/channel.h"
#include "proto/message.h"

struct publisher {
    uint64_t client; /* its id in the status */
    char name[CLIENT_NAME_SIZE];
    pid_t pid;
    uid_t uid;
};

struct channel {
    struct channel *next;
    char name[GPUIMG_MAX_CHANNEL_NAME + 1];
    struct publisher publisher;
    bool is_public;
    struct channel_format format;
    uint64_t bytes;
    int fd;
    struct account *account;
    const struct channel_header *_Atomic header; /* NULL until it is open to subscribers */
};

/* Checks a REQUEST_CHANNEL_ADD and claims its name. On success it takes the second descriptor. */
int channel_create(const struct request *request, struct message_fds *fds,
                   const struct publisher *publisher, struct account *account,
                   struct channel **channel, struct error *error);

/* Lets subscribers find it. `memory` is its buffer's, and stays mapped until channel_destroy. */
void channel_open(struct channel *channel, const void *memory);

/* Accepts NULL. */
void channel_destroy(struct channel *channel);

/* Gives a new descriptor for a subscriber of that user. `name` is not trusted. */
int channel_subscribe(const char *name, uid_t uid, int *fd, struct error *error);

/* Calls `visit` for each channel that subscribers can find, oldest first. */
void channels_visit(void (*visit)(const struct channel *channel, void *context), void *context);

#endif
