/* Reads the --value options, and matches them with the `$name`s of the chain. */
#include "client/ctl/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/ctl.h"
#include "client/ctl/formats/csv.h"

const struct value *values_find(const struct values *values, const char *name)
{
    for (size_t i = 0; i < values->count; i++) {
        if (strcmp(values->list[i].name, name) == 0)
            return &values->list[i];
    }
    return NULL;
}

void values_add(struct values *values, char *argument)
{
    const char *given = ctl_named("--value", argument, '$', "NAME=NUMBERS or NAME=@FILE");
    if (values_find(values, argument))
        ctl_usage("--value %s is given twice; @FILE gives a row for each frame", argument);
    if (values->count == GPUIMG_MAX_VALUES)
        ctl_usage("a chain has at most %d values", GPUIMG_MAX_VALUES);
    values->list[values->count++] = (struct value){.name = argument, .given = given};
}

void values_check_quoting(const struct values *values, const char *text)
{
    if (values->count && !strchr(text, '$'))
        ctl_usage("--value %s is not used, since the chain '%s' has no $%s; put a chain in single "
                  "quotes, or the shell replaces each $name",
                  values->list[0].name, text, values->list[0].name);
}

void values_check_complete(const struct values *values, const struct chain *chain)
{
    const struct gpuimg_reference *reference;
    for (size_t i = 0; (reference = gpuimg_chain_reference(chain->parsed, i)); i++) {
        const char *name = reference->name;
        if (reference->kind == GPUIMG_REFERENCE_VALUE && !values_find(values, name))
            ctl_usage("the chain has $%s, so give --value %s=%s or --value %s=@FILE", name, name,
                      reference->width == 1 ? "NUMBER" : "NUMBER,NUMBER,...", name);
    }
}

static uint64_t width_of(const struct chain *chain, const char *name)
{
    const struct gpuimg_reference *reference;
    for (size_t i = 0; (reference = gpuimg_chain_reference(chain->parsed, i)); i++) {
        if (reference->kind == GPUIMG_REFERENCE_VALUE && strcmp(reference->name, name) == 0)
            return reference->width;
    }
    ctl_usage("--value %s is not used, since the chain has no $%s", name, name);
}

/* The command line gives exactly one row, so that 12,5 cannot pass for two. */
static int parse_row(struct value *value, struct problem *problem)
{
    value->rows = 1;
    value->numbers = calloc(value->width, sizeof *value->numbers);
    if (!value->numbers)
        return complain_of_memory(problem);
    uint64_t count = 0;
    for (const char *list = value->given; list; count++) {
        struct span entry;
        csv_next_column(&list, &entry);
        const struct csv_number number = csv_number_read(entry);
        if (number.kind != CSV_NUMBER)
            ctl_usage("--value %s: '%.*s' is not a number; put commas between numbers, and @ "
                      "before a file's name",
                      value->name, CSV_SHOWN(entry));
        if (count < value->width)
            value->numbers[count] = number.value;
    }
    if (count != value->width)
        ctl_usage("--value %s takes %" PRIu64 " number%s, not %" PRIu64
                  "; the decimal mark is a point, and @FILE gives a row for each frame",
                  value->name, value->width, value->width == 1 ? "" : "s", count);
    return 0;
}

int values_load(struct values *values, const struct chain *chain, char decimal,
                struct problem *problem)
{
    for (struct value *value = values->list; value < values->list + values->count; value++) {
        value->width = width_of(chain, value->name);
        if (value->given[0] == '@' ? value_read_file(value, value->given + 1, decimal, problem)
                                   : parse_row(value, problem)) {
            const struct problem cause = *problem;
            return complain(problem, "--value %s=%s: %s", value->name, value->given, cause.text);
        }
    }
    return 0;
}

void values_free(struct values *values)
{
    for (size_t i = 0; i < values->count; i++)
        free(values->list[i].numbers);
}
