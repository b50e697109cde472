/*
 * The stage that counts what each point of a map sees, and what its two kinds of map share.
 *
 * Each viewer looks into four cones: down, up, right and left. A sweep goes through a cone row by
 * row with a span of slopes that is still clear. Walls trim the span or split it, and the points of
 * a row that lie in it are counted by subtraction, without being visited. Two of the cones sweep
 * the transposed map, so "row" and "column" are meant as the cone sees them.
 */
#ifndef KERNELS_VISIBILITY_VISIBILITY_H
#define KERNELS_VISIBILITY_VISIBILITY_H

#include "kernels/sample.h"

#define CONES 4
#define ORIENTATIONS 2

/*
 * On the GPU, workers take cones from a queue. After PASS_STEPS steps each saves its sweep, once
 * that has at most SAVED_SPANS spans kept for later, and carries on when the pass is repeated.
 * The queue starts the scratch memory. The CPU keeps its own progress there instead.
 */
#define WORKER_BLOCK 128
#define PASS_STEPS 4096
#define SAVED_SPANS 6
#define QUEUE_BYTES 2048
#define SAVED_WORKER_BYTES(span_bytes) (16 + (SAVED_SPANS + 1) * (span_bytes))

/* The grid of cells, or of mask words, of one orientation. Offsets are into a frame's scratch. */
struct orientation {
    int32_t columns, rows; /* in points */
    uint32_t cells_offset, entries_offset;
};

struct visibility {
    struct orientation orientations[ORIENTATIONS]; /* as given, and transposed */
    bool fraction;
    int64_t passes;               /* 1, or 2: counting, which repeats until done, and dividing */
    bool saves_workers;           /* if not, the GPU counts in one go */
    uint64_t frame_scratch_bytes; /* a frame's scratch starts with its `struct map_totals` */
    uint64_t worker_bytes; /* the queue and the saved workers, which come before the frames */
    int32_t workers;

    double open;
    const int64_t *reciprocals; /* [d] is 2^62 / (2d - 1) */

    int32_t walls; /* 0 for a mask */
    int32_t finest_shift;
    uint32_t walls_offset, spare_entries;
};

struct map_totals {
    unsigned long long wall_length;
    uint32_t open_points;
    uint32_t entries[ORIENTATIONS];
};

/* One frame of a run. Its output holds u32 counts until the last pass. */
struct map {
    const struct visibility *plan;
    const struct stage_io *io;
    int64_t frame;
    uint8_t *scratch;
};

SHARED_FN struct map map_of(const struct visibility *plan, const struct stage_io *io, int64_t frame)
{
    const struct map map = {plan, io, frame,
                            (uint8_t *)io->scratch + plan->worker_bytes +
                                frame * plan->frame_scratch_bytes};
    return map;
}

SHARED_FN struct map_totals *map_totals(const struct map *map)
{
    return (struct map_totals *)map->scratch;
}

/*
 * A viewer's count, which is 0 on a wall and otherwise at least 1. A client may rewrite it, so it
 * decides only whether a cone is begun: a sweep stays in bounds from any point, even on a wall.
 */
SHARED_FN uint32_t *map_count(const struct map *map, int32_t x, int32_t y)
{
    return (uint32_t *)view_row(&map->io->out, map->frame, y) + x;
}

/* Adds to a number that other GPU threads add to as well, and returns what it was. */
SHARED_FN uint32_t shared_add(uint32_t *number, uint32_t amount)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(number, amount);
#else
    return (*number += amount) - amount;
#endif
}

SHARED_FN int32_t min32(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

SHARED_FN int32_t max32(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

/* A viewer's cone, in the coordinates of its orientation. */
struct cone {
    int32_t transposed, column, row, direction;
};

SHARED_FN struct cone cone_of(int32_t x, int32_t y, int number)
{
    const int32_t transposed = number / 2;
    const struct cone cone = {transposed, transposed ? y : x, transposed ? x : y,
                              number % 2 ? -1 : 1};
    return cone;
}

/*
 * What a step did with a span. After a split the sweep goes on with the narrower part and keeps the
 * wider for later. Each kept span thus halves the width, and the bits of a slope bound their
 * number.
 */
enum outcome { SPAN_GOES_ON, SPAN_SPLIT, SPAN_ENDED };

LAUNCHER void visibility_cpu(const void *params, const struct stage_io *io);
LAUNCHER void visibility_cuda(const void *params, const struct stage_io *io, void *stream);

#endif
