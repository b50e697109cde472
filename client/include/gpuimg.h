/*
 * libgpuimg: submit image jobs to gpuimgd through shared memory.
 *
 * Errors. A call that can fail returns GPUIMG_OK or a negative gpuimg_error, and leaves a sentence
 * for gpuimg_last_error(). The library never prints, exits or handles a signal, and only
 * gpuimg_copy_array() starts threads.
 *
 * Structs. A struct with a `size` field may grow. Zero it and set `size` to its sizeof, as in
 * `struct gpuimg_job job = {.size = sizeof job};`. A field left at zero has its default.
 *
 * Threads. Any thread may make any call at any time, except that nothing may use a handle during
 * or after the call that destroys it.
 *
 * Fork. A child cannot use its parent's clients: calls fail with GPUIMG_ERR_FORKED, and the destroy
 * calls free only the child's copy. Buffers stay mapped and shared. The child may connect itself.
 *
 * Timeouts are in milliseconds: 0 does not wait, and GPUIMG_FOREVER has no limit. A call that needs
 * an answer from the daemon, and takes no timeout, fails with GPUIMG_ERR_TIMEOUT once the daemon
 * has been silent for the client's `timeout_ms`. It then leaves nothing behind. Times are
 * nanoseconds of CLOCK_MONOTONIC.
 */
#ifndef GPUIMG_H
#define GPUIMG_H

#include <stddef.h>
#include <stdint.h>

#include "gpuimg_defs.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GPUIMG_FOREVER (-1)

typedef struct gpuimg_client gpuimg_client;
typedef struct gpuimg_buffer gpuimg_buffer;
typedef struct gpuimg_plan gpuimg_plan;

/* ---- Errors and version ---- */

/* What the calling thread's last failure was, and what to do. Valid until its next failure. */
const char *gpuimg_last_error(void);

/* An error's fixed meaning ("the time ran out") and name ("TIMEOUT"). Never NULL. */
const char *gpuimg_strerror(int error);
const char *gpuimg_error_name(int error);

/* The version of the library that is loaded. */
const char *gpuimg_version(void);

/* The clock of deadlines and completions. */
uint64_t gpuimg_now(void);

/* ---- Clients ---- */

struct gpuimg_options {
    size_t size;
    const char *socket;   /* default: $GPUIMG_SOCKET, else GPUIMG_DEFAULT_SOCKET */
    const char *name;     /* shown to operators; default: the program's name */
    uint32_t depth;       /* most unfinished jobs; default 64 */
    int32_t priority;     /* a gpuimg_priority */
    int32_t timeout_ms;   /* for each answer from the daemon; default 30 s */
    int32_t reconnect_ms; /* how long a dead daemon may take to return; default 10 s; < 0: never */
    int32_t spin_us;      /* polling before a wait sleeps; default 0 to 750, by cores; < 0: none */
    uint32_t reserved;
};

/*
 * Connects; `options` may be NULL. Fails with GPUIMG_ERR_NO_DAEMON if nothing listens. A socket is
 * a path, "@N" for the instance that serves GPU N, or "@any" for the least loaded instance.
 * A relative path keeps its meaning when the program changes folder.
 *
 * If the daemon dies later, calls on the client reconnect, restore its buffers and plans and
 * resubmit its unfinished jobs. After one unbroken outage of `reconnect_ms`, counted from the call
 * that notices it, those jobs complete with GPUIMG_ERR_DISCONNECTED, and so does every later call.
 */
int gpuimg_connect(const struct gpuimg_options *options, gpuimg_client **client);

/*
 * Abandons unfinished jobs, and destroys the client with its buffers and plans. Accepts NULL.
 * Waits until the daemon has stopped using the buffers and counting the client against its limits,
 * for at most 5 s, or `timeout_ms` if that is less.
 */
void gpuimg_disconnect(gpuimg_client *client);

