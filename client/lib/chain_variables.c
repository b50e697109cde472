/* Reads the $names in a chain, and gives each its place in the row of numbers that a job brings. */
#include <stdio.h>
#include <string.h>

#include "client/lib/chain.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

int chain_read_variable(struct chain *chain, const struct param_spec *param, int index,
                        const struct token *word, struct error *error)
{
    const char *name = word->value + 1;
    if (!param->may_vary)
        return fail(
            error, GPUIMG_ERR_CHAIN,
            "%s cannot be a $name, so write it out; `gpuimgctl ops NAME` shows which arguments can",
            param->name);
    const size_t length = strspn(name, NAME_CHARACTERS);
    if (!length || name[length] || strchr(DIGITS, *name) || length >= VARIABLE_NAME_SIZE)
        return fail(error, GPUIMG_ERR_CHAIN,
                    "after $ comes a name of up to %d letters, digits and _, which does not start "
                    "with a digit",
                    VARIABLE_NAME_SIZE - 1);
    chain->texts[chain->op_count - 1][index] = name;
    chain->ops[chain->op_count - 1].varying |= 1U << index;
    return chain_add_reference(chain, GPUIMG_REFERENCE_VALUE, word, error);
}

/* Finds or adds the variable. Gives the index of its first number in a row. */
static int find_variable(struct chain *chain, const char *name, uint32_t width, uint32_t *first,
                         struct error *error)
{
    struct variable_descriptor *variable = chain->variables;
    const struct variable_descriptor *end = variable + chain->variable_count;
    for (*first = 0; variable < end && strcmp(variable->name, name) != 0; variable++)
        *first += variable->width;
    if (variable < end && variable->width != width)
        return fail(error, GPUIMG_ERR_CHAIN,
                    "$%s stands for %u number%s in one place and for %u in another; use two names",
                    name, variable->width, variable->width == 1 ? "" : "s", width);
    if (variable < end)
        return GPUIMG_OK;
    if (chain->variable_count == GPUIMG_MAX_VALUES)
        return fail(error, GPUIMG_ERR_CHAIN, "a chain is limited to %d different $names",
                    GPUIMG_MAX_VALUES);
    snprintf(variable->name, sizeof variable->name, "%s", name);
    variable->width = width;
    chain->variable_count++;
    return GPUIMG_OK;
}

/* A $name stands for a whole matrix if none of the other entries is given. */
static uint32_t width_at(const struct gpuimg_span *spans, const struct op_spec *spec,
                         unsigned index)
{
    const uint32_t entries = spec->params[index].entries;
    for (uint32_t i = 1; i < entries; i++)
        if (spans[index + i].start)
            return 1;
    return entries ? entries : 1;
}

static int place_reference(struct chain *chain, const struct op_spec *spec,
                           struct gpuimg_reference *reference, struct error *error)
{
    struct op_descriptor *op = &chain->ops[reference->operation];
    struct gpuimg_span *spans = chain->value_spans[reference->operation];
    unsigned index = 0;
    while (spans[index].start != reference->span.start)
        index++;
    const uint32_t width = width_at(spans, spec, index);
    reference->width = width;
    uint32_t first;
    int status = find_variable(chain, reference->name, width, &first, error);
    for (uint32_t i = 0; i < width && !status; i++) {
        spans[index + i] = reference->span;
        chain->texts[reference->operation][index + i] = reference->name;
        op->varying |= 1U << (index + i);
        op->args[index + i].first = chain->value_count;
        op->args[index + i].count = 1;
        status = chain_append_value(chain, first + i, error);
    }
    return status;
}

int chain_place_variables(struct chain *chain, const struct op_spec *spec, struct error *error)
{
    for (size_t i = 0; i < chain->reference_count; i++) {
        struct gpuimg_reference *reference = &chain->references[i];
        if (reference->operation == chain->op_count - 1 &&
            reference->kind == GPUIMG_REFERENCE_VALUE &&
            place_reference(chain, spec, reference, error))
            return error->code;
    }
    return GPUIMG_OK;
}
