/* Takes one point through a program: chooses its path, and makes the moves. */
#ifndef KERNELS_GEO_TRANSFORM_H
#define KERNELS_GEO_TRANSFORM_H

#include "kernels/geo/geodesic.h"
#include "kernels/geo/sphere.h"

/* Like PROJ, try this many candidates on a point before the fallback. */
#define CANDIDATE_TRIES 3
#define NO_AREA (-1)
#define HALF_TURN_DEGREES 180.0

SHARED_FN struct point make_move(const struct move *move, struct point p, double *saved)
{
    const struct ellipsoidal *shape = &move->ellipsoidal;
    const bool inverse = move->inverse;
    switch (move->code) {
    case MOVE_LINEAR:
        return linear_move(&move->linear, p);
    case MOVE_MATRIX:
        return matrix_move(&move->matrix, p);
    case MOVE_SAVE:
        saved[move->stash.slot] = coordinate(p, move->stash.axis);
        return p;
    case MOVE_RESTORE:
        return with_coordinate(p, move->stash.axis, saved[move->stash.slot]);
    case MOVE_MERIDIAN:
        return meridian_move(&move->meridian, inverse, p);
    case MOVE_CARTESIAN:
        return inverse ? cartesian_inverse(shape, p) : cartesian_forward(shape, p);
    case MOVE_LATITUDE:
        return make_point(p.x, p.y + series_at(&move->latitude, p.y), p.z);
    case MOVE_GAUSS:
        return gauss_move(&move->gauss, p);
    case MOVE_ROTATE:
        return rotate_move(&move->matrix, p);
    case MOVE_MERCATOR:
        return mercator_move(&move->mercator, inverse, p);
    case MOVE_SINE:
        return sine_move(inverse, p);
    case MOVE_CONE:
        return inverse ? cone_inverse(&move->cone, p) : cone_forward(&move->cone, p);
    case MOVE_KRUGER:
        return inverse ? kruger_inverse(&move->kruger, p) : kruger_forward(&move->kruger, p);
    case MOVE_THOMAS:
        return inverse ? thomas_inverse(shape, p) : thomas_forward(shape, p);
    case MOVE_CASSINI:
    case MOVE_GUAM:
        return inverse ? cassini_inverse(shape, move->code == MOVE_GUAM, p)
                       : cassini_forward(shape, move->code == MOVE_GUAM, p);
    case MOVE_POLYCONIC:
        return inverse ? polyconic_inverse(shape, p) : polyconic_forward(shape, p);
    case MOVE_URBAN:
        return urban_move(shape, inverse, p);
    case MOVE_GEODESIC:
        return inverse ? geodesic_inverse(shape, p) : geodesic_forward(shape, p);
    }
    return no_point();
}

/* Lowering pairs each restore with an earlier save, so `saved` needs no first value. */
SHARED_FN struct point follow(const struct move *moves, struct path path, struct point p)
{
    double saved[GEO_MAX_SAVED];
    for (int i = 0; i < path.count && point_is_finite(p); i++)
        p = make_move(&moves[path.first + i], p, saved);
    return p;
}

/* The preferred area that holds `place`, leaving out two that have been tried. */
SHARED_FN int choose_area(const struct geo *geo, struct point place, int tried, int tried_before)
{
    const double x = geo->wrap_axis == 1 ? wrap_angle(place.x, HALF_TURN_DEGREES, 0) : place.x;
    const double y = geo->wrap_axis == 2 ? wrap_angle(place.y, HALF_TURN_DEGREES, 0) : place.y;
    int best = NO_AREA;
    for (int i = 0; i < geo->area_count; i++) {
        const struct area *area = &geo->areas[i];
        if (!(x >= area->min_x && x <= area->max_x && y >= area->min_y && y <= area->max_y) ||
            i == tried || i == tried_before)
            continue;
        if (best == NO_AREA || area->displaces[best / GEO_WORD_BITS] >> best % GEO_WORD_BITS & 1)
            best = i;
    }
    return best;
}

/* One loop serves the locator, the candidates and the fallback, so the moves are compiled once. */
SHARED_FN struct point transform_point(const struct geo *geo, struct point p)
{
    if (isnan(p.x) || isnan(p.y) || isnan(p.z))
        return make_point(NAN, NAN, NAN);
    struct point place = p;
    int tried = NO_AREA, tried_before = NO_AREA;
    for (int attempt = geo->locator.count ? -1 : 0;; attempt++) {
        const bool locating = attempt < 0;
        const int area = !locating && attempt < CANDIDATE_TRIES
                             ? choose_area(geo, place, tried, tried_before)
                             : NO_AREA;
        const struct path path = locating          ? geo->locator
                                 : area == NO_AREA ? geo->fallback
                                                   : geo->areas[area].path;
        const struct point result = follow(geo->moves, path, p);
        if (locating)
            place = result;
        else if (point_is_finite(result))
            return result;
        else if (area == NO_AREA)
            return no_point();
        tried_before = tried;
        tried = area;
    }
}

/* Makes row `y` of the output tile, which may be narrower than a point. */
SHARED_FN void transform_row(const struct geo *geo, const struct view *in, const struct view *out,
                             int64_t frame, int64_t y)
{
    const double *from = (const double *)view_row(in, frame, y + out->y0 - in->y0);
    const struct point p =
        transform_point(geo, make_point(from[0], from[1], in->width == GEO_AXES ? from[2] : 0));
    double *to = (double *)view_row(out, frame, y);
    to[0] = p.x;
    if (out->width > 1)
        to[1] = p.y;
    if (out->width > 2)
        to[2] = p.z;
}

#endif
