/* Lists a TIFF file's pages, as far as they are there, and has a dialect arrange them. */
#include "client/ctl/formats/tiff_index.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAMES = 1 << 24,
    MAX_SUBDIRECTORIES = 64, /* that are looked at, for each page */
    ALIGNMENT_BYTES = 16,    /* the most that writers leave free before a directory */
};

/* Makes room for one more element in an array that doubles. Returns NULL if there is none. */
static void *grow(void *array, size_t count, size_t size, struct problem *problem)
{
    if (count == MAX_FRAMES) {
        problem_set(problem, "the TIFF file has over %d frames, the limit; split it", MAX_FRAMES);
        return NULL;
    }
    void *grown = count & (count - 1) ? array : reallocarray(array, count ? 2 * count : 1, size);
    if (!grown)
        problem_set(problem, "out of memory");
    return grown;
}

static bool is_thumbnail(const struct tiff_tags *tags)
{
    return tiff_tags_number(tags, TIFFTAG_SUBFILETYPE, 0, 0) &
               (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK) ||
           tiff_tags_number(tags, TIFFTAG_OSUBFILETYPE, 0, 0) == OFILETYPE_REDUCEDIMAGE;
}

/* Reads a directory. One that has lost values that decoding needs counts as absent. */
static enum tiff_found read_directory(struct tiff_tags *tags, uint64_t offset)
{
    static const uint16_t needed[] = {
        TIFFTAG_BITSPERSAMPLE,   TIFFTAG_SAMPLEFORMAT, TIFFTAG_COLORMAP,      TIFFTAG_STRIPOFFSETS,
        TIFFTAG_STRIPBYTECOUNTS, TIFFTAG_TILEOFFSETS,  TIFFTAG_TILEBYTECOUNTS};
    const enum tiff_found found = tiff_tags_read(tags, offset);
    for (size_t i = 0;
         found == TIFF_FOUND && tags->end > tags->file_bytes && i < sizeof needed / sizeof *needed;
         i++) {
        const uint64_t count = tiff_tags_count(tags, needed[i]);
        if (count && tiff_tags_number(tags, needed[i], count - 1, UINT64_MAX) == UINT64_MAX)
            return TIFF_ABSENT;
    }
    return found == TIFF_FOUND && !tiff_tags_count(tags, TIFFTAG_IMAGEWIDTH) ? TIFF_NONSENSE
                                                                             : found;
}

/* Describes the directory that was read last. */
static struct tiff_entry entry_of(const struct tiff_tags *tags, uint64_t directory)
{
    struct tiff_entry entry = {
        .directory = directory,
        .width = tiff_tags_number(tags, TIFFTAG_IMAGEWIDTH, 0, 0),
        .height = tiff_tags_number(tags, TIFFTAG_IMAGELENGTH, 0, 0),
        .bits = tiff_tags_number(tags, TIFFTAG_BITSPERSAMPLE, 0, 1),
        .samples = tiff_tags_number(tags, TIFFTAG_SAMPLESPERPIXEL, 0, 1),
        .sample_format = tiff_tags_number(tags, TIFFTAG_SAMPLEFORMAT, 0, SAMPLEFORMAT_UINT),
        .skipped = is_thumbnail(tags)};
    entry.planar = entry.samples > 1 &&
                   tiff_tags_number(tags, TIFFTAG_PLANARCONFIG, 0, 0) == PLANARCONFIG_SEPARATE;
    const unsigned planes = entry.planar ? entry.samples : 1;
    const uint64_t row = ((uint64_t)entry.width * (entry.samples / planes) * entry.bits + 7) / 8;
    const uint64_t strips = tiff_tags_count(tags, TIFFTAG_STRIPOFFSETS);
    const uint64_t first = tiff_tags_number(tags, TIFFTAG_STRIPOFFSETS, 0, 0);
    uint64_t bytes;
    if (tiff_tags_number(tags, TIFFTAG_COMPRESSION, 0, COMPRESSION_NONE) == COMPRESSION_NONE &&
        tiff_tags_number(tags, TIFFTAG_PHOTOMETRIC, 0, 0) != PHOTOMETRIC_YCBCR && first &&
        !tiff_tags_count(tags, TIFFTAG_TILEWIDTH) &&
        !__builtin_mul_overflow(row, (uint64_t)entry.height * planes, &bytes) &&
        tiff_tags_number(tags, TIFFTAG_STRIPOFFSETS, strips - 1, 0) - first < bytes) {
        entry.data = first;
        entry.data_bytes = bytes;
    }
    return entry;
}

