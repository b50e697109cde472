/* What the library and the daemon agree on about a device buffer's memory. */
#ifndef PROTO_DEVICE_BUFFER_H
#define PROTO_DEVICE_BUFFER_H

#include <stdint.h>

/* Such memory comes in whole multiples of this. */
#define GPU_MEMORY_GRAIN (UINT64_C(2) << 20)

/* Names a GPU alike in every process. All zeros: no GPU, but the host's memory. */
struct gpu_id {
    uint8_t uuid[16];
};

static inline uint64_t gpu_memory_bytes(uint64_t wanted)
{
    return (wanted + GPU_MEMORY_GRAIN - 1) / GPU_MEMORY_GRAIN * GPU_MEMORY_GRAIN;
}

#endif
