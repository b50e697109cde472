/* Records a channel into a folder, as a file for each frame: NAME-000000.EXT and so on. */
#include <inttypes.h>
#include <unistd.h>

#include "client/ctl/parallel.h"
#include "client/ctl/submit/submit.h"

/* The output's own path is NAME.EXT, and its writer is the pattern for each file's. */
struct files {
    const struct output *output;
    const char *data;
};

static void name_file(const struct output *output, uint64_t number, char path[PATH_MAX])
{
    char part[sizeof "-18446744073709551615"];
    snprintf(part, sizeof part, "-%06" PRIu64, number);
    outfile_insert_in_name(output->path, part, path);
}

int numbered_check(const struct output *output, struct problem *problem)
{
    char first[PATH_MAX];
    name_file(output, 0, first);
    if (access(first, F_OK))
        return 0;
    return complain(problem,
                    "%s: the folder has an earlier recording, which would get mixed up with this "
                    "one; choose another folder",
                    first);
}

static int write_file(void *user, unsigned thread, uint64_t index, struct problem *problem)
{
    (void)thread;
    const struct files *files = user;
    struct writer writer = files->output->writer;
    char path[PATH_MAX];
    name_file(files->output, writer.done + index, path);
    writer.frames = 1;
    writer.done = 0;
    writer.stack = false;
    writer.options.threads = 1;
    struct outfile out = {0};
    bool failed = outfile_open(&out, path, writer_seeks(&writer), problem);
    writer.file = out.file;
    failed = failed || writer_begin(&writer, problem);
    const uint64_t stride = writer_stride(&writer);
    failed = failed || writer_write(&writer, files->data + index * stride, 1, problem) ||
             writer_finish(&writer, problem);
    writer_close(&writer);
    failed = failed || outfile_seal(&out, problem) || outfile_commit(&out, problem);
    outfile_close(&out);
    return failed ? blame(problem, path) : 0;
}

int numbered_write(struct output *output, const void *data, uint64_t frames,
                   struct problem *problem)
{
    struct files files = {output, data};
    if (parallel_run(output->writer.options.threads, frames, write_file, &files, problem))
        return -1;
    output->writer.done += frames;
    return 0;
}
