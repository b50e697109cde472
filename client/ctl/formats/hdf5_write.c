/* Writes frames as a data set, with a chunk for each, to a new HDF5 file or to one that exists. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client/ctl/formats/hdf5_bitshuffle.h"
#include "client/ctl/formats/hdf5_library.h"
#include "client/ctl/formats/writer.h"

enum { MAX_RANK = MAX_AXES + 3, ROWS_CHUNK_BYTES = 64 << 10 };

/* HDF5 allows a chunk less than 4 GiB, so a frame beyond this is cut into several. */
#define MAX_CHUNK_BYTES (UINT64_C(1) << 31)

struct hdf5_output {
    hid_t file, type, set;
    unsigned rank, frame_axes; /* the first axes count the frames */
    hsize_t shape[MAX_RANK];
    char labels[MAX_RANK][2];
    bool chunk_is_frame;
    char *first; /* the first frame, until it is known whether more follow */
};

static const char *path_of(const struct writer *writer)
{
    return writer->options.data_set ? writer->options.data_set : "/data";
}

/* Judges the calls since the last check. libhdf5 does not see a write fail. */
static int check(bool worked, struct problem *problem)
{
    errno = hdf5_take_errno();
    if (errno)
        return write_failed(problem);
    return worked ? 0 : complain(problem, "libhdf5 cannot write the data set: %s", hdf5_reason());
}

/* Refuses a path that leads through something other than a group. */
static int check_groups(hid_t root, const char *path, struct problem *problem)
{
    int result = 0;
    for (const char *slash = path; result == 0 && (slash = strchr(slash + 1, '/'));) {
        char *start = strndup(path, slash - path);
        if (!start)
            return complain_of_memory(problem);
        const hid_t object = hdf5_follow_within(root, start, problem);
        if (object >= 0 && h5.Iget_type(object) != H5I_GROUP)
            result = complain(problem, "%s is not a group; choose another path", start);
        else if (object < 0 && object != HDF5_ABSENT)
            result = -1;
        hdf5_release(object);
        free(start);
    }
    return result;
}

static int clear_path(const struct writer *writer, hid_t file, struct problem *problem)
{
    const char *path = path_of(writer);
    if (path[strlen(path) - 1] == '/')
        return complain(problem, "%s names a group; add the data set's name", path);
    if (check_groups(file, path, problem))
        return -1;
    const hid_t old = hdf5_follow_within(file, path, problem);
    if (old < 0)
        return old == HDF5_ABSENT ? 0 : -1;
    const bool is_data_set = h5.Iget_type(old) == H5I_DATASET;
    hdf5_release(old);
    if (!is_data_set)
        return complain(problem, "%s is a group, which is never replaced; choose another path",
                        path);
    if (!writer->options.replace_data_set)
        return complain(
            problem, "the file already has a data set %s; choose another, as in FILE:/path", path);
    return check(h5.Ldelete(file, path, H5P_DEFAULT) >= 0, problem);
}

static int open_output(struct writer *writer, struct problem *problem)
{
    struct hdf5_output *output = writer->state;
    if (fseeko(writer->file, 0, SEEK_END))
        return write_failed(problem);
    const bool exists = ftello(writer->file) > 0;
    if (exists && !is_hdf5(writer->file))
        return complain(problem, "the file exists and is not HDF5, so no data set can be added to "
                                 "it; remove it, or choose another name");
    output->file =
        hdf5_open_file(fileno(writer->file), "output", exists ? H5F_ACC_RDWR : H5F_ACC_TRUNC);
    if (output->file < 0)
        return exists ? hdf5_refuse(problem) : check(false, problem);
    output->type = hdf5_type_of(writer->layout.type);
    /* Another output may add its data set to the same file, which must be HDF5 by then. */
    const bool ready = output->type >= 0 && h5.Fflush(output->file, H5F_SCOPE_LOCAL) >= 0;
    return check(ready, problem) || clear_path(writer, output->file, problem) ? -1 : 0;
}

static void add_axis(struct hdf5_output *output, char label, uint64_t length)
{
    output->labels[output->rank][0] = label == 'Q' ? '\0' : tolower(label);
    output->shape[output->rank++] = length;
}

/* A single frame axis starts empty, and grows. */
static void choose_shape(const struct writer *writer, bool stack)
{
    struct hdf5_output *output = writer->state;
    const struct axes *axes = &writer->metadata.axes;
    const bool keeps_axes = axes->count && axes_span(axes, 0) == writer->frames;
    for (unsigned axis = 0; keeps_axes && axis < axes->count; axis++) {
        if (axes->lengths[axis] > 1)
            add_axis(output, axes->names[axis], axes->lengths[axis]);
    }
    if (!output->rank && (stack || writer->rows))
        add_axis(output, 'Q', 0);
    output->frame_axes = output->rank;
    if (output->frame_axes == 1)
        output->shape[0] = 0;
    if (!writer->rows)
        add_axis(output, 'Y', writer->layout.height);
    add_axis(output, 'X', writer->layout.width);
    if (writer->layout.channels > 1)
        add_axis(output, 'C', writer->layout.channels);
}

