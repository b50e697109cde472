/* Validates layouts and measures them, in checked 64-bit arithmetic. */
#include "proto/layout.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

#include "proto/feature.h"

static const struct type_info {
    uint32_t type;
    unsigned bits; /* the room that a sample takes */
    const char *name;
    uint64_t features;
} types[] = {
    {GPUIMG_U8, 8, "u8", 0},
    {GPUIMG_I8, 8, "i8", 0},
    {GPUIMG_U16, 16, "u16", 0},
    {GPUIMG_I16, 16, "i16", 0},
    {GPUIMG_U32, 32, "u32", 0},
    {GPUIMG_I32, 32, "i32", 0},
    {GPUIMG_F32, 32, "f32", 0},
    {GPUIMG_F64, 64, "f64", 0},
    {GPUIMG_F16, 16, "f16", FEATURE_F16},
    {GPUIMG_MONO10P, 10, "Mono10p", 0},
    {GPUIMG_MONO12P, 12, "Mono12p", 0},
    {GPUIMG_MONO12PACKED, 12, "Mono12Packed", 0},
    {GPUIMG_MONO14P, 14, "Mono14p", FEATURE_MORE_PACKINGS},
    {GPUIMG_MONO10PACKED, 12, "Mono10Packed", FEATURE_MORE_PACKINGS},
    {GPUIMG_MIPI_RAW10, 10, "MipiRaw10", FEATURE_MORE_PACKINGS},
    {GPUIMG_MIPI_RAW12, 12, "MipiRaw12", FEATURE_MORE_PACKINGS},
    {0},
};

static const struct type_info *type_info(uint32_t type)
{
    const struct type_info *info = types;
    while (info->name && info->type != type)
        info++;
    return info;
}

const char *type_name(uint32_t type)
{
    return type_info(type)->name;
}

unsigned type_bits(uint32_t type)
{
    return type_info(type)->bits;
}

uint64_t type_features(uint32_t type)
{
    return type_info(type)->features;
}

unsigned type_size(uint32_t type)
{
    const unsigned bits = type_bits(type);
    return bits % 8 ? 0 : bits / 8;
}

/* `count` * `stride` + `rest`, or UINT64_MAX. */
static uint64_t reach(uint64_t count, uint64_t stride, uint64_t rest)
{
    uint64_t total;
    if (__builtin_mul_overflow(count, stride, &total) ||
        __builtin_add_overflow(total, rest, &total))
        return UINT64_MAX;
    return total;
}

static uint64_t row_bits(const struct layout *layout)
{
    return layout->width * layout->channels * type_bits(layout->type);
}

uint64_t layout_row_bytes(const struct layout *layout)
{
    return (row_bits(layout) + 7) / 8;
}

static uint64_t frame_span(const struct layout *layout)
{
    if (!layout->row_stride)
        return reach(layout->height, row_bits(layout), 7) / 8;
    return reach(layout->height - 1, layout->row_stride, layout_row_bytes(layout));
}

uint64_t layout_span(const struct layout *layout, uint64_t frames)
{
    return reach(frames - 1, layout->frame_stride, frame_span(layout));
}

struct layout_text layout_text(const struct layout *layout)
{
    struct layout_text result;
    char channels[16] = "";
    if (layout->channels > 1)
        snprintf(channels, sizeof channels, "x%u", layout->channels);
    snprintf(result.text, sizeof result.text, "%" PRIu64 "x%" PRIu64 ":%s%s", layout->width,
             layout->height, type_name(layout->type), channels);
    return result;
}

bool layout_interleaves(const struct layout *layout)
{
    return layout->frame_stride <= layout->row_stride && layout->height > 1;
}

int layout_check_frames(const struct layout *layout, uint64_t frames, struct error *error)
{
    if (!layout_interleaves(layout) ||
        reach(frames - 1, layout->frame_stride, layout_row_bytes(layout)) <= layout->row_stride)
        return GPUIMG_OK;
    return fail(error, GPUIMG_ERR_INVALID,
                "%" PRIu64 " interleaved frames that are %" PRIu64
                " bytes apart do not fit in a row stride of %" PRIu64
                " bytes, so they would overlap",
                frames, layout->frame_stride, layout->row_stride);
}