/*
 * Ends the connection but frees nothing, so other threads may be using the client. Their calls, all
 * later ones and the unfinished jobs fail with GPUIMG_ERR_DISCONNECTED. Waits as
 * gpuimg_disconnect() does, or fails with GPUIMG_ERR_TIMEOUT and may be called again.
 */
int gpuimg_hang_up(gpuimg_client *client, int timeout_ms);

/* The daemon's state as JSON. The caller frees `*json` with free(). */
int gpuimg_status(gpuimg_client *client, char **json);

/* ---- Layouts ---- */

/*
 * How one frame lies in memory; channels are interleaved. Strides are in bytes, and multiples of
 * the sample's size. A stride of 0 means no padding: for a packed type, rows then follow each other
 * bit by bit, and each frame starts on a byte.
 *
 * Frames may interleave, as the sinograms in a stack of projections do. The frame stride is then at
 * least a row's bytes, and the same row of all a job's frames lies within one row stride.
 */
struct gpuimg_layout {
    size_t size;
    uint32_t type;     /* a gpuimg_type */
    uint32_t channels; /* default 1 */
    uint64_t width, height;
    uint64_t row_stride, frame_stride;
};

/* Reads "WxH:FORMAT", as in "2336x1200:u8", "640x480:f32x2" or "4096x3000:Mono12p". */
int gpuimg_layout_parse(const char *text, struct gpuimg_layout *layout);

/* The bytes from the first sample of `frames` frames to the last; 0 if the layout is not valid. */
uint64_t gpuimg_layout_bytes(const struct gpuimg_layout *layout, uint64_t frames);

/* A type's name ("u16"), or NULL; and the bytes in a sample, 0 for a packed or unknown type. */
const char *gpuimg_type_name(uint32_t type);
size_t gpuimg_type_size(uint32_t type);

/* ---- Buffers ---- */

/* Makes zeroed shared memory that the device reads and writes directly. Slow: reuse buffers. */
int gpuimg_buffer_create(gpuimg_client *client, uint64_t bytes, gpuimg_buffer **buffer);

/*
 * Uses the first `bytes` (0: all) of a POSIX shm object or memfd that is open for reading and
 * writing. The caller keeps `fd` and may close it. The object must not shrink.
 */
int gpuimg_buffer_import(gpuimg_client *client, int fd, uint64_t bytes, gpuimg_buffer **buffer);

/*
 * Makes zeroed memory on the device, which a job can read or write like any buffer, without using
 * the link. This process needs no CUDA for that. The contents survive a restart of the daemon on
 * the same device.
 */
int gpuimg_buffer_create_device(gpuimg_client *client, uint64_t bytes, gpuimg_buffer **buffer);

#define GPUIMG_HOST (-1)

struct gpuimg_mapping {
    size_t size;
    void *data;
    int32_t device; /* the CUDA device, as this process numbers them, or GPUIMG_HOST */
    uint32_t reserved;
};

/*
 * Gives a buffer's address in this process, which holds until the buffer is destroyed. For a GPU's
 * memory it loads the NVIDIA driver, and the address is one for CUDA calls and kernels. Let their
 * writes finish before a job reads them. Other buffers, and the CPU back end's, are GPUIMG_HOST.
 */
int gpuimg_buffer_map(gpuimg_buffer *buffer, struct gpuimg_mapping *mapping);

/*
 * The buffer's page-aligned memory, which never moves, or NULL on the device and for a channel; and
 * its length.
 */
void *gpuimg_buffer_data(const gpuimg_buffer *buffer);
uint64_t gpuimg_buffer_bytes(const gpuimg_buffer *buffer);

/*
 * Waits for the jobs that use the buffer, then unmaps it. If the daemon is silent for `timeout_ms`,
 * it stops waiting, and the jobs keep the memory until they end. If the buffer was mapped on a GPU,
 * it also waits for this process's own work there. Accepts NULL.
 */
void gpuimg_buffer_destroy(gpuimg_buffer *buffer);

