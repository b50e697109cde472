/* Fits a user's chain between two pads: chooses the output's caps, and makes the plan. */
#include "conversion.h"

#include <inttypes.h>
#include <string.h>

#include "picture.h"

#define ALPHA 3 /* its channel, to a chain */

/* What the user's chain makes. */
struct result {
    struct gpuimg_layout layout; /* with the height of the picture, if that is YUV */
    struct picture picture;
    const struct gpuimg_operation *toyuv; /* if the chain ends with one */
};

/* ---- The user's chain ---- */

bool recipe_load(struct recipe *recipe, const char *chain, const char *tables, GError **error)
{
    recipe->text = g_strdup(chain ? chain : "");
    if (!succeeded(gpuimg_chain_parse(recipe->text, &recipe->chain), error))
        return false;
    const struct gpuimg_operation *operation;
    for (size_t i = 0; (operation = gpuimg_chain_operation(recipe->chain, i)); i++) {
        if (operation->branch)
            return fail_setting(error, "the element has one output, so the chain cannot have "
                                       "branches; use a tee, and an element for each");
        if (operation_is(operation, "compress") || operation_is(operation, "decompress"))
            return fail_setting(error, "video is plain frames, so the chain cannot have '%s'",
                                operation->name);
    }
    return tables_load(&recipe->tables, tables, error);
}

void recipe_clear(struct recipe *recipe)
{
    g_clear_pointer(&recipe->text, g_free);
    g_clear_pointer(&recipe->chain, gpuimg_chain_destroy);
    tables_clear(&recipe->tables);
}

static bool chain_takes(const struct format *format, const void *chain)
{
    /* A source that has every format would choose this one, which few elements downstream take. */
    if (format->model == MODEL_RGB && format->type != GPUIMG_U8)
        return false;
    const struct gpuimg_operation *operation;
    for (size_t i = 0; chain && (operation = gpuimg_chain_operation(chain, i)); i++) {
        if (i == 0 && operation_is(operation, "fromyuv"))
            return strcmp(format->order, operation_choice(operation, "format")) == 0;
        if (operation_is(operation, "gray") || operation_is(operation, "channels") ||
            operation_is(operation, "calc"))
            break; /* they may change the number of channels */
        if (operation_is(operation, "toyuv"))
            return !strchr(format->order, 'a');
        if (operation_is(operation, "demosaic"))
            return format->model == MODEL_GREY || format->model == MODEL_MOSAIC;
    }
    return true;
}

GstCaps *chain_input_caps(const char *text)
{
    gpuimg_chain *chain = NULL;
    if (text && gpuimg_chain_parse(text, &chain) != GPUIMG_OK)
        chain = NULL;
    GstCaps *caps = formats_caps(chain_takes, chain);
    gpuimg_chain_destroy(chain);
    return caps;
}

/* ---- The operations around it ---- */

static bool is_given(const struct gpuimg_operation *operation, const char *argument)
{
    return operation &&
           gpuimg_operation_argument(operation, argument)->flags & GPUIMG_ARGUMENT_IS_GIVEN;
}

/* Adds the arguments of `fromyuv` or `toyuv`, except those that the user's operation has. */
static bool add_colorimetry(GString *text, const struct video *video,
                            const struct gpuimg_operation *users, GError **error)
{
    const GstVideoColorimetry *colours = &video->info.colorimetry;
    if (!is_given(users, "range") && colours->range == GST_VIDEO_COLOR_RANGE_0_255)
        g_string_append(text, " range=full");
    if (is_given(users, "matrix") || colours->matrix == GST_VIDEO_COLOR_MATRIX_BT601)
        return true;
    if (colours->matrix == GST_VIDEO_COLOR_MATRIX_BT709) {
        g_string_append(text, " matrix=bt709");
        return true;
    }
    g_autofree char *name = gst_video_colorimetry_to_string(colours);
    return fail_format(error,
                       "YUV needs the matrix of bt601 or bt709, but the colorimetry is %s; "
                       "use videoconvert",
                       name ? name : "unknown");
}