/* Where the directory that was read last ends, with its values and its samples. */
static uint64_t end_of(const struct tiff_tags *tags)
{
    const bool tiled = tiff_tags_count(tags, TIFFTAG_TILEOFFSETS);
    const uint16_t offsets = tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS;
    const uint16_t sizes = tiled ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS;
    const uint64_t last = tiff_tags_count(tags, offsets) - 1;
    const uint64_t end =
        tiff_tags_number(tags, offsets, last, 0) + tiff_tags_number(tags, sizes, last, 0);
    return end > tags->end ? end : tags->end;
}

/* Pyramids hang below a page. So does a raw picture, as in DNG, below its preview. */
static void look_below(struct tiff_index *index, struct tiff_entry *entry)
{
    struct tiff_tags *tags = &index->tags;
    uint64_t below[MAX_SUBDIRECTORIES], count = tiff_tags_count(tags, TIFFTAG_SUBIFD);
    count = count < MAX_SUBDIRECTORIES ? count : MAX_SUBDIRECTORIES;
    for (uint64_t i = 0; i < count; i++)
        below[i] = tiff_tags_number(tags, TIFFTAG_SUBIFD, i, 0);
    if (count || entry->skipped)
        index->reader->metadata.unread = "its previews, pyramid levels or masks";
    for (uint64_t i = 0; i < count; i++) {
        if (read_directory(tags, below[i]) != TIFF_FOUND || is_thumbnail(tags))
            continue;
        const struct tiff_entry found = entry_of(tags, below[i]);
        if (entry->skipped)
            *entry = found;
        else if (found.width >= entry->width && found.height >= entry->height)
            reader_note(index->reader,
                        "it has further pictures in subdirectories, which are not read");
    }
}

/* Whether another TIFF file starts about here, as ffmpeg's image2pipe would have it. */
static bool has_header_at(const struct tiff_tags *tags, uint64_t offset)
{
    char bytes[2 * ALIGNMENT_BYTES];
    const size_t length =
        fseeko(tags->file, offset, SEEK_SET) ? 0 : fread(bytes, 1, sizeof bytes, tags->file);
    return memmem(bytes, length, "II*\0", 4) || memmem(bytes, length, "MM\0*", 4);
}

static int list_entries(struct tiff_index *index, struct problem *problem)
{
    struct tiff_tags *tags = &index->tags;
    uint64_t end = 0, furthest = 0; /* of the last page, and of any */
    uint64_t landmark = 0;          /* a chain that loops comes back to the landmark */
    for (uint64_t offset = tags->next, next; offset; offset = next) {
        const enum tiff_found found =
            offset == landmark ? TIFF_NONSENSE : read_directory(tags, offset);
        const bool settles = index->reader->options.salvage && offset != landmark;
        if (found == TIFF_NONSENSE && !(settles && index->entry_count))
            return complain(problem, "the TIFF file is damaged: directory %zu makes no sense; %s",
                            index->entry_count + 1,
                            index->entry_count && offset != landmark
                                ? "--salvage reads the pages before it"
                                : "get it again");
        if (found != TIFF_FOUND) {
            /*
             * Samples may come before their directory, so data after the last page means a cut
             * file.
             */
            index->dangling = offset;
            index->cut = offset > end + ALIGNMENT_BYTES && tags->file_bytes > end + 1;
            break;
        }
        struct tiff_entry *entries =
            grow(index->entries, index->entry_count, sizeof *entries, problem);
        if (!entries)
            return -1;
        index->entries = entries;
        if (!(index->entry_count & (index->entry_count - 1)))
            landmark = offset;
        next = tags->next;
        end = end_of(tags);
        entries[index->entry_count] = entry_of(tags, offset);
        look_below(index, &entries[index->entry_count++]);
        furthest = end > furthest ? end : furthest;
    }
    if (!furthest || index->dangling || !has_header_at(tags, furthest))
        return 0;
    /* Pillow starts each further page in the same way, so this may also be one that is cut. */
    index->cut = true;
    if (index->reader->options.salvage)
        return 0;
    return complain(
        problem,
        "several TIFF files follow each other; give each a file, or read the first with --salvage");
}

