/* One HDF5 data set: its type, how it is stored, and reading a box of it. */
#include "client/ctl/formats/hdf5_array.h"

#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "client/ctl/formats/hdf5_bitshuffle.h"

/* libhdf5 takes several KiB of memory for each chunk that one read touches. */
enum { MAX_CHUNKS_AT_ONCE = 4096 };

/* h5py stores bool as an enumeration over signed bytes. */
static bool is_bool(hid_t stored)
{
    return h5.Tget_class(stored) == H5T_ENUM && h5.Tget_size(stored) == 1 &&
           h5.Tget_nmembers(stored) == 2 && h5.Tget_member_index(stored, "TRUE") >= 0;
}

static bool take_integers(struct hdf5_array *array, hid_t stored)
{
    const size_t size = h5.Tget_size(stored);
    const bool sign = h5.Tget_sign(stored) == H5T_SGN_2 && !is_bool(stored);
    array->type = size == 1   ? (sign ? GPUIMG_I8 : GPUIMG_U8)
                  : size == 2 ? (sign ? GPUIMG_I16 : GPUIMG_U16)
                              : (sign ? GPUIMG_I32 : GPUIMG_U32);
    array->memory_type = size > sizeof(int32_t)
                             ? h5.Tcopy(sign ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64)
                             : hdf5_type_of(array->type);
    return size <= sizeof(int64_t);
}

static bool take_floats(struct hdf5_array *array, hid_t stored)
{
    const size_t size = h5.Tget_size(stored);
    array->type = size > sizeof(float) ? GPUIMG_F64 : GPUIMG_F32;
    /* libhdf5 would convert f16 too, but slowly. Other small floats are left to it. */
    array->memory_type = hdf5_type_of(GPUIMG_F16);
    if (size != sizeof(uint16_t) || h5.Tget_ebias(stored) != h5.Tget_ebias(array->memory_type)) {
        hdf5_release(array->memory_type);
        array->memory_type = hdf5_type_of(array->type);
    }
    return size <= sizeof(double);
}

static bool names_complex_parts(const char *real, const char *imaginary)
{
    static const char *const pairs[][2] = {{"r", "i"}, {"re", "im"}, {"real", "imag"}};
    for (size_t i = 0; real && imaginary && i < sizeof pairs / sizeof *pairs; i++) {
        if (strcasecmp(real, pairs[i][0]) == 0 && strcasecmp(imaginary, pairs[i][1]) == 0)
            return true;
    }
    return false;
}

/* h5py and MATLAB store a complex number as a record of two floats. */
static bool take_complex(struct hdf5_array *array, hid_t stored)
{
    if (h5.Tget_nmembers(stored) != 2)
        return false;
    char *names[] = {h5.Tget_member_name(stored, 0), h5.Tget_member_name(stored, 1)};
    const hid_t real = h5.Tget_member_type(stored, 0), imaginary = h5.Tget_member_type(stored, 1);
    array->is_complex = names_complex_parts(names[0], names[1]) &&
                        h5.Tget_class(real) == H5T_FLOAT && h5.Tequal(real, imaginary) > 0 &&
                        take_floats(array, real);
    if (array->is_complex) {
        const hid_t part = array->memory_type;
        const size_t size = h5.Tget_size(part);
        array->memory_type = h5.Tcreate(H5T_COMPOUND, 2 * size);
        h5.Tinsert(array->memory_type, names[0], 0, part);
        h5.Tinsert(array->memory_type, names[1], size, part);
        hdf5_release(part);
    }
    h5.free_memory(names[0]);
    h5.free_memory(names[1]);
    hdf5_release(real);
    hdf5_release(imaginary);
    return array->is_complex;
}

static bool take_type(struct hdf5_array *array, hid_t stored)
{
    switch (h5.Tget_class(stored)) {
    case H5T_INTEGER:
    case H5T_ENUM:
        return take_integers(array, stored);
    case H5T_BITFIELD: /* as PyTables stores bool */
        array->type = GPUIMG_U8;
        array->memory_type = h5.Tcopy(H5T_NATIVE_B8);
        return h5.Tget_size(stored) == 1;
    case H5T_FLOAT:
        return take_floats(array, stored);
    case H5T_COMPOUND:
        return take_complex(array, stored);
    default:
        return false;
    }
}

