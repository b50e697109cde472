/* The vector versions of the CPU's transposition and mirroring, for x86-64 with AVX2. */
#include "kernels/orient/simd.h"

#include "kernels/stage.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
/* These are called with a constant `pixel`, so that their loops unroll into registers. */
#define AVX2_INLINE static inline __attribute__((target("avx2"), always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

enum { LANE = 16, VECTOR = 32, CACHE_LINE = 64 }; /* bytes */
enum { TRIPLES = 8 };                             /* the side of a block of 3-byte pixels */

/* A tile reads a cache line of each input row, and writes this much of each output row. */
enum { TILE_ROW_BYTES = 512 };

AVX2_INLINE __m256i load_lanes(const uint8_t *low, const uint8_t *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const void *)low)),
                                   _mm_loadu_si128((const void *)high), 1);
}

AVX2_INLINE __m256i interleave(__m256i a, __m256i b, int bytes, bool high)
{
    switch (bytes) {
    case 1:
        return high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    case 2:
        return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    case 4:
        return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    default:
        return high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
    }
}

/* Each lane holds a square of n rows. Riffling the rows log2(n) times transposes both squares. */
AVX2_INLINE void transpose_lanes(__m256i *rows, int bytes)
{
    const int count = LANE / bytes;
    UNROLLED
    for (int round = 0; round < __builtin_ctz(count); round++) {
        __m256i riffled[LANE];
        UNROLLED
        for (int i = 0; i < count; i++)
            riffled[i] = interleave(rows[i / 2], rows[(i + count) / 2], bytes, i % 2);
        UNROLLED
        for (int i = 0; i < count; i++)
            rows[i] = riffled[i];
    }
}

/* Writes LANE / pixel rows of one vector each. */
AVX2_INLINE void transpose_block(uint8_t *to, int64_t stride, const uint8_t *from, int64_t per_x,
                                 int pixel)
{
    const int count = LANE / pixel;
    __m256i rows[LANE];
    UNROLLED
    for (int i = 0; i < count; i++)
        rows[i] = load_lanes(from + i * per_x, from + (i + count) * per_x);
    transpose_lanes(rows, pixel);
    UNROLLED
    for (int i = 0; i < count; i++)
        _mm256_storeu_si256((void *)(to + i * stride), rows[i]);
}

/* Writes the first 12 bytes of each lane, and nothing else. */
AVX2_INLINE void store_triples(uint8_t *to, __m256i lanes)
{
    const __m256i joined =
        _mm256_permutevar8x32_epi32(lanes, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
    _mm_storeu_si128((void *)to, _mm256_castsi256_si128(joined));
    _mm_storel_epi64((void *)(to + LANE), _mm256_extracti128_si256(joined, 1));
}

/*
 * Writes 8 x 8 pixels of 3 bytes, which are widened to 4 on the way. A row's 24 bytes are read as
 * the first 16 and the last 16, so nothing beyond them is touched.
 */
AVX2_INLINE void transpose_triples(uint8_t *to, int64_t stride, const uint8_t *from, int64_t per_x)
{
    const __m256i widen = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0));
    const __m256i narrow = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
    UNROLLED
    for (int half = 0; half < 2; half++, from += 8, to += 4 * stride) {
        const __m256i pick = _mm256_add_epi8(widen, _mm256_set1_epi8(4 * half));
        __m256i rows[LANE];
        UNROLLED
        for (int i = 0; i < 4; i++)
            rows[i] =
                _mm256_shuffle_epi8(load_lanes(from + i * per_x, from + (i + 4) * per_x), pick);
        transpose_lanes(rows, 4);
        UNROLLED
        for (int i = 0; i < 4; i++)
            store_triples(to + i * stride, _mm256_shuffle_epi8(rows[i], narrow));
    }
}

AVX2_INLINE int64_t block_width(int pixel)
{
    return pixel == 3 ? TRIPLES : VECTOR / pixel;
}

AVX2_INLINE int64_t block_height(int pixel)
{
    return pixel == 3 ? TRIPLES : LANE / pixel;
}

