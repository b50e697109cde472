/* How `crs` asks PROJ for CRSs and for the operations between them. */
#ifndef LIB_GEO_CRS_H
#define LIB_GEO_CRS_H

#include "client/lib/geo/libproj.h"

/* On failure returns NULL with the resolver's error set. */
PJ *crs_create(struct resolver *resolver, const char *text);

/*
 * Makes PROJ behave as if no grids were installed. It then offers operations that it otherwise
 * leaves out, so filtering its usual list would not do.
 */
void crs_hide_grids(PJ_CONTEXT *context);

/* The best comes first. With `count_downloads`, a grid that PROJ could fetch counts as present. */
PJ_OBJ_LIST *crs_find_operations(PJ_CONTEXT *context, const PJ *source, const PJ *target,
                                 bool count_downloads);

#endif
