/* Keeps threads apart in libhdf5, and keeps its error messages instead of printing them. */
#include "client/ctl/formats/hdf5_library.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/formats/hdf5_bitshuffle.h"
#include "gpuimg.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char reason[HDF5_TEXT_CAPACITY];

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *unused)
{
    (void)unused;
    if (depth == 0)
        snprintf(reason, sizeof reason, "%s", error->desc ? error->desc : "no reason given");
    return 0;
}

static herr_t keep_reason(hid_t stack, void *unused)
{
    return h5.Ewalk2(stack, H5E_WALK_UPWARD, keep_innermost, unused);
}

void hdf5_lock(void)
{
    static bool started;
    pthread_mutex_lock(&lock);
    if (!started) {
        bitshuffle_register();
        started = true;
    }
    /* A thread-safe libhdf5 has this setting for each thread. */
    h5.Eset_auto2(H5E_DEFAULT, keep_reason, NULL);
    hdf5_take_errno();
}

void hdf5_unlock(void)
{
    h5.Eclear2(H5E_DEFAULT);
    pthread_mutex_unlock(&lock);
}

const char *hdf5_reason(void)
{
    return reason;
}

int hdf5_refuse(struct problem *problem)
{
    const int error = hdf5_take_errno();
    if (error == EWOULDBLOCK || strstr(reason, "already open for write"))
        return complain(problem, "another program has the HDF5 file open for writing; wait for it, "
                                 "or run 'h5clear -s' on the file if that program has crashed");
    if (error == ENODATA || strstr(reason, "truncated file"))
        return complain(problem, "the HDF5 file is truncated; get it again");
    if (error)
        return complain(problem, "cannot read: %s", strerror(error));
    return complain(problem, "the HDF5 file is damaged, or too new for this libhdf5 (%s)", reason);
}

void hdf5_release(hid_t id)
{
    if (id > 0)
        h5.Idec_ref(id);
}

static hid_t make_half(void)
{
    enum { FRACTION_BITS = 10, EXPONENT_BITS = 5, SIGN_BIT = 15, BIAS = 15 };
    const hid_t half = h5.Tcopy(H5T_NATIVE_FLOAT);
    h5.Tset_fields(half, SIGN_BIT, FRACTION_BITS, EXPONENT_BITS, 0, FRACTION_BITS);
    h5.Tset_size(half, sizeof(uint16_t));
    h5.Tset_ebias(half, BIAS);
    return half;
}

hid_t hdf5_type_of(uint32_t type)
{
    const hid_t natives[] = {[GPUIMG_U8] = H5T_NATIVE_UINT8,   [GPUIMG_I8] = H5T_NATIVE_INT8,
                             [GPUIMG_U16] = H5T_NATIVE_UINT16, [GPUIMG_I16] = H5T_NATIVE_INT16,
                             [GPUIMG_U32] = H5T_NATIVE_UINT32, [GPUIMG_I32] = H5T_NATIVE_INT32,
                             [GPUIMG_F32] = H5T_NATIVE_FLOAT,  [GPUIMG_F64] = H5T_NATIVE_DOUBLE};
    if (type == GPUIMG_F16)
        return make_half();
    return type < sizeof natives / sizeof *natives ? h5.Tcopy(natives[type]) : H5I_INVALID_HID;
}

static bool read_variable_texts(hid_t attribute, hid_t type, unsigned count,
                                char texts[][HDF5_TEXT_CAPACITY])
{
    char *strings[H5S_MAX_RANK] = {0};
    if (count > H5S_MAX_RANK || h5.Aread(attribute, type, strings) < 0)
        return false;
    for (unsigned i = 0; i < count; i++) {
        snprintf(texts[i], HDF5_TEXT_CAPACITY, "%s", strings[i] ? strings[i] : "");
        h5.free_memory(strings[i]);
    }
    return true;
}

bool hdf5_get_texts(hid_t object, const char *name, unsigned count,
                    char texts[][HDF5_TEXT_CAPACITY])
{
    if (h5.Aexists(object, name) <= 0)
        return false;
    const hid_t attribute = h5.Aopen(object, name, H5P_DEFAULT);
    const hid_t space = h5.Aget_space(attribute), stored = h5.Aget_type(attribute);
    const hid_t type = h5.Tcopy(stored); /* which may be changed */
    bool found = h5.Tget_class(type) == H5T_STRING && h5.Sget_simple_extent_npoints(space) == count;
    if (found && h5.Tis_variable_str(type) > 0)
        found = read_variable_texts(attribute, type, count, texts);
    else if (found)
        found = h5.Tset_size(type, HDF5_TEXT_CAPACITY) >= 0 &&
                h5.Tset_strpad(type, H5T_STR_NULLTERM) >= 0 &&
                h5.Aread(attribute, type, texts) >= 0;
    for (unsigned i = 0; found && i < count; i++)
        texts[i][HDF5_TEXT_CAPACITY - 1] = '\0';
    hdf5_release(type);
    hdf5_release(stored);
    hdf5_release(space);
    hdf5_release(attribute);
    return found;
}
