/* Delimited text as frames: a file reads as one frame of f64, and each row written is a line. */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/ctl.h"
#include "client/ctl/formats/csv.h"
#include "client/ctl/formats/writer.h"

/* Where the header has one of `names`: at `due` if it does there, or else the first, or -1. */
static int find_column(const struct csv_reader *csv, const char *names, int due)
{
    int found = -1;
    for (int i = (int)csv->dialect.width - 1; i >= 0; i--) {
        if (found != due && csv_is_named(&csv->record, csv->dialect.columns[i], names))
            found = i;
    }
    return found;
}

/*
 * A table with its columns in another order would look valid. So it is read by its header if that
 * names them all, and refused if it names only some, of which one is out of place.
 */
static int order_columns(struct csv_reader *csv, struct problem *problem)
{
    const struct table_columns *wanted = csv->options->table_columns;
    struct csv_dialect *dialect = &csv->dialect;
    if (!wanted || dialect->width < wanted->fewest || dialect->width > TABLE_MAX_COLUMNS)
        return 0;
    uint16_t ordered[TABLE_MAX_COLUMNS];
    bool named = true, moved = false;
    for (int due = 0; due < (int)dialect->width; due++) {
        const int found = find_column(csv, wanted->names[due], due);
        named &= found >= 0;
        moved |= found >= 0 && found != due;
        ordered[due] = dialect->columns[found < 0 ? due : found];
    }
    if (moved && !named)
        return complain(problem,
                        "its header shows other columns than %s; give just those, and "
                        "name them so",
                        wanted->text);
    memcpy(dialect->columns, ordered, dialect->width * sizeof *ordered);
    return 0;
}

/* pandas heads columns that have no names with their numbers, which could also be a row. */
static void note_numbered_columns(const struct csv_reader *csv)
{
    const struct table_columns *wanted = csv->options->table_columns;
    bool numbered = wanted && csv->record.line == 1 && csv->record.count >= wanted->fewest;
    for (size_t i = 0; numbered && i < csv->record.count; i++) {
        const struct span value = csv_value(&csv->record, i);
        numbered = value.length == 1 && (size_t)value.text[0] == '0' + i;
    }
    if (numbered)
        csv_note(csv, &csv->record,
                 " is read as a row; if it only numbers the columns, as pandas does, remove it");
}

static int read_rows(struct reader *reader, struct csv_reader *csv, FILE *memory,
                     struct problem *problem)
{
    csv->name = reader->options.name ? reader->options.name : "CSV";
    if (csv_open(csv, reader->file, &reader->options, problem) || order_columns(csv, problem))
        return -1;
    double row[CSV_MAX_FIELDS];
    size_t height = 0;
    for (enum csv_row kind; (kind = csv_next(csv, row, problem)); height += kind != CSV_ROW_OTHER) {
        if (kind == CSV_FAILED)
            return -1;
        if (kind == CSV_ROW_NUMBERS)
            note_numbered_columns(csv);
        if (kind != CSV_ROW_OTHER && !fwrite(row, csv->dialect.width * sizeof *row, 1, memory))
            return complain_of_memory(problem);
    }
    if (csv->gaps)
        ctl_note("%s: rows of bare delimiters at the end are left out; nan keeps a row", csv->name);
    return height ? reader_set_shape(reader, GPUIMG_F64, csv->dialect.width, height, 1, problem)
                  : complain(problem, "the file has a header but no rows");
}

/* Only the end of the text tells the frame's height, so all of it is read here, into `state`. */
static int open_csv(struct reader *reader, struct problem *problem)
{
    size_t bytes;
    struct csv_reader *csv = calloc(1, sizeof *csv);
    FILE *memory = csv ? open_memstream((char **)&reader->state, &bytes) : NULL;
    const int result = memory ? read_rows(reader, csv, memory, problem) : -1;
    free(csv);
    return !memory || fclose(memory) || !reader->state ? complain_of_memory(problem) : result;
}

static int64_t read_csv(struct reader *reader, void *data, uint64_t frames, struct problem *problem)
{
    (void)frames;
    (void)problem;
    memcpy(data, reader->state, reader->frame_bytes);
    return 1;
}

static int write_csv(struct writer *writer, const void *data, uint64_t frames,
                     struct problem *problem)
{
    const struct gpuimg_layout *layout = &writer->layout;
    const uint64_t width = layout->width * layout->channels;
    const bool single = layout->type == GPUIMG_F32 || layout->type == GPUIMG_F16;
    for (uint64_t i = 0; i < frames * layout->height * width; i++) {
        char text[CSV_NUMBER_CAPACITY];
        csv_number_format(sample_value(data, layout->type, i), single, '.', text);
        if (fputs_unlocked(text, writer->file) == EOF ||
            putc_unlocked((i + 1) % width ? writer->encoder->delimiter : '\n', writer->file) == EOF)
            return write_failed(problem);
    }
    return 0;
}

const struct decoder csv_decoder = {
    .name = "CSV", .extension = "csv", .open = open_csv, .read = read_csv};
const struct encoder csv_encoder = {.extension = "csv", .delimiter = ',', .write = write_csv};
const struct encoder tsv_encoder = {.extension = "tsv", .delimiter = '\t', .write = write_csv};
const struct encoder txt_encoder = {.extension = "txt", .delimiter = ' ', .write = write_csv};