/* ---- Copying to and from buffers ---- */

#define GPUIMG_MAX_COPY_AXES 8
#define GPUIMG_MAX_COPY_THREADS 64

/* Two arrays of one shape in this process's memory. Strides are in bytes, and may be negative. */
struct gpuimg_array_copy {
    size_t size;
    void *to; /* each points at its array's first sample, and need not be aligned */
    const void *from;
    uint32_t sample_bytes; /* 1, 2, 4 or 8 */
    uint32_t axes;         /* how many entries of the shape and the strides are used */
    uint64_t shape[GPUIMG_MAX_COPY_AXES];
    int64_t to_strides[GPUIMG_MAX_COPY_AXES], from_strides[GPUIMG_MAX_COPY_AXES];
    uint32_t threads; /* with the caller; default: half of the cores that it may use, at most 8 */
    uint32_t reserved;
};

/*
 * Copies one array to another that does not overlap it. One core copies more slowly than the link
 * does, so a large array is shared among threads, which then sleep until the next copy, or poll
 * for at most 0.75 ms if recent copies came that close together. They serve one call at a time, and
 * other callers copy alone meanwhile. They run on the caller's cores, take none of the program's
 * signals, and end before a fork.
 */
int gpuimg_copy_array(const struct gpuimg_array_copy *copy);

/* ---- Plans ---- */

/*
 * What a chain calls `@name`: constant data or, with GPUIMG_TABLE_JOB_INPUT, the layout of frames
 * that come with each job. `frames` and `data` are then left at zero.
 */
struct gpuimg_table {
    size_t size;
    const char *name; /* without the @ */
    const struct gpuimg_layout *layout;
    uint64_t frames; /* default 1 */
    const void *data;
    uint64_t flags; /* of gpuimg_table_flag */
};

enum gpuimg_table_flag {
    GPUIMG_TABLE_JOB_INPUT = 1, /* calc and remap take such a one */
};

/*
 * Binds a chain such as "rotate 90" to an input layout, and to an array of tables, which are
 * copied. Fails with GPUIMG_ERR_CHAIN for bad text and GPUIMG_ERR_REFUSED if it does not suit the
 * input.
 */
int gpuimg_plan_create(gpuimg_client *client, const char *chain, const struct gpuimg_layout *input,
                       const struct gpuimg_table *tables, size_t table_count, gpuimg_plan **plan);

/* Waits for the plan's jobs as gpuimg_buffer_destroy() does, then frees it. Accepts NULL. */
void gpuimg_plan_destroy(gpuimg_plan *plan);

/* The number of outputs, one per branch; and the layout of one, which has no padding. */
unsigned gpuimg_plan_outputs(const gpuimg_plan *plan);
int gpuimg_plan_output(const gpuimg_plan *plan, unsigned output, struct gpuimg_layout *layout);

/*
 * How many input frames make one frame of an output; usually 1. 0 means that all of a job's frames
 * make one, as with `project max`.
 */
uint64_t gpuimg_plan_output_group(const gpuimg_plan *plan, unsigned output);

/* What a job's frame count must be a multiple of; 1 unless the chain takes frames in groups. */
uint64_t gpuimg_plan_frame_multiple(const gpuimg_plan *plan);

/* The size of a job's `state_in` and `state_out`; 0 unless some output's group is 0. */
uint64_t gpuimg_plan_state_bytes(const gpuimg_plan *plan);

/*
 * After `decompress` at its start, a chain's input is compressed; and so is the output of a branch
 * that ends with `compress`. The plan's layouts are still those of the plain frames. In the buffer,
 * each frame is a gpuimg_chunk_header and then its compressed bytes. These give the bytes from one
 * header to the next, which each frame needs, or 0 for frames that are not compressed.
 */
uint64_t gpuimg_plan_input_chunk_stride(const gpuimg_plan *plan);
uint64_t gpuimg_plan_output_chunk_stride(const gpuimg_plan *plan, unsigned output);