size_t tiff_next_entry(const struct tiff_index *index, size_t entry)
{
    while (entry < index->entry_count && index->entries[entry].skipped)
        entry++;
    return entry;
}

char *tiff_description(struct tiff_index *index, size_t entry, bool (*is_wanted)(const char *))
{
    struct tiff_tags *tags = &index->tags;
    if (tiff_tags_read(tags, index->entries[entry].directory) != TIFF_FOUND)
        return NULL;
    const struct tiff_field *field = NULL;
    while ((field = tiff_tags_find(tags, TIFFTAG_IMAGEDESCRIPTION, field))) {
        char *text = tiff_tags_text(tags, field, UINT64_MAX);
        if (text && is_wanted(text))
            return text;
        index->lost_description |= !text;
        free(text);
    }
    return NULL;
}

int tiff_add_series(struct tiff_index *index, const struct axes *axes, struct problem *problem)
{
    struct axes *series = grow(index->series, index->series_count, sizeof *series, problem);
    if (!series)
        return -1;
    index->series = series;
    series[index->series_count++] = *axes;
    return 0;
}

int tiff_add_frame(struct tiff_index *index, size_t entry, struct tiff_frame frame,
                   struct problem *problem)
{
    struct tiff_frame *frames = grow(index->frames, index->frame_count, sizeof *frames, problem);
    if (!frames)
        return -1;
    index->frames = frames;
    index->entries[entry].used = true;
    frame.directory = index->entries[entry].directory;
    frames[index->frame_count++] = frame;
    return 0;
}

/*
 * How many whole pages, up to `announced`, lie in a row from this entry's samples on. They end at
 * the next directory, which shows that a count is stale, or else with the file.
 */
static uint64_t count_run(struct tiff_index *index, size_t entry, uint64_t pages,
                          uint64_t announced)
{
    const struct tiff_entry *first = &index->entries[entry];
    const uint64_t file_bytes = index->tags.file_bytes;
    const uint64_t next = entry + 1 < index->entry_count ? first[1].directory : index->dangling;
    uint64_t limit = next > first->data && next < file_bytes ? next : file_bytes;
    if (first->directory > first->data)
        limit = first->directory;
    if (!first->data || first->data >= limit)
        return 0;
    const uint64_t whole = (limit - first->data) / first->data_bytes;
    const uint64_t rest = (limit - first->data) % first->data_bytes;
    /* A file of odd length gets a byte of padding. */
    if (whole >= pages && limit == file_bytes)
        index->cut = whole < announced && rest > (limit - rest) % 2;
    else if (whole >= announced && entry + pages == index->entry_count)
        index->cut = false;
    return whole < announced ? whole : announced;
}

int tiff_add_stack(struct tiff_index *index, const struct axes *axes, size_t first, size_t end,
                   uint64_t announced, bool split, struct problem *problem)
{
    if (tiff_add_series(index, axes, problem))
        return -1;
    uint64_t pages = 0;
    for (size_t entry = first; entry < end; entry++)
        pages += !index->entries[entry].skipped;
    const uint64_t run = announced > pages ? count_run(index, first, pages, announced) : 0;
    const unsigned planes = split ? index->entries[first].samples : 1;
    struct tiff_frame frame = {.series = index->series_count - 1};
    size_t entry = first;
    for (uint64_t page = 0; page < (run > pages ? run : pages); page++) {
        for (unsigned plane = 1; plane <= planes; plane++, frame.place++) {
            frame.plane = split ? plane : 0;
            if (tiff_add_frame(index, entry, frame, problem))
                return -1;
        }
        if (run > pages)
            frame.shift += index->entries[first].data_bytes;
        else
            entry = tiff_next_entry(index, entry + 1);
    }
    index->announced += announced ? announced * planes : frame.place;
    tiff_stretch_series(index, frame.place);
    return 0;
}

