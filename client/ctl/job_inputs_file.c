/* Reads the frames of a job input from any place in its file, and holds only the first of them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/file_name.h"
#include "client/ctl/job_inputs.h"

static void close_file(struct job_input *input)
{
    reader_close(&input->reader);
    if (input->reader.file && input->reader.file != stdin)
        fclose(input->reader.file);
    input->reader = (struct reader){0};
}

static int open_file(struct job_input *input, struct problem *problem)
{
    struct reader *reader = &input->reader;
    struct read_options options = input->options;
    close_file(input);
    FILE *file = reader->file = strcmp(input->path, "-") == 0 ? stdin : file_name_open(input->path);
    if (!file && channel_name_of(input->path))
        return complain(problem, "a job input cannot be a channel; record it to a file first");
    if (!file)
        return complain(problem, "cannot open the file: %s", strerror(errno));
    const off_t start = ftello(file);
    options.source = file_name_decoder(file, input->path, &options, problem);
    if (!options.source || reader_open(reader, options.source, file, &options, problem))
        return -1;
    /* A single picture is already like the frames that the chain gets. */
    if (!reads_sinograms(&options) || (reader->frames == 1 && !reader->stack))
        return 0;
    reader_close(reader);
    fseeko(file, start, SEEK_SET); /* this fails for a pipe, which the decoder refuses */
    return reader_open(reader, &sinogram_decoder, file, &options, problem);
}

static int refuse_change(struct problem *problem)
{
    return complain(problem, "the file changed while it was being read; run the command again");
}

static int open_again(struct job_input *input, struct problem *problem)
{
    int result = open_file(input, problem);
    if (!result && memcmp(&input->reader.layout, &input->layout, sizeof input->layout) != 0)
        result = refuse_change(problem);
    if (result)
        close_file(input);
    return result;
}

/* Reads up to frame `goal`, or to the end. `scratch` has room for a frame. */
static int skip_to(struct reader *reader, uint64_t goal, void *scratch, struct problem *problem)
{
    int64_t got = 1;
    while (got > 0 && reader->done < goal)
        got = reader_read(reader, scratch, 1, problem);
    return got < 0 ? -1 : 0;
}

/* Some formats show their length only once they have been read to the end. */
static int count_frames(struct job_input *input, struct problem *problem)
{
    struct reader *reader = &input->reader;
    input->frames = reader->frames;
    if (reader->file_bytes == LENGTH_UNKNOWN || input->frames != LENGTH_UNKNOWN)
        return 0;
    void *scratch = malloc(input->frame_bytes);
    const int result =
        scratch ? skip_to(reader, LENGTH_UNKNOWN, scratch, problem) : complain_of_memory(problem);
    free(scratch);
    input->frames = reader->done;
    return result;
}

int job_inputs_open(struct job_inputs *inputs, struct chain *chain,
                    const struct read_options *options, struct problem *problem)
{
    for (struct job_input *input = inputs->list; input < inputs->list + inputs->count; input++) {
        input->options = (struct read_options){.job_input = true,
                                               .name = input->path,
                                               .raw = options->raw,
                                               .axes = options->axes,
                                               .decimal = options->decimal,
                                               .count = options->count,
                                               .salvage = options->salvage,
                                               .upright = options->upright,
                                               .stored_colours = options->stored_colours,
                                               .threads = options->threads};
        if (open_file(input, problem))
            return job_input_blame(input, problem);
        input->layout = input->reader.layout;
        input->axes = input->reader.metadata.axes;
        input->frame_bytes = input->reader.frame_bytes;
        if (count_frames(input, problem))
            return job_input_blame(input, problem);
        chain->layouts[chain_table(chain, input->name) - chain->tables] = input->layout;
    }
    return 0;
}

void job_inputs_close(struct job_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        close_file(&inputs->list[i]);
        free(inputs->list[i].first);
    }
}

void job_inputs_copy(struct job_inputs *copy, const struct job_inputs *inputs)
{
    *copy = *inputs;
    for (size_t i = 0; i < copy->count; i++) {
        copy->list[i].reader = (struct reader){0};
        copy->list[i].first = NULL;
    }
}

/* As job_input_read(), but always from the file. */
static int64_t read_file(struct job_input *input, uint64_t first, uint64_t frames,
                         const uint64_t *order, void *data, struct problem *problem)
{
    struct reader *reader = &input->reader;
    if ((!reader->file || (!reader->random_access && reader->done > first)) &&
        open_again(input, problem))
        return -1;
    if (reader->random_access)
        reader_seek(reader, first, order);
    else if (order)
        return complain(problem, "'project' takes a hyperstack's frames in another order, which "
                                 "needs this file as TIFF; copy it to .tif first");
    if (skip_to(reader, first, data, problem))
        return -1;
    const int64_t got = reader_read(reader, data, frames, problem);
    if (got < 0 || (uint64_t)got == frames || reader->done == reader->options.count)
        return got;
    if (reader->file_bytes != LENGTH_UNKNOWN && reader->done != input->frames)
        return refuse_change(problem);
    input->frames = reader->done;
    return got;
}

static int keep_first(struct job_input *input, void *scratch, struct problem *problem)
{
    const int64_t got = read_file(input, 0, 1, NULL, scratch, problem);
    if (got <= 0)
        return got ? -1 : complain(problem, "it has no frame");
    input->first = malloc(input->frame_bytes);
    if (!input->first)
        return complain_of_memory(problem);
    memcpy(input->first, scratch, input->frame_bytes);
    return 0;
}

int64_t job_input_read(struct job_input *input, uint64_t first, uint64_t frames,
                       const uint64_t *order, void *data, struct problem *problem)
{
    const bool starts_at_first = first == 0 && !order;
    if (starts_at_first) {
        if (!input->first && keep_first(input, data, problem))
            return job_input_blame(input, problem);
        data = mempcpy(data, input->first, input->frame_bytes);
        first++;
        frames--;
    }
    const int64_t got =
        frames && first < input->frames ? read_file(input, first, frames, order, data, problem) : 0;
    return got < 0 ? job_input_blame(input, problem) : got + starts_at_first;
}
