/*
 * Counts what each point sees on the CPU. How long that takes depends on the map, so the first pass
 * watches the clock, stops wherever it is, and carries on from there when it is repeated.
 */
#include "kernels/visibility/phases.h"
#include "kernels/visibility/segments.h"
#include "proto/clock.h"

#define PASS_NS (50 * NS_PER_MS)

/* The steps, or the phases' items, between two looks at the clock. */
#define STEPS_PER_LOOK 1024

/* Lies in the scratch memory between passes. All zero is the start. */
struct progress {
    int64_t frame;
    int32_t phase; /* PHASE_DIVIDE while it sweeps */
    int32_t transposed;
    int32_t item; /* of the phase; or of the cones, by viewer */

    /* The cone that it is in, if `spans` is not 0. The last span is the one being swept. */
    int32_t spans;
    union {
        struct mask_span mask[MASK_STACK + 1];
        struct segment_span segment[SEGMENT_STACK + 1];
    } stack;
};

_Static_assert(sizeof(struct progress) <= QUEUE_BYTES, "no room for the CPU's progress");

struct timer {
    uint64_t end;
    uint32_t steps;
};

static bool time_is_up(struct timer *timer)
{
    return ++timer->steps % STEPS_PER_LOOK == 0 && clock_now() > timer->end;
}

/*
 * Defines sweep_KIND(), which adds what a viewer sees in a cone, or returns false if time ran out.
 */
#define DEFINE_SWEEP(kind, first_span)                                                       \
    static bool sweep_##kind(const struct map *map, struct cone cone, struct progress *at,   \
                             struct timer *shared_timer, uint32_t *total)                    \
    {                                                                                        \
        const struct kind##_viewer viewer = kind##_viewer_of(map, cone);                     \
        struct kind##_span *stack = at->stack.kind;                                          \
        int depth = at->spans ? at->spans - 1 : 0;                                           \
        struct kind##_span span = at->spans ? stack[depth] : (first_span);                   \
        struct timer timer = *shared_timer;                                                  \
        uint32_t count = 0;                                                                  \
        while (depth >= 0 && !time_is_up(&timer)) {                                          \
            const enum outcome outcome = kind##_step(&viewer, &span, &stack[depth], &count); \
            if (outcome == SPAN_SPLIT)                                                       \
                depth++;                                                                     \
            else if (outcome == SPAN_ENDED && --depth >= 0)                                  \
                span = stack[depth];                                                         \
        }                                                                                    \
        if (depth >= 0)                                                                      \
            stack[depth] = span;                                                             \
        at->spans = depth + 1;                                                               \
        *shared_timer = timer;                                                               \
        *total += count;                                                                     \
        return depth < 0;                                                                    \
    }

DEFINE_SWEEP(mask, mask_first_span())
DEFINE_SWEEP(segment, segment_first_span(cone))

/* Runs the phases before the sweep. Returns false if time ran out. */
static bool prepare(const struct map *map, struct progress *at, struct timer *timer)
{
    for (; at->phase < PHASE_DIVIDE; at->phase++, at->transposed = 0) {
        for (; at->transposed < ORIENTATIONS; at->transposed++, at->item = 0) {
            const int32_t items = phase_items(map->plan, at->phase, at->transposed);
            for (; at->item < items; at->item++) {
                if (time_is_up(timer))
                    return false;
                phase_run_item(map, at->phase, at->transposed, at->item);
            }
        }
    }
    return true;
}

/* Sweeps every viewer's cones. Returns false if time ran out. */
static bool sweep(const struct map *map, struct progress *at, struct timer *timer)
{
    const int32_t width = map->plan->orientations[0].columns;
    for (; at->item < width * map->plan->orientations[0].rows * CONES; at->item++) {
        const int32_t x = at->item / CONES % width, y = at->item / CONES / width;
        const struct cone cone = cone_of(x, y, at->item % CONES);
        uint32_t *total = map_count(map, x, y);
        /* A cone that was begun must end, even if the client has zeroed its count since. */
        const bool wanted = at->spans || *total;
        if (wanted && !(map->plan->walls ? sweep_segment : sweep_mask)(map, cone, at, timer, total))
            return false;
    }
    return true;
}

static void count(const struct visibility *plan, const struct stage_io *io)
{
    struct progress *at = io->scratch;
    if (!io->repeat)
        *at = (struct progress){0};
    struct timer timer = {.end = plan->passes > 1 ? clock_now() + PASS_NS : UINT64_MAX};
    while (at->frame < io->frames) {
        const struct map map = map_of(plan, io, at->frame);
        if (!prepare(&map, at, &timer) || !sweep(&map, at, &timer)) {
            *io->unfinished = true;
            return;
        }
        at->frame++;
        at->phase = at->item = 0;
    }
}

void visibility_cpu(const void *params, const struct stage_io *io)
{
    const struct visibility *plan = params;
    if (io->pass == 0)
        count(plan, io);
    const int32_t items = io->pass == plan->passes - 1 ? phase_items(plan, PHASE_DIVIDE, false) : 0;
    for (int64_t frame = 0; frame < io->frames; frame++) {
        const struct map map = map_of(plan, io, frame);
        for (int32_t item = 0; item < items; item++)
            phase_run_item(&map, PHASE_DIVIDE, false, item);
    }
}
