/* Keeps a forked child from holding its parent's connections and locks. */
#ifndef LIB_FORK_H
#define LIB_FORK_H

#include <stdbool.h>

#include "gpuimg.h"

void fork_watch(gpuimg_client *client);
void fork_forget(gpuimg_client *client);

/* Delays fork() in other threads, while a connection's descriptors change. Takes no other lock. */
void fork_hold(void);
void fork_release(void);

/* A descriptor that is closed in a forked child. `fd` is -1 while it is not open. */
struct parent_fd {
    int fd;
    struct parent_fd *next;
};

/* Returns false with errno set. */
bool parent_fd_open(struct parent_fd *file, const char *path, int flags);
void parent_fd_close(struct parent_fd *file);

#endif