static int read_type(struct hdf5_array *array, struct problem *problem)
{
    const hid_t stored = h5.Dget_type(array->set);
    if (stored < 0)
        return hdf5_refuse(problem);
    const H5T_class_t class = h5.Tget_class(stored);
    const bool taken = take_type(array, stored);
    if (taken) {
        array->given_size = h5.Tget_size(array->memory_type) >> array->is_complex;
        array->is_verbatim = h5.Tequal(stored, array->memory_type) > 0 && !array->is_complex &&
                             array->given_size == gpuimg_type_size(array->type);
    }
    hdf5_release(stored);
    if (taken)
        return 0;
    return complain(problem,
                    "it holds %s, which is not a supported sample type; save it as a plain array "
                    "of integers or floats",
                    class == H5T_STRING                          ? "text"
                    : class == H5T_COMPOUND                      ? "a record in each element"
                    : class == H5T_INTEGER || class == H5T_FLOAT ? "a number of over 64 bits"
                                                                 : "something other than numbers");
}

int hdf5_array_open(struct hdf5_array *array, hid_t object, struct problem *problem)
{
    *array = (struct hdf5_array){.set = object};
    if (h5.Iget_type(object) != H5I_DATASET)
        return complain(problem, "it is not a data set");
    const hid_t space = h5.Dget_space(object);
    const int rank = space < 0 ? -1 : h5.Sget_simple_extent_dims(space, array->shape, NULL);
    hdf5_release(space);
    if (rank < 0)
        return hdf5_refuse(problem);
    array->rank = rank;
    return read_type(array, problem);
}

void hdf5_array_close(struct hdf5_array *array)
{
    hdf5_release(array->memory_type);
    hdf5_release(array->set);
    *array = (struct hdf5_array){0};
}

static int refuse_filter(H5Z_filter_t filter, const char *stored_name, struct problem *problem)
{
    static const struct {
        H5Z_filter_t filter;
        const char *name;
    } known[] = {{307, "bzip2"}, {32000, "LZF"},       {32001, "Blosc"}, {32004, "LZ4"},
                 {32013, "ZFP"}, {32015, "Zstandard"}, {32026, "Blosc2"}};
    const char *name = stored_name[0] ? stored_name : "unnamed";
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        name = known[i].filter == filter ? known[i].name : name;
    return complain(problem,
                    "it needs HDF5's filter %d (%s), which is not installed; set HDF5_PLUGIN_PATH "
                    "to a folder that has its plugin, such as hdf5plugin.PLUGIN_PATH in Python",
                    filter, name);
}

static int inspect_filters(hid_t creation, uint64_t chunk_bytes, struct hdf5_storage *storage,
                           struct problem *problem)
{
    const int filters = h5.Pget_nfilters(creation);
    bool same_size = true; /* the filters so far keep a chunk's size */
    for (int i = 0; i < filters; i++) {
        unsigned parameters[BITSHUFFLE_PARAMETERS] = {0};
        size_t count = BITSHUFFLE_PARAMETERS;
        char name[HDF5_TEXT_CAPACITY] = "";
        const H5Z_filter_t filter =
            h5.Pget_filter2(creation, i, NULL, &count, parameters, sizeof name, name, NULL);
        if (filter < 0)
            return hdf5_refuse(problem);
        if (h5.Zfilter_avail(filter) <= 0)
            return refuse_filter(filter, name, problem);
        if (filter != BITSHUFFLE_FILTER) {
            same_size &= filter == H5Z_FILTER_SHUFFLE;
            continue;
        }
        if (parameters[BITSHUFFLE_CODER] != BITSHUFFLE_LZ4)
            return complain(problem,
                            "it has bitshuffle (HDF5's filter 32008) %s, which is read only with "
                            "LZ4; make a copy with 'h5repack -f NONE' and bitshuffle's plugin",
                            parameters[BITSHUFFLE_CODER] == BITSHUFFLE_ZSTD ? "with Zstandard"
                                                                            : "without LZ4");
        const unsigned element = parameters[BITSHUFFLE_ELEMENT_BYTES];
        if (!element)
            return complain(problem,
                            "the HDF5 file is damaged: bitshuffle's elements have no size");
        storage->bslz4_element = filters == 1 ? element : 0;
        storage->least_plain = MIN(storage->least_plain, same_size ? chunk_bytes : 0);
        storage->most_plain =
            MAX(storage->most_plain, same_size ? chunk_bytes : 2 * chunk_bytes + BUFSIZ);
    }
    return 0;
}

