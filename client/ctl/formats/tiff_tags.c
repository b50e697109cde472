/* Walks the fields of TIFF directories, in either byte order and in BigTIFF too. */
#include "client/ctl/formats/tiff_tags.h"

#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

#include "client/ctl/formats/samples.h"

enum { PLAUSIBLE_FIELDS = 4096 };

/* In a multi-picture block: the list, the size of an entry, and the class of previews. */
enum { TAG_MPF_ENTRIES = 0xb002, MPF_ENTRY_BYTES = 16, MPF_PREVIEW = 1 };

static bool read_at(const struct tiff_tags *tags, uint64_t offset, void *data, uint64_t bytes)
{
    return offset <= tags->file_bytes && bytes <= tags->file_bytes - offset &&
           fseeko(tags->file, offset, SEEK_SET) == 0 && fread(data, 1, bytes, tags->file) == bytes;
}

static uint64_t number_at(const struct tiff_tags *tags, uint64_t offset, size_t size,
                          uint64_t otherwise)
{
    unsigned char bytes[sizeof(uint64_t)];
    return read_at(tags, offset, bytes, size) ? number_in_bytes(bytes, size, tags->big_endian)
                                              : otherwise;
}

bool tiff_tags_open(struct tiff_tags *tags, FILE *file, uint64_t file_bytes)
{
    tags->file = file;
    tags->file_bytes = file_bytes;
    tags->big_endian = false;
    tags->count = 0;
    const uint64_t order = number_at(tags, 0, 2, 0);
    tags->big_endian = order == TIFF_BIGENDIAN;
    tags->bigtiff = number_at(tags, 2, 2, 0) == TIFF_VERSION_BIG;
    const size_t word = tags->bigtiff ? 8 : 4;
    tags->next = number_at(tags, word, word, 0);
    return (order == TIFF_BIGENDIAN || order == TIFF_LITTLEENDIAN) && tags->next;
}

static size_t value_bytes(uint16_t type)
{
    return type <= TIFF_IFD8 ? TIFFDataWidth(type) : 0;
}

enum tiff_found tiff_tags_read(struct tiff_tags *tags, uint64_t offset)
{
    const size_t word = tags->bigtiff ? 8 : 4, head = tags->bigtiff ? 8 : 2, size = 4 + 2 * word;
    const uint64_t count = number_at(tags, offset, head, 0);
    tags->count = 0;
    if (!count || count > PLAUSIBLE_FIELDS)
        return count ? TIFF_NONSENSE : TIFF_ABSENT;
    uint64_t at = offset + head, held = 0;
    tags->end = at + count * size + word;
    for (uint64_t i = 0; i < count; i++, at += size) {
        unsigned char entry[4 + 2 * sizeof(uint64_t)];
        if (fread(entry, 1, size, tags->file) != size)
            return TIFF_ABSENT;
        struct tiff_field field = {.tag = number_in_bytes(entry, 2, tags->big_endian),
                                   .type = number_in_bytes(entry + 2, 2, tags->big_endian),
                                   .count = number_in_bytes(entry + 4, word, tags->big_endian),
                                   .at = at + 4 + word};
        if (field.count > UINT32_MAX)
            return TIFF_NONSENSE;
        const uint64_t bytes = field.count * value_bytes(field.type);
        if (bytes > word)
            field.at = number_in_bytes(entry + 4 + word, word, tags->big_endian) & INT64_MAX;
        if (field.at + bytes > tags->end)
            tags->end = field.at + bytes;
        if (field.at + bytes <= tags->file_bytes)
            held += bytes;
        if (tags->count < TIFF_MAX_FIELDS)
            tags->fields[tags->count++] = field;
    }
    /*
     * If the file ends inside the pointer to the next directory, treat that directory as cut off.
     */
    tags->next = number_at(tags, at, word, tags->file_bytes);
    /* libtiff would load each of many fields that share the same bytes. */
    return held / 4 > tags->file_bytes ? TIFF_NONSENSE : TIFF_FOUND;
}

