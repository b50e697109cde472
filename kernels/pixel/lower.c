/* Turns unpacking, flatfield, channels, gray and convert into as few point stages as it can. */
#include "kernels/builder.h"
#include "kernels/pixel/lut.h"
#include "kernels/pixel/point.h"
#include "kernels/pixel/unpack.h"
#include "proto/ops/pixel.h"

static struct rect point_footprint(const void *params, struct rect out)
{
    const struct point *point = params;
    if (point->source != SOURCE_PACKED)
        return out;
    const int64_t bits = packed_bits(point->packing.format), row = point->packing.row_bits;
    const int64_t first = (out.y * row + out.x * bits) / 8;
    const int64_t reach = packed_reach(point->packing.format, out.x + out.width);
    const int64_t end = ceil_div((out.y + out.height - 1) * row + reach, 8);
    return (struct rect){first, row ? 0 : out.y, end - first, row ? 1 : out.height};
}

static const struct stage_kind point_stage = {
    .name = "point",
    .cpu = point_cpu,
    .cuda = CUDA_LAUNCHER(point_cuda),
    .footprint = point_footprint,
    .one_touch = true,
};

/*
 * The point stage that is to give `out`: the one before if `can_join` accepts it, or else a new one
 * with a plain source. NULL with the error set.
 */
static struct point *join_or_add(struct builder *builder, struct shape out,
                                 bool (*can_join)(const struct point *previous))
{
    struct stage *stage = can_join ? builder_previous(builder, &point_stage) : NULL;
    if (!stage || !can_join(stage->params))
        stage = builder_add(builder, &point_stage, out, sizeof(struct point));
    if (!stage)
        return NULL;
    struct point *point = stage->params;
    stage->out = out;
    stage->reads_unaligned = stage->writes_unaligned = !point_unpacks(point);
    return point;
}

int unpack_add(struct builder *builder, const struct layout *input)
{
    const bool is_half = input->type == GPUIMG_F16;
    const struct shape out = {is_half ? GPUIMG_F32 : GPUIMG_U16, (int32_t)input->channels,
                              (int64_t)input->width, (int64_t)input->height};
    const struct stage *stage = builder_add(builder, &point_stage, out, sizeof(struct point));
    if (!stage)
        return builder_error(builder)->code;
    struct point *point = stage->params;
    point->source = is_half ? SOURCE_HALF : SOURCE_PACKED;
    if (!is_half)
        point->packing = (struct packing){
            (int32_t)input->type, input->row_stride ? 0 : out.width * type_bits(input->type)};
    return GPUIMG_OK;
}

static bool only_reads(const struct point *point)
{
    return !point->flatfield.dark && !point->convert_operations;
}

static int lower_flatfield(struct builder *builder, const struct op_call *call)
{
    struct flatfield flatfield;
    const int status = flatfield_prepare(builder, builder_table(builder, call, FLATFIELD_DARK),
                                         builder_table(builder, call, FLATFIELD_FLAT), &flatfield);
    if (status)
        return status;
    struct shape out = builder_shape(builder);
    out.type = GPUIMG_F32;
    struct point *point = join_or_add(builder, out, only_reads);
    if (!point)
        return builder_error(builder)->code;
    point->flatfield = flatfield;
    return GPUIMG_OK;
}

static bool only_selects(const struct point *point)
{
    return point->source == SOURCE_CHANNELS && only_reads(point);
}

/* Conversions treat all channels alike, so a selection that fills none can go before them. */
static bool commutes_with_reordering(const struct point *point)
{
    return (point->source == SOURCE_PLAIN || point->source == SOURCE_CHANNELS) &&
           !point->flatfield.dark;
}

/* Makes the source of `point` give `next` of the channels that it gave. */
static void select_after(struct point *point, struct selection next, int channels)
{
    for (int c = 0; c < channels && point->source == SOURCE_CHANNELS; c++) {
        const int32_t from = next.from[c];
        if (from != CHANNEL_FILLED) {
            next.from[c] = point->selection.from[from];
            next.fill[c] = point->selection.fill[from];
        }
    }
    point->source = SOURCE_CHANNELS;
    point->selection = next;
}

static uint64_t full_scale_bits(int32_t type)
{
    union {
        uint64_t bits;
#define SAMPLE_MEMBER(code, ctype) ctype of_##ctype;
        SAMPLE_TYPES(SAMPLE_MEMBER)
#undef SAMPLE_MEMBER
    } sample = {0};
    sample_store(type, &sample, 0, full_scale(type));
    return sample.bits;
}

