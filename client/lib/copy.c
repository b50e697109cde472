/* Copies an array with any strides, in pieces that several threads can take. */
#include <stdbool.h>
#include <string.h>

#include "client/lib/api.h"
#include "client/lib/copy_threads.h"

/* A piece fits in a core's own cache, and takes some microseconds. */
#define PIECE_BYTES (64 << 10)

/*
 * Pieces that are taken one after another lie in this many different regions of the array.
 * Otherwise the threads would all fault on the same fresh huge page, and each would clear one.
 */
#define REGIONS 8

/* A last axis up to this long is too short to be the inner loop. */
#define MAX_SHORT_AXIS 4

struct axis {
    uint64_t count;
    int64_t to_stride, from_stride;
};

/* A copy as rows of pixels: the last of `axes` runs along a row, and `samples` within a pixel. */
struct walk {
    char *to;
    const char *from;
    size_t sample_bytes;
    struct axis axes[GPUIMG_MAX_COPY_AXES], samples;
    unsigned axis_count;
    uint64_t pixels, piece_pixels;
    uint32_t region_pieces;
};

static uint64_t magnitude(int64_t stride)
{
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

/* Orders the axes as the target lies in memory, without those of length 1. */
static void sort_axes(struct walk *walk, const struct gpuimg_array_copy *copy)
{
    for (uint32_t i = 0; i < copy->axes; i++) {
        const struct axis axis = {copy->shape[i], copy->to_strides[i], copy->from_strides[i]};
        if (axis.count == 1)
            continue;
        unsigned at = walk->axis_count++;
        for (; at && magnitude(walk->axes[at - 1].to_stride) < magnitude(axis.to_stride); at--)
            walk->axes[at] = walk->axes[at - 1];
        walk->axes[at] = axis;
    }
}

/* Makes one axis of two wherever, in both arrays, the outer one just continues the inner one. */
static void join_axes(struct walk *walk)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < walk->axis_count; i++) {
        struct axis inner = walk->axes[i];
        const struct axis *outer = kept ? &walk->axes[kept - 1] : NULL;
        if (outer && (uint64_t)outer->to_stride == inner.count * (uint64_t)inner.to_stride &&
            (uint64_t)outer->from_stride == inner.count * (uint64_t)inner.from_stride)
            inner.count *= walk->axes[--kept].count;
        walk->axes[kept++] = inner;
    }
    walk->axis_count = kept;
}

/* Inlined with a constant `bytes`, so that a sample takes one load and one store. */
static inline void copy_spaced(char *to, const char *from, struct axis along, size_t bytes)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < (int64_t)along.count; i++)
        memcpy(to + i * along.to_stride, from + i * along.from_stride, bytes);
}

static void copy_line(char *to, const char *from, struct axis along, size_t bytes)
{
    if (along.to_stride == (int64_t)bytes && along.from_stride == (int64_t)bytes)
        memcpy(to, from, along.count * bytes);
    else if (bytes == sizeof(uint8_t))
        copy_spaced(to, from, along, sizeof(uint8_t));
    else if (bytes == sizeof(uint16_t))
        copy_spaced(to, from, along, sizeof(uint16_t));
    else if (bytes == sizeof(uint32_t))
        copy_spaced(to, from, along, sizeof(uint32_t));
    else
        copy_spaced(to, from, along, sizeof(uint64_t));
}

/* Copies from pixel number `first` to the end of its row, or to `end`. Returns the next pixel. */
static uint64_t copy_row(const struct walk *walk, uint64_t first, uint64_t end)
{
    char *to = walk->to;
    const char *from = walk->from;
    uint64_t rest = first;
    for (unsigned i = walk->axis_count; i--; rest /= walk->axes[i].count) {
        const int64_t index = (int64_t)(rest % walk->axes[i].count);
        to += index * walk->axes[i].to_stride;
        from += index * walk->axes[i].from_stride;
    }
    struct axis row = walk->axes[walk->axis_count - 1];
    row.count -= first % row.count;
    if (row.count > end - first)
        row.count = end - first;
    const struct axis *samples = &walk->samples;
    for (int64_t i = 0; i < (int64_t)samples->count; i++)
        copy_line(to + i * samples->to_stride, from + i * samples->from_stride, row,
                  walk->sample_bytes);
    return first + row.count;
}

