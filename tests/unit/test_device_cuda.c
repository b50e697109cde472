/* The checks at start name what is wrong. A mock of the CUDA runtime plays each broken machine. */
#include <cuda_runtime_api.h>
#include <stdio.h>

#include "tests/unit/checks.h"

#include "daemon/backend/device_cuda.h"
#include "kernels/copy/copy.h"

#define GIB (UINT64_C(1) << 30)

static struct machine {
    int driver, devices;
    cudaError_t listing, probe;
    size_t free_bytes;
    const char *message;
} machine;

static int arch = 86;
static size_t stack_bytes;

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = machine.driver;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = machine.devices;
    return machine.listing;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    *prop = (struct cudaDeviceProp){.major = arch / 10, .minor = arch % 10};
    snprintf(prop->name, sizeof prop->name, "Mock %d", device);
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    return device < machine.devices ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    if (limit == cudaLimitStackSize)
        stack_bytes = value;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    *free = *total = machine.free_bytes;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error ? "the runtime's reason" : "no error";
}

int repack_probe_cuda(void)
{
    return machine.probe;
}

static void each_fault_is_named(void **state)
{
    static const struct machine broken[] = {
        {0, 0, cudaErrorInsufficientDriver, 0, 0, "no NVIDIA driver was found"},
        {11040, 0, cudaErrorInsufficientDriver, 0, 0, "too old: it has CUDA 11.4"},
        {CUDART_VERSION, 0, cudaErrorNoDevice, 0, 0, "offers no device (the runtime's reason)"},
        {CUDART_VERSION, 1, 0, 0, 0, "there is no device 1"},
        {CUDART_VERSION, 2, 0, cudaErrorNoKernelImageForDevice, 0,
         "no code for the Mock 1; build it with CUDA_ARCHS=86"},
        {CUDART_VERSION, 2, 0, cudaErrorMemoryAllocation, 0, "too little memory free even to"},
        {CUDART_VERSION, 2, 0, cudaErrorDevicesUnavailable, 0, "opened: the runtime's reason"},
        {CUDART_VERSION, 2, 0, 0, 5 * GIB, "5 GiB are free and the slots need 6 GiB"},
    };
    const struct config config = {.device = 1, .slots = 2, .slot_size = GIB};
    char name[32];
    struct error error;
    (void)state;
    for (size_t i = 0; i < COUNT(broken); i++) {
        machine = broken[i];
        assert_refused(cuda_device_open(&config, name, sizeof name, &error), &error,
                       GPUIMG_ERR_DEVICE, machine.message);
    }
    machine.free_bytes = 7 * GIB;
    assert_int_equal(cuda_device_open(&config, name, sizeof name, &error), GPUIMG_OK);
    assert_string_equal(name, "Mock 1");
    assert_int_equal(stack_bytes, KERNEL_STACK_BYTES);
}

static void a_gpu_before_turing_is_not_told_to_rebuild(void **state)
{
    static const struct {
        int arch;
        const char *message;
    } gpus[] = {
        {61, "the Mock 0 is too old: it has compute capability 6.1"},
        {70, "the Mock 0 is too old: it has compute capability 7.0"},
        {75, "build it with CUDA_ARCHS=75"},
        {120, "build it with CUDA_ARCHS=120"},
    };
    const struct config config = {0};
    char name[32];
    struct error error;
    (void)state;
    machine = (struct machine){CUDART_VERSION, 1, .probe = cudaErrorNoKernelImageForDevice};
    for (size_t i = 0; i < COUNT(gpus); i++) {
        arch = gpus[i].arch;
        assert_refused(cuda_device_open(&config, name, sizeof name, &error), &error,
                       GPUIMG_ERR_DEVICE, gpus[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_is_named),
        cmocka_unit_test(a_gpu_before_turing_is_not_told_to_rebuild),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
