/*
 * Keeps the list of channels, in order of arrival.
 *
 * A name belongs to the first channel in it whose publisher still holds its lock. So a name is free
 * the moment that a channel ends, however long its buffer takes to go. And a restored channel whose
 * name was taken during the restart goes on working, and has the name back when the other ends.
 */
#include "daemon/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/buffer.h"
#include "daemon/log.h"

/* How many others the refusal of an unknown name offers. */
#define MAX_OFFERED 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct channel *channels;

static const struct channel *owner_of(const char *name)
{
    const struct channel *each = channels;
    while (each && (strcmp(each->name, name) != 0 || !channel_is_alive(each->fd)))
        each = each->next;
    return each;
}

static bool can_be_found(const struct channel *channel)
{
    return channel->header && owner_of(channel->name) == channel;
}

/* Root could read the publisher's memory anyway. */
static bool admits(const struct channel *channel, uid_t uid)
{
    return channel->is_public || uid == channel->publisher.uid || uid == 0;
}

static int check_descriptors(const struct message_fds *fds, struct error *error)
{
    if (shared_memory_check_kind(fds->fd[0], 0, error))
        return error->code;
    struct stat memory, view;
    if (fstat(fds->fd[0], &memory) != 0 || fstat(fds->fd[1], &view) != 0 ||
        memory.st_dev != view.st_dev || memory.st_ino != view.st_ino ||
        (fcntl(fds->fd[1], F_GETFL) & O_ACCMODE) != O_RDONLY)
        return fail(error, GPUIMG_ERR_PROTOCOL,
                    "a channel's second descriptor must be the same memory, read-only");
    return GPUIMG_OK;
}

static int check_request(const struct request *request, const struct message_fds *fds,
                         struct channel_format *format, struct error *error)
{
    struct channel_sizes sizes;
    if (request->flags & ~(uint64_t)(CHANNEL_PUBLIC | CHANNEL_RESTORED))
        return fail(error, GPUIMG_ERR_PROTOCOL, "the channel has an unknown flag");
    if (channel_check_name(request->name, error) ||
        channel_inspect(fds->fd[1], format, &sizes, error) || check_descriptors(fds, error))
        return error->code;
    if (request->bytes != sizes.bytes)
        return fail(error, GPUIMG_ERR_PROTOCOL, "a channel's buffer must be all of its memory");
    return GPUIMG_OK;
}

static int claim_name(struct channel *channel, bool may_wait, struct error *error)
{
    const struct channel *owner = owner_of(channel->name);
    if (owner && !may_wait)
        return fail(error, GPUIMG_ERR_BUSY,
                    "channel \"%s\" is already published by \"%s\" (pid %d, user %u); choose "
                    "another name, or end that one",
                    channel->name, log_name(owner->publisher.name).text, owner->publisher.pid,
                    owner->publisher.uid);
    if (owner)
        log_line(LOG_WARNING,
                 "client %" PRIu64 " waits for the name of its channel \"%s\", which client "
                 "%" PRIu64 " took during the restart",
                 channel->publisher.client, channel->name, owner->publisher.client);
    struct channel **end = &channels;
    while (*end)
        end = &(*end)->next;
    *end = channel;
    return GPUIMG_OK;
}

int channel_create(const struct request *request, struct message_fds *fds,
                   const struct publisher *publisher, struct account *account,
                   struct channel **channel, struct error *error)
{
    *channel = NULL;
    struct channel_format format;
    if (check_request(request, fds, &format, error) ||
        account_take(account, RESOURCE_CHANNELS, 1, error))
        return error->code;
    struct channel *made = malloc(sizeof *made);
    if (!made) {
        account_return(account, RESOURCE_CHANNELS, 1);
        return fail(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for a channel");
    }
    *made = (struct channel){.publisher = *publisher,
                             .is_public = request->flags & CHANNEL_PUBLIC,
                             .format = format,
                             .bytes = request->bytes,
                             .fd = fds->fd[1],
                             .account = account};
    fds->fd[1] = -1;
    snprintf(made->name, sizeof made->name, "%s", request->name);

    pthread_mutex_lock(&lock);
    const int status = claim_name(made, request->flags & CHANNEL_RESTORED, error);
    pthread_mutex_unlock(&lock);
    if (status)
        channel_destroy(made);
    else
        *channel = made;
    return status;
}

void channel_open(struct channel *channel, const void *memory)
{
    channel->header = memory;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    pthread_mutex_lock(&lock);
    struct channel **at = &channels;
    while (*at && *at != channel)
        at = &(*at)->next;
    if (*at)
        *at = channel->next;
    pthread_mutex_unlock(&lock);
    close_fd(&channel->fd);
    account_return(channel->account, RESOURCE_CHANNELS, 1);
    free(channel);
}

static int refuse_unknown(const char *name, uid_t uid, struct error *error)
{
    char others[MAX_OFFERED * (GPUIMG_MAX_CHANNEL_NAME + sizeof ", ") + sizeof ", ..."] = "";
    char *end = others;
    unsigned count = 0;
    for (const struct channel *each = channels; each && count <= MAX_OFFERED; each = each->next) {
        if (!admits(each, uid) || !can_be_found(each))
            continue;
        end = stpcpy(end, count ? ", " : "");
        end = stpcpy(end, count++ < MAX_OFFERED ? each->name : "...");
    }
    return fail(error, GPUIMG_ERR_NO_CHANNEL, "there is no channel \"%s\"; %s%s", name,
                count ? "start its publisher, or choose from: " : "start its publisher first",
                others);
}

static int subscribe_locked(const char *name, uid_t uid, int *fd, struct error *error)
{
    const struct channel *channel = owner_of(name);
    if (!channel || !channel->header)
        return refuse_unknown(name, uid, error);
    if (!admits(channel, uid))
        return fail(error, GPUIMG_ERR_DENIED,
                    "channel \"%s\" is only for user %u; subscribe as that user, or have the "
                    "publisher make it public",
                    name, channel->publisher.uid);
    *fd = fcntl(channel->fd, F_DUPFD_CLOEXEC, 0);
    if (*fd < 0)
        return fail(error, GPUIMG_ERR_SYSTEM, "gpuimgd cannot pass on the channel: %s",
                    strerror(errno));
    return GPUIMG_OK;
}

int channel_subscribe(const char *name, uid_t uid, int *fd, struct error *error)
{
    if (channel_check_name(name, error))
        return error->code;
    pthread_mutex_lock(&lock);
    const int status = subscribe_locked(name, uid, fd, error);
    pthread_mutex_unlock(&lock);
    return status;
}

void channels_visit(void (*visit)(const struct channel *channel, void *context), void *context)
{
    pthread_mutex_lock(&lock);
    for (const struct channel *each = channels; each; each = each->next)
        if (can_be_found(each))
            visit(each, context);
    pthread_mutex_unlock(&lock);
}
