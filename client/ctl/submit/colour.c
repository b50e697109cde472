/*
 * Sees to it that pictures, `gray` and `toyuv` get red, green and blue, whatever order or colour
 * space the input has. Arrays keep what is stored, and so does a chain that arranges its `channels`
 * itself.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/ctl/ctl.h"
#include "client/ctl/submit/submit.h"

/* The operations that take red first. */
#define NEEDS_RGB "gray|toyuv"

static bool sees_input_colours(const struct chain *chain, const struct gpuimg_operation *op)
{
    return chain_keeps_colours(chain, op->branch ? op->branch - 1 : 0, op);
}

int colour_prepare(struct request *request, const char *raw, struct problem *problem)
{
    struct chain *chain = &request->chain;
    request->bgr = raw && ctl_raw_is_bgr(raw) && !chain_has(chain, "channels");
    if (!request->bgr || !chain_has(chain, NEEDS_RGB))
        return 0;
    size_t length;
    FILE *text = open_memstream(&request->rewritten, &length);
    if (!text)
        return complain_of_memory(problem);
    const char *rest = chain->text;
    const struct gpuimg_operation *op;
    for (size_t i = 0; (op = gpuimg_chain_operation(chain->parsed, i)); i++) {
        if (!chain_op_is(op, NEEDS_RGB) || !sees_input_colours(chain, op))
            continue;
        const char *start = chain->text + op->span.start;
        fprintf(text, "%.*schannels 2,1,0 ! ", (int)(start - rest), rest);
        rest = start;
    }
    fputs(rest, text);
    if (fclose(text))
        return complain_of_memory(problem);
    chain_free(chain);
    return chain_check(chain, request->rewritten, problem);
}

/* Whether a table or a job input was read as red, green and blue. */
static bool is_colour_picture(const struct request *request, const struct gpuimg_table *table)
{
    if (table->layout->channels < 3)
        return false;
    for (size_t i = 0; i < request->job_inputs->count; i++) {
        const struct job_input *input = &request->job_inputs->list[i];
        if (strcmp(input->name, table->name) == 0)
            return encoder_named(input->reader.decoder->extension)->picture;
    }
    return encoder_named(extension_of(table->name)) != &npy_encoder;
}

void colour_advise_on_tables(const struct request *request)
{
    const struct chain *chain = &request->chain;
    const struct gpuimg_reference *reference;
    for (size_t i = 0; request->bgr && (reference = gpuimg_chain_reference(chain->parsed, i));
         i++) {
        const struct gpuimg_operation *op =
            gpuimg_chain_operation(chain->parsed, reference->operation);
        if (reference->kind == GPUIMG_REFERENCE_TABLE && chain_op_is(op, "flatfield|calc") &&
            sees_input_colours(chain, op) &&
            is_colour_picture(request, chain_table(chain, reference->name)))
            ctl_note("@%s is a picture, in RGB order, but the frames are BGR; make the table "
                     "as .npy, which keeps their order",
                     reference->name);
    }
}

static bool has_blue_first(const struct task *task, unsigned output)
{
    return task->request->bgr && task->outputs[output].writer.layout.channels >= 3 &&
           chain_keeps_colours(&task->request->chain, output, NULL);
}

void colour_advise_on_output(const struct task *task, unsigned output)
{
    const struct chain *chain = &task->request->chain;
    const struct output *written = &task->outputs[output];
    if (written->writer.encoder == &channel_encoder && has_blue_first(task, output))
        ctl_note("%s: the frames are BGR, but subscribers take them as RGB; start the chain with "
                 "'channels 2,1,0'",
                 written->path);
    if (!task->request->bgr ||
        !(colour_needs_swap(task, output) || chain_output_has(chain, output, NEEDS_RGB)))
        return;
    for (const struct gpuimg_operation *op = NULL; (op = chain_next(chain, output, op));) {
        if (chain_op_names_colours(chain, op) && sees_input_colours(chain, op))
            ctl_note("the frames are BGR, so calc's c0 is blue, and its first result is taken as "
                     "blue too; start the chain with 'channels 2,1,0' to work in RGB");
    }
}

bool colour_stays_as_stored(const struct request *request, const char *input,
                            const struct decoder *decoder)
{
    const struct chain *chain = &request->chain;
    bool shown = chain_has(chain, NEEDS_RGB);
    for (unsigned i = 0; i < chain->outputs; i++) {
        char path[PATH_MAX];
        naming_path(request, input, i, path);
        shown |= naming_encoder(request, path, decoder)->picture;
    }
    return !shown || chain_has(chain, "channels");
}

bool colour_needs_swap(const struct task *task, unsigned output)
{
    return task->outputs[output].writer.encoder->picture && has_blue_first(task, output);
}
