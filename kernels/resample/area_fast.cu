/*
 * Resizes u8 and u16 frames by area, one axis at a time: across first for small boxes, on the
 * separable kernel, and down first for large ones.
 */
#include "kernels/resample/area_sums.cuh"
#include "kernels/resample/fast.h"
#include "kernels/resample/separable.cuh"

/* A filter for the separable kernel. Taps past the box have no weight. */
template <class T, class Sums, int COUNT> struct small_box {
    using Sample = T;
    using Number = typename Sums::Number;
    static constexpr int TAPS = COUNT;

    small_axis x, y;
    Sums sums;

    static DEVICE_FN int first_along(small_axis axis, int index, Number unit, Number *weights)
    {
        const int first = axis.first(index);
#pragma unroll
        for (int i = 0; i < TAPS; i++)
            weights[i] = axis.overlap(index, first + i) * unit;
        return first;
    }

    DEVICE_FN int first_x(int index, Number *weights) const
    {
        return first_along(x, index, Sums::ACROSS_UNIT, weights);
    }

    DEVICE_FN int first_y(int index, Number *weights) const
    {
        return first_along(y, index, Sums::DOWN_UNIT, weights);
    }

    DEVICE_FN Number across(const Number *weights, const T *taps) const
    {
        Number sum = 0;
#pragma unroll
        for (int i = 0; i < TAPS; i++)
            sum = Sums::add(sum, weights[i], Sums::number(taps[i]));
        return sum;
    }

    DEVICE_FN T down(const Number *weights, const Number *rows) const
    {
        typename Sums::Sum sum = 0;
#pragma unroll
        for (int i = 0; i < TAPS; i++)
            sum = Sums::add(sum, weights[i], rows[i]);
        return (T)sums.mean(sum);
    }
};

template <class T, class Sums>
static bool average_small_boxes(small_axis x, small_axis y, const stage_io &io, cudaStream_t stream)
{
    const int taps = max(x.taps(), y.taps());
    if (taps > 4 || (uint64_t)x.in * y.in * (T)~0U > Sums::MAX_SUM)
        return false;
    const Sums sums(x.in * y.in);
    const auto with = [&](auto filter) {
        return resize_separably(filter, (double)x.in / x.out, (double)y.in / y.out, io, stream);
    };
    return taps <= 2   ? with(small_box<T, Sums, 2>{x, y, sums})
           : taps == 3 ? with(small_box<T, Sums, 3>{x, y, sums})
                       : with(small_box<T, Sums, 4>{x, y, sums});
}

/* Rows whose loads a thread has in flight together. */
constexpr int ROWS_AT_ONCE = 4;

/* A taller box leaves too few threads, with too much to do each. */
constexpr int MAX_BOX_ROWS = 256;

/* Adds `weight` times each sample of `word` to its own sum. */
template <class T> static DEVICE_FN void add_word(uint32_t word, uint32_t weight, uint32_t *sums)
{
    if constexpr (sizeof(T) == 1) {
        sums[0] = __dp2a_lo(weight, word, sums[0]);
        sums[1] = __dp2a_lo(weight << 16, word, sums[1]);
        sums[2] = __dp2a_hi(weight, word, sums[2]);
        sums[3] = __dp2a_hi(weight << 16, word, sums[3]);
    } else {
        sums[0] += weight * (word & UINT16_MAX);
        sums[1] += weight * (word >> 16);
    }
}

/* Sums each column of the chunk at `offset` in a row, over the rows under output row `index`. */
template <class T, bool ALIGNED>
static DEVICE_FN void sum_columns(const view &in, small_axis y, int index, int offset,
                                  uint32_t *sums)
{
    const int first = y.first(index), last = y.last(index);
    const uint8_t *from = view_row(&in, blockIdx.z, first - in.y0) + offset;
    const int bytes = (int)in.width * in.channels * sizeof(T) - offset;
#pragma unroll 1
    for (int row = first; row <= last; row += ROWS_AT_ONCE) {
        uint4 chunks[ROWS_AT_ONCE];
#pragma unroll
        for (int i = 0; i < ROWS_AT_ONCE; i++, from += in.row_stride)
            chunks[i] = row + i > last ? uint4{}
                        : ALIGNED      ? __ldg((const uint4 *)from)
                                       : load_unaligned(from, bytes);
#pragma unroll
        for (int i = 0; i < ROWS_AT_ONCE && row + i <= last; i++) {
            const uint32_t words[] = {chunks[i].x, chunks[i].y, chunks[i].z, chunks[i].w};
#pragma unroll
            for (int w = 0; w < 4; w++)
                add_word<T>(words[w], y.overlap(index, row + i), sums + w * 4 / sizeof(T));
        }
    }
}

