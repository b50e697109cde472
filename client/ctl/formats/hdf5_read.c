/* Reads the frames of an HDF5 data set, or of the numbered data sets of an Eiger's master file. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/ctl/formats/hdf5_array.h"
#include "client/ctl/formats/hdf5_bitshuffle.h"
#include "codec/bslz4.h"

enum {
    BAND_BYTES = 256 << 20,     /* the most that a band takes, unless one frame needs more */
    SMALL_BAND_BYTES = 1 << 20, /* small frames are read this much at a time */
    MAX_OPEN_FILES = 128,
};

/* Frames that were read together, so that a chunk which spans them is decoded only once. */
struct band {
    char *data;
    uint64_t capacity;
    uint64_t first, frames; /* within the open part */
    struct row_range rows;
    bool narrow; /* a read has failed, so frames are read singly to find which is at fault */
};

/* hdf5_lock() guards all that changes after opening. */
struct hdf5_input {
    hid_t root;
    struct hdf5_stack stack;
    unsigned parts;   /* the data sets that make up the stack */
    uint64_t *starts; /* each part's first frame, and then the end */

    unsigned part; /* the one that is open, if `array.set` is */
    char path[HDF5_PATH_CAPACITY + sizeof "/data_4294967295"];
    struct hdf5_array array;
    struct hdf5_shape shape;
    struct band band;
};

static int open_part(struct reader *reader, unsigned part, struct problem *problem)
{
    struct hdf5_input *input = reader->state;
    const struct hdf5_stack *stack = &input->stack;
    hdf5_array_close(&input->array);
    input->band.frames = 0;
    input->part = part;
    snprintf(input->path, sizeof input->path, "%s", stack->path);
    if (stack->numbered)
        snprintf(input->path, sizeof input->path, "%s/" HDF5_NUMBERED_FORMAT,
                 stack->path[1] ? stack->path : "", stack->first + part);
    const hid_t object = hdf5_follow(input->root, input->path, problem);
    if (object < 0 || hdf5_array_open(&input->array, object, problem) ||
        hdf5_shape_of(reader, &input->array, stack->numbered, &input->shape, problem) ||
        hdf5_array_inspect(&input->array, problem)) {
        hdf5_array_close(&input->array);
        return blame(problem, input->path);
    }
    return 0;
}

static bool part_fits(const struct reader *reader)
{
    const struct hdf5_input *input = reader->state;
    const struct gpuimg_layout *layout = &reader->layout;
    return input->array.type == layout->type && input->shape.width == layout->width &&
           input->shape.height == layout->height && input->shape.channels == layout->channels;
}

/* Whether each chunk of the open part is one frame, as `decompress bslz4` takes it. */
static bool part_has_chunks(const struct hdf5_input *input)
{
    const struct hdf5_array *array = &input->array;
    const struct hdf5_storage *storage = &array->storage;
    for (unsigned axis = 0; axis < array->rank; axis++) {
        if (storage->chunk[axis] != (axis < input->shape.frame_axes ? 1 : array->shape[axis]))
            return false;
    }
    return array->is_verbatim && !HOST_IS_BIG_ENDIAN && !storage->is_virtual &&
           storage->bslz4_element == array->given_size;
}

/* Adds the open part to the stack. */
static int add_part(struct reader *reader, struct problem *problem)
{
    struct hdf5_input *input = reader->state;
    const struct hdf5_shape *shape = &input->shape;
    if (!input->parts && (!shape->width || !shape->height || !shape->channels))
        return complain(problem, "the array is empty: one of its dimensions is 0");
    if (!input->parts && reader_set_shape(reader, input->array.type, shape->width, shape->height,
                                          shape->channels, problem))
        return -1;
    if (!part_fits(reader))
        return complain(problem, "its frames differ in size or type from those before it; name "
                                 "one data set, as in FILE:/path");
    if (shape->frames > INT64_MAX / reader->frame_bytes - reader->frames)
        return complain(problem, "it claims %" PRIu64 " frames, a size too large for a file",
                        shape->frames);
    if (input->array.storage.has_holes && shape->frames)
        reader_note(reader, "parts of %s were never written, and are read as its fill value",
                    input->path);
    reader->has_chunks &= part_has_chunks(input);
    reader->stack |= shape->frame_axes > 0;
    if (!input->stack.numbered)
        reader->metadata.axes = shape->axes;
    input->starts[++input->parts] = reader->frames += shape->frames;
    return 0;
}

