/* Moves whole pixels on the CPU: with vectors where that is possible, and else one by one. */
#include "kernels/orient/orient.h"

#include <string.h>

#include "kernels/orient/simd.h"

/* A square of this many pixels a side stays in the first-level cache while it is transposed. */
#define BLOCK 64

/* Inlined with a constant `pixel`, so that each memcpy becomes a move. */
static inline __attribute__((always_inline)) void gather(struct pixel_move move, int64_t first,
                                                         int64_t block_width, int64_t pixel)
{
    for (int64_t top = 0; top < move.height; top += BLOCK) {
        for (int64_t left = first; left < move.width; left += block_width) {
            const int64_t right = min64(left + block_width, move.width);
            for (int64_t y = top; y < min64(top + BLOCK, move.height); y++)
                for (int64_t x = left; x < right; x++)
                    memcpy(move.to + y * move.stride + x * pixel,
                           move.from + y * move.per_y + x * move.per_x, pixel);
        }
    }
}

static struct pixel_move move_of(const struct orient *map, const struct stage_io *io, int64_t frame)
{
    const int64_t pixel = view_pixel_bytes(&io->in);
    const int64_t across = map->step_x * pixel, down = map->step_y * io->in.row_stride;
    struct pixel_move move = {
        .to = view_row(&io->out, frame, 0),
        .from = view_row(&io->in, frame, map->origin_y) + map->origin_x * pixel,
        .width = io->out.width,
        .height = io->out.height,
        .pixel = pixel,
        .stride = io->out.row_stride,
        .per_x = map->transposed ? down : across,
        .per_y = map->transposed ? across : down,
    };
    /* Starting at the last output row reads the input forwards. */
    if (move.per_y < 0) {
        move.to += (move.height - 1) * move.stride;
        move.from += (move.height - 1) * move.per_y;
        move.stride = -move.stride;
        move.per_y = -move.per_y;
    }
    return move;
}

static void orient_frame(const struct orient *map, const struct stage_io *io, int64_t frame)
{
    const struct pixel_move move = move_of(map, io, frame);
    if (move.per_x == move.pixel) {
        for (int64_t y = 0; y < move.height; y++)
            memcpy(move.to + y * move.stride, move.from + y * move.per_y, move.width * move.pixel);
        return;
    }
    const int64_t done = simd_move(&move), block_width = map->transposed ? BLOCK : move.width;
    switch (move.pixel) {
#define GATHER_CASE(bytes)                      \
    case bytes:                                 \
        gather(move, done, block_width, bytes); \
        break;
        GATHER_CASE(1)
        GATHER_CASE(2)
        GATHER_CASE(3)
        GATHER_CASE(4)
        GATHER_CASE(6)
        GATHER_CASE(8)
#undef GATHER_CASE
    default:
        gather(move, done, block_width, move.pixel);
    }
}

void orient_cpu(const void *params, const struct stage_io *io)
{
    const struct orient map = orient_between_tiles(params, io);
    for (int64_t frame = 0; frame < io->frames; frame++)
        orient_frame(&map, io, frame);
}
