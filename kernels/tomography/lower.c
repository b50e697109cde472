/* Checks the arguments of `backproject`, and turns it into a filter and a back-projection. */
#include <inttypes.h>

#include "kernels/builder.h"
#include "kernels/pixel/pixel.h"
#include "kernels/tomography/backproject.h"
#include "kernels/tomography/ramp.h"

#define TERM_WORK 0.5 /* for one pixel and one angle */

/* With this many angles a block of the CUDA kernel lasts about as long as a camera's whole job. */
#define ANGLES_OF_SLOW_BLOCKS 128

/* Angles are taken for radians if there are this many, and they span pi or 2 pi this closely. */
#define FEWEST_SUSPECT_ANGLES 8
#define SUSPECT_SPAN_ERROR 0.002
/* A real scan may miss its end by some degrees. So many angles are hardly degrees anyway. */
#define FEWEST_SCAN_ANGLES 100
#define SCAN_SPAN_ERROR 0.2

static struct rect whole_sinogram(const void *params, struct rect out)
{
    (void)out;
    const struct backproject *scan = params;
    return (struct rect){0, 0, scan->columns, scan->angles};
}

static const struct stage_kind backproject_stage = {
    .name = "backproject",
    .cpu = backproject_cpu,
    .cuda = CUDA_LAUNCHER(backproject_cuda),
    .cuda_each = CUDA_LAUNCHER(backproject_cuda_each),
    .footprint = whole_sinogram,
};

static int check_sinogram(struct builder *builder)
{
    const struct shape in = builder_shape(builder);
    if (in.channels > 1)
        return builder_refuse(builder,
                              "the frames have %d channels, but a sinogram has one; pick it with "
                              "`channels`",
                              in.channels);
    if (in.width > BACKPROJECT_MAX_SIDE || in.height > BACKPROJECT_MAX_SIDE)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "a sinogram has %" PRId64 " columns and %" PRId64
                    " rows, but the limit for each is %d; `bin` or `crop` it",
                    in.width, in.height, BACKPROJECT_MAX_SIDE);
    return GPUIMG_OK;
}

/* A scan's last angle either closes the half or whole turn, or stops one step short of that. */
static bool looks_like_radians(double span, int64_t count)
{
    const double with_step = span + span / (double)(count - 1);
    const double error = count >= FEWEST_SCAN_ANGLES ? SCAN_SPAN_ERROR : SUSPECT_SPAN_ERROR;
    bool found = false;
    for (int half_turns = 1; half_turns <= 2; half_turns++)
        found |=
            fabs(span - half_turns * M_PI) < error || fabs(with_step - half_turns * M_PI) < error;
    return found && count >= FEWEST_SUSPECT_ANGLES;
}

static int check_angles(struct builder *builder, const struct table *table)
{
    const struct shape shape = table->shape;
    const int64_t count = table_samples(table);
    const int64_t rows = builder_shape(builder).height;
    if (count != max64(max64(table->frames, shape.height), max64(shape.width, shape.channels)))
        return builder_refuse(builder,
                              "@%s must be one row or one column of angles, but it has %" PRId64
                              " frame(s) of %" PRId64 "x%" PRId64 " with %d channel(s)",
                              table->name, table->frames, shape.width, shape.height,
                              shape.channels);
    if (count != rows)
        return builder_refuse(builder,
                              "@%s has %" PRId64 " angles, but a frame has %" PRId64
                              " rows; a sinogram has a row for each angle, so read a stack of "
                              "projections with the axes hnw",
                              table->name, count, rows);
    double least = INFINITY, most = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        const double degrees = sample_load(shape.type, table->data, i);
        if (!isfinite(degrees))
            return builder_refuse(builder,
                                  "angle %" PRId64 " of @%s, counting from 0, is %g; every angle "
                                  "must be finite",
                                  i, table->name, degrees);
        least = fmin(least, degrees);
        most = fmax(most, degrees);
    }
    if (looks_like_radians(most - least, count))
        return builder_refuse(builder,
                              "@%s goes from %g to %g, which looks like radians; give the angles "
                              "in degrees",
                              table->name, least, most);
    return GPUIMG_OK;
}

struct angles {
    const struct table *table; /* NULL if they are spread evenly */
    int64_t count;
};

static int fill_directions(void *data, const void *context)
{
    const struct angles *angles = context;
    const struct table *table = angles->table;
    struct direction *directions = data;
    for (int64_t i = 0; i < angles->count; i++) {
        const double degrees = table ? sample_load(table->shape.type, table->data, i)
                                     : (double)i * (180 / (double)angles->count);
        const double radians = degrees * (M_PI / 180);
        directions[i] = (struct direction){cos(radians), sin(radians)};
    }
    return GPUIMG_OK;
}

static int bind_center(void *params, const void *context, const double *numbers,
                       struct error *error)
{
    (void)error;
    struct backproject *scan = params;
    const bool *given = context;
    const int32_t middle = scan->columns / 2;
    scan->center = *given ? numbers[0] : middle;
    return GPUIMG_OK;
}

/* Its input is f32. `weight` is what the sum over a half turn is multiplied by. */
static int add_backprojection(struct builder *builder, const struct op_call *call, double weight)
{
    const struct shape in = builder_shape(builder);
    const int64_t size =
        op_given(call, BACKPROJECT_SIZE) ? op_integer(call, BACKPROJECT_SIZE) : in.width;
    const struct angles angles = {builder_table(builder, call, BACKPROJECT_ANGLES), in.height};
    const struct direction *directions =
        builder_constant(builder, angles.count * sizeof *directions, fill_directions, &angles);
    if (!directions)
        return builder_error(builder)->code;
    const struct shape out = {GPUIMG_F32, 1, size, size};
    struct stage *stage = builder_add(builder, &backproject_stage, out, sizeof(struct backproject));
    if (!stage)
        return builder_error(builder)->code;
    *(struct backproject *)stage->params = (struct backproject){
        .directions = directions,
        .columns = (int32_t)in.width,
        .angles = (int32_t)angles.count,
        .axis = (int32_t)(size / 2),
        .scale = (float)(weight / (double)angles.count),
    };
    stage->reads_unaligned = stage->writes_unaligned = true;
    const double in_squares = (double)round_up(size, SQUARE_SIDE) / (double)size;
    stage->sample_work = TERM_WORK * (double)angles.count * in_squares * in_squares;
    stage->block_side = SQUARE_SIDE;
    stage->slow_blocks = angles.count >= ANGLES_OF_SLOW_BLOCKS;
    const bool given = op_given(call, BACKPROJECT_CENTER);
    return builder_bind(
        builder, stage->params,
        (struct binder){bind_center, &given, sizeof given, call, BACKPROJECT_CENTER, .count = 1});
}

static int lower_backproject(struct builder *builder, const struct op_call *call)
{
    const struct table *angles = builder_table(builder, call, BACKPROJECT_ANGLES);
    const enum ramp_window window = (enum ramp_window)op_integer(call, BACKPROJECT_FILTER);
    const bool filters = window != RAMP_NONE;
    if (check_sinogram(builder) || (angles && check_angles(builder, angles)) ||
        (filters ? ramp_add(builder, window) : convert_add(builder, GPUIMG_F32)))
        return builder_error(builder)->code;
    /* scikit-image doubles its filters and halves every slice, even one without a filter. */
    return add_backprojection(builder, call, filters ? M_PI : M_PI / 2);
}

const struct op_lowering tomography_ops[] = {
    {"backproject", lower_backproject},
    {0},
};