void tiff_stretch_series(struct tiff_index *index, uint64_t places)
{
    struct axes *axes = &index->series[index->series_count - 1];
    if (places <= axes_span(axes, 0))
        return;
    if (!axes->count)
        axes_add(axes, 'Q', 1);
    unsigned axis = 0;
    while (axis + 1 < axes->count && axes->lengths[axis] == 1)
        axis++;
    axis -= axis > 0 && axes->names[axis] == 'C';
    axes->lengths[axis] = (places - 1) / axes_span(axes, axis + 1) + 1;
}

static bool are_alike(const struct tiff_entry *a, const struct tiff_entry *b)
{
    return a->width == b->width && a->height == b->height && a->bits == b->bits &&
           a->samples == b->samples && a->sample_format == b->sample_format;
}

/* Without a description, the series are the pages of each size and type. Leaves only the chosen. */
static int skip_other_series(struct tiff_index *index, struct problem *problem)
{
    size_t first = tiff_next_entry(index, 0);
    while (first < index->entry_count && index->series_count < index->reader->options.only_series) {
        const bool chosen = index->series_count + 1 == index->reader->options.only_series;
        for (size_t i = index->entry_count; i-- > first;) {
            struct tiff_entry *entry = &index->entries[i];
            if (entry->skipped || are_alike(entry, &index->entries[first]) == chosen)
                continue;
            entry->skipped = true;
            index->reader->metadata.unread = "its other series";
        }
        if (chosen)
            break;
        if (tiff_add_series(index, &(struct axes){0}, problem))
            return -1;
        first = tiff_next_entry(index, first);
    }
    return 0;
}

static int arrange_plainly(struct tiff_index *index, struct problem *problem)
{
    if (skip_other_series(index, problem))
        return -1;
    const size_t first = tiff_next_entry(index, 0);
    if (first == index->entry_count)
        return 1;
    const struct tiff_entry *entry = &index->entries[first];
    tiff_tags_read(&index->tags, entry->directory);
    uint64_t announced = tiff_tags_count(&index->tags, TAG_STK_PLANES);
    if (announced > 1 && !entry->data && index->entry_count == 1)
        return complain(
            problem, "a compressed MetaMorph stack is not supported; save it without compression");
    /* Some writers put all samples before the second directory, so its offset tells their count. */
    const uint64_t gap = index->tags.next - entry->data;
    if (!announced && index->dangling && entry->data > entry->directory &&
        index->tags.next > entry->data && gap % entry->data_bytes <= 1 &&
        gap / entry->data_bytes > 1)
        announced = gap / entry->data_bytes;
    const bool split = entry->planar && strcmp(reader_stored_axes(index->reader), "nhw") == 0;
    return tiff_add_stack(index, &(struct axes){0}, first, index->entry_count, announced, split,
                          problem)
               ? -1
               : 1;
}

int tiff_index_make(struct tiff_index *index, struct reader *reader, struct problem *problem)
{
    static int (*const dialects[])(struct tiff_index *, struct problem *) = {
        tifffile_arrange, ome_arrange, micromanager_arrange, imagej_arrange, arrange_plainly};
    index->reader = reader;
    const bool has_header = tiff_tags_open(&index->tags, reader->file, reader->file_bytes);
    const uint64_t first = index->tags.next;
    if (has_header && list_entries(index, problem))
        return -1;
    if (tiff_next_entry(index, 0) == index->entry_count) {
        if (!index->entry_count || index->dangling) {
            reader_ended_early(reader, problem);
            return reader_keep_whole(reader, 0, problem);
        }
        if (!reader->options.only_series)
            return complain(problem, "the TIFF file has only thumbnails, previews or masks; "
                                     "--series 1 reads them all the same");
        for (size_t i = 0; i < index->entry_count; i++)
            index->entries[i].skipped = false;
    }
    int arranged = 0;
    for (size_t i = 0; !arranged; i++)
        arranged = dialects[i](index, problem);
    if (arranged < 0 || tiff_join_series(index, problem))
        return -1;
    if (reader->metadata.dialect == DIALECT_IMAGEJ)
        imagej_read_calibration(index);
    index->style.measured |= reader->metadata.dialect != DIALECT_NONE;
    tiff_read_metadata(index, first, index->frames[0].directory);
    return 0;
}

void tiff_index_free(struct tiff_index *index)
{
    free(index->entries);
    free(index->frames);
    free(index->series);
}
