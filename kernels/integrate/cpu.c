/* Weighted sums on the CPU, in the order that integrate.h lays down. */
#include "kernels/host_fma.h"
#include "kernels/integrate/integrate.h"

static double merge_lanes(double *lanes, int count)
{
    for (int half = count / 2; half; half /= 2)
        for (int i = 0; i < half; i++)
            lanes[i] += lanes[i + half];
    return lanes[0];
}

static double weight_of(const struct integrate *plan, uint32_t term)
{
    if (plan->weight_form == WEIGHTS_ONES)
        return plan->cells[term] != ZERO_CELL;
    return plan->weight_form == WEIGHTS_F32 ? ((const float *)plan->weights)[term]
                                            : ((const double *)plan->weights)[term];
}

/* Writes the partial sums of a task's segments, or with `weighing` the weights that they use. */
static void add_segments(const struct integrate *plan, const struct patch_task *task,
                         const double *patch, bool weighing, double *partials)
{
    for (uint32_t i = 0; i < task->bundles; i++) {
        const struct bundle bundle = plan->bundles[task->first_bundle + i];
        double lanes[WARP_LANES] = {0};
        for (uint32_t k = 0; k < bundle.steps * (uint32_t)WARP_LANES; k++) {
            const uint32_t term = bundle.first_term + k;
            const double sample = patch[plan->cells[term]];
            double *lane = &lanes[k % WARP_LANES];
            if (!(plan->skip_nan && isnan(sample)))
                *lane = fma(weight_of(plan, term), weighing ? 1 : sample, *lane);
        }
        for (int k = 0; k < bundle.segments; k++)
            partials[plan->targets[bundle.first_segment + k]] =
                merge_lanes(&lanes[k << bundle.lane_bits], 1 << bundle.lane_bits);
    }
}

static double add_partials(const struct integrate *plan, uint32_t bin, const double *partials)
{
    const uint32_t first = plan->bin_starts[bin], count = plan->bin_starts[bin + 1] - first;
    if (count <= SHORT_BIN_PARTIALS) {
        double sum = 0;
        for (uint32_t i = 0; i < count; i++)
            sum += partials[first + i];
        return sum;
    }
    double lanes[WARP_LANES] = {0};
    for (uint32_t i = 0; i < count; i++)
        lanes[i % WARP_LANES] += partials[first + i];
    return merge_lanes(lanes, WARP_LANES);
}

static void load_patch(const struct integrate *plan, const struct patch_task *task,
                       const struct view *in, int64_t plane, double *patch)
{
    const int64_t width = min64(1 << plan->width_bits, in->width - task->x);
    const int64_t height = min64(PATCH_PIXELS >> plan->width_bits, in->height - task->y);
    const int64_t first = (int64_t)task->x * in->channels + plane % in->channels;
    for (uint32_t y = 0; y < height; y++) {
        const uint8_t *row = view_row(in, plane / in->channels, task->y + y);
        for (uint32_t x = 0; x < width; x++)
            patch[cell_of((y << plan->width_bits) + x)] =
                sample_load(in->type, row, first + (int64_t)x * in->channels);
    }
}

/* The scratch memory has a plane's partial sums, then any weights, and then the next plane's. */
static double *partials_of(const struct integrate *plan, const struct stage_io *io, int64_t plane)
{
    return (double *)io->scratch + plane * plan->segment_count * (1 + plan->weighs);
}

static void run_tasks(const struct integrate *plan, const struct stage_io *io)
{
    double patch[PATCH_CELLS] = {0};
    for (uint32_t i = pass_end(plan, io->pass - 1); i < pass_end(plan, io->pass); i++) {
        for (int64_t plane = 0; plane < io->frames * io->in.channels; plane++) {
            double *partials = partials_of(plan, io, plane);
            load_patch(plan, &plan->tasks[i], &io->in, plane, patch);
            add_segments(plan, &plan->tasks[i], patch, false, partials);
            if (plan->weighs)
                add_segments(plan, &plan->tasks[i], patch, true, partials + plan->segment_count);
        }
    }
}

WITH_FMA static void run_tasks_with_fma(const struct integrate *plan, const struct stage_io *io)
{
    run_tasks(plan, io);
}

void integrate_cpu(const void *params, const struct stage_io *io)
{
    const struct integrate *plan = params;
    (HOST_HAS_FMA ? run_tasks_with_fma : run_tasks)(plan, io);
    if (pass_end(plan, io->pass) < plan->task_count)
        return;
    const int channels = io->in.channels;
    for (int64_t plane = 0; plane < io->frames * channels; plane++) {
        const double *partials = partials_of(plan, io, plane);
        for (uint32_t bin = 0; bin < plan->bins; bin++)
            bin_store(plan, &io->out, plane / channels, (int)(plane % channels), bin,
                      add_partials(plan, bin, partials),
                      plan->weighs ? add_partials(plan, bin, partials + plan->segment_count) : 0);
    }
}

void integrate_weigh_bins(const struct integrate *plan, double *partials, double *weights)
{
    const double patch[PATCH_CELLS] = {0};
    for (uint32_t i = 0; i < plan->task_count; i++)
        add_segments(plan, &plan->tasks[i], patch, true, partials);
    for (uint32_t bin = 0; bin < plan->bins; bin++)
        weights[bin] = add_partials(plan, bin, partials);
}
