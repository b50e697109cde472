/* Works out what each output may say about its frames, from the input and the chain. */
#include "client/ctl/submit/carry.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/ctl.h"
#include "client/ctl/file_name.h"

/* A result of these is no picture of the input, so nobody expects it to have its pixel size. */
#define NOT_PICTURES "stats|histogram|integrate|backproject|beamform|visibility|crs|proj"

/* A frame at some point of the chain. */
struct geometry {
    const struct values *values;
    uint64_t frame;
    double width, height; /* the height is NaN if it depends on the number of channels */
    double map[2][2];     /* as for calibration_follow() */
    bool warped;          /* no single map holds for all pixels */
};

/* For arguments that may vary. Sizes never do. */
static double number(const struct geometry *geometry, const struct gpuimg_operation *op,
                     const char *argument)
{
    return values_op_number(geometry->values, geometry->frame, op, argument);
}

/* The next operation's step along x comes from (a, c) before it, and that along y from (b, d). */
static void step_back(struct geometry *geometry, double a, double b, double c, double d)
{
    for (int i = 0; i < 2; i++) {
        const double x = geometry->map[i][0], y = geometry->map[i][1];
        geometry->map[i][0] = x * a + y * c;
        geometry->map[i][1] = x * b + y * d;
    }
}

static void set_size(struct geometry *geometry, double width, double height)
{
    geometry->width = width;
    geometry->height = height;
}

static void follow_rotation(struct geometry *geometry, const struct gpuimg_operation *op)
{
    const double degrees = fmod(number(geometry, op, "deg"), 360), slack = 1e-6;
    double cosine = cos(degrees * M_PI / 180), sine = sin(degrees * M_PI / 180);
    if (fmod(degrees, 90) == 0) {
        cosine = round(cosine);
        sine = round(sine);
    }
    step_back(geometry, cosine, sine, -sine, cosine);
    const double width = geometry->width, height = geometry->height;
    if (chain_op_number(op, "expand") != 0)
        set_size(geometry, ceil(width * fabs(cosine) + height * fabs(sine) - slack),
                 ceil(height * fabs(cosine) + width * fabs(sine) - slack));
}

static void follow_affine(struct geometry *geometry, const struct gpuimg_operation *op)
{
    const double a = number(geometry, op, "a"), b = number(geometry, op, "b");
    const double d = number(geometry, op, "d"), e = number(geometry, op, "e");
    const double area = a * e - b * d;
    if (chain_op_number(op, "inverse") != 0)
        step_back(geometry, a, b, d, e);
    else
        step_back(geometry, e / area, -b / area, -d / area, a / area);
    const struct gpuimg_argument *size = gpuimg_operation_argument(op, "size");
    if (size->count)
        set_size(geometry, size->numbers[0], size->numbers[1]);
}

static void follow_resize(struct geometry *geometry, const struct gpuimg_operation *op)
{
    const double width = chain_op_number(op, "w"), height = chain_op_number(op, "h");
    double picture_width = width, picture_height = height;
    if (chain_op_chose(op, "fit", "pad")) {
        picture_width = fmin(width, fmax(1, rint(geometry->width * height / geometry->height)));
        picture_height = fmin(height, fmax(1, rint(geometry->height * width / geometry->width)));
    }
    step_back(geometry, geometry->width / picture_width, 0, 0, geometry->height / picture_height);
    set_size(geometry, width, height);
}

static bool has_chroma_below(const struct gpuimg_operation *op)
{
    return chain_op_chose(op, "format", "nv12") || chain_op_chose(op, "format", "i420");
}

