/* Turns copy, flip, transpose, crop and quarter turns into one stage. */
#include "kernels/builder.h"
#include "kernels/orient/orient.h"
#include "proto/ops/orient.h"

#include <inttypes.h>

static const struct orient identity = {.step_x = 1, .step_y = 1};

static struct rect orient_footprint(const void *params, struct rect out)
{
    const struct orient *map = params;
    const struct rect uv =
        map->transposed ? (struct rect){out.y, out.x, out.height, out.width} : out;
    return (struct rect){
        .x = map->step_x > 0 ? map->origin_x + uv.x : map->origin_x - (uv.x + uv.width - 1),
        .y = map->step_y > 0 ? map->origin_y + uv.y : map->origin_y - (uv.y + uv.height - 1),
        .width = uv.width,
        .height = uv.height,
    };
}

static const struct stage_kind orient_stage = {
    .name = "orient",
    .cpu = orient_cpu,
    .cuda = CUDA_LAUNCHER(orient_cuda),
    .footprint = orient_footprint,
    .one_touch = true,
};

/* The mapping that `first` followed by `second` amounts to. */
static struct orient compose(struct orient first, struct orient second)
{
    const bool swap = first.transposed;
    return (struct orient){
        .origin_x = first.origin_x + first.step_x * (swap ? second.origin_y : second.origin_x),
        .origin_y = first.origin_y + first.step_y * (swap ? second.origin_x : second.origin_y),
        .step_x = first.step_x * (swap ? second.step_y : second.step_x),
        .step_y = first.step_y * (swap ? second.step_x : second.step_y),
        .transposed = first.transposed != second.transposed,
    };
}

/* One operation of the stage. */
struct member {
    struct orient map; /* for a crop, as if it were at 0,0 */
    struct shape in, out;
    bool first;
};

static void append(struct orient *whole, const struct member *member, struct orient map)
{
    *whole = member->first ? map : compose(*whole, map);
}

static int bind_whole(void *params, const void *context, const double *numbers, struct error *error)
{
    (void)numbers;
    (void)error;
    const struct member *member = context;
    append(params, member, member->map);
    return GPUIMG_OK;
}

static int refuse_crop(const struct member *crop, int64_t x, int64_t y, struct error *error)
{
    return fail(error, GPUIMG_ERR_REFUSED,
                "%" PRId64 "x%" PRId64 " at %" PRId64 ",%" PRId64
                " does not lie inside the %" PRId64 "x%" PRId64 " frame; the order is X Y W H",
                crop->out.width, crop->out.height, x, y, crop->in.width, crop->in.height);
}

static int bind_crop(void *params, const void *context, const double *numbers, struct error *error)
{
    const struct member *crop = context;
    struct orient map = crop->map;
    map.origin_x = (int64_t)numbers[0];
    map.origin_y = (int64_t)numbers[1];
    if (map.origin_x + crop->out.width > crop->in.width ||
        map.origin_y + crop->out.height > crop->in.height)
        return refuse_crop(crop, map.origin_x, map.origin_y, error);
    append(params, crop, map);
    return GPUIMG_OK;
}

static struct member member_of(const struct builder *builder, struct orient map, int64_t width,
                               int64_t height)
{
    const struct shape in = builder_shape(builder);
    return (struct member){.map = map, .in = in, .out = {in.type, in.channels, width, height}};
}

/* Joins the stage before, or adds one. `member` becomes the binder's context. */
static int add(struct builder *builder, struct member member, struct binder binder)
{
    struct stage *stage = builder_previous(builder, &orient_stage);
    member.first = !stage;
    if (member.first)
        stage = builder_add(builder, &orient_stage, member.out, sizeof(struct orient));
    if (!stage)
        return builder_error(builder)->code;
    stage->out = member.out;
    stage->reads_unaligned = stage->writes_unaligned = true;
    binder.context = &member;
    binder.context_size = sizeof member;
    return builder_bind(builder, stage->params, binder);
}

static int add_whole(struct builder *builder, bool transposed, bool reverse_x, bool reverse_y)
{
    const struct shape in = builder_shape(builder);
    const struct orient map = {
        .origin_x = reverse_x ? in.width - 1 : 0,
        .origin_y = reverse_y ? in.height - 1 : 0,
        .step_x = reverse_x ? -1 : 1,
        .step_y = reverse_y ? -1 : 1,
        .transposed = transposed,
    };
    const struct member member = member_of(builder, map, transposed ? in.height : in.width,
                                           transposed ? in.width : in.height);
    return add(builder, member, (struct binder){.bind = bind_whole});
}

int orient_add_turn(struct builder *builder, int quarters)
{
    if (quarters == 0)
        return GPUIMG_OK;
    return add_whole(builder, quarters != 2, quarters != 1, quarters != 3);
}

int orient_add_copy(struct builder *builder)
{
    return add_whole(builder, false, false, false);
}

/* An output can be downloaded from any array, so a copy needs no stage. */
static int lower_copy(struct builder *builder, const struct op_call *call)
{
    (void)builder;
    (void)call;
    return GPUIMG_OK;
}

static int lower_flip(struct builder *builder, const struct op_call *call)
{
    const bool horizontal = op_integer(call, FLIP_AXIS) == FLIP_H;
    return add_whole(builder, false, horizontal, !horizontal);
}

static int lower_transpose(struct builder *builder, const struct op_call *call)
{
    (void)call;
    return add_whole(builder, true, false, false);
}

static int lower_crop(struct builder *builder, const struct op_call *call)
{
    const struct member crop =
        member_of(builder, identity, op_integer(call, CROP_WIDTH), op_integer(call, CROP_HEIGHT));
    /* It fits nowhere, which is more helpful to hear than that the result is too large. */
    if (crop.out.width > crop.in.width || crop.out.height > crop.in.height)
        return refuse_crop(&crop, op_integer(call, CROP_X), op_integer(call, CROP_Y),
                           builder_error(builder));
    static const double corner[2];
    return add(
        builder, crop,
        (struct binder){.bind = bind_crop, .call = call, .first = CROP_X, .count = 2, corner});
}

const struct op_lowering orient_ops[] = {
    {"copy", lower_copy},
    {"flip", lower_flip},
    {"transpose", lower_transpose},
    {"crop", lower_crop},
    {0},
};
