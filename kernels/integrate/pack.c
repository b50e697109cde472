/* Packs sorted terms into the segments, bundles and tasks that integrate.h describes. */
#include <stdlib.h>

#include "kernels/integrate/terms.h"

struct segment {
    uint32_t first, length; /* among the sorted terms */
};

/* The plan's arrays in host memory, where they can be written. */
struct packing {
    struct builder *builder;
    const struct sorted_terms *terms;
    struct segment *segments;
    struct patch_task *tasks;
    struct bundle *bundles;
    uint16_t *cells;
    void *weights;
    uint32_t *targets, *bin_starts, *long_bins;
    double *divisors;
    uint32_t segment_count, task_count, bundle_count, long_bin_count, padded_terms;
};

/* The length of the segment that starts at a term. Its patch's terms stop at `end`. */
static uint32_t segment_length(const struct term *all, uint32_t first, uint32_t end)
{
    uint32_t length = 1;
    while (length < SEGMENT_TERMS && first + length < end &&
           all[first + length].bin == all[first].bin)
        length++;
    return length;
}

/* Leaves the end of each bin's partial sums in its entry of `bin_starts`, and lists long bins. */
static uint32_t count_segments(struct packing *packing)
{
    const struct sorted_terms *terms = packing->terms;
    for (uint32_t patch = 0; patch < terms->patches; patch++) {
        const uint32_t end = terms->patch_starts[patch + 1];
        for (uint32_t i = terms->patch_starts[patch]; i < end;
             i += segment_length(terms->all, i, end))
            packing->bin_starts[terms->all[i].bin]++;
    }
    uint32_t total = 0;
    for (uint32_t bin = 0; bin <= terms->bins; bin++) {
        if (packing->bin_starts[bin] > SHORT_BIN_PARTIALS)
            packing->long_bins[packing->long_bin_count++] = bin;
        packing->bin_starts[bin] = total += packing->bin_starts[bin];
    }
    return total;
}

/* Appends a patch's segments, longest first, so that those of a bundle need little padding. */
static void add_segments(struct packing *packing, uint32_t first, uint32_t end)
{
    const struct term *all = packing->terms->all;
    uint32_t places[SEGMENT_TERMS + 1] = {0}; /* by length */
    for (uint32_t i = first, length; i < end; i += length) {
        length = segment_length(all, i, end);
        places[length]++;
    }
    for (int length = SEGMENT_TERMS; length; length--) {
        const uint32_t count = places[length];
        places[length] = packing->segment_count;
        packing->segment_count += count;
    }
    for (uint32_t i = first, length; i < end; i += length) {
        length = segment_length(all, i, end);
        packing->segments[places[length]++] = (struct segment){i, length};
    }
}

/* Appends a bundle that starts with this segment, and takes as many as fit. */
static struct bundle add_bundle(struct packing *packing, uint32_t segment)
{
    const uint32_t longest = packing->segments[segment].length;
    struct bundle bundle = {.first_term = packing->padded_terms, .first_segment = segment};
    while (longest > (uint32_t)LANE_TERMS << bundle.lane_bits)
        bundle.lane_bits++;
    bundle.steps = ceil_div(longest, 1 << bundle.lane_bits);
    bundle.segments = min64(WARP_LANES >> bundle.lane_bits, packing->segment_count - segment);
    packing->padded_terms += bundle.steps * WARP_LANES;
    return packing->bundles[packing->bundle_count++] = bundle;
}

static int add_patch(struct packing *packing, uint32_t patch)
{
    const struct sorted_terms *terms = packing->terms;
    uint32_t segment = packing->segment_count;
    add_segments(packing, terms->patch_starts[patch], terms->patch_starts[patch + 1]);
    while (segment < packing->segment_count) {
        struct patch_task task = {
            .x = patch % terms->patches_across << terms->width_bits,
            .y = patch / terms->patches_across * (PATCH_PIXELS >> terms->width_bits),
            .first_bundle = packing->bundle_count,
            .first_term = packing->padded_terms,
        };
        for (; task.bundles < TASK_BUNDLES && segment < packing->segment_count; task.bundles++)
            segment += add_bundle(packing, segment).segments;
        task.terms = packing->padded_terms - task.first_term;
        packing->tasks[packing->task_count++] = task;
    }
    if (packing->padded_terms > MAX_PADDED_TERMS)
        return fail(builder_error(packing->builder), GPUIMG_ERR_LIMIT,
                    "the weights are so scattered that they would pack into over %d terms; share "
                    "the bins among several plans",
                    MAX_PADDED_TERMS);
    return check_wanted(packing->builder);
}

/* Writes a bundle's terms over zeroed weights. */
static void fill_bundle(const struct packing *packing, struct bundle bundle)
{
    const enum weight_form form = packing->terms->weight_form;
    for (int i = 0; i < bundle.steps * WARP_LANES; i++)
        packing->cells[bundle.first_term + i] = ZERO_CELL;
    for (uint32_t i = 0; i < bundle.segments; i++) {
        const struct segment segment = packing->segments[bundle.first_segment + i];
        const struct term *terms = packing->terms->all + segment.first;
        for (uint32_t k = 0; k < segment.length; k++) {
            const uint32_t lane = (i << bundle.lane_bits) + k % (1U << bundle.lane_bits);
            const uint32_t place = bundle.first_term + (k >> bundle.lane_bits) * WARP_LANES + lane;
            packing->cells[place] = (uint16_t)terms[k].cell;
            if (form == WEIGHTS_F32)
                ((float *)packing->weights)[place] = (float)terms[k].weight;
            else if (form == WEIGHTS_F64)
                ((double *)packing->weights)[place] = terms[k].weight;
        }
        /* Each bin fills from its end, which turns the ends into starts. */
        packing->targets[bundle.first_segment + i] = --packing->bin_starts[terms->bin];
    }
}

