/* One page of a TIFF file: what it holds, and its samples. */
#ifndef CTL_FORMATS_TIFF_PAGE_H
#define CTL_FORMATS_TIFF_PAGE_H

#include "client/ctl/formats/reader.h"
#include "client/ctl/formats/tiff_stream.h"

/* How all the pages of a file are read. */
struct tiff_style {
    bool measured;     /* the samples are data, whatever the tags say about showing them */
    bool half_shifted; /* ImageJ's way to store i16: as u16, with 32768 added */
    bool colour_palette, deep_palette; /* some page's palette needs 3 channels, or 16 bits */
};

struct tiff_palette {
    uint16_t *colours[3];
    bool low_bytes; /* some old writers stored 0 to 255 */
};

struct tiff_page {
    uint32_t width, height;
    uint16_t bits, samples; /* stored bits per sample, and samples per pixel */
    uint16_t sample_format, compression;
    bool planar;
    unsigned plane; /* the only one to read, counted from 1; or 0 */

    uint32_t type, channels; /* of the frame that it gives */
    unsigned gain;           /* by which narrow samples are multiplied */
    enum {
        TIFF_AS_STORED,
        TIFF_INVERTED,
        TIFF_HALF_SHIFTED,
        TIFF_FROM_PALETTE,
        TIFF_FROM_CMYK,
        TIFF_FROM_YCBCR,
    } change;
    struct tiff_palette palette; /* valid while this is the current directory */
};

/* Describes the current directory, or refuses it. Its palette may add to `style`. */
int tiff_page_describe(TIFF *tiff, const struct reader *reader, struct tiff_style *style,
                       unsigned plane, struct tiff_page *page, struct problem *problem);

/*
 * Decodes the current directory or, unless `shift` is 0, a like page that many bytes further on.
 * Only `rows` of the frame are sure to be right.
 */
int tiff_page_decode(struct tiff_stream *stream, const struct tiff_page *page, uint64_t shift,
                     struct row_range rows, void *frame, struct problem *problem);

#endif
