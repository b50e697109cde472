/* gpuimgctl top: keeps the status on the screen. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "client/ctl/ctl.h"
#include "client/ctl/private.h"
#include "client/ctl/report.h"

/* The other screen, no cursor and no wrapping; and back again. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_REST "\033[J"
#define DEFAULT_ROWS 24

static const char help[] =
    "Usage: gpuimgctl top [--interval SECONDS] [--count N]\n"
    "Shows the daemon's load, channels and busiest clients, live. Press q to quit.\n"
    "Without a terminal it prints one report after another.\n"
    "\n"
    "      --interval S      seconds between reports (default 1)\n"
    "      --count N         stop after N reports\n" CTL_COMMON_HELP;

static struct termios saved_keys;
static volatile sig_atomic_t has_screen, has_keys;

static void enter_screen(void)
{
    has_screen = isatty(STDOUT_FILENO);
    has_keys = has_screen && tcgetattr(STDIN_FILENO, &saved_keys) == 0;
    if (has_keys) {
        struct termios raw = saved_keys;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    if (has_screen)
        fputs(ENTER_SCREEN, stdout);
}

/* Async-signal-safe. */
static void leave_screen(void)
{
    if (has_screen && write(STDOUT_FILENO, LEAVE_SCREEN, sizeof LEAVE_SCREEN - 1) >= 0)
        has_screen = false;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_keys);
    has_keys = false;
}

/* Quits from here, since the program may be waiting for a daemon that does not answer. */
static void on_signal(int number)
{
    (void)number;
    leave_screen();
    private_stop();
    _exit(CTL_DONE);
}

/* Overwrites the screen line by line, which does not flicker, as far as it has rows. */
static void draw(const json_t *report)
{
    char *text = NULL;
    size_t size;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return;
    report_print(page, report);
    fclose(page);

    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    char *rest = text;
    fputs(HOME, stdout);
    for (int row = 0; rest && row < (window.ws_row ? window.ws_row : DEFAULT_ROWS); row++)
        printf("%s%s" CLEAR_LINE, row ? "\n" : "", strsep(&rest, "\n"));
    fputs(CLEAR_REST, stdout);
    free(text);
}

static bool wait_or_quit(double seconds)
{
    struct pollfd keys = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    char key = 0;
    const bool pressed = poll(&keys, 1, (int)(seconds * 1000)) > 0;
    return pressed && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q');
}

static int watch(gpuimg_client *client, double interval, uint64_t count)
{
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    enter_screen();
    json_t *report;
    int error;
    while (!(error = report_fetch(client, &report))) {
        if (has_screen) {
            draw(report);
        } else {
            report_print(stdout, report);
            putchar('\n');
        }
        json_decref(report);
        if (fflush(stdout) != 0 || --count == 0 || wait_or_quit(interval))
            break;
    }
    fflush(stdout);
    leave_screen();
    return error ? ctl_fail_library(error) : CTL_DONE;
}

int top_main(int argc, char **argv)
{
    enum { OPTION_INTERVAL = CTL_OPTION_OWN, OPTION_COUNT };
    static const struct option options[] = {{"interval", required_argument, NULL, OPTION_INTERVAL},
                                            {"count", required_argument, NULL, OPTION_COUNT},
                                            CTL_COMMON_OPTIONS};
    double interval = 1;
    uint64_t count = UINT64_MAX;
    for (int option; (option = ctl_next_option(argc, argv, "", options, help)) != -1;) {
        if (option == OPTION_INTERVAL)
            interval = ctl_number("--interval", optarg, 0.05, 3600);
        else
            count = ctl_integer("--count", optarg, 1, UINT32_MAX);
    }
    if (optind < argc)
        ctl_usage("unexpected argument '%s'", argv[optind]);

    gpuimg_client *client;
    int status = ctl_connect(NULL, &client);
    if (status)
        return status;
    status = watch(client, interval, count);
    gpuimg_disconnect(client);
    return status;
}
