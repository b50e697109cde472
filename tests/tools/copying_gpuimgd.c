/*
 * gpuimgd with a CPU back end that behaves like a GPU, so that the engine takes a GPU's paths on
 * any machine. Frames are copied through the slots, events are polled, and device buffers are
 * shared by the back end. Stages are held to what kernels/stage.h promises a CUDA kernel.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/buffer.h"
#include "kernels/copy/copy.h"
#include "proto/memfd.h"

#define JUNK_BYTE 0xcd

/* The linker's --wrap gives these their names. */
const struct backend *real_open(const struct config *config,
                                struct error *error) __asm__("__real_backend_open");
const struct backend *copying_open(const struct config *config,
                                   struct error *error) __asm__("__wrap_backend_open");

static void require_aligned(const struct stage_kind *kind, const struct view *view)
{
    if (view_is_aligned(view) && view->x0 % TILE_ALIGNMENT == 0)
        return;
    fprintf(stderr, "%s was given rows that a CUDA kernel could not use\n", kind->name);
    abort();
}

/* A kernel may write each row up to the next multiple of ROW_ALIGNMENT, so do that. */
static void spoil_padding(const void *params, const struct stage_io *io)
{
    (void)params;
    const int64_t bytes = view_row_bytes(&io->out);
    for (int64_t y = 0; y < io->out.height; y++)
        memset(view_row(&io->out, 0, y) + bytes, JUNK_BYTE, round_up(bytes, ROW_ALIGNMENT) - bytes);
}

static const char *copying_run(int queue, const struct stage *stage, const struct stage_io *io)
{
    static const struct stage_kind spoiling = {.name = "spoil", .cpu = spoil_padding};
    cpu_backend.run(queue, stage, io);
    if (!stage->reads_unaligned)
        require_aligned(stage->kind, &io->in);
    if (stage->writes_unaligned && (io->keep_padding || !view_is_aligned(&io->out)))
        return NULL;
    require_aligned(stage->kind, &io->out);
    static const struct stage spoil = {.kind = &spoiling};
    return io->last ? cpu_backend.run(queue, &spoil, io) : NULL;
}

/* The engine polls without pause, and the threads that it waits for may need its core. */
static enum event_state copying_query(int event)
{
    const enum event_state state = cpu_backend.query(event);
    if (state == EVENT_PENDING)
        sched_yield();
    return state;
}

static int copying_share(int *fd, uint64_t bytes, void **address, struct gpu_id *id,
                         struct error *error)
{
    (void)id;
    if (*fd < 0)
        *fd = memfd_of_size("gpuimg-device-buffer", bytes);
    if (shared_memory_check(*fd, bytes, F_SEAL_SHRINK, error))
        return error_prefix(error, "a device buffer needs the back end that made it");
    *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    return *address == MAP_FAILED ? fail(error, GPUIMG_ERR_NO_MEMORY, "cannot map device memory")
                                  : GPUIMG_OK;
}

static void copying_unshare(void *address, uint64_t bytes)
{
    munmap(address, bytes);
}

const struct backend *copying_open(const struct config *config, struct error *error)
{
    static struct backend copying;
    const struct backend *real = real_open(config, error);
    if (real != &cpu_backend)
        return real;
    copying = cpu_backend;
    copying.is_host = false;
    copying.notify = NULL;
    copying.run = copying_run;
    copying.query = copying_query;
    copying.share = copying_share;
    copying.unshare = copying_unshare;
    return &copying;
}
