/* Looks out for walls, maps and beamforming grids that are probably not what was meant. */
#include "client/ctl/submit/advice.h"

#include <math.h>
#include <stdlib.h>

#include "client/ctl/ctl.h"
#include "client/ctl/formats/samples.h"

/* After these, a map or a list of walls still has the values that its file has. */
#define KEEPING_VALUES "copy|crop|flip|transpose|rotate|channels|gray|median|erode|dilate"

/* The shades of the maps that ROS's map_server saves. */
enum { ROS_OCCUPIED = 0, ROS_UNKNOWN = 205, ROS_FREE = 254 };

/* With this many points to a unit of the walls, rounding is taken to be fine enough. */
enum { FINE_SCALE = 10 };

/* ---- beamform ---- */

/* The shape of the frames that reach `last`, which only a plan of the operations before it knows.
 */
static bool find_input(const struct task *task, unsigned output,
                       const struct gpuimg_operation *last, struct gpuimg_layout *layout)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    const struct chain *chain = &task->request->chain;
    for (const struct gpuimg_operation *op = NULL;
         stream && (op = chain_next(chain, output, op)) != last;)
        fprintf(stream, "%.*s ! ", (int)op->span.length, chain->text + op->span.start);
    gpuimg_plan *plan = NULL;
    if (stream && (fputs("copy", stream), fclose(stream) == 0))
        gpuimg_plan_create(task->session->client, text, &task->session->planned, chain->tables,
                           chain->table_count, &plan);
    const bool found = plan && gpuimg_plan_output(plan, 0, layout) == GPUIMG_OK;
    gpuimg_plan_destroy(plan);
    free(text);
    return found;
}

/* The list in x= and in z=. */
enum { AXIS_FIRST, AXIS_STEP, AXIS_COUNT };

/* The echoes that `beamform` is given: how they were made, and the times that they cover. */
struct record {
    double c, fnumber, pitch, half_array, begin, end;
    const struct gpuimg_argument *angles, *delays;
    uint64_t count;                                 /* of elements */
    const struct gpuimg_table *elements, *transmit; /* either may be NULL */
    double first_firing, last_firing;               /* in `transmit`, with the delays */
};

static double delay_of(const struct record *record, size_t wave)
{
    const struct gpuimg_argument *delays = record->delays;
    return delays->count ? delays->numbers[wave < delays->count ? wave : 0] : 0;
}

/* Whether a plane wave's echo from (x, z) is in the record, if its way back takes such seconds. */
static bool has_plane_echo(const struct record *record, double x, double z, double least,
                           double most)
{
    const struct gpuimg_argument *angles = record->angles;
    for (size_t i = 0; i == 0 || i < angles->count; i++) {
        const double angle = angles->count ? angles->numbers[i] * M_PI / 180 : 0;
        const double sent = (x * sin(angle) + z * cos(angle)) / record->c + delay_of(record, i);
        if (sent + least <= record->end && sent + most >= record->begin)
            return true;
    }
    return false;
}

/* Whether an echo from (x, z) may reach an element of its aperture within the record. */
static bool is_recorded(const struct record *record, double x, double z)
{
    const double c = record->c, reach = record->fnumber > 0 ? z / (2 * record->fnumber) : INFINITY;
    const double nearest = fmax(fabs(x) - record->half_array, 0),
                 farthest = fmin(fabs(x) + record->half_array, reach);
    return nearest <= farthest &&
           has_plane_echo(record, x, z, hypot(nearest, z) / c, hypot(farthest, z) / c);
}

static uint64_t numbers_in(const struct gpuimg_table *table)
{
    return table->layout->height * table->layout->width * table->layout->channels;
}

static void find_firings(struct record *record)
{
    const struct gpuimg_table *table = record->transmit;
    record->first_firing = record->last_firing = NAN;
    for (uint64_t i = 0; table && i < numbers_in(table); i++) {
        const double time =
            sample_value(table->data, table->layout->type, i) + delay_of(record, i / record->count);
        record->first_firing = fmin(record->first_firing, time);
        record->last_firing = fmax(record->last_firing, time);
    }
}

