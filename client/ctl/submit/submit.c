/* gpuimgctl submit: reads the command line, and checks all that it can before any work starts. */
#include "client/ctl/submit/submit.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/ctl.h"
#include "client/ctl/file_name.h"
#include "client/ctl/formats/csv.h"
#include "client/ctl/parallel.h"

enum {
    OPTION_RAW = CTL_OPTION_OWN,
    OPTION_STRIDE,
    OPTION_VALUE,
    OPTION_INPUT,
    OPTION_AXES,
    OPTION_STACK,
    OPTION_FRAMES,
    OPTION_COLUMNS,
    OPTION_DECIMAL,
    OPTION_COUNT,
    OPTION_SERIES,
    OPTION_SALVAGE,
    OPTION_UPRIGHT,
    OPTION_QUALITY,
    OPTION_COMPRESS,
    OPTION_LATEST,
    OPTION_WAIT,
    OPTION_PUBLIC,
    OPTION_RING,
    OPTION_RATE,
    OPTION_FORMAT
};

#define CHANNEL_HELP                                                    \
    "      --public          let other users read an output channel\n"  \
    "      --ring FRAMES     how many frames an output channel holds\n" \
    "      --rate HZ         publish this many input frames a second\n" \
    "      --latest          take only an input channel's newest frames\n"

static const char help[] =
    "Usage: gpuimgctl submit CHAIN INPUT... -o OUTPUT [-o OUTPUT]... [OPTION]...\n"
    "Runs a chain of operations, which 'gpuimgctl ops' lists, on files or a stream.\n"
    "\n"
    "It reads PNG, TIFF, JPEG, BMP, PNM, .npy, HDF5, CSV and raw frames. An output's\n"
    "format follows its extension:\n  " WRITER_EXTENSIONS ".\n"
    "FILE.h5:/path names a data set. Outputs are added to the file (default: /data).\n"
    "With several inputs, OUTPUT is a directory. - is standard input or output, as raw\n"
    "frames. @FILE in the chain loads a table. A result appears whole or not at all.\n"
    "channel:NAME is a stream of results that other processes can read.\n"
    "\n"
    "  -o, --output OUTPUT   where the result goes; one for each branch of the chain\n" VALUES_HELP
        JOB_INPUTS_HELP CTL_RAW_HELP
    "      --axes AXES       the axes of a .npy input: hw, hwc, nhw or nhwc; hnw and\n"
    "                        hnwc read any stack of projections as sinograms\n"
    "      --count N         stop after N frames of each input\n"
    "      --series N        read only the Nth series of a TIFF file, from 1\n"
    "      --salvage         read the whole frames of an input that is cut inside one\n"
    "      --upright         turn a picture as its orientation tag says\n"
    "      --stack           take the inputs, in order, as the frames of one stack\n"
    "      --frames PER_JOB  submit this many frames at a time; an operation that\n"
    "                        combines frames then takes each such group, not all\n"
    "      --columns X,Y[,Z] the columns of the points, by name or by number from 1\n"
    "      --decimal MARK    point or comma, where text leaves it in doubt\n"
    "      --quality N       of a JPEG output, from 1 to 100 (default: 95)\n"
    "      --compress        store HDF5 as bitshuffle-LZ4, and deflate TIFF\n"
    "      --format EXT      the format in a directory, or where OUTPUT names none\n" CHANNEL_HELP
        CTL_WAIT_HELP CTL_COMMON_HELP "\n"
    "Examples:\n"
    "  gpuimgctl submit 'rotate 90' *.png -o turned/\n"
    "  gpuimgctl submit 'rotate $a expand=0' in.tif --value a=@angles.csv -o out.tif\n"
    "  gpuimgctl submit 'flatfield dark=@dark.tif flat=@flat.tif ! { copy ; stats }' \\\n"
    "      scan.tif -o corrected.tif -o stats.csv\n"
    "  gpuimgctl submit 'calc \"v - @before\"' after.tif --input before=b.tif -o d.tif\n"
    "  gpuimgctl submit 'bin 2' scan.h5:/entry/data/data -o small.h5 --compress\n"
    "  camera | gpuimgctl submit 'project max' - --raw 2336x1200:Mono12p -o max.png\n"
    "  camera | gpuimgctl submit 'rotate 90' - --raw 1440x1080:Mono8 -o channel:cam0\n"
    "  gpuimgctl submit copy channel:cam0 --count 500 -o clip.tif\n"
    "  gpuimgctl submit 'crs EPSG:4326 EPSG:2056' in.csv --columns lat,lon -o out.csv\n";

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"raw", required_argument, NULL, OPTION_RAW},
    {"stride", required_argument, NULL, OPTION_STRIDE},
    {"value", required_argument, NULL, OPTION_VALUE},
    {"input", required_argument, NULL, OPTION_INPUT},
    {"axes", required_argument, NULL, OPTION_AXES},
    {"stack", no_argument, NULL, OPTION_STACK},
    {"frames", required_argument, NULL, OPTION_FRAMES},
    {"columns", required_argument, NULL, OPTION_COLUMNS},
    {"decimal", required_argument, NULL, OPTION_DECIMAL},
    {"count", required_argument, NULL, OPTION_COUNT},
    {"series", required_argument, NULL, OPTION_SERIES},
    {"salvage", no_argument, NULL, OPTION_SALVAGE},
    {"upright", no_argument, NULL, OPTION_UPRIGHT},
    {"quality", required_argument, NULL, OPTION_QUALITY},
    {"compress", no_argument, NULL, OPTION_COMPRESS},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"latest", no_argument, NULL, OPTION_LATEST},
    {"wait", required_argument, NULL, OPTION_WAIT},
    {"public", no_argument, NULL, OPTION_PUBLIC},
    {"ring", required_argument, NULL, OPTION_RING},
    {"rate", required_argument, NULL, OPTION_RATE},
    CTL_COMMON_OPTIONS,
};