static int check_stride(const char *what, uint64_t stride, uint64_t least, uint32_t type,
                        struct error *error)
{
    const unsigned size = type_size(type);
    if (stride < least)
        return fail(error, GPUIMG_ERR_INVALID,
                    "the %s stride is %" PRIu64 " bytes but a %s holds %" PRIu64
                    "; give strides in bytes, or 0 for no padding",
                    what, stride, what, least);
    if (stride > GPUIMG_MAX_BUFFER_BYTES)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "the %s stride of %" PRIu64 " bytes is over the limit of %s", what, stride,
                    size_text(GPUIMG_MAX_BUFFER_BYTES).text);
    if (size && stride % size)
        return fail(error, GPUIMG_ERR_INVALID,
                    "the %s stride of %" PRIu64 " bytes is not a multiple of the %u-byte %s sample",
                    what, stride, size, type_name(type));
    return GPUIMG_OK;
}

/* A MIPI group ends with its pixels' low bits, so part of one would have no agreed layout. */
static int check_groups(const struct layout *layout, struct error *error)
{
    const unsigned group = layout->type == GPUIMG_MIPI_RAW10   ? 4
                           : layout->type == GPUIMG_MIPI_RAW12 ? 2
                                                               : 1;
    const uint64_t rest = layout->width % group;
    if (!rest)
        return GPUIMG_OK;
    return fail(error, GPUIMG_ERR_INVALID,
                "%s packs pixels in groups of %u, which a width of %" PRIu64
                " does not fill; if the rows are padded to whole groups, give the width as %" PRIu64
                " and crop",
                type_name(layout->type), group, layout->width, layout->width - rest + group);
}

static int check_shape(const struct layout *layout, struct error *error)
{
    if (!type_name(layout->type))
        return fail(error, GPUIMG_ERR_INVALID,
                    "%" PRIu32 " is not a sample type; use a gpuimg_type", layout->type);
    if (layout->channels > GPUIMG_MAX_CHANNELS)
        return fail(error, GPUIMG_ERR_LIMIT, "%" PRIu32 " channels are over the limit of %d",
                    layout->channels, GPUIMG_MAX_CHANNELS);
    if (!type_size(layout->type) && layout->channels != 1)
        return fail(error, GPUIMG_ERR_INVALID, "%s has one channel, not %" PRIu32,
                    type_name(layout->type), layout->channels);
    if (!layout->width || !layout->height)
        return fail(error, GPUIMG_ERR_INVALID,
                    "a %" PRIu64 "x%" PRIu64 " frame is empty; the smallest is 1x1", layout->width,
                    layout->height);
    if (layout->width > GPUIMG_MAX_SIDE || layout->height > GPUIMG_MAX_SIDE)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "a %" PRIu64 "x%" PRIu64 " frame is over the limit of %lld pixels a side",
                    layout->width, layout->height, GPUIMG_MAX_SIDE);
    return check_groups(layout, error);
}

int layout_resolve(struct layout *layout, struct error *error)
{
    if (!layout->channels)
        layout->channels = 1;
    int status = check_shape(layout, error);
    if (status)
        return status;

    const uint64_t row = layout_row_bytes(layout);
    if (!layout->row_stride && row_bits(layout) % 8 == 0)
        layout->row_stride = row;
    if (layout->row_stride)
        status = check_stride("row", layout->row_stride, row, layout->type, error);
    if (status)
        return status;

    const uint64_t span = frame_span(layout);
    if (span > GPUIMG_MAX_FRAME_BYTES)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "a %" PRIu64 "x%" PRIu64 " frame of %s is over the limit of %s a frame",
                    layout->width, layout->height, type_name(layout->type),
                    size_text(GPUIMG_MAX_FRAME_BYTES).text);
    if (!layout->frame_stride)
        layout->frame_stride = layout->row_stride ? layout->height * layout->row_stride : span;
    const bool interleaves =
        layout->frame_stride >= row && layout->frame_stride <= layout->row_stride;
    const uint64_t least = interleaves ? row : span;
    return check_stride("frame", layout->frame_stride, least, layout->type, error);
}
