/*
 * The kernel that resizes by a small ratio. All rows of a resize read the same columns, so each
 * input row is weighed across only once. A block copies the input that it needs to shared memory.
 * Each thread then walks down a few columns of samples, and keeps the last rows' sums in registers.
 *
 * A Filter has the arithmetic:
 *   Sample, Number, TAPS   the types of samples and of weights and sums; the taps along an axis
 *   first_x, first_y       give an output index's first tap in the frame, and fill in its weights
 *   across, down           weigh a row's samples; weigh the rows' sums, and make a sample of that
 * Taps outside the input repeat its edge.
 */
#ifndef KERNELS_RESAMPLE_SEPARABLE_CUH
#define KERNELS_RESAMPLE_SEPARABLE_CUH

#include "kernels/resample/choice.h"
#include "kernels/resample/chunk.cuh"
#include "kernels/resample/launch.cuh"

/* A thread's samples lie a warp apart, so that a warp reads and writes neighbours. */
constexpr int THREAD_SAMPLES = 4, WARP_SAMPLES = THREAD_SAMPLES * WARP_LANES;
static_assert(WARP_SAMPLES <= SEPARABLE_MIN_SAMPLES);

/* A block makes a strip of the output. Narrow strips leave shared memory for more rows. */
constexpr int STRIP_WARPS = 2, STRIP_THREADS = STRIP_WARPS * WARP_LANES;
constexpr int MIN_STRIP_ROWS = 4, MAX_STRIP_ROWS = 64;

/*
 * Shared memory for a strip's input. More means less overlap between strips, but fewer at once.
 * Arithmetic sets the pace for bytes, and memory for wider samples.
 */
template <class T, int TAPS>
constexpr int STRIP_BYTES = sizeof(T) == 1 ? 13 * 1024 : 2304 * TAPS * sizeof(T);

/*
 * Shared memory holds the input in panels that are this many bytes wide, one after the other. The
 * step from a row to the next is then a constant, which costs no instruction.
 */
constexpr int PANEL_WIDTH = 128;

/* Where a byte of the first row lies in shared memory. */
static DEVICE_FN unsigned panel_place(unsigned column, int panel_bytes)
{
    return column / PANEL_WIDTH * panel_bytes + column % PANEL_WIDTH;
}

/* How one output row is made. */
template <class Filter> struct __align__(16) output_row
{
    typename Filter::Number weights[Filter::TAPS];
    int last; /* of the rows in shared memory that it reads */
};

/* What a thread's samples read in every row. */
template <class Filter> struct thread_columns {
    typename Filter::Number weights[THREAD_SAMPLES][Filter::TAPS];
    unsigned places[THREAD_SAMPLES][Filter::TAPS];
};

static DEVICE_FN int clamp_index(int index, int64_t length)
{
    return max(0, min(index, (int)length - 1));
}

/* Copies `rows` rows from `top` on, of `bytes` each from `from` on. The whole block calls it. */
static DEVICE_FN void load_panels(const view &in, const uint8_t *from, int bytes, int top, int rows,
                                  int panel_bytes, uint8_t *panels)
{
#pragma unroll 1
    for (int at = threadIdx.x * CHUNK; at < bytes; at += WARP_LANES * CHUNK) {
        uint8_t *to = panels + panel_place(at, panel_bytes);
        const auto source = [&](int row) {
            return from + at + (unsigned)clamp_index(top + row, in.height) * in.row_stride;
        };
        if (view_is_aligned(&in)) {
#pragma unroll 1
            for (int row = threadIdx.y; row < rows; row += STRIP_WARPS)
                start_chunk(to + row * PANEL_WIDTH, source(row));
        } else {
#pragma unroll 4
            for (int row = threadIdx.y; row < rows; row += STRIP_WARPS)
                *(uint4 *)(to + row * PANEL_WIDTH) = load_unaligned(source(row), bytes - at);
        }
    }
    __pipeline_commit();
}

/* Makes a thread's samples of the output rows from `next` to `end`, the first of them at `out`. */
template <class Filter>
static DEVICE_FN void walk_down(const Filter &filter, const thread_columns<Filter> &columns,
                                const uint8_t *panels, const output_row<Filter> *next,
                                const output_row<Filter> *end, uint8_t *out, int64_t row_stride)
{
    using T = typename Filter::Sample;
    using Number = typename Filter::Number;
    constexpr int TAPS = Filter::TAPS;
    output_row<Filter> wanted = *next;
    Number sums[THREAD_SAMPLES][TAPS] = {}; /* row r is at r % TAPS */
#pragma unroll 1
    for (int base = 0;; base += TAPS, panels += TAPS * PANEL_WIDTH) {
#pragma unroll
        for (int v = 0; v < TAPS; v++) {
#pragma unroll
            for (int s = 0; s < THREAD_SAMPLES; s++) {
                T taps[TAPS];
#pragma unroll
                for (int u = 0; u < TAPS; u++)
                    taps[u] = *(const T *)(panels + columns.places[s][u] + v * PANEL_WIDTH);
                sums[s][v] = filter.across(columns.weights[s], taps);
            }
            /* All lanes agree. The vote tells the compiler so, which saves registers. */
#pragma unroll 1
            while (__any_sync(ALL_LANES, wanted.last == base + v)) {
#pragma unroll
                for (int s = 0; s < THREAD_SAMPLES; s++) {
                    Number in_order[TAPS];
#pragma unroll
                    for (int i = 0; i < TAPS; i++)
                        in_order[i] = sums[s][(v + 1 + i) % TAPS];
                    ((T *)out)[s * WARP_LANES] = filter.down(wanted.weights, in_order);
                }
                if (++next == end)
                    return;
                wanted = *next;
                out += row_stride;
            }
        }
    }
}

