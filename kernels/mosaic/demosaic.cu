/*
 * Demosaics on the GPU. A thread loads its cell and the margin around it into registers. Bands of
 * rows start on a row whose first pixel is not green, so every pixel's filter is known when
 * compiling, and the four patterns differ only in whether red and blue trade places.
 */
#include "kernels/mosaic/demosaic.h"
#include "kernels/pixel/walk.cuh"
#include "kernels/shift.cuh"

constexpr int MARGIN = MALVAR_RADIUS; /* columns on each side, which one aligned load fetches */

template <class T> constexpr int RUN = sizeof(T) <= 2 ? 8 : 16 / sizeof(T);
template <class T> constexpr int ROWS = sizeof(T) <= 2 ? 4 : 2;
template <class T> using real_for = std::conditional_t<sizeof(T) <= 2, float, double>;

template <class T> struct mosaic_row {
    run<MARGIN * sizeof(T)> left, right;
    run<RUN<T> * sizeof(T)> middle;

    DEVICE_FN void load_inside(const uint8_t *first)
    {
        left.load(first - MARGIN * sizeof(T));
        middle.load(first);
        right.load(first + RUN<T> * sizeof(T));
    }

    /* The same from any address, by the aligned words that hold the samples. */
    DEVICE_FN void load_unaligned(const uint8_t *first)
    {
        constexpr int SIDE = MARGIN * sizeof(T), WORDS = (2 * SIDE + sizeof middle) / 4;
        const int shift = sizeof(T) < 4 ? (uintptr_t)(first - SIDE) % 4 : 0;
        const uint32_t *from = (const uint32_t *)(first - SIDE - shift);
        uint32_t words[WORDS + 1] = {};
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            words[i] =
                __funnelshift_r(from[i], from[i + 1 < WORDS || shift ? i + 1 : i], 8 * shift);
        const auto cut = [&](auto &part, int start) {
#pragma unroll
            for (int i = 0; i < (int)sizeof part / 4; i++)
                part.words[i] = __funnelshift_r(words[start / 4 + i], words[start / 4 + i + 1],
                                                8 * (start % 4));
        };
        cut(left, 0);
        cut(middle, SIDE);
        cut(right, SIDE + sizeof middle);
    }

    DEVICE_FN void load_mirrored(const T *row, const int32_t *columns)
    {
#pragma unroll
        for (int x = -MARGIN; x < RUN<T> + MARGIN; x++) {
            const T sample = row[columns[x + MARGIN]];
            if (x < 0)
                left.put(x + MARGIN, sample);
            else if (x < RUN<T>)
                middle.put(x, sample);
            else
                right.put(x - RUN<T>, sample);
        }
    }

    DEVICE_FN real_for<T> operator[](int x) const
    {
        const T sample = x < 0        ? left.template get<T>(x + MARGIN)
                         : x < RUN<T> ? middle.template get<T>(x)
                                      : right.template get<T>(x - RUN<T>);
        /* The conversion instruction has an eighth of the adder's throughput. */
        if constexpr (sizeof(T) <= 2)
            return __int_as_float(__float_as_int(WHOLE_FLOAT) + sample) - WHOLE_FLOAT;
        else
            return sample;
    }
};

template <class T, bool CLAMP, int BYTES>
static DEVICE_FN void put_rounded(run<BYTES> &pixels, int index, real_for<T> value)
{
    if constexpr (sizeof(T) <= 2) {
        constexpr float count = 1 << 8 * sizeof(T), least = std::is_signed_v<T> ? -count / 2 : 0;
        if (CLAMP)
            value = fminf(fmaxf(value, least), least + count - 1);
        pixels.template put_bits<sizeof(T)>(index, __float_as_uint(value + WHOLE_FLOAT));
    } else {
        pixels.put(index, to_result<T>(value));
    }
}

/* `rows[0]` is the row of the output, which is the cell's item `item`. */
template <class T, bool MALVAR>
static DEVICE_FN auto filter_row(const mosaic_row<T> *rows, int item, bool red_first)
{
    using real = real_for<T>;
    run<3 * RUN<T> * sizeof(T)> pixels;
    const bool red_row = (item % 2 == 0) == red_first;
#pragma unroll
    for (int x = 0; x < RUN<T>; x++) {
        mosaic_taps<real> at = {};
        at.centre = rows[0][x];
        at.beside = rows[0][x - 1] + rows[0][x + 1];
        at.above_below = rows[-1][x] + rows[1][x];
        at.corners = (rows[-1][x - 1] + rows[1][x - 1]) + (rows[-1][x + 1] + rows[1][x + 1]);
        if constexpr (MALVAR) {
            at.far_beside = rows[0][x - 2] + rows[0][x + 2];
            at.far_above_below = rows[-2][x] + rows[2][x];
        }
        const bool green = (x + item) % 2;
        const real own = green ? mosaic_at_green(at, true, MALVAR) : at.centre;
        const real other = green ? mosaic_at_green(at, false, MALVAR) : mosaic_opposite(at, MALVAR);
        put_rounded<T, MALVAR>(pixels, 3 * x, red_row ? own : other);
        put_rounded<T, MALVAR>(pixels, 3 * x + 1, green ? at.centre : mosaic_green(at, MALVAR));
        put_rounded<T, MALVAR>(pixels, 3 * x + 2, red_row ? other : own);
    }
    return pixels;
}

