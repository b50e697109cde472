/* The table of `integrate` while a plan is made: first as sorted terms, and then packed. */
#ifndef KERNELS_INTEGRATE_TERMS_H
#define KERNELS_INTEGRATE_TERMS_H

#include "kernels/builder.h"
#include "kernels/integrate/integrate.h"

/* These keep every count within 32 bits, and bound the memory that packing takes. */
#define MAX_TERMS (1 << 27)
#define MAX_PADDED_TERMS (1 << 28)
#define MAX_INTEGRATED_PIXELS UINT32_MAX

struct term {
    uint32_t bin, cell;
    double weight;
};

/* Sorted by patch, then by bin, then by cell. Rows that agree in all three keep their order. */
struct sorted_terms {
    struct term *all;
    uint32_t *patch_starts; /* each patch's first term, and then the end of the last */
    uint32_t patches, patches_across, bins;
    int32_t width_bits;
    enum weight_form weight_form;
};

/* Checks and sorts a table. `bins` is 0 for the highest plus 1. Free the terms even on failure. */
int terms_read(struct builder *builder, const struct table *table, uint32_t bins,
               struct sorted_terms *terms);
void terms_free(struct sorted_terms *terms);

/*
 * Fills in the arrays of `plan`, as constants of the back end, and their counts. Also gives the
 * number of terms with their padding.
 */
int terms_pack(struct builder *builder, const struct sorted_terms *terms, bool with_divisors,
               struct integrate *plan, int64_t *padded_terms);

static inline int refuse_for_memory(struct builder *builder)
{
    return fail(builder_error(builder), GPUIMG_ERR_NO_MEMORY,
                "gpuimgd has no memory to repack the weights");
}

/* Fails if the plan's client has left, so that no later step meets half-made arrays. */
static inline int check_wanted(struct builder *builder)
{
    return builder_is_abandoned(builder) ? builder_refuse(builder, "the client has left")
                                         : GPUIMG_OK;
}

#endif
