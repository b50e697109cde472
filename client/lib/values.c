/* Matches the values that a caller gives with a plan's variables, and counts their rows. */
#include "client/lib/values.h"

#include <inttypes.h>
#include <string.h>

#include "client/lib/api.h"

static int take_value(const struct gpuimg_value *value, struct given_values *given)
{
    const struct variables *variables = given->variables;
    uint32_t index = 0;
    while (index < variables->count && strcmp(variables->each[index].name, value->name) != 0)
        index++;
    if (index == variables->count)
        return api_fail(GPUIMG_ERR_INVALID,
                        "the job has a value \"%.60s\", but the chain has no $%.60s", value->name,
                        value->name);
    if (given->each[index].numbers)
        return api_fail(GPUIMG_ERR_INVALID, "the job gives $%s twice", value->name);
    const uint64_t count = value->count ? value->count : 1, width = variables->each[index].width;
    if (count % width)
        return api_fail(GPUIMG_ERR_INVALID,
                        "$%s takes rows of %" PRIu64 " numbers, but the job gives %" PRIu64,
                        value->name, width, count);
    if (count > GPUIMG_MAX_VALUE_BYTES / sizeof(double))
        return api_fail(GPUIMG_ERR_LIMIT,
                        "$%s is over the limit of %s for a job's values; split the job",
                        value->name, size_text(GPUIMG_MAX_VALUE_BYTES).text);
    given->each[index].numbers = value->numbers;
    given->each[index].rows = count / width;
    return GPUIMG_OK;
}

static int take_values(const struct gpuimg_job *job, struct given_values *given)
{
    if (job->value_count && !job->values)
        return api_null_argument();
    /* The caller's structs may be of another size than ours. */
    const char *next = (const char *)job->values;
    for (size_t i = 0; i < job->value_count; i++, next += job->values->size) {
        struct gpuimg_value value;
        if (struct_read(&value, sizeof value, next, "gpuimg_value"))
            return last_error()->code;
        if (!value.name || !value.numbers)
            return api_fail(GPUIMG_ERR_INVALID, "value %zu lacks a name or numbers", i);
        if (take_value(&value, given))
            return last_error()->code;
    }
    return GPUIMG_OK;
}

/* For a variable with several rows. The first such may turn one frame into many. */
static int match_frames(const char *name, uint64_t rows, uint64_t group, struct job_entry *entry)
{
    if (!group)
        return api_fail(GPUIMG_ERR_INVALID,
                        "$%s has %" PRIu64 " rows, but it is used after all frames have been "
                        "combined into one; give one row",
                        name, rows);
    if (entry->frames == 1) {
        entry->frames = rows * group;
        entry->flags |= JOB_REPEAT_INPUT;
    }
    entry->value_rows = entry->frames;
    if (rows * group == entry->frames)
        return GPUIMG_OK;
    if (group == 1)
        return api_fail(GPUIMG_ERR_INVALID,
                        "$%s has %" PRIu64 " rows, but the job has %" PRIu64
                        " frames; give one row, or one for each frame",
                        name, rows, entry->frames);
    return api_fail(GPUIMG_ERR_INVALID,
                    "$%s has %" PRIu64 " rows, but the job has %" PRIu64
                    " frames; give one row, or one for each group of %" PRIu64 " frames",
                    name, rows, entry->frames, group);
}

int values_find(const struct variables *variables, const struct gpuimg_job *job,
                struct given_values *given, struct job_entry *entry)
{
    given->variables = variables;
    given->row_width = 0;
    memset(given->each, 0, variables->count * sizeof *given->each);
    if (take_values(job, given))
        return last_error()->code;
    entry->value_rows = variables->count > 0;
    for (uint32_t i = 0; i < variables->count; i++) {
        const char *name = variables->each[i].name;
        const uint64_t rows = given->each[i].rows;
        if (!rows)
            return api_fail(GPUIMG_ERR_INVALID,
                            "the chain uses $%s, but the job has no value of that name", name);
        if (rows > 1 && match_frames(name, rows, variables->groups[i], entry))
            return last_error()->code;
        given->row_width += variables->each[i].width;
    }
    if (entry->value_rows * given->row_width <= GPUIMG_MAX_VALUE_BYTES / sizeof(double))
        return GPUIMG_OK;
    return api_fail(GPUIMG_ERR_LIMIT,
                    "%" PRIu64 " rows of %u numbers are over the limit of %s for a job's values; "
                    "split the job",
                    entry->value_rows, given->row_width, size_text(GPUIMG_MAX_VALUE_BYTES).text);
}
