/* Checks the rows of a table of weights, and sorts them into the frame's patches. */
#include "kernels/integrate/terms.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/ops/integrate.h"

#define ROWS_BETWEEN_CHECKS 65536 /* of whether the client is still there */
#define F32_EXACT_BELOW 0x1p24    /* 2^24 itself may be 2^24 + 1, rounded */
#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

enum { COLUMN_BIN, COLUMN_PIXEL, COLUMN_WEIGHT, COLUMNS };

struct reading {
    struct builder *builder;
    const struct table *table;
    struct shape frame;
    int64_t rows;
    uint32_t given_bins;
    struct sorted_terms *terms;
};

static double entry(const struct reading *reading, int64_t row, int column)
{
    return sample_load(reading->table->shape.type, reading->table->data, row * COLUMNS + column);
}

/* A last axis of 3 may arrive as channels. */
static int count_rows(struct reading *reading)
{
    const struct table *table = reading->table;
    const struct shape shape = table->shape;
    const int64_t columns = shape.channels > 1 ? shape.channels : shape.width;
    if (columns != COLUMNS)
        return builder_refuse(reading->builder,
                              "table @%s has %" PRId64 " column(s), but must have 3: a row of bin, "
                              "pixel, weight for each term%s",
                              table->name, columns,
                              shape.height == COLUMNS ? "; it has 3 rows, so transpose it" : "");
    reading->rows = table_samples(table) / COLUMNS;
    if (reading->rows > MAX_TERMS)
        return fail(builder_error(reading->builder), GPUIMG_ERR_LIMIT,
                    "table @%s has %" PRId64 " rows, but the limit is %d; share the bins among "
                    "several plans",
                    table->name, reading->rows, MAX_TERMS);
    return GPUIMG_OK;
}

static bool is_index(double value, double count)
{
    return value >= 0 && value < count && value == (double)(int64_t)value;
}

#define refuse_row(reading, row, text, ...)                                                        \
    builder_refuse((reading)->builder, "row %" PRId64 " of @%s, counted from 0, has " text, (row), \
                   (reading)->table->name, __VA_ARGS__)

static int check_row(const struct reading *reading, int64_t row, double bin, double pixel,
                     double weight)
{
    const struct shape frame = reading->frame;
    const int64_t pixels = frame.width * frame.height;
    if (!is_index(bin, INTEGRATE_MAX_BINS))
        return refuse_row(reading, row,
                          "bin %.15g, but bins are whole numbers from 0 to %d; the columns are "
                          "bin, pixel, weight",
                          bin, INTEGRATE_MAX_BINS - 1);
    if (reading->given_bins && bin >= reading->given_bins)
        return refuse_row(reading, row,
                          "bin %.15g, but bins=%" PRIu32 " numbers them from 0 to %" PRIu32, bin,
                          reading->given_bins, reading->given_bins - 1);
    if (!is_index(pixel, (double)pixels))
        return refuse_row(reading, row,
                          "pixel %.15g, but those of the %" PRId64 "x%" PRId64
                          " frames are whole numbers from 0 to %" PRId64 ": y * width + x",
                          pixel, frame.width, frame.height, pixels - 1);
    if (reading->table->shape.type == GPUIMG_F32 && pixel >= F32_EXACT_BELOW)
        return refuse_row(reading, row,
                          "pixel %.15g, but the table is f32, which rounds numbers that large; "
                          "make it in f64 from the start",
                          pixel);
    if (!isfinite(weight))
        return refuse_row(reading, row, "weight %g, but weights must be finite", weight);
    return GPUIMG_OK;
}

/* Patches are nearly square, so that few rings cross each. Thin frames get thin ones. */
static void choose_patches(struct sorted_terms *terms, struct shape frame)
{
    int bits = 0;
    while (1 << bits < min64(frame.width, PATCH_PIXELS) &&
           (1 << bits < PATCH_WIDTH || PATCH_PIXELS >> (bits + 1) >= frame.height))
        bits++;
    terms->width_bits = bits;
    terms->patches_across = ceil_div(frame.width, 1 << bits);
    terms->patches = terms->patches_across * ceil_div(frame.height, PATCH_PIXELS >> bits);
}

static uint32_t patch_of(const struct reading *reading, uint32_t pixel, uint32_t *cell)
{
    const uint32_t x = pixel % (uint32_t)reading->frame.width;
    const uint32_t y = pixel / (uint32_t)reading->frame.width;
    const int bits = reading->terms->width_bits;
    *cell = cell_of((y << bits) % PATCH_PIXELS + x % (1U << bits));
    return (uint32_t)(((uint64_t)y << bits) / PATCH_PIXELS) * reading->terms->patches_across +
           (x >> bits);
}