/* What a job must give for one `$name` of the chain. */
struct gpuimg_value_info {
    size_t size;
    const char *name; /* without the $; the plan owns it */
    uint64_t width;   /* the numbers in a row: 6 for `affine $m`, 9 for `perspective $h`, else 1 */
    uint64_t group;   /* frames that share a row, as for gpuimg_plan_output_group(); usually 1 */
};

/* The number of different `$name`s; and one of them, in the order of the text. */
unsigned gpuimg_plan_values(const gpuimg_plan *plan);
int gpuimg_plan_value(const gpuimg_plan *plan, unsigned index, struct gpuimg_value_info *info);

/* What a job must give for one job input. */
struct gpuimg_input_info {
    size_t size;
    const char *name; /* without the @; the plan owns it */
    uint64_t group;   /* frames that share one of its frames, as for gpuimg_plan_output_group() */
};

/* The number of job inputs that the chain uses; and one of them, in the order of the text. */
unsigned gpuimg_plan_inputs(const gpuimg_plan *plan);
int gpuimg_plan_input(const gpuimg_plan *plan, unsigned index, struct gpuimg_input_info *info);

/* ---- Jobs ---- */

/* The numbers that a chain calls `$name`: one row for all of a job's frames, or a row for each. */
struct gpuimg_value {
    size_t size;
    const char *name; /* without the $ */
    const double *numbers;
    uint64_t count; /* of numbers, in all rows together; default 1 */
};

/* Where data starts. The offset is a multiple of the sample's size. */
struct gpuimg_place {
    gpuimg_buffer *buffer;
    uint64_t offset;
};

/* A job input's frames, in the layout that the plan has for them. */
struct gpuimg_input {
    size_t size;
    const char *name; /* without the @ */
    struct gpuimg_place place;
    uint64_t frames; /* 1, the default, for all of the job's frames; or one for each group */
};

/*
 * Where an output goes. Strides of 0 mean no padding; padding is never written. A compressed output
 * has no row stride, and its frame stride is a multiple of 16 and at least the plan's chunk stride.
 */
struct gpuimg_target {
    gpuimg_buffer *buffer;
    uint64_t offset;
    uint64_t row_stride, frame_stride;
};

/*
 * What a job writes may share no byte with what it reads or with its other outputs, though they may
 * interleave, as the planes of an NCHW batch do. Leave all of it alone until the job completes.
 * Jobs overlap in time, so a job that reads another's result must wait for it, or name it in
 * `after`.
 */
struct gpuimg_job {
    size_t size;
    gpuimg_plan *plan;
    struct gpuimg_place input;
    struct gpuimg_target outputs[GPUIMG_MAX_OUTPUTS];
    uint64_t frames;   /* default 1 */
    uint64_t tag;      /* comes back in the completion */
    uint64_t deadline; /* if set, a job that has not started by then completes as expired */

    /*
     * Optional: combine more frames than fit in memory. A job leaves its running totals in
     * `state_out`. A later job takes them as `state_in`, with the count of frames that they cover,
     * and gives the bits that one job over all the frames would.
     */
    struct gpuimg_place state_in, state_out;
    uint64_t prior_frames;

    /*
     * An array with one entry for each `$name` of the chain. The numbers are copied at once. If
     * `frames` is 1 and a value has N rows, that frame is used N times, and the job has N frames.
     * Numbers that cannot be used, such as a NaN, make the job complete with GPUIMG_ERR_VALUE.
     */
    const struct gpuimg_value *values;
    size_t value_count;
    uint64_t first_frame; /* the number by which a failure calls the job's first frame */

    /*
     * If not 0: the tag of an earlier job, the latest that has it among the client's last
     * GPUIMG_MAX_DEPTH. This job and later ones start only when that one and all before it have
     * completed. If it failed, this one completes with GPUIMG_ERR_DEPENDENCY.
     */
    uint64_t after;

