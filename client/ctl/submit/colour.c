/*
 * Sees to it that pictures and `gray` get red, green and blue, whatever order or colour space the
 * input has. Arrays keep what is stored, and so does a chain that arranges its `channels` itself.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/ctl/ctl.h"
#include "client/ctl/submit/submit.h"

/* Whether `gray` has not yet made one channel of the input's when this operation begins. */
static bool sees_input_colours(const struct chain *chain, const struct gpuimg_operation *op)
{
    const struct gpuimg_operation *earlier = NULL;
    while ((earlier = chain_next(chain, op->branch ? op->branch - 1 : 0, earlier)) != op) {
        if (chain_op_is(earlier, "gray"))
            return false;
    }
    return true;
}

int colour_prepare(struct request *request, const char *raw, struct problem *problem)
{
    struct chain *chain = &request->chain;
    request->bgr = raw && ctl_raw_is_bgr(raw) && !chain_has(chain, "channels");
    if (!request->bgr || !chain_has(chain, "gray"))
        return 0;
    size_t length;
    FILE *text = open_memstream(&request->rewritten, &length);
    if (!text)
        return complain_of_memory(problem);
    const char *rest = chain->text;
    const struct gpuimg_operation *op;
    for (size_t i = 0; (op = gpuimg_chain_operation(chain->parsed, i)); i++) {
        if (!chain_op_is(op, "gray") || !sees_input_colours(chain, op))
            continue;
        const char *gray = chain->text + op->span.start;
        fprintf(text, "%.*schannels 2,1,0 ! ", (int)(gray - rest), rest);
        rest = gray;
    }
    fputs(rest, text);
    if (fclose(text))
        return complain_of_memory(problem);
    chain_free(chain);
    return chain_check(chain, request->rewritten, problem);
}

void colour_advise_on_tables(const struct request *request)
{
    const struct chain *chain = &request->chain;
    const struct gpuimg_operation *op;
    for (size_t i = 0; request->bgr && (op = gpuimg_chain_operation(chain->parsed, i)); i++) {
        if (!chain_op_is(op, "flatfield") || !sees_input_colours(chain, op))
            continue;
        const struct gpuimg_argument *argument;
        for (size_t k = 0; (argument = gpuimg_operation_argument_at(op, k)); k++) {
            const struct gpuimg_table *table =
                argument->kind == GPUIMG_ARGUMENT_TABLE ? chain_table(chain, argument->text) : NULL;
            if (table && table->layout->channels >= 3 &&
                encoder_named(extension_of(table->name)) != &npy_encoder)
                ctl_note("@%s is a picture, in RGB order, but the frames are BGR; make the table "
                         "as .npy, which keeps their order",
                         table->name);
        }
    }
}

bool colour_stays_as_stored(const struct task *task)
{
    const struct chain *chain = &task->request->chain;
    bool shown = chain_has(chain, "gray");
    for (unsigned i = 0; i < chain->outputs; i++)
        shown |= task->outputs[i].writer.encoder->picture;
    return !shown || chain_has(chain, "channels");
}

bool colour_needs_swap(const struct task *task, unsigned output)
{
    const struct writer *writer = &task->outputs[output].writer;
    return task->request->bgr && writer->encoder->picture && writer->layout.channels >= 3 &&
           !chain_output_has(&task->request->chain, output, "gray");
}
