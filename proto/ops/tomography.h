/* The arguments of back-projection. */
#ifndef PROTO_OPS_TOMOGRAPHY_H
#define PROTO_OPS_TOMOGRAPHY_H

enum { BACKPROJECT_ANGLES, BACKPROJECT_CENTER, BACKPROJECT_SIZE, BACKPROJECT_FILTER };

enum ramp_window {
    RAMP_PLAIN,
    RAMP_SHEPP_LOGAN,
    RAMP_HANN,
    RAMP_NONE,
    RAMP_COSINE,
    RAMP_HAMMING,
};

/* For a sinogram's width and height, and for a slice's side. */
#define BACKPROJECT_MAX_SIDE 65536

#endif