/* Checks every row, and leaves the end of each patch's terms in its entry of `patch_starts`. */
static int survey_rows(const struct reading *reading)
{
    struct sorted_terms *terms = reading->terms;
    bool all_ones = true, all_f32 = true;
    for (int64_t row = 0; row < reading->rows; row++) {
        const double bin = entry(reading, row, COLUMN_BIN);
        const double pixel = entry(reading, row, COLUMN_PIXEL);
        const double weight = entry(reading, row, COLUMN_WEIGHT);
        if (check_row(reading, row, bin, pixel, weight) ||
            (row % ROWS_BETWEEN_CHECKS == 0 && check_wanted(reading->builder)))
            return builder_error(reading->builder)->code;
        uint32_t cell;
        terms->patch_starts[patch_of(reading, (uint32_t)pixel, &cell)]++;
        terms->bins = max64(terms->bins, (int64_t)bin + 1);
        all_ones &= weight == 1;
        all_f32 &= weight == (float)weight;
    }
    for (uint32_t patch = 0; patch < terms->patches; patch++)
        terms->patch_starts[patch + 1] += terms->patch_starts[patch];
    terms->weight_form = all_ones ? WEIGHTS_ONES : all_f32 ? WEIGHTS_F32 : WEIGHTS_F64;
    return GPUIMG_OK;
}

/* Fills each patch from its end, which turns the ends into starts. The table is sealed. */
static int deal_rows(const struct reading *reading)
{
    struct sorted_terms *terms = reading->terms;
    for (int64_t row = reading->rows - 1; row >= 0; row--) {
        if (row % ROWS_BETWEEN_CHECKS == 0 && check_wanted(reading->builder))
            return builder_error(reading->builder)->code;
        struct term term = {.bin = (uint32_t)entry(reading, row, COLUMN_BIN),
                            .weight = entry(reading, row, COLUMN_WEIGHT)};
        const uint32_t pixel = (uint32_t)entry(reading, row, COLUMN_PIXEL);
        const uint32_t patch = patch_of(reading, pixel, &term.cell);
        terms->all[--terms->patch_starts[patch]] = term;
    }
    return GPUIMG_OK;
}

static uint64_t key_of(const struct term *term)
{
    return (uint64_t)term->bin << 32 | term->cell;
}

static void sort_by_digit(const struct term *from, struct term *to, uint32_t count, int shift)
{
    uint32_t starts[DIGITS + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        starts[(key_of(&from[i]) >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++)
        starts[digit + 1] += starts[digit];
    for (uint32_t i = 0; i < count; i++)
        to[starts[(key_of(&from[i]) >> shift) % DIGITS]++] = from[i];
}

/* A radix sort: unlike qsort it is stable, and it is several times quicker. */
static int sort_patch(struct builder *builder, struct term *terms, uint32_t count)
{
    uint64_t varying = 0;
    bool sorted = true;
    for (uint32_t i = 1; i < count; i++) {
        varying |= key_of(&terms[i]) ^ key_of(&terms[i - 1]);
        sorted &= key_of(&terms[i]) >= key_of(&terms[i - 1]);
    }
    if (sorted)
        return check_wanted(builder);
    struct term *spare = calloc(count, sizeof *spare);
    if (!spare)
        return refuse_for_memory(builder);
    for (int shift = 0; shift < 64 && !builder_is_abandoned(builder); shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        sort_by_digit(terms, spare, count, shift);
        memcpy(terms, spare, count * sizeof *terms);
    }
    free(spare);
    return check_wanted(builder);
}

int terms_read(struct builder *builder, const struct table *table, uint32_t bins,
               struct sorted_terms *terms)
{
    *terms = (struct sorted_terms){.bins = bins};
    struct reading reading = {builder, table, builder_shape(builder), 0, bins, terms};
    int status = count_rows(&reading);
    if (status)
        return status;
    choose_patches(terms, reading.frame);
    terms->patch_starts = calloc(terms->patches + 1, sizeof *terms->patch_starts);
    terms->all = calloc(max64(reading.rows, 1), sizeof *terms->all);
    if (!terms->patch_starts || !terms->all)
        return refuse_for_memory(builder);
    status = survey_rows(&reading);
    if (!status)
        status = deal_rows(&reading);
    const uint32_t *starts = terms->patch_starts;
    for (uint32_t i = 0; i < terms->patches && !status; i++)
        status = sort_patch(builder, terms->all + starts[i], starts[i + 1] - starts[i]);
    return status;
}

void terms_free(struct sorted_terms *terms)
{
    free(terms->all);
    free(terms->patch_starts);
}
