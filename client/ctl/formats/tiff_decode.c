/* Turns the strips or tiles of a TIFF page into a frame. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client/ctl/formats/tiff_page.h"

/*
 * A tile may overhang a small page. One far larger than both this and the page means a bad header.
 */
enum { PLAUSIBLE_TILE_BYTES = 64 << 20 };

/* A strip or tile, cut to the page. */
struct chunk {
    uint64_t x, y, width, height;
    uint16_t plane;
    bool partial; /* it is only some of a strip's rows */
};

struct decoding {
    struct tiff_stream *stream;
    const struct tiff_page *page;
    uint64_t shift;
    uint32_t width, height; /* of a chunk that is not at the page's edge */
    uint64_t row_bytes;     /* of a chunk */
    uint8_t *scratch;       /* NULL if chunks are laid out like the frame, and decoded in place */
    struct row_range rows;  /* that are needed */
    bool plain;             /* the file has strips whose rows can be read one by one */
    char *frame;
};

static void store(const struct tiff_page *page, void *samples, uint64_t index, unsigned value)
{
    if (page->type == GPUIMG_F32)
        ((float *)samples)[index] = half_to_float(value);
    else if (page->type == GPUIMG_U16)
        ((uint16_t *)samples)[index] = value;
    else
        ((uint8_t *)samples)[index] = value;
}

static void place_palette_row(const struct tiff_page *page, const uint8_t *row, uint64_t width,
                              void *target)
{
    const struct tiff_palette *palette = &page->palette;
    for (uint64_t x = 0; x < width; x++) {
        const unsigned index = packed_sample(row, x, page->bits);
        for (unsigned c = 0; c < page->channels; c++) {
            const unsigned colour = palette->colours[c][index] * (palette->low_bytes ? 257 : 1);
            store(page, target, x * page->channels + c,
                  page->type == GPUIMG_U16 ? colour : colour >> 8);
        }
    }
}

static void place_row(const struct tiff_page *page, const uint8_t *row, uint64_t width,
                      char *target)
{
    const size_t size = gpuimg_type_size(page->type);
    const uint64_t count = page->planar ? width : width * page->samples;
    const unsigned step = page->planar ? page->channels : 1;
    if (page->change == TIFF_FROM_PALETTE) {
        place_palette_row(page, row, width, target);
    } else if (page->bits != size * 8) {
        for (uint64_t i = 0; i < count; i++)
            store(page, target, i * step, packed_sample(row, i, page->bits) * page->gain);
    } else if (step > 1) {
        for (uint64_t i = 0; i < count; i++)
            memcpy(target + i * step * size, row + i * size, size);
    } else {
        memcpy(target, row, count * size);
    }
}

static bool read_chunk(const struct decoding *decoding, const struct chunk *chunk, void *data)
{
    TIFF *tiff = decoding->stream->tiff;
    if (TIFFIsTiled(tiff)) {
        const uint32_t tile = TIFFComputeTile(tiff, chunk->x, chunk->y, 0, chunk->plane);
        return TIFFReadEncodedTile(tiff, tile, data, TIFFTileSize(tiff)) == TIFFTileSize(tiff);
    }
    const uint32_t strip = TIFFComputeStrip(tiff, chunk->y, chunk->plane);
    const tmsize_t bytes = chunk->height * decoding->row_bytes;
    if (!decoding->shift && !chunk->partial)
        return TIFFReadEncodedStrip(tiff, strip, data, bytes) == bytes;
    const uint64_t offset = TIFFGetStrileOffset(tiff, strip) + decoding->shift +
                            chunk->y % decoding->height * decoding->row_bytes;
    if (!tiff_stream_read(decoding->stream, offset, data, bytes))
        return false;
    if (TIFFIsByteSwapped(tiff) && decoding->page->bits % 8 == 0)
        swap_bytes(data, bytes, decoding->page->bits / 8);
    return true;
}

static bool decode_chunk(const struct decoding *decoding, const struct chunk *chunk)
{
    const struct tiff_page *page = decoding->page;
    const size_t size = gpuimg_type_size(page->type);
    const uint64_t frame_row_bytes = (uint64_t)page->width * page->channels * size;
    const uint64_t sample = chunk->x * page->channels + (page->plane ? 0 : chunk->plane);
    char *target = decoding->frame + chunk->y * frame_row_bytes + sample * size;
    if (!read_chunk(decoding, chunk, decoding->scratch ? (void *)decoding->scratch : target))
        return false;
    for (uint64_t y = 0; decoding->scratch && y < chunk->height; y++, target += frame_row_bytes)
        place_row(page, decoding->scratch + y * decoding->row_bytes, chunk->width, target);
    return true;
}

/* A whole page is often one strip, which is too much to read for a few rows. */
static struct chunk needed_part(const struct decoding *decoding, struct chunk chunk)
{
    const uint64_t first = MAX(chunk.y, decoding->rows.first);
    const uint64_t end = MIN(chunk.y + chunk.height, decoding->rows.end);
    chunk.partial = decoding->plain && end - first < chunk.height;
    if (chunk.partial) {
        chunk.y = first;
        chunk.height = end - first;
    }
    return chunk;
}

static bool decode_chunks(const struct decoding *decoding)
{
    const struct tiff_page *page = decoding->page;
    const unsigned end = page->plane ? page->plane : page->planar ? page->samples : 1;
    struct chunk chunk = {.plane = page->plane ? page->plane - 1 : 0};
    const uint64_t top = decoding->rows.first - decoding->rows.first % decoding->height;
    for (; chunk.plane < end; chunk.plane++) {
        for (chunk.y = top; chunk.y < decoding->rows.end; chunk.y += decoding->height) {
            for (chunk.x = 0; chunk.x < page->width; chunk.x += decoding->width) {
                const uint64_t right = page->width - chunk.x, below = page->height - chunk.y;
                chunk.width = right < decoding->width ? right : decoding->width;
                chunk.height = below < decoding->height ? below : decoding->height;
                const struct chunk part = needed_part(decoding, chunk);
                if (!decode_chunk(decoding, &part))
                    return false;
            }
        }
    }
    return true;
}