/* The lengths of the box that holds this many frames. */
static void frames_box(const struct hdf5_output *output, uint64_t frames, hsize_t *lengths)
{
    for (unsigned axis = 0; axis < output->rank; axis++)
        lengths[axis] = axis >= output->frame_axes ? output->shape[axis] : axis ? 1 : frames;
}

static bool set_chunks(const struct writer *writer, hid_t creation)
{
    struct hdf5_output *output = writer->state;
    const bool gathers = writer->rows && !writer->chunk_stride;
    hsize_t chunk[MAX_RANK] = {0};
    frames_box(output, gathers ? howmany(ROWS_CHUNK_BYTES, writer->frame_bytes) : 1, chunk);
    output->chunk_is_frame = !gathers && writer->frame_bytes <= MAX_CHUNK_BYTES;
    if (writer->frame_bytes > MAX_CHUNK_BYTES)
        chunk[output->frame_axes] =
            howmany(chunk[output->frame_axes], howmany(writer->frame_bytes, MAX_CHUNK_BYTES));
    const unsigned parameters[BITSHUFFLE_PARAMETERS] = {
        [BITSHUFFLE_MINOR] = 4, /* the version of bitshuffle whose format this is */
        [BITSHUFFLE_ELEMENT_BYTES] = gpuimg_type_size(writer->layout.type),
        [BITSHUFFLE_CODER] = BITSHUFFLE_LZ4};
    return h5.Pset_chunk(creation, output->rank, chunk) >= 0 &&
           (!writer->chunk_stride || h5.Pset_filter(creation, BITSHUFFLE_FILTER, H5Z_FLAG_OPTIONAL,
                                                    BITSHUFFLE_PARAMETERS, parameters) >= 0);
}

static bool write_labels(const struct hdf5_output *output)
{
    const char *labels[MAX_RANK];
    for (unsigned axis = 0; axis < output->rank; axis++)
        labels[axis] = output->labels[axis];
    const hid_t text = h5.Tcopy(H5T_C_S1);
    h5.Tset_size(text, H5T_VARIABLE);
    const hid_t space = h5.Screate_simple(1, &(hsize_t){output->rank}, NULL);
    const hid_t attribute =
        h5.Acreate2(output->set, HDF5_LABELS, text, space, H5P_DEFAULT, H5P_DEFAULT);
    const bool written = attribute >= 0 && h5.Awrite(attribute, text, labels) >= 0;
    hdf5_release(attribute);
    hdf5_release(space);
    hdf5_release(text);
    return written;
}

static int create_data_set(const struct writer *writer, bool stack, struct problem *problem)
{
    struct hdf5_output *output = writer->state;
    choose_shape(writer, stack);
    hsize_t most[MAX_RANK];
    memcpy(most, output->shape, sizeof most);
    if (output->frame_axes == 1)
        most[0] = H5S_UNLIMITED;
    hdf5_lock();
    const hid_t space = h5.Screate_simple(output->rank, output->shape, most);
    const hid_t linking = h5.Pcreate(H5P_LINK_CREATE), creation = h5.Pcreate(H5P_DATASET_CREATE);
    /* Without the time of day in it, the same result is the same file. */
    if (h5.Pset_create_intermediate_group(linking, true) >= 0 &&
        h5.Pset_obj_track_times(creation, false) >= 0 && set_chunks(writer, creation))
        output->set = h5.Dcreate2(output->file, path_of(writer), output->type, space, linking,
                                  creation, H5P_DEFAULT);
    const int result = check(output->set > 0 && (writer->rows || write_labels(output)), problem);
    hdf5_release(creation);
    hdf5_release(linking);
    hdf5_release(space);
    hdf5_unlock();
    return result;
}

static int begin_hdf5(struct writer *writer, struct problem *problem)
{
    if (hdf5_load(problem))
        return -1;
    if (!(writer->state = calloc(1, sizeof(struct hdf5_output))))
        return complain_of_memory(problem);
    hdf5_lock();
    const int result = open_output(writer, problem);
    hdf5_unlock();
    /* Whether there is a frame axis may depend on whether a second frame comes. */
    if (result || (writer->frames == LENGTH_UNKNOWN && !writer->stack && !writer->rows))
        return result;
    return create_data_set(writer, writer->stack || writer->frames != 1, problem);
}

