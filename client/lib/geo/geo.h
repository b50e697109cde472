/* Compiles `crs` and `proj` into the programs of proto/geo.h. Both behave as op_compile does. */
#ifndef LIB_GEO_GEO_H
#define LIB_GEO_GEO_H

#include "client/lib/compile.h"
#include "client/lib/geo/program.h"

int geo_compile_crs(const struct op_source *source, double **program, size_t *count,
                    struct error *error);
int geo_compile_proj(const struct op_source *source, double **program, size_t *count,
                     struct error *error);

/* Compiles `proj` only to show its steps to `observer`. */
int geo_observe_proj(const struct op_source *source, struct step_observer observer,
                     struct error *error);

#endif
