/* Where each candidate operation applies, and which one PROJ prefers where several do. */
#include "client/lib/geo/candidate.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "proto/geo.h"

/* PROJ samples each edge of an area this finely, so the boxes' own edges match its exactly. */
#define EDGE_STEPS 20
#define SINE_TERMS 12

static const struct box everywhere = {-DBL_MAX, -DBL_MAX, DBL_MAX, DBL_MAX};

/* Australia's null shifts to WGS 84, which later releases keep against equally accurate ones. */
static const char *const sticky_names[] = {"GDA94 to WGS 84 (1)", "GDA2020 to WGS 84 (2)"};

/* By Taylor's series, since the library does without libm. */
static double sine_of_latitude(double degrees)
{
    const double angle = degrees * GEO_DEGREE;
    double sum = 1;
    for (int n = 2 * SINE_TERMS; n > 0; n -= 2)
        sum = 1 - sum * angle * angle / (n * (n + 1));
    return angle * sum;
}

static void include(struct box *box, PJ *conversion, double longitude, double latitude)
{
    const PJ_COORD place = {.v = {longitude, latitude, 0, HUGE_VAL}};
    const PJ_XY point = libproj.trans(conversion, PJ_FWD, place).xy;
    if (!isfinite(point.x) || !isfinite(point.y))
        return;
    box->min_x = point.x < box->min_x ? point.x : box->min_x;
    box->min_y = point.y < box->min_y ? point.y : box->min_y;
    box->max_x = point.x > box->max_x ? point.x : box->max_x;
    box->max_y = point.y > box->max_y ? point.y : box->max_y;
}

/* Bounds an area's outline in a CRS. False if none of the outline can be put there. */
static bool place_area(PJ *conversion, struct box area, struct box *box)
{
    const bool world = area.min_x == -HALF_TURN && area.max_x == HALF_TURN &&
                       area.min_y == -QUARTER_TURN && area.max_y == QUARTER_TURN;
    if (world || !conversion) {
        *box = world ? everywhere : area;
        return true;
    }
    *box = (struct box){DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX};
    const double step_x = (area.max_x - area.min_x) / EDGE_STEPS;
    const double step_y = (area.max_y - area.min_y) / EDGE_STEPS;
    for (int i = 0; i <= EDGE_STEPS; i++) {
        const double x = area.min_x + i * step_x, y = area.min_y + i * step_y;
        include(box, conversion, x, area.min_y);
        include(box, conversion, x, area.max_y);
        include(box, conversion, area.min_x, y);
        include(box, conversion, area.max_x, y);
    }
    return box->min_x <= box->max_x;
}

static bool is_sticky(const PJ *operation)
{
    const char *name = libproj.get_name(operation);
    for (size_t i = 0; name && i < sizeof sticky_names / sizeof *sticky_names; i++)
        if (strstr(name, sticky_names[i]))
            return libproj.version >= NULL_SHIFTS_STAY;
    return false;
}

int candidates_describe(struct resolver *resolver, const struct from_degrees *from_degrees,
                        const PJ *operation, struct candidate candidates[2])
{
    struct box area, unused;
    const char *name = NULL;
    if (!libproj.get_area_of_use(resolver->context, operation, &area.min_x, &area.min_y,
                                 &area.max_x, &area.max_y, &name))
        area = (struct box){-HALF_TURN, -QUARTER_TURN, HALF_TURN, QUARTER_TURN};
    const bool crosses = area.min_x > area.max_x;
    const struct candidate whole = {
        .accuracy = libproj.coordoperation_get_accuracy(resolver->context, operation),
        .size = (area.max_x - area.min_x + (crosses ? 2 * HALF_TURN : 0)) *
                (sine_of_latitude(area.max_y) - sine_of_latitude(area.min_y)),
        .offshore = name && strstr(name, "- offshore"),
        .unnamed = !name || !*name || strcmp(name, "unknown") == 0,
        .sticky = is_sticky(operation),
    };
    struct box parts[2] = {area, area};
    if (crosses) {
        parts[0].max_x = HALF_TURN;
        parts[1].min_x = -HALF_TURN;
    }
    int count = 0;
    for (int i = 0; i <= crosses; i++) {
        candidates[count] = whole;
        count += place_area(from_degrees->source, parts[i], &candidates[count].box) &&
                 place_area(from_degrees->target, parts[i], &unused);
    }
    return count;
}

static bool lies_within(struct box inner, struct box outer)
{
    return inner.min_x > outer.min_x && inner.min_y > outer.min_y && inner.max_x < outer.max_x &&
           inner.max_y < outer.max_y;
}

bool candidate_displaces(const struct candidate *later, const struct candidate *earlier)
{
    /* An offshore area's box takes in much of the land beside it. */
    if (later->offshore)
        return false;
    if (later->accuracy != earlier->accuracy)
        return later->accuracy >= 0 && later->accuracy < earlier->accuracy;
    if (earlier->sticky || libproj.version < NESTED_AREAS_WIN)
        return false;
    if (libproj.version < SMALLER_AREAS_WIN)
        return lies_within(later->box, earlier->box);
    return later->size < earlier->size && (earlier->unnamed || !later->unnamed);
}
