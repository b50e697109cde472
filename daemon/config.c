/* The table of configuration keys, and reading them from a file and the command line. */
#include "daemon/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "daemon/config_value.h"
#include "daemon/log.h"

#define DEFAULT_PATH "/etc/gpuimg/gpuimgd.conf"
#define SECTION "gpuimgd"
#define LONGEST_LINE 198 /* bytes before the comment; it leaves room in inih's usual buffer */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#define KIB (UINT64_C(1) << 10)
#define GIB (UINT64_C(1) << 30)
#define ANY_SIZE (UINT64_C(1) << 50)
#define ANY_COUNT 1000000

#define FIELD(name) offsetof(struct config, name), sizeof((struct config *)NULL)->name
#define RESTART false
#define LIVE true

static const struct config_key keys[] = {
    {"socket", GPUIMG_DEFAULT_SOCKET, FIELD(socket), VALUE_SOCKET, RESTART, 0, 0, NULL},
    {"socket_group", "", FIELD(socket_group), VALUE_GROUP, RESTART, 0, 0, NULL},
    {"backend", "auto", FIELD(backend), VALUE_CHOICE, RESTART, 0, 0, "auto|cuda|cpu"},
    {"device", "0", FIELD(device), VALUE_NUMBER, RESTART, 0, 255, NULL},
    {"streams", "4", FIELD(streams), VALUE_NUMBER, RESTART, 1, MAX_STREAMS, NULL},
    {"slots", "8", FIELD(slots), VALUE_NUMBER, RESTART, 1, MAX_SLOTS, NULL},
    {"slot_size", "64M", FIELD(slot_size), VALUE_SIZE, RESTART, 64 * KIB, 64 * GIB, NULL},
    {"part_size", "8M", FIELD(part_size), VALUE_SIZE, RESTART, 4 * KIB, 64 * GIB, NULL},
    {"poison", "no", FIELD(poison), VALUE_CHOICE, RESTART, 0, 0, "no|yes"},
    {"spin_us", "2000", FIELD(spin_us), VALUE_NUMBER, LIVE, 0, ANY_COUNT, NULL},
    {"log_level", "info", FIELD(log_level), VALUE_CHOICE, LIVE, 0, 0,
     "error|warning|notice|info|debug"},
    {"high_priority", "root self", FIELD(high_priority), VALUE_ACCESS, LIVE, 0, 0, NULL},
    {"hello_timeout_s", "5", FIELD(hello_timeout_s), VALUE_NUMBER, LIVE, 1, 3600, NULL},
    {"drain_timeout_s", "5", FIELD(drain_timeout_s), VALUE_NUMBER, LIVE, 0, 86400, NULL},
    {"max_connections", "1024", FIELD(max_connections), VALUE_NUMBER, LIVE, 1, ANY_COUNT, NULL},
    {"user_connections", "512", FIELD(user_connections), VALUE_NUMBER, LIVE, 1, ANY_COUNT, NULL},
    {"client_pinned_memory", "50%", FIELD(client_limit[RESOURCE_PINNED]), VALUE_MEMORY, LIVE, 0,
     ANY_SIZE, NULL},
    {"user_pinned_memory", "75%", FIELD(user_limit[RESOURCE_PINNED]), VALUE_MEMORY, LIVE, 0,
     ANY_SIZE, NULL},
    {"client_device_memory", "8G", FIELD(client_limit[RESOURCE_DEVICE]), VALUE_SIZE, LIVE, 0,
     ANY_SIZE, NULL},
    {"user_device_memory", "16G", FIELD(user_limit[RESOURCE_DEVICE]), VALUE_SIZE, LIVE, 0, ANY_SIZE,
     NULL},
    {"client_table_memory", "2G", FIELD(client_limit[RESOURCE_TABLES]), VALUE_SIZE, LIVE, 0,
     ANY_SIZE, NULL},
    {"user_table_memory", "8G", FIELD(user_limit[RESOURCE_TABLES]), VALUE_SIZE, LIVE, 0, ANY_SIZE,
     NULL},
    {"client_plans", "1024", FIELD(client_limit[RESOURCE_PLANS]), VALUE_NUMBER, LIVE, 0,
     GPUIMG_MAX_OBJECTS, NULL},
    {"user_plans", "8192", FIELD(user_limit[RESOURCE_PLANS]), VALUE_NUMBER, LIVE, 0, ANY_COUNT,
     NULL},
    {"client_channels", "64", FIELD(client_limit[RESOURCE_CHANNELS]), VALUE_NUMBER, LIVE, 0,
     GPUIMG_MAX_OBJECTS, NULL},
    {"user_channels", "256", FIELD(user_limit[RESOURCE_CHANNELS]), VALUE_NUMBER, LIVE, 0, ANY_COUNT,
     NULL},
};

