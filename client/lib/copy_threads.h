/* The process's threads for gpuimg_copy_array(). */
#ifndef LIB_COPY_THREADS_H
#define LIB_COPY_THREADS_H

#include <stdint.h>

typedef void copy_piece_fn(const void *context, uint32_t piece);

/*
 * Calls `copy_piece` once for each piece, on at most `threads` threads (0: the default), the
 * caller's among them. The caller works alone if no thread can start, or another call has them.
 */
void copy_threads_run(unsigned threads, uint32_t pieces, copy_piece_fn *copy_piece,
                      const void *context);

#endif
