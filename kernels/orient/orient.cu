/* Flips and crops on the GPU. Memory is moved in aligned 16-byte vectors. */
#include "kernels/device.cuh"
#include "kernels/grid.cuh"
#include "kernels/orient/orient.h"
#include "kernels/orient/pixels.cuh"

constexpr int THREADS = 256;

/*
 * Stores the first `count` vectors of each lane's unit. If lanes stored their own, each store would
 * write half sectors. So a warp passes them through shared memory, and its lanes take them in turn.
 */
template <int VECTORS> static DEVICE_FN void store_units(uint4 *to, const uint4 *vectors, int count)
{
    if constexpr (VECTORS == 1) {
        if (count)
            *to = vectors[0];
    } else {
        __shared__ uint4 shared[THREADS * VECTORS];
        const int lane = threadIdx.x % WARP_LANES;
        uint4 *of_warp = shared + (threadIdx.x - lane) * VECTORS;
        __syncwarp();
#pragma unroll
        for (int v = 0; v < VECTORS; v++)
            of_warp[lane * VECTORS + v] = vectors[v];
        __syncwarp();
#pragma unroll
        for (int turn = 0; turn < VECTORS; turn++) {
            const int index = turn * WARP_LANES + lane, owner = index / VECTORS,
                      v = index % VECTORS;
            uint4 *unit = (uint4 *)__shfl_sync(ALL_LANES, (uintptr_t)to, owner);
            if (v < __shfl_sync(ALL_LANES, count, owner))
                unit[v] = of_warp[index];
        }
    }
}

/* Vector `v` of the unit in `words`, with its pixels in the output's order. */
template <int PIXEL, bool REVERSED> static DEVICE_FN uint4 arranged(const uint32_t *words, int v)
{
    constexpr int GRAIN = REVERSED ? PIXEL : 4;
    const auto source = [](int byte) {
        return REVERSED ? (unit<PIXEL>::pixels - 1 - byte / PIXEL) * PIXEL + byte % PIXEL : byte;
    };
    const auto word = [&](int index) { return gather_word<GRAIN>(words, 4 * v + index, source); };
    return make_uint4(word(0), word(1), word(2), word(3));
}

/* Makes the unit from column `x` of output row `y`, if there is such a row. Whole warps call it. */
template <int PIXEL, bool REVERSED>
static DEVICE_FN void move_unit(const view &in, const view &out, const orient &map, int64_t x,
                                int64_t y)
{
    using U = unit<PIXEL>;
    const int64_t start =
        (REVERSED ? map.origin_x - x - (U::pixels - 1) : map.origin_x + x) * PIXEL;
    const int shift = start & 15;

    uint32_t words[U::words + 4];
    const uint8_t *row = view_row(&in, blockIdx.y, map.origin_y + map.step_y * y);
#pragma unroll
    for (int v = 0; v <= U::vectors; v++) {
        const bool wanted = y < out.height && (v < U::vectors || shift);
        load_vector(row, start - shift + 16 * v, wanted ? in.width * PIXEL : 0, words + 4 * v);
    }
    shift_down<U::words>(words, shift);

    uint4 vectors[U::vectors];
#pragma unroll
    for (int v = 0; v < U::vectors; v++)
        vectors[v] = arranged<PIXEL, REVERSED>(words, v);
    const int bytes = y < out.height ? min64(out.width - x, U::pixels) * PIXEL : 0;
    store_units<U::vectors>((uint4 *)(view_row(&out, blockIdx.y, y) + x * PIXEL), vectors,
                            (bytes + 15) / 16);
}

template <int PIXEL, bool REVERSED>
static __global__ void __launch_bounds__(THREADS)
    move_rows(view in, view out, orient map, int64_t units_per_row, int64_t tasks)
{
    /* A warp stays together. Tasks past the last lie below the output, and move nothing. */
    const int lane = threadIdx.x % WARP_LANES;
#pragma unroll 1
    for (int64_t task = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; task - lane < tasks;
         task += (int64_t)gridDim.x * blockDim.x)
        move_unit<PIXEL, REVERSED>(in, out, map, task % units_per_row * unit<PIXEL>::pixels,
                                   task / units_per_row);
}

