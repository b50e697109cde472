/* Checks a program of proto/geo.h, which comes from a client, and turns it into a stage. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/builder.h"
#include "kernels/geo/recipe.h"
#include "proto/ops/geo.h"

/* For each coordinate, as kernels/stage.h counts it. A point takes only one route's moves. */
#define MOVE_WORK 30

struct lowering {
    struct builder *builder;
    const double *next, *end;
    bool malformed; /* reads then give 0, so that every loop ends */
    int steps;

    struct move *moves;
    int move_count, move_capacity;
    struct path paths[GEO_MAX_ROUTES];
    struct area areas[GEO_MAX_CANDIDATES];
    struct recipe recipe;
};

/* The coordinates that a route has pushed and not yet popped. */
struct stack {
    int32_t slots[GEO_AXES][GEO_MAX_SAVED];
    int depth[GEO_AXES];
    unsigned taken; /* a bit for each slot */
};

static double read_real(struct lowering *state)
{
    state->malformed |= state->next == state->end || !isfinite(*state->next);
    return state->malformed ? 0 : *state->next++;
}

static uint32_t read_whole(struct lowering *state, uint32_t most)
{
    const double value = read_real(state);
    state->malformed |= value < 0 || value > most || value != floor(value);
    return state->malformed ? 0 : (uint32_t)value;
}

static void read_step(struct lowering *state, struct geo_step *step)
{
    *step = (struct geo_step){.method = read_whole(state, GEO_METHOD_COUNT - 1)};
    step->inverse = read_whole(state, 1);
    for (uint32_t count = read_whole(state, GEO_KEY_COUNT); count > 0; count--) {
        const enum geo_key key = read_whole(state, GEO_KEY_COUNT - 1);
        state->malformed |= !geo_takes(step->method, key) || geo_given(step, key);
        geo_set(step, key, read_real(state));
    }
    state->malformed |= ++state->steps > GEO_MAX_TOTAL_STEPS;
}

/* As in PROJ, a pop with nothing pushed does nothing. */
static const char *stack_recipe(struct recipe *recipe, const struct geo_step *step,
                                struct stack *stack)
{
    const bool push = (step->method == GEO_PUSH) != step->inverse;
    *recipe = (struct recipe){.step = step};
    for (int axis = 0; axis < GEO_AXES; axis++) {
        if (!geo_given(step, GEO_V_1 + axis) || (!push && stack->depth[axis] == 0))
            continue;
        const int slot =
            push ? __builtin_ctz(~stack->taken) : stack->slots[axis][--stack->depth[axis]];
        if (slot >= GEO_MAX_SAVED)
            return "too many coordinates are pushed at once; pop some first";
        if (push)
            stack->slots[axis][stack->depth[axis]++] = slot;
        stack->taken ^= 1U << slot;
        recipe_add(recipe, push ? MOVE_SAVE : MOVE_RESTORE)->stash = (struct stash){axis, slot};
    }
    return NULL;
}

static int append_recipe(struct lowering *state)
{
    if (state->move_count + RECIPE_MAX_MOVES > state->move_capacity) {
        const int capacity = 2 * (state->move_count + RECIPE_MAX_MOVES);
        struct move *moves = realloc(state->moves, capacity * sizeof *moves);
        if (!moves)
            return fail(builder_error(state->builder), GPUIMG_ERR_NO_MEMORY,
                        "the daemon is out of memory");
        state->moves = moves;
        state->move_capacity = capacity;
    }
    memcpy(state->moves + state->move_count, state->recipe.moves,
           state->recipe.count * sizeof *state->moves);
    state->move_count += state->recipe.count;
    return GPUIMG_OK;
}

static int read_route(struct lowering *state, struct path *path)
{
    struct stack stack = {0};
    path->first = state->move_count;
    for (uint32_t count = read_whole(state, GEO_MAX_STEPS); count > 0; count--) {
        struct geo_step step;
        read_step(state, &step);
        if (state->malformed)
            break;
        const char *problem = geo_takes(step.method, GEO_V_1)
                                  ? stack_recipe(&state->recipe, &step, &stack)
                                  : recipe_make(&state->recipe, &step);
        if (problem)
            return builder_refuse(state->builder, "+proj=%s cannot run: %s",
                                  geo_methods[step.method].name, problem);
        const int status = append_recipe(state);
        if (status)
            return status;
    }
    path->count = state->move_count - path->first;
    return GPUIMG_OK;
}