const struct tiff_field *tiff_tags_find(const struct tiff_tags *tags, uint16_t tag,
                                        const struct tiff_field *previous)
{
    const struct tiff_field *field = previous ? previous + 1 : tags->fields;
    for (; field < tags->fields + tags->count; field++) {
        if (field->tag == tag)
            return field;
    }
    return NULL;
}

uint64_t tiff_tags_count(const struct tiff_tags *tags, uint16_t tag)
{
    const struct tiff_field *field = tiff_tags_find(tags, tag, NULL);
    return field ? field->count : 0;
}

uint64_t tiff_tags_number(const struct tiff_tags *tags, uint16_t tag, uint64_t index,
                          uint64_t otherwise)
{
    const struct tiff_field *field = tiff_tags_find(tags, tag, NULL);
    if (!field || index >= field->count)
        return otherwise;
    const size_t size = value_bytes(field->type);
    return number_at(tags, field->at + index * size, size, otherwise);
}

double tiff_tags_fraction(const struct tiff_tags *tags, uint16_t tag)
{
    const struct tiff_field *field = tiff_tags_find(tags, tag, NULL);
    if (!field || field->type != TIFF_RATIONAL)
        return 0;
    const uint64_t divisor = number_at(tags, field->at + 4, 4, 0);
    return divisor ? (double)number_at(tags, field->at, 4, 0) / (double)divisor : 0;
}

char *tiff_tags_text(const struct tiff_tags *tags, const struct tiff_field *field, uint64_t most)
{
    const uint64_t bytes = !field ? 0 : field->count < most ? field->count : most;
    char *text = field && bytes <= tags->file_bytes ? calloc(1, bytes + 1) : NULL;
    if (text && !read_at(tags, field->at, text, bytes)) {
        free(text);
        return NULL;
    }
    return text;
}

unsigned tiff_tags_orientation(const struct tiff_tags *tags)
{
    const uint64_t value = tiff_tags_number(tags, TIFFTAG_ORIENTATION, 0, 0);
    return value > ORIENTATION_TOPLEFT && value <= ORIENTATION_LEFTBOT ? value : 0;
}

/* Answers a question about the first directory of a block in memory, or gives 0. */
static uint64_t ask_block(void *block, size_t bytes, uint64_t (*ask)(const struct tiff_tags *))
{
    struct tiff_tags tags;
    FILE *file = bytes ? fmemopen(block, bytes, "rb") : NULL;
    if (!file)
        return 0;
    const bool found =
        tiff_tags_open(&tags, file, bytes) && tiff_tags_read(&tags, tags.next) == TIFF_FOUND;
    const uint64_t answer = found ? ask(&tags) : 0;
    fclose(file);
    return answer;
}

static uint64_t ask_orientation(const struct tiff_tags *tags)
{
    return tiff_tags_orientation(tags);
}

unsigned exif_orientation(void *block, size_t bytes)
{
    /* JPEG always has this before the header, and some PNG writers leave it in. */
    static const char label[] = "Exif\0";
    const bool labelled = bytes > sizeof label && memcmp(block, label, sizeof label) == 0;
    const size_t start = labelled ? sizeof label : 0;
    return ask_block((char *)block + start, bytes - start, ask_orientation);
}

static uint64_t ask_pictures(const struct tiff_tags *tags)
{
    const struct tiff_field *list = tiff_tags_find(tags, TAG_MPF_ENTRIES, NULL);
    uint64_t pictures = 0;
    for (uint64_t at = 0; list && at < list->count && at < tags->file_bytes; at += MPF_ENTRY_BYTES)
        pictures += (number_at(tags, list->at + at, 4, 0) >> 16 & UINT8_MAX) != MPF_PREVIEW;
    return pictures;
}

uint64_t mpf_pictures(void *block, size_t bytes)
{
    return ask_block(block, bytes, ask_pictures);
}