static double distance_to(const struct record *record, uint64_t element, double x, double z)
{
    const struct gpuimg_table *table = record->elements;
    if (!table)
        return hypot(x + record->half_array - (double)element * record->pitch, z);
    const uint64_t row = element * (numbers_in(table) / record->count);
    return hypot(x - sample_value(table->data, table->layout->type, row),
                 z - sample_value(table->data, table->layout->type, row + 1));
}

/* `is_recorded` for elements= or transmit=. It takes any element to fire and to hear. */
static bool is_recorded_by_probe(const struct record *record, double x, double z)
{
    double nearest = INFINITY, farthest = 0; /* in seconds */
    for (uint64_t element = 0; element < record->count; element++) {
        const double travel = distance_to(record, element, x, z) / record->c;
        nearest = fmin(nearest, travel);
        farthest = fmax(farthest, travel);
    }
    if (record->transmit)
        return record->first_firing + 2 * nearest <= record->end &&
               record->last_firing + 2 * farthest >= record->begin;
    return has_plane_echo(record, x, z, nearest, farthest);
}

static void note_empty_image(const struct task *task, const struct record *record)
{
    static const char fact[] =
        "beamform's grid lies wholly outside the record, so the image is empty";
    static const char cure[] =
        "give lengths in metres, times in seconds and fs in Hz, and a row for each element";
    const double half_c = record->c / 2, delay = delay_of(record, 0);
    if (record->elements || record->transmit)
        ctl_note("%s: %s; the record covers the times from %.3g to %.3g; %s, also in the tables",
                 task->name, fact, record->begin, record->end, cure);
    else
        ctl_note("%s: %s; the record covers z from %.3g to %.3g and x from %.3g to %.3g; %s",
                 task->name, fact, (record->begin - delay) * half_c, (record->end - delay) * half_c,
                 -record->half_array, record->half_array, cure);
}

static void advise_on_grid(const struct task *task, unsigned output,
                           const struct gpuimg_operation *op)
{
    struct gpuimg_layout in = {.size = sizeof in};
    if (!find_input(task, output, op, &in))
        return;
    const struct chain *chain = &task->request->chain;
    struct record record = {
        .c = chain_op_number(op, "c"),
        .fnumber = chain_op_number(op, "fnumber"),
        .pitch = chain_op_number(op, "pitch"),
        .half_array = (double)(in.height - 1) / 2 * chain_op_number(op, "pitch"),
        .begin = chain_op_number(op, "t0"),
        .end = chain_op_number(op, "t0") + (double)(in.width - 1) / chain_op_number(op, "fs"),
        .angles = gpuimg_operation_argument(op, "angles"),
        .delays = gpuimg_operation_argument(op, "delay"),
        .count = in.height,
        .elements = chain_table(chain, gpuimg_operation_argument(op, "elements")->text),
        .transmit = chain_table(chain, gpuimg_operation_argument(op, "transmit")->text),
    };
    find_firings(&record);
    const bool any_probe = record.elements || record.transmit;
    const double *x = gpuimg_operation_argument(op, "x")->numbers;
    const double *z = gpuimg_operation_argument(op, "z")->numbers;
    for (int64_t row = 0; row < (int64_t)z[AXIS_COUNT]; row++) {
        for (int64_t column = 0; column < (int64_t)x[AXIS_COUNT]; column++) {
            if ((any_probe ? is_recorded_by_probe
                           : is_recorded)(&record, x[AXIS_FIRST] + (double)column * x[AXIS_STEP],
                                          z[AXIS_FIRST] + (double)row * z[AXIS_STEP]))
                return;
        }
    }
    note_empty_image(task, &record);
}

int advise_on_plan(const struct task *task, struct problem *problem)
{
    const struct chain *chain = &task->request->chain;
    for (unsigned output = 0; output < chain->outputs; output++) {
        if (advise_on_point_plan(task, output, problem))
            return -1;
        for (const struct gpuimg_operation *op = NULL; (op = chain_next(chain, output, op));) {
            if (chain_op_is(op, "beamform"))
                advise_on_grid(task, output, op);
        }
    }
    return 0;
}

/* ---- visibility ---- */

/* A batch's input as rows of samples, which are none for a packed type. */
struct samples {
    const struct gpuimg_layout *layout;
    const char *data;
    uint64_t frame_bytes, row_bytes, per_row, count;
};

