/* Takes one input from opening it to naming its outputs. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/ctl/ctl.h"
#include "client/ctl/file_name.h"
#include "client/ctl/submit/submit.h"

enum { TURN_RETRY_MS = 20 };

int task_blame_output(const struct output *output, struct problem *problem)
{
    return blame(problem, strcmp(output->path, "-") == 0 ? "standard output" : output->path);
}

static void find_owners(struct task *task)
{
    for (unsigned i = 0; i < task->request->output_count; i++) {
        struct output *output = &task->outputs[i], *owner = task->outputs;
        while (owner < output && !(output->writer.encoder->adds && owner->writer.encoder->adds &&
                                   !outfile_is_stream(output->path) &&
                                   naming_is_same_file(owner->path, output->path)))
            owner++;
        output->owner =
            output->numbered || output->writer.encoder == &channel_encoder ? NULL : owner;
    }
}

/*
 * Takes the turns of all the files that are added to, or of none, so that two commands never wait
 * for each other. Returns the output whose file is busy, or NULL.
 */
static const struct output *take_turns(struct task *task)
{
    for (unsigned i = 0; i < task->request->output_count; i++) {
        struct output *output = &task->outputs[i];
        if (!output->writer.encoder->adds || output->owner != output ||
            outfile_take_turn(&output->out, output->path))
            continue;
        while (i-- > 0)
            original_release(&task->outputs[i].out.original);
        return output;
    }
    return NULL;
}

static void wait_for_turns(struct task *task)
{
    for (const struct output *busy; (busy = take_turns(task));) {
        ctl_note("%s: waiting for another gpuimgctl, which is adding to this file", busy->path);
        /* An uneven pause, since two that try at the same moment both fail. */
        const uint64_t pause = TURN_RETRY_MS * CTL_MILLISECOND;
        nanosleep(&(struct timespec){.tv_nsec = pause + gpuimg_now() % pause}, NULL);
    }
}

static int open_output(struct output *output, struct problem *problem)
{
    struct writer *writer = &output->writer;
    if (!output->owner)
        return 0;
    if (output->owner == output &&
        (outfile_open(&output->out, output->path, writer_seeks(writer), problem) ||
         (writer->encoder->adds && outfile_copy_original(&output->out, problem))))
        return -1;
    writer->file = output->owner->out.file;
    writer->options.replace_data_set = !output->loss;
    if (writer_begin(writer, problem) == 0)
        return 0;
    const struct problem cause = *problem;
    if (output->loss)
        problem_set(problem,
                    "%s (nothing in the input's file is replaced, since that might lose %s)",
                    cause.text, output->loss);
    return -1;
}

int task_open_outputs(struct task *task, struct problem *problem)
{
    struct output *const end = task->outputs + task->request->output_count;
    for (struct output *output = task->outputs; output < end; output++) {
        if (output->numbered && numbered_check(output, problem))
            return -1;
        if (writer_check(&output->writer, problem) == 0)
            continue;
        const struct problem cause = *problem;
        if (task->request->into_folder[output - task->outputs])
            problem_set(problem, "%s (--format sets the format in a directory)", cause.text);
        return task_blame_output(output, problem);
    }
    find_owners(task);
    wait_for_turns(task);
    for (struct output *output = task->outputs; output < end; output++) {
        if (open_output(output, problem))
            return task_blame_output(output, problem);
    }
    return 0;
}

int task_write_output(struct output *output, const void *data, uint64_t frames,
                      struct problem *problem)
{
    if (!output->owner)
        return output->numbered ? numbered_write(output, data, frames, problem) : 0;
    if (writer_write(&output->writer, data, frames, problem))
        return task_blame_output(output, problem);
    return task_flush_output(output, problem);
}

int task_flush_output(struct output *output, struct problem *problem)
{
    const struct outfile *out = &output->owner->out;
    if (!ferror(out->file) && (!out->direct || fflush(out->file) == 0))
        return 0;
    write_failed(problem);
    return task_blame_output(output, problem);
}

