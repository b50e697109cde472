/* Describes operations from the table that the parser uses. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/lib/api.h"
#include "client/lib/suggest.h"
#include "proto/op.h"

static void print_placeholder(FILE *out, const struct param_spec *param)
{
    if (param->kind == PARAM_CHOICE && !param->max_count) {
        fputs(param->choices, out);
    } else if (param->kind == PARAM_SIZE) {
        fputs("WxH", out);
    } else if (param->kind == PARAM_TABLE) {
        fputs("@TABLE", out);
    } else if (param->positional) {
        for (const char *c = param->name; *c; c++)
            fputc(toupper((unsigned char)*c), out);
    } else {
        fputs(param->kind == PARAM_TEXT ? "TEXT" : "N", out);
        for (uint32_t i = 1; i < param->min_count; i++)
            fputs(",N", out);
    }
    if (param->max_count > param->min_count)
        fputs(",...", out);
}

static void print_usage(FILE *out, const struct op_spec *spec)
{
    fputs(spec->name, out);
    for (unsigned i = 0; i < op_param_count(spec); i++) {
        const struct param_spec *param = &spec->params[i];
        if (param->kind == PARAM_PROGRAM)
            continue;
        fputs(param->required ? " " : " [", out);
        if (!param->positional || param->kind == PARAM_TABLE)
            fprintf(out, "%s=", param->name);
        print_placeholder(out, param);
        fputs(param->required ? "" : "]", out);
    }
}

static void print_default(FILE *out, const struct param_spec *param)
{
    if (!param_has_default(param))
        return;
    size_t length = 0;
    if (param->kind == PARAM_CHOICE) {
        const char *word = param_choice(param, (size_t)param->fallback, &length);
        fprintf(out, " (default %.*s)", (int)length, word);
    } else {
        fprintf(out, " (default %g)", param->fallback);
    }
}

static void print_details(FILE *out, const struct op_spec *spec)
{
    if (spec->details)
        fprintf(out, "%s\n\n", spec->details);
    for (unsigned i = 0; i < op_param_count(spec); i++) {
        const struct param_spec *param = &spec->params[i];
        if (param->kind == PARAM_PROGRAM)
            continue;
        fprintf(out, "  %-8s  %s", param->name, param->help);
        print_default(out, param);
        fputs(param->may_vary ? "; may be a $name" : "", out);
        fputc('\n', out);
    }
    fprintf(out, "%sExample: %s", op_param_count(spec) ? "\n" : "", spec->example);
}

static const char *family_of(const struct op_spec *spec)
{
    const char *family = "";
    for (size_t i = 0; op_spec_at(i, &family) != spec;)
        i++;
    return family;
}

const char *gpuimg_op_name(size_t index)
{
    const struct op_spec *spec = op_spec_at(index, NULL);
    return spec ? spec->name : NULL;
}

int gpuimg_op_help(const char *name, enum gpuimg_help part, char **text)
{
    if (!name || !text)
        return api_null_argument();
    *text = NULL;
    const struct op_spec *spec = op_spec_find_typed(name);
    if (!spec) {
        struct suggestion near = {.typed = name};
        return api_fail(GPUIMG_ERR_CHAIN, "unknown operation \"%.60s\"%s", name,
                        suggest_operation(&near));
    }
    if ((unsigned)part > GPUIMG_HELP_DETAILS)
        return api_fail(GPUIMG_ERR_INVALID, "%d is not a gpuimg_help", (int)part);

    size_t size;
    FILE *out = open_memstream(text, &size);
    if (!out)
        return api_fail_errno("cannot describe the operation");
    if (part == GPUIMG_HELP_USAGE)
        print_usage(out, spec);
    else if (part == GPUIMG_HELP_DETAILS)
        print_details(out, spec);
    else
        fputs(part == GPUIMG_HELP_FAMILY ? family_of(spec) : spec->summary, out);
    if (fclose(out) == 0)
        return GPUIMG_OK;
    free(*text);
    *text = NULL;
    return api_fail(GPUIMG_ERR_NO_MEMORY, "no memory to describe the operation");
}