static const char *checked_axes(const char *text)
{
    static const char *const known[] = {"hw", "hwc", "nhw", "nhwc", "hnw", "hnwc"};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcasecmp(text, known[i]) == 0)
            return known[i];
    }
    ctl_usage("--axes takes hw, hwc, nhw, nhwc, hnw or hnwc, not '%s'", text);
}

static char checked_decimal(const char *text)
{
    if (strcmp(text, "point") != 0 && strcmp(text, "comma") != 0)
        ctl_usage("--decimal takes point or comma, not '%s'", text);
    return text[0] == 'p' ? '.' : ',';
}

static void check_columns(const char *text, bool points)
{
    uint64_t numbers[3] = {0};
    size_t count = 0;
    for (const char *list = text; list; count++) {
        struct span entry;
        const uint64_t number = csv_next_column(&list, &entry);
        if (!entry.length || number > CSV_MAX_FIELDS || csv_is_one_of(entry, "0"))
            ctl_usage("--columns takes names, or numbers from 1 to %d, not '%s'", CSV_MAX_FIELDS,
                      text);
        if (number && (number == numbers[0] || number == numbers[1] || number == numbers[2]))
            ctl_usage("--columns %s picks a column twice", text);
        numbers[count % 3] = number;
    }
    if (points && (count < 2 || count > 3))
        ctl_usage("--columns takes two or three columns for points, as X,Y or X,Y,Z, not '%s'",
                  text);
}

/* Keeps and changes the argument. */
static void add_output(struct request *request, char *argument)
{
    if (!*argument)
        ctl_usage("-o needs a path");
    if (request->output_count == GPUIMG_MAX_OUTPUTS)
        ctl_usage("a chain has at most %d outputs", GPUIMG_MAX_OUTPUTS);
    size_t length;
    const char *data_set = channel_name_of(argument) ? NULL : data_set_of(argument, &length);
    if (data_set)
        argument[length] = '\0';
    request->data_sets[request->output_count] = data_set;
    request->outputs[request->output_count++] = argument;
}

