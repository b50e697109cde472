/* Reads the frames of a TIFF file in any order, having checked all of them first. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/ctl/formats/tiff_index.h"
#include "client/ctl/parallel.h"

/* No file is smaller than its samples by more than these. Fax codes spend one bit on a blank row.
 */
enum { SUBSAMPLED_BEST_RATIO = 3, COMMON_BEST_RATIO = 4096, OTHER_BEST_RATIO = 1 << 16 };

struct tiff_file {
    struct tiff_index index;
    struct tiff_page first;
    struct tiff_stream streams[MAX_THREADS];
};

static int describe(struct reader *reader, unsigned thread, const struct tiff_frame *frame,
                    struct tiff_style *style, struct tiff_page *page, struct problem *problem)
{
    struct tiff_stream *stream = &((struct tiff_file *)reader->state)->streams[thread];
    if (tiff_stream_seek(stream, frame->directory, problem))
        return -1;
    return tiff_page_describe(stream->tiff, reader, style, frame->plane, page, problem);
}

static int check_size(struct reader *reader, const struct tiff_page *page, struct problem *problem)
{
    const uint16_t scheme = page->compression;
    const bool common = scheme == COMPRESSION_LZW || scheme == COMPRESSION_PACKBITS ||
                        scheme == COMPRESSION_DEFLATE || scheme == COMPRESSION_ADOBE_DEFLATE;
    const uint64_t ratio = scheme == COMPRESSION_NONE ? 1
                           : common                   ? COMMON_BEST_RATIO
                                                      : OTHER_BEST_RATIO;
    const uint64_t bits = (uint64_t)page->width * page->height * page->channels * page->bits;
    const bool fewer = page->change == TIFF_FROM_YCBCR || page->change == TIFF_FROM_PALETTE;
    return reader_check_size(reader, bits / 8 / ratio / (fewer ? SUBSAMPLED_BEST_RATIO : 1),
                             problem);
}

enum presence { WHOLE, PARTLY_THERE, NOT_THERE, SPARSE };

static enum presence presence_of(const struct tiff_stream *stream, const struct tiff_page *page)
{
    TIFF *tiff = stream->tiff;
    const bool tiled = TIFFIsTiled(tiff);
    const uint32_t chunks = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const uint32_t in_plane = page->planar ? chunks / page->samples : chunks;
    uint32_t rows = page->height;
    TIFFGetField(tiff, TIFFTAG_ROWSPERSTRIP, &rows);
    bool begun = false, whole = true;
    for (uint32_t i = 0; i < chunks; i++) {
        const uint64_t offset = TIFFGetStrileOffset(tiff, i);
        uint64_t bytes = TIFFGetStrileByteCount(tiff, i);
        if (!offset)
            return SPARSE;
        /* libtiff shortens the count of an uncompressed strip to what the file has. */
        if (page->compression == COMPRESSION_NONE && !tiled) {
            const uint64_t left = page->height - (uint64_t)(i % in_plane) * rows;
            bytes = TIFFVStripSize64(tiff, left < rows ? left : rows);
        }
        begun |= offset < stream->file_bytes;
        whole &= offset < stream->file_bytes && bytes <= stream->file_bytes - offset;
    }
    return whole ? WHOLE : begun ? PARTLY_THERE : NOT_THERE;
}

static bool are_alike(const struct tiff_page *a, const struct tiff_page *b)
{
    return a->width == b->width && a->height == b->height && a->type == b->type &&
           a->channels == b->channels;
}

static int refuse_difference(const struct tiff_page *first, const struct tiff_page *page,
                             size_t index, struct problem *problem)
{
    return complain(problem,
                    "the pages differ in size or type: page 1 is %ux%u:%sx%u but page %zu is "
                    "%ux%u:%sx%u; choose one series of them with --series N",
                    first->width, first->height, gpuimg_type_name(first->type), first->channels,
                    index + 1, page->width, page->height, gpuimg_type_name(page->type),
                    page->channels);
}

static int set_shape(struct reader *reader, const struct tiff_page *page, struct problem *problem)
{
    if (page->channels > GPUIMG_MAX_CHANNELS && page->planar)
        return complain(problem,
                        "%u channels are over the limit of %d; --axes nhw reads them as frames",
                        page->channels, GPUIMG_MAX_CHANNELS);
    return reader_set_shape(reader, page->type, page->width, page->height, page->channels, problem);
}