/* threadIdx.y counts warps. A warp that would overhang the row moves left, and repeats work. */
template <class Filter>
__global__ void __launch_bounds__(STRIP_THREADS)
    separable_kernel(const __grid_constant__ Filter filter, const __grid_constant__ stage_io io,
                     int strip_rows, int panel_bytes)
{
    using T = typename Filter::Sample;
    using Number = typename Filter::Number;
    constexpr int TAPS = Filter::TAPS;
    extern __shared__ __align__(PANEL_WIDTH) uint8_t panels[];
    __shared__ output_row<Filter> rows[MAX_STRIP_ROWS];

    const unsigned channels = io.in.channels, pixel = channels * sizeof(T);
    const auto first_sample = [&](unsigned warp_index) {
        return min((blockIdx.x * STRIP_WARPS + warp_index) * WARP_SAMPLES,
                   (unsigned)io.out.width * channels - WARP_SAMPLES);
    };
    const auto first_column = [&](unsigned sample, Number *weights) {
        return filter.first_x((int)io.out.x0 + sample / channels, weights) - (int)io.in.x0;
    };
    const auto first_row = [&](int y, Number *weights) {
        return filter.first_y((int)io.out.y0 + y, weights) - (int)io.in.y0;
    };
    const auto column_byte = [&](int column) { return clamp_index(column, io.in.width) * pixel; };

    Number unused[TAPS];
    const int y0 = blockIdx.y * strip_rows, height = min(strip_rows, (int)io.out.height - y0);
    const int last_sample = first_sample(STRIP_WARPS - 1) + WARP_SAMPLES - 1;
    const int left = column_byte(first_column(first_sample(0), unused)) / CHUNK * CHUNK;
    const int right = column_byte(first_column(last_sample, unused) + TAPS - 1) + pixel;
    const int top = first_row(y0, unused), bottom = first_row(y0 + height - 1, unused) + TAPS;
    load_panels(io.in, view_row(&io.in, blockIdx.z, 0) + left, right - left, top, bottom - top,
                panel_bytes, panels);

#pragma unroll 1
    for (int y = threadIdx.y * WARP_LANES + threadIdx.x; y < height; y += STRIP_THREADS)
        rows[y].last = first_row(y0 + y, rows[y].weights) + TAPS - 1 - top;

    const unsigned own = first_sample(threadIdx.y) + threadIdx.x;
    thread_columns<Filter> columns;
#pragma unroll
    for (int s = 0; s < THREAD_SAMPLES; s++) {
        const unsigned sample = own + s * WARP_LANES;
        const int first = first_column(sample, columns.weights[s]);
#pragma unroll
        for (int u = 0; u < TAPS; u++)
            columns.places[s][u] = panel_place(
                column_byte(first + u) + sample % channels * sizeof(T) - left, panel_bytes);
    }

    __pipeline_wait_prior(0);
    __syncthreads();
    walk_down(filter, columns, panels, rows, rows + height,
              view_row(&io.out, blockIdx.z, y0) + own * sizeof(T), io.out.row_stride);
}

/* The most input pixels along an axis that `count` neighbouring output pixels read. */
static inline int pixels_read(int count, double ratio, int taps)
{
    return (int)((count - 1) * ratio) + 2 + taps;
}

/* Queues the resize, or returns false if it is out of this kernel's range. */
template <class Filter>
static bool resize_separably(const Filter &filter, double ratio_x, double ratio_y,
                             const stage_io &io, cudaStream_t stream)
{
    const int64_t samples = io.out.width * io.out.channels;
    if (!suits_separable(ratio_x, ratio_y, samples) || !has_small_coordinates(io))
        return false;
    const int64_t columns = ceil_div(samples, WARP_SAMPLES * STRIP_WARPS);

    /* A strip may start and end inside a pixel, and its input inside a chunk. */
    const int pixels =
        pixels_read(STRIP_WARPS * WARP_SAMPLES / io.out.channels + 2, ratio_x, Filter::TAPS);
    const int panels = ceil_div(pixels * view_pixel_bytes(&io.in) + CHUNK, PANEL_WIDTH);
    const auto panel_bytes = [&](int rows) {
        return pixels_read(rows, ratio_y, Filter::TAPS) * PANEL_WIDTH;
    };
    const int64_t for_enough_blocks = columns * io.out.height * io.frames / ENOUGH_BLOCKS;
    int rows = max64(MIN_STRIP_ROWS, min64(for_enough_blocks, MAX_STRIP_ROWS));
    while (rows > 1 &&
           panels * panel_bytes(rows) > STRIP_BYTES<typename Filter::Sample, Filter::TAPS>)
        rows--;
    if (ceil_div(io.out.height, rows) > MAX_GRID_Y)
        return false;
    const dim3 grid(columns, ceil_div(io.out.height, rows), io.frames),
        block(WARP_LANES, STRIP_WARPS);
    separable_kernel<<<grid, block, panels * panel_bytes(rows), stream>>>(filter, io, rows,
                                                                          panel_bytes(rows));
    return true;
}

#endif
