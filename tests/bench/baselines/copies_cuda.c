/* Timing, and the ceilings that plain copies set. */
#include "tests/bench/baselines/baselines.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "client/lib/api.h"
#include "client/lib/memory.h"
#include "kernels/stage.h"
#include "proto/clock.h"
#include "proto/message.h"

#define MIN_SAMPLES 3
#define MAX_SAMPLES 2001
#define SAMPLING_NS (60 * NS_PER_MS)

/* Short work is timed in bursts of about this length, so that the events' own cost drops out. */
#define BURST_SECONDS 1e-3
#define MAX_BURST 50

/* The link is timed over this many bytes each way, cycling through as much memory as clients do. */
#define LINK_RUN_BYTES (INT64_C(3) << 30)
#define LINK_MAX_COPIES 4000
#define LINK_CYCLE_BYTES (INT64_C(48) << 20)
#define LINK_RUNS 3

double checked(double seconds)
{
    cudaDeviceSynchronize();
    const cudaError_t result = cudaGetLastError();
    if (result == cudaSuccess)
        return seconds;
    return api_fail(GPUIMG_ERR_DEVICE, "%s", cudaGetErrorString(result));
}

void *pinned_create(uint64_t bytes)
{
    int fd;
    void *memory = NULL;
    if (!memory_create("baseline", bytes, &fd) && !memory_map(fd, bytes, &memory)) {
        cudaHostRegister(memory, bytes, cudaHostRegisterDefault);
        for (uint64_t i = 0; i < bytes / sizeof i; i++)
            ((uint64_t *)memory)[i] = (i + 1) * UINT64_C(0x9e3779b97f4a7c15);
    }
    close_fd(&fd);
    return memory;
}

void pinned_destroy(void *memory, uint64_t bytes)
{
    cudaHostUnregister(memory);
    munmap(memory, bytes);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *samples, int count)
{
    qsort(samples, count, sizeof *samples, compare);
    return samples[count / 2];
}

double time_median(void (*work)(void *context, cudaStream_t stream), void *context, int on_host)
{
    cudaStream_t stream;
    cudaEvent_t start, stop;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    double samples[MAX_SAMPLES], seconds = 0;
    int count = -1; /* the first is a warm-up */
    for (uint64_t end = 0; count < MIN_SAMPLES || (count < MAX_SAMPLES && clock_now() < end);
         count++) {
        const int burst =
            on_host || count < 0
                ? 1
                : (int)min64(1 + (int64_t)(BURST_SECONDS / (seconds + 1e-9)), MAX_BURST);
        const uint64_t began = clock_now();
        if (!on_host)
            cudaEventRecord(start, stream);
        for (int i = 0; i < burst; i++)
            work(context, stream);
        if (!on_host)
            cudaEventRecord(stop, stream);
        cudaStreamSynchronize(stream);
        float ms = (float)(clock_now() - began) / NS_PER_MS;
        if (!on_host)
            cudaEventElapsedTime(&ms, start, stop);
        seconds = ms / 1e3 / burst;
        if (count < 0)
            end = clock_now() + SAMPLING_NS;
        else
            samples[count] = seconds;
    }
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
    cudaStreamDestroy(stream);
    return checked(median(samples, count));
}

double time_paced(void (*work)(void *context, cudaStream_t stream), void *context,
                  const struct pace *pace)
{
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    work(context, stream); /* the first launch loads the kernel */
    cudaStreamSynchronize(stream);
    double samples[MAX_SAMPLES];
    int count = 0;
    const uint64_t start = clock_now();
    for (int frame = 0; frame < pace->frames && count < MAX_SAMPLES; frame++) {
        const uint64_t due = start + (uint64_t)(pace->due[frame] * NS_PER_S);
        const struct timespec until = clock_timespec(due);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        const uint64_t began = clock_now();
        work(context, stream);
        cudaStreamSynchronize(stream);
        if (frame >= pace->unmeasured)
            samples[count++] = (double)(clock_now() - began) / NS_PER_S;
    }
    cudaStreamDestroy(stream);
    if (!count)
        return api_fail(GPUIMG_ERR_INVALID, "the pace has no frame to measure");
    return checked(median(samples, count));
}

struct device_copy {
    void *to, *from;
    uint64_t bytes;
};

static void copy_on_device(void *context, cudaStream_t stream)
{
    const struct device_copy *copy = context;
    cudaMemcpyAsync(copy->to, copy->from, copy->bytes, cudaMemcpyDeviceToDevice, stream);
}

double baseline_device_copy(uint64_t bytes)
{
    struct device_copy copy = {.bytes = bytes};
    cudaMalloc(&copy.to, bytes);
    cudaMalloc(&copy.from, bytes);
    void *noise = pinned_create(bytes);
    cudaMemcpy(copy.from, noise, bytes, cudaMemcpyHostToDevice);
    pinned_destroy(noise, bytes);
    const double seconds = time_median(copy_on_device, &copy, 0);
    cudaFree(copy.to);
    cudaFree(copy.from);
    return seconds;
}

/* One direction of the link. */
struct lane {
    uint64_t bytes;
    int64_t places;
    uint8_t *host;
    void *device;
    cudaStream_t stream;
};

static double time_link(const struct lane *up, const struct lane *down, int64_t copies)
{
    const uint64_t began = clock_now();
    for (int64_t i = 0; i < copies; i++) {
        if (up->bytes)
            cudaMemcpyAsync(up->device, up->host + i % up->places * up->bytes, up->bytes,
                            cudaMemcpyHostToDevice, up->stream);
        if (down->bytes)
            cudaMemcpyAsync(down->host + i % down->places * down->bytes, down->device, down->bytes,
                            cudaMemcpyDeviceToHost, down->stream);
    }
    cudaDeviceSynchronize();
    return (double)(clock_now() - began) / NS_PER_S / (double)copies;
}

double baseline_link(uint64_t up, uint64_t down)
{
    const int64_t larger = max64(max64(up, down), 1);
    struct lane lanes[2] = {{.bytes = up}, {.bytes = down}};
    for (struct lane *lane = lanes; lane < lanes + 2; lane++) {
        lane->places = ceil_div(LINK_CYCLE_BYTES, larger);
        lane->host = pinned_create(lane->places * lane->bytes + 1);
        cudaMalloc(&lane->device, lane->bytes + 1);
        cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking);
    }
    const int64_t copies = min64(ceil_div(LINK_RUN_BYTES, larger), LINK_MAX_COPIES);
    double samples[LINK_RUNS];
    time_link(&lanes[0], &lanes[1], lanes[0].places);
    for (int i = 0; i < LINK_RUNS; i++)
        samples[i] = time_link(&lanes[0], &lanes[1], copies);
    for (struct lane *lane = lanes; lane < lanes + 2; lane++) {
        pinned_destroy(lane->host, lane->places * lane->bytes + 1);
        cudaFree(lane->device);
        cudaStreamDestroy(lane->stream);
    }
    return checked(median(samples, LINK_RUNS));
}
