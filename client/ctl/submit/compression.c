/*
 * Decides where frames cross the link as chunks. The request's chain has no `decompress` or
 * `compress`, even if the user typed them. Each input's plan gets those that suit its files.
 */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/ctl.h"
#include "client/ctl/submit/submit.h"

/* The notes on these look at the input's samples. */
#define WATCHED_OPS "crs|proj|visibility"

static const struct gpuimg_operation *last_op(const struct chain *chain, unsigned output)
{
    const struct gpuimg_operation *last = NULL;
    for (const struct gpuimg_operation *op = NULL; (op = chain_next(chain, output, op));)
        last = op;
    return last;
}

/*
 * Blanks out an operation and the "!" on one side of it: 1 is after, and -1 before. If there is
 * none, `copy` takes its place. Everything else stays in its column.
 */
static void blank_out(char *text, struct gpuimg_span span, int side)
{
    memset(text + span.start, ' ', span.length);
    char *at = text + span.start;
    while (*at && strchr(" \t\r\n\v\f", *at) && (side > 0 || at > text))
        at += side;
    if (*at == '!')
        *at = ' ';
    else
        memcpy(text + span.start, (char[]){'c', 'o', 'p', 'y'}, strlen("copy"));
}

int compression_prepare(struct request *request, struct problem *problem)
{
    struct chain *chain = &request->chain;
    if (!chain_has(chain, "compress|decompress"))
        return 0;
    char *text = request->uncompressed = strdup(chain->text);
    if (!text)
        return complain_of_memory(problem);
    const struct gpuimg_operation *first = gpuimg_chain_operation(chain->parsed, 0);
    request->typed_decompress = chain_op_is(first, "decompress") && !first->branch;
    if (request->typed_decompress)
        blank_out(text, first->span, 1);
    for (unsigned i = 0; i < chain->outputs; i++) {
        const struct gpuimg_operation *last = last_op(chain, i);
        request->typed_compress[i] = chain_op_is(last, "compress");
        if (request->typed_compress[i])
            blank_out(text, last->span, -1);
    }
    chain_free(chain);
    if (chain_check(chain, text, problem))
        return -1;
    if (chain_has(chain, "compress|decompress"))
        ctl_usage("decompress can only start a chain, and compress can only end a branch");
    return 0;
}

int compression_check(const struct task *task, const struct reader *reader, struct problem *problem)
{
    const struct request *request = task->request;
    if (request->typed_decompress && !(reader && reader->has_chunks))
        return complain(problem,
                        "%s: decompress takes an HDF5 data set in which each frame is one chunk of "
                        "bitshuffle-LZ4, or a channel of such chunks, which this is not; leave it "
                        "out, since gpuimgctl decodes any input by itself",
                        task->name);
    for (unsigned i = 0; i < request->output_count; i++) {
        const struct encoder *encoder = task->outputs[i].writer.encoder;
        if (!request->typed_compress[i] || encoder->takes_chunks)
            continue;
        problem_set(problem,
                    "a .%s file cannot hold the chunks that compress gives; write it as .h5, or "
                    "leave that out%s",
                    encoder->extension, encoder == &tiff_encoder ? " and give --compress" : "");
        return task_blame_output(&task->outputs[i], problem);
    }
    return 0;
}

static bool compresses(const struct task *task, unsigned output)
{
    return task->request->typed_compress[output] ||
           (task->request->write.compress && task->outputs[output].writer.encoder == &hdf5_encoder);
}

/* Returns the chain's text with the operations that are wanted, or NULL if memory runs out. */
static char *text_for(const struct task *task, bool decompress)
{
    const struct chain *chain = &task->request->chain;
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    fputs(decompress ? "decompress bslz4 ! " : "", stream);
    const char *rest = chain->text;
    for (unsigned i = 0; i < chain->outputs; i++) {
        if (!compresses(task, i))
            continue;
        const struct gpuimg_span span = last_op(chain, i)->span;
        const char *end = chain->text + span.start + span.length;
        fprintf(stream, "%.*s ! compress bslz4", (int)(end - rest), rest);
        rest = end;
    }
    fputs(rest, stream);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}

static int plan_with(const struct task *task, const struct reader *reader, bool decompress,
                     struct problem *problem)
{
    struct chain chain = task->request->chain;
    char *text = text_for(task, decompress);
    chain.text = text;
    const int result = text ? session_plan(task->session, &chain, &reader->layout, problem)
                            : complain_of_memory(problem);
    free(text);
    return result;
}

/* Whether another chain might have been accepted. */
static bool is_refusal(const struct problem *problem)
{
    return problem->error == GPUIMG_ERR_CHAIN || problem->error == GPUIMG_ERR_REFUSED ||
           problem->error == GPUIMG_ERR_LIMIT;
}

int compression_plan(const struct task *task, const struct reader *reader, struct problem *problem)
{
    const struct chain *chain = &task->request->chain;
    /* Chunks may need a larger slot or a newer daemon. The reader can decode them instead. */
    if (reader->has_chunks && !chain_has(chain, WATCHED_OPS)) {
        if (plan_with(task, reader, true, problem) == 0)
            return 0;
        if (!is_refusal(problem))
            return -1;
    }
    if (plan_with(task, reader, false, problem) == 0)
        return 0;
    bool any_compresses = false;
    for (unsigned i = 0; i < chain->outputs; i++)
        any_compresses |= compresses(task, i);
    /* A fault in the user's own text is reported for that text, with its columns. */
    if (!any_compresses || !is_refusal(problem) ||
        session_plan(task->session, chain, &reader->layout, problem))
        return -1;
    return blame(problem, "the result cannot be compressed");
}