/* Returns the text of --raw, or NULL. */
static const char *read_options(int argc, char **argv, struct request *request,
                                struct gpuimg_layout *layout)
{
    const char *raw = NULL, *stride = NULL;
    for (int option; (option = ctl_next_option(argc, argv, "o:", options, help)) != -1;) {
        switch (option) {
        case 'o':
            add_output(request, optarg);
            break;
        case OPTION_RAW:
            raw = optarg;
            break;
        case OPTION_STRIDE:
            stride = optarg;
            break;
        case OPTION_VALUE:
            values_add(&request->values, optarg);
            break;
        case OPTION_INPUT:
            job_inputs_add(request->job_inputs, optarg);
            break;
        case OPTION_AXES:
            request->read.axes = checked_axes(optarg);
            break;
        case OPTION_STACK:
            request->stack = true;
            break;
        case OPTION_FRAMES:
            request->per_job = ctl_integer("--frames", optarg, 1, GPUIMG_MAX_FRAMES);
            break;
        case OPTION_COLUMNS:
            request->read.columns = optarg;
            break;
        case OPTION_DECIMAL:
            request->read.decimal = checked_decimal(optarg);
            break;
        case OPTION_COUNT:
            request->read.count = ctl_integer("--count", optarg, 1, INT64_MAX);
            break;
        case OPTION_SERIES:
            request->read.only_series = ctl_integer("--series", optarg, 1, UINT16_MAX);
            break;
        case OPTION_SALVAGE:
            request->read.salvage = true;
            break;
        case OPTION_UPRIGHT:
            request->read.upright = true;
            break;
        case OPTION_QUALITY:
            request->write.quality = ctl_integer("--quality", optarg, 1, 100);
            break;
        case OPTION_COMPRESS:
            request->write.compress = true;
            break;
        case OPTION_LATEST:
            request->read.latest = true;
            break;
        case OPTION_WAIT:
            request->read.wait_ms = ctl_wait_ms(optarg);
            break;
        case OPTION_PUBLIC:
            request->is_public = true;
            break;
        case OPTION_RING:
            request->ring = ctl_integer("--ring", optarg, 2, GPUIMG_MAX_CHANNEL_FRAMES);
            break;
        case OPTION_RATE:
            request->rate = ctl_number("--rate", optarg, 0.001, 1e6);
            break;
        default:
            request->format = optarg + (optarg[0] == '.');
            if (!encoder_named(request->format))
                ctl_usage("--format takes one of " WRITER_EXTENSIONS ", not '%s'", optarg);
        }
    }
    if (stride && !raw)
        ctl_usage("--stride describes raw frames, so it needs --raw");
    if (raw) {
        *layout = ctl_raw_layout(raw, stride);
        request->read.raw = layout;
    }
    return raw;
}

static void check_usage(struct request *request)
{
    const unsigned needed = request->chain.outputs;
    if (request->output_count != needed)
        ctl_usage("the chain has %u output%s, so give -o %u time%s, not %u", needed,
                  needed == 1 ? "" : "s", needed, needed == 1 ? "" : "s", request->output_count);
    values_check_complete(&request->values, &request->chain);
    job_inputs_declare(request->job_inputs, &request->chain);
    if (request->read.columns)
        check_columns(request->read.columns, request->read.points);
    for (size_t i = 0; i < request->input_count && !request->read.raw; i++) {
        if (strcmp(request->inputs[i], "-") == 0)
            ctl_usage("standard input is raw frames, so give --raw WxH:FORMAT; /dev/stdin reads "
                      "other formats");
    }
    if (request->stack && request->read.points)
        ctl_usage("--stack joins frames, not lists of points; leave it out");
    channel_usage_check(request);
    naming_check(request);
}

/* A mistyped name stops the command before it has written anything. */
static int check_inputs(const struct request *request, struct problem *problem)
{
    for (size_t i = 0; i < request->read.series_length; i++) {
        const char *input = request->inputs[i];
        struct stat status = {.st_mode = S_IFIFO};
        if (strcmp(input, "-") != 0 && !channel_name_of(input) && file_name_stat(input, &status))
            return complain(problem, "%s: cannot open: %s", input, strerror(errno));
        if (S_ISDIR(status.st_mode))
            return complain(problem, "%s is a directory; name the files in it, as in %s/*.png",
                            input, input);
        if (request->stack && !S_ISREG(status.st_mode))
            return complain(problem, "%s: --stack reads only files, not pipes; save it first",
                            input);
    }
    return 0;
}

