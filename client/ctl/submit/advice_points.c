/* Looks out for axes and heights that `crs` and `proj` take otherwise than the user means them. */
#include <ctype.h>
#include <math.h>

#include "client/ctl/ctl.h"
#include "client/ctl/submit/advice.h"
#include "client/ctl/submit/tally.h"

/* What the input's rows go through, as points, on their way to an output. */
struct route {
    const struct gpuimg_operation *first, *last; /* NULL if they are not points */
    const struct gpuimg_operation *geocentric;   /* one that needs X, Y and Z */
    const struct gpuimg_operation *vertical;     /* one that should change the heights */
    bool whole;                                  /* no other kind of operation follows */
};

static const struct gpuimg_coordinates *coordinates(const struct task *task,
                                                    const struct gpuimg_operation *op)
{
    return &task->request->chain.coordinates[op->index];
}

static struct route route_to(const struct task *task, unsigned output)
{
    struct route route = {0};
    const struct gpuimg_operation *op = NULL;
    while ((op = chain_next(&task->request->chain, output, op)) &&
           chain_op_is(op, "crs|proj|convert|copy")) {
        if (!chain_op_is(op, "crs|proj"))
            continue;
        route.first = route.first ? route.first : op;
        route.last = op;
        if (coordinates(task, op)->source & GPUIMG_AXES_GEOCENTRIC)
            route.geocentric = op;
        if (coordinates(task, op)->heights != GPUIMG_HEIGHTS_ALIKE)
            route.vertical = op;
    }
    route.whole = !op;
    return route;
}

/* ---- Heights ---- */

static void note_height(const struct task *task, const struct gpuimg_operation *op)
{
    ctl_note("%s: heights are not converted, since %s", task->name,
             coordinates(task, op)->heights == GPUIMG_HEIGHTS_NEED_3D
                 ? "one of the CRSs has no height axis; name a 3-D or compound one, such as "
                   "EPSG:4979 in place of EPSG:4326"
                 : "that needs a geoid or other grid, and grids are not supported; convert them "
                   "with PROJ's cs2cs and the grid that projinfo -s FROM -t TO names");
}

int advise_on_point_plan(const struct task *task, unsigned output, struct problem *problem)
{
    const struct route route = route_to(task, output);
    const bool has_z = task->session->planned.width == MAX_POINT_WIDTH;
    if (route.geocentric && !has_z)
        return complain(problem,
                        "%s takes geocentric points, so it needs z as well as x and y; give all "
                        "three columns, with --columns X,Y,Z if there are others",
                        route.geocentric->name);
    if (route.last && coordinates(task, route.last)->target & GPUIMG_AXES_GEOCENTRIC && !has_z)
        ctl_note("%s: the results are geocentric, but lack z; add a column of heights to the input",
                 task->name);
    if (route.vertical && coordinates(task, route.vertical)->heights == GPUIMG_HEIGHTS_NEED_GRID &&
        has_z)
        note_height(task, route.vertical);
    return 0;
}

/* PROJ chooses an operation for each point, so only the results show what became of a height. */
void advise_on_heights(const struct task *task, unsigned output, const struct batch *batch)
{
    const struct route route = route_to(task, output);
    const struct gpuimg_layout *layout = &task->session->planned;
    if (!route.vertical || layout->width != MAX_POINT_WIDTH || !tally_applies(task))
        return;
    const double *before = batch->input, *after = batch->outputs[output];
    for (uint64_t point = 0; point < batch->frames * layout->height; point++) {
        const uint64_t z = point * MAX_POINT_WIDTH + 2;
        if (isfinite(after[z]) && after[z] == before[z]) {
            note_height(task, route.vertical);
            return;
        }
    }
}

/* ---- Headers ---- */

/* Whether any word of a name, such as utm_north or decimalLatitude, is one of `words`. */
static bool has_word(struct span name, const char *words)
{
    const unsigned char *text = (const unsigned char *)name.text;
    for (size_t start = 0, end = 1; end <= name.length; end++) {
        if (end < name.length && isalpha(text[end - 1]) && isalpha(text[end]) &&
            !(islower(text[end - 1]) && isupper(text[end])))
            continue;
        if (csv_is_one_of((struct span){name.text + start, end - start}, words))
            return true;
        start = end;
    }
    return false;
}