#define KEY_COUNT (sizeof keys / sizeof *keys)

static int set_key(struct config *config, const char *name, const char *value, struct error *error)
{
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (strcmp(keys[i].name, name) == 0)
            return config_value_parse(&keys[i], value, (char *)config + keys[i].offset, error);
    return fail(error, GPUIMG_ERR_INVALID, "unknown key \"%s\"; gpuimgd.conf lists the keys", name);
}

struct file_reader {
    FILE *file;
    int line;
    struct config *config;
    struct error *error; /* its code is set at the first bad line, which ends the reading */
};

/*
 * Feeds inih the next line without its indentation and comment. inih would join an indented line
 * to the one before, and its versions disagree about a line that fills their buffer.
 */
static char *read_line(char *line, int size, void *context)
{
    struct file_reader *reader = context;
    if (reader->error->code || feof(reader->file) || ferror(reader->file))
        return NULL;
    reader->line++;
    const int longest = size - 2 < LONGEST_LINE ? size - 2 : LONGEST_LINE;
    int length = 0;
    bool in_comment = false;
    for (int c; (c = getc(reader->file)) != '\n' && c != EOF;) {
        if ((c == '#' || c == ';') && (!length || isspace((unsigned char)line[length - 1])))
            in_comment = true;
        if (in_comment || (!length && isspace(c)))
            continue;
        if (!c || length == longest) {
            error_format(reader->error, GPUIMG_ERR_INVALID,
                         "the line is not text of under %d bytes", longest + 1);
            return NULL;
        }
        line[length++] = (char)c;
        if (length == strlen(BYTE_ORDER_MARK) && memcmp(line, BYTE_ORDER_MARK, length) == 0)
            length = 0;
    }
    line[length] = '\0';
    return line;
}

static int on_pair(void *context, const char *section, const char *name, const char *value)
{
    struct file_reader *reader = context;
    if (*section && strcmp(section, SECTION) != 0)
        return !fail(reader->error, GPUIMG_ERR_INVALID,
                     "unknown section [%s]; keys go in [" SECTION "] or in none", section);
    return !set_key(reader->config, name, value, reader->error);
}

static int read_file(struct config *config, const char *given, struct error *error)
{
    const char *path = given ? given : DEFAULT_PATH;
    struct file_reader reader = {fopen(path, "re"), 0, config, error};
    if (!reader.file && !given && errno == ENOENT)
        return GPUIMG_OK;
    if (!reader.file)
        return fail(error, GPUIMG_ERR_INVALID, "cannot read %s: %s", path, strerror(errno));

    error->code = GPUIMG_OK;
    const int bad_line = ini_parse_stream(read_line, &reader, on_pair, &reader);
    const int cause = ferror(reader.file) ? errno : 0;
    fclose(reader.file);
    if (cause)
        return fail(error, GPUIMG_ERR_INVALID, "cannot read %s: %s", path, strerror(cause));
    if (bad_line && (!error->code || bad_line < reader.line)) {
        reader.line = bad_line;
        error_format(error, GPUIMG_ERR_INVALID, "expected KEY = VALUE");
    }
    if (!error->code)
        return GPUIMG_OK;
    char place[PATH_MAX + 16];
    snprintf(place, sizeof place, "%s:%d", path, reader.line);
    return error_prefix(error, place);
}

int config_load(struct config *config, const struct config_source *source, struct error *error)
{
    memset(config, 0, sizeof *config);
    for (size_t i = 0; i < KEY_COUNT; i++)
        if (set_key(config, keys[i].name, keys[i].fallback, error))
            return error->code;
    if (read_file(config, source->path, error))
        return error->code;
    for (size_t i = 0; i < source->override_count; i++)
        if (set_key(config, source->overrides[i].key, source->overrides[i].value, error))
            return error->code;
    return GPUIMG_OK;
}

void config_update(struct config *config, const struct config *fresh)
{
    for (size_t i = 0; i < KEY_COUNT; i++) {
        void *field = (char *)config + keys[i].offset;
        const void *value = (const char *)fresh + keys[i].offset;
        if (memcmp(field, value, keys[i].size) == 0)
            continue;
        if (keys[i].live)
            memcpy(field, value, keys[i].size);
        log_line(keys[i].live ? LOG_NOTICE : LOG_WARNING, "%s has changed%s", keys[i].name,
                 keys[i].live ? "" : ", but that needs a restart");
    }
}

int config_log_level(const struct config *config)
{
    return LOG_ERR + (int)config->log_level;
}
