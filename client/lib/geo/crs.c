/* Compiles `crs`: the operations that proj_create_crs_to_crs would hold, with their areas. */
#include "client/lib/geo/crs.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/geo/candidate.h"
#include "client/lib/geo/geo.h"
#include "client/lib/geo/program.h"
#include "proto/ops/geo.h"

#define LOCATOR_SIZE 160
#define NAME_SHOWN 200

struct search {
    struct resolver resolver;
    struct program program;
    bool east_first, grids;
    PJ *source, *target;
    PJ_OBJ_LIST *operations;
    struct from_degrees from_degrees;
    double header[GEO_HEADER_SIZE];
    struct candidate candidates[GEO_MAX_CANDIDATES + 2]; /* the last two only to overflow into */
    int count;
};

/* PROJ strings name operations, unless they say otherwise. */
PJ *crs_create(struct resolver *resolver, const char *text)
{
    const char *start = text + strspn(text, " +");
    const bool words =
        text[strspn(text, " ")] == '+' || !strncmp(start, "proj=", strlen("proj=")) ||
        !strncmp(start, "init=", strlen("init=")) || !strncmp(start, "title=", strlen("title="));
    char *full;
    if (asprintf(&full, "%s%s", text, words && !strstr(text, "type=crs") ? " +type=crs" : "") < 0) {
        error_format(resolver->error, GPUIMG_ERR_NO_MEMORY, "out of memory while reading a CRS");
        return NULL;
    }
    PJ *crs = resolver_create(resolver, full, "CRS");
    free(full);
    if (!crs || libproj.is_crs(crs))
        return crs;
    libproj.destroy(crs);
    error_format(resolver->error, GPUIMG_ERR_CHAIN,
                 "\"%.200s\" is not a CRS; to run an operation, use proj", text);
    return NULL;
}

void crs_hide_grids(PJ_CONTEXT *context)
{
    const char *const nowhere = "/dev/null";
    libproj.context_get_database_path(context); /* opens it while it can still be found */
    libproj.context_set_search_paths(context, 1, &nowhere);
}

PJ_OBJ_LIST *crs_find_operations(PJ_CONTEXT *context, const PJ *source, const PJ *target,
                                 bool count_downloads)
{
    PJ_OPERATION_FACTORY_CONTEXT *factory = libproj.create_operation_factory_context(context, NULL);
    if (!factory)
        return NULL;
    libproj.operation_factory_context_set_spatial_criterion(
        context, factory, PROJ_SPATIAL_CRITERION_PARTIAL_INTERSECTION);
    libproj.operation_factory_context_set_grid_availability_use(
        context, factory,
        count_downloads ? PROJ_GRID_AVAILABILITY_KNOWN_AVAILABLE
                        : PROJ_GRID_AVAILABILITY_DISCARD_OPERATION_IF_MISSING_GRID);
    PJ_OBJ_LIST *list = libproj.create_operations(context, source, target, factory);
    libproj.operation_factory_context_destroy(factory);
    return list;
}

/* Swaps an operation's axes if xy=1 asks for it. Takes ownership. */
static PJ *orient(struct search *search, PJ *operation)
{
    if (!operation || !search->east_first)
        return operation;
    PJ *swapped = libproj.normalize_for_visualization(search->resolver.context, operation);
    libproj.destroy(operation);
    return swapped;
}

static bool get_ellipsoid(PJ_CONTEXT *context, const PJ *crs, double *a, double *rf)
{
    PJ *geodetic = libproj.crs_get_geodetic_crs(context, crs);
    PJ *ellipsoid = geodetic ? libproj.get_ellipsoid(context, geodetic) : NULL;
    const bool found =
        ellipsoid && libproj.ellipsoid_get_parameters(context, ellipsoid, a, NULL, NULL, rf);
    libproj.destroy(ellipsoid);
    libproj.destroy(geodetic);
    return found;
}

/* Areas of use are in degrees from Greenwich on no particular datum, so no shift is wanted. */
static PJ *create_from_degrees(struct search *search, const PJ *crs)
{
    PJ_CONTEXT *context = search->resolver.context;
    double a, rf;
    if (!get_ellipsoid(context, crs, &a, &rf))
        return NULL;
    PJ *axes = libproj.create_ellipsoidal_2D_cs(context, PJ_ELLPS2D_LONGITUDE_LATITUDE, NULL, 0);
    PJ *plain = libproj.create_geographic_crs(context, "areas", "no datum", "same ellipsoid", a, rf,
                                              "Greenwich", 0, NULL, 0, axes);
    PJ *flat = libproj.crs_demote_to_2D(context, NULL, crs);
    PJ_OBJ_LIST *list = plain && flat ? crs_find_operations(context, plain, flat, false) : NULL;
    PJ *conversion = NULL;
    for (int i = 0; list && i < libproj.list_get_count(list); i++) {
        PJ *operation = libproj.list_get(context, list, i);
        const bool gridless =
            operation && libproj.coordoperation_get_grid_used_count(context, operation) == 0;
        if (gridless || !conversion) {
            libproj.destroy(conversion);
            conversion = operation;
        } else {
            libproj.destroy(operation);
        }
        if (gridless)
            break;
    }
    libproj.list_destroy(list);
    libproj.destroy(flat);
    libproj.destroy(plain);
    libproj.destroy(axes);
    return orient(search, conversion);
}