/* The user's chain, after whatever makes RGB of the input. */
static bool add_start(GString *text, const struct recipe *recipe, const struct video *input,
                      GError **error)
{
    const char *order = input->format->order, *rest = recipe->text;
    const struct gpuimg_operation *first = gpuimg_chain_operation(recipe->chain, 0);
    if (!chain_takes(input->format, recipe->chain))
        return fail_format(error, "the chain cannot take %s video", input->format->name);
    if (operation_is(first, "fromyuv")) {
        rest += first->span.start + first->span.length;
        g_string_append_len(text, recipe->text, rest - recipe->text);
        if (!add_colorimetry(text, input, first, error))
            return false;
    } else if (input->format->model == MODEL_YUV) {
        g_string_append_printf(text, "fromyuv %s", order);
        if (!add_colorimetry(text, input, NULL, error))
            return false;
        g_string_append(text, " ! ");
    } else if (input->format->model == MODEL_RGB && !g_str_has_prefix("rgba", order)) {
        g_string_append(text, "channels ");
        for (const char *colour = "rgba"; *colour && strchr(order, *colour); colour++)
            g_string_append_printf(text, "%s%td", *colour == 'r' ? "" : ",",
                                   strchr(order, *colour) - order);
        g_string_append(text, " ! ");
    }
    g_string_append(text, rest);
    return true;
}

/* Puts grey, RGB or RGBA in an order such as "bgrx". */
static void add_order(GString *text, uint32_t channels, const char *order)
{
    if (strlen(order) == channels && g_str_has_prefix("rgba", order))
        return;
    g_string_append(text, " ! channels");
    for (const char *colour = order; *colour; colour++) {
        const size_t channel = strcspn("rgba", (char[]){*colour, '\0'});
        g_string_append_c(text, colour == order ? ' ' : ',');
        if (channel >= ALPHA && channel >= channels)
            g_string_append(text, "max");
        else
            g_string_append_printf(text, "%zu", channels == 1 ? 0 : channel);
    }
}

static bool add_end(GString *text, const struct result *result, const struct video *output,
                    GError **error)
{
    const struct format *format = output->format;
    const uint32_t channels = result->layout.channels;
    if (format->model == MODEL_RGB) {
        add_order(text, channels, format->order);
    } else if (format->model == MODEL_GREY && channels > 1) {
        g_string_append(text, " ! gray");
    } else if (format->model == MODEL_YUV && !result->toyuv) {
        add_order(text, channels, "rgb");
        g_string_append_printf(text, " ! toyuv %s", format->order);
        return add_colorimetry(text, output, NULL, error);
    }
    return true;
}

/*
 * Has the plan write GStreamer's own layout, which every element understands. Only I420 with
 * padding is no array. Its luma, its even chroma rows and its odd ones are then three outputs.
 */
static void add_targets(GString *text, struct conversion *conversion)
{
    const GstVideoInfo *info = &conversion->output.info;
    struct gpuimg_target *targets = conversion->targets;
    targets[0].row_stride = info->stride[0];
    const int width = info->width, height = info->height, half = width / 2;
    if (GST_VIDEO_INFO_FORMAT(info) != GST_VIDEO_FORMAT_I420 || info->stride[1] == half)
        return;
    g_string_append_printf(text, " ! { crop 0 0 %d %d", width, height);
    for (int odd = 0; odd <= 1; odd++) {
        g_string_append_printf(text, " ; crop %d %d %d %d", odd * half, height, half, height / 2);
        targets[1 + odd].offset = info->offset[1] + odd * info->stride[1];
        targets[1 + odd].row_stride = 2 * info->stride[1];
    }
    g_string_append(text, " }");
}

/* For YUV whose pixels are only moved. Going through RGB would round and clip their colours. */
static void add_unconverted(GString *text, const struct recipe *recipe, const struct video *input,
                            const struct video *output)
{
    g_string_append_printf(text, "fromyuv %s matrix=identity ! %s", input->format->order,
                           recipe->text);
    if (output)
        g_string_append_printf(text, " ! toyuv %s matrix=identity", output->format->order);
}

static bool is_same_yuv(const struct video *one, const struct video *other)
{
    const GstVideoColorimetry *a = &one->info.colorimetry, *b = &other->info.colorimetry;
    return one->format->model == MODEL_YUV && other->format->model == MODEL_YUV &&
           a->matrix == b->matrix && a->range == b->range;
}

