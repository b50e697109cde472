/* gpuimgctl plan: describes a chain's results, for the program that will read them from a pipe. */
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <strings.h>

#include "client/ctl/ctl.h"
#include "client/ctl/job_inputs.h"
#include "client/ctl/values.h"

enum {
    OPTION_RAW = CTL_OPTION_OWN,
    OPTION_STRIDE,
    OPTION_VALUE,
    OPTION_INPUT,
    OPTION_WAIT,
    OPTION_JSON,
    OPTION_FFMPEG
};
enum { TEXT_CAPACITY = 64 };

static const char help[] =
    "Usage: gpuimgctl plan CHAIN --raw WxH:FORMAT [OPTION]...\n"
    "       gpuimgctl plan CHAIN channel:NAME [OPTION]...\n"
    "Prints the size and format of a chain's results, without running it. Each output\n"
    "gets a line WxH:FORMAT, which suits --raw of the next command in a pipe.\n"
    "\n" CTL_RAW_HELP CTL_WAIT_HELP
    "      --value NAME=X    as for submit; it is checked, but no size depends on it\n"
    "      --input NAME=FILE as for submit; only the size and type of its frames count\n"
    "      --ffmpeg          print each as ffmpeg's options for a raw input\n"
    "      --json            print JSON, with each output's raw, width, height, type,\n"
    "                        channels, frame_bytes, ffmpeg_pixel_format and group (the\n"
    "                        input frames that make one of its frames; 0 is all); each\n"
    "                        value's name, width and group; and each job input's name\n"
    "                        and group\n" CTL_COMMON_HELP "\n"
    "Examples:\n"
    "  gpuimgctl plan 'rotate 90 ! bin 2' --raw 2336x1200:Mono12p\n"
    "  camera | gpuimgctl submit 'demosaic rggb' - --raw 1440x1080:BayerRG8 -o - |\n"
    "      ffmpeg $(gpuimgctl plan 'demosaic rggb' --raw 1440x1080:BayerRG8 --ffmpeg) \\\n"
    "      -i - out.mkv\n";

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define ENDIAN "be"
#else
#define ENDIAN "le"
#endif

static const struct pixel_format {
    uint32_t type, channels;
    const char *ffmpeg;
    const char *bgr; /* GenICam's name, if blue comes first */
} pixel_formats[] = {
    {GPUIMG_U8, 1, "gray", NULL},
    {GPUIMG_U8, 2, "ya8", NULL},
    {GPUIMG_U8, 3, "rgb24", NULL},
    {GPUIMG_U8, 3, "bgr24", "BGR8"},
    {GPUIMG_U8, 4, "rgba", NULL},
    {GPUIMG_U8, 4, "bgra", "BGRa8"},
    {GPUIMG_U16, 1, "gray16" ENDIAN, NULL},
    {GPUIMG_U16, 2, "ya16" ENDIAN, NULL},
    {GPUIMG_U16, 3, "rgb48" ENDIAN, NULL},
    {GPUIMG_U16, 3, "bgr48" ENDIAN, "BGR16"},
    {GPUIMG_U16, 4, "rgba64" ENDIAN, NULL},
    {GPUIMG_U16, 4, "bgra64" ENDIAN, "BGRa16"},
    {GPUIMG_F32, 1, "grayf32" ENDIAN, NULL},
};

static const struct yuv_format {
    const char *name, *ffmpeg;
} yuv_formats[] = {{"nv12", "nv12"}, {"i420", "yuv420p"}, {"yuyv", "yuyv422"}, {"uyvy", "uyvy422"}};

struct result {
    struct gpuimg_layout layout;
    uint64_t group;
    char raw[TEXT_CAPACITY];
    const char *ffmpeg;      /* NULL if it has no such format */
    uint64_t picture_height; /* less than the layout's if chroma lies below the picture */
    const struct gpuimg_operation *last; /* but for `copy`; NULL if there is no other */
};

static bool ends_with(const struct result *result, const char *name)
{
    return result->last && chain_op_is(result->last, name);
}

/* These results have the layout of a grey picture, but are none. */
static void describe_planes(struct result *result)
{
    if (ends_with(result, "planar|compress"))
        result->ffmpeg = NULL;
    if (!ends_with(result, "toyuv"))
        return;
    for (size_t i = 0; i < sizeof yuv_formats / sizeof *yuv_formats; i++) {
        if (chain_op_chose(result->last, "format", yuv_formats[i].name))
            result->ffmpeg = yuv_formats[i].ffmpeg;
    }
    if (result->layout.channels == 1)
        result->picture_height = result->layout.height / 3 * 2;
}

