/* Transforms points on the CPU. */
#include "kernels/geo/transform.h"

void geo_cpu(const void *params, const struct stage_io *io)
{
    for (int64_t frame = 0; frame < io->frames; frame++)
        for (int64_t y = 0; y < io->out.height; y++)
            transform_row(params, &io->in, &io->out, frame, y);
}
