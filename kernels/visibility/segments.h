/*
 * The sweep for a map of wall segments.
 *
 * Slopes are in fixed point, yet exact. A wall crosses a row at a slope whose denominator is its
 * rise, below 2^32, times a distance, below 2^12. That is either the slope of a point of the map or
 * over 2^-56 from it, which is 16 units. Shadows are widened by less, so they meet wherever the
 * true ones do, and cover no point that the true ones leave.
 */
#ifndef KERNELS_VISIBILITY_SEGMENTS_H
#define KERNELS_VISIBILITY_SEGMENTS_H

#include "kernels/visibility/walls.h"
#include "proto/ops/visibility.h"

#define SEGMENT_SLOPE_BITS 60
#define SEGMENT_SLOPE_ONE (1LL << SEGMENT_SLOPE_BITS)
#define SHADOW_MARGIN 4
#define SEGMENT_STACK 64

/* The slopes from `low` to `high` are clear of the walls before `entry` on the way to this row. */
struct segment_span {
    int64_t low, high;
    int32_t distance;
    uint32_t entry;
};

struct segment_viewer {
    const struct wall *walls;
    struct cells cells;
    struct cone cone;
    int32_t columns, rows;
};

SHARED_FN struct segment_viewer segment_viewer_of(const struct map *map, struct cone cone)
{
    const struct orientation *side = &map->plan->orientations[cone.transposed];
    const struct segment_viewer viewer = {map_walls(map), cells_of(map, cone.transposed), cone,
                                          side->columns, side->rows};
    return viewer;
}

/* The diagonals belong to the cones that look up and down. */
SHARED_FN struct segment_span segment_first_span(struct cone cone)
{
    const int64_t edge = SEGMENT_SLOPE_ONE + (cone.transposed ? -1 : 1);
    const struct segment_span span = {-edge, edge, 1, 0};
    return span;
}

/* The column at or left of where a slope crosses the row at this distance. */
SHARED_FN int32_t segment_column_at(const struct segment_viewer *viewer, int64_t slope,
                                    int32_t distance)
{
    const int64_t carry = (int64_t)((uint64_t)(uint32_t)slope * (uint32_t)distance >> 32);
    const int64_t upper = (int64_t)(int32_t)(slope >> 32) * distance + carry;
    return viewer->cone.column + (int32_t)(upper >> (SEGMENT_SLOPE_BITS - 32));
}

/*
 * The slope to column `scaled` / `scale` of the row at this distance, off by less than 3 units. It
 * is 2 or -2 well outside the cone, as it is for any point of the viewer's own row.
 */
SHARED_FN int64_t segment_slope(const struct segment_viewer *viewer, int64_t scaled, int64_t scale,
                                int32_t distance)
{
    const int64_t far = 4 * VISIBILITY_MAX_SIDE * scale, under = scale * distance;
    const int64_t over = max64(-far, min64(scaled, far)) - viewer->cone.column * scale;
    if (over >= 2 * under || over <= -2 * under)
        return over > 0 ? 2 * SEGMENT_SLOPE_ONE : -2 * SEGMENT_SLOPE_ONE;
    /* Both integers fit a double. The quotient's remainder gives the bits that it lacks. */
    const double inverse = 1 / (double)under, quotient = (double)over * inverse;
    const double correction = fma(-quotient, (double)under, (double)over) * inverse;
    return (int64_t)(quotient * SEGMENT_SLOPE_ONE) + (int64_t)(correction * SEGMENT_SLOPE_ONE);
}

struct shadow {
    int64_t low, high;
};

/*
 * The slopes that a wall blocks after the row before `distance`, up to and including that row.
 * Walls end on rows, so one that misses this row casts none.
 */
SHARED_FN bool segment_shadow(const struct segment_viewer *viewer, const struct wall *wall,
                              int32_t distance, struct shadow *shadow)
{
    const int32_t row = viewer->cone.row + distance * viewer->cone.direction;
    if (row < wall->y1 || row > wall->y2)
        return false;
    const int32_t before = row - viewer->cone.direction;
    const int32_t back = before >= wall->y1 && before <= wall->y2;
    const bool level = wall->y1 == wall->y2;
    const int64_t scale = level ? 1 : wall_rise(wall);
    const int64_t a =
        segment_slope(viewer, level ? wall->x1 : wall_crossing(wall, row), scale, distance);
    const int64_t b =
        segment_slope(viewer, level ? wall->x2 : wall_crossing(wall, back ? before : row), scale,
                      distance - back);
    shadow->low = min64(a, b) - SHADOW_MARGIN;
    shadow->high = max64(a, b) + SHADOW_MARGIN;
    return true;
}

/* Takes a shadow out of the span. */
SHARED_FN enum outcome segment_cut(struct segment_span *span, struct segment_span *kept,
                                   struct shadow shadow)
{
    struct segment_span left = *span, right = *span;
    left.high = min64(left.high, shadow.low);
    right.low = max64(right.low, shadow.high);
    const bool has_left = left.low <= left.high, has_right = right.low <= right.high;
    if (!has_left || !has_right) {
        *span = has_left ? left : right;
        return has_left || has_right ? SPAN_GOES_ON : SPAN_ENDED;
    }
    const bool left_first = left.high - left.low <= right.high - right.low;
    *span = left_first ? left : right;
    *kept = left_first ? right : left;
    return SPAN_SPLIT;
}

/* Takes the span past the next wall in its cells, or on to the next row. */
SHARED_FN enum outcome segment_step(const struct segment_viewer *viewer, struct segment_span *span,
                                    struct segment_span *kept, uint32_t *count)
{
    const int32_t d = span->distance, row = viewer->cone.row + d * viewer->cone.direction;
    /* No point lies exactly on an end of the span, so it holds columns `low` + 1 to `high`. */
    const int32_t low = segment_column_at(viewer, span->low, d);
    const int32_t high = min32(segment_column_at(viewer, span->high, d), viewer->columns - 1);
    if (row < 0 || row >= viewer->rows || low >= viewer->columns - 1 || high < 0)
        return SPAN_ENDED;

    const struct cells *cells = &viewer->cells;
    const int32_t first = max32(min32(low, segment_column_at(viewer, span->low, d - 1)), 0);
    const int32_t last =
        min32(max32(high, segment_column_at(viewer, span->high, d - 1)), viewer->columns - 1);
    const int32_t band = min32(row, row - viewer->cone.direction) >> cells->shift;
    const uint32_t *starts = cells->starts + band * cells->band_starts;
    const uint32_t entry = (uint32_t)max64(span->entry, starts[first >> cells->shift]);
    if (entry >= starts[(last >> cells->shift) + 1]) {
        *count += high - max32(low, -1);
        span->distance++;
        span->entry = 0;
        return SPAN_GOES_ON;
    }
    span->entry = entry + 1;
    const struct wall wall =
        wall_oriented(viewer->walls[cells->entries[entry]], viewer->cone.transposed);
    struct shadow shadow;
    return segment_shadow(viewer, &wall, d, &shadow) ? segment_cut(span, kept, shadow)
                                                     : SPAN_GOES_ON;
}

#endif