/*
 * The flag of the order that two names spell, or 0 if they say nothing about these axes. A result
 * is not held to the names of another kind of coordinate: nobody takes metres under "lat" for a
 * latitude.
 */
static uint32_t named_order(const struct span names[2], uint32_t axes, bool result)
{
    const bool angles = axes & GPUIMG_AXES_ANGLES;
    const struct {
        const char *east, *north;
        bool applies;
    } pairs[] = {
        {CSV_LONGITUDES, CSV_LATITUDES, !result || angles},
        {CSV_EASTINGS "|eastings|ost|rechtswert", CSV_NORTHINGS "|northings|nord|hochwert",
         !result || !angles},
        {"x", "y", !(axes & GPUIMG_AXES_X_IS_NORTH)},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        for (int east = 0; east < 2; east++) {
            if (has_word(names[east], pairs[i].east) && has_word(names[!east], pairs[i].north))
                return !pairs[i].applies ? 0
                       : east            ? GPUIMG_AXES_NORTH_FIRST
                                         : GPUIMG_AXES_EAST_FIRST;
        }
    }
    return 0;
}

static bool contradicts(const struct span names[2], uint32_t axes, bool result)
{
    const uint32_t named = named_order(names, axes, result);
    const uint32_t order = axes & (GPUIMG_AXES_EAST_FIRST | GPUIMG_AXES_NORTH_FIRST);
    return named && order && named != order;
}

static const char *first_axis(uint32_t axes)
{
    if (axes & GPUIMG_AXES_EAST_FIRST)
        return axes & GPUIMG_AXES_ANGLES ? "longitude" : "easting";
    return axes & GPUIMG_AXES_ANGLES ? "latitude" : "northing";
}

/* The change of xy= that turns these axes round, or NULL. */
static const char *xy_cure(const struct gpuimg_operation *op, uint32_t axes)
{
    if (!(axes & GPUIMG_AXES_XY_SWAPS))
        return NULL;
    return chain_op_number(op, "xy") != 0 ? "drop xy=1" : "add xy=1";
}

static void advise_on_axes(const struct task *task, unsigned output, const struct route *route,
                           const struct span names[2])
{
    const uint32_t in = coordinates(task, route->first)->source;
    const uint32_t out = coordinates(task, route->last)->target;
    const char *cure = xy_cure(route->first, in);
    if (contradicts(names, in, false)) {
        ctl_note("%s: the header has '%.*s' first, but %s takes the %s first; %s%sgive --columns "
                 "'%.*s,%.*s'",
                 task->name, CSV_SHOWN(names[0]), route->first->name, first_axis(in),
                 cure ? cure : "", cure ? ", or " : "", CSV_SHOWN(names[1]), CSV_SHOWN(names[0]));
    } else if (route->whole && task->outputs[output].writer.encoder->delimiter &&
               !(in & GPUIMG_AXES_GEOCENTRIC) && contradicts(names, out, true)) {
        /* Where xy= turns the input's axes too, the columns have to follow. */
        const bool both = route->first == route->last && cure;
        cure = xy_cure(route->last, out);
        ctl_note("%s: the %s is written under '%.*s'; %s%s", task->name, first_axis(out),
                 CSV_SHOWN(names[0]), cure ? cure : "swap the two names in the result",
                 cure && both ? ", and give --columns in the other order" : "");
    }
}

void advise_on_header(const struct task *task, const struct csv_reader *csv)
{
    const struct csv_record *header = &csv->record;
    const uint16_t *columns = csv->dialect.columns;
    const struct span names[2] = {csv_value(header, columns[0]), csv_value(header, columns[1])};
    for (unsigned output = 0; output < task->request->chain.outputs; output++) {
        const struct route route = route_to(task, output);
        if (route.first)
            advise_on_axes(task, output, &route, names);
        for (size_t i = 0; route.vertical && csv->dialect.width == 2 && i < header->count; i++) {
            if (csv_is_named(header, i, CSV_HEIGHTS))
                ctl_note("%s: the heights under '%.*s' are not converted; add that column to "
                         "--columns",
                         task->name, CSV_SHOWN(csv_value(header, i)));
        }
    }
}
