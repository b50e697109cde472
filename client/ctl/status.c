/* gpuimgctl status: shows the daemon's state. */
#include "client/ctl/ctl.h"
#include "client/ctl/report.h"

static const char help[] =
    "Usage: gpuimgctl status [--json]\n"
    "Shows the daemon's back end, load, channels, and clients with their chains.\n"
    "\n"
    "      --json            print JSON\n" CTL_COMMON_HELP;

/* Jansson escapes every control character but DEL, which can only be inside a string. */
static int print_json(const char *text, size_t size, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\x7f')
            fputs("\\u007F", stdout);
        else
            putchar(text[i]);
    }
    return 0;
}

int status_main(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, CTL_OPTION_OWN},
                                            CTL_COMMON_OPTIONS};
    bool json = false;
    while (ctl_next_option(argc, argv, "", options, help) != -1)
        json = true;
    if (optind < argc)
        ctl_usage("unexpected argument '%s'", argv[optind]);

    json_t *report;
    const int status = report_fetch_once(&report);
    if (status)
        return status;
    if (json) {
        json_dump_callback(report, print_json, NULL,
                           JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
        putchar('\n');
    } else {
        report_print(stdout, report);
    }
    json_decref(report);
    return CTL_DONE;
}
