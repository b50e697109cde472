/*
 * Quarter turns and transposes on the GPU, through tiles in shared memory. Tiles start on aligned
 * input columns and on aligned output columns, so flips and crops only change which rows are read
 * and written, and every access to memory is an aligned 16-byte vector. Rows that are not aligned
 * are shifted on their way into and out of the tile.
 */
#include "kernels/grid.cuh"
#include "kernels/orient/orient.h"
#include "kernels/orient/pixels.cuh"

/* A thread takes one unit from each of this many rows. */
constexpr int THREAD_ROWS = 4;

constexpr int WARP_ROWS = 16; /* of a tile, that a warp loads */

/* What the output's rows start on. ANY also allows such input rows, and writes no padding. */
enum class row_start { SECTOR, VECTOR, ANY };

/*
 * A tile of the input, kept in shared memory as one line per input column, which is an output row.
 * Eight neighbouring threads write lines that are a unit apart. Each unit's lines start 16 bytes
 * further round the banks than the last one's, so neither writes nor reads conflict.
 *
 * If an output row can start inside a sector, more warps load a halo: the start of the next tile
 * down. The row is then written from the next sector on, in whole sectors.
 */
template <int PIXEL, int ROWS, row_start START> struct tile {
    static constexpr int pixel = PIXEL, rows = ROWS;
    static constexpr bool unaligned = START == row_start::ANY;
    static constexpr int halo_bytes = unaligned                    ? SECTOR_BYTES
                                      : START == row_start::VECTOR ? 16
                                                                   : 0;
    static constexpr int units = 8;
    static constexpr int columns = units * unit<PIXEL>::pixels;
    static constexpr int needed_rows = ROWS + (halo_bytes + PIXEL - 1) / PIXEL;
    static constexpr int held_rows = (needed_rows + WARP_ROWS - 1) / WARP_ROWS * WARP_ROWS;
    static constexpr int threads = units * held_rows / THREAD_ROWS;
    static constexpr int writers = units * ROWS / THREAD_ROWS;
    static constexpr int line_vectors = ROWS * PIXEL / 16, held_vectors = held_rows * PIXEL / 16;
    static constexpr int shared_vectors = columns * held_vectors + units;

    static __device__ int line(int column)
    {
        return column * held_vectors + column / unit<PIXEL>::pixels;
    }
};

struct tiling {
    view in, out;
    orient map;
    int64_t first_column;
    unsigned across, count;
};

/* Stores the widest accesses that a run of COUNT words, aligned to its own length, allows. */
template <int COUNT>
static __device__ __forceinline__ void store_words(void *to, const uint32_t *words)
{
    constexpr int STEP = COUNT % 4 == 0 ? 4 : COUNT % 2 == 0 ? 2 : 1;
#pragma unroll
    for (int i = 0; i < COUNT; i += STEP) {
        if constexpr (STEP == 4)
            ((uint4 *)to)[i / 4] = make_uint4(words[i], words[i + 1], words[i + 2], words[i + 3]);
        else if constexpr (STEP == 2)
            ((uint2 *)to)[i / 2] = make_uint2(words[i], words[i + 1]);
        else
            ((uint32_t *)to)[i] = words[i];
    }
}

/* Loads `rows` of a thread's units, or all of them. The first is at byte `start` of `row`. */
template <int PIXEL>
static DEVICE_FN void load_unaligned(const tiling &job, const uint8_t *row, int64_t start, int rows,
                                     uint32_t *words)
{
    unaligned_unit<PIXEL> units[THREAD_ROWS];
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; r++, row += job.map.step_y * job.in.row_stride)
        units[r].load(row, start, job.in.width * PIXEL, r < rows);
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; r++) {
        units[r].align();
        memcpy(words + r * unit<PIXEL>::words, units[r].words, unit<PIXEL>::bytes);
    }
}

template <class T>
static __device__ __forceinline__ void load_tile(const tiling &job, int64_t left, int64_t out_x,
                                                 uint4 *shared)
{
    constexpr int PIXEL = T::pixel;
    using U = unit<PIXEL>;
    const int across = threadIdx.x % T::units, down = threadIdx.x / T::units;
    const auto row_of = [&](int64_t x) {
        return view_row(&job.in, blockIdx.y, job.map.origin_y + job.map.step_y * x);
    };

    uint32_t words[THREAD_ROWS * U::words];
    if constexpr (T::unaligned) {
        const int top = down * THREAD_ROWS;
        load_unaligned<PIXEL>(job, row_of(out_x + top), left * PIXEL + across * U::bytes,
                              (int)min64(job.out.width - out_x, T::needed_rows) - top, words);
    } else {
#pragma unroll
        for (int r = 0; r < THREAD_ROWS; r++) {
            const int local = down * THREAD_ROWS + r;
            const int64_t x = out_x + local;
            const bool wanted = x < job.out.width && (local - T::rows) * PIXEL < 16;
            const uint8_t *row = row_of(x);
#pragma unroll
            for (int v = 0; v < U::vectors; v++)
                load_vector(row, left * PIXEL + across * U::bytes + 16 * v,
                            wanted ? job.in.width * PIXEL : 0, words + r * U::words + 4 * v);
        }
    }

    /* A column's four pixels are PIXEL words. */
#pragma unroll
    for (int c = 0; c < U::pixels; c++) {
        uint32_t column[PIXEL];
#pragma unroll
        for (int w = 0; w < PIXEL; w++)
            column[w] = gather_word<PIXEL>(words, w, [c](int byte) {
                return byte / PIXEL * U::bytes + c * PIXEL + byte % PIXEL;
            });
        store_words<PIXEL>((uint32_t *)(shared + T::line(across * U::pixels + c)) + down * PIXEL,
                           column);
    }
}