/* `bgr` says that the input has blue first. So do raw results that still have its colours. */
static struct result describe(const struct chain *chain, const gpuimg_plan *plan, unsigned output,
                              bool bgr)
{
    struct result result = {.layout.size = sizeof result.layout,
                            .group = gpuimg_plan_output_group(plan, output)};
    const struct gpuimg_layout *layout = &result.layout;
    gpuimg_plan_output(plan, output, &result.layout);
    bgr = bgr && layout->channels >= 3 && !chain_output_has(chain, output, "channels") &&
          chain_keeps_colours(chain, output, NULL);
    const char *name = NULL;
    for (size_t i = 0; i < sizeof pixel_formats / sizeof *pixel_formats; i++) {
        const struct pixel_format *format = &pixel_formats[i];
        if (format->type == layout->type && format->channels == layout->channels &&
            bgr == (format->bgr != NULL)) {
            result.ffmpeg = format->ffmpeg;
            name = format->bgr;
        }
    }
    const int length =
        snprintf(result.raw, sizeof result.raw, "%" PRIu64 "x%" PRIu64 ":%s", layout->width,
                 layout->height, name ? name : gpuimg_type_name(layout->type));
    if (!name && layout->channels > 1)
        snprintf(result.raw + length, sizeof result.raw - length, "x%u", layout->channels);
    result.picture_height = layout->height;
    for (const struct gpuimg_operation *op = NULL; (op = chain_next(chain, output, op));)
        result.last = chain_op_is(op, "copy") ? result.last : op;
    describe_planes(&result);
    return result;
}

/* Returns NULL if memory runs out. */
static json_t *describe_values(const gpuimg_plan *plan)
{
    json_t *values = json_array();
    for (unsigned i = 0; i < gpuimg_plan_values(plan); i++) {
        struct gpuimg_value_info info = {.size = sizeof info};
        gpuimg_plan_value(plan, i, &info);
        if (json_array_append_new(values, json_pack("{ss sI sI}", "name", info.name, "width",
                                                    (json_int_t)info.width, "group",
                                                    (json_int_t)info.group))) {
            json_decref(values);
            return NULL;
        }
    }
    return values;
}

/* Likewise. */
static json_t *describe_job_inputs(const gpuimg_plan *plan)
{
    json_t *inputs = json_array();
    for (unsigned i = 0; i < gpuimg_plan_inputs(plan); i++) {
        struct gpuimg_input_info info = {.size = sizeof info};
        gpuimg_plan_input(plan, i, &info);
        if (json_array_append_new(
                inputs, json_pack("{ss sI}", "name", info.name, "group", (json_int_t)info.group))) {
            json_decref(inputs);
            return NULL;
        }
    }
    return inputs;
}