static int inspect_chunks(hid_t set, hid_t creation, struct hdf5_storage *storage,
                          struct problem *problem)
{
    hsize_t chunk[H5S_MAX_RANK], shape[H5S_MAX_RANK], written = 0, all = 1;
    const hid_t type = h5.Dget_type(set), space = h5.Dget_space(set);
    const int rank = h5.Pget_chunk(creation, H5S_MAX_RANK, chunk);
    const bool known = rank > 0 && h5.Sget_simple_extent_dims(space, shape, NULL) == rank &&
                       h5.Dget_num_chunks(set, space, &written) >= 0;
    uint64_t bytes = h5.Tget_size(type);
    hdf5_release(type);
    hdf5_release(space);
    if (!known)
        return hdf5_refuse(problem);
    for (int axis = 0; axis < rank; axis++) {
        storage->chunk[axis] = MAX(storage->chunk[axis], chunk[axis]);
        bytes *= chunk[axis];
        all *= howmany(shape[axis], MAX(chunk[axis], 1));
    }
    storage->has_holes |= written < all;
    return inspect_filters(creation, bytes, storage, problem);
}

int hdf5_inspect(hid_t set, unsigned depth, struct hdf5_storage *storage, struct problem *problem)
{
    const hid_t creation = h5.Dget_create_plist(set);
    if (creation < 0)
        return hdf5_refuse(problem);
    const H5D_layout_t layout = h5.Pget_layout(creation);
    int result = 0;
    if (layout == H5D_VIRTUAL)
        result = hdf5_inspect_sources(set, creation, depth, storage, problem);
    else if (layout == H5D_CHUNKED)
        result = inspect_chunks(set, creation, storage, problem);
    else
        storage->has_holes |= !h5.Dget_storage_size(set) && !h5.Pget_external_count(creation);
    storage->is_virtual |= layout == H5D_VIRTUAL;
    hdf5_release(creation);
    return result;
}

int hdf5_array_inspect(struct hdf5_array *array, struct problem *problem)
{
    array->storage = (struct hdf5_storage){.least_plain = UINT64_MAX};
    return hdf5_inspect(array->set, 0, &array->storage, problem);
}

/* A read, with the selections in the file and in memory that it changes for each piece. */
struct box_read {
    const struct hdf5_array *array;
    const hsize_t *origin; /* of `data` within the array */
    void *data;
    hid_t stored, memory;
};

/* Halves the piece, between chunks, until it touches few enough of them. */
static bool read_piece(const struct box_read *box, const hsize_t *corner, const hsize_t *lengths)
{
    const struct hdf5_array *array = box->array;
    hsize_t start[H5S_MAX_RANK], rest[H5S_MAX_RANK];
    uint64_t chunks = 1, half = 0;
    unsigned split = 0;
    for (unsigned axis = array->rank; axis-- > 0;) {
        const uint64_t chunk = array->storage.chunk[axis], into = chunk ? corner[axis] % chunk : 0;
        const uint64_t touched = chunk ? howmany(into + lengths[axis], chunk) : 1;
        if (touched > 1) {
            split = axis;
            half = touched / 2 * chunk - into;
        }
        chunks *= touched;
        start[axis] = corner[axis] - box->origin[axis];
    }
    if (chunks <= MAX_CHUNKS_AT_ONCE)
        return h5.Sselect_hyperslab(box->stored, H5S_SELECT_SET, corner, NULL, lengths, NULL) >=
                   0 &&
               h5.Sselect_hyperslab(box->memory, H5S_SELECT_SET, start, NULL, lengths, NULL) >= 0 &&
               h5.Dread(array->set, array->memory_type, box->memory, box->stored, H5P_DEFAULT,
                        box->data) >= 0;
    memcpy(start, corner, array->rank * sizeof *start);
    memcpy(rest, lengths, array->rank * sizeof *rest);
    rest[split] = half;
    if (!read_piece(box, start, rest))
        return false;
    start[split] += half;
    rest[split] = lengths[split] - half;
    return read_piece(box, start, rest);
}

int hdf5_array_read(const struct hdf5_array *array, const hsize_t *corner, const hsize_t *lengths,
                    void *data, uint64_t bytes, struct problem *problem)
{
    /* libhdf5 skips what was never written, if the data set asks for no filling. */
    if (array->storage.has_holes || array->storage.is_virtual)
        memset(data, 0, bytes);
    bitshuffle_expect(array->storage.least_plain, array->storage.most_plain);
    const struct box_read box = {array, corner, data, h5.Dget_space(array->set),
                                 h5.Screate_simple(array->rank, lengths, NULL)};
    const bool failed = !read_piece(&box, corner, lengths);
    hdf5_release(box.memory);
    hdf5_release(box.stored);
    if (failed && bitshuffle_failure())
        return complain(problem, "a compressed chunk is damaged: %s", bitshuffle_failure());
    if (failed)
        return hdf5_refuse(problem);
    /* It also goes on if it cannot open a virtual data set's source. */
    const int error = hdf5_take_errno();
    return error ? complain(problem, "cannot read one of its sources: %s", strerror(error)) : 0;
}