/* An acquisition that was stopped leaves links to data files that it never wrote. */
static int keep_earlier_parts(struct reader *reader, struct problem *problem)
{
    const struct problem cause = *problem;
    if (!reader->frames)
        return -1;
    if (!reader->options.salvage)
        return complain(problem, "%s; %s--salvage reads the %" PRIu64 " frames before it",
                        cause.text, reader->options.table ? "a copy made with " : "",
                        reader->frames);
    reader_note(reader, "%s; the result has the %" PRIu64 " frames before it", cause.text,
                reader->frames);
    reader->metadata.unread = "the data files from the first that cannot be read";
    return 0;
}

/* Looks at every part, so that a missing one is found before any work is done. */
static int open_stack(struct reader *reader, const char *name, struct problem *problem)
{
    struct hdf5_input *input = reader->state;
    const struct hdf5_stack *stack = &input->stack;
    input->root = hdf5_open_root(fileno(reader->file), name, problem);
    if (input->root < 0 || hdf5_find(input->root, &reader->options, &input->stack, problem))
        return -1;
    const unsigned parts = stack->numbered ? stack->last - stack->first + 1 : 1;
    if (!(input->starts = calloc(parts + 1, sizeof *input->starts)))
        return complain_of_memory(problem);
    const uint64_t wanted = reader->options.count ? reader->options.count : UINT64_MAX;
    reader->frames = 0;
    reader->has_chunks = true;
    reader->stack = stack->numbered;
    while (input->parts < parts && reader->frames < wanted) {
        if (open_part(reader, input->parts, problem))
            return keep_earlier_parts(reader, problem);
        if (add_part(reader, problem))
            return blame(problem, input->path);
    }
    if (!reader->frames)
        return complain(problem, "%s: the array is empty: one of its dimensions is 0", stack->path);
    return 0;
}

static int open_hdf5(struct reader *reader, struct problem *problem)
{
    if (reader->file_bytes == LENGTH_UNKNOWN || fileno(reader->file) < 0)
        return complain(problem, "HDF5 cannot come through a pipe; save it to a file first");
    if (hdf5_load(problem))
        return -1;
    if (!(reader->state = calloc(1, sizeof(struct hdf5_input))))
        return complain_of_memory(problem);
    /* Links to other files start from where this one really is. */
    char descriptor[sizeof "/proc/self/fd/2147483647"], path[PATH_MAX];
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", fileno(reader->file));
    hdf5_lock();
    const int result = open_stack(reader, realpath(descriptor, path) ? path : descriptor, problem);
    hdf5_unlock();
    reader->has_chunks &= reader->frame_bytes <= GPUIMG_MAX_COMPRESSED_FRAME_BYTES;
    /* Only whole chunks are decoded outside the lock. */
    reader->slow = reader->has_chunks;
    reader->random_access = true;
    return result;
}

/* Opens the part that has a frame, and makes `index` count within that. */
static int seek_part(struct reader *reader, uint64_t *index, struct problem *problem)
{
    struct hdf5_input *input = reader->state;
    unsigned part = MIN(input->part, input->parts - 1);
    while (*index < input->starts[part])
        part--;
    while (*index >= input->starts[part + 1])
        part++;
    *index -= input->starts[part];
    if (input->array.set && part == input->part)
        return 0;
    if (open_part(reader, part, problem))
        return -1;
    if (part_fits(reader) && input->shape.frames >= input->starts[part + 1] - input->starts[part])
        return 0;
    hdf5_array_close(&input->array);
    return complain(problem, "a file changed while it was being read; run the command again");
}

static void corner_of(const struct hdf5_input *input, uint64_t index, hsize_t corner[H5S_MAX_RANK])
{
    memset(corner, 0, H5S_MAX_RANK * sizeof *corner);
    for (unsigned axis = input->shape.frame_axes; axis-- > 0; index /= input->array.shape[axis])
        corner[axis] = index % input->array.shape[axis];
}

/*
 * Widens the box of one frame to consecutive frames that make up whole chunks, as far as they fit
 * a band, and places the band there.
 */
