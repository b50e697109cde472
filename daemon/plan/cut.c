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

static void place_frames(const struct plan *plan, const struct job_memory *memory, int64_t frames,
                         struct placement *placement)
{
    const struct part part = {.frames = frames, .last = true, .tile_port = NO_PORT};
    place_part(plan, &part, memory, placement);
}

static bool has_own_passes(const struct graph *graph)
{
    bool found = false;
    for (int i = 0; i < graph->node_count; i++)
        found |= graph->nodes[i].stage.passes > 1;
    return found;
}

/* How many input frames the stages want at a time, in order to be efficient. */
static int64_t efficient_frames(const struct graph *graph)
{
    int64_t frames = 1;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        frames = max64(frames, node->stage.batch * graph->arrays[node->sources[0]].group);
    return frames;
}

/* Cuts into whole frames, at most `most` to a part. One group of frames is known to fit a slot. */
static struct cut cut_frames(const struct plan *plan, const struct job_memory *memory, int64_t most)
{
    const int64_t multiple = (int64_t)plan->summary.frame_multiple;
    const int64_t efficient = efficient_frames(&plan->graph);
    const bool own_passes = has_own_passes(&plan->graph);
    struct placement placement;

    /* Bisects on the number of groups. It tries the most first, since jobs often fit whole. */
    int64_t good = 1, bad = min64(most, MAX_PART_FRAMES) / multiple + 1;
    for (int64_t groups = bad - 1; bad - good > 1; groups = (good + bad) / 2) {
        place_frames(plan, memory, groups * multiple, &placement);
        const bool is_short = !own_passes && placement_link_bytes(&placement) <= plan->part_bytes &&
                              cut_device_time(plan, &placement) <= 1;
        if ((is_short || groups * multiple <= efficient) && placement.bytes <= plan->slot_bytes)
            good = groups;
        else
            bad = groups;
    }
    place_frames(plan, memory, good * multiple, &placement);
    return (struct cut){.frames = good * multiple,
                        .has_passes = own_passes || placement.work > plan->backend->pass_work};
}

static bool is_worth_tiling(const struct plan *plan, const struct placement *whole)
{
    /* Each output's tiles are uploaded separately, so branches keep whole frames while they can. */
    return whole->bytes > plan->slot_bytes ||
           (placement_link_bytes(whole) > TILING_THRESHOLD * plan->part_bytes &&
            plan->summary.output_count == 1);
}

struct cut cut_on_device(const struct plan *plan, const struct job_memory *memory, int64_t frames)
{
    if (plan->cut.tiles) {
        struct placement whole;
        place_frames(plan, memory, 1, &whole);
        if (is_worth_tiling(plan, &whole) || whole.work > plan->backend->pass_work)
            return plan->cut;
    } else if (frames <= plan->cut.frames) {
        return plan->cut;
    }
    struct cut cut = cut_frames(plan, memory, frames);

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
    struct placement whole;
    place_frames(plan, &memory, (int64_t)plan->summary.frame_multiple, &whole);
    plan->group_bytes = placement_link_bytes(&whole);

    double budget = TILE_SEARCH_BUDGET;
    if (is_worth_tiling(plan, &whole) && tiles_choose(plan, &budget)) {
        plan->cut.has_passes |= has_own_passes(&plan->graph);
    } else if (whole.bytes <= plan->slot_bytes) {
        plan->cut = cut_frames(plan, &memory, MAX_PART_FRAMES);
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