static void follow(struct geometry *geometry, const struct gpuimg_operation *op)
{
    if (chain_op_is(op, "rotate")) {
        follow_rotation(geometry, op);
    } else if (chain_op_is(op, "affine")) {
        follow_affine(geometry, op);
    } else if (chain_op_is(op, "transpose")) {
        step_back(geometry, 0, 1, 1, 0);
        set_size(geometry, geometry->height, geometry->width);
    } else if (chain_op_is(op, "crop")) {
        set_size(geometry, chain_op_number(op, "w"), chain_op_number(op, "h"));
    } else if (chain_op_is(op, "resize")) {
        follow_resize(geometry, op);
    } else if (chain_op_is(op, "bin")) {
        const double across = chain_op_number(op, "n");
        const double down = isnan(chain_op_number(op, "m")) ? across : chain_op_number(op, "m");
        step_back(geometry, across, 0, 0, down);
        set_size(geometry, floor(geometry->width / across), floor(geometry->height / down));
    } else if (chain_op_is(op, "project")) {
        set_size(geometry, chain_op_chose(op, "axis", "x") ? 1 : geometry->width,
                 chain_op_chose(op, "axis", "y") ? 1 : geometry->height);
    } else if (chain_op_is(op, "toyuv") && has_chroma_below(op)) {
        geometry->height = geometry->height * 3 / 2;
    } else if (chain_op_is(op, "fromyuv") && has_chroma_below(op)) {
        geometry->height = geometry->height * 2 / 3;
    } else if (chain_op_is(op, "planar")) {
        geometry->height = NAN;
    } else if (chain_op_is(op, "perspective|remap")) {
        geometry->warped = true;
    }
}

/* Takes a calibration through the chain as one frame goes. Returns whether it kept a pixel size. */
static bool follow_chain(const struct pairing *pairing, unsigned output, uint64_t frame,
                         struct calibration *calibration)
{
    const struct chain *chain = &pairing->task->request->chain;
    const struct gpuimg_layout *input = &pairing->reader->layout;
    const struct gpuimg_layout *result = &pairing->task->outputs[output].writer.layout;
    struct geometry geometry = {.values = &pairing->values,
                                .frame = frame,
                                .width = input->width,
                                .height = input->height,
                                .map = {{1, 0}, {0, 1}}};
    for (const struct gpuimg_operation *op = NULL; (op = chain_next(chain, output, op));)
        follow(&geometry, op);
    /*
     * If the output's size is not the one that follow() worked out, some operation that it does not
     * know has changed the geometry, and so the pixel size is unknown.
     */
    const bool known = !chain_output_has(chain, output, NOT_PICTURES) && !geometry.warped &&
                       geometry.width == (double)result->width &&
                       (geometry.height == (double)result->height || isnan(geometry.height));
    return calibration_follow(calibration, known ? (const double(*)[2])geometry.map : NULL);
}

/* A file has one pixel size, so every row of --value must give the same. */
static void carry_pixel_size(const struct pairing *pairing, unsigned output,
                             struct metadata *metadata)
{
    const struct calibration before = metadata->calibration;
    const uint64_t frames = pairing->counted ? pairing->frames : 1;
    const bool has_size = before.resolution[0] > 0 || before.pixel[0].value > 0;
    bool kept = follow_chain(pairing, output, 0, &metadata->calibration), same = true;
    for (uint64_t frame = 1; frame < frames && has_size && kept && same; frame++) {
        struct calibration other = before;
        kept = follow_chain(pairing, output, frame, &other);
        same = calibration_pixels_agree(&metadata->calibration, &other);
    }
    if (kept && same)
        return;
    calibration_follow(&metadata->calibration, NULL);
    if (calibration_is_measured(&before) &&
        !chain_output_has(&pairing->task->request->chain, output, NOT_PICTURES))
        metadata_lose(metadata, kept ? "the pixel size, which differs between frames"
                                     : "the pixel size, which the chain distorts");
}

/* Copies of one frame do not lie along the input's axes. */
static void forget_axes(struct metadata *metadata)
{
    metadata->axes = (struct axes){0};
    metadata->calibration.depth = metadata->calibration.interval = (struct quantity){0};
}

/* Returns whether the output can tell the input's series apart. */
static bool carry_axes(const struct task *task, unsigned output, const struct reader *reader,
                       const struct grouping *grouping, struct writer *writer)
{
    struct metadata *metadata = &writer->metadata;
    const uint64_t group = gpuimg_plan_output_group(task->session->plan, output);
    const bool grouped = !group && grouping->count;
    if (group != 1 && (!grouped || grouping->along == 'Z'))
        metadata->calibration.depth = (struct quantity){0};
    if (group != 1 && (!grouped || grouping->along == 'T'))
        metadata->calibration.interval = (struct quantity){0};
    metadata->axes = grouped ? grouping->axes : group == 1 ? metadata->axes : (struct axes){0};
    const bool has_series = axes_find(&metadata->axes, 'R') >= 0;
    if (!metadata->axes.count ||
        axes_fit(&metadata->axes, grouped ? grouping->places : reader->metadata.places,
                 writer->frames))
        return has_series && (grouped || writer->encoder == &tiff_encoder);
    if (axes_in_use(&metadata->axes) > 1)
        metadata_lose(metadata, "the axes, which the frames do not fill in order");
    metadata->axes = (struct axes){0};
    return has_series && grouped;
}

