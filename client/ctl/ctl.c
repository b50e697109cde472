/* Prints errors, reads the common options and connects, for all of gpuimgctl's commands. */
#include "client/ctl/ctl.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/formats/reader.h"
#include "client/ctl/private.h"

enum { LINE_CAPACITY = 2 * PATH_MAX, REMEMBERED_NOTES = 1024, MAX_WAIT_SECONDS = 1000000 };

static const char *command;
static const char *socket_option;
static bool private_option, set_option;

struct timespec ctl_timespec(uint64_t time)
{
    return (struct timespec){time / CTL_SECOND, time % CTL_SECOND};
}

void ctl_sleep_until(uint64_t time)
{
    const struct timespec until = ctl_timespec(time);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Names and quoted input may hold anything, yet an error is one line and steers no terminal. */
__attribute__((format(printf, 1, 0))) static void print_error(const char *format, va_list arguments)
{
    char line[LINE_CAPACITY];
    vsnprintf(line, sizeof line, format, arguments);
    for (char *at = line; *at; at++) {
        if (iscntrl((unsigned char)*at))
            *at = isspace((unsigned char)*at) ? ' ' : '?';
    }
    /* On a terminal the line may still hold a progress report. */
    fputs(isatty(STDERR_FILENO) ? "\r\033[Kgpuimgctl: " : "gpuimgctl: ", stderr);
    fputs(line, stderr);
}

int ctl_fail(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    print_error(format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
    return status;
}

/* Past REMEMBERED_NOTES a note may be repeated, but none is lost. The caller has locked stderr. */
static bool is_new_note(const char *text)
{
    static char *notes[REMEMBERED_NOTES];
    static size_t count;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(notes[i], text) == 0)
            return false;
    }
    if (count < REMEMBERED_NOTES && (notes[count] = strdup(text)))
        count++;
    return true;
}

void ctl_note(const char *format, ...)
{
    char text[LINE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    flockfile(stderr);
    if (is_new_note(text))
        ctl_fail(CTL_DONE, "note: %s", text);
    funlockfile(stderr);
}

static int status_of(int error)
{
    switch (error) {
    case GPUIMG_OK:
        return CTL_DONE;
    case GPUIMG_ERR_CHAIN:
        return CTL_USAGE;
    case GPUIMG_ERR_NO_DAEMON:
    case GPUIMG_ERR_DISCONNECTED:
        return CTL_NO_DAEMON;
    default:
        return CTL_FAILED;
    }
}

int ctl_fail_library(int error)
{
    return ctl_fail(status_of(error), "%s", gpuimg_last_error());
}

int ctl_fail_problem(const struct problem *problem)
{
    return ctl_fail(problem->error ? status_of(problem->error) : CTL_FAILED, "%s", problem->text);
}

void ctl_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error(format, arguments);
    va_end(arguments);
    fprintf(stderr, "; see 'gpuimgctl %s%s--help'\n", command ? command : "", command ? " " : "");
    exit(CTL_USAGE);
}

void ctl_begin_command(const char *name)
{
    command = name;
    optind = 0;
}

static _Noreturn void refuse_option(const char *word, const struct option *options)
{
    if (!optopt)
        ctl_usage("unknown option '%s'", word);
    for (const struct option *option = options; option->name; option++) {
        if (option->val == optopt)
            ctl_usage("--%s %s", option->name,
                      option->has_arg ? "needs a value" : "takes no value");
    }
    ctl_usage("unknown option '-%c'", optopt);
}

int ctl_next_option(int argc, char **argv, const char *letters, const struct option *options,
                    const char *help)
{
    char all_letters[32];
    snprintf(all_letters, sizeof all_letters, "%sh", letters);
    opterr = 0;
    for (;;) {
        const int option = getopt_long(argc, argv, all_letters, options, NULL);
        switch (option) {
        case CTL_OPTION_SOCKET:
            if (!*optarg)
                ctl_usage("--socket needs a path");
            socket_option = optarg;
            break;
        case CTL_OPTION_PRIVATE:
            private_option = true;
            break;
        case CTL_OPTION_SET:
            if (!strchr(optarg, '='))
                ctl_usage("--set takes KEY=VALUE, not '%s'", optarg);
            private_add_setting(optarg);
            set_option = true;
            break;
        case 'h':
            fputs(help, stdout);
            exit(CTL_DONE);
        case '?':
            refuse_option(argv[optind - 1], options);
        default:
            return option;
        }
        if (socket_option && private_option)
            ctl_usage("--private starts a daemon of its own, so leave out --socket");
    }
}

