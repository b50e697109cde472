/*
 * libhdf5, loaded on first use: with what it needs, such as curl and TLS, that takes longer than
 * many whole runs. H5Fopen() is called as h5.Fopen(). A name that is missing here fails to link.
 */
#ifndef CTL_FORMATS_HDF5_LOAD_H
#define CTL_FORMATS_HDF5_LOAD_H

#include <hdf5.h>

#include "client/ctl/formats/problem.h"

/* X(name), for each H5name that is called. */
/* clang-format off */
#define HDF5_FUNCTIONS(X) \
    X(allocate_memory) X(dont_atexit) X(free_memory) X(open) \
    X(Acreate2) X(Aexists) X(Aget_space) X(Aget_type) X(Aopen) X(Aread) X(Awrite) \
    X(Dclose) X(Dcreate2) X(Dget_create_plist) X(Dget_num_chunks) X(Dget_space) \
    X(Dget_storage_size) X(Dget_type) X(Dopen2) X(Dread) X(Dread_chunk) X(Dset_extent) X(Dwrite) \
    X(Dwrite_chunk) \
    X(Eclear2) X(Eset_auto2) X(Ewalk2) \
    X(FDregister) X(Fclose) X(Fcreate) X(Fflush) X(Fget_name) X(Fopen) \
    X(Gget_objinfo) \
    X(Idec_ref) X(Iget_type) X(Iinc_ref) \
    X(Ldelete) X(Lexists) X(Lget_info) X(Lget_val) X(Literate) X(Lunpack_elink_val) \
    X(Oopen) \
    X(Pcreate) X(Pget_chunk) X(Pget_external_count) X(Pget_filter2) X(Pget_layout) \
    X(Pget_nfilters) X(Pget_virtual_count) X(Pget_virtual_dsetname) X(Pget_virtual_filename) \
    X(Pget_virtual_srcspace) X(Pget_virtual_vspace) X(Pset_chunk) \
    X(Pset_create_intermediate_group) X(Pset_driver) X(Pset_efile_prefix) X(Pset_filter) \
    X(Pset_obj_track_times) \
    X(Screate_simple) X(Sget_regular_hyperslab) X(Sget_select_bounds) X(Sget_select_npoints) \
    X(Sget_select_type) X(Sget_simple_extent_dims) X(Sget_simple_extent_ndims) \
    X(Sget_simple_extent_npoints) X(Sis_regular_hyperslab) X(Sselect_hyperslab) \
    X(Tcopy) X(Tcreate) X(Tequal) X(Tget_class) X(Tget_ebias) X(Tget_member_index) \
    X(Tget_member_name) X(Tget_member_type) X(Tget_nmembers) X(Tget_sign) X(Tget_size) X(Tinsert) \
    X(Tis_variable_str) X(Tset_ebias) X(Tset_fields) X(Tset_size) X(Tset_strpad) \
    X(Zfilter_avail) X(Zregister)

/* The same for the variables behind constants such as H5T_C_S1. */
#define HDF5_VARIABLES(X) \
    X(P_CLS_DATASET_ACCESS_ID_g) X(P_CLS_DATASET_CREATE_ID_g) X(P_CLS_FILE_ACCESS_ID_g) \
    X(P_CLS_LINK_CREATE_ID_g) X(T_C_S1_g) X(T_NATIVE_B8_g) X(T_NATIVE_DOUBLE_g) \
    X(T_NATIVE_FLOAT_g) X(T_NATIVE_INT16_g) X(T_NATIVE_INT32_g) X(T_NATIVE_INT64_g) \
    X(T_NATIVE_INT8_g) X(T_NATIVE_UINT16_g) X(T_NATIVE_UINT32_g) X(T_NATIVE_UINT64_g) \
    X(T_NATIVE_UINT8_g)
/* clang-format on */

extern struct h5 {
#define HDF5_POINTER(name) __typeof__(H5##name) *(name);
    HDF5_FUNCTIONS(HDF5_POINTER)
    HDF5_VARIABLES(HDF5_POINTER)
#undef HDF5_POINTER
} h5; /* constant once hdf5_load() has succeeded */

/* Comes before any other use of libhdf5. Any thread may call it, and any number of times. */
int hdf5_load(struct problem *problem);

/* The constants would start the library, which hdf5_load() has done, and link to its variables. */
#undef H5CHECK
#undef H5OPEN
#define H5CHECK
#define H5OPEN
#define H5P_CLS_DATASET_ACCESS_ID_g (*h5.P_CLS_DATASET_ACCESS_ID_g)
#define H5P_CLS_DATASET_CREATE_ID_g (*h5.P_CLS_DATASET_CREATE_ID_g)
#define H5P_CLS_FILE_ACCESS_ID_g (*h5.P_CLS_FILE_ACCESS_ID_g)
#define H5P_CLS_LINK_CREATE_ID_g (*h5.P_CLS_LINK_CREATE_ID_g)
#define H5T_C_S1_g (*h5.T_C_S1_g)
#define H5T_NATIVE_B8_g (*h5.T_NATIVE_B8_g)
#define H5T_NATIVE_DOUBLE_g (*h5.T_NATIVE_DOUBLE_g)
#define H5T_NATIVE_FLOAT_g (*h5.T_NATIVE_FLOAT_g)
#define H5T_NATIVE_INT16_g (*h5.T_NATIVE_INT16_g)
#define H5T_NATIVE_INT32_g (*h5.T_NATIVE_INT32_g)
#define H5T_NATIVE_INT64_g (*h5.T_NATIVE_INT64_g)
#define H5T_NATIVE_INT8_g (*h5.T_NATIVE_INT8_g)
#define H5T_NATIVE_UINT16_g (*h5.T_NATIVE_UINT16_g)
#define H5T_NATIVE_UINT32_g (*h5.T_NATIVE_UINT32_g)
#define H5T_NATIVE_UINT64_g (*h5.T_NATIVE_UINT64_g)
#define H5T_NATIVE_UINT8_g (*h5.T_NATIVE_UINT8_g)

#endif
