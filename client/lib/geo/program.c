/* Writes a program of proto/geo.h, turning PROJ strings into its routes. */
#include "client/lib/geo/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/geo/step.h"

#define FIRST_CAPACITY 256
#define EXPANSION_SIZE 1024

/* PROJ applies these to a pipeline's steps in ways that differ from step to step. */
static const char *const step_only_keys[] = {
    "inv",       "omit_fwd", "omit_inv", "init",       "axis", "units", "to_meter", "vunits",
    "vto_meter", "datum",    "towgs84",  "geoidgrids", "x_0",  "y_0",   "z_0",      "nadgrids",
};

/* A route on its way from text. */
struct route {
    struct program *program;
    bool inverse;
    struct words shared; /* the pipeline's own words */
    struct geo_step steps[GEO_MAX_STEPS];
    size_t count;
};

void program_put(struct program *program, double value)
{
    if (program->count == program->capacity) {
        const size_t capacity = program->capacity ? 2 * program->capacity : FIRST_CAPACITY;
        double *values = realloc(program->values, capacity * sizeof *values);
        if (!values) {
            program->out_of_memory = true;
            return;
        }
        program->values = values;
        program->capacity = capacity;
    }
    program->values[program->count++] = value;
}

static void put_step(struct program *program, const struct geo_step *step)
{
    if (program->observer.on_step)
        program->observer.on_step(step, program->observer.user);
    program_put(program, step->method);
    program_put(program, step->inverse);
    program_put(program, __builtin_popcountll(step->given));
    for (int key = 0; key < GEO_KEY_COUNT; key++) {
        if (geo_given(step, key)) {
            program_put(program, key);
            program_put(program, step->values[key]);
        }
    }
}

static int add_step(struct route *route, const struct geo_step *step, bool inverse)
{
    if (step->method == GEO_NOOP)
        return GPUIMG_OK;
    if (route->count == GEO_MAX_STEPS || ++route->program->total_steps > GEO_MAX_TOTAL_STEPS)
        return fail(route->program->resolver->error, GPUIMG_ERR_LIMIT,
                    "the transformation has more than %d steps in a pipeline or %d in all; split "
                    "it into two operations",
                    GEO_MAX_STEPS, GEO_MAX_TOTAL_STEPS);
    route->steps[route->count] = *step;
    route->steps[route->count++].inverse = inverse != route->inverse;
    return GPUIMG_OK;
}

/* Asks PROJ what +init or +datum stands for, and adds those words, which live in `text`. */
static void expand(struct resolver *resolver, struct words *words, const char *key,
                   char text[EXPANSION_SIZE])
{
    const char *value = words_peek(words, key);
    if (!value || words->status)
        return;
    const bool datum = strcmp(key, "datum") == 0;
    snprintf(text, EXPANSION_SIZE, "%s+%s=%s", datum ? "+proj=longlat " : "", key, value);
    PJ *step = resolver_create(resolver, text, "parameter");
    if (!step) {
        words->status = resolver->error->code;
        return;
    }
    const char *meaning = datum ? libproj.pj_info(step).definition
                                : libproj.as_proj_string(resolver->context, step, PJ_PROJ_5, NULL);
    if (meaning && strlen(meaning) < EXPANSION_SIZE && !strstr(meaning, "step")) {
        memcpy(text, meaning, strlen(meaning) + 1);
        char *type = strstr(text, " +type=crs"); /* the last word, where the code is a CRS's */
        if (type)
            *type = '\0';
        words_read(words, &text, datum);
    } else {
        words_fail(words, GPUIMG_ERR_REFUSED,
                   "+%s=%.60s is not supported; write out its parameters", key, value);
    }
    libproj.destroy(step);
}

/* Each +inv turns the step round once more. */
static bool take_inversions(struct words *words)
{
    bool inverse = false;
    words_take(words, "inv");
    for (size_t i = 0; i < words->count; i++)
        inverse ^= strcmp(words->list[i].key, "inv") == 0;
    return inverse;
}

