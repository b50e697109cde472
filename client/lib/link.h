/* One connection to one daemon process: its two sockets and its ring. */
#ifndef LIB_LINK_H
#define LIB_LINK_H

#include "proto/message.h"
#include "proto/ring.h"

#define NEVER UINT64_MAX

struct link {
    int control; /* requests and replies */
    int bell;    /* wake-ups in both directions, and the hang-up */
    struct ring ring;
    uint32_t serial;         /* of the last request */
    struct daemon_load load; /* at the hello */
};

#define LINK_CLOSED ((struct link){.control = -1, .bell = -1})

/* When a timeout that starts now ends; NEVER if it is negative. */
uint64_t deadline_after(int timeout_ms);

/*
 * Each call fails with GPUIMG_ERR_DISCONNECTED if the daemon hangs up, and with GPUIMG_ERR_TIMEOUT
 * at the deadline, after which the link is still good.
 */

/* Connects and says hello, without waiting. */
int link_open(struct link *link, const struct sockaddr_un *address, const struct request *hello,
              struct error *error);

/* Waits for the answer to the hello and maps the ring. */
int link_attach(struct link *link, uint32_t depth, uint64_t deadline, struct error *error);

/* Sends a request with `fd`, or -1, and waits for the reply. `fds` may be NULL. */
int link_request(struct link *link, const struct request *request, int fd, uint64_t deadline,
                 struct reply *reply, struct message_fds *fds, struct error *error);

bool link_has_hung_up(const struct link *link);

/*
 * Tells the daemon that the client is leaving, and waits until it hangs up, which it does once it
 * has freed all that the client held. Does nothing on a link that is not attached.
 */
void link_take_leave(const struct link *link, uint64_t deadline);

void link_close(struct link *link);

/* The same, for a caller that is inside fork_hold(). */
void link_close_held(struct link *link);

#endif