template <class T> using piece = warp_piece<3 * RUN<T> * sizeof(T)>;

/*
 * The output tile starts at (`left`, `top`) of the input tile. Unless rows are ALIGNED, a warp's
 * cells make one piece of their rows.
 */
template <class T, bool MALVAR, bool ALIGNED>
static __global__ void __launch_bounds__(WALK_THREADS)
    demosaic_kernel(const view in, const int32_t left, const int32_t top, const bool red_first,
                    const plane out, const walk<ROWS<T>> cells)
{
    constexpr int RADIUS = MALVAR ? MALVAR_RADIUS : BILINEAR_RADIUS, SPAN = ROWS<T> + 2 * RADIUS;
    const cell at = cells.at(thread_index());
    const uint32_t across = at.run / WARP_LANES;
    const uint32_t own = ALIGNED ? at.run : across * piece<T>::LANES + at.run % WARP_LANES;
    const int64_t x = left + (int64_t)own * RUN<T>, y = (int64_t)top + at.first - RADIUS;
    const int64_t frame = at.live ? at.layer : 0;

    mosaic_row<T> rows[SPAN];
    if (x >= MARGIN && x + RUN<T> + MARGIN <= in.width && y >= 0 && y + SPAN <= in.height) {
        const uint8_t *first = view_row(&in, frame, y) + x * sizeof(T);
#pragma unroll
        for (int row = 0; row < SPAN; row++, first += in.row_stride)
            ALIGNED ? rows[row].load_inside(first) : rows[row].load_unaligned(first);
    } else {
        int32_t columns[RUN<T> + 2 * MARGIN];
#pragma unroll
        for (int column = 0; column < RUN<T> + 2 * MARGIN; column++)
            columns[column] = mosaic_mirror(x + column - MARGIN, in.width);
#pragma unroll
        for (int row = 0; row < SPAN; row++)
            rows[row].load_mirrored(
                (const T *)view_row(&in, frame, mosaic_mirror(y + row, in.height)), columns);
    }

    const auto filter = [&](int item) {
        return filter_row<T, MALVAR>(rows + RADIUS + item, item, red_first);
    };
    if constexpr (ALIGNED) {
        const auto writer = writer_for<3 * RUN<T> * sizeof(T)>(out, at);
#pragma unroll
        for (int item = 0; item < ROWS<T>; item++)
            writer.store(item, filter(item));
    } else {
#pragma unroll
        for (int item = 0; item < ROWS<T>; item++) {
            const auto pixels =
                filter(item); /* outside the branch, so that items share their sums */
            if (at.has(item))
                piece<T>::template store<WALK_THREADS>(
                    out.data + out.offset(at, 0) + item * out.item_stride, out.row_bytes, across,
                    [&](uint8_t *to) { pixels.store(to); });
        }
    }
}

template <class T, bool ALIGNED>
static void launch(const demosaic *mosaic, const stage_io *io, cudaStream_t stream)
{
    /* Column 0 holds red in red's rows if red_x is 0, and else blue in the other rows. */
    const int lead = (io->out.y0 + mosaic->red_x + mosaic->red_y) % 2;
    const int64_t runs = ceil_div(io->out.width, RUN<T>);
    const auto cells = walk<ROWS<T>>::over(
        io, ALIGNED ? runs : ceil_div(runs, piece<T>::LANES) * WARP_LANES, false, lead);
    const auto kernel =
        mosaic->malvar ? demosaic_kernel<T, true, ALIGNED> : demosaic_kernel<T, false, ALIGNED>;
    kernel<<<cells.blocks(), WALK_THREADS, 0, stream>>>(io->in, io->out.x0 - io->in.x0,
                                                        io->out.y0 - io->in.y0, mosaic->red_x == 0,
                                                        cells.plane_of(io->out), cells);
}

void demosaic_cuda(const void *params, const stage_io *io, void *stream)
{
    with_sample(io->in.type, [&](auto zero) {
        using T = decltype(zero);
        (io_takes_vectors(io) ? launch<T, true> : launch<T, false>)((const demosaic *)params, io,
                                                                    (cudaStream_t)stream);
    });
}
