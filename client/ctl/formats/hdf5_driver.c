/*
 * The file driver through which libhdf5 reads and writes. It differs from the stock one in that:
 *
 * - It takes a descriptor, since an output has no name until it is whole.
 * - It can leave the copying of a chunk to the caller, who does that outside the lock.
 *   H5Dget_chunk_info_by_coord() would tell the place too, but walks the whole index each time.
 * - It tells libhdf5 that every write has worked, and keeps errno for hdf5_take_errno(). After a
 *   failed write libhdf5 can no longer close the file.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/formats/hdf5_library.h"

struct driver_file {
    H5FD_t public; /* libhdf5's part, which must come first */
    int fd;
    bool writable;
    struct stat status;
    haddr_t allocated, length;
};

/* hdf5_lock() guards these. */
static int given_fd = -1; /* during hdf5_open_file() */
static int first_errno;
static unsigned open_files;

/* Stands for a chunk's bytes in a call that is only to find their place. */
static struct hdf5_extent placeholder;

static void keep_errno(void)
{
    first_errno = first_errno ? first_errno : errno;
}

int hdf5_take_errno(void)
{
    const int error = first_errno;
    first_errno = 0;
    return error;
}

unsigned hdf5_open_files(void)
{
    return open_files;
}

bool hdf5_read_extent(const struct hdf5_extent *extent, void *data)
{
    for (uint64_t done = 0; done < extent->bytes;) {
        const ssize_t got =
            pread(extent->fd, (char *)data + done, extent->bytes - done, extent->offset + done);
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        done += got > 0 ? got : 0;
    }
    return true;
}

bool hdf5_write_extent(const struct hdf5_extent *extent, const void *data)
{
    for (uint64_t done = 0; done < extent->bytes;) {
        const ssize_t put = pwrite(extent->fd, (const char *)data + done, extent->bytes - done,
                                   extent->offset + done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? put : 0;
    }
    return true;
}

/* libhdf5 opens the sources of a virtual data set by their names, and tries several folders. */
static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t most)
{
    (void)access, (void)most;
    const int fd = given_fd >= 0 ? fcntl(given_fd, F_DUPFD_CLOEXEC, 0)
                                 : open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct driver_file *file = fd < 0 ? NULL : calloc(1, sizeof *file);
    if (!file || fstat(fd, &file->status)) {
        if (errno != ENOENT && errno != ENOTDIR)
            keep_errno();
        if (fd >= 0)
            close(fd);
        free(file);
        return NULL;
    }
    file->fd = fd;
    file->writable = flags & H5F_ACC_RDWR;
    file->length = file->status.st_size;
    open_files++;
    return &file->public;
}

static herr_t close_file(H5FD_t *public)
{
    struct driver_file *file = (struct driver_file *)public;
    if (close(file->fd) && file->writable)
        keep_errno();
    free(file);
    open_files--;
    return 0;
}