/* Where a column's sum is in shared memory. The gaps spread every stride over the banks. */
static __host__ DEVICE_FN unsigned spread(unsigned column)
{
    return column + column / WARP_LANES;
}

/*
 * A block makes `width` pixels of one output row. Each thread sums a chunk of input down the rows,
 * straight from memory. That leaves few numbers to be added across, in shared memory.
 */
template <class T, bool ALIGNED>
__global__ void __launch_bounds__(THREADS)
    large_box_kernel(const __grid_constant__ stage_io io, small_axis x, small_axis y,
                     integer_sums<uint64_t> sums, int width)
{
    constexpr int CHUNK_SAMPLES = CHUNK / sizeof(T);
    extern __shared__ uint32_t columns[];
    const unsigned channels = io.in.channels;
    const int start = blockIdx.x * width, count = min(width, (int)io.out.width - start);
    const int x0 = (int)io.out.x0 + start, in_x0 = (int)io.in.x0;
    const int left =
        (x.first(x0) - in_x0) * channels / CHUNK_SAMPLES * CHUNK_SAMPLES; /* in samples */
    const int right = (x.last(x0 + count - 1) + 1 - in_x0) * channels;

    const int own = threadIdx.x * CHUNK_SAMPLES;
    if (left + own < right) {
        uint32_t own_sums[CHUNK_SAMPLES] = {};
        sum_columns<T, ALIGNED>(io.in, y, (int)io.out.y0 + blockIdx.y, (left + own) * sizeof(T),
                                own_sums);
#pragma unroll
        for (int i = 0; i < CHUNK_SAMPLES; i++)
            columns[spread(own) + i] = own_sums[i];
    }
    __syncthreads();

    T *out = (T *)view_row(&io.out, blockIdx.z, blockIdx.y) + start * channels;
#pragma unroll 1
    for (unsigned sample = threadIdx.x; sample < count * channels; sample += blockDim.x) {
        const int index = x0 + sample / channels, first = x.first(index);
        unsigned column = (first - in_x0) * channels + sample % channels - left;
        uint64_t sum = 0;
        uint32_t weight = x.overlap(index, first);
#pragma unroll 1
        for (uint32_t rest = x.in; rest; rest -= weight, weight = min(rest, x.out)) {
            sum += (uint64_t)weight * columns[spread(column)];
            column += channels;
        }
        out[sample] = (T)sums.mean(sum);
    }
}

template <class T>
static bool average_large_boxes(small_axis x, small_axis y, const stage_io &io, cudaStream_t stream)
{
    /* A block's input may start and end inside a pixel, and its first chunk before that. */
    const int pixel = view_pixel_bytes(&io.in), slack = 2 * pixel + CHUNK;
    const int64_t most = (int64_t)(THREADS * CHUNK - slack) / pixel * x.out / x.in;
    if (most == 0 || y.taps() > MAX_BOX_ROWS || io.out.height > MAX_GRID_Y)
        return false;
    const int64_t blocks = ceil_div(io.out.width, most), width = ceil_div(io.out.width, blocks);
    const int64_t bytes = ceil_div(width * x.in, x.out) * pixel + slack;
    const int threads = round_up(ceil_div(bytes, CHUNK), WARP_LANES);
    const size_t shared = spread(threads * CHUNK / sizeof(T)) * sizeof(uint32_t);
    const auto kernel =
        view_is_aligned(&io.in) ? large_box_kernel<T, true> : large_box_kernel<T, false>;
    kernel<<<dim3(blocks, io.out.height, io.frames), threads, shared, stream>>>(
        io, x, y, integer_sums<uint64_t>(x.in * y.in), width);
    return true;
}

/* Tries the kernels, from the quickest on. */
template <class T, class Total>
static bool average(small_axis x, small_axis y, const stage_io &io, cudaStream_t stream)
{
    return average_small_boxes<T, float_sums>(x, y, io, stream) ||
           average_small_boxes<T, integer_sums<Total>>(x, y, io, stream) ||
           average_large_boxes<T>(x, y, io, stream);
}

bool area_fast(const area &area, const stage_io &io, cudaStream_t stream)
{
    if (!is_small(area.x, io.out.x0 + io.out.width) ||
        !is_small(area.y, io.out.y0 + io.out.height) || area.x.in * area.y.in > MAX_BOX_WEIGHT ||
        !has_small_coordinates(io))
        return false;
    const small_axis x = {(uint32_t)area.x.in, (uint32_t)area.x.out};
    const small_axis y = {(uint32_t)area.y.in, (uint32_t)area.y.out};
    return (io.in.type == GPUIMG_U8 && average<uint8_t, uint32_t>(x, y, io, stream)) ||
           (io.in.type == GPUIMG_U16 && average<uint16_t, uint64_t>(x, y, io, stream));
}
