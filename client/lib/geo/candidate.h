/* Where each candidate operation applies, and which one PROJ prefers where several do. */
#ifndef LIB_GEO_CANDIDATE_H
#define LIB_GEO_CANDIDATE_H

#include "client/lib/geo/libproj.h"

/* Releases that changed how proj_trans chooses. We follow the one that is installed. */
#define NESTED_AREAS_WIN PROJ_COMPUTE_VERSION(8, 1, 0)
#define GEOCENTRIC_CHOOSES PROJ_COMPUTE_VERSION(9, 2, 0)
#define NULL_SHIFTS_STAY PROJ_COMPUTE_VERSION(9, 2, 0)
#define SMALLER_AREAS_WIN PROJ_COMPUTE_VERSION(9, 3, 0)
#define LONGITUDES_WRAP PROJ_COMPUTE_VERSION(9, 3, 0)

#define HALF_TURN 180.0
#define QUARTER_TURN 90.0

struct box {
    double min_x, min_y, max_x, max_y;
};

/* An operation whose area crosses the antimeridian makes two candidates. */
struct candidate {
    int route;
    struct box box;  /* in the source CRS's own coordinates */
    double accuracy; /* metres; negative if unknown */
    double size;     /* of the whole area of use, on any scale */
    bool offshore, unnamed, sticky;
};

/* From longitude and latitude in degrees to each CRS. NULL leaves them as they are. */
struct from_degrees {
    PJ *source, *target;
};

/* Describes an operation as 0, 1 or 2 candidates, and returns how many. */
int candidates_describe(struct resolver *resolver, const struct from_degrees *from_degrees,
                        const PJ *operation, struct candidate candidates[2]);

/* Whether `later` takes a point from `earlier`, when both boxes hold it. */
bool candidate_displaces(const struct candidate *later, const struct candidate *earlier);

#endif
