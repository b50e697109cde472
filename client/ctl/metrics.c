/* gpuimgctl metrics: the daemon's status in Prometheus's text format. */
#include "client/ctl/ctl.h"
#include "client/ctl/report.h"

#define US_PER_S 1e6

static const char help[] = "Usage: gpuimgctl metrics\n"
                           "Prints the daemon's counters in Prometheus's text format.\n"
                           "\n" CTL_COMMON_HELP;

/* Each is printed for the daemon, and as gpuimg_client_NAME for each client. */
static const struct metric {
    const char *name, *type, *key, *help;
} metrics[] = {
    {"jobs_total", "counter", "jobs", "Jobs completed, whatever their status."},
    {"job_errors_total", "counter", "errors", "Jobs that failed, expired or were cancelled."},
    {"frames_total", "counter", "frames", "Input frames of successful jobs."},
    {"uploaded_bytes_total", "counter", "bytes_up", "Bytes sent to the device."},
    {"downloaded_bytes_total", "counter", "bytes_down", "Bytes fetched from the device."},
    {"pinned_bytes", "gauge", "pinned_bytes", "Page-locked buffer memory."},
    {"device_bytes", "gauge", "device_bytes", "Device memory that holds device buffers."},
    {"table_bytes", "gauge", "table_bytes", "Device memory that holds tables."},
    {"plans", "gauge", "plans", "Plans in existence."},
};

static void declare(const char *prefix, const char *name, const char *type, const char *text)
{
    printf("# HELP %s%s %s\n# TYPE %s%s %s\n", prefix, name, text, prefix, name, type);
}

static void print_label(const char *label, const char *value)
{
    printf("%s=\"", label);
    for (const char *c = value; *c; c++) {
        const size_t control = report_control_length(c);
        if (*c == '\\' || *c == '"' || *c == '\n')
            printf("\\%c", *c == '\n' ? 'n' : *c);
        else
            putchar(control ? '?' : *c);
        c += control ? control - 1 : 0;
    }
    putchar('"');
}

static void print_plain(const char *name, const char *type, const char *text, double value)
{
    declare("gpuimg_", name, type, text);
    printf("gpuimg_%s %.17g\n", name, value);
}

static void print_per_client(const json_t *clients, const struct metric *metric)
{
    size_t index;
    const json_t *client;
    if (json_array_size(clients))
        declare("gpuimg_client_", metric->name, metric->type, metric->help);
    json_array_foreach (clients, index, client) {
        printf("gpuimg_client_%s{id=\"%.0f\",pid=\"%.0f\",", metric->name,
               report_number(client, "id"), report_number(client, "pid"));
        print_label("name", report_text(client, "name"));
        printf("} %.17g\n", report_number(client, metric->key));
    }
}

static void print_channels(const json_t *channels)
{
    static const struct metric per_channel[] = {
        {"frames_total", "counter", "published", "Frames published."},
        {"ring_frames", "gauge", "frames", "Frames that the ring holds."},
        {"ring_bytes", "gauge", "bytes", "Shared memory of the ring."},
    };
    const size_t count = json_array_size(channels);
    print_plain("channels", "gauge", "Channels in existence.", (double)count);
    for (size_t i = 0; count && i < sizeof per_channel / sizeof *per_channel; i++) {
        const struct metric *metric = &per_channel[i];
        size_t index;
        const json_t *channel;
        declare("gpuimg_channel_", metric->name, metric->type, metric->help);
        json_array_foreach (channels, index, channel) {
            printf("gpuimg_channel_%s{", metric->name);
            print_label("name", report_text(channel, "name"));
            printf("} %.17g\n", report_number(channel, metric->key));
        }
    }
}

static void print_busy(const json_t *list, const char *label, const char *name, const char *text)
{
    size_t index;
    const json_t *item;
    declare("gpuimg_", name, "counter", text);
    json_array_foreach (list, index, item) {
        printf("gpuimg_%s{", name);
        print_label(label, report_text(item, "name"));
        printf("} %.9f\n", report_number(item, "busy_seconds"));
    }
}

static void print_times(const json_t *report)
{
    static const char *const phases[] = {"queue", "upload", "compute", "download"};
    const json_t *seconds = json_object_get(report, "seconds");
    declare("gpuimg_", "phase_seconds_total", "counter", "Time that work has spent in each phase.");
    for (size_t i = 0; i < sizeof phases / sizeof *phases; i++)
        printf("gpuimg_phase_seconds_total{phase=\"%s\"} %.9f\n", phases[i],
               report_number(seconds, phases[i]));

    size_t index;
    const json_t *bucket;
    double jobs = 0;
    declare("gpuimg_", "job_latency_seconds", "histogram", "Time from submission to completion.");
    json_array_foreach (json_object_get(report, "latency_histogram"), index, bucket) {
        jobs = report_number(bucket, "jobs");
        printf("gpuimg_job_latency_seconds_bucket{le=\"%.10g\"} %.0f\n",
               report_number(bucket, "under_us") / US_PER_S, jobs);
    }
    printf("gpuimg_job_latency_seconds_bucket{le=\"+Inf\"} %.0f\n", jobs);
    printf("gpuimg_job_latency_seconds_sum %.9f\n", report_number(seconds, "latency"));
    printf("gpuimg_job_latency_seconds_count %.0f\n", jobs);
}

static void print_metrics(const json_t *report)
{
    static const char *const identity[] = {"version", "backend", "device"};
    static const struct metric queued = {"queued_jobs", "gauge", "queued", "Unfinished jobs."};
    const json_t *clients = json_object_get(report, "clients");

    declare("gpuimg_", "info", "gauge", "The daemon's version, back end and device.");
    for (size_t i = 0; i < sizeof identity / sizeof *identity; i++) {
        fputs(i ? "," : "gpuimg_info{", stdout);
        print_label(identity[i], report_text(report, identity[i]));
    }
    puts("} 1");
    print_plain("uptime_seconds", "gauge", "Time since the daemon became ready.",
                report_number(report, "uptime_s"));
    print_plain("clients", "gauge", "Connected clients.", (double)json_array_size(clients));
    print_plain("refused_connections_total", "counter", "Connections refused by a limit.",
                report_number(report, "refused_connections"));
    for (const struct metric *each = metrics; each < metrics + sizeof metrics / sizeof *metrics;
         each++) {
        print_plain(each->name, each->type, each->help, report_number(report, each->key));
        print_per_client(clients, each);
    }
    print_per_client(clients, &queued);
    print_channels(json_object_get(report, "channels"));
    print_times(report);
    print_busy(json_object_get(report, "slots"), "slot", "slot_busy_seconds_total",
               "Time that each slot has held work.");
    print_busy(json_object_get(report, "streams"), "stream", "stream_busy_seconds_total",
               "Time that each stream has run work.");
}

int metrics_main(int argc, char **argv)
{
    static const struct option options[] = {CTL_COMMON_OPTIONS};
    while (ctl_next_option(argc, argv, "", options, help) != -1)
        continue;
    if (optind < argc)
        ctl_usage("unexpected argument '%s'", argv[optind]);

    json_t *report;
    const int status = report_fetch_once(&report);
    if (status)
        return status;
    print_metrics(report);
    json_decref(report);
    return CTL_DONE;
}
