/*
 * A stage: a kernel with its parameters, in a CPU version and a CUDA version. Plans are made of
 * stages. This header is the whole contract between a kernel and the engine, for C and CUDA alike.
 *
 * A stage's input and output may be a client's own memory, which the client can change at any time.
 * The result may then be wrong. But the stage must stay in bounds, must end, and must not let any
 * of the junk in its scratch memory reach the output.
 */
#ifndef KERNELS_STAGE_H
#define KERNELS_STAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/gpuimg_defs.h"

/* Arithmetic that both back ends compile. Neither compiler fuses a * b + c unless told by fma(). */
#ifdef __CUDACC__
#define SHARED_FN static __host__ __device__ __forceinline__
#define LAUNCHER extern "C"
#else
#define SHARED_FN static inline
#define LAUNCHER
#endif

/* For `stage_kind.cuda`, since a build without nvcc has no launchers. */
#ifdef HAVE_CUDA
#define CUDA_LAUNCHER(function) function
#else
#define CUDA_LAUNCHER(function) NULL
#endif

#define WARP_LANES 32
#define ROW_ALIGNMENT 16               /* bytes */
#define TILE_ALIGNMENT 16              /* pixels */
#define MAX_OPERANDS GPUIMG_MAX_INPUTS /* a stage's sources after the first */
#define MAX_PART_FRAMES 65535          /* so frames fit a CUDA grid's y or z */

/* The most stack that a CUDA thread may use. The daemon sets it aside when it starts. */
#define KERNEL_STACK_BYTES 1664

struct shape {
    int32_t type, channels; /* a plain type, as proto/layout.h calls it */
    int64_t width, height;
};

struct rect {
    int64_t x, y, width, height;
};

/*
 * Frames, or the same tile of each. Frames may interleave, and those of an input may all be one,
 * with a stride of 0.
 *
 * A CUDA kernel may rely on `data` and both strides being multiples of ROW_ALIGNMENT, and may read
 * and write each row up to the next such multiple. That padding holds other jobs' leftovers, so no
 * result may depend on it. A CPU version takes any strides and touches no padding.
 */
struct view {
    uint8_t *data; /* the first pixel of the tile */
    int64_t row_stride, frame_stride;
    int64_t width, height; /* of the tile */
    int64_t x0, y0; /* where the tile lies in the frame; x0 is a multiple of TILE_ALIGNMENT */
    int32_t type, channels;
};

/* How a one-touch stage's kernel is launched. 0 leaves the choice to the kernel. */
struct launch_shape {
    int32_t threads;         /* in a block; a multiple of 32 */
    int32_t bytes_in_flight; /* loaded at a time by the whole grid */
};

/* Why a stage could not use its input. The engine then fails the job with GPUIMG_ERR_DATA. */
struct damage {
    uint32_t cause; /* 0 for none; otherwise for the stage's `explain` */
    uint32_t frame; /* the first such one of this run */
};

/* What one run of a stage works on. */
struct stage_io {
    struct view in, out;
    int64_t frames; /* in the input; at most MAX_PART_FRAMES */
    void *scratch;  /* 256-byte aligned; holds junk at pass 0, and lasts until the last pass */
    struct launch_shape shape;
    bool keep_padding; /* `out` is a client's memory, so the bytes after its rows must not change */

    /*
     * A pass before the last may set `*unfinished`, if the data decide how much it has to do. It
     * then runs again, and `repeat` counts how often it has.
     */
    int64_t pass, repeat;
    uint32_t *unfinished;

    /*
     * For a stage that combines all frames, which arrive in order over several runs. Even the last
     * updates `state`, for a later job. It is NULL if this run is the only one, and no job follows.
     */
    void *state;          /* 256-byte aligned; zero at first; a client may have altered it */
    int64_t prior_frames; /* how many frames `state` covers */
    bool last;            /* `out` exists, and this run writes its one frame */

    /*
     * For a stage with `explain`. It is zero at first, and lies in host memory: write it once, and
     * only if a frame is damaged. All of the output must be written even then.
     */
    struct damage *damage;

    /* Further sources, read at the output's own pixels. A side of one pixel is repeated. */
    struct view operands[MAX_OPERANDS];
};

struct builder;
struct generated_code;
struct kernel;
struct stage;

struct stage_kind {
    const char *name;
    void (*cpu)(const void *params, const struct stage_io *io);

    /* Only queues work on `stream`: it never allocates or waits. The caller checks for errors. */
    void (*cuda)(const void *params, const struct stage_io *io, void *stream);

    /*
     * Optional: `cuda` for an array of params, with one for each frame. If it is missing or returns
     * false, `cuda` is called for frame after frame.
     */
    bool (*cuda_each)(const void *params, const struct stage_io *io, void *stream);

    /* In place of `cuda`: see kernels/generated.h. */
    const struct generated_code *generated;

    /* Optional: called once no more operations can join the stage; and when its plan is freed. */
    int (*finish)(struct builder *builder, struct stage *stage);
    void (*release)(void *params);

