/* gpuimgd's command line. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/control/server.h"
#include "daemon/log.h"
#include "daemon/log_output.h"

#define EXIT_USAGE 2
#define KEEP_GOING (-1)

static const char usage[] =
    "Usage: gpuimgd [OPTION]...\n"
    "Run image jobs for other processes on a GPU, through shared memory.\n"
    "\n"
    "  --config FILE            settings (default /etc/gpuimg/gpuimgd.conf, if it exists)\n"
    "  --socket PATH            where to listen (default $GPUIMG_SOCKET, else the file's\n"
    "                           `socket`, else " GPUIMG_DEFAULT_SOCKET ")\n"
    "  --backend auto|cuda|cpu  auto uses a GPU if it can, and says which it chose\n"
    "  --device N               which GPU\n"
    "  --set KEY=VALUE          any key of gpuimgd.conf, such as slot_size=256M\n"
    "  --check-config           check the settings and exit\n"
    "  --help, --version\n"
    "\n"
    "SIGHUP reloads the settings. SIGTERM finishes the submitted jobs, for at most\n"
    "drain_timeout_s, and exits.\n";

/* The first three are also the names of their keys. */
static const struct option options[] = {
    {"socket", required_argument, NULL, 'k'},
    {"backend", required_argument, NULL, 'k'},
    {"device", required_argument, NULL, 'k'},
    {"config", required_argument, NULL, 'c'},
    {"set", required_argument, NULL, 's'},
    {"check-config", no_argument, NULL, 't'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static void override(struct config_source *source, const char *key, const char *value)
{
    source->overrides[source->override_count++] = (struct config_override){key, value};
}

/* Returns an exit status, or KEEP_GOING. */
static int parse_arguments(int argc, char **argv, struct config_source *source, bool *check_only)
{
    const char *from_environment = getenv("GPUIMG_SOCKET");
    if (from_environment && *from_environment && *from_environment != '@')
        override(source, "socket", from_environment);

    for (int option, index = 0; (option = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        char *value = optarg;
        const char *key = option == 's' ? strsep(&value, "=") : options[index].name;
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? usage : "gpuimgd " GPUIMG_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        }
        if (option == '?' || (option == 's' && !value)) {
            log_line(LOG_ERR, "%s; see gpuimgd --help",
                     option == 's' ? "--set takes KEY=VALUE" : "wrong usage");
            return EXIT_USAGE;
        }
        if (option == 'c')
            source->path = value;
        else if (option == 't')
            *check_only = true;
        else
            override(source, key, value);
    }
    if (optind == argc)
        return KEEP_GOING;
    log_line(LOG_ERR, "unexpected argument \"%s\"; see gpuimgd --help", argv[optind]);
    return EXIT_USAGE;
}

/* Each client takes up to five descriptors, and the usual soft limit is only 1024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int run(const struct config_source *source, bool check_only)
{
    struct config config;
    struct error error;
    if (config_load(&config, source, &error)) {
        log_line(LOG_ERR, "%s", error.message);
        return EXIT_USAGE;
    }
    if (check_only) {
        puts("The settings are valid.");
        return EXIT_SUCCESS;
    }
    raise_descriptor_limit();
    const bool failed = log_output_start(&error) || server_run(&config, source, &error);
    if (failed)
        log_line(LOG_ERR, "%s", error.message);
    log_output_finish();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Otherwise a socket or a ring could become descriptor 2, and have the log written into it. */
static void occupy_closed_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int main(int argc, char **argv)
{
    occupy_closed_descriptors();
    /* A closed pipe, or a file past `ulimit -f`, then makes the call fail and not the process. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct config_source source = {.overrides = calloc(argc + 1, sizeof *source.overrides)};
    if (!source.overrides)
        return EXIT_FAILURE;
    bool check_only = false;
    int status = parse_arguments(argc, argv, &source, &check_only);
    if (status == KEEP_GOING)
        status = run(&source, check_only);
    free(source.overrides);
    return status;
}
