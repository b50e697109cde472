/*
 * Lets the stages that work pixel by pixel take rows of any alignment. Their usual kernels still do
 * as much as can be seen as aligned rows. A slower kernel, which moves single samples, does the
 * rest.
 */
#ifndef KERNELS_PIXEL_UNALIGNED_CUH
#define KERNELS_PIXEL_UNALIGNED_CUH

#include "kernels/pixel/pixel.h"
#include "kernels/pixel/walk.cuh"

constexpr int STRETCH_SAMPLES = 16; /* for each thread */

/*
 * A thread's share of a warp's stretch of one output row. Its samples are WARP_LANES apart, so the
 * warp moves neighbouring ones. Stretches start on sectors, so a row's first may start before it.
 */
struct stretch {
    uint8_t *row;
    int64_t first; /* the thread's first sample, counted along the row */
    int room;      /* the samples from there to the end of the row or of the stretch */

    /* Calls `body(i, inside)` for each of the thread's samples. */
    template <class Body> DEVICE_FN void each(Body body) const
    {
#pragma unroll
        for (int i = 0; i < STRETCH_SAMPLES; i++)
            body(i, i * WARP_LANES < room && (i || first >= 0));
    }

    /* Reads the same samples of another row. Those outside it read as zero. */
    template <class T> DEVICE_FN void load(const uint8_t *from, T (&samples)[STRETCH_SAMPLES]) const
    {
        const T *own = (const T *)from + first;
        each([&](int i, bool inside) { samples[i] = inside ? own[i * WARP_LANES] : 0; });
    }

    template <class T, class Result> DEVICE_FN void store(Result result) const
    {
        T *own = (T *)row + first;
        each([&](int i, bool inside) {
            const T sample = result(i);
            if (inside)
                own[i * WARP_LANES] = sample;
        });
    }
};

/* Says which pixel and channel each of a thread's samples belongs to. */
struct pixel_finder {
    static constexpr int SHIFT = 16; /* enough to divide exactly within a stretch */

    int64_t first;   /* the pixel of the first sample */
    int32_t channel; /* of the first sample */
    int32_t channels, inverse;

    /* Counted from `first`. */
    DEVICE_FN int pixel(int i) const
    {
        return (channel + i * WARP_LANES) * inverse >> SHIFT;
    }

    DEVICE_FN int channel_of(int i) const
    {
        return channel + i * WARP_LANES - pixel(i) * channels;
    }
};

/* All stretches of the output. A cell is a thread's share of one. */
struct stretches {
    walk<1> cells;
    plane out;
    divisor channels;
    int32_t inverse;    /* as pixel_finder's */
    int32_t size_shift; /* a sample has 1 << size_shift bytes */

    static stretches over(const stage_io *io, bool across_frames)
    {
        const view &out = io->out;
        const int size = sample_bytes(out.type);
        const int64_t samples = out.width * out.channels + SECTOR_BYTES / size - 1;
        const int64_t warps = ceil_div(samples, WARP_LANES * STRETCH_SAMPLES);
        const auto cells = walk<1>::over(io, warps * WARP_LANES, across_frames);
        return {cells, cells.plane_of(out), divisor::of(out.channels),
                (1 << pixel_finder::SHIFT) / out.channels + 1, __builtin_ctz(size)};
    }

    /* The kernel's last argument is this. */
    template <class Kernel, class... Arguments>
    void launch(Kernel kernel, const stage_io *io, cudaStream_t stream,
                Arguments... arguments) const
    {
        const int threads = block_threads(io, WALK_THREADS);
        const unsigned blocks = grid_blocks(io, cells.blocks(threads),
                                            threads * STRETCH_SAMPLES * sample_bytes(io->in.type));
        kernel<<<blocks, threads, 0, stream>>>(arguments..., *this);
    }

    /* Calls `body(cell, stretch)` for this thread's shares. */
    template <class Body> DEVICE_FN void each(Body body) const
    {
        cells.each([&](const cell &at) {
            uint8_t *row = out.data + out.offset(at, 0);
            const int lane = at.run % WARP_LANES,
                      lead = (uintptr_t)row % SECTOR_BYTES >> size_shift;
            const int64_t first = (int64_t)(at.run - lane) * STRETCH_SAMPLES + lane - lead;
            const int64_t room = (out.row_bytes >> size_shift) - first;
            if (at.live && room > 0)
                body(at, stretch{row, first, (int)min64(room, WARP_LANES * STRETCH_SAMPLES)});
        });
    }

