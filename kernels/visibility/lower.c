/* Turns visibility into a stage: checks the input, and plans the scratch memory and the passes. */
#include "kernels/builder.h"
#include "kernels/visibility/phases.h"
#include "kernels/visibility/segments.h"
#include "proto/ops/visibility.h"

#include <inttypes.h>

#define SCRATCH_ALIGNMENT 256
#define WALL_FIELDS 4
#define MOST_CELLS (1 << 20)

/* Enough to keep a large GPU busy, while they leave other kernels a third of its registers. */
#define MASK_WORKERS 131072
#define SEGMENT_WORKERS 65536

/* The hardest maps, sparse noise, take a cone about one step for this many of the map's points. */
#define POINTS_PER_STEP 32

/* The work of a step, and the most steps that one wall is likely to cost a cone of a small map. */
#define STEP_WORK 8
#define STEPS_PER_WALL 16

/* Easy maps up to this size need no passes, so that many frames of them can share a run. */
#define SMALL_MAP_POINTS (64 * 64)

/* Maps that need passes share them, up to a point for each this much of a pass's work. */
#define PASS_WORK_PER_POINT 8192

static const struct stage_kind visibility_stage = {
    .name = "visibility",
    .cpu = visibility_cpu,
    .cuda = CUDA_LAUNCHER(visibility_cuda),
};

static uint32_t reserve(struct visibility *plan, int64_t count, size_t size)
{
    const uint32_t offset = plan->frame_scratch_bytes;
    plan->frame_scratch_bytes += round_up(count * (int64_t)size, SCRATCH_ALIGNMENT);
    return offset;
}

static int fill_reciprocals(void *data, const void *context)
{
    int64_t *reciprocals = data;
    for (int32_t d = 1; d < *(const int32_t *)context; d++)
        reciprocals[d] = (INT64_C(1) << (MASK_SLOPE_BITS + 32)) / (2 * d - 1);
    return GPUIMG_OK;
}

static void set_size(struct visibility *plan, int32_t width, int32_t height)
{
    plan->orientations[0] = (struct orientation){.columns = width, .rows = height};
    plan->orientations[1] = (struct orientation){.columns = height, .rows = width};
}

static int plan_mask(struct builder *builder, const struct op_call *call, struct visibility *plan)
{
    const struct shape in = builder_shape(builder);
    if (in.channels != 1)
        return builder_refuse(builder,
                              "a map has one channel, not %d; put `gray` or `channels 0` first",
                              in.channels);
    if (in.width > VISIBILITY_MAX_SIDE || in.height > VISIBILITY_MAX_SIDE)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "a map has at most %d pixels a side, and this one is %" PRId64 "x%" PRId64
                    "; crop or bin it, or add walls=WxH if it is a list of walls",
                    VISIBILITY_MAX_SIDE, in.width, in.height);
    set_size(plan, in.width, in.height);
    /* So that open=0.7 takes in the f32 pixels that hold 0.7, as `map >= 0.7` does in NumPy. */
    const double open = op_real(call, VISIBILITY_OPEN);
    plan->open = in.type == GPUIMG_F32 ? sample_round(GPUIMG_F32, open) : open;
    for (int i = 0; i < ORIENTATIONS; i++) {
        struct orientation *side = &plan->orientations[i];
        side->cells_offset =
            reserve(plan, mask_rows(side) * mask_row_words(side), sizeof(struct mask_word));
    }
    /* From distance 0 to the far corners of the rim. */
    const int32_t count = max64(in.width, in.height) + 2;
    plan->reciprocals =
        builder_constant(builder, count * sizeof(int64_t), fill_reciprocals, &count);
    return plan->reciprocals ? GPUIMG_OK : builder_error(builder)->code;
}