static int compare_files(const H5FD_t *first, const H5FD_t *second)
{
    const struct stat *a = &((const struct driver_file *)first)->status;
    const struct stat *b = &((const struct driver_file *)second)->status;
    if (a->st_dev != b->st_dev)
        return a->st_dev < b->st_dev ? -1 : 1;
    return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

/* Nothing here may make libhdf5 look at a chunk's bytes, for which `placeholder` has no room. */
static herr_t get_features(const H5FD_t *file, unsigned long *features)
{
    (void)file;
    *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_DATA_SIEVE;
    return 0;
}

static haddr_t get_allocated(const H5FD_t *file, H5FD_mem_t kind)
{
    (void)kind;
    return ((const struct driver_file *)file)->allocated;
}

static herr_t set_allocated(H5FD_t *file, H5FD_mem_t kind, haddr_t end)
{
    (void)kind;
    ((struct driver_file *)file)->allocated = end;
    return 0;
}

static haddr_t get_length(const H5FD_t *file, H5FD_mem_t kind)
{
    (void)kind;
    return ((const struct driver_file *)file)->length;
}

static herr_t read_file(H5FD_t *public, H5FD_mem_t kind, hid_t transfer, haddr_t offset,
                        size_t bytes, void *data)
{
    (void)kind, (void)transfer;
    const struct driver_file *file = (struct driver_file *)public;
    struct hdf5_extent extent = {file->fd, offset, bytes};
    if (data == &placeholder) {
        placeholder = extent;
        return 0;
    }
    /* libhdf5 reads ahead of what it has written. */
    if (file->writable && offset + bytes > file->length) {
        memset(data, 0, bytes);
        extent.bytes = offset < file->length ? file->length - offset : 0;
    }
    if (hdf5_read_extent(&extent, data))
        return 0;
    keep_errno();
    return -1;
}

static herr_t write_file(H5FD_t *public, H5FD_mem_t kind, hid_t transfer, haddr_t offset,
                         size_t bytes, const void *data)
{
    (void)kind, (void)transfer;
    struct driver_file *file = (struct driver_file *)public;
    const struct hdf5_extent extent = {file->fd, offset, bytes};
    if (data == &placeholder)
        placeholder = extent;
    else if (!hdf5_write_extent(&extent, data))
        keep_errno();
    if (offset + bytes > file->length)
        file->length = offset + bytes;
    return 0;
}

static herr_t truncate_file(H5FD_t *public, hid_t transfer, hbool_t closing)
{
    (void)transfer, (void)closing;
    struct driver_file *file = (struct driver_file *)public;
    if (file->length != file->allocated && ftruncate(file->fd, file->allocated))
        keep_errno();
    file->length = file->allocated;
    return 0;
}

/* Refuses a file that another program's libhdf5 is writing, but keeps nobody out. */
static herr_t check_lock(H5FD_t *public, hbool_t writes)
{
    const int fd = ((struct driver_file *)public)->fd;
    if (writes)
        return 0;
    if (flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK) {
        keep_errno();
        return -1;
    }
    flock(fd, LOCK_UN);
    return 0;
}

static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = H5_VFD_RESERVED, /* the first that is free for private use */
#endif
    .name = "gpuimg",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK, /* a file stays open for as long as any of its objects */
    .open = open_file,
    .close = close_file,
    .cmp = compare_files,
    .query = get_features,
    .get_eoa = get_allocated,
    .set_eoa = set_allocated,
    .get_eof = get_length,
    .read = read_file,
    .write = write_file,
    .truncate = truncate_file,
    .lock = check_lock,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

hid_t hdf5_open_file(int fd, const char *name, unsigned flags)
{
    static hid_t access;
    if (!access) {
        access = h5.Pcreate(H5P_FILE_ACCESS);
        h5.Pset_driver(access, h5.FDregister(&driver), NULL);
    }
    given_fd = fd;
    const hid_t file = flags == H5F_ACC_TRUNC ? h5.Fcreate(name, flags, H5P_DEFAULT, access)
                                              : h5.Fopen(name, flags, access);
    given_fd = -1;
    return file;
}

bool hdf5_locate_chunk(hid_t set, const hsize_t *corner, struct hdf5_extent *extent)
{
    uint32_t skipped_filters = 0;
    placeholder.bytes = 0;
    const bool found =
        h5.Dread_chunk(set, H5P_DEFAULT, corner, &skipped_filters, &placeholder) >= 0;
    *extent = placeholder;
    return found && extent->bytes && !skipped_filters;
}

bool hdf5_allocate_chunk(hid_t set, const hsize_t *corner, uint64_t bytes,
                         struct hdf5_extent *extent)
{
    placeholder.bytes = 0;
    const bool made = h5.Dwrite_chunk(set, H5P_DEFAULT, 0, corner, bytes, &placeholder) >= 0;
    *extent = placeholder;
    return made && extent->bytes == bytes;
}