static void choose_band(struct hdf5_input *input, uint64_t frame_bytes, hsize_t *corner,
                        hsize_t *lengths)
{
    const struct hdf5_array *array = &input->array;
    const unsigned axes = input->shape.frame_axes;
    unsigned slowest = 0; /* of the axes along which a chunk spans frames */
    while (slowest + 1 < axes && MIN(array->storage.chunk[slowest], array->shape[slowest]) <= 1)
        slowest++;
    struct band *band = &input->band;
    band->frames = 1;
    for (unsigned axis = axes; axis-- > slowest;) {
        const uint64_t bytes = band->frames * frame_bytes, fit = MAX(BAND_BYTES / bytes, 1);
        const uint64_t chunk = MAX(array->storage.chunk[axis], 1);
        const bool whole = axis > slowest && array->shape[axis] <= fit;
        const uint64_t span =
            whole ? array->shape[axis] : chunk * MAX(SMALL_BAND_BYTES / bytes / chunk, 1);
        const uint64_t within = corner[axis] % span, start = within - within % fit;
        corner[axis] -= within - start;
        lengths[axis] = MIN(MIN(fit, span - start), array->shape[axis] - corner[axis]);
        band->frames *= lengths[axis];
        if (!whole)
            break;
    }
    band->first = 0;
    for (unsigned axis = 0; axis < axes; axis++)
        band->first = band->first * array->shape[axis] + corner[axis];
}

static int fill_band(struct reader *reader, uint64_t index, uint64_t frame_bytes,
                     struct problem *problem)
{
    struct hdf5_input *input = reader->state;
    struct band *band = &input->band;
    /* A virtual data set keeps every source open that it has read from. */
    if (input->array.storage.is_virtual && hdf5_open_files() > MAX_OPEN_FILES) {
        hdf5_release(input->array.set);
        if ((input->array.set = hdf5_follow(input->root, input->path, problem)) < 0) {
            hdf5_array_close(&input->array);
            return -1;
        }
    }
    const unsigned axes = input->shape.frame_axes;
    hsize_t corner[H5S_MAX_RANK], lengths[H5S_MAX_RANK];
    corner_of(input, index, corner);
    for (unsigned axis = 0; axis < input->array.rank; axis++)
        lengths[axis] = axis < axes ? 1 : input->array.shape[axis];
    band->rows = reader_rows(reader);
    if (input->shape.has_rows) {
        corner[axes] = band->rows.first;
        lengths[axes] = band->rows.end - band->rows.first;
    }
    band->first = index;
    band->frames = 1;
    /* A frame that lacks a usable chunk of its own must not fail for its neighbour's. */
    if (!reader->has_chunks && !band->narrow)
        choose_band(input, frame_bytes, corner, lengths);
    const uint64_t bytes = band->frames * frame_bytes;
    if (bytes > band->capacity) {
        free(band->data);
        band->data = malloc(bytes);
        band->capacity = band->data ? bytes : 0;
    }
    const int result =
        band->data ? hdf5_array_read(&input->array, corner, lengths, band->data, bytes, problem)
                   : complain_of_memory(problem);
    if (result == 0)
        return 0;
    const bool several = band->frames > 1;
    band->narrow = true;
    band->frames = 0;
    return several ? fill_band(reader, index, frame_bytes, problem) : -1;
}

static int copy_from_band(struct reader *reader, uint64_t index, char *frame,
                          struct problem *problem)
{
    const struct hdf5_input *input = reader->state;
    const struct band *band = &input->band;
    const struct row_range rows = reader_rows(reader);
    const uint64_t per_row = reader->layout.width * reader->layout.channels;
    const uint64_t samples = (rows.end - rows.first) * per_row;
    const uint64_t bytes = samples * input->array.given_size;
    const bool held = index - band->first < band->frames && band->rows.first == rows.first &&
                      band->rows.end == rows.end;
    if (!held && fill_band(reader, index, bytes, problem))
        return -1;
    const char *given = band->data + (index - band->first) * bytes;
    const uint32_t type = reader->layout.type;
    frame += rows.first * per_row * gpuimg_type_size(type);
    if (input->array.given_size != gpuimg_type_size(type))
        return convert_to_32_bits(given, frame, type, samples, problem);
    memcpy(frame, given, bytes);
    return 0;
}

