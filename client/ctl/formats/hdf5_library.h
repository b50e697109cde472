/* What the HDF5 reader and writer share: one thread at a time in libhdf5, its errors, its files. */
#ifndef CTL_FORMATS_HDF5_LIBRARY_H
#define CTL_FORMATS_HDF5_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

#include "client/ctl/formats/hdf5_load.h"

/* ---- hdf5_library.c ---- */

/* libhdf5 need not be thread-safe. Every call of it, and of what follows, lies between these. */
void hdf5_lock(void);
void hdf5_unlock(void);

/* libhdf5's reason for the last call that failed. */
const char *hdf5_reason(void);

/* Says why the last call failed to read. */
int hdf5_refuse(struct problem *problem);

/* Closes an identifier of any kind, unless it is not a valid one. */
void hdf5_release(hid_t id);

/* The type in memory of a gpuimg_type. The caller releases it. */
hid_t hdf5_type_of(uint32_t type);

/* Reads an attribute of exactly `count` strings, and cuts each to fit. False if there is none. */
enum { HDF5_TEXT_CAPACITY = 256 };
bool hdf5_get_texts(hid_t object, const char *name, unsigned count,
                    char texts[][HDF5_TEXT_CAPACITY]);

/* The attribute in which a data set names its axes, as h5py's `dims[i].label` shows them. */
#define HDF5_LABELS "DIMENSION_LABELS"

/* ---- hdf5_driver.c ---- */

/*
 * Opens the file behind `fd`, which stays the caller's. `flags` is H5F_ACC_RDONLY, H5F_ACC_RDWR, or
 * H5F_ACC_TRUNC for a new one. Links to other files start from the folder of `name`.
 */
hid_t hdf5_open_file(int fd, const char *name, unsigned flags);

/* Returns and forgets the errno of the first system call that failed, or 0. See hdf5_driver.c. */
int hdf5_take_errno(void);

/* How many files libhdf5 has open. */
unsigned hdf5_open_files(void);

/* Where a chunk's bytes lie. `fd` is valid while the data set is open. */
struct hdf5_extent {
    int fd;
    uint64_t offset, bytes;
};

/*
 * H5Dread_chunk() and H5Dwrite_chunk() without the copying, which the caller then does after
 * hdf5_unlock(). The first fails for a chunk that was never written, or that skipped a filter.
 */
bool hdf5_locate_chunk(hid_t set, const hsize_t *corner, struct hdf5_extent *extent);
bool hdf5_allocate_chunk(hid_t set, const hsize_t *corner, uint64_t bytes,
                         struct hdf5_extent *extent);

/* These need no lock. They fail with errno, which is ENODATA at the end of the file. */
bool hdf5_read_extent(const struct hdf5_extent *extent, void *data);
bool hdf5_write_extent(const struct hdf5_extent *extent, const void *data);

/* ---- hdf5_links.c ---- */

enum { HDF5_ABSENT = -2 };

/*
 * Opens the object at `path`, which starts at the group `from` or with a slash. Returns -1 after a
 * failure, such as a link that leads nowhere, and HDF5_ABSENT if the path names nothing.
 */
hid_t hdf5_follow(hid_t from, const char *path, struct problem *problem);

/* The same, but a link into another file is a failure. */
hid_t hdf5_follow_within(hid_t from, const char *path, struct problem *problem);

/* Opens `path` in the file that the object `from` calls `name`. Returns -1 after any failure. */
hid_t hdf5_follow_into(hid_t from, const char *name, const char *path, struct problem *problem);

/* Opens the root group of a file for reading. */
hid_t hdf5_open_root(int fd, const char *name, struct problem *problem);

#endif
