/* Reads and writes tifffile's description: JSON with an array's shape, on each series' first page.
 */
#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/formats/tiff_describe.h"
#include "client/ctl/formats/tiff_index.h"

#define OLD_START "shape=("

enum { MAX_DIMENSIONS = 32 };

/* The array that was saved, without its dimensions of length 1. */
struct shape {
    unsigned count;
    uint64_t lengths[MAX_DIMENSIONS];
    char names[MAX_DIMENSIONS]; /* Q where the description gives none */
};

static bool is_shaped(const char *text)
{
    return (text[0] == '{' && strstr(text, "\"shape\":")) ||
           strncmp(text, OLD_START, strlen(OLD_START)) == 0;
}

static void add_dimension(struct shape *shape, uint64_t length, char name)
{
    if (length == 1 || shape->count == MAX_DIMENSIONS)
        return;
    /* I stands for a sequence of images, which says no more than Q. */
    shape->names[shape->count] = !isalpha((unsigned char)name) || name == 'I' ? 'Q' : toupper(name);
    shape->lengths[shape->count++] = length;
}

static struct shape parse_shape(char *text, struct metadata *metadata)
{
    struct shape shape = {0};
    if (text[0] != '{') {
        for (text += strlen(OLD_START); isdigit((unsigned char)*text); text += strspn(text, "L, "))
            add_dimension(&shape, strtoull(text, &text, 10), 'Q');
        return shape;
    }
    /* Python writes these as bare words, which JSON does not have. */
    static const char *const words[] = {"NaN", "Infinity"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        for (char *at = text; (at = strstr(at, words[i]));)
            *(char *)memset(at, ' ', strlen(words[i])) = '0';
    }
    json_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL), *value;
    const json_t *lengths = json_object_get(root, "shape");
    const char *names = json_string_value(json_object_get(root, "axes")), *key;
    const bool named = names && strlen(names) == json_array_size(lengths);
    size_t axis;
    json_array_foreach (lengths, axis, value) {
        const double length = json_number_value(value);
        add_dimension(&shape, length >= 1 && length <= UINT32_MAX ? (uint64_t)length : 0,
                      named ? names[axis] : 'Q');
    }
    json_object_foreach (root, key, value) {
        if (strcmp(key, "shape") != 0 && strcmp(key, "axes") != 0 && strcmp(key, "truncated") != 0)
            metadata_lose(metadata, "the further keys of tifffile's description");
    }
    json_decref(root);
    return shape;
}

/* Takes the last dimension off if it has this length, and gives its name; else 0. */
static char take_dimension(struct shape *shape, uint64_t length)
{
    if (length == 1)
        return 'Q';
    if (!shape->count || shape->lengths[shape->count - 1] != length)
        return 0;
    return shape->names[--shape->count];
}

/* What the description says about the pages of a series. */
struct series {
    struct axes axes;
    uint64_t pages; /* 0 if it does not fit them, since another program has changed the file */
    bool split;
};

static struct series series_of(struct tiff_index *index, const struct tiff_entry *entry,
                               struct shape shape)
{
    char samples = entry->planar ? 0 : take_dimension(&shape, entry->samples);
    const char x = take_dimension(&shape, entry->width), y = take_dimension(&shape, entry->height);
    if (entry->planar)
        samples = take_dimension(&shape, entry->samples);
    struct series series = {0};
    if (!samples || !x || !y)
        return series;
    bool odd = samples == 'X' || samples == 'Y';
    for (unsigned i = 0; i < shape.count; i++) {
        odd |= shape.names[i] == 'X' || shape.names[i] == 'Y';
        if (!axes_add(&series.axes, shape.names[i] == 'S' ? 'C' : shape.names[i], shape.lengths[i]))
            return (struct series){0};
    }
    if (odd)
        reader_note(index->reader,
                    "its array does not end in the axes Y and X, so a frame is not a "
                    "picture; save it with those last, and as minisblack");
    series.pages = axes_span(&series.axes, 0);

    /* Left to itself, tifffile stores a stack of 3 or 4 frames as the planes of an RGB picture. */
    const bool wanted = strcmp(reader_stored_axes(index->reader), "nhw") == 0;
    const bool are_colours =
        (samples == 'S' || samples == 'Q') && entry->samples <= GPUIMG_MAX_CHANNELS;
    series.split = entry->planar && (!are_colours || wanted) &&
                   axes_add(&series.axes, samples == 'S' ? 'C' : samples, entry->samples);
    index->reader->metadata.maybe_planes |= entry->planar && !series.split && samples == 'Q';
    return series;
}

int tifffile_arrange(struct tiff_index *index, struct problem *problem)
{
    size_t first = tiff_next_entry(index, 0);
    char *text = tiff_description(index, first, is_shaped);
    if (!text)
        return 0;
    index->reader->metadata.dialect = DIALECT_TIFFFILE;
    while (text) {
        const bool too_long = strlen(text) > MAX_JSON_BYTES;
        index->lost_description |= too_long;
        const struct series series = too_long
                                         ? (struct series){0}
                                         : series_of(index, &index->entries[first],
                                                     parse_shape(text, &index->reader->metadata));
        free(text);
        text = NULL;
        size_t end = first + 1;
        while (end < index->entry_count &&
               (index->entries[end].skipped || !(text = tiff_description(index, end, is_shaped))))
            end++;
        if (tiff_add_stack(index, &series.axes, first, end, series.pages, series.split, problem)) {
            free(text);
            return -1;
        }
        first = end;
    }
    return 1;
}

bool tifffile_describe(FILE *text, const struct writer *writer, const struct axes *axes)
{
    const struct gpuimg_layout *layout = &writer->layout;
    char names[MAX_AXES + 1] = "";
    if (!axes_in_use(axes))
        return true;
    fputs("{\"shape\": [", text);
    for (unsigned axis = 0, count = 0; axis < axes->count; axis++) {
        if (axes->lengths[axis] == 1)
            continue;
        names[count++] = axes->names[axis];
        fprintf(text, "%" PRIu64 ", ", axes->lengths[axis]);
    }
    fprintf(text, "%" PRIu64 ", %" PRIu64, layout->height, layout->width);
    if (layout->channels > 1)
        fprintf(text, ", %u", layout->channels);
    if (names[strspn(names, "Q")])
        fprintf(text, "], \"axes\": \"%sYX%s\"}", names, layout->channels > 1 ? "S" : "");
    else
        fputs("]}", text);
    return true;
}
