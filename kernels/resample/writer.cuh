/* Packs the pixels that a thread of the fast warp kernels has blended, and stores them. */
#ifndef KERNELS_RESAMPLE_WRITER_CUH
#define KERNELS_RESAMPLE_WRITER_CUH

#include "kernels/resample/gather.cuh"

/* Packs the low bits of as many words as make one. */
template <class T> static __device__ __forceinline__ uint32_t pack(const uint32_t *words)
{
    constexpr unsigned LOW_BYTES = 0x0040, LOW_HALVES = 0x5410;
    if constexpr (sizeof(T) == 1)
        return __byte_perm(__byte_perm(words[0], words[1], LOW_BYTES),
                           __byte_perm(words[2], words[3], LOW_BYTES), LOW_HALVES);
    else if constexpr (sizeof(T) == 2)
        return __byte_perm(words[0], words[1], LOW_HALVES);
    else
        return words[0];
}

/* The warp's `value`, converted beforehand to the words that blend_taps gives. */
struct value_words {
    uint32_t at[GPUIMG_MAX_CHANNELS];
};

template <class T> static value_words value_words_of(const warp &warp)
{
    value_words value = {};
    for (int c = 0; c < GPUIMG_MAX_CHANNELS; c++) {
        const T sample = (T)warp.value[c];
        memcpy(&value.at[c], &sample, sizeof sample);
    }
    return value;
}

/*
 * Writes a thread's pixels to one frame after another, in aligned rows.
 *
 * A run of three channels is three words. Stored one by one, they would write each sector of the
 * cache in three pieces. So a team of four neighbours pools them, and three store four words each.
 */
template <class T, int CHANNELS> struct word_writer {
    using own = share<T, CHANNELS, true>;
    static constexpr int RUN_WORDS = own::RUN * own::PIXEL / 4;
    static constexpr int TEAM = RUN_WORDS == 3 ? 4 : 1;
    static constexpr int STORE_WORDS = TEAM > 1 ? TEAM : RUN_WORDS;
    using piece = samples<uint32_t, STORE_WORDS>;
    static_assert(sizeof(piece) <= ROW_ALIGNMENT, "a store may only end in a row's padding");

    unsigned lanes; /* of the warp that write together, in whole teams */
    uint8_t *next;
    bool stores[own::RUNS];

    static __device__ int rank()
    {
        return threadIdx.x % TEAM;
    }

    /* The lanes whose whole team is `willing`. Every lane of the warp calls it. */
    static __device__ unsigned whole_teams(bool willing)
    {
        if constexpr (TEAM == 1) {
            return willing ? ALL_LANES : 0;
        } else {
            constexpr unsigned LEADERS = 0x11111111, MEMBERS = 0xf;
            const unsigned each = __ballot_sync(ALL_LANES, willing), pairs = each & each >> 1;
            return (pairs & pairs >> 2 & LEADERS) * MEMBERS;
        }
    }

    __device__ word_writer(const view &out, tile_start tile, int frame, unsigned lanes)
        : lanes(lanes)
    {
        const int64_t column = (int64_t)own::x(tile, 0) * own::PIXEL + 4 * rank();
        const bool in_row = rank() < RUN_WORDS && column < out.width * own::PIXEL;
        next = view_row(&out, frame, own::y(tile, 0)) + column;
#pragma unroll
        for (int run = 0; run < own::RUNS; run++)
            stores[run] = in_row && own::y(tile, run * own::RUN) < (unsigned)out.height;
    }

    /* What the thread stores, given a word for each sample of its run. */
    __device__ __forceinline__ piece gather_piece(const uint32_t *results) const
    {
        uint32_t words[2 * RUN_WORDS]; /* its own, and then its neighbour's */
        piece stored;
#pragma unroll
        for (int i = 0; i < RUN_WORDS; i++) {
            words[i] = pack<T>(&results[4 * i / sizeof(T)]);
            if constexpr (TEAM > 1)
                words[RUN_WORDS + i] = __shfl_down_sync(lanes, words[i], 1, TEAM);
        }
#pragma unroll
        for (int i = 0; i < STORE_WORDS; i++) {
            if constexpr (TEAM > 1)
                stored.at[i] = rank() == 0 ? words[i] : rank() == 1 ? words[i + 1] : words[i + 2];
            else
                stored.at[i] = words[i];
        }
        return stored;
    }

    /* Pixel p's first tap is at `base + corners[p]`, which is readable even if it is not needed. */
    template <bool BLEND, int TAPS, class Corner>
    __device__ __forceinline__ void write(const view &out, const value_words &value,
                                          const gather<TAPS> *gathers, const uint8_t *base,
                                          const Corner *corners, Corner pitch)
    {
#pragma unroll
        for (int run = 0; run < own::RUNS; run++) {
            uint32_t results[own::RUN * CHANNELS];
#pragma unroll
            for (int i = 0; i < own::RUN; i++) {
                const int p = run * own::RUN + i;
                uint32_t *result = &results[i * CHANNELS];
                if constexpr (BLEND)
                    blend_taps<T, CHANNELS, true>(gathers[p], base, corners[p], pitch, result);
#pragma unroll
                for (int c = 0; c < CHANNELS; c++)
                    result[c] = BLEND && gathers[p].reads_frame ? result[c] : value.at[c];
            }
            const piece stored = gather_piece(results);
            if (stores[run])
                *(piece *)(next + run * own::RUN_SPACING * out.row_stride) = stored;
        }
        next += out.frame_stride;
    }
};

/* The same for rows of any alignment, a sample at a time. It writes no padding. */
template <class T, int CHANNELS> struct sample_writer {
    using own = share<T, CHANNELS, false>;

    uint8_t *next;
    int rows; /* of the output, from the thread's first on; none if its column is outside */

    static __device__ unsigned whole_teams(bool willing)
    {
        return willing ? ALL_LANES : 0;
    }

    __device__ sample_writer(const view &out, tile_start tile, int frame, unsigned /* lanes */)
        : next(view_row(&out, frame, own::y(tile, 0)) + (int64_t)own::x(tile, 0) * own::PIXEL),
          rows(own::x(tile, 0) < out.width ? (int)(out.height - own::y(tile, 0)) : 0)
    {
    }

    template <bool BLEND, int TAPS, class Corner>
    DEVICE_FN void write(const view &out, const value_words &value, const gather<TAPS> *gathers,
                         const uint8_t *base, const Corner *corners, Corner pitch)
    {
#pragma unroll
        for (int p = 0; p < THREAD_PIXELS; p++) {
            uint32_t result[CHANNELS];
            if constexpr (BLEND)
                blend_taps<T, CHANNELS, false>(gathers[p], base, corners[p], pitch, result);
            T *to = (T *)(next + p * own::RUN_SPACING * out.row_stride);
#pragma unroll
            for (int c = 0; c < CHANNELS; c++)
                if (p * own::RUN_SPACING < rows)
                    to[c] = sample_of<T>(BLEND && gathers[p].reads_frame ? result[c] : value.at[c]);
        }
        next += out.frame_stride;
    }
};

template <class T, int CHANNELS, bool ALIGNED>
using writer = std::conditional_t<ALIGNED, word_writer<T, CHANNELS>, sample_writer<T, CHANNELS>>;

#endif
