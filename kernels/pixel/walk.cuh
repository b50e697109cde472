/*
 * Shares frames of any shape among threads, so that a warp reads and writes consecutive bytes.
 *
 * Each thread gets a cell: the same run of a few consecutive rows, its items. It loads them all
 * before it uses any, which keeps enough bytes in flight to fill the memory bus. Cells are numbered
 * along a row first and wrap to the next band of rows, so narrow frames leave no thread idle.
 * A walk across frames swaps the roles of rows and frames.
 */
#ifndef KERNELS_PIXEL_WALK_CUH
#define KERNELS_PIXEL_WALK_CUH

#include "kernels/grid.cuh"
#include "kernels/pixel/run.cuh"

constexpr int WALK_THREADS = 256;

/* Divides by a multiplication. */
struct divisor {
    uint64_t inverse;
    uint32_t value; /* at most 2^31 */

    static divisor of(int64_t value)
    {
        return {UINT64_MAX / value, (uint32_t)value};
    }

    DEVICE_FN uint64_t divide(uint64_t number, uint32_t *remainder) const
    {
        const uint64_t estimate = __umul64hi(number, inverse); /* right, or one too small */
        const uint32_t rest = (uint32_t)number - (uint32_t)estimate * value;
        *remainder = rest >= value ? rest - value : rest;
        return estimate + (rest >= value);
    }
};

struct cell {
    uint32_t run;   /* counted along the row */
    int32_t first;  /* the row of item 0 */
    uint32_t layer; /* the frame */
    uint32_t live;  /* a bit for each item that lies inside the tile */

    DEVICE_FN bool has(int item) const
    {
        return live >> item & 1;
    }
};

/* A view, with its strides in the order of a walk. */
struct plane {
    uint8_t *data;
    int64_t item_stride, layer_stride, row_bytes;

    DEVICE_FN int64_t offset(const cell &at, int run_size) const
    {
        return at.first * item_stride + at.layer * layer_stride + (int64_t)at.run * run_size;
    }

    /* How much of the cell's run lies inside the row. */
    DEVICE_FN int room(const cell &at, int run_size) const
    {
        return (int)min64(row_bytes - (int64_t)at.run * run_size, run_size);
    }
};

template <int ITEMS> struct walk {
    divisor runs, bands;
    uint64_t cells;
    uint32_t length; /* in items */
    int32_t lead;    /* 1 if the first band starts a row above the tile, else 0 */
    bool across_frames;

    static walk over(const stage_io *io, int64_t runs, bool across_frames, int lead = 0)
    {
        const int64_t length = across_frames ? io->frames : io->out.height;
        const int64_t layers = across_frames ? io->out.height : io->frames;
        const int64_t bands = ceil_div(length + lead, ITEMS);
        return {divisor::of(runs),
                divisor::of(bands),
                (uint64_t)(runs * bands * layers),
                (uint32_t)length,
                lead,
                across_frames};
    }

    plane plane_of(const view &tile) const
    {
        return {tile.data, across_frames ? tile.frame_stride : tile.row_stride,
                across_frames ? tile.row_stride : tile.frame_stride, view_row_bytes(&tile)};
    }

    unsigned blocks(int threads = WALK_THREADS) const
    {
        return (unsigned)ceil_div(cells, threads);
    }

    /* A cell past the last has no live item. */
    DEVICE_FN cell at(uint64_t index) const
    {
        cell found;
        uint32_t band;
        found.layer = (uint32_t)bands.divide(runs.divide(index, &found.run), &band);
        found.first = (int32_t)(band * ITEMS) - lead;
        const uint32_t items = min(length - found.first, (uint32_t)ITEMS);
        found.live = index < cells ? (1U << items) - 1 - (found.first < 0) : 0;
        return found;
    }

    /* Calls `body` with each of this thread's cells. A block's threads stay together. */
    template <class Body> DEVICE_FN void each(Body body) const
    {
#pragma unroll 1
        for (uint32_t block = blockIdx.x; (uint64_t)block * blockDim.x < cells; block += gridDim.x)
            body(at((uint64_t)block * blockDim.x + threadIdx.x));
    }
};