int task_finish_file(struct task *task, const struct output *owner, struct problem *problem)
{
    for (unsigned i = 0; i < task->request->output_count; i++) {
        struct output *output = &task->outputs[i];
        if (output->owner != owner)
            continue;
        if (writer_finish(&output->writer, problem))
            return -1;
        writer_close(&output->writer);
    }
    return 0;
}

int task_commit_outputs(struct task *task, struct problem *problem)
{
    struct output *const end = task->outputs + task->request->output_count;
    for (struct output *output = task->outputs; output < end; output++) {
        if (output->owner == output &&
            (task_finish_file(task, output, problem) || outfile_seal(&output->out, problem)))
            return task_blame_output(output, problem);
    }
    for (struct output *output = task->outputs; output < end; output++) {
        if (output->owner == output && outfile_commit(&output->out, problem))
            return task_blame_output(output, problem);
    }
    return 0;
}

/* A list of points streams in pieces, unless a picture format needs it as one frame. */
static bool streams_points(const struct task *task)
{
    for (unsigned i = 0; i < task->request->output_count; i++) {
        const struct encoder *encoder = task->outputs[i].writer.encoder;
        if (!encoder->delimiter && encoder != &npy_encoder && encoder != &raw_encoder)
            return false;
    }
    return task->request->read.points;
}

static int run_opened(struct task *task, const char *input, struct problem *problem)
{
    const struct request *request = task->request;
    struct read_options options = request->read;
    task->decoder = !task->file      ? &channel_decoder
                    : request->stack ? &series_decoder
                                     : file_name_decoder(task->file, input, &options, problem);
    if (!task->decoder)
        return blame(problem, task->name);
    for (unsigned i = 0; i < request->output_count; i++) {
        struct output *output = &task->outputs[i];
        naming_path(request, input, i, output->path);
        output->writer.encoder = naming_encoder(request, output->path, task->decoder);
        output->numbered = request->into_folder[i] && task->decoder == &channel_decoder;
    }
    const struct decoder *decoder = reads_sinograms(&options) ? &sinogram_decoder : task->decoder;
    const bool text = decoder == &csv_decoder;
    if (text && streams_points(task))
        return compression_check(task, NULL, problem) ? -1 : points_run(task, NULL, problem);
    options.points = text ? chain_starts_with_points(&request->chain) : streams_points(task);
    options.source = task->decoder;
    options.name = task->name;
    options.threads = task->session->threads;
    options.stored_colours = colour_stays_as_stored(request, input, task->decoder);

    struct reader reader;
    int result;
    if (reader_open(&reader, decoder, task->file, &options, problem))
        result = blame(problem, task->name);
    else if (options.columns && !text && !reader.rows)
        result = complain(
            problem,
            "%s: --columns needs text, or a 2-D .npy array and a chain of only crs and proj",
            task->name);
    else if (compression_check(task, &reader, problem))
        result = -1;
    else
        result = (reader.rows ? points_run : frames_run)(task, &reader, problem);
    reader_close(&reader);
    return result;
}

static FILE *open_input(const char *input, bool raw)
{
    FILE *file = strcmp(input, "-") == 0 ? stdin : file_name_open(input);
    if (!file || !raw || ftello(file) >= 0)
        return file;
    /* Unbuffered, frames go from the pipe straight to shared memory, and none waits unseen. */
    setvbuf(file, NULL, _IONBF, 0);
    fcntl(fileno(file), F_SETPIPE_SZ, PIPE_BYTES);
    return file;
}

int task_run(const struct request *request, struct session *session, size_t index,
             struct problem *problem)
{
    const char *input = request->inputs[index];
    struct task task = {.request = request,
                        .session = session,
                        .index = index,
                        .name = request->stack            ? "the stack"
                                : strcmp(input, "-") == 0 ? "standard input"
                                                          : input};
    if (!channel_name_of(input) && !(task.file = open_input(input, request->read.raw)))
        return complain(problem, "%s: cannot open: %s", input, strerror(errno));
    const int result = run_opened(&task, input, problem);
    for (unsigned i = 0; i < request->output_count; i++)
        writer_close(&task.outputs[i].writer);
    for (unsigned i = 0; i < request->output_count; i++)
        outfile_close(&task.outputs[i].out);
    if (task.file && task.file != stdin)
        fclose(task.file);
    return result;
}