uint64_t ctl_integer(const char *option, const char *text, uint64_t least, uint64_t most)
{
    errno = 0;
    const uint64_t value = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || errno || value < least || value > most)
        ctl_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                  least, most, text);
    return value;
}

double ctl_number(const char *option, const char *text, double least, double most)
{
    char *end;
    const double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        ctl_usage("%s takes a number from %.10g to %.10g, not '%s'", option, least, most, text);
    return value;
}

const char *ctl_named(const char *option, char *argument, char sign, const char *forms)
{
    char *equals = strchr(argument, '=');
    if (!equals || equals == argument || !equals[1] || strcmp(equals, "=@") == 0)
        ctl_usage("%s takes %s, not '%s'", option, forms, argument);
    if (argument[0] == sign)
        ctl_usage("%s takes the name without its %c, as in %s %s", option, sign, option,
                  argument + 1);
    *equals = '\0';
    return equals + 1;
}

struct gpuimg_layout ctl_raw_layout(const char *raw, const char *stride)
{
    struct gpuimg_layout layout = {.size = sizeof layout};
    const int error = gpuimg_layout_parse(raw, &layout);
    if (error == GPUIMG_ERR_LIMIT)
        exit(ctl_fail(CTL_FAILED, "--raw: %s", gpuimg_last_error()));
    if (error)
        ctl_usage("--raw: %s", gpuimg_last_error());
    if (!stride)
        return layout;
    layout.row_stride = ctl_integer("--stride", stride, 1, GPUIMG_MAX_FRAME_BYTES);
    layout.frame_stride = 0;
    if (!gpuimg_layout_bytes(&layout, 1))
        ctl_usage("--stride %s does not suit %s: it must hold a row, and be a multiple of the "
                  "sample's size",
                  stride, raw);
    return layout;
}

bool ctl_raw_is_bgr(const char *raw)
{
    return strcasestr(raw, ":BGR");
}

int ctl_wait_ms(const char *text)
{
    return (int)ceil(1000 * ctl_number("--wait", text, 0, MAX_WAIT_SECONDS));
}

void ctl_check_channel(const char *argument)
{
    const char *name = channel_name_of(argument), *end = name;
    while (isalnum((unsigned char)*end) || (*end && strchr("._-", *end)))
        end++;
    if (*end || end == name || end - name > GPUIMG_MAX_CHANNEL_NAME)
        ctl_usage("%s: a channel's name is 1 to %d letters, digits, '.', '_' and '-'; for a file, "
                  "write ./%s",
                  argument, GPUIMG_MAX_CHANNEL_NAME, argument);
    if (private_option)
        ctl_usage("%s: no other process can reach the daemon of --private, so leave that out, and "
                  "start gpuimgd",
                  argument);
}

bool ctl_is_private(void)
{
    return private_option;
}

const char *ctl_socket(void)
{
    const char *from_environment = getenv("GPUIMG_SOCKET");
    if (socket_option)
        return socket_option;
    return from_environment && *from_environment ? from_environment : GPUIMG_DEFAULT_SOCKET;
}

int ctl_connect(const struct gpuimg_options *options, gpuimg_client **client)
{
    struct gpuimg_options chosen = options ? *options : (struct gpuimg_options){0};
    chosen.size = sizeof chosen;
    if (private_option)
        return private_connect(&chosen, client);
    if (set_option)
        ctl_usage("--set configures a private daemon, so it needs --private");
    chosen.socket = ctl_socket();
    const int error = gpuimg_connect(&chosen, client);
    return error ? ctl_fail_library(error) : CTL_DONE;
}