static void copy_piece(const void *context, uint32_t piece)
{
    const struct walk *walk = context;
    const uint64_t place = (uint64_t)(piece % REGIONS) * walk->region_pieces + piece / REGIONS;
    uint64_t pixel = place * walk->piece_pixels, end = pixel + walk->piece_pixels;
    if (end > walk->pixels)
        end = walk->pixels;
    while (pixel < end)
        pixel = copy_row(walk, pixel, end);
}

/* Also gives the array's size. */
static int check_copy(const struct gpuimg_array_copy *copy, uint64_t *bytes)
{
    const uint32_t sample = copy->sample_bytes;
    if (!sample || sample > sizeof(uint64_t) || (sample & (sample - 1)))
        return api_fail(GPUIMG_ERR_INVALID, "sample_bytes is %u; use 1, 2, 4 or 8", sample);
    if (copy->axes > GPUIMG_MAX_COPY_AXES)
        return api_fail(GPUIMG_ERR_LIMIT, "an array with %u axes is over the limit of %d",
                        copy->axes, GPUIMG_MAX_COPY_AXES);
    if (copy->threads > GPUIMG_MAX_COPY_THREADS)
        return api_fail(GPUIMG_ERR_LIMIT, "a copy on %u threads is over the limit of %d",
                        copy->threads, GPUIMG_MAX_COPY_THREADS);
    if (copy->reserved)
        return api_fail(GPUIMG_ERR_INVALID, "a reserved field is not zero; zero the whole struct");
    *bytes = sample;
    for (uint32_t i = 0; i < copy->axes; i++)
        if (__builtin_mul_overflow(*bytes, copy->shape[i], bytes))
            *bytes = UINT64_MAX;
    if (*bytes > GPUIMG_MAX_BUFFER_BYTES)
        return api_fail(GPUIMG_ERR_LIMIT, "the array is over the limit of %s; copy it in parts",
                        size_text(GPUIMG_MAX_BUFFER_BYTES).text);
    if (*bytes && (!copy->to || !copy->from))
        return api_fail(GPUIMG_ERR_INVALID, "the copy's `to` or `from` is NULL");
    return GPUIMG_OK;
}

int gpuimg_copy_array(const struct gpuimg_array_copy *copy)
{
    struct gpuimg_array_copy ours;
    uint64_t bytes = 0;
    if (struct_read(&ours, sizeof ours, copy, "gpuimg_array_copy") || check_copy(&ours, &bytes))
        return last_error()->code;
    if (!bytes)
        return GPUIMG_OK;

    struct walk walk = {
        .to = ours.to, .from = ours.from, .sample_bytes = ours.sample_bytes, .samples.count = 1};
    sort_axes(&walk, &ours);
    join_axes(&walk);
    if (!walk.axis_count)
        walk.axes[walk.axis_count++].count = 1;
    if (walk.axis_count > 1 && walk.axes[walk.axis_count - 1].count <= MAX_SHORT_AXIS)
        walk.samples = walk.axes[--walk.axis_count];

    /* A small array is one piece. Any other has the same number of pieces in each region. */
    walk.pixels = bytes / (walk.samples.count * walk.sample_bytes);
    walk.region_pieces = (uint32_t)(bytes / REGIONS / PIECE_BYTES);
    const uint32_t pieces = walk.region_pieces ? REGIONS * walk.region_pieces : 1;
    walk.piece_pixels = (walk.pixels + pieces - 1) / pieces;
    copy_threads_run(ours.threads, pieces, copy_piece, &walk);
    return GPUIMG_OK;
}