int channels_check(struct builder *builder, const struct op_call *call)
{
    const struct shape in = builder_shape(builder);
    for (size_t c = 0; c < call->args[CHANNELS_LIST].count; c++) {
        const int32_t choice = (int32_t)call->args[CHANNELS_LIST].values[c];
        if (choice < CHANNELS_ZERO && choice >= in.channels)
            return builder_refuse(builder,
                                  "there is no channel %d in frames with %d channel%s; channels "
                                  "count from 0",
                                  choice, in.channels, in.channels == 1 ? "" : "s");
    }
    return GPUIMG_OK;
}

static int lower_channels(struct builder *builder, const struct op_call *call)
{
    if (channels_check(builder, call))
        return builder_error(builder)->code;
    const struct shape in = builder_shape(builder);
    const struct op_arg *list = &call->args[CHANNELS_LIST];
    struct shape out = in;
    out.channels = (int32_t)list->count;
    struct selection selection = {0};
    bool fills = false, unchanged = out.channels == in.channels;
    for (int c = 0; c < out.channels; c++) {
        const int32_t choice = (int32_t)list->values[c];
        const bool filled = choice >= CHANNELS_ZERO;
        selection.from[c] = filled ? CHANNEL_FILLED : choice;
        selection.fill[c] = choice == CHANNELS_MAX ? full_scale_bits(in.type) : 0;
        fills |= filled;
        unchanged &= choice == c;
    }
    if (unchanged)
        return GPUIMG_OK;
    struct point *point =
        join_or_add(builder, out, fills ? only_selects : commutes_with_reordering);
    if (!point)
        return builder_error(builder)->code;
    select_after(point, selection, out.channels);
    return GPUIMG_OK;
}

int gray_check(struct builder *builder)
{
    const int channels = builder_shape(builder).channels;
    if (channels < 3)
        return builder_refuse(builder,
                              "needs RGB or RGBA, but the frames have %d channel%s; use demosaic "
                              "first on a Bayer mosaic, or channels 0 to keep one channel",
                              channels, channels == 1 ? "" : "s");
    return GPUIMG_OK;
}

static int lower_gray(struct builder *builder, const struct op_call *call)
{
    (void)call;
    struct shape out = builder_shape(builder);
    if (gray_check(builder))
        return builder_error(builder)->code;
    out.channels = 1;
    struct point *point = join_or_add(builder, out, NULL);
    if (!point)
        return builder_error(builder)->code;
    point->source = SOURCE_GRAY;
    return GPUIMG_OK;
}

static bool has_room_to_convert(const struct point *point)
{
    return point->convert_operations < POINT_MAX_CONVERSIONS;
}

struct convert {
    int32_t from, to; /* sample types */
    bool first;       /* of its stage */
};

static bool changes_nothing(const struct convert *convert, double scale, double offset)
{
    return convert->from == convert->to && scale == 1 && offset == 0;
}

/* A conversion that changes nothing is left out, since arithmetic would lose -0 and NaNs' bits. */
static int bind_convert(void *params, const void *context, const double *numbers,
                        struct error *error)
{
    (void)error;
    struct point *point = params;
    const struct convert *convert = context;
    const struct conversion conversion = {numbers[0], numbers[1], convert->to};
    if (convert->first)
        point->conversion_count = 0;
    if (!changes_nothing(convert, conversion.scale, conversion.offset))
        point->conversions[point->conversion_count++] = conversion;
    return GPUIMG_OK;
}

static int lower_convert(struct builder *builder, const struct op_call *call)
{
    struct shape out = builder_shape(builder);
    struct convert convert = {.from = out.type,
                              .to = type_of_choice(op_integer(call, CONVERT_TYPE))};
    const bool to_half = convert.to == GPUIMG_F16;
    /* A shortcut for constants: no stage at all. */
    if (!call->varying &&
        changes_nothing(&convert, op_real(call, CONVERT_SCALE), op_real(call, CONVERT_OFFSET)))
        return GPUIMG_OK;

    out.type = to_half ? GPUIMG_U16 : convert.to;
    struct point *point = join_or_add(builder, out, has_room_to_convert);
    if (!point)
        return builder_error(builder)->code;
    builder_previous(builder, &point_stage)->writes_f16 = to_half;
    convert.first = point->convert_operations++ == 0;
    return builder_bind(
        builder, point,
        (struct binder){bind_convert, &convert, sizeof convert, call, CONVERT_SCALE, .count = 2});
}

int convert_add(struct builder *builder, int32_t type)
{
    struct shape out = builder_shape(builder);
    if (out.type == type)
        return GPUIMG_OK;
    out.type = type;
    struct point *point = join_or_add(builder, out, NULL);
    if (!point)
        return builder_error(builder)->code;
    point->conversions[0] = (struct conversion){1, 0, type};
    point->convert_operations = point->conversion_count = 1;
    return GPUIMG_OK;
}

const struct op_lowering pixel_ops[] = {
    {"flatfield", lower_flatfield}, {"channels", lower_channels}, {"gray", lower_gray},
    {"convert", lower_convert},     {"lut", lut_lower},           {0},
};
