/*
 * The tables and the sweep for a map of pixels.
 *
 * Slopes are in fixed point, yet exact. Every slope that matters is a fraction whose denominator is
 * at most 2 * VISIBILITY_MAX_SIDE + 1, so two that differ are 15 units or more apart. A span's ends
 * lie at most 3 units inside the open interval that it stands for, so every comparison with such a
 * fraction comes out as it would with the true ends.
 */
#ifndef KERNELS_VISIBILITY_MASK_H
#define KERNELS_VISIBILITY_MASK_H

#include <stdalign.h>

#include "kernels/visibility/visibility.h"

#define MASK_SLOPE_BITS 30
#define MASK_STACK 32
#define WORD_COLUMNS 32
#define NO_COLUMN INT16_MAX

/*
 * The tables have a rim of wall around the map, so their rows and columns count from 1, and a sweep
 * needs no other test to end. Words lie column by column: a sweep stays in one cache line for long.
 */
struct mask_word {
    alignas(8) uint32_t walls;     /* the first column is the top bit */
    uint16_t next_wall, next_open; /* the first such column in a later word, or NO_COLUMN */
};

SHARED_FN int32_t mask_rows(const struct orientation *side)
{
    return side->rows + 2;
}

SHARED_FN int32_t mask_row_words(const struct orientation *side)
{
    return (int32_t)ceil_div(side->columns + 2, WORD_COLUMNS);
}

SHARED_FN struct mask_word *mask_words(const struct map *map, int transposed)
{
    return (struct mask_word *)(map->scratch + map->plan->orientations[transposed].cells_offset);
}

SHARED_FN int32_t leading_zeros(uint32_t bits)
{
#ifdef __CUDA_ARCH__
    return __clz(bits);
#else
    return __builtin_clz(bits);
#endif
}

SHARED_FN void mask_pack_word(const struct map *map, int transposed, int32_t index)
{
    const struct orientation *side = &map->plan->orientations[transposed];
    const struct view *in = &map->io->in;
    const int32_t row = index % mask_rows(side) - 1;
    const int32_t first = index / mask_rows(side) * WORD_COLUMNS - 1;
    struct mask_word word = {0, NO_COLUMN, NO_COLUMN};
    for (int32_t column = first; column < first + WORD_COLUMNS; column++) {
        const bool open = row >= 0 && row < side->rows && column >= 0 && column < side->columns &&
                          sample_load(in->type, view_row(in, map->frame, transposed ? column : row),
                                      transposed ? row : column) >= map->plan->open;
        word.walls = word.walls << 1 | !open;
    }
    mask_words(map, transposed)[index] = word;
}

/* Tells each word of a row where the next wall and the next open pixel lie. */
SHARED_FN void mask_index_row(const struct map *map, int transposed, int32_t row)
{
    const struct orientation *side = &map->plan->orientations[transposed];
    uint16_t next_wall = NO_COLUMN, next_open = NO_COLUMN;
    for (int32_t i = mask_row_words(side) - 1; i >= 0; i--) {
        struct mask_word *word = &mask_words(map, transposed)[i * mask_rows(side) + row];
        const uint32_t walls = word->walls;
        word->next_wall = next_wall;
        word->next_open = next_open;
        if (walls)
            next_wall = i * WORD_COLUMNS + leading_zeros(walls);
        if (~walls)
            next_open = i * WORD_COLUMNS + leading_zeros(~walls);
    }
}

/* For a point of the map or of its rim. */
SHARED_FN bool mask_is_open(const struct map *map, int32_t x, int32_t y)
{
    const uint32_t column = x + 1, rows = mask_rows(&map->plan->orientations[0]);
    const uint32_t walls = mask_words(map, 0)[column / WORD_COLUMNS * rows + y + 1].walls;
    return !(walls << column % WORD_COLUMNS >> (WORD_COLUMNS - 1));
}

/*
 * Counts along one of the 2 * (width + height - 1) diagonals, which the cones leave out. A diagonal
 * step passes through a corner, so it needs all four pixels there open.
 */