    DEVICE_FN pixel_finder pixels_of(const stretch &own) const
    {
        /* Counted from some pixels before the row, so that nothing is negative. */
        uint32_t channel;
        const int64_t pixel = channels.divide(own.first + SECTOR_BYTES * channels.value, &channel);
        return {pixel - SECTOR_BYTES, (int32_t)channel, (int32_t)channels.value, inverse};
    }
};

/* Frames without gaps are one long run of pixels, which is cut into new rows of this many. */
constexpr int RECUT_WIDTH = 2048;

/* With fewer samples than this, a second launch costs more than the quicker kernel saves. */
constexpr int64_t LEAST_SHARED_SAMPLES = 8 << 20;

static inline bool has_no_gaps(const view &tile, int64_t frames)
{
    return (tile.height == 1 || tile.row_stride == view_row_bytes(&tile)) &&
           (frames == 1 || tile.frame_stride == tile.height * view_row_bytes(&tile));
}

/* The first pixel that is aligned in both views, on a line if possible. -1 if there is none. */
static inline int first_aligned_pixel(const stage_io &io)
{
    for (const int alignment : {LINE_BYTES, ROW_ALIGNMENT})
        for (int pixel = 0; pixel < alignment; pixel++)
            if (((uintptr_t)(io.in.data + pixel * view_pixel_bytes(&io.in)) |
                 (uintptr_t)(io.out.data + pixel * view_pixel_bytes(&io.out))) %
                    alignment ==
                0)
                return pixel;
    return -1;
}

/* Rows of frames without gaps: `height` of them, `step` pixels apart, from pixel `first` on. */
static inline stage_io recut(stage_io io, int64_t first, int64_t width, int64_t height,
                             int64_t step)
{
    io.frames = 1;
    for (view *tile : {&io.in, &io.out}) {
        const int pixel = view_pixel_bytes(tile);
        *tile = {tile->data + first * pixel,
                 step * pixel,
                 0,
                 width,
                 height,
                 0,
                 0,
                 tile->type,
                 tile->channels};
    }
    return io;
}

static inline stage_io columns(stage_io io, int64_t first, int64_t width)
{
    for (view *tile : {&io.in, &io.out}) {
        tile->data += first * view_pixel_bytes(tile);
        tile->x0 += first;
        tile->width = width;
    }
    return io;
}

/*
 * Shares a run between two launchers: `aligned(part)`, and `unaligned(part)` which takes any rows.
 * Unless the result of a pixel depends on where it lies (`by_position`), rows may be cut anew.
 */
template <class Aligned, class Unaligned>
static void share_rows(stage_io io, bool by_position, Aligned aligned, Unaligned unaligned)
{
    io.in = view_under_output(&io);
    if (io_takes_vectors(&io))
        return aligned(io);
    const int64_t width = io.out.width, pixels = io.frames * io.out.height * width;
    if (pixels * io.out.channels < LEAST_SHARED_SAMPLES)
        return unaligned(io);

    const bool one_run =
        !by_position && has_no_gaps(io.in, io.frames) && has_no_gaps(io.out, io.frames);
    const int head = one_run ? first_aligned_pixel(io) : -1;
    if (head >= 0) {
        /* Both ends are done in one launch, as two rows that may overlap the middle. */
        const int64_t ends = max64(head, (pixels - head) % RECUT_WIDTH);
        aligned(recut(io, head, RECUT_WIDTH, (pixels - head) / RECUT_WIDTH, RECUT_WIDTH));
        if (ends)
            unaligned(recut(io, 0, ends, 2, pixels - ends));
    } else if (view_is_aligned(&io.in) && view_is_aligned(&io.out) && width > TILE_ALIGNMENT) {
        const int64_t rest = width % TILE_ALIGNMENT;
        aligned(columns(io, 0, width - rest));
        unaligned(columns(io, width - rest, rest));
    } else {
        unaligned(io);
    }
}

#endif
