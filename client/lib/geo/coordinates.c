/* Finds out what the coordinates on both sides of `crs` and `proj` are. */
#include <string.h>

#include "client/lib/api.h"
#include "client/lib/chain_view.h"
#include "client/lib/geo/crs.h"
#include "client/lib/geo/geo.h"
#include "gpuimg_points.h"
#include "proto/ops/geo.h"

enum { HORIZONTAL_PART, VERTICAL_PART };
enum { EITHER_ORDER = GPUIMG_AXES_EAST_FIRST | GPUIMG_AXES_NORTH_FIRST };

/* A CRS without the datum shift that may be bound to it. Takes ownership, and accepts NULL. */
static PJ *unbound(PJ_CONTEXT *context, PJ *crs)
{
    if (!crs || libproj.get_type(crs) != PJ_TYPE_BOUND_CRS)
        return crs;
    PJ *base = libproj.get_source_crs(context, crs);
    libproj.destroy(crs);
    return base;
}

/* A part of a compound CRS. Any other is its own horizontal part, and has no vertical one. */
static PJ *part_of(PJ_CONTEXT *context, const PJ *crs, int index)
{
    PJ *whole = unbound(context, libproj.clone(context, crs));
    const bool compound = whole && libproj.get_type(whole) == PJ_TYPE_COMPOUND_CRS;
    if (!compound && index == HORIZONTAL_PART)
        return whole;
    PJ *part = compound ? libproj.crs_get_sub_crs(context, whole, index) : NULL;
    libproj.destroy(whole);
    return unbound(context, part);
}

/* Goes by the axis's name, since near a pole both axes point north or both south. */
static uint32_t read_axes(PJ_CONTEXT *context, const PJ *crs, int *count)
{
    uint32_t axes = libproj.get_type(crs) == PJ_TYPE_GEOCENTRIC_CRS ? GPUIMG_AXES_GEOCENTRIC : 0;
    PJ *system = libproj.crs_get_coordinate_system(context, crs);
    const char *name = "", *letter = "";
    if (!system)
        return axes;
    *count = libproj.cs_get_axis_count(context, system);
    if (libproj.cs_get_type(context, system) == PJ_CS_TYPE_ELLIPSOIDAL)
        axes |= GPUIMG_AXES_ANGLES;
    libproj.cs_get_axis_info(context, system, 0, &name, &letter, NULL, NULL, NULL, NULL, NULL);
    if (strcasestr(name, "northing") || strcasestr(name, "southing") ||
        strcasestr(name, "latitude"))
        axes |= GPUIMG_AXES_NORTH_FIRST;
    else if (strcasestr(name, "easting") || strcasestr(name, "westing") ||
             strcasestr(name, "longitude"))
        axes |= GPUIMG_AXES_EAST_FIRST;
    if (strcasecmp(letter, axes & GPUIMG_AXES_NORTH_FIRST ? "x" : "y") == 0)
        axes |= GPUIMG_AXES_X_IS_NORTH;
    libproj.destroy(system);
    return axes;
}

/* Sets `count` to the number of axes, apart from those of a vertical part. */
static uint32_t describe_axes(PJ_CONTEXT *context, const PJ *crs, bool xy, int *count)
{
    PJ *plane = part_of(context, crs, HORIZONTAL_PART);
    if (!plane)
        return 0;
    uint32_t axes = read_axes(context, plane, count);
    PJ *turned = libproj.normalize_for_visualization(context, plane);
    const uint32_t with_xy = turned ? read_axes(context, turned, count) : axes;
    if (((axes ^ with_xy) & EITHER_ORDER) == EITHER_ORDER)
        axes |= GPUIMG_AXES_XY_SWAPS;
    if (xy)
        axes = (axes & ~EITHER_ORDER) | (with_xy & EITHER_ORDER);
    libproj.destroy(turned);
    libproj.destroy(plane);
    return axes;
}

static PJ *vertical_datum(PJ_CONTEXT *context, const PJ *crs)
{
    PJ *vertical = part_of(context, crs, VERTICAL_PART);
    PJ *datum = vertical ? libproj.crs_get_datum_forced(context, vertical) : NULL;
    libproj.destroy(vertical);
    return datum;
}