SHARED_FN void mask_count_diagonal(const struct map *map, int32_t diagonal)
{
    const int32_t width = map->plan->orientations[0].columns;
    const int32_t height = map->plan->orientations[0].rows;
    const int32_t step = diagonal % 2 ? -1 : 1, skew = diagonal / 2 - (height - 1);
    const int32_t x_at_top = step > 0 ? skew : width - 1 - skew;
    const int32_t end = min32(height, width - skew);
    int32_t start = max32(0, -skew);
    for (int32_t y = start; y < end; y++) {
        const int32_t x = x_at_top + step * y;
        if ((int)mask_is_open(map, x, y) & (int)mask_is_open(map, x + step, y) &
            (int)mask_is_open(map, x, y + 1) & (int)mask_is_open(map, x + step, y + 1))
            continue;
        for (int32_t member = start; member <= y && y > start; member++)
            shared_add(map_count(map, x_at_top + step * member, member), y - start);
        start = y + 1;
    }
}

/* The slopes from `low` to `high` are clear up to, but not into, the row at this distance. */
struct mask_span {
    int32_t low, high, distance;
};

struct mask_viewer {
    const struct mask_word *words; /* of the viewer's row */
    const int64_t *reciprocals;
    int32_t column, direction, rows;
};

SHARED_FN struct mask_viewer mask_viewer_of(const struct map *map, struct cone cone)
{
    const struct mask_viewer viewer = {mask_words(map, cone.transposed) + cone.row + 1,
                                       map->plan->reciprocals, cone.column + 1, cone.direction,
                                       mask_rows(&map->plan->orientations[cone.transposed])};
    return viewer;
}

SHARED_FN struct mask_span mask_first_span(void)
{
    const struct mask_span span = {-(1 << MASK_SLOPE_BITS) + 1, (1 << MASK_SLOPE_BITS) - 1, 1};
    return span;
}

/* The pixel that a slope passes through at a distance of so many half rows. */
SHARED_FN int32_t mask_column_at(const struct mask_viewer *viewer, int32_t slope, int32_t halves)
{
    return viewer->column + (int32_t)(((int64_t)slope * (2 * halves) + (1LL << 31)) >> 32);
}

/* The first column from `column` on that is a wall, or that is open. */
SHARED_FN int32_t mask_find(const struct mask_viewer *viewer, int32_t distance, uint32_t column,
                            bool wall)
{
    const struct mask_word word =
        viewer
            ->words[(int32_t)(column / WORD_COLUMNS) * viewer->rows + distance * viewer->direction];
    const uint32_t ahead = (wall ? word.walls : ~word.walls) << column % WORD_COLUMNS;
    return ahead ? (int32_t)column + leading_zeros(ahead) : wall ? word.next_wall : word.next_open;
}

/*
 * The least or the greatest slope that touches a pixel's left side, less than 2 units too low and
 * less than 1 too high.
 */
SHARED_FN int32_t mask_side_slope(const struct mask_viewer *viewer, int32_t distance,
                                  int32_t column, bool least)
{
    const int32_t halves = 2 * (column - viewer->column) - 1;
    const bool far_corner = (halves > 0) == least;
    return (int32_t)(halves * viewer->reciprocals[distance + far_corner] >> 32);
}

/* Takes the span past its first run of walls in the row, or on to the next row. */
SHARED_FN enum outcome mask_step(const struct mask_viewer *viewer, struct mask_span *span,
                                 struct mask_span *kept, uint32_t *count)
{
    const int32_t d = span->distance;
    const int32_t first = mask_column_at(viewer, span->low, span->low < 0 ? 2 * d + 1 : 2 * d - 1);
    const int32_t last = mask_column_at(viewer, span->high, span->high < 0 ? 2 * d - 1 : 2 * d + 1);
    const int32_t wall = mask_find(viewer, d, first, true);
    struct mask_span left = {span->low, span->high, d + 1}, right = {INT32_MAX, span->high, d};
    if (wall <= last) {
        const int32_t open = mask_find(viewer, d, wall, false);
        left.high = wall > first ? mask_side_slope(viewer, d, wall, true) - 1 : INT32_MIN;
        if (open <= last)
            right.low = mask_side_slope(viewer, d, open, false) + 2;
    }

    const bool has_left = left.low <= left.high, has_right = right.low <= right.high;
    if (has_left)
        *count += (int32_t)((int64_t)left.high * (4 * d) >> 32) -
                  (int32_t)((int64_t)left.low * (4 * d) >> 32);
    if (!has_left || !has_right) {
        *span = has_left ? left : right;
        return has_left || has_right ? SPAN_GOES_ON : SPAN_ENDED;
    }
    const bool left_first = left.high - left.low <= right.high - right.low;
    *span = left_first ? left : right;
    *kept = left_first ? right : left;
    return SPAN_SPLIT;
}

#endif
