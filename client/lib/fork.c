/*
 * Closes every client's connection in a forked child. Otherwise the daemon would not see the parent
 * die, and both processes could write to one ring. Likewise, its channels would seem to live on.
 */
#include "client/lib/fork.h"

#include <fcntl.h>

#include "client/lib/client.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static gpuimg_client *clients;
static struct parent_fd *parent_fds;

static void lock_clients(void)
{
    pthread_mutex_lock(&lock);
}

void fork_release(void)
{
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    for (gpuimg_client *client = clients; client; client = client->next) {
        client->forked = true;
        connection_close_held(&client->connection);
    }
    for (; parent_fds; parent_fds = parent_fds->next)
        close_fd(&parent_fds->fd);
    fork_release();
}

static void install(void)
{
    pthread_atfork(lock_clients, fork_release, in_child);
}

void fork_hold(void)
{
    pthread_once(&once, install);
    lock_clients();
}

void fork_watch(gpuimg_client *client)
{
    fork_hold();
    client->next = clients;
    clients = client;
    fork_release();
}

void fork_forget(gpuimg_client *client)
{
    fork_hold();
    gpuimg_client **at = &clients;
    while (*at != client)
        at = &(*at)->next;
    *at = client->next;
    fork_release();
}

bool parent_fd_open(struct parent_fd *file, const char *path, int flags)
{
    fork_hold();
    *file = (struct parent_fd){open(path, flags | O_CLOEXEC), parent_fds};
    if (file->fd >= 0)
        parent_fds = file;
    fork_release();
    return file->fd >= 0;
}

void parent_fd_close(struct parent_fd *file)
{
    if (file->fd < 0)
        return;
    fork_hold();
    struct parent_fd **at = &parent_fds;
    while (*at != file)
        at = &(*at)->next;
    *at = file->next;
    close_fd(&file->fd);
    fork_release();
}