/* Never gives NULL for lack of items. */
static void *zeroed(uint64_t count, size_t size)
{
    return calloc(count * size + 1, 1);
}

static int lay_out(struct packing *packing)
{
    const struct sorted_terms *terms = packing->terms;
    packing->bin_starts = zeroed(terms->bins + 1, sizeof *packing->bin_starts);
    packing->long_bins = zeroed(terms->bins, sizeof *packing->long_bins);
    if (!packing->bin_starts || !packing->long_bins)
        return refuse_for_memory(packing->builder);
    const uint32_t segments = count_segments(packing);
    packing->segments = zeroed(segments, sizeof *packing->segments);
    packing->targets = zeroed(segments, sizeof *packing->targets);
    packing->bundles = zeroed(segments, sizeof *packing->bundles);
    packing->tasks = zeroed(terms->patches + segments / TASK_BUNDLES, sizeof *packing->tasks);
    if (!packing->segments || !packing->targets || !packing->bundles || !packing->tasks)
        return refuse_for_memory(packing->builder);
    int status = GPUIMG_OK;
    for (uint32_t patch = 0; patch < terms->patches && !status; patch++)
        if (terms->patch_starts[patch] < terms->patch_starts[patch + 1])
            status = add_patch(packing, patch);
    return status;
}

static int fill(struct packing *packing)
{
    packing->cells = zeroed(packing->padded_terms, sizeof *packing->cells);
    packing->weights = zeroed(packing->padded_terms, weight_bytes(packing->terms->weight_form));
    if (!packing->cells || !packing->weights)
        return refuse_for_memory(packing->builder);
    for (uint32_t i = 0; i < packing->bundle_count && !builder_is_abandoned(packing->builder); i++)
        fill_bundle(packing, packing->bundles[i]);
    return check_wanted(packing->builder);
}

static struct integrate plan_in_host_memory(const struct packing *packing)
{
    return (struct integrate){
        .tasks = packing->tasks,
        .bundles = packing->bundles,
        .cells = packing->cells,
        .weights = packing->weights,
        .targets = packing->targets,
        .bin_starts = packing->bin_starts,
        .task_count = packing->task_count,
        .segment_count = packing->segment_count,
        .bins = packing->terms->bins,
        .long_bin_count = packing->long_bin_count,
        .width_bits = packing->terms->width_bits,
        .weight_form = packing->terms->weight_form,
    };
}

static int find_divisors(struct packing *packing)
{
    const struct integrate plan = plan_in_host_memory(packing);
    double *partials = zeroed(plan.segment_count, sizeof *partials);
    packing->divisors = partials ? zeroed(plan.bins, sizeof *packing->divisors) : NULL;
    if (packing->divisors)
        integrate_weigh_bins(&plan, partials, packing->divisors);
    free(partials);
    return packing->divisors ? GPUIMG_OK : refuse_for_memory(packing->builder);
}

/* An array as a constant of the back end; or NULL if it is empty, or after any failure. */
static const void *stored(struct builder *builder, const void *data, uint64_t count, size_t size,
                          int *status)
{
    if (*status || !data || !count || !size)
        return NULL;
    const void *constant = builder_copy(builder, data, count * size);
    *status = constant ? GPUIMG_OK : builder_error(builder)->code;
    return constant;
}

static int store(const struct packing *from, struct integrate *plan)
{
    struct builder *builder = from->builder;
    int status = GPUIMG_OK;
    *plan = plan_in_host_memory(from);
#define STORE(array, count) \
    plan->array = stored(builder, from->array, count, sizeof *from->array, &status)
    STORE(tasks, from->task_count);
    STORE(bundles, from->bundle_count);
    STORE(cells, from->padded_terms);
    STORE(targets, from->segment_count);
    STORE(bin_starts, plan->bins + 1);
    STORE(long_bins, from->long_bin_count);
    STORE(divisors, plan->bins);
#undef STORE
    plan->weights = stored(builder, from->weights, from->padded_terms,
                           weight_bytes(plan->weight_form), &status);
    return status;
}

int terms_pack(struct builder *builder, const struct sorted_terms *terms, bool with_divisors,
               struct integrate *plan, int64_t *padded_terms)
{
    struct packing packing = {.builder = builder, .terms = terms};
    int status = lay_out(&packing);
    if (!status)
        status = fill(&packing);
    if (!status && with_divisors)
        status = find_divisors(&packing);
    if (!status)
        status = store(&packing, plan);
    *padded_terms = packing.padded_terms;
    free(packing.segments);
    free(packing.tasks);
    free(packing.bundles);
    free(packing.cells);
    free(packing.weights);
    free(packing.targets);
    free(packing.bin_starts);
    free(packing.long_bins);
    free(packing.divisors);
    return status;
}
