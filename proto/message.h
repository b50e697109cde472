/*
 * The control protocol: one request and one reply at a time over a SOCK_SEQPACKET Unix socket.
 * Anything large travels in a memfd beside the message. Messages only ever grow at the end, and
 * what an older peer does not send reads as zero.
 */
#ifndef PROTO_MESSAGE_H
#define PROTO_MESSAGE_H

#include <stddef.h>
#include <sys/types.h>
#include <sys/un.h>

#include "proto/device_buffer.h"
#include "proto/feature.h"
#include "proto/job.h"

#define PROTOCOL_MAGIC 0x676d6967u /* "gimg" */
#define PROTOCOL_VERSION 1
#define CLIENT_NAME_SIZE 64
#define CHAIN_LABEL_SIZE 256
#define MESSAGE_MAX_FDS 2

enum request_type {
    REQUEST_HELLO = 1,      /* the reply brings the ring and the bell */
    REQUEST_BUFFER_ADD = 2, /* with the buffer's memory */
    REQUEST_BUFFER_REMOVE = 3,
    REQUEST_PLAN_ADD = 4, /* with a sealed blueprint; and the values file, if it has variables */
    REQUEST_PLAN_REMOVE = 5,
    REQUEST_STATUS = 6, /* the reply brings JSON */

    /* With the memory that an earlier daemon made; or without, and the reply brings new memory. */
    REQUEST_DEVICE_BUFFER_ADD = 7,

    /* Adds a buffer that has a name; with its memory, and the same again but read-only. */
    REQUEST_CHANNEL_ADD = 8,

    /* In place of a hello. The reply brings the named channel's memory, and ends the connection. */
    REQUEST_SUBSCRIBE = 9,
};

enum {
    CHANNEL_PUBLIC = 1,
    CHANNEL_RESTORED = 2, /* it had its name from an earlier daemon, so it may wait for it */
};

struct request {
    uint32_t magic;
    uint16_t version, type;
    uint32_t serial; /* echoed, so that a late reply is not taken for the next one */
    uint32_t id;     /* 1 to GPUIMG_MAX_OBJECTS; the client's choice, so it outlives a restart */
    uint64_t bytes;
    uint32_t depth;
    int32_t priority;
    char name[CLIENT_NAME_SIZE]; /* of the client, or of a channel */
    uint64_t features; /* in a hello, all that the library has; otherwise those that this needs */
    uint64_t flags;    /* for REQUEST_CHANNEL_ADD */
    char chain[CHAIN_LABEL_SIZE]; /* for REQUEST_PLAN_ADD: its text, only to show to operators */
};

/* The size of the first release's request. */
#define REQUEST_MIN_BYTES 96

struct daemon_load {
    uint32_t busy_percent; /* of its busiest stream, lately */
    uint32_t clients;
};

struct reply {
    uint32_t magic;
    uint32_t serial; /* 0: the daemon refuses the connection, whatever was asked */
    struct error error;
    struct plan_summary plan; /* for REQUEST_PLAN_ADD */
    struct daemon_load load;  /* for REQUEST_HELLO */
    struct gpu_id gpu;        /* for REQUEST_DEVICE_BUFFER_ADD */
    uint64_t features;        /* all that the daemon has, for REQUEST_HELLO */

    /* For REQUEST_PLAN_ADD: the frames that share a row of each variable; 0 for all of them. */
    uint64_t variable_groups[GPUIMG_MAX_VALUES];
    uint64_t input_groups[GPUIMG_MAX_INPUTS]; /* likewise for a frame of each job input */
};

/* The descriptors beside a message; -1 where there is none. */
struct message_fds {
    int fd[MESSAGE_MAX_FDS];
};

#define NO_FDS ((struct message_fds){{-1, -1}})

int socket_address(const char *path, struct sockaddr_un *address, struct error *error);

/* Never blocks and never raises SIGPIPE. Returns 0 or a negative errno. */
int message_send(int socket, const void *message, size_t size, struct message_fds fds);

/*
 * Never blocks. Returns the length, 0 at hang-up, or a negative errno. -EMFILE means that the
 * message arrived but some of its descriptors did not. The caller closes `fds` in every case.
 */
ssize_t message_receive(int socket, void *message, size_t size, struct message_fds *fds);

void message_fds_close(struct message_fds *fds);

/* Closes `*fd` unless it is negative, and sets it to -1. */
void close_fd(int *fd);

#endif
