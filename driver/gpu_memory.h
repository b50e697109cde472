/*
 * GPU memory that processes share by descriptor. It lives for as long as a descriptor or a mapping
 * does, whichever process made it. The NVIDIA driver is loaded on first use. Thread-safe.
 */
#ifndef DRIVER_GPU_MEMORY_H
#define DRIVER_GPU_MEMORY_H

#include "proto/device_buffer.h"
#include "proto/error.h"

/* Between a GPU's id and its CUDA ordinal in this process. */
int gpu_identify(int device, struct gpu_id *id, struct error *error);
int gpu_find(const struct gpu_id *id, int *device, struct error *error);

/* The memory holds junk. */
int gpu_memory_create(int device, uint64_t bytes, int *fd, struct error *error);

/* Maps it into the device's primary context, which the CUDA runtime uses. */
int gpu_memory_map(int device, int fd, uint64_t bytes, void **memory, struct error *error);
void gpu_memory_unmap(int device, void *memory, uint64_t bytes);

/* Waits for all of this process's work on the device. */
void gpu_finish(int device);

#endif
