/* Decides whether two strided arrays in one buffer share a byte. */
#ifndef PROTO_OVERLAP_H
#define PROTO_OVERLAP_H

#include <stdint.h>

/* An array's bytes. No count is 0, and the array lies within GPUIMG_MAX_BUFFER_BYTES. */
struct strided {
    uint64_t offset;
    uint64_t row_bytes;
    uint64_t rows, row_stride;
    uint64_t frames, frame_stride;
};

enum overlap { OVERLAP_NONE, OVERLAP_FOUND, OVERLAP_UNDECIDED };

/*
 * The answer is exact, unless the search uses up `steps`, which it counts down. A step is some tens
 * of nanoseconds. Slices of one larger array need a few dozen at most, whatever their size.
 */
enum overlap overlap_find(const struct strided *a, const struct strided *b, unsigned *steps);

#endif
