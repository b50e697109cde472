/* Turns a mask into a list of bad pixels, and repairs them on the CPU. */
#include "kernels/mosaic/badpixels.h"

#include "kernels/builder.h"
#include "kernels/copy/copy.h"

#include <inttypes.h>

void badpixels_cpu(const void *params, const struct stage_io *io)
{
    const struct badpixels *bad = params;
    struct stage_io copy = *io;
    copy.in = view_under_output(io);
    repack_cpu(NULL, &copy);
    const int64_t *starts = bad->row_starts + io->out.y0;
    for (int64_t frame = 0; frame < io->frames; frame++)
        for (int64_t i = starts[0]; i < starts[io->out.height]; i++)
            badpixels_repair(io->in.type, &io->in, &io->out, frame, bad->list[i], bad->reach);
}

struct search {
    const struct builder *builder;
    const struct table *mask;
    int64_t reach;
};

static bool is_good(const struct table *mask, int64_t x, int64_t y)
{
    const struct shape shape = mask->shape;
    return x >= 0 && x < shape.width && y >= 0 && y < shape.height &&
           sample_load(shape.type, mask->data, y * shape.width + x) == 0;
}

/* Counts the masked pixels that have a good neighbour. `list` and `row_starts` may be NULL. */
static int64_t scan(const struct search *search, struct bad_pixel *list, int64_t *row_starts)
{
    const struct table *mask = search->mask;
    int64_t count = 0;
    for (int64_t y = 0; y < mask->shape.height; y++) {
        for (int64_t x = 0; x < mask->shape.width && !builder_is_abandoned(search->builder); x++) {
            if (is_good(mask, x, y))
                continue;
            uint32_t good = 0;
            for (int n = 0; n < NEIGHBOURS; n++) {
                const int64_t dx = search->reach * neighbour_dx(n),
                              dy = search->reach * neighbour_dy(n);
                good |= (uint32_t)is_good(mask, x + dx, y + dy) << n;
            }
            if (good && list)
                list[count] = (struct bad_pixel){(int32_t)x, (int32_t)y, good};
            count += good != 0;
        }
        if (row_starts)
            row_starts[y + 1] = count;
    }
    return count;
}

/* The row starts, and then the list. */
static int fill(void *data, const void *context)
{
    const struct search *search = context;
    int64_t *row_starts = data;
    scan(search, (struct bad_pixel *)(row_starts + search->mask->shape.height + 1), row_starts);
    return GPUIMG_OK;
}

int badpixels_prepare(struct builder *builder, const struct table *mask, struct badpixels *bad)
{
    if (mask->shape.channels != 1 || mask->frames != 1)
        return builder_refuse(builder,
                              "@%s has %" PRId64 " frame%s of %d channel%s; give a mask that is "
                              "one frame with one channel",
                              mask->name, mask->frames, mask->frames == 1 ? "" : "s",
                              mask->shape.channels, mask->shape.channels == 1 ? "" : "s");
    const int status = table_check_size(builder, mask);
    if (status)
        return status;
    const int64_t starts = mask->shape.height + 1;
    const struct search search = {builder, mask, bad->reach};
    bad->count = scan(&search, NULL, NULL);
    bad->row_starts = builder_constant(
        builder, starts * sizeof *bad->row_starts + bad->count * sizeof *bad->list, fill, &search);
    if (!bad->row_starts)
        return builder_error(builder)->code;
    bad->list = (const struct bad_pixel *)(bad->row_starts + starts);
    return GPUIMG_OK;
}
