/* The status report that `status` prints once and `top` keeps on the screen. */
#include "client/ctl/report.h"

#include <stdlib.h>

#include "client/ctl/ctl.h"

#define MIB (1024.0 * 1024.0)
#define GAUGES_PER_LINE 8
#define LISTED_CHAINS 4 /* of each client */
#define FRAME_TEXT_CAPACITY 64

int report_fetch(gpuimg_client *client, json_t **report)
{
    char *text;
    const int error = gpuimg_status(client, &text);
    *report = error ? NULL : json_loads(text, 0, NULL);
    free(text);
    return error;
}

int report_fetch_once(json_t **report)
{
    gpuimg_client *client;
    const int status = ctl_connect(NULL, &client);
    if (status)
        return status;
    const int error = report_fetch(client, report);
    gpuimg_disconnect(client);
    if (error)
        return ctl_fail_library(error);
    return *report ? CTL_DONE : ctl_fail(CTL_FAILED, "cannot read the daemon's status as JSON");
}

double report_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

const char *report_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

size_t report_control_length(const char *text)
{
    const unsigned char *c = (const unsigned char *)text;
    if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
        return 2;
    return *c < ' ' || *c == 0x7f;
}

/* A client chooses its name and its chains, so control characters must not reach a terminal. */
static void print_text(FILE *out, const char *text)
{
    for (const char *c = text ? text : ""; *c; c++) {
        const size_t control = report_control_length(c);
        if (control) {
            c += control - 1;
            fprintf(out, "\\x%02x", (unsigned char)*c);
        } else {
            fputc(*c, out);
        }
    }
}

static void print_summary(FILE *out, const json_t *report)
{
    const json_t *latency = json_object_get(report, "latency_us");
    const long long up = (long long)report_number(report, "uptime_s");
    fprintf(out, "gpuimgd %s, pid %.0f, up %lld:%02lld:%02lld, on %s\n",
            report_text(report, "version"), report_number(report, "pid"), up / 3600, up / 60 % 60,
            up % 60, report_text(report, "socket"));
    fprintf(out, "back end  %s (%s), slot_size %g MiB\n", report_text(report, "backend"),
            report_text(report, "device"), report_number(report, "slot_size") / MIB);
    fprintf(out, "now       %.0f frames/s, latency p50 %.0f us, p99 %.0f us\n",
            report_number(report, "frames_per_s"), report_number(latency, "p50"),
            report_number(latency, "p99"));
    fprintf(out, "so far    %.0f jobs, %.0f frames, %.0f errors\n", report_number(report, "jobs"),
            report_number(report, "frames"), report_number(report, "errors"));
    fprintf(out,
            "memory    %.1f MiB page-locked, %.1f MiB of device buffers, %.1f MiB of tables, "
            "%.0f plans\n",
            report_number(report, "pinned_bytes") / MIB,
            report_number(report, "device_bytes") / MIB, report_number(report, "table_bytes") / MIB,
            report_number(report, "plans"));
}

static void print_gauges(FILE *out, const json_t *report, const char *key, size_t per_line)
{
    size_t index;
    const json_t *gauge;
    fprintf(out, "%-9s", key);
    json_array_foreach (json_object_get(report, key), index, gauge) {
        if (index && index % per_line == 0)
            fprintf(out, "\n%9s", "");
        fprintf(out, " %s:%3.0f%% ", report_text(gauge, "name"),
                100 * report_number(gauge, "busy"));
    }
    fputc('\n', out);
}

static int busier_first(const void *a, const void *b)
{
    const json_t *left = *(const json_t *const *)a, *right = *(const json_t *const *)b;
    const double lead = report_number(right, "frames_per_s") - report_number(left, "frames_per_s");
    if (lead != 0)
        return lead > 0 ? 1 : -1;
    return report_number(left, "id") > report_number(right, "id") ? 1 : -1;
}

static void print_chain(FILE *out, const json_t *chain)
{
    size_t index;
    const json_t *output;
    fprintf(out, "%9s", "");
    print_text(out, report_text(chain, "input"));
    fputs(" ->", out);
    json_array_foreach (json_object_get(chain, "outputs"), index, output) {
        fputs(index ? ", " : " ", out);
        print_text(out, json_string_value(output));
    }
    fputs("  ", out);
    print_text(out, report_text(chain, "chain"));
    fputc('\n', out);
}

static void print_client(FILE *out, const json_t *client)
{
    const json_t *latency = json_object_get(client, "latency_us");
    fprintf(out, "%8.0f %-8s %9.0f %6.0f %8.0f %8.0f %6.0f %8.1f  ", report_number(client, "pid"),
            report_text(client, "priority"), report_number(client, "frames_per_s"),
            report_number(client, "queued"), report_number(latency, "p50"),
            report_number(latency, "p99"), report_number(client, "errors"),
            report_number(client, "pinned_bytes") / MIB);
    print_text(out, report_text(client, "name"));
    fputc('\n', out);
    const json_t *chains = json_object_get(client, "chains");
    const size_t count = json_array_size(chains);
    for (size_t i = 0; i < count && i < LISTED_CHAINS; i++)
        print_chain(out, json_array_get(chains, i));
    if (count > LISTED_CHAINS)
        fprintf(out, "%9sand %zu more, which status --json has\n", "", count - LISTED_CHAINS);
}

static void print_channels(FILE *out, const json_t *channels)
{
    size_t index;
    const json_t *channel;
    const size_t count = json_array_size(channels);
    if (!count)
        return;
    fprintf(out, "\n%zu channel%s\n", count, count == 1 ? "" : "s");
    fputs(" PUBLISHED   RING      MiB READERS  FRAME                   CHANNEL (PUBLISHER)\n", out);
    json_array_foreach (channels, index, channel) {
        char frame[FRAME_TEXT_CAPACITY];
        snprintf(frame, sizeof frame, "%s%s", report_text(channel, "frame"),
                 json_is_true(json_object_get(channel, "compressed")) ? " bslz4" : "");
        fprintf(out, "%10.0f %6.0f %8.1f %-8s %-22s  ", report_number(channel, "published"),
                report_number(channel, "frames"), report_number(channel, "bytes") / MIB,
                json_is_true(json_object_get(channel, "public")) ? "anyone" : "its user", frame);
        print_text(out, report_text(channel, "name"));
        fputs(" (", out);
        print_text(out, report_text(channel, "publisher"));
        fputs(")\n", out);
    }
}

void report_print(FILE *out, const json_t *report)
{
    print_summary(out, report);
    print_gauges(out, report, "streams", GAUGES_PER_LINE / 2);
    print_gauges(out, report, "slots", GAUGES_PER_LINE);
    print_channels(out, json_object_get(report, "channels"));

    const json_t *clients = json_object_get(report, "clients");
    const size_t count = json_array_size(clients);
    const void **order = count ? calloc(count, sizeof *order) : NULL;
    fprintf(out, "\n%zu client%s\n", count, count == 1 ? "" : "s");
    if (!order)
        return;
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(clients, i);
    qsort((void *)order, count, sizeof *order, busier_first);
    fputs("     PID PRIORITY  FRAMES/S QUEUED   P50 us   P99 us ERRORS      MiB  NAME\n", out);
    for (size_t i = 0; i < count; i++)
        print_client(out, order[i]);
    free((void *)order);
}
