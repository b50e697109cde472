/* The checks at start: a driver, a recent enough one, the device, code for it, and memory. */
#include "daemon/backend/device_cuda.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/copy/copy.h"

/* Besides those for kernels: the four fixed queues, the side stream and the default one. */
#define OTHER_STREAMS 6
#define MAX_HARDWARE_QUEUES 32

#define OLDEST_ARCH 75 /* Turing */

#define MAJOR(version) ((version) / 1000)
#define MINOR(version) ((version) % 1000 / 10)

static int check_driver(int device, struct error *error)
{
    int driver = 0, count = 0;
    cudaDriverGetVersion(&driver);
    if (!driver)
        return fail(error, GPUIMG_ERR_DEVICE,
                    "no NVIDIA driver was found (libcuda.so.1); install one, or in a container "
                    "pass --gpus");
    const cudaError_t result = cudaGetDeviceCount(&count);
    if (result == cudaErrorInsufficientDriver || MAJOR(driver) < MAJOR(CUDART_VERSION))
        return fail(error, GPUIMG_ERR_DEVICE,
                    "the NVIDIA driver is too old: it has CUDA %d.%d and this build needs %d; "
                    "upgrade it, or build with an older toolkit",
                    MAJOR(driver), MINOR(driver), MAJOR(CUDART_VERSION));
    if (result != cudaSuccess)
        return fail(error, GPUIMG_ERR_DEVICE,
                    "the NVIDIA driver offers no device (%s); check nvidia-smi, "
                    "CUDA_VISIBLE_DEVICES and the permissions of /dev/nvidia*",
                    cudaGetErrorString(result));
    if (device >= count)
        return fail(error, GPUIMG_ERR_DEVICE, "there is no device %d; choose one from 0 to %d",
                    device, count - 1);
    return GPUIMG_OK;
}

static int check_memory(const struct config *config, const char *name, struct error *error)
{
    const uint64_t needed = config->slots * config->slot_size * SLOT_AREAS;
    size_t available = 0, total = 0;
    cudaMemGetInfo(&available, &total);
    if (needed <= available)
        return GPUIMG_OK;
    return fail(error, GPUIMG_ERR_DEVICE,
                "the %s has too little memory: %s are free and the slots need %s; lower slots or "
                "slot_size",
                name, size_text(available).text, size_text(needed).text);
}

static int explain_missing_code(const struct cudaDeviceProp *gpu, struct error *error)
{
    const int arch = gpu->major * 10 + gpu->minor;
    if (arch < OLDEST_ARCH)
        return fail(error, GPUIMG_ERR_DEVICE,
                    "the %s is too old: it has compute capability %d.%d, and gpuimg is for GPUs "
                    "from Turing (7.5) on; use a newer one, or backend = cpu",
                    gpu->name, gpu->major, gpu->minor);
    return fail(error, GPUIMG_ERR_DEVICE,
                "this build has no code for the %s; build it with CUDA_ARCHS=%d", gpu->name, arch);
}

int cuda_device_open(const struct config *config, char *description, size_t size,
                     struct error *error)
{
    /* Loading a kernel at its first launch would stall every client's jobs. */
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    /* Streams that share a hardware queue wait for each other, but each queue slows the start. */
    char queues[8];
    snprintf(queues, sizeof queues, "%d",
             (int)min64((int64_t)config->streams + OTHER_STREAMS, MAX_HARDWARE_QUEUES));
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", queues, 0);

    const int device = (int)config->device;
    if (check_driver(device, error))
        return error->code;
    struct cudaDeviceProp properties = {0};
    cudaError_t result = cudaGetDeviceProperties(&properties, device);
    if (result == cudaSuccess)
        result = cudaSetDevice(device);
    if (result == cudaSuccess)
        result = (cudaError_t)repack_probe_cuda();
    /* Otherwise a launch would grow the stacks, which waits for every stream and can fail. */
    if (result == cudaSuccess)
        result = cudaDeviceSetLimit(cudaLimitStackSize, KERNEL_STACK_BYTES);

    if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction ||
        result == cudaErrorUnsupportedPtxVersion)
        return explain_missing_code(&properties, error);
    if (result == cudaErrorMemoryAllocation)
        return fail(error, GPUIMG_ERR_DEVICE,
                    "the %s has too little memory free even to start; see nvidia-smi",
                    properties.name);
    if (result != cudaSuccess)
        return fail(error, GPUIMG_ERR_DEVICE, "device %d cannot be opened: %s", device,
                    cudaGetErrorString(result));
    snprintf(description, size, "%s", properties.name);
    return check_memory(config, properties.name, error);
}
