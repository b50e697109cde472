/* Checks and repacks the table of `delaysum`, and runs the stage on the CPU. */
#include "kernels/ultrasound/delaysum.h"

#include "kernels/sample.h"
#include "kernels/ultrasound/lower.h"

#include <inttypes.h>

#define MAX_ELEMENTS 32768 /* so that a sum of 16-bit samples fits an i32 */
#define BATCH_FRAMES 8
#define CPU_RUN 256 /* pixels whose sums stay in the first-level cache */

static int64_t chunk_elements(const struct delaysum *sum)
{
    return DELAYSUM_CHUNK_BYTES / sum->index_bytes;
}

/* Where an element's index for pixel 0 is. Each later pixel's is chunk_elements further. */
static int64_t element_start(const struct delaysum *sum, int64_t element)
{
    const int64_t per_chunk = chunk_elements(sum);
    return element / per_chunk * sum->pixels * per_chunk + element % per_chunk;
}

/* The sample index at a place in the table, or -1. */
static int64_t index_at(const struct delaysum *sum, int64_t place)
{
    if (sum->index_bytes == sizeof(int32_t))
        return ((const int32_t *)sum->table)[place];
    const uint16_t index = ((const uint16_t *)sum->table)[place];
    return index == UINT16_MAX ? -1 : index;
}

/*
 * One channel of up to CPU_RUN pixels. Doubles hold integer sums exactly, and rounding each step to
 * a float gives exactly the float sum that the GPU forms from f32 samples.
 */
static void sum_run(const struct delaysum *sum, const struct stage_io *io, int64_t frame,
                    int channel, int64_t first, int64_t count)
{
    const struct view in = io->in, out = io->out;
    const int64_t step = chunk_elements(sum);
    double totals[CPU_RUN] = {0};
    for (int64_t element = 0; element < in.height; element++) {
        const uint8_t *row = view_row(&in, frame, element);
        const int64_t start = element_start(sum, element) + first * step;
        for (int64_t i = 0; i < count; i++) {
            const int64_t index = index_at(sum, start + i * step);
            if (index < 0)
                continue;
            totals[i] += sample_load(in.type, row, index * in.channels + channel);
            if (in.type == GPUIMG_F32)
                totals[i] = (float)totals[i];
        }
    }
    for (int64_t i = 0; i < count; i++)
        sample_store(out.type, view_row(&out, frame, (first + i) / out.width),
                     (first + i) % out.width * out.channels + channel, totals[i]);
}

static void delaysum_cpu(const void *params, const struct stage_io *io)
{
    const struct delaysum *sum = params;
    const int64_t end = min64((io->pass + 1) * sum->pixels_per_pass, sum->pixels);
    for (int64_t first = io->pass * sum->pixels_per_pass; first < end; first += CPU_RUN)
        for (int64_t frame = 0; frame < io->frames; frame++)
            for (int channel = 0; channel < io->in.channels; channel++)
                sum_run(sum, io, frame, channel, first, min64(CPU_RUN, end - first));
}

static const struct stage_kind delaysum_stage = {
    .name = "delaysum",
    .cpu = delaysum_cpu,
    .cuda = CUDA_LAUNCHER(delaysum_cuda),
};

struct repacking {
    struct builder *builder;
    const struct stage *stage;
    const int32_t *indices; /* [pixel][element] */
};

static int refuse_index(const struct repacking *job, int64_t pixel, int64_t element, int32_t index)
{
    const int64_t columns = job->stage->out.width;
    return builder_refuse(job->builder,
                          "table[%" PRId64 "][%" PRId64 "][%" PRId64 "] is %" PRId32
                          ", but the samples are numbered 0 to %" PRId64 "; use -1 to skip a term",
                          pixel / columns, pixel % columns, element, index,
                          job->stage->in.width - 1);
}

static int repack(void *data, const void *context)
{
    const struct repacking *job = context;
    const struct delaysum sum = *(const struct delaysum *)job->stage->params;
    const int64_t elements = job->stage->in.height, samples = job->stage->in.width;
    const int64_t per_chunk = chunk_elements(&sum);
    for (int64_t pixel = 0; pixel < sum.pixels && !builder_is_abandoned(job->builder); pixel++) {
        for (int64_t chunk = 0; chunk < sum.chunks; chunk++) {
            const int64_t start = (chunk * sum.pixels + pixel) * per_chunk;
            for (int64_t i = 0; i < per_chunk; i++) {
                const int64_t element = chunk * per_chunk + i;
                const int32_t index =
                    element < elements ? job->indices[pixel * elements + element] : -1;
                if (index < -1 || index >= samples)
                    return refuse_index(job, pixel, element, index);
                if (sum.index_bytes == sizeof(int32_t))
                    ((int32_t *)data)[start + i] = index;
                else
                    ((uint16_t *)data)[start + i] = (uint16_t)index;
            }
        }
    }
    return GPUIMG_OK;
}

/* Sets the image's size from the table's. A last axis of at most 4 may arrive as channels. */
static int read_grid(struct builder *builder, const struct table *table, struct shape *out)
{
    const int64_t elements = builder_shape(builder).height;
    const struct shape *shape = &table->shape;
    if (shape->type != GPUIMG_I32)
        return builder_refuse(builder, "table @%s is %s, but sample indices must be i32",
                              table->name, type_name(shape->type));
    if (shape->channels == 1 && shape->width == elements) {
        out->height = table->frames;
        out->width = shape->height;
    } else if (table->frames == 1 && shape->channels == elements) {
        out->height = shape->height;
        out->width = shape->width;
    } else {
        return builder_refuse(builder,
                              "table @%s is %" PRId64 " x %" PRId64 " x %" PRId64
                              " with %d channel(s), but must be rows x columns x %" PRId64
                              ", since the frames have that many elements, one per row",
                              table->name, table->frames, shape->height, shape->width,
                              shape->channels, elements);
    }
    return GPUIMG_OK;
}

int lower_delaysum(struct builder *builder, const struct op_call *call)
{
    const struct shape in = builder_shape(builder);
    if (in.height > MAX_ELEMENTS)
        return fail(builder_error(builder), GPUIMG_ERR_LIMIT,
                    "the frames have %" PRId64 " elements, one per row, but the limit is %d; "
                    "if the rows are samples, put `transpose` first",
                    in.height, MAX_ELEMENTS);
    const struct table *table = builder_table(builder, call, DELAYSUM_TABLE);
    struct shape out = {.type = sample_bytes(in.type) <= 2 ? GPUIMG_I32 : GPUIMG_F32,
                        .channels = in.channels};
    const int status = read_grid(builder, table, &out);
    if (status)
        return status;

    struct stage *stage =
        add_unaligned_stage(builder, &delaysum_stage, out, sizeof(struct delaysum));
    if (!stage)
        return builder_error(builder)->code;
    stage->batch = BATCH_FRAMES;
    struct delaysum *sum = stage->params;
    sum->pixels = out.width * out.height;
    sum->pixels_per_pass = split_into_passes(builder, stage, sum->pixels, in.height * in.channels);
    sum->index_bytes = in.width <= UINT16_MAX ? sizeof(uint16_t) : sizeof(int32_t);
    sum->chunks = ceil_div(in.height, chunk_elements(sum));
    const struct repacking job = {builder, stage, table->data};
    sum->table =
        builder_constant(builder, sum->pixels * sum->chunks * DELAYSUM_CHUNK_BYTES, repack, &job);
    return sum->table ? GPUIMG_OK : builder_error(builder)->code;
}
