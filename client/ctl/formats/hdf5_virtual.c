/* Checks that the sources of a virtual data set are there, and hold all that it takes from them. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "client/ctl/formats/hdf5_array.h"

enum { MAX_DEPTH = 4 }; /* of virtual data sets that are made of others */

/* One rule of a virtual data set: a selection of a source appears as a selection of its own. */
struct mapping {
    hid_t set;
    char file[PATH_MAX], path[HDF5_PATH_CAPACITY]; /* in which %b stands for a block's number */
    hid_t source_selection;
    uint64_t elements; /* that it needs from each source */
    unsigned depth;
};

/*
 * Counts the selected elements that lie within `shape`. `blocks` gets the number of blocks along an
 * axis on which they repeat without end.
 */
static uint64_t count_within(hid_t selection, int rank, const hsize_t *shape, uint64_t *blocks)
{
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    const H5S_sel_type kind = h5.Sget_select_type(selection);
    uint64_t elements = 1;
    if (kind == H5S_SEL_ALL) {
        for (int axis = 0; axis < rank; axis++)
            elements *= shape[axis];
        return elements;
    }
    if (kind != H5S_SEL_HYPERSLABS || h5.Sget_simple_extent_ndims(selection) != rank)
        return 0;
    if (h5.Sis_regular_hyperslab(selection) <= 0) {
        hsize_t last[H5S_MAX_RANK];
        bool inside = h5.Sget_select_bounds(selection, start, last) >= 0;
        for (int axis = 0; inside && axis < rank; axis++)
            inside = last[axis] < shape[axis];
        return inside ? h5.Sget_select_npoints(selection) : 0;
    }
    if (h5.Sget_regular_hyperslab(selection, start, stride, count, block) < 0)
        return 0;
    for (int axis = 0; axis < rank; axis++) {
        const uint64_t room = shape[axis] - MIN(start[axis], shape[axis]);
        const uint64_t step = MAX(stride[axis], 1), begun = MIN(count[axis], howmany(room, step));
        if (count[axis] == H5S_UNLIMITED)
            *blocks = begun;
        elements *=
            begun ? (begun - 1) * block[axis] + MIN(block[axis], room - (begun - 1) * step) : 0;
    }
    return elements;
}

static uint64_t count_within_set(hid_t selection, hid_t set, uint64_t *blocks)
{
    hsize_t shape[H5S_MAX_RANK];
    const hid_t space = h5.Dget_space(set);
    const int rank = h5.Sget_simple_extent_dims(space, shape, NULL);
    hdf5_release(space);
    return rank < 0 ? 0 : count_within(selection, rank, shape, blocks);
}

/* Replaces %b and %%, and returns whether there was a %b. */
static bool expand(const char *pattern, uint64_t block, char name[PATH_MAX])
{
    enum { NUMBER_CAPACITY = 21 };
    bool numbered = false;
    char *end = name;
    for (; *pattern && end < name + PATH_MAX - NUMBER_CAPACITY; pattern++) {
        const bool escaped = pattern[0] == '%' && pattern[1];
        pattern += escaped;
        if (escaped && *pattern == 'b') {
            end += snprintf(end, NUMBER_CAPACITY, "%" PRIu64, block);
            numbered = true;
        } else {
            *end++ = *pattern;
        }
    }
    *end = '\0';
    return numbered;
}

static hid_t open_source(const struct mapping *mapping, uint64_t block, struct problem *problem)
{
    char file[PATH_MAX], path[PATH_MAX + 1] = "/";
    expand(mapping->file, block, file);
    expand(mapping->path, block, path + 1);
    const char *absolute = path + (path[1] == '/');
    return strcmp(file, ".") == 0 ? hdf5_follow(mapping->set, absolute, problem)
                                  : hdf5_follow_into(mapping->set, file, absolute, problem);
}

static int inspect_source(const struct mapping *mapping, uint64_t block,
                          struct hdf5_storage *storage, struct problem *problem)
{
    const hid_t source = open_source(mapping, block, problem);
    if (source < 0)
        return -1;
    uint64_t unused;
    int result = h5.Iget_type(source) == H5I_DATASET
                     ? hdf5_inspect(source, mapping->depth + 1, storage, problem)
                     : complain(problem, "it is not a data set");
    if (!result && count_within_set(mapping->source_selection, source, &unused) < mapping->elements)
        result = complain(problem, "it is smaller than the part that is taken from it");
    hdf5_release(source);
    if (result && !mapping->depth) {
        char file[PATH_MAX], path[PATH_MAX];
        expand(mapping->file, block, file);
        expand(mapping->path, block, path);
        const struct problem cause = *problem;
        problem_set(problem, "%s:%s: %s", file, path, cause.text);
    }
    return result;
}

static int inspect_mapping(struct mapping *mapping, hid_t selection, struct hdf5_storage *storage,
                           struct problem *problem)
{
    char name[PATH_MAX];
    uint64_t blocks = 1;
    mapping->elements = count_within_set(selection, mapping->set, &blocks);
    if (!expand(mapping->file, 0, name) && !expand(mapping->path, 0, name))
        return inspect_source(mapping, 0, storage, problem);

    /* libhdf5 ends the data set at the first missing source. A later one shows that as a gap. */
    const hid_t later = open_source(mapping, blocks + 1, problem);
    hdf5_release(later);
    mapping->elements /= MAX(blocks, 1);
    for (uint64_t block = 0; block < blocks + (later >= 0); block++) {
        if (inspect_source(mapping, block, storage, problem))
            return -1;
    }
    return 0;
}

int hdf5_inspect_sources(hid_t set, hid_t creation, unsigned depth, struct hdf5_storage *storage,
                         struct problem *problem)
{
    size_t count;
    if (depth == MAX_DEPTH)
        return complain(problem, "the sources lead in a circle, or are nested too deeply");
    if (h5.Pget_virtual_count(creation, &count) < 0)
        return hdf5_refuse(problem);
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        struct mapping mapping = {.set = set, .depth = depth};
        const hid_t selection = h5.Pget_virtual_vspace(creation, i);
        mapping.source_selection = h5.Pget_virtual_srcspace(creation, i);
        if (selection < 0 || mapping.source_selection < 0 ||
            h5.Pget_virtual_filename(creation, i, mapping.file, sizeof mapping.file - 1) < 0 ||
            h5.Pget_virtual_dsetname(creation, i, mapping.path, sizeof mapping.path - 1) < 0)
            result = hdf5_refuse(problem);
        else
            result = inspect_mapping(&mapping, selection, storage, problem);
        hdf5_release(mapping.source_selection);
        hdf5_release(selection);
    }
    return result && !depth ? blame(problem, "a source of this virtual data set") : result;
}
