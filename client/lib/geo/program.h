/* Writes a program of proto/geo.h, turning PROJ strings into its routes. */
#ifndef LIB_GEO_PROGRAM_H
#define LIB_GEO_PROGRAM_H

#include "client/lib/geo/libproj.h"
#include "proto/geo.h"

/* Is called with each step as it is written, which is the order in which a route runs. */
struct step_observer {
    void (*on_step)(const struct geo_step *step, void *user);
    void *user;
};

/* Starts zeroed, apart from the first four fields. */
struct program {
    struct resolver *resolver;
    double epoch;                  /* the points' decimal year, or 0 */
    bool spherical_eqc;            /* +proj=eqc ignores the ellipsoid's flattening */
    struct step_observer observer; /* optional */

    double *values;
    size_t count, capacity;
    bool out_of_memory;
    size_t routes, total_steps;
};

enum route_options {
    ROUTE_INVERSE = 1,
    ROUTE_DEGREES_IN = 2, /* the string takes radians, but points come in degrees */
    ROUTE_DEGREES_OUT = 4,
};

/* Appends a number. A lack of memory shows when the program is finished. */
void program_put(struct program *program, double value);

/* Appends the route for a string as PROJ prints it. The first route brings the header. */
int program_add_route(struct program *program, const char *text, unsigned options);

/* Fills in the header and hands over the numbers if `status` is GPUIMG_OK, or else frees them. */
int program_finish(struct program *program, int status, const double header[GEO_HEADER_SIZE],
                   double **values, size_t *count);

#endif