static void read_area(struct lowering *state, int index, uint32_t routes)
{
    struct area *area = &state->areas[index];
    area->path = state->paths[read_whole(state, routes - 1)];
    area->min_x = read_real(state);
    area->min_y = read_real(state);
    area->max_x = read_real(state);
    area->max_y = read_real(state);
    for (size_t word = 0; word < geo_words(index); word++)
        area->displaces[word] = read_whole(state, UINT32_MAX);
}

/* Fills in all of `geo` but its pointers. */
static int read_program(struct lowering *state, struct geo *geo)
{
    geo->wrap_axis = (int32_t)read_whole(state, 2);
    const uint32_t fallback = read_whole(state, GEO_MAX_ROUTES - 1);
    const uint32_t routes = read_whole(state, GEO_MAX_ROUTES);
    geo->area_count = (int32_t)read_whole(state, GEO_MAX_CANDIDATES);
    state->malformed |= fallback >= routes;
    for (uint32_t i = 0; i < routes; i++) {
        const int status = read_route(state, &state->paths[i]);
        if (status)
            return status;
    }
    for (int i = 0; i < geo->area_count; i++)
        read_area(state, i, routes);
    if (state->malformed || state->next != state->end)
        return builder_refuse(state->builder,
                              "the compiled program is not one that this daemon knows; use a "
                              "libgpuimg that is no newer than gpuimgd");
    geo->locator = state->paths[0];
    geo->fallback = state->paths[fallback];
    return GPUIMG_OK;
}

/* Each coordinate of the output depends on all of the input's. */
static struct rect whole_rows(const void *params, struct rect out)
{
    const struct geo *geo = params;
    return (struct rect){.y = out.y, .width = geo->width, .height = out.height};
}

static const struct stage_kind geo_stage = {
    .name = "geo",
    .cpu = geo_cpu,
    .cuda = CUDA_LAUNCHER(geo_cuda),
    .footprint = whole_rows,
};

static int add_stage(const struct lowering *state, struct geo geo, struct shape shape)
{
    struct builder *builder = state->builder;
    if (state->move_count > 0) {
        geo.moves = builder_copy(builder, state->moves, state->move_count * sizeof *state->moves);
        if (!geo.moves)
            return builder_error(builder)->code;
    }
    if (geo.area_count > 0) {
        geo.areas = builder_copy(builder, state->areas, geo.area_count * sizeof *state->areas);
        if (!geo.areas)
            return builder_error(builder)->code;
    }
    struct stage *stage = builder_add(builder, &geo_stage, shape, sizeof geo);
    if (!stage)
        return builder_error(builder)->code;
    *(struct geo *)stage->params = geo;
    stage->reads_unaligned = stage->writes_unaligned = true;
    stage->sample_work = MOVE_WORK * min64(state->move_count, GEO_MAX_STEPS) + geo.area_count;
    return GPUIMG_OK;
}

static int lower_program(struct builder *builder, const struct op_arg *program)
{
    const struct shape in = builder_shape(builder);
    if (in.type != GPUIMG_F64 || in.channels != 1 || in.width < 2 || in.width > GEO_AXES)
        return builder_refuse(builder,
                              "points are the rows of a one-channel f64 array of width 2 or 3, but "
                              "the input is %s with %d channel%s and width %" PRId64
                              "; reshape it, or put convert f64 first",
                              type_name(in.type), in.channels, in.channels == 1 ? "" : "s",
                              in.width);
    struct lowering *state = calloc(1, sizeof *state);
    if (!state)
        return fail(builder_error(builder), GPUIMG_ERR_NO_MEMORY, "the daemon is out of memory");
    state->builder = builder;
    state->next = program->values;
    state->end = program->count ? program->values + program->count : program->values;
    struct geo geo = {.width = (int32_t)in.width};
    int status = read_program(state, &geo);
    if (!status)
        status = add_stage(state, geo, in);
    free(state->moves);
    free(state);
    return status;
}

static int lower_crs(struct builder *builder, const struct op_call *call)
{
    return lower_program(builder, &call->args[CRS_PROGRAM]);
}

static int lower_proj(struct builder *builder, const struct op_call *call)
{
    return lower_program(builder, &call->args[PROJ_PROGRAM]);
}

const struct op_lowering geo_ops[] = {
    {"crs", lower_crs},
    {"proj", lower_proj},
    {0},
};