static bool write_box(const struct hdf5_output *output, const hsize_t *corner, uint64_t frames,
                      const void *data)
{
    hsize_t lengths[MAX_RANK];
    frames_box(output, frames, lengths);
    const hid_t stored = h5.Dget_space(output->set);
    const hid_t memory = h5.Screate_simple(output->rank, lengths, NULL);
    const bool written =
        h5.Sselect_hyperslab(stored, H5S_SELECT_SET, corner, NULL, lengths, NULL) >= 0 &&
        h5.Dwrite(output->set, output->type, memory, stored, H5P_DEFAULT, data) >= 0;
    hdf5_release(memory);
    hdf5_release(stored);
    return written;
}

/* Writes one frame from `index` on, or several that share chunks. */
static int write_at(const struct writer *writer, uint64_t index, uint64_t frames, const char *data,
                    struct problem *problem)
{
    const struct hdf5_output *output = writer->state;
    uint64_t bytes = writer->frame_bytes;
    if (writer->chunk_stride) {
        struct gpuimg_chunk_header header;
        memcpy(&header, data, sizeof header);
        data += sizeof header;
        bytes = header.bytes;
        if (!bytes || bytes > writer->chunk_stride - sizeof header)
            return complain(problem, "a compressed result has an impossible size");
    }
    hsize_t corner[MAX_RANK] = {0};
    for (unsigned axis = output->frame_axes; axis-- > 0; index /= output->shape[axis])
        corner[axis] = index % output->shape[axis];
    struct hdf5_extent extent = {0};
    hdf5_lock();
    const int result =
        check(output->chunk_is_frame ? hdf5_allocate_chunk(output->set, corner, bytes, &extent)
                                     : write_box(output, corner, frames, data),
              problem);
    hdf5_unlock();
    return result || hdf5_write_extent(&extent, data) ? result : write_failed(problem);
}

static int append(const struct writer *writer, uint64_t first, const char *data, uint64_t frames,
                  struct problem *problem)
{
    struct hdf5_output *output = writer->state;
    int result = 0;
    if (output->frame_axes == 1) {
        output->shape[0] = first + frames;
        hdf5_lock();
        result = check(h5.Dset_extent(output->set, output->shape) >= 0, problem);
        hdf5_unlock();
    } else if (first + frames > writer->frames) {
        return complain(problem, "more frames came than were announced");
    }
    const uint64_t stride = writer_stride(writer);
    const uint64_t step = writer->rows && !output->chunk_is_frame ? frames : 1;
    for (uint64_t i = 0; i < frames && result == 0; i += step)
        result = write_at(writer, first + i, step, data + i * stride, problem);
    return result;
}

/* Creates the data set that has waited for its shape, with the frame that has waited too. */
static int create_late(const struct writer *writer, bool stack, struct problem *problem)
{
    const struct hdf5_output *output = writer->state;
    if (create_data_set(writer, stack, problem))
        return -1;
    return output->first ? append(writer, 0, output->first, 1, problem) : 0;
}

static int write_hdf5(struct writer *writer, const void *data, uint64_t frames,
                      struct problem *problem)
{
    struct hdf5_output *output = writer->state;
    if (!output->set && writer->done + frames == 1) {
        const uint64_t bytes = writer_stride(writer);
        if (!(output->first = malloc(bytes)))
            return complain_of_memory(problem);
        memcpy(output->first, data, bytes);
        return 0;
    }
    if (!output->set && create_late(writer, true, problem))
        return -1;
    return append(writer, writer->done, data, frames, problem);
}

static int close_file(struct hdf5_output *output, struct problem *problem)
{
    hdf5_lock();
    hdf5_release(output->type);
    bool closed = output->set <= 0 || h5.Dclose(output->set) >= 0;
    closed &= output->file <= 0 || h5.Fclose(output->file) >= 0;
    output->type = output->set = output->file = H5I_INVALID_HID;
    const int result = check(closed, problem);
    hdf5_unlock();
    return result;
}

static int finish_hdf5(struct writer *writer, struct problem *problem)
{
    struct hdf5_output *output = writer->state;
    if (!output->set && create_late(writer, writer->done != 1, problem))
        return -1;
    if (output->frame_axes != 1 && writer->frames != LENGTH_UNKNOWN &&
        writer->done != writer->frames)
        return complain(problem, "the frames ended before they filled the data set's axes");
    return close_file(output, problem);
}

static void close_hdf5(void *state)
{
    struct hdf5_output *output = state;
    struct problem unused;
    close_file(output, &unused);
    free(output->first);
}

const struct encoder hdf5_encoder = {.extension = "h5",
                                     .takes_chunks = true,
                                     .adds = true,
                                     .seeks = SEEKS_ALWAYS,
                                     .begin = begin_hdf5,
                                     .write = write_hdf5,
                                     .finish = finish_hdf5,
                                     .close = close_hdf5};
