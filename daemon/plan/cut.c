/*
 * A part must fit a slot, and should take about as long as part_size bytes take on the link: short
 * enough to let other clients in, and long enough to keep the device busy. It should also take no
 * longer than one pass. If even the smallest part does, the job runs in passes.
 */
#include "daemon/plan/cut.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/plan/tiles.h"

#define MIB (INT64_C(1) << 20)

/* A frame that fits a slot is tiled only if it is this many parts' worth. */
#define TILING_THRESHOLD 2

/* About how many bytes the device's memory moves while the link moves one. */
#define DEVICE_BYTES_PER_LINK_BYTE 64

double cut_device_time(const struct plan *plan, const struct placement *placement)
{
    return fmax((double)placement->device_bytes / DEVICE_BYTES_PER_LINK_BYTE /
                    (double)plan->part_bytes,
                placement->work / plan->backend->pass_work);
}

/* What a cut is made for. */
struct subject {
    const struct plan *plan;
    const struct job_memory *memory;
    struct input_use input;
};

static void place_frames(struct subject subject, int64_t frames, struct placement *placement)
{
    const struct part part = {
        .frames = frames, .last = true, .tile_port = NO_PORT, .input = subject.input};
    place_part(subject.plan, &part, subject.memory, placement);
}

static bool has_own_passes(const struct graph *graph)
{
    bool found = false;
    for (int i = 0; i < graph->node_count; i++)
        found |= graph->nodes[i].stage.passes > 1;
    return found;
}

/* Whether its parts run as passes, however little work they are. */
static bool always_has_passes(const struct graph *graph)
{
    bool found = has_own_passes(graph);
    for (int i = 0; i < graph->node_count; i++)
        found |= graph->nodes[i].stage.slow_blocks;
    return found;
}

int64_t efficient_frames(const struct graph *graph)
{
    int64_t frames = 1;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        frames = max64(frames, node->stage.batch * graph->arrays[node->sources[0]].group);
    return frames;
}

/* Cuts into whole frames, at most `most` to a part. One group of frames is known to fit a slot. */
static struct cut cut_frames(struct subject subject, int64_t most)
{
    const struct plan *plan = subject.plan;
    const int64_t multiple = (int64_t)plan->summary.frame_multiple;
    const int64_t efficient = efficient_frames(&plan->graph);
    const bool own_passes = has_own_passes(&plan->graph);
    struct placement placement;

    /* Bisects on the number of groups. It tries the most first, since jobs often fit whole. */
    int64_t good = 1, bad = min64(most, MAX_PART_FRAMES) / multiple + 1;
    for (int64_t groups = bad - 1; bad - good > 1; groups = (good + bad) / 2) {
        place_frames(subject, groups * multiple, &placement);
        const bool is_short = !own_passes && placement_link_bytes(&placement) <= plan->part_bytes &&
                              cut_device_time(plan, &placement) <= 1;
        if ((is_short || groups * multiple <= efficient) && placement.bytes <= plan->slot_bytes)
            good = groups;
        else
            bad = groups;
    }
    place_frames(subject, good * multiple, &placement);
    return (struct cut){.frames = good * multiple,
                        .has_passes = always_has_passes(&plan->graph) ||
                                      placement.work > plan->backend->pass_work,
                        .input = subject.input};
}

/*
 * Whole frames are kept while they fit if a tile's input is not known in advance, or if tiles would
 * upload the same pixels again: for each branch, or for each use of a repeated frame.
 */
static bool is_worth_tiling(struct subject subject, const struct placement *whole)
{
    const struct plan *plan = subject.plan;
    const bool prefers_whole =
        plan->graph.steered || plan->summary.output_count > 1 || subject.input.kept;
    return whole->bytes > plan->slot_bytes ||
           (!prefers_whole && placement_link_bytes(whole) > TILING_THRESHOLD * plan->part_bytes);
}

struct cut cut_job(const struct plan *plan, const struct job_memory *memory, int64_t frames,
                   struct input_use input)
{
    const struct subject subject = {plan, memory, input};
    struct cut cut = plan->cut;
    cut.input = (struct input_use){input.repeated, cut.tiles ? 0 : input.kept};
    if (cut.tiles) {
        struct placement whole;
        place_frames(subject, 1, &whole);
        if (is_worth_tiling(subject, &whole) || whole.work > plan->backend->pass_work)
            return cut;
    } else if (frames <= cut.frames) {
        return cut;
    }
    cut = cut_frames(subject, frames);

    /* Parts of equal size leave no short one at the end, which would use the device badly. */
    const int64_t even = ceil_div(frames, ceil_div(frames, cut.frames));
    if (efficient_frames(&plan->graph) == 1)
        cut.frames = round_up(even, (int64_t)plan->summary.frame_multiple);
    return cut;
}

static int refuse(const struct plan *plan, uint64_t needed, struct error *error)
{
    const struct stage *stage = untileable_stage(&plan->graph);
    const int64_t mib = ceil_div(ceil_div((int64_t)needed, SLOT_AREAS), MIB);
    return fail(error, GPUIMG_ERR_LIMIT,
                "%s needs whole frames, which take %" PRId64 " MiB of slot_size, but that is %s; "
                "set slot_size = %" PRId64 "M in gpuimgd.conf",
                stage ? stage->kind->name : "this chain", mib,
                size_text(plan->slot_bytes / SLOT_AREAS).text, mib);
}

int cut_plan(struct plan *plan, struct error *error)
{
    const struct job_memory memory = plain_memory(plan);
    const struct subject subject = {.plan = plan, .memory = &memory};
    struct placement whole;
    place_frames(subject, (int64_t)plan->summary.frame_multiple, &whole);
    plan->group_bytes = placement_link_bytes(&whole);

    double budget = TILE_SEARCH_BUDGET;
    if (is_worth_tiling(subject, &whole) && tiles_choose(plan, &budget)) {
        plan->cut.has_passes |= always_has_passes(&plan->graph);
    } else if (whole.bytes <= plan->slot_bytes) {
        plan->cut = cut_frames(subject, MAX_PART_FRAMES);
        tiles_choose_bands(plan, &budget);
    } else if (budget < 0) {
        return fail(error, GPUIMG_ERR_LIMIT,
                    "these frames need so many tiles that planning them for %d stages would take "
                    "over the limit of about a second; split the chain, or raise slot_size in "
                    "gpuimgd.conf",
                    plan->graph.node_count);
    } else {
        return refuse(plan, whole.bytes, error);
    }
    return account_check_wanted(plan->account, error);
}