static bool is_geocentric(const PJ *crs)
{
    return libproj.get_type(crs) == PJ_TYPE_GEOCENTRIC_CRS;
}

/* Which coordinate is the longitude in degrees, counting from 1; or 0 if neither is. */
static int longitude_axis(PJ *conversion)
{
    const double longitude = 12, latitude = 34, tolerance = 1e-9;
    const PJ_COORD point =
        libproj.trans(conversion, PJ_FWD, (PJ_COORD){.v = {longitude, latitude}});
    for (int axis = 0; axis < 2; axis++)
        if (fabs(point.v[1 - axis] - latitude) < tolerance && fabs(point.v[axis]) <= HALF_TURN)
            return axis + 1;
    return 0;
}

/* Sets up the conversions from degrees, and adds route 0. */
static int prepare_choice(struct search *search)
{
    char locator[LOCATOR_SIZE] = "+proj=noop";
    double a, rf;
    if (!is_geocentric(search->target))
        search->from_degrees.target = create_from_degrees(search, search->target);
    if (!is_geocentric(search->source)) {
        search->from_degrees.source = create_from_degrees(search, search->source);
        if (!search->from_degrees.source)
            return fail(search->resolver.error, GPUIMG_ERR_REFUSED,
                        "PROJ cannot place the areas of use in the source CRS (%s); name one "
                        "operation with proj",
                        resolver_complaint(&search->resolver));
        if (libproj.version >= LONGITUDES_WRAP)
            search->header[GEO_WRAP_AXIS] = longitude_axis(search->from_degrees.source);
    } else if (get_ellipsoid(search->resolver.context, search->source, &a, &rf)) {
        /* Whole numbers with an exponent, which no locale spells differently. */
        const double nano = 1e9;
        snprintf(locator, sizeof locator, "+proj=cart +a=%.0fe-9 +b=%.0fe-9", a * nano,
                 (rf != 0 ? a - a / rf : a) * nano);
        return program_add_route(&search->program, locator, ROUTE_INVERSE | ROUTE_DEGREES_IN);
    }
    return program_add_route(&search->program, locator, 0);
}

static int refuse_grid(struct search *search, const PJ *operation)
{
    const char *file = NULL;
    libproj.coordoperation_get_grid_used(search->resolver.context, operation, 0, &file, NULL, NULL,
                                         NULL, NULL, NULL, NULL);
    return fail(search->resolver.error, GPUIMG_ERR_REFUSED,
                "PROJ would use the grid file %.100s (in \"%.300s\"), and grids are not supported; "
                "add grids=0 to accept a less accurate operation",
                file ? file : "", libproj.get_name(operation));
}

/* +nadgrids=@null names a grid that is no file and moves nothing. */
static bool needs_grid(PJ_CONTEXT *context, const PJ *operation)
{
    for (int i = 0; i < libproj.coordoperation_get_grid_used_count(context, operation); i++) {
        const char *file = "";
        libproj.coordoperation_get_grid_used(context, operation, i, &file, NULL, NULL, NULL, NULL,
                                             NULL, NULL);
        if (strcmp(file + (*file == '@'), "null") != 0)
            return true;
    }
    return false;
}

static int add_route(struct search *search, const PJ *operation, const char *text)
{
    if (!program_add_route(&search->program, text, 0))
        return GPUIMG_OK;
    const char *name = libproj.get_name(operation);
    char context[NAME_SHOWN + sizeof "in \"...\""];
    snprintf(context, sizeof context, "in \"%.*s%s\"", NAME_SHOWN, name,
             strlen(name) > NAME_SHOWN ? "..." : "");
    return error_prefix(search->resolver.error, context);
}

/* Adds one of PROJ's operations, unless it is left out. */
static int add_operation(struct search *search, const PJ *operation, bool choosing)
{
    struct candidate *added = &search->candidates[search->count];
    const int parts =
        choosing ? candidates_describe(&search->resolver, &search->from_degrees, operation, added)
                 : 0;
    if (choosing && parts == 0)
        return GPUIMG_OK;
    if (needs_grid(search->resolver.context, operation))
        return search->grids ? refuse_grid(search, operation) : GPUIMG_OK;
    /* Where PROJ cannot run an operation itself, it goes on to the next. */
    const char *text = libproj.as_proj_string(search->resolver.context, operation, PJ_PROJ_5, NULL);
    if (!text)
        return GPUIMG_OK;
    if (search->count + parts > GEO_MAX_CANDIDATES)
        return fail(search->resolver.error, GPUIMG_ERR_LIMIT,
                    "PROJ offers more than %d operations; go through EPSG:4326 with two crs "
                    "operations, or name one with proj",
                    GEO_MAX_CANDIDATES);
    for (int i = 0; i < parts; i++)
        added[i].route = (int)search->program.routes;
    search->count += parts;
    return add_route(search, operation, text);
}

