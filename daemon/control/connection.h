/* One peer on the control socket, from accept to teardown. Control thread only. */
#ifndef DAEMON_CONTROL_CONNECTION_H
#define DAEMON_CONTROL_CONNECTION_H

#include <sys/socket.h>

#include "daemon/control/server.h"

struct connection {
    struct connection *next;
    struct server *server;
    uv_poll_t poll;
    int fd;
    struct ucred peer;
    uint64_t serial, opened;
    struct account account;

    char name[CLIENT_NAME_SIZE];
    struct client *client; /* from the hello on */
    bool attached;         /* the engine has the client */
    bool closing;

    /* While `working`, a thread of the pool owns these and the client's objects. */
    bool working;
    struct pool_task task;
    struct request request;
    struct reply reply;
    struct message_fds fds;
};

/* Accepts or refuses one peer. Returns false if the listening socket could not be read. */
bool connection_accept(struct server *server);

void connection_client_returned(struct connection *connection);

/* Whether it has said hello and is not being closed. */
bool connection_is_client(const struct connection *connection);

/* Fails unless there are descriptors for one more connection, which is enough for a channel. */
int connections_check_descriptors(const struct server *server, struct error *error);

size_t connections_count_clients(const struct server *server);
void connections_drop_silent(struct server *server);
void connections_close_all(struct server *server);

#endif