template <class T>
static __device__ __forceinline__ void store_tile(const tiling &job, int64_t left, int64_t out_x,
                                                  const uint4 *shared)
{
    const int room = (int)min64((job.out.width - out_x) * T::pixel, 16 * T::held_vectors);
#pragma unroll
    for (int k = 0; k < T::columns * T::line_vectors / T::writers; k++) {
        const int index = k * T::writers + threadIdx.x;
        const int column = index / T::line_vectors, vector = index % T::line_vectors;
        const int64_t y = (left + column - job.map.origin_x) * job.map.step_x;
        if (y < 0 || y >= job.out.height)
            continue;
        uint8_t *piece = view_row(&job.out, blockIdx.y, y) + out_x * T::pixel;
        const uint4 *from = shared + T::line(column);
        if constexpr (T::unaligned) {
            store_unaligned<T::line_vectors>(piece, from, room, !out_x, vector);
        } else {
            uint4 *to = (uint4 *)piece;
            const int shift = T::halo_bytes && (uintptr_t)to % SECTOR_BYTES;
            if (16 * (vector + shift) < room)
                to[vector + shift] = from[vector + shift];
            if (shift && !out_x && !vector)
                to[0] = from[0];
        }
    }
}

/*
 * The blocks that a multiprocessor should hold at once, or 0 to let the compiler choose. For
 * unaligned rows it would save registers by waiting for each row before it loads the next.
 */
template <class T> static constexpr int resident_blocks()
{
#if __CUDA_ARCH__ >= 800 /* older ones have room for three at most */
    if (T::unaligned && T::pixel == 1)
        return 4;
#endif
    return T::unaligned && unit<T::pixel>::bytes == 16 ? 3 : 0;
}

template <class T>
static __global__ void __launch_bounds__(T::threads, resident_blocks<T>())
    transpose_tiles(const __grid_constant__ tiling job)
{
    __shared__ uint4 shared[T::shared_vectors];
#pragma unroll 1
    for (unsigned index = blockIdx.x;;) {
        const int64_t left = job.first_column + (int64_t)(index % job.across) * T::columns;
        const int64_t out_x = (int64_t)(index / job.across) * T::rows;
        load_tile<T>(job, left, out_x, shared);
        __syncthreads();
        if (threadIdx.x < T::writers)
            store_tile<T>(job, left, out_x, shared);
        if ((index += gridDim.x) >= job.count)
            return;
        __syncthreads();
    }
}

template <class T> static void launch(const orient &map, const stage_io *io, cudaStream_t stream)
{
    const view &out = io->out;
    const int64_t lowest = map.step_x > 0 ? map.origin_x : map.origin_x - (out.height - 1);
    const int64_t first = lowest - lowest % unit<T::pixel>::pixels;
    const unsigned across = ceil_div(lowest + out.height - first, T::columns);
    const unsigned count = across * ceil_div(out.width, T::rows);
    const int64_t block_bytes = io->frames * T::columns * T::rows * T::pixel;
    const dim3 grid(grid_blocks(io, count, block_bytes), io->frames);
    transpose_tiles<T><<<grid, T::threads, 0, stream>>>({io->in, out, map, first, across, count});
}

template <int PIXEL>
static void launch_pixel(const orient &map, const stage_io *io, cudaStream_t stream)
{
    constexpr int ROWS = unit<PIXEL>::bytes == 16 ? 128 : 64;
    const view &out = io->out;
    if (!io_takes_vectors(io))
        launch<tile<PIXEL, ROWS, row_start::ANY>>(map, io, stream);
    else if (((uintptr_t)out.data | out.row_stride) % SECTOR_BYTES && out.width > ROWS)
        launch<tile<PIXEL, ROWS, row_start::VECTOR>>(map, io, stream);
    else
        launch<tile<PIXEL, ROWS, row_start::SECTOR>>(map, io, stream);
}

LAUNCHER void transpose_cuda(const orient *map, const stage_io *io, void *stream)
{
    with_pixel_size(view_pixel_bytes(&io->in), [&](auto size) {
        launch_pixel<decltype(size)::value>(*map, io, (cudaStream_t)stream);
    });
}