static void put_candidates(struct search *search)
{
    for (int i = 0; i < search->count; i++) {
        const struct candidate *later = &search->candidates[i];
        const struct box box = later->box;
        const double fields[] = {later->route, box.min_x, box.min_y, box.max_x, box.max_y};
        for (size_t f = 0; f < sizeof fields / sizeof *fields; f++)
            program_put(&search->program, fields[f]);
        for (int first = 0; first < i; first += GEO_WORD_BITS) {
            uint32_t word = 0;
            for (int j = first; j < i && j < first + GEO_WORD_BITS; j++)
                word |= (uint32_t)candidate_displaces(later, &search->candidates[j]) << (j - first);
            program_put(&search->program, word);
        }
    }
}

static int add_operations(struct search *search)
{
    const int total = libproj.list_get_count(search->operations);
    const bool geocentric = is_geocentric(search->source) || is_geocentric(search->target);
    const bool choosing = total > 1 && (!geocentric || libproj.version >= GEOCENTRIC_CHOOSES);
    int status =
        choosing ? prepare_choice(search) : program_add_route(&search->program, "+proj=noop", 0);
    for (int i = 0; i < total && !status && (choosing || search->program.routes == 1); i++) {
        PJ *operation =
            orient(search, libproj.list_get(search->resolver.context, search->operations, i));
        status = operation ? add_operation(search, operation, choosing)
                           : fail(search->resolver.error, GPUIMG_ERR_REFUSED,
                                  "PROJ cannot set up one of its operations (%s)",
                                  resolver_complaint(&search->resolver));
        libproj.destroy(operation);
    }
    if (!status && search->program.routes == 1)
        return fail(
            search->resolver.error, GPUIMG_ERR_REFUSED,
            "PROJ has no operation between these CRSs that it can run without grid files (%s); "
            "check the pair with projinfo -s FROM -t TO",
            resolver_complaint(&search->resolver));
    put_candidates(search);
    search->header[GEO_FALLBACK] = 1;
    search->header[GEO_ROUTE_COUNT] = (double)search->program.routes;
    search->header[GEO_CANDIDATE_COUNT] = search->count;
    return status;
}

/* The pipelines come from the installed PROJ, so eqc must mean in them what it means there. */
static bool eqc_is_spherical(PJ_CONTEXT *context)
{
    const double tolerance = 1e-9;
    PJ *eqc = libproj.create(context, "+proj=eqc +a=1 +rf=300");
    const bool spherical =
        eqc && fabs(libproj.trans(eqc, PJ_FWD, (PJ_COORD){.v = {0, 1}}).xy.y - 1) < tolerance;
    libproj.destroy(eqc);
    return spherical;
}

static int resolve(struct search *search, const char *from, const char *to)
{
    struct resolver *resolver = &search->resolver;
    search->source = crs_create(resolver, from);
    search->target = search->source ? crs_create(resolver, to) : NULL;
    if (!search->target)
        return resolver->error->code;
    search->program.spherical_eqc = eqc_is_spherical(resolver->context);
    if (!search->grids)
        crs_hide_grids(resolver->context);
    resolver->complaint[0] = '\0';
    search->operations = crs_find_operations(resolver->context, search->source, search->target,
                                             search->grids && resolver->network_wanted);
    if (!search->operations)
        return fail(resolver->error, GPUIMG_ERR_REFUSED,
                    "PROJ has no operation between these CRSs (%s); check the pair with projinfo "
                    "-s FROM -t TO",
                    resolver_complaint(resolver));
    return add_operations(search);
}

int geo_compile_crs(const struct op_source *source, double **program, size_t *count,
                    struct error *error)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return fail(error, GPUIMG_ERR_NO_MEMORY, "out of memory while reading a CRS");
    int status = resolver_open(&search->resolver, error);
    if (!status) {
        search->east_first = op_integer(&source->call, CRS_XY);
        search->grids = op_integer(&source->call, CRS_GRIDS);
        search->program.resolver = &search->resolver;
        search->program.epoch = op_real(&source->call, CRS_EPOCH);
        status = resolve(search, source->texts[CRS_FROM], source->texts[CRS_TO]);
        status = program_finish(&search->program, status, search->header, program, count);
        libproj.destroy(search->from_degrees.source);
        libproj.destroy(search->from_degrees.target);
        libproj.list_destroy(search->operations);
        libproj.destroy(search->source);
        libproj.destroy(search->target);
        resolver_close(&search->resolver);
    }
    free(search);
    return status;
}