/* The whole chain; or, while `output` is not known, as far as the end of the user's. */
static bool write_chain(GString *text, const struct recipe *recipe, const struct video *input,
                        const struct result *result, const struct video *output, GError **error)
{
    if (chain_only_moves(recipe->chain) && is_same_yuv(input, output ? output : input)) {
        add_unconverted(text, recipe, input, output);
        return true;
    }
    return add_start(text, recipe, input, error) &&
           (!output || add_end(text, result, output, error));
}

/* ---- The output's caps ---- */

enum rank { RANK_UNCHANGED, RANK_SAME_CHANNELS, RANK_CONVERTED, RANK_COLOUR_LOST, RANK_IMPOSSIBLE };

static enum rank rank(const struct format *format, const struct result *result,
                      const struct format *input)
{
    const struct gpuimg_layout *layout = &result->layout;
    if (format->type != layout->type || !format_fits(format, layout->width, layout->height))
        return RANK_IMPOSSIBLE;
    if (result->toyuv)
        return strcmp(format->order, operation_choice(result->toyuv, "format")) == 0
                   ? RANK_UNCHANGED
                   : RANK_IMPOSSIBLE;
    if (result->picture.pattern[0] && layout->channels == 1) {
        if (strcmp(format->order, result->picture.pattern) != 0)
            return RANK_IMPOSSIBLE;
        /* The bit depth follows the pattern in the name. */
        const size_t depth = strlen(format->order);
        return strcmp(format->name + depth, input->name + depth) == 0 ? RANK_UNCHANGED
                                                                      : RANK_CONVERTED;
    }
    if (format->model == MODEL_MOSAIC || layout->channels == 2)
        return RANK_IMPOSSIBLE;
    if (format->model == MODEL_GREY)
        return layout->channels == 1 ? RANK_UNCHANGED : RANK_COLOUR_LOST;
    const uint32_t channels = format->model == MODEL_RGB && strchr(format->order, 'a') ? 4 : 3;
    if (channels != layout->channels)
        return RANK_CONVERTED;
    return format == input ? RANK_UNCHANGED : RANK_SAME_CHANNELS;
}

static void set_colorimetry(GstStructure *fields, const struct format *format,
                            const struct result *result, const struct video *input)
{
    GstVideoInfo usual;
    if (format->model == MODEL_MOSAIC ||
        !gst_video_info_set_format(&usual, gst_video_format_from_string(format->name),
                                   result->layout.width, result->layout.height))
        return;
    GstVideoColorimetry colours =
        format->model == input->format->model ? input->info.colorimetry : usual.colorimetry;
    /* `identity` leaves the samples as they came. */
    const char *matrix = result->toyuv ? operation_choice(result->toyuv, "matrix") : "identity";
    if (strcmp(matrix, "identity") != 0) {
        GstVideoColorimetry named;
        gst_video_colorimetry_from_string(&named, matrix);
        if (input->format->model != MODEL_YUV)
            colours = named;
        colours.matrix = named.matrix;
        colours.range = strcmp(operation_choice(result->toyuv, "range"), "full") == 0
                            ? GST_VIDEO_COLOR_RANGE_0_255
                            : GST_VIDEO_COLOR_RANGE_16_235;
    }
    g_autofree char *name = gst_video_colorimetry_to_string(&colours);
    if (name && format->model != MODEL_GREY)
        gst_structure_set(fields, "colorimetry", G_TYPE_STRING, name, NULL);
}

/* Fixed caps in that format, or NULL if downstream takes none. */
static GstCaps *agree_on(const struct format *format, const struct result *result,
                         const struct video *input, GstCaps *allowed)
{
    const GstVideoInfo *info = &input->info;
    const bool swap = result->picture.is_on_its_side;
    g_autoptr(GstCaps) ours = format_caps(format, result->layout.width, result->layout.height);
    gst_caps_set_simple(ours, "framerate", GST_TYPE_FRACTION, info->fps_n, info->fps_d,
                        "pixel-aspect-ratio", GST_TYPE_FRACTION, swap ? info->par_d : info->par_n,
                        swap ? info->par_n : info->par_d, "interlace-mode", G_TYPE_STRING,
                        "progressive", NULL);
    /* Downstream may choose the colorimetry, unless the user's chain has. */
    g_autoptr(GstStructure) wanted = gst_structure_new_empty("wanted");
    set_colorimetry(result->toyuv ? gst_caps_get_structure(ours, 0) : wanted, format, result,
                    input);
    g_autoptr(GstCaps) common = gst_caps_intersect(ours, allowed);
    return gst_caps_is_empty(common) ? NULL : caps_settle(g_steal_pointer(&common), wanted);
}

