/* Keeps a plan's binders and their numbers, and runs them. */
#include "daemon/plan/binding.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct binding {
    struct binding *next;
    const void *stage_params; /* only tells which stage it is for */
    bind_function *bind;
    int first_number;
    alignas(max_align_t) uint8_t context[];
};

int bindings_add(struct bindings *bindings, const void *stage_params, const struct binder *binder,
                 struct error *error)
{
    /* One to spare, since a binder may take no numbers and realloc must not be asked for 0. */
    double *numbers = reallocarray(bindings->numbers, bindings->number_count + binder->count + 1,
                                   sizeof *numbers);
    if (numbers)
        bindings->numbers = numbers;
    struct binding *binding = numbers ? malloc(sizeof *binding + binder->context_size) : NULL;
    if (!binding)
        return fail(error, GPUIMG_ERR_NO_MEMORY, "gpuimgd has no memory for a plan");
    *binding = (struct binding){NULL, stage_params, binder->bind, bindings->number_count};
    memcpy(binding->context, binder->context, binder->context_size);
    for (int i = 0; i < binder->count; i++)
        numbers[bindings->number_count++] = op_real(binder->call, binder->first + i);

    struct binding **end = &bindings->first;
    while (*end)
        end = &(*end)->next;
    *end = binding;
    return GPUIMG_OK;
}

int bindings_apply(const struct bindings *bindings, const void *stage_params, const double *numbers,
                   void *copy, struct error *error)
{
    for (const struct binding *each = bindings->first; each; each = each->next)
        if (each->stage_params == stage_params &&
            each->bind(copy, each->context, numbers + each->first_number, error))
            return error->code;
    return GPUIMG_OK;
}

void bindings_free(struct bindings *bindings)
{
    while (bindings->first) {
        struct binding *binding = bindings->first;
        bindings->first = binding->next;
        free(binding);
    }
    free(bindings->numbers);
}
