/* What the parts of `gpuimgctl submit` share: the request, and one input's task. */
#ifndef CTL_SUBMIT_SUBMIT_H
#define CTL_SUBMIT_SUBMIT_H

#include "client/ctl/chain.h"
#include "client/ctl/formats/writer.h"
#include "client/ctl/submit/outfile.h"
#include "client/ctl/submit/pipeline.h"
#include "client/ctl/values.h"

/* The command line. Constant once work has begun. */
struct request {
    struct chain chain;
    struct values values;
    struct job_inputs *job_inputs; /* only the first worker reads and changes these */
    char **inputs;                 /* each may name a data set; see file_name.h */
    size_t input_count;            /* 1 with --stack; `read.series` always has them all */
    bool stack;
    const char *outputs[GPUIMG_MAX_OUTPUTS];
    const char *data_sets[GPUIMG_MAX_OUTPUTS]; /* what followed each output's file, or NULL */
    bool into_folder[GPUIMG_MAX_OUTPUTS];
    unsigned output_count;
    struct read_options read;
    struct write_options write;
    bool bgr;           /* the frames pass through the chain with blue first */
    char *rewritten;    /* the chain's text, if it is not the user's */
    char *uncompressed; /* the user's text without what the next two stand for, or NULL */
    bool typed_decompress, typed_compress[GPUIMG_MAX_OUTPUTS];
    uint64_t per_job;   /* --frames, or 0 */
    const char *format; /* --format, or NULL */

    /* For outputs that are channels. */
    bool is_public;
    uint32_t ring; /* --ring, or 0 */
    double rate;   /* --rate, or 0 */
};

struct output {
    char path[PATH_MAX];
    struct writer writer;
    struct outfile out;     /* unused unless it is its own `owner` */
    struct output *owner;   /* the first of the task's outputs that go into this file, if any */
    gpuimg_buffer *channel; /* in place of a file, between publish_begin() and publish_end() */
    bool numbered;          /* in place of one file, each frame gets its own */
    const char *loss; /* if it adds to the input's file: what replacing the input would lose */
};

/* One input on its way to its outputs. */
struct task {
    const struct request *request;
    struct session *session;
    size_t index;     /* of the input, among the request's */
    const char *name; /* of the input, for messages */
    FILE *file;       /* NULL for a channel */
    const struct decoder *decoder;
    struct output outputs[GPUIMG_MAX_OUTPUTS];
    uint64_t published_at; /* when its last channel was made, or 0 */
};

/* ---- patterns.c ---- */

/* Sets the request's inputs. Call patterns_free() even after a failure. */
int patterns_expand(struct request *request, char *const *names, size_t count,
                    struct problem *problem);
void patterns_free(struct request *request);

/* ---- channel_usage.c ---- */

/* Exits if the request's channels do not suit the rest of it, or options for them lack one. */
void channel_usage_check(const struct request *request);

/* ---- naming.c ---- */

/* Decides which outputs are folders. Exits on wrong usage, two results with one name included. */
void naming_check(struct request *request);

/* Where an input's result goes, and in which format. `decoder` read the input. */
void naming_path(const struct request *request, const char *input, unsigned output,
                 char path[PATH_MAX]);
const struct encoder *naming_encoder(const struct request *request, const char *path,
                                     const struct decoder *decoder);

/* Whether two paths lead to one file, which need not exist yet. */
bool naming_is_same_file(const char *first, const char *second);

/* Refuses an output that would replace a job input. */
int naming_spare_job_inputs(const struct request *request, struct problem *problem);

/* ---- colour.c ---- */

/* Once the chain is checked: sets `bgr` from the text of --raw, and has `gray` and `toyuv` get RGB
 * all the same. */
int colour_prepare(struct request *request, const char *raw, struct problem *problem);

/* Once the tables are loaded. */
void colour_advise_on_tables(const struct request *request);

/* Whether to leave the CMYK, YCbCr or Lab of an input, which `decoder` reads, as it is. */
bool colour_stays_as_stored(const struct request *request, const char *input,
                            const struct decoder *decoder);

/* Once the writers are described. */
void colour_advise_on_output(const struct task *task, unsigned output);

/* Whether an output's frames have blue first, though its format needs red. */
bool colour_needs_swap(const struct task *task, unsigned output);

/* ---- compression.c ---- */

/* Once the chain is checked: takes `decompress` and `compress` out of it, and notes them. */
int compression_prepare(struct request *request, struct problem *problem);

/* Refuses those words if the files do not suit them. `reader` is NULL for a list of points. */
int compression_check(const struct task *task, const struct reader *reader,
                      struct problem *problem);

/* Makes the session's plan, whose chunk strides then say which frames are compressed. */
int compression_plan(const struct task *task, const struct reader *reader, struct problem *problem);

/* ---- publish.c ---- */

/* Stands for the format of an output that is a channel. It writes nothing, since the jobs do. */
extern const struct encoder channel_encoder;

/* Once the writers are described. Call publish_end() even after a failure. */
int publish_begin(struct task *task, struct problem *problem);
void publish_end(struct task *task);

/* ---- numbered.c ---- */

/* Refuses a folder that has such files already. */
int numbered_check(const struct output *output, struct problem *problem);

int numbered_write(struct output *output, const void *data, uint64_t frames,
                   struct problem *problem);

/* ---- workers.c ---- */

/* Connects and runs every input. Prints any errors, and returns an exit status. */
int workers_run(const struct request *request);

/* ---- task.c ---- */

int task_run(const struct request *request, struct session *session, size_t index,
             struct problem *problem);

/* Once each output's writer is described: checks them all, then opens them. */
int task_open_outputs(struct task *task, struct problem *problem);

/* Puts an output's name before a problem, and fails. */
int task_blame_output(const struct output *output, struct problem *problem);

/* Writes frames to an output of any kind. */
int task_write_output(struct output *output, const void *data, uint64_t frames,
                      struct problem *problem);

/* Passes what was written on to any pipe, and notices a failed write. */
int task_flush_output(struct output *output, struct problem *problem);

/* Finishes and closes the writers of all the outputs that go into this one's file. */
int task_finish_file(struct task *task, const struct output *owner, struct problem *problem);

/* Finishes all the outputs, and only then gives them their names. */
int task_commit_outputs(struct task *task, struct problem *problem);

/* ---- frames.c and points.c: the two ways to run a task ---- */

int frames_run(struct task *task, struct reader *reader, struct problem *problem);

/* Streams text, if `reader` is NULL, or else the rows of an array. */
int points_run(struct task *task, struct reader *reader, struct problem *problem);

#endif
