/* gpuimgctl's entry point: finds the command and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/ctl.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"submit", submit_main, "run a chain of operations on files, a pipe or a channel"},
    {"plan", plan_main, "print the size and format of a chain's results"},
    {"bench", bench_main, "measure a chain's rate and latency from several processes"},
    {"ops", ops_main, "list the operations, or describe one"},
    {"status", status_main, "show the daemon's back end, load, channels and clients"},
    {"metrics", metrics_main, "print the daemon's counters in Prometheus's text format"},
    {"top", top_main, "watch the clients' rates and latencies"},
    {"doctor", doctor_main, "check the installation, and say how to fix it"},
    {0},
};

static const char help_head[] = "Usage: gpuimgctl [OPTION]... COMMAND [ARGUMENT]...\n"
                                "Sends work to gpuimgd, the GPU image server, and inspects it.\n"
                                "\n"
                                "Commands:\n";

static const char help_tail[] =
    "\n"
    "Options:\n" CTL_COMMON_HELP "  -V, --version         show the version\n"
    "\n"
    "Example:\n"
    "  gpuimgctl submit 'rotate 90' in.png -o out.png --private\n"
    "\n"
    "'gpuimgctl COMMAND --help' describes a command. The exit status is 0 when done,\n"
    "1 if the input or job was refused or failed, 2 for wrong usage or a bad chain,\n"
    "and 3 if there is no daemon.\n";

static const char *help_text(void)
{
    static char text[4096];
    size_t length = snprintf(text, sizeof text, "%s", help_head);
    for (const struct command *command = commands; command->name; command++)
        length += snprintf(text + length, sizeof text - length, "  %-9s %s\n", command->name,
                           command->summary);
    snprintf(text + length, sizeof text - length, "%s", help_tail);
    return text;
}

static int run_command(int argc, char **argv)
{
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(command->name, argv[0]) == 0) {
            ctl_begin_command(command->name);
            return command->run(argc, argv);
        }
    }
    ctl_usage("unknown command '%s'", argv[0]);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"version", no_argument, NULL, 'V'},
                                            CTL_COMMON_OPTIONS};
    /* The + stops at the command, whose options are its own. */
    if (ctl_next_option(argc, argv, "+V", options, help_text()) == 'V') {
        printf("gpuimgctl %s\n", gpuimg_version());
        return CTL_DONE;
    }
    if (optind == argc) {
        fputs(help_text(), stderr);
        return CTL_USAGE;
    }
    if (strcmp(argv[optind], "help") != 0)
        return run_command(argc - optind, argv + optind);
    if (optind + 1 < argc)
        return run_command(2, (char *[]){argv[optind + 1], "--help", NULL});
    fputs(help_text(), stdout);
    return CTL_DONE;
}

/*
 * Opens /dev/null in the place of each closed standard stream, or the socket or an output could
 * become descriptor 1. It is opened the wrong way round, so that using it still fails.
 */
static void occupy_closed_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

int main(int argc, char **argv)
{
    occupy_closed_descriptors();
    /* Past `ulimit -f`, a write then fails like one to a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    const int status = run(argc, argv);
    if (status == CTL_DONE && (fflush(stdout) || ferror(stdout)))
        return ctl_fail(CTL_FAILED, "cannot write to standard output: %s", strerror(errno));
    return status;
}
