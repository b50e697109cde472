/* Checks and arranges a look-up table, and applies it on the CPU. */
#include "kernels/pixel/lut.h"

#include "kernels/builder.h"
#include "proto/ops/pixel.h"

#include <inttypes.h>
#include <string.h>

#define U8_ENTRIES 256
#define U16_ENTRIES 65536

static void look_up_row(const struct lut *lut, const struct view *in, const uint8_t *from,
                        uint8_t *to)
{
    const int64_t stride = LUT_ENTRY_STRIDE(lut->entry_bytes);
    int64_t curve = 0;
    for (int64_t i = 0; i < in->width * in->channels; i++) {
        const int64_t sample =
            in->type == GPUIMG_U8 ? from[i] : (int64_t)sample_load_once(GPUIMG_U16, from, i);
        const int64_t entry = curve * lut->length + min64(sample, lut->length - 1);
        memcpy(to + i * lut->entry_bytes, lut->entries + entry * stride, lut->entry_bytes);
        curve = curve + 1 == lut->curves ? 0 : curve + 1;
    }
}

static void lut_cpu(const void *params, const struct stage_io *io)
{
    const struct view in = view_under_output(io);
    for (int64_t frame = 0; frame < io->frames; frame++)
        for (int64_t y = 0; y < in.height; y++)
            look_up_row(params, &in, view_row(&in, frame, y), view_row(&io->out, frame, y));
}

static struct rect lut_footprint(const void *params, struct rect out)
{
    (void)params;
    return out;
}

static const struct stage_kind lut_stage = {
    .name = "lut",
    .cpu = lut_cpu,
    .cuda = CUDA_LAUNCHER(lut_cuda),
    .footprint = lut_footprint,
    .one_touch = true,
};

/* The table as one row of entries. A two-dimensional array of entries x channels counts as one. */
static struct shape as_row(struct shape shape)
{
    if (shape.channels == 1 && shape.width <= GPUIMG_MAX_CHANNELS)
        return (struct shape){shape.type, (int32_t)shape.width, shape.height, 1};
    if (shape.width == 1)
        return (struct shape){shape.type, shape.channels, shape.height, 1};
    return shape;
}

static int check(struct builder *builder, const struct table *table, struct shape row)
{
    const struct shape in = builder_shape(builder);
    if (in.type != GPUIMG_U8 && in.type != GPUIMG_U16)
        return builder_refuse(builder,
                              "looks up u8 or u16 samples, not %s; put convert u8 or convert u16 "
                              "before it",
                              type_name(in.type));
    if (row.height != 1 || table->frames != 1)
        return builder_refuse(builder,
                              "@%s is %" PRId64 " frame%s of %" PRId64 "x%" PRId64
                              "; give one row or one column of entries",
                              table->name, table->frames, table->frames == 1 ? "" : "s",
                              table->shape.width, table->shape.height);
    const bool power_of_two = (row.width & (row.width - 1)) == 0;
    if (in.type == GPUIMG_U8 ? row.width != U8_ENTRIES
                             : !power_of_two || row.width <= U8_ENTRIES || row.width > U16_ENTRIES)
        return builder_refuse(builder, "@%s has %" PRId64 " entries but %s samples need %s",
                              table->name, row.width, type_name(in.type),
                              in.type == GPUIMG_U8
                                  ? "256"
                                  : "65536, or one for each value of 9 to 15 bits, such as 4096");
    if (in.channels != 1 && row.channels != 1 && row.channels != in.channels)
        return builder_refuse(builder,
                              "@%s has %d channels but the frames have %d; give a table with the "
                              "frames' channels or with one, or make the frames gray first",
                              table->name, row.channels, in.channels);
    return GPUIMG_OK;
}

struct arrangement {
    const struct lut *lut;
    const uint8_t *table; /* with its channels interleaved */
};

static int arrange(void *data, const void *context)
{
    const struct arrangement *arrangement = context;
    const struct lut *lut = arrangement->lut;
    const int64_t bytes = lut->entry_bytes, stride = LUT_ENTRY_STRIDE(bytes);
    for (int64_t curve = 0; curve < lut->curves; curve++)
        for (int64_t i = 0; i < lut->length; i++)
            memcpy((uint8_t *)data + (curve * lut->length + i) * stride,
                   arrangement->table + (i * lut->curves + curve) * bytes, bytes);
    return GPUIMG_OK;
}

int lut_lower(struct builder *builder, const struct op_call *call)
{
    const struct table *table = builder_table(builder, call, LUT_TABLE);
    const struct shape in = builder_shape(builder), row = as_row(table->shape);
    const int status = check(builder, table, row);
    if (status)
        return status;

    const int32_t entry_channels = in.channels == 1 ? row.channels : 1;
    const struct shape out = {row.type, in.channels * entry_channels, in.width, in.height};
    struct stage *stage = builder_add(builder, &lut_stage, out, sizeof(struct lut));
    if (!stage)
        return builder_error(builder)->code;
    stage->reads_unaligned = stage->writes_unaligned = true;
    struct lut *lut = stage->params;
    lut->length = (int32_t)row.width;
    lut->curves = row.channels / entry_channels;
    lut->entry_bytes = entry_channels * sample_bytes(row.type);
    lut->entries =
        builder_constant(builder, lut_bytes(lut), arrange, &(struct arrangement){lut, table->data});
    return lut->entries ? GPUIMG_OK : builder_error(builder)->code;
}