constexpr int PIECE_ROWS = 4;

/* Rows of any alignment. A warp makes the same piece of a few output rows. */
template <int PIXEL, bool REVERSED>
static __global__ void __launch_bounds__(THREADS)
    move_unaligned_rows(view in, view out, orient map, int64_t pieces_per_row, int64_t tasks)
{
    using U = unit<PIXEL>;
    using piece = warp_piece<U::bytes>;
    const int lane = threadIdx.x % WARP_LANES, warps = blockDim.x / WARP_LANES;
#pragma unroll 1
    for (int64_t task = (int64_t)blockIdx.x * warps + threadIdx.x / WARP_LANES; task < tasks;
         task += (int64_t)gridDim.x * warps) {
        const int64_t top = task / pieces_per_row * PIECE_ROWS;
        const int64_t across = task % pieces_per_row;
        const int64_t x = (across * piece::LANES + lane) * U::pixels;
        const int64_t from = REVERSED ? map.origin_x - x - (U::pixels - 1) : map.origin_x + x;
        unaligned_unit<PIXEL> units[PIECE_ROWS];
#pragma unroll
        for (int r = 0; r < PIECE_ROWS; r++)
            units[r].load(view_row(&in, blockIdx.y, map.origin_y + map.step_y * (top + r)),
                          from * PIXEL, in.width * PIXEL, top + r < out.height && x < out.width);

#pragma unroll
        for (int r = 0; r < PIECE_ROWS && top + r < out.height; r++) {
            units[r].align();
            piece::template store<THREADS>(
                view_row(&out, blockIdx.y, top + r), out.width * PIXEL, across, [&](uint8_t *to) {
#pragma unroll
                    for (int v = 0; v < U::vectors; v++)
                        ((uint4 *)to)[v] = arranged<PIXEL, REVERSED>(units[r].words, v);
                });
        }
    }
}

template <int PIXEL, bool REVERSED>
static void launch(const orient &map, const stage_io *io, cudaStream_t stream)
{
    const bool aligned = io_takes_vectors(io);
    const auto kernel = aligned ? move_rows<PIXEL, REVERSED> : move_unaligned_rows<PIXEL, REVERSED>;
    /* A task is a thread's unit, or a warp's pieces. */
    const int units = aligned ? 1 : warp_piece<unit<PIXEL>::bytes>::LANES,
              rows = aligned ? 1 : PIECE_ROWS;
    const int64_t across = ceil_div(io->out.width, units * unit<PIXEL>::pixels);
    const int64_t tasks = across * ceil_div(io->out.height, rows);
    const int threads = block_threads(io, THREADS);
    const int64_t blocks = ceil_div(tasks, aligned ? threads : threads / WARP_LANES);
    const int64_t block_bytes = io->frames * threads * rows * unit<PIXEL>::bytes;
    const dim3 grid(grid_blocks(io, blocks, block_bytes), io->frames);
    kernel<<<grid, threads, 0, stream>>>(io->in, io->out, map, across, tasks);
}

/* Pixels that keep their order are only bytes, whatever their size. */
static void launch_bytes(orient map, stage_io io, cudaStream_t stream)
{
    const int pixel = view_pixel_bytes(&io.in);
    map.origin_x *= pixel;
    io.in.width *= pixel;
    io.out.width *= pixel;
    io.in.type = io.out.type = GPUIMG_U8;
    io.in.channels = io.out.channels = 1;
    launch<1, false>(map, &io, stream);
}

LAUNCHER void orient_cuda(const void *params, const stage_io *io, void *stream)
{
    const orient map = orient_between_tiles((const orient *)params, io);
    if (map.transposed)
        return transpose_cuda(&map, io, stream);
    if (map.step_x > 0)
        return launch_bytes(map, *io, (cudaStream_t)stream);
    with_pixel_size(view_pixel_bytes(&io->in), [&](auto size) {
        launch<decltype(size)::value, true>(map, io, (cudaStream_t)stream);
    });
}