void carry_metadata(struct task *task, unsigned output, const struct pairing *pairing,
                    const struct grouping *grouping)
{
    const struct reader *reader = pairing->reader;
    const struct chain *chain = &task->request->chain;
    struct writer *writer = &task->outputs[output].writer;
    struct metadata *metadata = &writer->metadata;
    *metadata = reader->metadata;
    metadata->places = NULL;
    if (chain_output_has(chain, output, "channels|gray|lut") ||
        writer->layout.channels != reader->layout.channels)
        metadata->channel_kind = CHANNELS_USUAL;
    /* The second channel of yuyv and uyvy is no alpha. */
    if (writer->layout.channels == 2 && chain_output_has(chain, output, "toyuv"))
        metadata->channel_kind = CHANNELS_BANDS;
    if (chain_output_has(chain, output, NOT_PICTURES))
        metadata->lost[0] = '\0';
    carry_pixel_size(pairing, output, metadata);
    if (pairing_repeats(pairing))
        forget_axes(metadata);
    const bool apart = carry_axes(task, output, reader, grouping, writer);

    /* OME's series are an acquisition's positions, but tifffile's may be anything. */
    if (metadata->series > 1 && !(apart && metadata->dialect == DIALECT_OME))
        reader_note_series(reader, apart);
    if (writer->encoder != &tiff_encoder) {
        if (writer->encoder->picture && metadata->channel_kind == CHANNELS_PREMULTIPLIED)
            ctl_note("the input's colours are multiplied by its alpha, which a .%s file cannot "
                     "say, so translucent pixels look too dark; write it as .tif",
                     writer->encoder->extension);
        return;
    }
    if (writer->layout.type == GPUIMG_F16 && metadata->dialect == DIALECT_OME)
        metadata_lose(metadata, "the OME description with its pixel size, since OME has no f16");
    if (metadata->lost[0])
        ctl_note("the TIFF output does not keep %s; keep the input for that", metadata->lost);
    if (writer->layout.type == GPUIMG_F64 &&
        !(reader->layout.type == GPUIMG_F64 && task->decoder == &tiff_decoder))
        ctl_note("ImageJ and Pillow cannot open a TIFF file of f64; for them, end the chain with "
                 "'convert f32'");
}

/* What the input has and the output will lack, or NULL. */
static const char *loss_of(const struct reader *reader, const struct writer *writer)
{
    const struct read_options *options = &reader->options;
    if (reader->metadata.unread)
        return reader->metadata.unread;
    if (options->count && options->count <= reader->frames)
        return "any frames after --count";
    if (options->salvage)
        return "whatever --salvage leaves out";
    return writer->encoder == &jpeg_encoder ? "detail, as JPEG does every time" : NULL;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int carry_check_overwriting(struct task *task, const struct reader *reader, struct problem *problem)
{
    const struct request *request = task->request;
    for (struct output *output = task->outputs; output < task->outputs + request->output_count;
         output++) {
        const char *loss = loss_of(reader, &output->writer);
        struct stat target, input;
        if (!loss || !task->file || outfile_is_stream(output->path) || stat(output->path, &target))
            continue;
        bool replaces = fstat(fileno(task->file), &input) == 0 && is_same_file(&input, &target);
        for (size_t i = 0; request->stack && i < request->read.series_length; i++)
            replaces |=
                file_name_stat(request->inputs[i], &input) == 0 && is_same_file(&input, &target);
        if (replaces && output->writer.encoder->adds)
            output->loss = loss;
        else if (replaces)
            return complain(
                problem, "%s: writing over the input would lose %s; give the result another name",
                output->path, loss);
    }
    return 0;
}