/* Where PROJ lacks the means, it offers an operation of this name that leaves heights alone. */
static bool converts_heights(struct resolver *resolver, const PJ *from, const PJ *to, bool grids)
{
    if (!grids)
        crs_hide_grids(resolver->context);
    PJ_OBJ_LIST *list = crs_find_operations(resolver->context, from, to, false);
    bool converts = false;
    for (int i = 0; list && i < libproj.list_get_count(list) && !converts; i++) {
        PJ *operation = libproj.list_get(resolver->context, list, i);
        converts = operation && !strstr(libproj.get_name(operation), "ballpark vertical");
        libproj.destroy(operation);
    }
    libproj.list_destroy(list);
    return converts;
}

static void describe_pair(struct resolver *resolver, const struct op_call *call, const PJ *from,
                          const PJ *to, struct gpuimg_coordinates *found)
{
    PJ_CONTEXT *context = resolver->context;
    int from_axes = 0, to_axes = 0;
    found->source = describe_axes(context, from, op_integer(call, CRS_XY), &from_axes);
    found->target = describe_axes(context, to, op_integer(call, CRS_XY), &to_axes);
    PJ *before = vertical_datum(context, from), *after = vertical_datum(context, to);
    if (before && after ? strcmp(libproj.get_name(before), libproj.get_name(after)) == 0
                        : !before && !after)
        found->heights = GPUIMG_HEIGHTS_ALIKE;
    else if ((!before && from_axes == 2) || (!after && to_axes == 2))
        found->heights = GPUIMG_HEIGHTS_NEED_3D;
    else if (converts_heights(resolver, from, to, op_integer(call, CRS_GRIDS)))
        found->heights = GPUIMG_HEIGHTS_CONVERTED;
    else
        found->heights = GPUIMG_HEIGHTS_NEED_GRID;
    libproj.destroy(before);
    libproj.destroy(after);
}

static int describe_crs(const struct op_source *source, struct gpuimg_coordinates *found,
                        struct error *error)
{
    struct resolver resolver;
    if (resolver_open(&resolver, error))
        return error->code;
    PJ *from = crs_create(&resolver, source->texts[CRS_FROM]);
    PJ *to = from ? crs_create(&resolver, source->texts[CRS_TO]) : NULL;
    if (to)
        describe_pair(&resolver, &source->call, from, to, found);
    const int status = to ? GPUIMG_OK : error->code;
    libproj.destroy(from);
    libproj.destroy(to);
    resolver_close(&resolver);
    return status;
}

struct pipeline_ends {
    struct gpuimg_coordinates *found;
    bool source_is_settled;
};

/*
 * The first step that is a projection or the like says what the source is, and the last what the
 * target is. A swap of axes anywhere leaves the order unknown.
 */
static void note_step(const struct geo_step *step, void *user)
{
    struct pipeline_ends *ends = user;
    if (step->method == GEO_AXISSWAP) {
        ends->found->source &= ~EITHER_ORDER;
        ends->source_is_settled = true;
    }
    if (step->method < GEO_LONGLAT)
        return;
    const bool cartesian = step->method == GEO_CART;
    ends->found->target = cartesian && !step->inverse ? GPUIMG_AXES_GEOCENTRIC : 0;
    if (!ends->source_is_settled)
        ends->found->source =
            cartesian && step->inverse ? GPUIMG_AXES_GEOCENTRIC : GPUIMG_AXES_EAST_FIRST;
    ends->source_is_settled = true;
}

int gpuimg_operation_coordinates(const struct gpuimg_operation *operation,
                                 struct gpuimg_coordinates *coordinates)
{
    if (!operation)
        return api_null_argument();
    int status = struct_check(coordinates, "gpuimg_coordinates");
    if (status)
        return status;
    const struct op_source *source = operation_source(operation);
    struct gpuimg_coordinates found = {.size = sizeof found};
    struct pipeline_ends ends = {.found = &found};
    struct error error;
    if (strcmp(operation->name, "crs") == 0)
        status = describe_crs(source, &found, &error);
    else if (strcmp(operation->name, "proj") == 0)
        status = geo_observe_proj(source, (struct step_observer){note_step, &ends}, &error);
    else
        status = fail(&error, GPUIMG_ERR_INVALID, "only crs and proj have coordinates");
    if (status)
        return api_fail(status, "%s: %s", operation->name, error.message);
    struct_write(coordinates, &found, sizeof found);
    return GPUIMG_OK;
}
