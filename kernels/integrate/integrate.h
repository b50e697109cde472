/*
 * The stage that multiplies frames by a sparse matrix, the form in which it keeps that matrix, and
 * the order in which both back ends add.
 *
 * A frame is cut into patches, which a GPU block reads once into its shared memory. A bin's terms
 * in one patch are a segment, or several if they are many. The work then has two steps:
 *
 * 1. Each segment gives a partial sum. A warp takes a bundle of segments of about equal length,
 *    with the same number of lanes for each. Lane i of n adds terms i, i + n, ... with fma().
 * 2. Each bin's partial sums are added: in turn if they are few, and otherwise by a warp's lanes.
 *
 * Lanes are merged by adding the upper half to the lower, until one is left. So the order depends
 * on the table and the frame's size alone. A plane is one channel of one frame.
 */
#ifndef KERNELS_INTEGRATE_INTEGRATE_H
#define KERNELS_INTEGRATE_INTEGRATE_H

#include "kernels/reduce/total.h"

#define PATCH_PIXELS 2048
#define PATCH_WIDTH 64 /* unless the frame is narrower, or too low */

/* A patch's pixels lie in cells. A spare one after each row spreads a column over the banks. */
#define ZERO_CELL (PATCH_PIXELS + PATCH_PIXELS / PATCH_WIDTH) /* what padding reads */
#define PATCH_CELLS (ZERO_CELL + 1)

#define LANE_TERMS 16 /* at most, in a segment */
#define SEGMENT_TERMS (LANE_TERMS * WARP_LANES)
#define TASK_BUNDLES 64       /* at most */
#define SHORT_BIN_PARTIALS 32 /* the most that are added in turn */

/* Weights are kept in the smallest form that holds them all exactly. */
enum weight_form { WEIGHTS_ONES, WEIGHTS_F32, WEIGHTS_F64 };

/* A block's work: some or all of the bundles of the patch at x, y. */
struct patch_task {
    uint32_t x, y;
    uint32_t first_bundle, bundles;
    uint32_t first_term, terms; /* of all those bundles */
};

/* A warp's work. Lane i's term in step s is at first_term + s * WARP_LANES + i. */
struct bundle {
    uint32_t first_term, first_segment;
    uint8_t segments, steps;
    uint8_t lane_bits; /* each segment has 1 << lane_bits neighbouring lanes */
};

struct integrate {
    const struct patch_task *tasks;
    const struct bundle *bundles;
    const uint16_t *cells;      /* for each term */
    const void *weights;        /* for each term, unless they are all ones; 0 for padding */
    const uint32_t *targets;    /* for each segment: the number of its partial sum */
    const uint32_t *bin_starts; /* each bin's first partial sum, and then the end of the last */
    const uint32_t *long_bins;  /* those that have over SHORT_BIN_PARTIALS */
    const double *divisors;     /* each bin's weight, for a mean that skips nothing; or NULL */
    uint32_t task_count, tasks_per_pass, segment_count, bins, long_bin_count;
    int32_t width_bits; /* a patch is 1 << width_bits wide */
    enum weight_form weight_form;
    bool skip_nan; /* only for floats */
    bool weighs;   /* a mean that skips NaN: each sum is followed by the weight that it used */
};

/* The cell of a patch's pixel, counted row by row. */
SHARED_FN uint32_t cell_of(uint32_t pixel)
{
    return pixel + pixel / PATCH_WIDTH;
}

SHARED_FN int weight_bytes(enum weight_form form)
{
    return form == WEIGHTS_ONES ? 0 : form == WEIGHTS_F32 ? sizeof(float) : sizeof(double);
}

/* The end of the tasks of a pass. The pass that reaches the last task also makes the bins. */
SHARED_FN uint32_t pass_end(const struct integrate *plan, int64_t pass)
{
    return (uint32_t)min64((pass + 1) * plan->tasks_per_pass, plan->task_count);
}

/* `weight` counts only if the stage `weighs`. */
SHARED_FN void bin_store(const struct integrate *plan, const struct view *out, int64_t frame,
                         int channel, uint32_t bin, double sum, double weight)
{
    const double value = plan->weighs     ? sum / weight
                         : plan->divisors ? sum / plan->divisors[bin]
                                          : sum;
    result_store(GPUIMG_F64, view_row(out, frame, 0), (int64_t)bin * out->channels + channel,
                 value);
}

LAUNCHER void integrate_cpu(const void *params, const struct stage_io *io);
LAUNCHER void integrate_cuda(const void *params, const struct stage_io *io, void *stream);

/*
 * Gives each bin's weight, with the bits that `weighs` finds in a frame without NaN. The plan's
 * arrays are in host memory, and `partials` has room for a number for each segment.
 */
LAUNCHER void integrate_weigh_bins(const struct integrate *plan, double *partials, double *weights);

#endif
