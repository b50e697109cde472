/* Limits per client and per user. */
#include "daemon/quota.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct user {
    struct user *next;
    uid_t uid;
    uint64_t connections;
    uint64_t used[RESOURCE_COUNT];
};

/* The keys are these with client_ or user_ in front. */
static const char *const resource_keys[RESOURCE_COUNT] = {
    [RESOURCE_PINNED] = "pinned_memory", [RESOURCE_DEVICE] = "device_memory",
    [RESOURCE_TABLES] = "table_memory",  [RESOURCE_PLANS] = "plans",
    [RESOURCE_CHANNELS] = "channels",
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct config limits;
static struct user *users;
static uint64_t connections, total[RESOURCE_COUNT];

void quota_configure(const struct config *config)
{
    pthread_mutex_lock(&lock);
    limits = *config;
    pthread_mutex_unlock(&lock);
}

static int open_locked(struct account *account, uid_t uid, struct error *error)
{
    struct user *user = users;
    while (user && user->uid != uid)
        user = user->next;
    if (connections >= limits.max_connections)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "gpuimgd has %" PRIu64 " connection%s; raise max_connections in gpuimgd.conf",
                    connections, connections == 1 ? "" : "s");
    if (user && user->connections >= limits.user_connections)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "user %u has %" PRIu64 " connection%s; raise user_connections in gpuimgd.conf",
                    uid, user->connections, user->connections == 1 ? "" : "s");
    if (!user) {
        user = malloc(sizeof *user);
        if (!user)
            return fail(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for another client");
        *user = (struct user){.next = users, .uid = uid};
        users = user;
    }
    *account = (struct account){.user = user};
    user->connections++;
    connections++;
    return GPUIMG_OK;
}

int account_open(struct account *account, uid_t uid, struct error *error)
{
    pthread_mutex_lock(&lock);
    const int status = open_locked(account, uid, error);
    pthread_mutex_unlock(&lock);
    return status;
}

void account_close(struct account *account)
{
    pthread_mutex_lock(&lock);
    connections--;
    if (--account->user->connections == 0) {
        struct user **at = &users;
        while (*at != account->user)
            at = &(*at)->next;
        *at = account->user->next;
        free(account->user);
    }
    pthread_mutex_unlock(&lock);
}

int account_check_wanted(const struct account *account, struct error *error)
{
    return account->abandoned ? fail(error, GPUIMG_ERR_CANCELLED, "the client has left")
                              : GPUIMG_OK;
}

static struct size_text amount_text(enum resource resource, uint64_t amount)
{
    struct size_text text = size_text(amount);
    if (resource == RESOURCE_PLANS || resource == RESOURCE_CHANNELS)
        snprintf(text.text, sizeof text.text, "%" PRIu64, amount);
    return text;
}

static int check_limit(const char *holder, enum resource resource, uint64_t used, uint64_t amount,
                       uint64_t limit, struct error *error)
{
    if (amount <= limit && used <= limit - amount)
        return GPUIMG_OK;
    return fail(error, GPUIMG_ERR_LIMIT,
                "this %s holds %s and asks for %s more, but %s_%s is %s; free some, or raise that "
                "key in gpuimgd.conf",
                holder, amount_text(resource, used).text, amount_text(resource, amount).text,
                holder, resource_keys[resource], amount_text(resource, limit).text);
}

int account_take(struct account *account, enum resource resource, uint64_t amount,
                 struct error *error)
{
    pthread_mutex_lock(&lock);
    int status = check_limit("client", resource, account->used[resource], amount,
                             limits.client_limit[resource], error);
    if (!status)
        status = check_limit("user", resource, account->user->used[resource], amount,
                             limits.user_limit[resource], error);
    if (!status) {
        account->used[resource] += amount;
        account->user->used[resource] += amount;
        total[resource] += amount;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void account_return(struct account *account, enum resource resource, uint64_t amount)
{
    pthread_mutex_lock(&lock);
    account->used[resource] -= amount;
    account->user->used[resource] -= amount;
    total[resource] -= amount;
    pthread_mutex_unlock(&lock);
}

uint64_t account_used(const struct account *account, enum resource resource)
{
    pthread_mutex_lock(&lock);
    const uint64_t used = account ? account->used[resource] : total[resource];
    pthread_mutex_unlock(&lock);
    return used;
}