    /* For a stage that can find its input damaged: the words for a `struct damage`'s cause. */
    const char *(*explain)(int cause);

    /*
     * Optional: the input pixels, inside the frame and at least one, that `out` is made from. It
     * lets large frames run in tiles, whose input may be wider than asked for. It is called for
     * every tile, so it is quick. Without it a stage always gets whole frames.
     */
    struct rect (*footprint)(const void *params, struct rect out);

    /*
     * It reads each input byte about once and writes each output byte once, in long runs. It is
     * then quick enough to work on a client's memory across the link.
     */
    bool one_touch;
};

struct stage {
    const struct stage_kind *kind;
    void *params; /* host memory that the plan owns; constant once the plan is made */
    size_t params_size;
    bool params_for_each;  /* `params` is an array, with one for each frame of this run */
    struct kernel *kernel; /* the compiled `generated` code, on a back end that needs it */
    struct shape in, out;
    bool writes_f16; /* `out` calls its samples u16, and only `planar` may follow */

    /*
     * `out` has chunks of the frames of `in`, and nothing may follow. The stage writes only their
     * used bytes, once and in long runs, so it always works on the client's memory, even across the
     * link.
     */
    bool writes_chunks;

    uint64_t scratch_bytes, scratch_bytes_per_frame; /* per input frame; the two are added */
    int64_t group;        /* input frames per output frame: 1 by default; 0 combines them all */
    uint64_t state_bytes; /* when `group` is 0 */
    int64_t passes;       /* 1 by default; other jobs and cancellation get a turn between passes */
    int64_t batch;        /* if set, the frames per run that make it efficient, memory allowing */
    int64_t block_side;   /* if set, a piece of a square this size takes as long as all of it */

    /*
     * Each CUDA block runs for so long that a short job would wait for room on the device. Its
     * parts go where passes go, even those that need only one.
     */
    bool slow_blocks;

    /*
     * Whether the CUDA version takes that view at any multiple of its sample's size. It can then
     * use a client's array whose rows are not aligned. It reads only aligned vectors that hold some
     * of the view's samples, and obeys `keep_padding`.
     */
    bool reads_unaligned, writes_unaligned;

    /*
     * Work is counted in the nanoseconds that one CPU core would take, and need only be right to a
     * factor of a few. It keeps each run short. Every stage is assumed to read and write its
     * samples; these give what it does beyond that.
     */
    double sample_work;    /* for each output sample */
    double footprint_work; /* for each call of `footprint` */
};

SHARED_FN int sample_bytes(int32_t type)
{
    return type <= GPUIMG_I8 ? 1 : type <= GPUIMG_I16 ? 2 : type <= GPUIMG_F32 ? 4 : 8;
}

SHARED_FN int view_pixel_bytes(const struct view *view)
{
    return sample_bytes(view->type) * view->channels;
}

SHARED_FN int64_t view_row_bytes(const struct view *view)
{
    return view->width * view_pixel_bytes(view);
}

SHARED_FN bool view_is_aligned(const struct view *view)
{
    return ((uintptr_t)view->data | view->row_stride | view->frame_stride) % ROW_ALIGNMENT == 0;
}

/* Whether a kernel that moves only whole, aligned vectors may do this run. */
SHARED_FN bool io_takes_vectors(const struct stage_io *io)
{
    return view_is_aligned(&io->in) && view_is_aligned(&io->out) &&
           !(io->keep_padding && view_row_bytes(&io->out) % ROW_ALIGNMENT);
}

/* Row `y` of the tile. */
SHARED_FN uint8_t *view_row(const struct view *view, int64_t frame, int64_t y)
{
    return view->data + frame * view->frame_stride + y * view->row_stride;
}

/* The part of a run that has `count` frames from `first` on, for a stage whose group is 1. */
SHARED_FN struct stage_io io_of_frames(const struct stage_io *io, int64_t first, int64_t count)
{
    struct stage_io part = *io;
    part.frames = count;
    part.in.data = view_row(&io->in, first, 0);
    part.out.data = view_row(&io->out, first, 0);
    for (int i = 0; i < MAX_OPERANDS && io->operands[i].data; i++)
        part.operands[i].data = view_row(&io->operands[i], first, 0);
    return part;
}

/* For a stage with `params_for_each`. */
static inline const void *stage_params_of(const struct stage *stage, int64_t frame)
{
    return (const uint8_t *)stage->params + frame * stage->params_size;
}

static inline void stage_run_on_cpu(const struct stage *stage, const struct stage_io *io)
{
    if (!stage->params_for_each) {
        stage->kind->cpu(stage->params, io);
        return;
    }
    for (int64_t frame = 0; frame < io->frames; frame++) {
        const struct stage_io one = io_of_frames(io, frame, 1);
        stage->kind->cpu(stage_params_of(stage, frame), &one);
    }
}

SHARED_FN int64_t ceil_div(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

SHARED_FN int64_t round_up(int64_t value, int64_t multiple)
{
    return ceil_div(value, multiple) * multiple;
}

SHARED_FN int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

SHARED_FN int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
