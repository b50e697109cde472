/* What the stages that work pixel by pixel have in common. */
#ifndef KERNELS_PIXEL_PIXEL_H
#define KERNELS_PIXEL_PIXEL_H

#include "kernels/sample.h"

/* The part of the input tile that lies under the output tile. It is as aligned as the input. */
SHARED_FN struct view view_under_output(const struct stage_io *io)
{
    struct view in = io->in;
    in.data = view_row(&in, 0, io->out.y0 - in.y0) + (io->out.x0 - in.x0) * view_pixel_bytes(&in);
    in.x0 = io->out.x0;
    in.y0 = io->out.y0;
    in.width = io->out.width;
    in.height = io->out.height;
    return in;
}

/* Processors differ in the sign and payload of the NaNs that they make, so results use only one. */
SHARED_FN double one_nan(double value)
{
    return isnan(value) ? (double)NAN : value;
}

#ifndef __CUDACC__
struct builder;
struct table;

/* Refuses a table whose width and height are not the frame's. */
int table_check_size(struct builder *builder, const struct table *table);

/* For an operation that needs this plain type: adds a stage that converts to it, if need be. */
int convert_add(struct builder *builder, int32_t type);
#endif

#endif