/* Drops the frames that the file no longer holds. */
static int check_frames(struct reader *reader, struct problem *problem)
{
    struct tiff_file *file = reader->state;
    struct tiff_index *index = &file->index;
    const struct tiff_frame first = index->frames[0];
    size_t kept = 0;
    for (size_t i = 0; i < index->frame_count; i++) {
        const struct tiff_style before = index->style;
        struct tiff_page page;
        if (describe(reader, 0, &index->frames[i], &index->style, &page, problem) ||
            set_shape(reader, &page, problem) || (!kept && check_size(reader, &page, problem)))
            return -1;
        const enum presence presence = presence_of(&file->streams[0], &page);
        if (presence == SPARSE)
            return complain(problem, "a sparse TIFF file, which leaves out strips or tiles, is not "
                                     "supported; save it in full");
        /* Palettes differ from page to page, and one that needs more widens the whole stack. */
        const bool widened = before.colour_palette != index->style.colour_palette ||
                             before.deep_palette != index->style.deep_palette;
        if (!i)
            file->first = page;
        else if (widened && describe(reader, 0, &first, &index->style, &file->first, problem))
            return -1;
        if (!are_alike(&file->first, &page))
            return refuse_difference(&file->first, &page, i, problem);
        reader->slow |= page.compression != COMPRESSION_NONE;
        index->cut |= presence == PARTLY_THERE;
        if (presence == WHOLE)
            index->frames[kept++] = index->frames[i];
    }
    index->frame_count = kept;
    return 0;
}

static int export_places(struct reader *reader, struct problem *problem)
{
    const struct tiff_index *index = &((const struct tiff_file *)reader->state)->index;
    uint64_t *places = reader->metadata.places = calloc(index->frame_count, sizeof *places);
    if (!places)
        return complain_of_memory(problem);
    for (size_t i = 0; i < index->frame_count; i++)
        places[i] = index->frames[i].place;
    return 0;
}

static int open_tiff(struct reader *reader, struct problem *problem)
{
    if (reader->file_bytes == LENGTH_UNKNOWN)
        return complain(problem, "TIFF cannot be read from a pipe; give a file");
    struct tiff_file *file = reader->state = calloc(1, sizeof *file);
    if (!file)
        return complain_of_memory(problem);
    for (unsigned i = 0; i < MAX_THREADS; i++)
        file->streams[i] =
            (struct tiff_stream){.file = reader->file, .file_bytes = reader->file_bytes};
    struct tiff_index *index = &file->index;
    if (tiff_index_make(index, reader, problem) || check_frames(reader, problem))
        return -1;
    reader->random_access = true;
    reader->frames = index->frame_count;
    if (file->first.change == TIFF_FROM_CMYK)
        reader->metadata.unread = "its CMYK samples";

    if (index->cut || !index->frame_count) {
        reader_ended_early(reader, problem);
        if (reader_keep_whole(reader, index->frame_count, problem))
            return -1;
    } else if (index->announced != index->frame_count) {
        reader_note_count(reader, index->announced, index->frame_count);
    } else if (index->dangling) {
        reader_note(
            reader,
            "it points to a further page that is not there; the %zu frame%s whole, and read",
            index->frame_count, index->frame_count == 1 ? " before that is" : "s before that are");
    }
    if (index->lost_description)
        reader_note(reader, "its description is cut off or too long, so any axes are unknown");
    return export_places(reader, problem);
}

static int fetch_tiff(struct reader *reader, unsigned thread, uint64_t number, void *data,
                      struct problem *problem)
{
    struct tiff_file *file = reader->state;
    const struct tiff_frame *frame = &file->index.frames[number];
    struct tiff_style style = file->index.style;
    struct tiff_page page;
    if (describe(reader, thread, frame, &style, &page, problem))
        return -1;
    if (!are_alike(&file->first, &page))
        return complain(problem, "the file changed while it was being read");
    const struct row_range rows =
        reader_skips_rows(reader) ? reader_rows(reader) : (struct row_range){0, page.height};
    return tiff_page_decode(&file->streams[thread], &page, frame->shift, rows, data, problem);
}

static void close_tiff(void *state)
{
    struct tiff_file *file = state;
    for (unsigned i = 0; i < MAX_THREADS; i++)
        tiff_stream_close(&file->streams[i]);
    tiff_index_free(&file->index);
}

const struct decoder tiff_decoder = {.name = "TIFF",
                                     .extension = "tif",
                                     .open = open_tiff,
                                     .close = close_tiff,
                                     .fetch = fetch_tiff};
