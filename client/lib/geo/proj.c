/* Compiles `proj`: one operation, which PROJ checks and puts into its normal form. */
#include <stdlib.h>

#include "client/lib/geo/geo.h"
#include "proto/ops/geo.h"

static int add_routes(struct program *program, PJ *operation, bool inverse)
{
    struct resolver *resolver = program->resolver;
    if (libproj.is_crs(operation))
        return fail(resolver->error, GPUIMG_ERR_CHAIN,
                    "the string is a CRS, not an operation; use crs FROM TO");
    const char *text = libproj.as_proj_string(resolver->context, operation, PJ_PROJ_5, NULL);
    if (!text)
        return fail(resolver->error, GPUIMG_ERR_CHAIN,
                    "PROJ cannot turn the string into steps (%s); check it with projinfo",
                    resolver_complaint(resolver));
    const unsigned options = (inverse ? ROUTE_INVERSE : 0) |
                             (libproj.angular_input(operation, PJ_FWD) ? ROUTE_DEGREES_IN : 0) |
                             (libproj.angular_output(operation, PJ_FWD) ? ROUTE_DEGREES_OUT : 0);
    const int status = program_add_route(program, "+proj=noop", 0);
    return status ? status : program_add_route(program, text, options);
}

static int compile(const struct op_source *source, struct step_observer observer, double **program,
                   size_t *count, struct error *error)
{
    struct resolver resolver;
    int status = resolver_open(&resolver, error);
    if (status)
        return status;
    struct program writer = {
        .resolver = &resolver, .epoch = op_real(&source->call, PROJ_EPOCH), .observer = observer};
    PJ *operation = resolver_create(&resolver, source->texts[PROJ_STRING], "operation");
    status = operation ? add_routes(&writer, operation, op_integer(&source->call, PROJ_INVERSE))
                       : error->code;
    const double header[GEO_HEADER_SIZE] = {[GEO_FALLBACK] = 1, [GEO_ROUTE_COUNT] = 2};
    status = program_finish(&writer, status, header, program, count);
    libproj.destroy(operation);
    resolver_close(&resolver);
    return status;
}

int geo_compile_proj(const struct op_source *source, double **program, size_t *count,
                     struct error *error)
{
    return compile(source, (struct step_observer){0}, program, count, error);
}

int geo_observe_proj(const struct op_source *source, struct step_observer observer,
                     struct error *error)
{
    double *program = NULL;
    size_t count;
    const int status = compile(source, observer, &program, &count, error);
    free(program);
    return status;
}
