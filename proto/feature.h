/*
 * Features: what a library or a daemon can do beyond the first release.
 *
 * Each side names its own in the hello, so they are settled anew at every reconnection. A library
 * uses only those that the daemon has. A daemon refuses any other bit that a request relies on.
 */
#ifndef PROTO_FEATURE_H
#define PROTO_FEATURE_H

#include "proto/error.h"

/* Name, bit, and what a user calls it. Bits never change. */
#define FEATURE_MAP(X)                                            \
    X(BADPIXELS_BAYER, 0, "badpixels bayer=")                     \
    X(INTERLEAVED_OUTPUTS, 1, "interleaved outputs")              \
    X(VALUES, 2, "values")                                        \
    X(JOB_ORDER, 3, "order between jobs")                         \
    X(INTERLEAVED_FRAMES, 4, "interleaved frames")                \
    X(JOB_INPUTS, 5, "job inputs")                                \
    X(F16, 6, "f16")                                              \
    X(MORE_PACKINGS, 7, "Mono14p, Mono10Packed and MIPI formats") \
    X(NAN, 8, "nan=skip and value=nan")                           \
    X(RESIZE_FIT, 9, "resize fit=")                               \
    X(CHUNKS, 10, "compressed frames")                            \
    X(ANY_PROBE, 11, "beamform elements= and transmit=")          \
    X(CHANNELS, 12, "channels")

#define FEATURE_ENUM(name, bit, text) FEATURE_##name = UINT64_C(1) << (bit),
enum feature { FEATURE_MAP(FEATURE_ENUM) };
#undef FEATURE_ENUM

/* All that this build knows. */
uint64_t features_known(void);

/* Fails with GPUIMG_ERR_REFUSED, and names a feature in `needed` that the daemon does not have. */
int features_check(uint64_t needed, uint64_t daemon_has, struct error *error);

#endif