static DEVICE_FN uint64_t thread_index()
{
    return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* Loads a cell's runs. What lies outside the tile and its padding reads as zero. */
template <int BYTES, int ITEMS>
static DEVICE_FN void load_cell(const plane &from, const cell &at, run<BYTES> (&runs)[ITEMS])
{
    constexpr int PIECE = run<BYTES>::PIECE;
    const uint8_t *address = from.data + from.offset(at, BYTES);
    const int room = from.room(at, BYTES);
#pragma unroll
    for (int item = 0; item < ITEMS; item++, address += from.item_stride) {
        runs[item] = {};
#pragma unroll
        for (int piece = 0; piece < run<BYTES>::PIECES; piece++)
            if (at.has(item) && (piece == 0 || piece * PIECE < room))
                runs[item].load_piece(piece, address + piece * PIECE);
    }
}

/*
 * Stores a cell's runs. If each thread stored a run of several pieces itself, every store would
 * fill only part of each sector. So the warp trades pieces through shared memory, and then stores
 * consecutive ones. All of its threads must therefore take part, with or without live items.
 */
template <int BYTES> struct cell_writer {
    static constexpr int PIECE = run<BYTES>::PIECE, PIECES = run<BYTES>::PIECES;
    static constexpr int STAGING = PIECES > 1 ? BYTES : 0; /* shared bytes for each thread */

    uint8_t *targets[PIECES];
    uint32_t live[PIECES];
    int64_t item_stride;
    uint8_t *staging; /* the warp's */

    DEVICE_FN cell_writer(const plane &to, const cell &at, void *block_staging)
        : item_stride(to.item_stride),
          staging((uint8_t *)block_staging + threadIdx.x / WARP_LANES * WARP_LANES * STAGING)
    {
        const int64_t offset = to.offset(at, BYTES);
        if constexpr (PIECES == 1) {
            targets[0] = to.data + offset;
            live[0] = at.live;
        } else {
#pragma unroll
            for (int turn = 0; turn < PIECES; turn++) {
                const int piece = turn * WARP_LANES + threadIdx.x % WARP_LANES;
                const int owner = piece / PIECES, within = piece % PIECES * PIECE;
                const int room = __shfl_sync(ALL_LANES, to.room(at, BYTES), owner);
                const uint32_t owner_live = __shfl_sync(ALL_LANES, at.live, owner);
                targets[turn] = to.data + __shfl_sync(ALL_LANES, offset, owner) + within;
                live[turn] = within < room ? owner_live : 0;
            }
        }
    }

    DEVICE_FN void store(int item, run<BYTES> samples) const
    {
        if constexpr (PIECES > 1) {
            const int lane = threadIdx.x % WARP_LANES;
            __syncwarp();
            samples.store(staging + lane * BYTES);
            __syncwarp();
#pragma unroll
            for (int turn = 0; turn < PIECES; turn++)
                samples.load_piece(turn, staging + (turn * WARP_LANES + lane) * PIECE);
        }
#pragma unroll
        for (int turn = 0; turn < PIECES; turn++)
            if (live[turn] >> item & 1)
                samples.store_piece(turn, targets[turn] + item * item_stride);
    }
};

/* The writer for a block of up to WALK_THREADS. */
template <int BYTES> static DEVICE_FN cell_writer<BYTES> writer_for(const plane &to, const cell &at)
{
    if constexpr (cell_writer<BYTES>::STAGING > 0) {
        __shared__ uint4 staging[WALK_THREADS * BYTES / sizeof(uint4)];
        return {to, at, staging};
    } else {
        return {to, at, nullptr};
    }
}

#endif
