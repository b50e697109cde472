/*
 * Follows a path through an HDF5 file's links, one at a time. libhdf5 would look for a missing file
 * in the current folder too, where another scan's may have the same name.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/formats/hdf5_library.h"

enum { MAX_LINKS = 16 }; /* soft and external ones on one path, as in libhdf5 */

struct walk {
    unsigned links;
    bool within; /* other files are out of bounds */
    struct problem *problem;
};

static hid_t walk_path(struct walk *walk, hid_t from, const char *path);

hid_t hdf5_open_root(int fd, const char *name, struct problem *problem)
{
    const hid_t file = hdf5_open_file(fd, name, H5F_ACC_RDONLY);
    const hid_t root = file < 0 ? file : h5.Oopen(file, "/", H5P_DEFAULT);
    if (root < 0)
        hdf5_refuse(problem);
    hdf5_release(file);
    return root;
}

/* Where the file lies that `from` calls `name`. Files that have moved together are still found. */
static bool locate_file(hid_t from, const char *name, char path[PATH_MAX])
{
    if (name[0] == '/' && access(name, F_OK) == 0)
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
    if (h5.Fget_name(from, path, PATH_MAX) < 0)
        return false;
    const char *slash = strrchr(path, '/');
    const int folder = slash ? slash + 1 - path : 0;
    return snprintf(path + folder, PATH_MAX - folder, "%s",
                    name[0] == '/' ? strrchr(name, '/') + 1 : name) < PATH_MAX - folder;
}

static hid_t walk_into(struct walk *walk, hid_t from, const char *name, const char *path)
{
    struct problem *problem = walk->problem;
    char located[PATH_MAX];
    if (!locate_file(from, name, located))
        return complain(problem, "the name of the file %s is too long", name);
    /* Opening a named pipe must not wait. */
    const int fd = open(located, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return complain(problem, "cannot open %s: %s", located, strerror(errno));
    const hid_t root = hdf5_open_root(fd, located, problem);
    close(fd);
    const hid_t object = root < 0 ? root : walk_path(walk, root, path);
    hdf5_release(root);
    if (object < 0 && walk->links <= MAX_LINKS)
        problem_prefix(problem, located);
    return object < 0 ? -1 : object;
}

static hid_t walk_link(struct walk *walk, hid_t group, const char *name, const H5L_info_t *link)
{
    struct problem *problem = walk->problem;
    if (++walk->links > MAX_LINKS)
        return complain(problem, "the link %s leads in a circle", name);
    if (link->type != H5L_TYPE_SOFT && walk->within)
        return complain(problem, "%s is a link into another file; write to that file itself", name);
    char *value = calloc(1, link->u.val_size + 1);
    if (!value)
        return complain_of_memory(problem);
    const char *file, *path;
    hid_t object;
    if (h5.Lget_val(group, name, value, link->u.val_size, H5P_DEFAULT) < 0 ||
        (link->type != H5L_TYPE_SOFT &&
         h5.Lunpack_elink_val(value, link->u.val_size, NULL, &file, &path) < 0))
        object = hdf5_refuse(problem);
    else if (link->type != H5L_TYPE_SOFT)
        object = walk_into(walk, group, file, path);
    else if ((object = walk_path(walk, group, value)) == HDF5_ABSENT)
        object = complain(problem, "%s is a link to %s, which is not there", name, value);
    free(value);
    return object;
}

static hid_t open_member(struct walk *walk, hid_t group, const char *name)
{
    static hid_t access;
    if (!access) {
        /* Samples that are stored in raw files are looked for beside the HDF5 file too. */
        access = h5.Pcreate(H5P_DATASET_ACCESS);
        h5.Pset_efile_prefix(access, "${ORIGIN}");
    }
    const htri_t exists =
        h5.Iget_type(group) == H5I_GROUP ? h5.Lexists(group, name, H5P_DEFAULT) : 0;
    if (!exists)
        return HDF5_ABSENT;
    H5L_info_t link;
    if (exists < 0 || h5.Lget_info(group, name, &link, H5P_DEFAULT) < 0)
        return hdf5_refuse(walk->problem);
    if (link.type != H5L_TYPE_HARD)
        return walk_link(walk, group, name, &link);
    H5G_stat_t status;
    if (h5.Gget_objinfo(group, name, false, &status) < 0)
        return hdf5_refuse(walk->problem);
    const hid_t object = status.type == H5G_DATASET ? h5.Dopen2(group, name, access)
                                                    : h5.Oopen(group, name, H5P_DEFAULT);
    return object < 0 ? hdf5_refuse(walk->problem) : object;
}

static hid_t walk_path(struct walk *walk, hid_t from, const char *path)
{
    char *names = strdup(path), *rest = names;
    if (!names)
        return complain_of_memory(walk->problem);
    hid_t object = h5.Oopen(from, path[0] == '/' ? "/" : ".", H5P_DEFAULT);
    if (object < 0)
        hdf5_refuse(walk->problem);
    for (const char *name; object >= 0 && (name = strsep(&rest, "/"));) {
        if (!name[0] || strcmp(name, ".") == 0)
            continue;
        const hid_t group = object;
        object = open_member(walk, group, name);
        hdf5_release(group);
    }
    free(names);
    if (object == HDF5_ABSENT)
        problem_set(walk->problem, "there is no %s in the file", path);
    return object;
}

hid_t hdf5_follow(hid_t from, const char *path, struct problem *problem)
{
    return walk_path(&(struct walk){.problem = problem}, from, path);
}

hid_t hdf5_follow_within(hid_t from, const char *path, struct problem *problem)
{
    return walk_path(&(struct walk){.within = true, .problem = problem}, from, path);
}

hid_t hdf5_follow_into(hid_t from, const char *name, const char *path, struct problem *problem)
{
    return walk_into(&(struct walk){.problem = problem}, from, name, path);
}
