/* Turns badpixels and demosaic into stages. */
#include "kernels/builder.h"
#include "kernels/mosaic/badpixels.h"
#include "kernels/mosaic/demosaic.h"
#include "proto/ops/mosaic.h"

enum { BAYER_PERIOD = 2 };

/* A stage's params start with the filter's own, which is all that its kernels see. */
struct neighbourhood {
    union {
        struct badpixels badpixels;
        struct demosaic demosaic;
    } filter;
    int64_t radius;
    int64_t width, height; /* of the frame */
};

static struct rect neighbourhood_footprint(const void *params, struct rect out)
{
    const struct neighbourhood *around = params;
    const int64_t radius = around->radius;
    const int64_t x = max64(out.x - radius, 0), y = max64(out.y - radius, 0);
    return (struct rect){x, y, min64(out.x + out.width + radius, around->width) - x,
                         min64(out.y + out.height + radius, around->height) - y};
}

static const struct stage_kind badpixels_stage = {
    .name = "badpixels",
    .cpu = badpixels_cpu,
    .cuda = CUDA_LAUNCHER(badpixels_cuda),
    .footprint = neighbourhood_footprint,
};

static const struct stage_kind demosaic_stage = {
    .name = "demosaic",
    .cpu = demosaic_cpu,
    .cuda = CUDA_LAUNCHER(demosaic_cuda),
    .footprint = neighbourhood_footprint,
};

static int add(struct builder *builder, const struct stage_kind *kind, struct shape out,
               struct neighbourhood around)
{
    struct stage *stage = builder_add(builder, kind, out, sizeof around);
    if (!stage)
        return builder_error(builder)->code;
    stage->writes_unaligned = kind == &demosaic_stage;
    /* Malvar's kernel for any rows is so much slower that repacking its input pays. */
    stage->reads_unaligned = kind == &demosaic_stage && !around.filter.demosaic.malvar;
    around.width = out.width;
    around.height = out.height;
    *(struct neighbourhood *)stage->params = around;
    return GPUIMG_OK;
}

static int lower_badpixels(struct builder *builder, const struct op_call *call)
{
    const int32_t reach = op_integer(call, BADPIXELS_BAYER) ? BAYER_PERIOD : 1;
    struct neighbourhood around = {.filter.badpixels.reach = reach, .radius = reach};
    const int status = badpixels_prepare(builder, builder_table(builder, call, BADPIXELS_MASK),
                                         &around.filter.badpixels);
    if (status || !around.filter.badpixels.count)
        return status;
    return add(builder, &badpixels_stage, builder_shape(builder), around);
}

static int lower_demosaic(struct builder *builder, const struct op_call *call)
{
    struct shape out = builder_shape(builder);
    if (out.channels != 1)
        return builder_refuse(builder,
                              "a Bayer mosaic has one channel, but the frames have %d; give the "
                              "sensor's raw frames, or pick one with channels 0",
                              out.channels);
    out.channels = 3;
    const int64_t pattern = op_integer(call, DEMOSAIC_PATTERN);
    const struct demosaic mosaic = {
        .red_x = pattern == DEMOSAIC_BGGR || pattern == DEMOSAIC_GRBG,
        .red_y = pattern == DEMOSAIC_BGGR || pattern == DEMOSAIC_GBRG,
        .malvar = op_integer(call, DEMOSAIC_METHOD) == DEMOSAIC_MALVAR,
    };
    const struct neighbourhood around = {
        .filter.demosaic = mosaic,
        .radius = mosaic.malvar ? MALVAR_RADIUS : BILINEAR_RADIUS,
    };
    return add(builder, &demosaic_stage, out, around);
}

const struct op_lowering mosaic_ops[] = {
    {"badpixels", lower_badpixels},
    {"demosaic", lower_demosaic},
    {0},
};
