/* One connection to one daemon process: its two sockets and its ring. */
#ifndef LIB_CONNECTION_H
#define LIB_CONNECTION_H

#include "client/lib/address.h"
#include "proto/message.h"
#include "proto/ring.h"

#define NEVER UINT64_MAX
#define DEFAULT_TIMEOUT_MS 30000 /* for each of the daemon's answers */

struct connection {
    int control; /* requests and replies */
    int bell;    /* wake-ups in both directions, and the hang-up */
    struct ring ring;
    uint32_t serial;         /* of the last request */
    unsigned unanswered;     /* requests whose replies have not been read; they come in order */
    struct daemon_load load; /* at the hello */
    uint64_t features;       /* that this daemon has */
};

#define CONNECTION_CLOSED ((struct connection){.control = -1, .bell = -1})

/* When a timeout that starts at `start`, or now, ends; NEVER if it is negative. */
uint64_t deadline_from(uint64_t start, int timeout_ms);
uint64_t deadline_after(int timeout_ms);

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Connects and says hello, or subscribes, without waiting. */
int connection_open(struct connection *connection, const struct address *address,
                    const struct request *hello, struct error *error);

/*
 * Reads the reply to the hello and maps the ring. It fails as connection_receive does, and after
 * GPUIMG_ERR_TIMEOUT it may be called again. A deadline of 0 never waits.
 */
int connection_attach(struct connection *connection, uint32_t depth, uint64_t deadline,
                      struct error *error);

/* Sends a request without waiting. A hang-up shows only in the receiving. */
int connection_send(struct connection *connection, const struct request *request,
                    struct message_fds fds, struct error *error);

/*
 * Reads the next reply without waiting, and returns its status. Fails with GPUIMG_ERR_TIMEOUT if
 * there is none yet, and with GPUIMG_ERR_DISCONNECTED after a hang-up. The caller closes `fds`.
 */
int connection_receive(struct connection *connection, struct reply *reply, struct message_fds *fds,
                       struct error *error);

/* Fills in GPUIMG_ERR_TIMEOUT with its message, and returns it. */
int connection_timed_out(struct error *error);

/* Waits for poll()'s `events` on `fd`, or just waits if that is -1. False at the deadline. */
bool socket_await(int fd, short events, uint64_t deadline);

bool connection_has_hung_up(const struct connection *connection);

void connection_close(struct connection *connection);

/* The same, for a caller that is inside fork_hold(). */
void connection_close_held(struct connection *connection);

#endif
