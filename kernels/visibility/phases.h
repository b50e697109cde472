/* The work before and after the sweep. It comes in phases, each of items that run in any order. */
#ifndef KERNELS_VISIBILITY_PHASES_H
#define KERNELS_VISIBILITY_PHASES_H

#include <string.h>

#include "kernels/visibility/mask.h"
#include "kernels/visibility/walls.h"

/* The points that one item adds to the map's total. */
#define TALLY_POINTS 32

/* In the order in which they run. A kind of map has no items in the other kind's phases. */
enum phase {
    PHASE_CLEAR_TOTALS,
    PHASE_PACK_WORDS,
    PHASE_INDEX_ROWS,
    PHASE_START_COUNTS,
    PHASE_COUNT_DIAGONALS,
    PHASE_COPY_WALLS,
    PHASE_MARK_WALLS,
    PHASE_CLEAR_CELLS,
    PHASE_COUNT_ENTRIES,
    PHASE_PLACE_BANDS,
    PHASE_FILL_ENTRIES,
    PHASE_TALLY_OPEN,
    PHASE_DIVIDE, /* the only one after the sweep */
};

SHARED_FN int32_t most_cell_starts(const struct visibility *plan, const struct orientation *side)
{
    return (cells_across(side->columns, plan->finest_shift) + 1) *
           cells_across(side->rows, plan->finest_shift);
}

/* The number of a phase's items for one orientation of one frame. */
SHARED_FN int32_t phase_items(const struct visibility *plan, int phase, int transposed)
{
    const struct orientation *side = &plan->orientations[transposed];
    const int32_t points = side->columns * side->rows;
    const bool mask = !plan->walls, once = !transposed;
    switch (phase) {
    case PHASE_CLEAR_TOTALS:
        return once;
    case PHASE_PACK_WORDS:
        return mask ? mask_rows(side) * mask_row_words(side) : 0;
    case PHASE_INDEX_ROWS:
        return mask ? mask_rows(side) : 0;
    case PHASE_START_COUNTS:
        return once ? points : 0;
    case PHASE_COUNT_DIAGONALS:
        return mask && once ? 2 * (side->columns + side->rows - 1) : 0;
    case PHASE_COPY_WALLS:
    case PHASE_MARK_WALLS:
        return once ? plan->walls : 0;
    case PHASE_CLEAR_CELLS:
        return mask ? 0 : most_cell_starts(plan, side);
    case PHASE_COUNT_ENTRIES:
    case PHASE_FILL_ENTRIES:
        return plan->walls;
    case PHASE_PLACE_BANDS:
        return mask ? 0 : cells_across(side->rows, plan->finest_shift);
    case PHASE_TALLY_OPEN:
        return plan->fraction && once ? side->columns * (int32_t)ceil_div(side->rows, TALLY_POINTS)
                                      : 0;
    default:
        return plan->fraction && once ? points : 0;
    }
}

SHARED_FN void tally_open(const struct map *map, int32_t x, int32_t top)
{
    uint32_t open = 0;
    for (int32_t y = top; y < min32(top + TALLY_POINTS, map->plan->orientations[0].rows); y++)
        open += *map_count(map, x, y) != 0;
    shared_add(&map_totals(map)->open_points, open);
}

/* No count is over 2^24, so the division is the only rounding. */
SHARED_FN void divide_count(const struct map *map, uint32_t *count)
{
    const float fraction = *count ? (float)*count / (float)map_totals(map)->open_points : 0;
    memcpy(count, &fraction, sizeof fraction);
}

SHARED_FN void phase_run_item(const struct map *map, int phase, int transposed, int32_t item)
{
    const int32_t width = map->plan->orientations[0].columns, x = item % width, y = item / width;
    switch (phase) {
    case PHASE_CLEAR_TOTALS:
        memset(map_totals(map), 0, sizeof(struct map_totals));
        break;
    case PHASE_PACK_WORDS:
        mask_pack_word(map, transposed, item);
        break;
    case PHASE_INDEX_ROWS:
        mask_index_row(map, transposed, item);
        break;
    case PHASE_START_COUNTS:
        *map_count(map, x, y) = map->plan->walls || mask_is_open(map, x, y);
        break;
    case PHASE_COUNT_DIAGONALS:
        mask_count_diagonal(map, item);
        break;
    case PHASE_COPY_WALLS:
        walls_copy(map, item);
        break;
    case PHASE_MARK_WALLS:
        walls_mark(map, item);
        break;
    case PHASE_CLEAR_CELLS:
        cells_of(map, transposed).starts[item] = 0;
        break;
    case PHASE_COUNT_ENTRIES:
    case PHASE_FILL_ENTRIES:
        walls_visit(map, transposed, item, phase == PHASE_FILL_ENTRIES);
        break;
    case PHASE_PLACE_BANDS:
        walls_place_band(map, transposed, item);
        break;
    case PHASE_TALLY_OPEN:
        tally_open(map, x, y * TALLY_POINTS);
        break;
    default:
        divide_count(map, map_count(map, x, y));
    }
}

#endif
