/* Binds rows of values into copies of a plan's params. */
#include "daemon/plan/bound.h"

#include <inttypes.h>
#include <string.h>

#include "proto/divisor.h"

/* A stage that varies may take a launch for each frame, and the engine does nothing meanwhile. */
#define MAX_PART_LAUNCHES 256

static int64_t group_before(const struct graph *graph, const struct node *node)
{
    return graph->arrays[node->sources[0]].group;
}

/* The room for `count` params, which leaves the next node's aligned. */
static int64_t params_room(const struct node *node, int64_t count)
{
    return round_up(count * (int64_t)node->stage.params_size, alignof(max_align_t));
}

/* A variable has one row for as many frames as make one frame at each place where it is used. */
static void find_groups(struct plan *plan)
{
    const struct graph *graph = &plan->graph;
    for (uint32_t i = 0; i < plan->bindings.variable_count; i++) {
        uint64_t group = 1;
        for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count;
             node++)
            if (group && node->variables >> i & 1)
                group = common_multiple(group, group_before(graph, node));
        plan->variable_groups[i] = group;
    }
}

int bound_measure(struct plan *plan, struct error *error)
{
    const struct graph *graph = &plan->graph;
    if (!plan->bindings.variable_count)
        return GPUIMG_OK;
    find_groups(plan);
    int64_t launches = 0, bytes = 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        launches += node->variables != 0;
        bytes += node->variables ? params_room(node, 1) : 0;
    }
    const int64_t multiple = (int64_t)plan->summary.frame_multiple;
    const int64_t fitting =
        min64(BOUND_NUMBERS / plan->bindings.row_width, BOUND_PARAMS_BYTES / max64(bytes, 1));
    if (fitting < multiple)
        return fail(error, GPUIMG_ERR_LIMIT,
                    "the chain takes frames in groups of %" PRId64
                    ", but with its $names a group is limited to %" PRId64,
                    multiple, fitting);
    const int64_t quick = min64(fitting, MAX_PART_LAUNCHES / max64(launches, 1));
    plan->most_rows = max64(quick / multiple, 1) * multiple;
    return GPUIMG_OK;
}

/* Binds rows from the first on, until one fails or `*end` is reached. A failure moves `*end`. */
static void bind_node(const struct plan *plan, const struct node *node, const double *rows,
                      int64_t *end, struct bound *bound, struct error *error)
{
    const int64_t group = group_before(&plan->graph, node), step = group ? group : *end;
    const size_t size = node->stage.params_size;
    bool all_alike = true;
    bound->count = 0;
    for (int64_t row = 0; row < *end; row += step) {
        uint8_t *params = memcpy(bound->params + bound->count++ * size, node->stage.params, size);
        if (bindings_apply(&plan->bindings, node->stage.params,
                           rows + row * plan->bindings.row_width, params, error))
            *end = row;
        all_alike = all_alike && memcmp(params, bound->params, size) == 0;
    }
    /* Frames that have the same params share a launch, and much of its work. */
    if (all_alike)
        bound->count = 1;
}

int bound_fill(struct bound_part *bound, const struct plan *plan, int64_t count,
               int64_t *failed_row, struct error *error)
{
    uint8_t *next = bound->params;
    *failed_row = count;
    for (int i = 0; i < plan->graph.node_count; i++) {
        const struct node *node = &plan->graph.nodes[i];
        if (!node->variables)
            continue;
        bound->nodes[i].params = next;
        bind_node(plan, node, bound->rows, failed_row, &bound->nodes[i], error);
        next += params_room(node, count);
    }
    return *failed_row < count ? error->code : GPUIMG_OK;
}