static int blame_frame(uint64_t index, struct problem *problem)
{
    const struct problem cause = *problem;
    return complain(problem, "frame %" PRIu64 ": %s", index, cause.text);
}

static int read_through_library(struct reader *reader, uint64_t index, void *frame,
                                struct problem *problem)
{
    uint64_t within = index;
    hdf5_lock();
    const bool failed =
        seek_part(reader, &within, problem) || copy_from_band(reader, within, frame, problem);
    hdf5_unlock();
    return failed ? blame_frame(index, problem) : 0;
}

/* Copies a frame's chunk, and returns its size; 0 if it has none that fits `room`; or -1. */
static int64_t read_stored_chunk(struct reader *reader, uint64_t index, void *chunk, uint64_t room,
                                 struct problem *problem)
{
    const struct hdf5_input *input = reader->state;
    struct hdf5_extent extent;
    hsize_t corner[H5S_MAX_RANK];
    uint64_t within = index;
    hdf5_lock();
    const int failed = seek_part(reader, &within, problem);
    bool found = !failed && part_has_chunks(input);
    if (found) {
        corner_of(input, within, corner);
        found = hdf5_locate_chunk(input->array.set, corner, &extent) && extent.bytes <= room;
    }
    /* Another thread may close this part at any time after the lock is released. */
    found = found && (extent.fd = fcntl(extent.fd, F_DUPFD_CLOEXEC, 0)) >= 0;
    hdf5_unlock();
    if (!found)
        return failed;
    const int error = hdf5_read_extent(&extent, chunk) ? 0 : errno;
    close(extent.fd);
    if (error)
        return complain(problem, "frame %" PRIu64 ": cannot read: %s", index,
                        error == ENODATA ? "the HDF5 file is truncated" : strerror(error));
    return bitshuffle_is_usual(chunk, extent.bytes, reader->frame_bytes,
                               gpuimg_type_size(reader->layout.type))
               ? (int64_t)extent.bytes
               : 0;
}

static int fetch_hdf5(struct reader *reader, unsigned thread, uint64_t index, void *frame,
                      struct problem *problem)
{
    (void)thread;
    if (!reader->has_chunks)
        return read_through_library(reader, index, frame, problem);
    /* Any chunk fits: it has a header, and even the smallest blocks do not double the samples. */
    enum { HEADER_ROOM = 64 };
    const uint64_t room = HEADER_ROOM + 2 * reader->frame_bytes;
    void *chunk = malloc(room);
    if (!chunk)
        return complain_of_memory(problem);
    const int64_t bytes = read_stored_chunk(reader, index, chunk, room, problem);
    const int cause = bytes > 0 ? bslz4_decode(chunk, bytes, frame, reader->frame_bytes,
                                               gpuimg_type_size(reader->layout.type))
                                : 0;
    free(chunk);
    if (cause)
        return complain(problem, "frame %" PRIu64 ": a compressed chunk is damaged: %s", index,
                        bslz4_explain(cause));
    if (!bytes)
        return read_through_library(reader, index, frame, problem);
    return bytes < 0 ? -1 : 0;
}

static int64_t fetch_hdf5_chunk(struct reader *reader, unsigned thread, uint64_t index, void *chunk,
                                uint64_t room, struct problem *problem)
{
    (void)thread;
    int64_t bytes = read_stored_chunk(reader, index, chunk, room, problem);
    if (bytes)
        return bytes;
    /* It was never written, skipped the filter, or has unusual blocks. */
    void *frame = calloc(1, reader->frame_bytes);
    if (!frame)
        return complain_of_memory(problem);
    bytes = read_through_library(reader, index, frame, problem);
    if (bytes == 0)
        bytes = bitshuffle_encode(frame, reader->frame_bytes, gpuimg_type_size(reader->layout.type),
                                  chunk);
    free(frame);
    return bytes;
}

static void close_hdf5(void *state)
{
    struct hdf5_input *input = state;
    hdf5_lock();
    hdf5_array_close(&input->array);
    hdf5_release(input->root);
    hdf5_unlock();
    free(input->starts);
    free(input->band.data);
}

const struct decoder hdf5_decoder = {.name = "HDF5",
                                     .extension = "h5",
                                     .open = open_hdf5,
                                     .close = close_hdf5,
                                     .fetch = fetch_hdf5,
                                     .fetch_chunk = fetch_hdf5_chunk};
