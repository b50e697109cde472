/*
 * Map projection for points in ordinary memory, in the shape of PROJ's proj_trans_generic.
 *
 * The points are copied to shared memory and back, and that copy sets the pace. Points that can
 * live in a gpuimg_buffer go several times faster through gpuimg_submit().
 * The rules in gpuimg.h about errors, structs, threads and fork apply here too.
 */
#ifndef GPUIMG_POINTS_H
#define GPUIMG_POINTS_H

#include "gpuimg.h"
#include "gpuimg_chain.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpuimg_transform gpuimg_transform;

/*
 * Prepares a chain of `crs` and `proj` operations, such as "crs EPSG:4326 EPSG:27700". This is
 * slow, so keep the result. It has a connection of its own, made with `options`, which may be NULL;
 * its jobs therefore never mix with those of the caller's clients.
 */
int gpuimg_transform_create(const struct gpuimg_options *options, const char *chain,
                            gpuimg_transform **transform);

/* The first waits as gpuimg_disconnect() does, and the second never waits. Both accept NULL. */
void gpuimg_transform_destroy(gpuimg_transform *transform);
void gpuimg_transform_release(gpuimg_transform *transform);

struct gpuimg_point_counts {
    size_t size;
    uint64_t done;   /* points that now hold their result; always the first ones */
    uint64_t failed; /* of those, how many became infinity */
};

/*
 * Transforms `count` points in place. Strides are in bytes, and 0 means sizeof(double). If `z` is
 * NULL, heights are taken as 0. `counts` may be NULL.
 *
 * A point that cannot be transformed becomes infinity, which is not an error. After an error the
 * points from `counts->done` on are untouched. Calls on one transform take turns.
 */
int gpuimg_transform_points(gpuimg_transform *transform, double *x, size_t x_stride, double *y,
                            size_t y_stride, double *z, size_t z_stride, size_t count,
                            struct gpuimg_point_counts *counts);

/* ---- What the coordinates mean ---- */

/* What is known about the axes on one side of an operation. The order may be unknown. */
enum gpuimg_axes_flag {
    GPUIMG_AXES_EAST_FIRST = 1,
    GPUIMG_AXES_NORTH_FIRST = 2,
    GPUIMG_AXES_XY_SWAPS = 4,    /* the other value of xy= gives the other order */
    GPUIMG_AXES_ANGLES = 8,      /* longitude and latitude; never set for `proj` */
    GPUIMG_AXES_X_IS_NORTH = 16, /* the authority calls the northing X, as in Gauss-Krueger */
    GPUIMG_AXES_GEOCENTRIC = 32,
};

enum gpuimg_heights {
    GPUIMG_HEIGHTS_ALIKE = 0,     /* no vertical datum is left or reached, as far as is known */
    GPUIMG_HEIGHTS_CONVERTED = 1, /* one is, and heights are converted in at least some places */
    GPUIMG_HEIGHTS_NEED_GRID = 2, /* they stay as they are, since converting takes a grid file */
    GPUIMG_HEIGHTS_NEED_3D = 3,   /* they stay as they are, since one CRS has no height axis */
};

struct gpuimg_coordinates {
    size_t size;
    uint32_t source, target; /* of gpuimg_axes_flag */
    uint32_t heights;        /* a gpuimg_heights */
    uint32_t reserved;
};

/*
 * Describes what a `crs` or `proj` operation takes and gives, so that a program can check its
 * columns against that. It loads PROJ, and needs no daemon. Fails with GPUIMG_ERR_INVALID for other
 * operations, and as a plan would if PROJ cannot read the operation's strings.
 */
int gpuimg_operation_coordinates(const struct gpuimg_operation *operation,
                                 struct gpuimg_coordinates *coordinates);

#ifdef __cplusplus
}
#endif

#endif