static bool choose_caps(struct conversion *conversion, const struct result *result,
                        GstCaps *allowed, GError **error)
{
    const struct format *best = NULL;
    for (enum rank each = 0; each < RANK_IMPOSSIBLE; each++) {
        for (const struct format *format = formats; format->name; format++) {
            if (rank(format, result, conversion->input.format) != each)
                continue;
            best = best ? best : format;
            conversion->caps = agree_on(format, result, &conversion->input, allowed);
            if (conversion->caps)
                return video_from_caps(&conversion->output, conversion->caps, error);
        }
    }
    const struct gpuimg_layout *layout = &result->layout;
    if (!best)
        return fail_format(error,
                           "the chain gives %sx%u, which no video format holds; end it with "
                           "u8 or u16 in 1, 3 or 4 channels, as by 'convert u8'",
                           gpuimg_type_name(layout->type), layout->channels);
    return fail_format(error,
                       "the chain gives %" PRIu64 "x%" PRIu64 " %s video, which the next "
                       "element does not take%s",
                       layout->width, layout->height, best->name,
                       best->model == MODEL_MOSAIC ? "; add 'demosaic'" : "");
}

/* ---- The plan ---- */

static bool make_plan(struct conversion *conversion, gpuimg_client *client,
                      const struct recipe *recipe, const char *text, GError **error)
{
    const struct gpuimg_layout layout = video_array(&conversion->input);
    g_clear_pointer(&conversion->plan, gpuimg_plan_release);
    return succeeded(gpuimg_plan_create(client, text, &layout, recipe->tables.each,
                                        recipe->tables.count, &conversion->plan),
                     error);
}

static bool find_result(const struct conversion *conversion, const gpuimg_chain *chain,
                        struct result *result, GError **error)
{
    if (gpuimg_plan_output_group(conversion->plan, 0) != 1 ||
        gpuimg_plan_frame_multiple(conversion->plan) != 1)
        return fail_setting(error, "the chain combines frames, but the element makes one of each");
    result->layout.size = sizeof result->layout;
    if (!succeeded(gpuimg_plan_output(conversion->plan, 0, &result->layout), error))
        return false;
    const struct gpuimg_operation *operation;
    for (size_t i = 0; (operation = gpuimg_chain_operation(chain, i)); i++)
        result->toyuv = operation_is(operation, "toyuv") ? operation : NULL;
    if (result->toyuv && result->layout.channels == 1)
        result->layout.height = result->layout.height / 3 * 2;
    return picture_after(chain, &conversion->input, &result->picture, error);
}

bool conversion_create(struct conversion *conversion, gpuimg_client *client,
                       const struct recipe *recipe, const GstCaps *input, GstCaps *allowed,
                       GError **error)
{
    if (!video_from_caps(&conversion->input, input, error))
        return false;
    if (GST_VIDEO_INFO_IS_INTERLACED(&conversion->input.info))
        return fail_format(error, "the video is interlaced; put deinterlace before the element");

    /* A first plan tells what the chain makes, and so which formats it can be given. */
    g_autoptr(GString) trial = g_string_new(NULL);
    struct result result = {0};
    if (!write_chain(trial, recipe, &conversion->input, NULL, NULL, error) ||
        !make_plan(conversion, client, recipe, trial->str, error) ||
        !find_result(conversion, recipe->chain, &result, error) ||
        !choose_caps(conversion, &result, allowed, error))
        return false;

    g_autoptr(GString) text = g_string_new(NULL);
    if (!write_chain(text, recipe, &conversion->input, &result, &conversion->output, error))
        return false;
    add_targets(text, conversion);
    return g_string_equal(text, trial) || make_plan(conversion, client, recipe, text->str, error);
}

void conversion_clear(struct conversion *conversion)
{
    gst_clear_caps(&conversion->caps);
    gpuimg_plan_release(conversion->plan);
    *conversion = (struct conversion){0};
}
