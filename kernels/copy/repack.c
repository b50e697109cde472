/* Copies rows between any two alignments and strides, on the CPU. */
#include "kernels/copy/copy.h"

#include <string.h>

void repack_cpu(const void *params, const struct stage_io *io)
{
    (void)params;
    const size_t bytes = view_row_bytes(&io->out);
    for (int64_t frame = 0; frame < io->frames; frame++)
        for (int64_t y = 0; y < io->out.height; y++)
            memcpy(view_row(&io->out, frame, y), view_row(&io->in, frame, y), bytes);
}

static const struct stage_kind repack_kind = {
    .name = "repack",
    .cpu = repack_cpu,
    .cuda = CUDA_LAUNCHER(repack_cuda),
};

const struct stage repack_stage = {
    .kind = &repack_kind, .reads_unaligned = true, .writes_unaligned = true};