/* A pipe can be read only once, and by one reader. */
static int check_job_input_pipes(const struct request *request, struct problem *problem)
{
    const char *main_input = request->inputs[0];
    const struct job_inputs *inputs = request->job_inputs;
    for (const struct job_input *input = inputs->list; input < inputs->list + inputs->count;
         input++) {
        if (!job_input_is_pipe(input))
            continue;
        if (request->input_count > 1)
            return complain(
                problem,
                "--input %s=%s: with several inputs it must be a file, not a pipe; save it first",
                input->name, input->path);
        if (job_inputs_find_file(inputs, main_input) == input ||
            job_inputs_find_file(inputs, input->path) != input)
            return complain(problem,
                            "--input %s=%s: that pipe is given twice, but can be read only once; "
                            "give each its own",
                            input->name, input->path);
    }
    return 0;
}

static int open_job_inputs(struct request *request, struct problem *problem)
{
    struct read_options reading = request->read;
    /* Several inputs may each take a frame, however few --count leaves them. */
    reading.count = request->input_count == 1 ? reading.count : 0;
    reading.threads = request->input_count == 1 ? parallel_threads() : 1;
    reading.stored_colours = colour_stays_as_stored(request, request->inputs[0], &tiff_decoder);
    return naming_spare_job_inputs(request, problem) || check_job_input_pipes(request, problem) ||
                   job_inputs_open(request->job_inputs, &request->chain, &reading, problem)
               ? -1
               : 0;
}

static int run_in_folders(const struct request *request)
{
    bool made[GPUIMG_MAX_OUTPUTS] = {false};
    int status = CTL_DONE;
    for (unsigned i = 0; i < request->output_count && !status; i++) {
        if (!request->into_folder[i])
            continue;
        made[i] = mkdir(request->outputs[i], ACCESSPERMS) == 0;
        if (!made[i] && errno != EEXIST)
            status = ctl_fail(CTL_FAILED, "%s: cannot create the directory: %s",
                              request->outputs[i], strerror(errno));
    }
    if (!status)
        status = workers_run(request);
    /* This fails, as it should, where some results did arrive. */
    for (unsigned i = request->output_count; status && i-- > 0;) {
        if (made[i])
            rmdir(request->outputs[i]);
    }
    return status;
}

int submit_main(int argc, char **argv)
{
    /* Static, since wrong usage exits from anywhere. */
    static struct job_inputs job_inputs;
    static struct request request = {.job_inputs = &job_inputs};
    static struct gpuimg_layout raw;
    const char *raw_text = read_options(argc, argv, &request, &raw);
    if (argc - optind < 2 || !request.output_count)
        ctl_usage("submit needs a chain, an input and -o OUTPUT");
    /* Past `ulimit -f`, a write then fails like one to a full disk. */
    signal(SIGXFSZ, SIG_IGN);

    values_check_quoting(&request.values, argv[optind]);
    struct problem problem;
    bool failed = patterns_expand(&request, argv + optind + 1, argc - optind - 1, &problem) ||
                  chain_check(&request.chain, argv[optind], &problem) ||
                  compression_prepare(&request, &problem) ||
                  colour_prepare(&request, raw_text, &problem);
    if (!failed) {
        request.read.points = chain_is_for_points(&request.chain);
        check_usage(&request);
        failed = values_load(&request.values, &request.chain, request.read.decimal, &problem) ||
                 check_inputs(&request, &problem) || open_job_inputs(&request, &problem) ||
                 chain_load_tables(&request.chain, &problem);
    }
    if (!failed)
        colour_advise_on_tables(&request);
    const int status = failed ? ctl_fail_problem(&problem) : run_in_folders(&request);
    job_inputs_close(&job_inputs);
    values_free(&request.values);
    chain_free(&request.chain);
    free(request.rewritten);
    free(request.uncompressed);
    patterns_free(&request);
    return status;
}
