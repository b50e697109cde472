/*
 * gpuimgd with faults wired in, for the recovery tests. It is linked in front of the product's
 * choice of back end. The width of a stage's output picks the fault, as listed below.
 *
 * With FAULTY_SKIPS_KERNELS in the environment, no stage runs at all. FAULTY_PASS_WORK sets the
 * length of a pass, so that small frames can be cut as long ones are.
 */
#include <stdlib.h>
#include <unistd.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

#include "daemon/backend/backend.h"
#include "daemon/log.h"

#define FAULT_WIDTH 666            /* it writes to an address that does not exist */
#define HANG_WIDTH 667             /* the engine hangs */
#define KERNEL_HANG_WIDTH 668      /* its queue never gets past it, but the engine goes on */
#define REFUSAL_WIDTH 669          /* it cannot be launched, and the device stays usable */
#define PIN_HANG_BYTES (667 << 16) /* a buffer of this size is never page-locked */
#define NOWHERE 4096

/* The linker's --wrap gives these their names. */
const struct backend *real_open(const struct config *config,
                                struct error *error) __asm__("__real_backend_open");
const struct backend *faulty_open(const struct config *config,
                                  struct error *error) __asm__("__wrap_backend_open");

static const struct backend *real;

static void hang(void *unused)
{
    (void)unused;
    log_line(LOG_NOTICE, "hanging");
    for (;;)
        pause();
}

#ifdef HAVE_CUDA
static void hang_cuda(const void *params, const struct stage_io *io, void *stream)
{
    (void)params;
    (void)io;
    cudaLaunchHostFunc(stream, hang, NULL);
}

/* The runtime refuses this as it would a launch that it has no resources for. */
static void refuse_cuda(const void *params, const struct stage_io *io, void *stream)
{
    (void)params;
    (void)io;
    cudaLaunchKernel(NULL, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, stream);
}
#endif

static void hang_cpu(const void *params, const struct stage_io *io)
{
    (void)params;
    (void)io;
    hang(NULL);
}

static const struct stage_kind hanging = {
    .name = "hang", .cpu = hang_cpu, .cuda = CUDA_LAUNCHER(hang_cuda)};
static const struct stage_kind refused = {.name = "refuse", .cuda = CUDA_LAUNCHER(refuse_cuda)};

static const char *faulty_run(int queue, const struct stage *stage, const struct stage_io *io)
{
    struct stage other = *stage;
    struct stage_io changed = *io;
    if (io->out.width == FAULT_WIDTH)
        changed.out.data = (uint8_t *)NOWHERE; /* NOLINT(performance-no-int-to-ptr) */
    if (io->out.width == HANG_WIDTH)
        hang(NULL);
    if (io->out.width == REFUSAL_WIDTH && real->is_host)
        return "it was told to refuse";
    if (io->out.width == REFUSAL_WIDTH)
        other.kind = &refused;
    if (io->out.width == KERNEL_HANG_WIDTH)
        other.kind = &hanging;
    return getenv("FAULTY_SKIPS_KERNELS") ? NULL : real->run(queue, &other, &changed);
}

static int faulty_pin(void *host, uint64_t bytes, void **address, struct error *error)
{
    if (bytes == PIN_HANG_BYTES)
        hang(NULL);
    return real->pin(host, bytes, address, error);
}

const struct backend *faulty_open(const struct config *config, struct error *error)
{
    static struct backend faulty;
    real = real_open(config, error);
    if (!real)
        return NULL;
    faulty = *real;
    faulty.run = faulty_run;
    faulty.pin = faulty_pin;
    const char *pass_work = getenv("FAULTY_PASS_WORK");
    if (pass_work)
        faulty.pass_work = strtod(pass_work, NULL);
    return &faulty;
}