static int plan_walls(struct builder *builder, const struct op_call *call, struct visibility *plan)
{
    const struct shape in = builder_shape(builder);
    if (op_given(call, VISIBILITY_OPEN))
        return builder_refuse(builder, "open= is for a map of pixels and walls= for a list of "
                                       "walls; give only one of them");
    if (in.width != WALL_FIELDS || in.channels != 1)
        return builder_refuse(
            builder,
            "walls= needs a one-channel row x1, y1, x2, y2 for each wall, but the "
            "input is %" PRId64 " wide with %d channel%s; for a map of pixels, "
            "leave out walls=",
            in.width, in.channels, in.channels == 1 ? "" : "s");
    if (in.type != GPUIMG_I32)
        return builder_refuse(
            builder,
            "walls are i32, not %s; put `convert i32` first, which rounds, so for lengths with "
            "fractions add scale=10 and make walls= as many times larger",
            type_name(in.type));
    if (in.height > VISIBILITY_MAX_WALLS)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "a map has at most %d walls, and this one has %" PRId64
                    "; join walls that continue each other",
                    VISIBILITY_MAX_WALLS, in.height);
    const int32_t width = call->args[VISIBILITY_WALLS].values[0];
    const int32_t height = call->args[VISIBILITY_WALLS].values[1];
    set_size(plan, width, height);
    plan->walls = in.height;
    while (most_cell_starts(plan, &plan->orientations[0]) > MOST_CELLS + height)
        plan->finest_shift++;
    const int32_t sure_entries = ENTRIES_PER_WALL * plan->walls;
    const int64_t most_length = 2 * max64(width, height) * plan->walls;
    plan->spare_entries = min64(most_length, sure_entries + MOST_CELLS);
    plan->walls_offset = reserve(plan, plan->walls, sizeof(struct wall));
    for (int i = 0; i < ORIENTATIONS; i++) {
        struct orientation *side = &plan->orientations[i];
        side->cells_offset = reserve(plan, most_cell_starts(plan, side), sizeof(uint32_t));
        side->entries_offset = reserve(plan, sure_entries + plan->spare_entries, sizeof(uint32_t));
    }
    return GPUIMG_OK;
}

static int64_t count_points(const struct visibility *plan)
{
    return (int64_t)plan->orientations[0].columns * plan->orientations[0].rows;
}

/* On the hardest map of this size. */
static double viewer_work(const struct visibility *plan)
{
    const int64_t steps = count_points(plan) / POINTS_PER_STEP + plan->walls * STEPS_PER_WALL;
    return (double)(CONES * steps * STEP_WORK);
}

/* Returns how many maps a run should take, so that the slowest viewers of one idle few workers. */
static int64_t plan_passes(struct visibility *plan, double pass_work)
{
    const int64_t points = count_points(plan);
    const int64_t cone_steps = points / POINTS_PER_STEP + plan->walls / CONES + 1;
    plan->workers = plan->walls ? SEGMENT_WORKERS : MASK_WORKERS;
    plan->saves_workers = ceil_div(points * CONES, plan->workers) * cone_steps > PASS_STEPS;
    const bool easy = !plan->saves_workers && points <= SMALL_MAP_POINTS &&
                      (double)points * viewer_work(plan) <= pass_work;
    plan->passes = easy ? 1 : 2;

    plan->worker_bytes = QUEUE_BYTES;
    if (plan->saves_workers) {
        const size_t span = plan->walls ? sizeof(struct segment_span) : sizeof(struct mask_span);
        plan->workers = min64(plan->workers, round_up(points * CONES, WORKER_BLOCK));
        plan->worker_bytes += plan->workers * SAVED_WORKER_BYTES(span);
    }

    const int64_t maps = easy ? 0 : (int64_t)(pass_work / PASS_WORK_PER_POINT) / points;
    /* Workers that cannot stop in the middle must get through all the maps in one pass. */
    const int64_t in_one_pass = PASS_STEPS / cone_steps * plan->workers / (points * CONES);
    return plan->saves_workers ? maps : min64(maps, in_one_pass);
}

static int lower_visibility(struct builder *builder, const struct op_call *call)
{
    struct visibility plan = {.fraction =
                                  op_integer(call, VISIBILITY_OUTPUT) == VISIBILITY_FRACTION};
    reserve(&plan, 1, sizeof(struct map_totals));
    const int status = op_given(call, VISIBILITY_WALLS) ? plan_walls(builder, call, &plan)
                                                        : plan_mask(builder, call, &plan);
    if (status)
        return status;
    const int64_t batch = plan_passes(&plan, builder_pass_work(builder));

    const struct shape out = {plan.fraction ? GPUIMG_F32 : GPUIMG_U32, 1,
                              plan.orientations[0].columns, plan.orientations[0].rows};
    struct stage *stage = builder_add(builder, &visibility_stage, out, sizeof plan);
    if (!stage)
        return builder_error(builder)->code;
    *(struct visibility *)stage->params = plan;
    stage->scratch_bytes = plan.worker_bytes;
    stage->scratch_bytes_per_frame = plan.frame_scratch_bytes;
    stage->passes = plan.passes;
    stage->batch = batch;
    stage->reads_unaligned = stage->writes_unaligned = true;
    stage->sample_work = viewer_work(&plan);
    return GPUIMG_OK;
}

const struct op_lowering visibility_ops[] = {
    {"visibility", lower_visibility},
    {0},
};