static int parse_step(struct route *route, struct words *words)
{
    struct program *program = route->program;
    char init[EXPANSION_SIZE], datum[EXPANSION_SIZE];
    const size_t first_shared = words->count;
    for (size_t i = 0; i < route->shared.count; i++)
        words_add(words, route->shared.list[i]);
    expand(program->resolver, words, "init", init);
    expand(program->resolver, words, "datum", datum);
    words_take(words, "init");

    const bool inverse = take_inversions(words);
    const bool omit_forward = words_flag(words, "omit_fwd");
    const bool omit_inverse = words_flag(words, "omit_inv");
    struct geo_step step, axes;
    if (step_parse(words, program->epoch, &step, &axes))
        return words->status;
    for (size_t i = 0; i < route->shared.count; i++)
        route->shared.list[i].used |= words->list[first_shared + i].used;
    if (route->shared.count && (route->inverse ? omit_inverse : omit_forward))
        return GPUIMG_OK;

    if (step.method == GEO_EQC && program->spherical_eqc && !geo_given(&step, GEO_R_AREA))
        geo_set(&step, GEO_ES, 0);
    const int status = add_step(route, inverse ? &axes : &step, inverse);
    return status ? status : add_step(route, inverse ? &step : &axes, inverse);
}

static int parse_pipeline(struct route *route, char *text)
{
    struct words *shared = &route->shared;
    for (size_t i = 0; i < sizeof step_only_keys / sizeof *step_only_keys; i++)
        if (words_peek(shared, step_only_keys[i]))
            return fail(shared->error, GPUIMG_ERR_REFUSED,
                        "+%s is not supported on a whole pipeline; put it on the steps",
                        step_only_keys[i]);
    for (size_t i = 0; i < shared->count; i++) {
        shared->list[i].inherited = true;
        if (strcmp(shared->list[i].key, "proj") == 0) /* it would hide the +proj of a +init */
            shared->list[i] = (struct word){"pipeline", "", .used = true, .inherited = true};
    }
    int status = shared->status;
    while (text && !status) {
        struct words words = {.error = shared->error};
        words_read(&words, &text, false);
        status = parse_step(route, &words);
    }
    for (size_t i = 0; i < shared->count && !status; i++)
        if (!shared->list[i].used)
            return fail(shared->error, GPUIMG_ERR_REFUSED,
                        "no step supports the pipeline's parameter +%.60s; check its spelling",
                        shared->list[i].key);
    return status;
}

static int parse_route(struct route *route, char *text)
{
    struct words first = {.error = route->program->resolver->error};
    words_read(&first, &text, false);
    if (!text)
        return parse_step(route, &first);
    route->shared = first;
    return parse_pipeline(route, text);
}

/* Steps are collected in the order of the text, and an inverse route is written from the last. */
static int parse_with_units(struct route *route, char *text, unsigned options)
{
    struct geo_step to_radians = {.method = GEO_UNITCONVERT};
    geo_set(&to_radians, GEO_TO_METER, GEO_DEGREE);
    int status = options & ROUTE_DEGREES_IN ? add_step(route, &to_radians, false) : GPUIMG_OK;
    if (!status)
        status = parse_route(route, text);
    if (!status && options & ROUTE_DEGREES_OUT)
        status = add_step(route, &to_radians, true);
    return status;
}

int program_add_route(struct program *program, const char *text, unsigned options)
{
    struct route *route = calloc(1, sizeof *route);
    char *copy = strdup(text);
    int status = GPUIMG_OK;
    if (route && copy) {
        route->program = program;
        route->inverse = options & ROUTE_INVERSE;
        status = parse_with_units(route, copy, options);
        for (size_t i = 0; program->routes == 0 && i < GEO_HEADER_SIZE; i++)
            program_put(program, 0);
        program_put(program, (double)route->count);
        for (size_t i = 0; i < route->count; i++)
            put_step(program, &route->steps[route->inverse ? route->count - 1 - i : i]);
        program->routes++;
    } else {
        program->out_of_memory = true;
    }
    free(copy);
    free(route);
    return status;
}

int program_finish(struct program *program, int status, const double header[GEO_HEADER_SIZE],
                   double **values, size_t *count)
{
    if (!status && program->out_of_memory)
        status = fail(program->resolver->error, GPUIMG_ERR_NO_MEMORY,
                      "out of memory while compiling the transformation");
    if (status) {
        free(program->values);
        return status;
    }
    memcpy(program->values, header, GEO_HEADER_SIZE * sizeof *header);
    *values = program->values;
    *count = program->count;
    return GPUIMG_OK;
}
