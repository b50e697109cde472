/*
 * Searches for a byte that two strided arrays share.
 *
 * Count forwards from the first byte of one array, and backwards from the last byte of the other.
 * They share a byte if the two counts can add up to the distance between those ends. Each count is
 * a sum of index times stride over the array's axes. So the question is whether one sum of five
 * such terms can equal that distance: two for frames, two for rows, and one for bytes in a row.
 */
#include "proto/overlap.h"

#include "proto/divisor.h"

#define MAX_TERMS 5

/* With more indices than this to try, it pays to rule them all out at once first. */
#define FEW_INDICES 2

/* Each term is `stride` times any index from 0 to `last`. The largest stride comes first. */
struct sum {
    unsigned count;
    struct term {
        uint64_t stride, last;
    } terms[MAX_TERMS];
};

static void add_term(struct sum *sum, struct term term)
{
    if (!term.last)
        return;
    unsigned at = sum->count++;
    for (; at && sum->terms[at - 1].stride < term.stride; at--)
        sum->terms[at] = sum->terms[at - 1];
    sum->terms[at] = term;
}

static struct sum without_first(const struct sum *sum, unsigned dropped)
{
    struct sum rest = {0};
    for (unsigned i = dropped; i < sum->count; i++)
        rest.terms[rest.count++] = sum->terms[i];
    return rest;
}

static uint64_t largest_value(const struct sum *sum)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < sum->count; i++)
        value += sum->terms[i].stride * sum->terms[i].last;
    return value;
}

/* Joins the first two terms into one that takes all the values of their sum, and perhaps more. */
static struct sum join_first_two(const struct sum *sum)
{
    const struct term a = sum->terms[0], b = sum->terms[1];
    const uint64_t stride = common_divisor(a.stride, b.stride);
    struct sum joined = without_first(sum, 2);
    add_term(&joined, (struct term){stride, (a.stride * a.last + b.stride * b.last) / stride});
    return joined;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level has one term fewer */
static enum overlap search(const struct sum *sum, uint64_t wanted, unsigned *steps)
{
    if (!sum->count)
        return wanted ? OVERLAP_NONE : OVERLAP_FOUND;
    if (!*steps)
        return OVERLAP_UNDECIDED;
    --*steps;

    /* The indices of the first term that leave an amount which the others could make up. */
    const struct term term = sum->terms[0];
    const struct sum rest = without_first(sum, 1);
    const uint64_t most = largest_value(&rest), fits = wanted / term.stride;
    const uint64_t first = wanted > most ? (wanted - most - 1) / term.stride + 1 : 0;
    const uint64_t last = fits < term.last ? fits : term.last;

    if (last >= first + FEW_INDICES) {
        const struct sum joined = join_first_two(sum);
        const enum overlap answer = search(&joined, wanted, steps);
        if (answer != OVERLAP_FOUND)
            return answer;
    }
    for (uint64_t index = first; index <= last; index++) {
        const enum overlap answer = search(&rest, wanted - index * term.stride, steps);
        if (answer != OVERLAP_NONE)
            return answer;
    }
    return OVERLAP_NONE;
}

enum overlap overlap_find(const struct strided *a, const struct strided *b, unsigned *steps)
{
    const uint64_t last_of_b = b->offset + (b->frames - 1) * b->frame_stride +
                               (b->rows - 1) * b->row_stride + b->row_bytes - 1;
    if (last_of_b < a->offset)
        return OVERLAP_NONE;
    struct sum sum = {0};
    add_term(&sum, (struct term){a->frame_stride, a->frames - 1});
    add_term(&sum, (struct term){b->frame_stride, b->frames - 1});
    add_term(&sum, (struct term){a->row_stride, a->rows - 1});
    add_term(&sum, (struct term){b->row_stride, b->rows - 1});
    add_term(&sum, (struct term){1, a->row_bytes - 1 + b->row_bytes - 1});
    return search(&sum, last_of_b - a->offset, steps);
}
