/* Finds a daemon among the instances of a machine with several GPUs. */
#include "client/lib/instance.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/api.h"
#include "client/lib/connection.h"

#define DEFAULT_FOLDER "/run/gpuimg"
#define MAX_INSTANCES 64

/* Long enough for systemd to start an instance, and for that to open its GPU. */
#define PROBE_MS 5000

/* Instances that are about equally busy are told apart by their number of clients. */
#define BUSY_STEP_PERCENT 10

static const char *setting(const char *variable, const char *fallback)
{
    const char *value = secure_getenv(variable);
    return value && *value ? value : fallback;
}

static bool is_lighter(struct daemon_load a, struct daemon_load b)
{
    const uint32_t left = a.busy_percent / BUSY_STEP_PERCENT,
                   right = b.busy_percent / BUSY_STEP_PERCENT;
    return left != right ? left < right : a.clients < b.clients;
}

/* Greets them all at once, so that those which are not running yet start together. */
static int choose(char *const *paths, size_t count, uint64_t deadline, struct address *chosen)
{
    const struct request hello = {.type = REQUEST_HELLO, .depth = 1, .name = "load probe"};
    struct connection probes[MAX_INSTANCES];
    bool open[MAX_INSTANCES];
    struct error error = {0};
    for (size_t i = 0; i < count; i++) {
        probes[i] = CONNECTION_CLOSED;
        open[i] = !address_set(chosen, paths[i], &error) &&
                  !connection_open(&probes[i], chosen, &hello, &error);
    }

    size_t best = count;
    for (size_t i = 0; i < count; i++) {
        if (open[i] && !connection_attach(&probes[i], hello.depth, deadline, &error) &&
            (best == count || is_lighter(probes[i].load, probes[best].load)))
            best = i;
        connection_close(&probes[i]);
    }
    if (best == count)
        return api_fail(error.code, "no instance can be used: %s", error.message);
    return address_set(chosen, paths[best], last_error());
}

static const char *folder(void)
{
    return setting("GPUIMG_RUNTIME_DIR", DEFAULT_FOLDER);
}

static const char *name_or_default(const char *name)
{
    return name && *name ? name : setting("GPUIMG_SOCKET", GPUIMG_DEFAULT_SOCKET);
}

static int find_sockets(glob_t *sockets, struct error *error)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/gpuimg*.sock", folder());
    if (glob(pattern, 0, NULL, sockets) != 0)
        return fail(error, GPUIMG_ERR_NO_DAEMON,
                    "there is no socket in %s; start one with `systemctl start gpuimgd@0.socket`",
                    folder());
    return GPUIMG_OK;
}

/* For any name but "@any". */
static int resolve_one(const char *name, struct address *address, struct error *error)
{
    if (name[0] != '@')
        return address_set(address, name, error);
    if (!name[1] || name[1 + strspn(name + 1, "0123456789")])
        return fail(error, GPUIMG_ERR_INVALID,
                    "\"%s\" is not an instance; write @0, @1, ... or @any", name);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpuimg-%s.sock", folder(), name + 1);
    return address_set(address, path, error);
}

int instance_resolve(const char *name, int timeout_ms, struct address *address)
{
    name = name_or_default(name);
    if (strcmp(name, "@any") != 0)
        return resolve_one(name, address, last_error());
    glob_t sockets;
    if (find_sockets(&sockets, last_error()))
        return last_error()->code;
    const uint64_t deadline = earlier(deadline_after(PROBE_MS),
                                      deadline_after(timeout_ms < 0 ? PROBE_MS : timeout_ms / 2));
    const int status =
        choose(sockets.gl_pathv, earlier(sockets.gl_pathc, MAX_INSTANCES), deadline, address);
    globfree(&sockets);
    return status;
}

/* Of several instances' failures, the user is told the one that came nearest to the channel. */
static int nearness(int status)
{
    return status == GPUIMG_ERR_DENIED       ? 3
           : status == GPUIMG_ERR_NO_CHANNEL ? 2
                                             : status != GPUIMG_ERR_NO_DAEMON;
}

int instance_ask(const char *name, instance_fn *ask, void *context, struct error *error)
{
    struct address address;
    name = name_or_default(name);
    if (strcmp(name, "@any") != 0)
        return resolve_one(name, &address, error) ? error->code : ask(&address, context, error);
    glob_t sockets;
    if (find_sockets(&sockets, error))
        return error->code;
    bool answered = false;
    for (size_t i = 0; i < sockets.gl_pathc && !answered; i++) {
        struct error failure;
        answered = !address_set(&address, sockets.gl_pathv[i], &failure) &&
                   !ask(&address, context, &failure);
        if (!answered && (i == 0 || nearness(failure.code) > nearness(error->code)))
            *error = failure;
    }
    globfree(&sockets);
    return answered ? GPUIMG_OK : error->code;
}
