/* The stage that moves whole pixels: any run of flips, quarter turns and crops, as one mapping. */
#ifndef KERNELS_ORIENT_ORIENT_H
#define KERNELS_ORIENT_ORIENT_H

#include "kernels/stage.h"

/*
 * Output pixel (x, y) is input pixel (origin_x + step_x * u, origin_y + step_y * v), where (u, v)
 * is (y, x) if `transposed` and else (x, y). Steps are 1 or -1.
 */
struct orient {
    int64_t origin_x, origin_y;
    int32_t step_x, step_y;
    bool transposed;
};

/* The same mapping between the tiles of `io`. */
SHARED_FN struct orient orient_between_tiles(const struct orient *whole, const struct stage_io *io)
{
    struct orient local = *whole;
    local.origin_x += whole->step_x * (whole->transposed ? io->out.y0 : io->out.x0) - io->in.x0;
    local.origin_y += whole->step_y * (whole->transposed ? io->out.x0 : io->out.y0) - io->in.y0;
    return local;
}

LAUNCHER void orient_cuda(const void *params, const struct stage_io *io, void *stream);
LAUNCHER void transpose_cuda(const struct orient *map, const struct stage_io *io, void *stream);

#ifndef __CUDACC__
struct builder;

void orient_cpu(const void *params, const struct stage_io *io);

/* Adds a clockwise turn by 0 to 3 right angles. */
int orient_add_turn(struct builder *builder, int quarters);

/* Adds a stage that changes nothing. */
int orient_add_copy(struct builder *builder);
#endif

#endif