/* A block that would cross the frame's edge moves back, and writes some pixels a second time. */
AVX2_INLINE void transpose_tile(const struct pixel_move *move, struct rect tile, int pixel)
{
    for (int64_t row = 0; row < tile.height; row += block_height(pixel)) {
        const int64_t y = min64(tile.y + row, move->height - block_height(pixel));
        for (int64_t column = 0; column < tile.width; column += block_width(pixel)) {
            const int64_t x = min64(tile.x + column, move->width - block_width(pixel));
            uint8_t *to = move->to + y * move->stride + x * pixel;
            const uint8_t *from = move->from + x * move->per_x + y * pixel;
            if (pixel == 3)
                transpose_triples(to, move->stride, from, move->per_x);
            else
                transpose_block(to, move->stride, from, move->per_x, pixel);
        }
    }
}

/* A tile touches more rows than the processor's own prefetching can follow. */
AVX2_INLINE void prefetch_tile(const struct pixel_move *move, struct rect tile, int pixel)
{
    enum { READ = 0, SECOND_LEVEL = 2 };
    const int64_t bottom = tile.y + tile.height;
    for (int64_t x = tile.x; x < tile.x + tile.width; x++)
        __builtin_prefetch(move->from + x * move->per_x + bottom * pixel - 1, READ, SECOND_LEVEL);
    for (int64_t y = tile.y; y < bottom; y++) {
        for (int64_t end = (tile.x + tile.width) * pixel; end > tile.x * pixel; end -= CACHE_LINE)
            __builtin_prefetch(move->to + y * move->stride + end - 1, READ, SECOND_LEVEL);
    }
}

/* `move` is a copy, so that the compiler knows that writing pixels does not change it. */
AVX2_INLINE bool transpose_frame(struct pixel_move move, int pixel)
{
    if (move.width < block_width(pixel) || move.height < block_height(pixel))
        return false;
    const int widened = pixel == 3 ? 4 : pixel;
    for (int64_t left = 0; left < move.width; left += TILE_ROW_BYTES / widened) {
        struct rect next = {left, 0, min64(TILE_ROW_BYTES / widened, move.width - left),
                            min64(CACHE_LINE / widened, move.height)};
        while (next.height) {
            const struct rect tile = next;
            next.y += tile.height;
            next.height = min64(tile.height, move.height - next.y);
            prefetch_tile(&move, next, pixel);
            transpose_tile(&move, tile, pixel);
        }
    }
    return true;
}

static AVX2 bool transpose_avx2(const struct pixel_move *move)
{
    switch (move->pixel) {
    case 1:
        return transpose_frame(*move, 1);
    case 2:
        return transpose_frame(*move, 2);
    case 3:
        return transpose_frame(*move, 3);
    case 4:
        return transpose_frame(*move, 4);
    case 8:
        return transpose_frame(*move, 8);
    default:
        return false;
    }
}

/* Each step writes a whole lane. Whatever follows its last whole pixel is written again later. */
static AVX2 int64_t mirror_avx2(struct pixel_move move)
{
    const int64_t pixel = move.pixel, step = LANE / pixel * pixel;
    const int64_t steps = (move.width * pixel - LANE) / step + 1;
    uint8_t order[LANE] = {0};
    for (int64_t i = 0; i < step; i++)
        order[i] = LANE - (i / pixel + 1) * pixel + i % pixel;
    const __m128i reverse = _mm_loadu_si128((const void *)order);
    for (int64_t y = 0; y < move.height; y++) {
        const uint8_t *from = move.from + y * move.per_y + pixel - LANE;
        uint8_t *to = move.to + y * move.stride;
        for (int64_t at = 0; at < steps * step; at += step)
            _mm_storeu_si128((void *)(to + at),
                             _mm_shuffle_epi8(_mm_loadu_si128((const void *)(from - at)), reverse));
    }
    return steps * step / pixel;
}

int64_t simd_move(const struct pixel_move *move)
{
    if (!__builtin_cpu_supports("avx2"))
        return 0;
    if (move->per_x == -move->pixel && move->pixel < LANE && move->width * move->pixel >= LANE)
        return mirror_avx2(*move);
    return move->per_y == move->pixel && transpose_avx2(move) ? move->width : 0;
}

#else

int64_t simd_move(const struct pixel_move *move)
{
    (void)move;
    return 0;
}

#endif