static struct samples samples_of(const struct task *task, const struct batch *batch)
{
    const struct gpuimg_layout *layout = &task->session->planned;
    const uint64_t size = gpuimg_type_size(layout->type),
                   per_row = layout->width * layout->channels;
    return (struct samples){
        .layout = layout,
        .data = batch->input,
        .frame_bytes = gpuimg_layout_bytes(layout, 2) - gpuimg_layout_bytes(layout, 1),
        .row_bytes = layout->row_stride ? layout->row_stride : per_row * size,
        .per_row = per_row,
        .count = size ? (batch->repeats ? 1 : batch->frames) * layout->height * per_row : 0};
}

static double sample_at(const struct samples *all, uint64_t index)
{
    const uint64_t row = index / all->per_row, height = all->layout->height;
    return sample_value(all->data + row / height * all->frame_bytes + row % height * all->row_bytes,
                        all->layout->type, index % all->per_row);
}

/*
 * The input counts as a map from ROS if it has more pixels of ROS's shade for "unknown" than of all
 * the shades that ROS never writes.
 */
static void advise_on_map(const struct task *task, const struct samples *all, double open)
{
    uint64_t unknown = 0, foreign = 0;
    for (uint64_t i = 0; open <= ROS_UNKNOWN && i < all->count; i++) {
        const double value = sample_at(all, i);
        unknown += value == ROS_UNKNOWN;
        foreign += value != ROS_UNKNOWN && value != ROS_OCCUPIED && value != ROS_FREE &&
                   value != UINT8_MAX;
    }
    if (unknown > foreign)
        ctl_note("%s: pixels of %d, which in a map from ROS means unknown, count as floor; give "
                 "visibility open=%d to make them walls",
                 task->name, ROS_UNKNOWN, ROS_UNKNOWN + 1);
}

static void advise_on_walls(const struct task *task, const struct samples *all,
                            const struct gpuimg_operation *convert,
                            const struct gpuimg_argument *walls)
{
    const double *size = walls->numbers;
    /* These are NaN if they vary, and then nothing counts as rounded. */
    const double scale = chain_op_number(convert, "scale"),
                 offset = chain_op_number(convert, "offset");
    const double negligible = 1e-3; /* of a point's spacing; above the error of f32 */
    const double factor =
        fmin(FINE_SCALE, floor((walls->most - 1) / fmax(fmax(size[0], size[1]) - 1, 1)));
    bool rounded = false;
    for (uint64_t i = 0; fabs(scale) < FINE_SCALE && factor > 1 && !rounded && i < all->count; i++)
        rounded = fabs(remainder(sample_at(all, i) * scale + offset, 1)) > negligible;
    char shift[CSV_NUMBER_CAPACITY] = "";
    if (offset != 0)
        snprintf(shift, sizeof shift, " offset=%g", offset * factor);
    if (rounded)
        ctl_note(
            "%s: convert rounds the walls to whole numbers, which can shut or open gaps; for a "
            "finer map use 'convert i32 scale=%g%s ! visibility walls=%.0fx%.0f'",
            task->name, scale * factor, shift, (size[0] - 1) * factor + 1,
            (size[1] - 1) * factor + 1);
}

static void advise_on_visibility(const struct task *task, unsigned output,
                                 const struct batch *batch)
{
    const struct gpuimg_operation *op = NULL, *convert = NULL;
    while ((op = chain_next(&task->request->chain, output, op)) && !chain_op_is(op, "visibility")) {
        if (!convert && chain_op_is(op, "convert"))
            convert = op;
        else if (!chain_op_is(op, KEEPING_VALUES))
            return;
    }
    if (!op)
        return;
    const struct samples all = samples_of(task, batch);
    const struct gpuimg_argument *walls = gpuimg_operation_argument(op, "walls");
    if (!walls->count && !convert)
        advise_on_map(task, &all, chain_op_number(op, "open"));
    else if (walls->count && convert)
        advise_on_walls(task, &all, convert, walls);
}

void advise_on_batch(const struct task *task, const struct batch *batch)
{
    for (unsigned output = 0; output < task->request->chain.outputs; output++) {
        advise_on_visibility(task, output, batch);
        advise_on_heights(task, output, batch);
    }
}
