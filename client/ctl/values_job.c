/* Picks the rows of each value that belong to a frame or to a job. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/values.h"

int values_bind(struct values *values, const gpuimg_plan *plan, struct problem *problem)
{
    for (unsigned i = 0; i < gpuimg_plan_values(plan); i++) {
        struct gpuimg_value_info info = {.size = sizeof info};
        gpuimg_plan_value(plan, i, &info);
        struct value *value = (struct value *)values_find(values, info.name);
        if (!value)
            continue;
        value->group = info.group;
        if (!value->group && value->rows > 1)
            return complain(problem,
                            "$%s is used after the frames are combined, so it takes one row, but "
                            "%s has %" PRIu64,
                            value->name, value->given + 1, value->rows);
    }
    return 0;
}

uint64_t values_row_bytes(const struct values *values)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < values->count; i++)
        bytes += values->list[i].width * sizeof(double);
    return bytes;
}

static const double *row_of(const struct value *value, uint64_t frame)
{
    const uint64_t row = value->rows == 1 ? 0 : frame / value->group % value->rows;
    return value->numbers + row * value->width;
}

double values_op_number(const struct values *values, uint64_t frame,
                        const struct gpuimg_operation *op, const char *argument)
{
    const struct gpuimg_argument *found = gpuimg_operation_argument(op, argument);
    if (!(found->flags & GPUIMG_ARGUMENT_VARIES))
        return chain_op_number(op, argument);
    /* A matrix stands for the operation's first arguments, in order. */
    const struct value *value = values_find(values, found->text);
    size_t index = 0;
    while (value->width > 1 && gpuimg_operation_argument_at(op, index) != found)
        index++;
    return row_of(value, frame)[index];
}

int job_values_init(struct job_values *room, const struct values *values, uint64_t frames,
                    struct problem *problem)
{
    *room = (struct job_values){.values = values};
    const uint64_t row_bytes = values_row_bytes(values);
    if (row_bytes && !(room->numbers = calloc(frames, row_bytes)))
        return complain_of_memory(problem);
    return 0;
}

void job_values_free(struct job_values *room)
{
    free(room->numbers);
}

void job_values_select(struct job_values *room, uint64_t first, uint64_t frames,
                       const uint64_t *order, struct gpuimg_job *job)
{
    double *next = room->numbers;
    for (size_t i = 0; i < room->values->count; i++) {
        const struct value *value = &room->values->list[i];
        const uint64_t rows = value->rows == 1 ? 1 : frames / value->group;
        room->list[i] = (struct gpuimg_value){.size = sizeof room->list[i],
                                              .name = value->name,
                                              .numbers = next,
                                              .count = rows * value->width};
        for (uint64_t row = 0; row < rows; row++, next += value->width) {
            const uint64_t frame = first + row * value->group;
            memcpy(next, row_of(value, order ? order[frame] : frame), value->width * sizeof *next);
        }
    }
    job->values = room->list;
    job->value_count = room->values->count;
    job->first_frame = first;
}
