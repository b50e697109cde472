/*
 * Files a list of walls into square cells, so that a sweep meets only the walls near it. A row of
 * cells is a band. Its entries are contiguous, so those of any run of cells are one range.
 */
#ifndef KERNELS_VISIBILITY_WALLS_H
#define KERNELS_VISIBILITY_WALLS_H

#include <stdalign.h>

#include "kernels/visibility/visibility.h"

/*
 * A wall of length L, as walls_copy() measures it, takes at most this many entries plus L over the
 * cell's side. Cells grow until the second part fits, so no list of walls can run out of room.
 */
#define ENTRIES_PER_WALL 4
#define COARSEST_SHIFT 12 /* one cell holds the largest map */

struct wall {
    alignas(16) int32_t x1;
    int32_t y1, x2, y2;
};

/* The cells of one orientation. A band has one more start than cells, which is its end. */
struct cells {
    uint32_t *starts, *entries;
    int32_t shift, band_starts, bands;
};

SHARED_FN struct wall *map_walls(const struct map *map)
{
    return (struct wall *)(map->scratch + map->plan->walls_offset);
}

SHARED_FN int32_t cells_across(int32_t points, int32_t shift)
{
    return ((points - 1) >> shift) + 1;
}

SHARED_FN struct cells cells_of(const struct map *map, int transposed)
{
    const struct orientation *side = &map->plan->orientations[transposed];
    const uint64_t length = map_totals(map)->wall_length;
    struct cells cells;
    cells.starts = (uint32_t *)(map->scratch + side->cells_offset);
    cells.entries = (uint32_t *)(map->scratch + side->entries_offset);
    cells.shift = map->plan->finest_shift;
    while (cells.shift < COARSEST_SHIFT && length >> cells.shift > map->plan->spare_entries)
        cells.shift++;
    cells.band_starts = cells_across(side->columns, cells.shift) + 1;
    cells.bands = cells_across(side->rows, cells.shift);
    return cells;
}

/* The wall as an orientation sees it, from top to bottom; or if level, from left to right. */
SHARED_FN struct wall wall_oriented(struct wall given, int transposed)
{
    const struct wall swapped = {given.y1, given.x1, given.y2, given.x2};
    const struct wall wall = transposed ? swapped : given;
    const struct wall reversed = {wall.x2, wall.y2, wall.x1, wall.y1};
    return wall.y1 > wall.y2 || (wall.y1 == wall.y2 && wall.x1 > wall.x2) ? reversed : wall;
}

SHARED_FN int64_t wall_rise(const struct wall *wall)
{
    return (int64_t)wall->y2 - wall->y1;
}

/*
 * Where an oriented wall crosses one of its rows, times its rise. The products may wrap around, but
 * their sum fits.
 */
SHARED_FN int64_t wall_crossing(const struct wall *wall, int32_t row)
{
    const uint64_t run = (int64_t)wall->x2 - wall->x1, down = (int64_t)row - wall->y1;
    return (int64_t)((uint64_t)(int64_t)wall->x1 * (uint64_t)wall_rise(wall) + down * run);
}

/* The column at or left of that crossing; or for a level wall, the end asked for. */
SHARED_FN int32_t wall_column(const struct wall *wall, int32_t row, bool second_end)
{
    if (wall->y1 == wall->y2)
        return second_end ? wall->x2 : wall->x1;
    const int64_t crossing = wall_crossing(wall, row), rise = wall_rise(wall);
    return (int32_t)(crossing / rise - (crossing % rise < 0));
}

SHARED_FN int32_t extent_within(int32_t a, int32_t b, int32_t points)
{
    const int64_t extent = min64(max32(a, b), points - 1) - max64(min32(a, b), 0);
    return (int32_t)max64(extent, 0);
}

/* The client can change its frame at any time, so everything else works from this one copy. */
SHARED_FN void walls_copy(const struct map *map, int32_t index)
{
    const volatile int32_t *row = (const int32_t *)view_row(&map->io->in, map->frame, index);
    const struct wall wall = {row[0], row[1], row[2], row[3]};
    map_walls(map)[index] = wall;

    /* The length counts twice, since a level wall on the edge between two bands is in both. */
    const struct orientation *side = &map->plan->orientations[0];
    const int32_t across = extent_within(wall.x1, wall.x2, side->columns);
    const int32_t down = extent_within(wall.y1, wall.y2, side->rows);
    const uint32_t length = 2 * max32(across, down);
#ifdef __CUDA_ARCH__
    atomicAdd(&map_totals(map)->wall_length, length);
#else
    map_totals(map)->wall_length += length;
#endif
}

/* Zeroes the counts of the points on a wall. */
SHARED_FN void walls_mark(const struct map *map, int32_t index)
{
    const struct orientation *side = &map->plan->orientations[0];
    const struct wall wall = wall_oriented(map_walls(map)[index], false);
    for (int32_t y = max32(wall.y1, 0); y <= min32(wall.y2, side->rows - 1); y++) {
        if (wall.y1 != wall.y2 && wall_crossing(&wall, y) % wall_rise(&wall) != 0)
            continue;
        const int32_t last = min32(wall_column(&wall, y, true), side->columns - 1);
        for (int32_t x = max32(wall_column(&wall, y, false), 0); x <= last; x++)
            *map_count(map, x, y) = 0;
    }
}

/*
 * Visits the cells that a wall touches; a band includes the rows on both its edges. The first visit
 * counts. Once the counts have become the cells' ends, the second fills each cell from there back.
 */
SHARED_FN void walls_visit(const struct map *map, int transposed, int32_t index, bool fill)
{
    const struct orientation *side = &map->plan->orientations[transposed];
    const struct wall wall = wall_oriented(map_walls(map)[index], transposed);
    const struct cells cells = cells_of(map, transposed);
    const int32_t top = max32(wall.y1, 0), bottom = min32(wall.y2, side->rows - 1);
    if (top > bottom)
        return;
    for (int32_t band = max32(top - 1, 0) >> cells.shift; band <= bottom >> cells.shift; band++) {
        const int32_t a = wall_column(&wall, max32(band << cells.shift, top), false);
        const int32_t b = wall_column(&wall, min32((band + 1) << cells.shift, bottom), true);
        const int32_t left = max32(min32(a, b), 0), right = min32(max32(a, b), side->columns - 1);
        uint32_t *starts = cells.starts + band * cells.band_starts;
        for (int32_t cell = left >> cells.shift; left <= right && cell <= right >> cells.shift;
             cell++) {
            if (fill)
                cells.entries[shared_add(&starts[cell], UINT32_MAX) - 1] = index;
            else
                shared_add(&starts[cell], 1);
        }
    }
}

/* Gives a band its share of the entries, and turns its cells' counts into their ends. */
SHARED_FN void walls_place_band(const struct map *map, int transposed, int32_t band)
{
    const struct cells cells = cells_of(map, transposed);
    if (band >= cells.bands)
        return;
    uint32_t *starts = cells.starts + band * cells.band_starts, total = 0;
    for (int32_t cell = 0; cell < cells.band_starts; cell++)
        total += starts[cell];
    uint32_t end = shared_add(&map_totals(map)->entries[transposed], total);
    for (int32_t cell = 0; cell < cells.band_starts; cell++)
        starts[cell] = end += starts[cell];
}

#endif