/* Flips bits in the first channel. Any further channel is alpha. */
static void flip_bits(const struct decoding *decoding, uint32_t bits)
{
    const struct tiff_page *page = decoding->page;
    void *frame = decoding->frame;
    const size_t size = gpuimg_type_size(page->type);
    const uint64_t per_row = (uint64_t)page->width * page->channels;
    const uint64_t end = decoding->rows.end * per_row;
    for (uint64_t i = decoding->rows.first * per_row; i < end; i += page->channels) {
        if (size == sizeof(uint8_t))
            ((uint8_t *)frame)[i] ^= bits;
        else if (size == sizeof(uint16_t))
            ((uint16_t *)frame)[i] ^= bits;
        else
            ((uint32_t *)frame)[i] ^= bits;
    }
}

static int decode_samples(struct decoding *decoding, uint64_t chunk_bytes, struct problem *problem)
{
    const struct tiff_page *page = decoding->page;
    if (chunk_bytes / decoding->row_bytes <
        (decoding->height < page->height ? decoding->height : page->height))
        return complain(problem, "the TIFF file is damaged: its strips or tiles are too small");
    const bool in_place = !TIFFIsTiled(decoding->stream->tiff) && (!page->planar || page->plane) &&
                          page->bits == gpuimg_type_size(page->type) * 8 &&
                          page->change != TIFF_FROM_PALETTE;
    if (!in_place && !(decoding->scratch = calloc(1, chunk_bytes)))
        return complain_of_memory(problem);
    const bool decoded = decode_chunks(decoding);
    free(decoding->scratch);
    if (!decoded)
        return tiff_refuse(problem);
    if (page->change == TIFF_INVERTED)
        flip_bits(decoding, (uint32_t)((1ull << page->bits) - 1) * page->gain);
    if (page->change == TIFF_HALF_SHIFTED)
        flip_bits(decoding, 1u << 15);
    return 0;
}

static int decode_cmyk(const struct decoding *wanted, uint64_t chunk_bytes, struct problem *problem)
{
    struct tiff_page inks = *wanted->page;
    inks.channels = inks.samples;
    const uint64_t pixels = (uint64_t)inks.width * inks.height;
    struct decoding decoding = *wanted;
    decoding.page = &inks;
    decoding.frame = calloc(pixels, inks.samples * gpuimg_type_size(inks.type));
    const int result = decoding.frame ? decode_samples(&decoding, chunk_bytes, problem)
                                      : complain_of_memory(problem);
    if (result == 0)
        cmyk_to_rgb(decoding.frame, wanted->frame, inks.type, pixels, 0);
    free(decoding.frame);
    return result;
}

/* libtiff knows the subsampled layouts, the coefficients and the ranges. */
static int decode_ycbcr(TIFF *tiff, const struct tiff_page *page, uint8_t *frame,
                        struct problem *problem)
{
    const uint64_t pixels = (uint64_t)page->width * page->height;
    uint32_t *packed = calloc(pixels, sizeof *packed);
    if (!packed)
        return complain_of_memory(problem);
    uint16_t stored = ORIENTATION_TOPLEFT; /* asking for the same orientation turns nothing */
    TIFFGetField(tiff, TIFFTAG_ORIENTATION, &stored);
    const bool decoded =
        TIFFReadRGBAImageOriented(tiff, page->width, page->height, packed, stored, true);
    for (uint64_t i = 0; i < pixels; i++) {
        *frame++ = TIFFGetR(packed[i]);
        *frame++ = TIFFGetG(packed[i]);
        *frame++ = TIFFGetB(packed[i]);
    }
    free(packed);
    return decoded ? 0 : tiff_refuse(problem);
}

int tiff_page_decode(struct tiff_stream *stream, const struct tiff_page *page, uint64_t shift,
                     struct row_range rows, void *frame, struct problem *problem)
{
    TIFF *tiff = stream->tiff;
    const bool tiled = TIFFIsTiled(tiff);
    struct decoding decoding = {stream,       page,         shift,         page->width,
                                page->height, .rows = rows, .frame = frame};
    uint16_t bit_order = FILLORDER_MSB2LSB;
    TIFFGetField(tiff, TIFFTAG_FILLORDER, &bit_order);
    decoding.plain =
        !tiled && page->compression == COMPRESSION_NONE && bit_order == FILLORDER_MSB2LSB;
    if (tiled)
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &decoding.width);
    TIFFGetField(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &decoding.height);
    decoding.row_bytes =
        ((uint64_t)decoding.width * (page->planar ? 1 : page->samples) * page->bits + 7) / 8;

    const uint64_t page_bytes =
        (uint64_t)page->width * page->height * page->samples * page->bits / 8;
    const uint64_t bytes = tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
    if (!decoding.width || !decoding.height ||
        (bytes > PLAUSIBLE_TILE_BYTES && bytes / 4 > page_bytes))
        return complain(problem, "the TIFF file's strips or tiles have an absurd size for its "
                                 "pages; save it with smaller ones");
    if (page->change == TIFF_FROM_YCBCR)
        return decode_ycbcr(tiff, page, frame, problem);
    return page->change == TIFF_FROM_CMYK ? decode_cmyk(&decoding, bytes, problem)
                                          : decode_samples(&decoding, bytes, problem);
}