static int print_json(const struct result *results, unsigned count, const gpuimg_plan *plan)
{
    json_t *outputs = json_array();
    for (const struct result *result = results; result < results + count; result++) {
        const struct gpuimg_layout *layout = &result->layout;
        char size[TEXT_CAPACITY];
        snprintf(size, sizeof size, "%" PRIu64 "x%" PRIu64, layout->width, result->picture_height);
        json_array_append_new(
            outputs,
            json_pack("{ss sI sI ss si sI ss? ss* sI}", "raw", result->raw, "width",
                      (json_int_t)layout->width, "height", (json_int_t)layout->height, "type",
                      gpuimg_type_name(layout->type), "channels", (int)layout->channels,
                      "frame_bytes", (json_int_t)gpuimg_layout_bytes(layout, 1),
                      "ffmpeg_pixel_format", result->ffmpeg, "ffmpeg_video_size",
                      ends_with(result, "toyuv") ? size : NULL, "group",
                      (json_int_t)result->group));
    }
    bool complete = json_array_size(outputs) == count;
    json_t *all = json_pack("{so sI}", "outputs", outputs, "frame_multiple",
                            (json_int_t)gpuimg_plan_frame_multiple(plan));
    if (gpuimg_plan_values(plan) && json_object_set_new(all, "values", describe_values(plan)))
        complete = false;
    if (gpuimg_plan_inputs(plan) && json_object_set_new(all, "inputs", describe_job_inputs(plan)))
        complete = false;
    if (all && complete) {
        json_dumpf(all, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    json_decref(all);
    return all && complete ? CTL_DONE : ctl_fail(CTL_FAILED, "out of memory");
}

/* ffmpeg takes YUV that is not marked as BT.601 in the limited range. */
static void print_for_ffmpeg(const struct result *result)
{
    const bool yuv = ends_with(result, "toyuv");
    printf("-f rawvideo -pixel_format %s -video_size %" PRIu64 "x%" PRIu64 "%s%s\n", result->ffmpeg,
           result->layout.width, result->picture_height,
           yuv && chain_op_chose(result->last, "matrix", "bt709") ? " -colorspace bt709" : "",
           yuv && chain_op_chose(result->last, "range", "full") ? " -color_range pc" : "");
}

static int print_lines(const struct result *results, unsigned count, bool for_ffmpeg)
{
    for (unsigned i = 0; for_ffmpeg && i < count; i++) {
        if (ends_with(&results[i], "planar"))
            return ctl_fail(CTL_FAILED, "ffmpeg has no pixel format for the planes of planar; "
                                        "leave that out, or use toyuv");
        if (ends_with(&results[i], "compress"))
            return ctl_fail(CTL_FAILED,
                            "ffmpeg cannot read the chunks of compress; leave that out");
        if (!results[i].ffmpeg)
            return ctl_fail(
                CTL_FAILED,
                "ffmpeg has no pixel format for %s; end the chain with convert u8 or convert u16",
                results[i].raw);
    }
    for (const struct result *result = results; result < results + count; result++) {
        if (for_ffmpeg)
            print_for_ffmpeg(result);
        else
            puts(result->raw);
    }
    return CTL_DONE;
}

/* `form` is OPTION_JSON, OPTION_FFMPEG or 0. */
static int show(const struct chain *chain, struct values *values, struct job_inputs *job_inputs,
                const struct gpuimg_layout *input, bool bgr, int form)
{
    gpuimg_client *client = NULL;
    gpuimg_plan *plan = NULL;
    struct problem problem;
    int status = ctl_connect(NULL, &client);
    if (!status &&
        (chain_plan(chain, client, input, &plan, &problem) || values_bind(values, plan, &problem) ||
         job_inputs_bind(job_inputs, plan, &problem)))
        status = ctl_fail_problem(&problem);
    if (!status) {
        struct result results[GPUIMG_MAX_OUTPUTS];
        for (unsigned i = 0; i < chain->outputs; i++)
            results[i] = describe(chain, plan, i, bgr);
        status = form == OPTION_JSON ? print_json(results, chain->outputs, plan)
                                     : print_lines(results, chain->outputs, form == OPTION_FFMPEG);
    }
    gpuimg_disconnect(client);
    return status;
}

static int describe_channel(const struct read_options *options, struct gpuimg_layout *layout,
                            struct problem *problem)
{
    struct reader reader;
    const int result = reader_open(&reader, &channel_decoder, NULL, options, problem);
    *layout = reader.layout;
    reader_close(&reader);
    return result ? blame(problem, options->name) : 0;
}

int plan_main(int argc, char **argv)
{
    static const struct option options[] = {{"raw", required_argument, NULL, OPTION_RAW},
                                            {"stride", required_argument, NULL, OPTION_STRIDE},
                                            {"value", required_argument, NULL, OPTION_VALUE},
                                            {"input", required_argument, NULL, OPTION_INPUT},
                                            {"wait", required_argument, NULL, OPTION_WAIT},
                                            {"ffmpeg", no_argument, NULL, OPTION_FFMPEG},
                                            {"json", no_argument, NULL, OPTION_JSON},
                                            CTL_COMMON_OPTIONS};
    /* Static, since wrong usage exits from anywhere. */
    static struct chain chain;
    static struct values values;
    static struct job_inputs job_inputs;
    const char *raw = NULL, *stride = NULL;
    struct read_options channel = {0};
    int form = 0;
    for (int option; (option = ctl_next_option(argc, argv, "", options, help)) != -1;) {
        if (option == OPTION_RAW)
            raw = optarg;
        else if (option == OPTION_STRIDE)
            stride = optarg;
        else if (option == OPTION_VALUE)
            values_add(&values, optarg);
        else if (option == OPTION_INPUT)
            job_inputs_add(&job_inputs, optarg);
        else if (option == OPTION_WAIT)
            channel.wait_ms = ctl_wait_ms(optarg);
        else if (form && form != option)
            ctl_usage("give only one of --ffmpeg and --json");
        else
            form = option;
    }
    channel.name =
        argc - optind == 2 && channel_name_of(argv[optind + 1]) ? argv[optind + 1] : NULL;
    if (channel.name ? raw || stride : argc - optind != 1 || !raw)
        ctl_usage("plan needs one chain, in quotes, and either --raw WxH:FORMAT or channel:NAME");
    if (channel.name)
        ctl_check_channel(channel.name);
    struct gpuimg_layout input = raw ? ctl_raw_layout(raw, stride) : (struct gpuimg_layout){0};

    values_check_quoting(&values, argv[optind]);
    struct problem problem;
    bool failed = chain_check(&chain, argv[optind], &problem);
    if (!failed)
        job_inputs_declare(&job_inputs, &chain);
    failed =
        failed || (channel.name && describe_channel(&channel, &input, &problem)) ||
        values_load(&values, &chain, 0, &problem) ||
        job_inputs_open(&job_inputs, &chain, &(struct read_options){.raw = &input}, &problem) ||
        chain_load_tables(&chain, &problem);
    const int status =
        failed ? ctl_fail_problem(&problem)
               : show(&chain, &values, &job_inputs, &input, raw && ctl_raw_is_bgr(raw), form);
    job_inputs_close(&job_inputs);
    values_free(&values);
    chain_free(&chain);
    return status;
}