    /*
     * An array with one entry for each job input. They may share bytes with `input` and each other.
     * If `frames` is 1 and one of them has N, that frame is used N times, and the job has N frames.
     */
    const struct gpuimg_input *inputs;
    size_t input_count;
};

struct gpuimg_completion {
    size_t size;
    uint64_t tag;
    int32_t status; /* GPUIMG_OK, or why the job failed; its outputs are then undefined */
    uint32_t reserved;
    uint64_t submitted, started, finished;
    uint64_t failed_frame; /* for GPUIMG_ERR_VALUE and _DATA, counted from `first_frame` */
};

/*
 * Queues a job. With `depth` jobs unfinished it waits for one, and at the timeout fails with
 * GPUIMG_ERR_FULL. It also fails so, at once, while 65,536 completions lie uncollected.
 * A job that was accepted gets exactly one completion; one that was not gets none.
 */
int gpuimg_submit(gpuimg_client *client, const struct gpuimg_job *job, int timeout_ms);

/*
 * Collects the next completion, in submission order. GPUIMG_OK means that there was one: the job's
 * own result is `completion->status`, with its message in gpuimg_last_error(). Otherwise fails with
 * GPUIMG_ERR_TIMEOUT, or at once with GPUIMG_ERR_IDLE if no job is outstanding.
 */
int gpuimg_wait(gpuimg_client *client, struct gpuimg_completion *completion, int timeout_ms);

/*
 * Submits a job, waits for that job and returns its status. `completion` may be NULL. After
 * GPUIMG_ERR_TIMEOUT the job is still outstanding, and gpuimg_wait() gets its completion.
 */
int gpuimg_run(gpuimg_client *client, const struct gpuimg_job *job,
               struct gpuimg_completion *completion, int timeout_ms);

/*
 * Asks the daemon to stop the unfinished jobs with this tag, and returns how many there were.
 * Each still completes, as cancelled unless it was nearly done.
 */
int gpuimg_cancel(gpuimg_client *client, uint64_t tag);

/*
 * Returns a descriptor for poll(), select() or epoll, or a negative error. When it is readable,
 * call gpuimg_wait() with a timeout of 0 until that fails. The client owns it, and it stays the
 * same across reconnections.
 */
int gpuimg_fd(gpuimg_client *client);

/* ---- Letting go without waiting ---- */

/*
 * For finalizers and event loops, in place of the destroy calls and gpuimg_disconnect(). They never
 * wait for the daemon, accept NULL, and may come in any order. A buffer is unmapped at once, and
 * unfinished jobs keep what they use. The daemon hears of it now or, if it is behind, during a
 * later call. The connection ends once the client and all its buffers and plans have been let go.
 */
void gpuimg_buffer_release(gpuimg_buffer *buffer);
void gpuimg_plan_release(gpuimg_plan *plan);
void gpuimg_client_release(gpuimg_client *client);

/* ---- Chains, without a daemon ---- */

/*
 * Checks a chain's text and returns its number of outputs, or a negative error. If the text is
 * good, calls `on_table`, which may be NULL, once for each table's name.
 */
int gpuimg_chain_check(const char *chain, void (*on_table)(const char *name, void *user),
                       void *user);

/* The name of the operation at `index`, or NULL past the last. Families are kept together. */
const char *gpuimg_op_name(size_t index);

enum gpuimg_help {
    GPUIMG_HELP_FAMILY = 0,  /* "Orientation" */
    GPUIMG_HELP_USAGE = 1,   /* "flip h|v" */
    GPUIMG_HELP_SUMMARY = 2, /* one line */
    GPUIMG_HELP_DETAILS = 3, /* a paragraph, a line per argument and an example; not wrapped */
};

/* Describes an operation. The caller frees `*text` with free(). */
int gpuimg_op_help(const char *name, enum gpuimg_help part, char **text);

#ifdef __cplusplus
}
#endif

#endif
