/* What gpuimgctl's commands share: exit statuses, error lines, options and the connection. */
#ifndef CTL_CTL_H
#define CTL_CTL_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "client/ctl/formats/problem.h"
#include "gpuimg.h"

enum ctl_status {
    CTL_DONE = 0,
    CTL_FAILED = 1, /* the input or the job was refused or failed */
    CTL_USAGE = 2,  /* wrong usage, a bad chain included */
    CTL_NO_DAEMON = 3,
};

/* In the nanoseconds of gpuimg_now(). */
#define CTL_MILLISECOND UINT64_C(1000000)
#define CTL_SECOND UINT64_C(1000000000)

/* Such a time as the system takes it; and a sleep until then, which a handled signal cuts short. */
struct timespec ctl_timespec(uint64_t time);
void ctl_sleep_until(uint64_t time);

/* The commands. argv[0] is the command's name, and the result is an exit status. */
int submit_main(int argc, char **argv);
int plan_main(int argc, char **argv);
int bench_main(int argc, char **argv);
int ops_main(int argc, char **argv);
int status_main(int argc, char **argv);
int metrics_main(int argc, char **argv);
int top_main(int argc, char **argv);
int doctor_main(int argc, char **argv);

/* ---- Errors ---- */

/* Prints "gpuimgctl: MESSAGE" on standard error, and returns `status`. */
int ctl_fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Prints "gpuimgctl: note: MESSAGE" on standard error, for a result that is probably not what was
 * meant. A text that was printed before is left out. Any thread may call it.
 */
void ctl_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints gpuimg_last_error(), and returns the exit status for `error`. */
int ctl_fail_library(int error);

/* Prints a problem, and returns its exit status. */
int ctl_fail_problem(const struct problem *problem);

/* Prints the message with a pointer to the command's --help, and exits with CTL_USAGE. */
_Noreturn void ctl_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- Options ---- */

/* Values of the common options. A command's own long options count from CTL_OPTION_OWN. */
enum { CTL_OPTION_SOCKET = 256, CTL_OPTION_PRIVATE, CTL_OPTION_SET, CTL_OPTION_OWN };

/* Every command's table of long options ends with this, and its help with CTL_COMMON_HELP. */
/* clang-format off */
#define CTL_COMMON_OPTIONS                                  \
    {"socket", required_argument, NULL, CTL_OPTION_SOCKET}, \
    {"private", no_argument, NULL, CTL_OPTION_PRIVATE},     \
    {"set", required_argument, NULL, CTL_OPTION_SET},       \
    {"help", no_argument, NULL, 'h'},                       \
    {0}
/* clang-format on */

#define CTL_COMMON_HELP                                                              \
    "      --socket PATH     the daemon's socket (default: $GPUIMG_SOCKET, else\n"   \
    "                        " GPUIMG_DEFAULT_SOCKET ")\n"                           \
    "      --private         start a daemon for this one command; $GPUIMG_BACKEND\n" \
    "                        may name its back end (auto, cuda or cpu)\n"            \
    "      --set KEY=VALUE   configure that daemon, as in slot_size=256M\n"          \
    "  -h, --help            show this help\n"

/* Starts on a command's arguments. Usage errors then point to that command's help. */
void ctl_begin_command(const char *name);

/*
 * Like getopt_long(), with the operands left at argv[optind] after it has returned -1. It deals
 * with the common options itself; for --help and for a bad option it prints and exits.
 */
int ctl_next_option(int argc, char **argv, const char *letters, const struct option *options,
                    const char *help);

/* An option's value. Text that is not a number within the range is a usage error. */
uint64_t ctl_integer(const char *option, const char *text, uint64_t least, uint64_t most);
double ctl_number(const char *option, const char *text, double least, double most);

/*
 * Cuts the argument NAME=TEXT of --value or --input at its =, and returns the TEXT. `sign` comes
 * before such a name in a chain, and `forms` tells what the option takes.
 */
const char *ctl_named(const char *option, char *argument, char sign, const char *forms);

/* The layout that --raw and --stride give; `stride` may be NULL. Bad text is a usage error. */
struct gpuimg_layout ctl_raw_layout(const char *raw, const char *stride);

/* Whether --raw names a format that has blue first, which a layout does not record. */
bool ctl_raw_is_bgr(const char *raw);

#define CTL_RAW_HELP                                                                 \
    "      --raw WxH:FORMAT  the size and type of the frames, as in 2336x1200:u8,\n" \
    "                        640x480:f32x2 or 4096x3000:Mono12p\n"                   \
    "      --stride BYTES    from one raw row to the next (default: no padding)\n"

/* The milliseconds that --wait gives in seconds. */
int ctl_wait_ms(const char *text);

#define CTL_WAIT_HELP "      --wait SECONDS    how long an input channel may take to appear\n"

/* ---- The daemon ---- */

/* Exits unless an argument that starts with "channel:" names one that could be reached. */
void ctl_check_channel(const char *argument);

/* Whether --private was given. */
bool ctl_is_private(void);

/* The socket that --socket, $GPUIMG_SOCKET or the default names. */
const char *ctl_socket(void);

/*
 * Connects to that socket or, with --private, to a daemon that lives until this process exits.
 * `options` may be NULL. Prints any error, and returns an exit status.
 */
int ctl_connect(const struct gpuimg_options *options, gpuimg_client **client);

#endif
