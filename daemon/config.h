/* The daemon's settings. conf/gpuimgd.conf explains each one. */
#ifndef DAEMON_CONFIG_H
#define DAEMON_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "proto/error.h"

#define CONFIG_TEXT_SIZE 192
#define MAX_STREAMS 64
#define MAX_SLOTS 256
#define MAX_ACCESS_ENTRIES 32

/* A slot holds a frame's input, its outputs and scratch memory: this many times slot_size. */
#define SLOT_AREAS 3

enum { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };

enum resource {
    RESOURCE_PINNED,
    RESOURCE_DEVICE,
    RESOURCE_TABLES,
    RESOURCE_PLANS,
    RESOURCE_CHANNELS,
    RESOURCE_COUNT,
};

/* Users and groups, resolved when the settings are read. */
struct access_list {
    bool everyone;
    unsigned user_count, group_count;
    uid_t users[MAX_ACCESS_ENTRIES];
    gid_t groups[MAX_ACCESS_ENTRIES];
};

struct config {
    char socket[CONFIG_TEXT_SIZE];
    char socket_group[CONFIG_TEXT_SIZE];
    uint64_t backend, device;
    uint64_t streams, slots, slot_size, part_size;
    uint64_t poison;

    /* These can change while the daemon runs. */
    uint64_t spin_us, log_level, hello_timeout_s, drain_timeout_s;
    uint64_t max_connections, user_connections;
    uint64_t client_limit[RESOURCE_COUNT], user_limit[RESOURCE_COUNT];
    struct access_list high_priority;
};

/* Where settings come from. Later ones win: defaults, the file, then the overrides. */
struct config_source {
    const char *path; /* NULL: the default file, if it exists */
    size_t override_count;
    struct config_override {
        const char *key, *value;
    } * overrides;
};

int config_load(struct config *config, const struct config_source *source, struct error *error);

/* Takes over the keys that can change live, and logs each other key that differs. */
void config_update(struct config *config, const struct config *fresh);

/* The syslog level that `log_level` stands for. */
int config_log_level(const struct config *config);

#endif
