/* A chain's text, parsed into the descriptors that the daemon reads. */
#ifndef LIB_CHAIN_H
#define LIB_CHAIN_H

#include "client/lib/compile.h"
#include "client/lib/lexer.h"
#include "proto/blueprint.h"

struct chain {
    struct op_descriptor ops[GPUIMG_MAX_OPS];
    const char *texts[GPUIMG_MAX_OPS][OP_MAX_PARAMS]; /* a PARAM_TEXT, or a $name's name */
    const char *tables[GPUIMG_MAX_TABLES];            /* names, without the @ */
    struct variable_descriptor variables[GPUIMG_MAX_VALUES];
    uint32_t op_count, table_count, variable_count, output_count;
    double *values;
    uint32_t value_count, value_capacity;

    /* Where things are in the text. The span of an argument that was not given starts at 0. */
    struct gpuimg_span op_spans[GPUIMG_MAX_OPS], value_spans[GPUIMG_MAX_OPS][OP_MAX_PARAMS];
    struct gpuimg_reference *references;
    size_t reference_count;

    char words[]; /* what `texts` and the names point into */
};

int chain_parse(const char *text, struct chain **chain, struct error *error);
void chain_destroy(struct chain *chain);

/* An operation as it was typed. It points into `values`, so it holds until that grows. */
struct op_source chain_source(const struct chain *chain, uint32_t index);

/* Fills in each PARAM_PROGRAM argument. This may be slow, so checking a chain leaves it out. */
int chain_compile(struct chain *chain, struct error *error);

/* Reads a word as an argument of the chain's last operation. In chain_args.c. */
int chain_read_argument(struct chain *chain, const struct op_spec *spec, const struct token *word,
                        struct error *error);

int chain_append_value(struct chain *chain, double value, struct error *error);

/* Notes that a word of the last operation, with its first character, names outside data. */
int chain_add_reference(struct chain *chain, uint32_t kind, const struct token *word,
                        struct error *error);

/*
 * In chain_variables.c. The first takes a $name for an argument of the last operation. The second
 * gives those arguments their places in a job's row, once all of the operation's have been read.
 */
int chain_read_variable(struct chain *chain, const struct param_spec *param, int index,
                        const struct token *word, struct error *error);
int chain_place_variables(struct chain *chain, const struct op_spec *spec, struct error *error);

#endif
