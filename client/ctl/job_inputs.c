/* Reads the --input options, and matches them with the chain, the plan and each job. */
#include "client/ctl/job_inputs.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/ctl.h"
#include "client/ctl/file_name.h"

static struct job_input *find(struct job_inputs *inputs, const char *name)
{
    for (size_t i = 0; i < inputs->count; i++) {
        if (strcmp(inputs->list[i].name, name) == 0)
            return &inputs->list[i];
    }
    return NULL;
}

void job_inputs_add(struct job_inputs *inputs, char *argument)
{
    const char *path = ctl_named("--input", argument, '@', "NAME=FILE for an @NAME in the chain");
    if (find(inputs, argument))
        ctl_usage("--input %s is given twice; its file has all of its frames", argument);
    if (inputs->count == GPUIMG_MAX_INPUTS)
        ctl_usage("a chain has at most %d job inputs", GPUIMG_MAX_INPUTS);
    /* NAME=@FILE is taken too, since that is how --value names a file. */
    inputs->list[inputs->count++] =
        (struct job_input){.name = argument, .path = path + (*path == '@')};
}

void job_inputs_declare(const struct job_inputs *inputs, struct chain *chain)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const char *name = inputs->list[i].name;
        const struct gpuimg_table *table = chain_table(chain, name);
        if (!table)
            ctl_usage("--input %s is not used, since the chain has no @%s", name, name);
        chain->tables[table - chain->tables].flags = GPUIMG_TABLE_JOB_INPUT;
    }
}

static bool examine(const char *path, struct stat *status)
{
    return (strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, status) : file_name_stat(path, status)) ==
           0;
}

bool job_input_is_in(const struct job_input *input, const char *path)
{
    struct stat wanted, status;
    return examine(path, &wanted) && examine(input->path, &status) &&
           status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino;
}

const struct job_input *job_inputs_find_file(const struct job_inputs *inputs, const char *path)
{
    for (size_t i = 0; i < inputs->count; i++) {
        if (job_input_is_in(&inputs->list[i], path))
            return &inputs->list[i];
    }
    return NULL;
}

bool job_input_is_pipe(const struct job_input *input)
{
    struct stat status;
    return strcmp(input->path, "-") == 0 ||
           (examine(input->path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

int job_inputs_bind(struct job_inputs *inputs, const gpuimg_plan *plan, struct problem *problem)
{
    for (unsigned i = 0; i < gpuimg_plan_inputs(plan); i++) {
        struct gpuimg_input_info info = {.size = sizeof info};
        gpuimg_plan_input(plan, i, &info);
        struct job_input *input = find(inputs, info.name);
        input->group = info.group;
        if (!input->group && input->frames > 1 && input->frames != LENGTH_UNKNOWN)
            return complain(problem,
                            "@%s is used after the frames are combined, so it takes one frame, but "
                            "%s has %" PRIu64,
                            input->name, input->path, input->frames);
    }
    return 0;
}

bool job_input_is_lone(const struct job_input *input)
{
    return input->frames == 1 || !input->group;
}

uint64_t job_input_share(const struct job_input *input, uint64_t frames)
{
    return job_input_is_lone(input) ? 1 : frames / input->group;
}

struct gpuimg_input job_input_at(const struct job_input *input, gpuimg_buffer *buffer,
                                 uint64_t offset, uint64_t frames)
{
    return (struct gpuimg_input){.size = sizeof(struct gpuimg_input),
                                 .name = input->name,
                                 .place = {buffer, offset},
                                 .frames = job_input_share(input, frames)};
}

int job_input_blame(const struct job_input *input, struct problem *problem)
{
    const struct problem cause = *problem;
    return complain(problem, "--input %s=%s: %s", input->name, input->path, cause.text);
}
