/* Delimited text as frames: a file reads as one frame of f64, and each row written is a line. */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/ctl.h"
#include "client/ctl/formats/csv.h"
#include "client/ctl/formats/writer.h"

/* The columns of the table of `integrate`, in the order that it needs. */
static const char *const term_names[] = {"bin|bins", "pixel|pixels", "weight|weights"};
enum { TERM_COLUMNS = sizeof term_names / sizeof *term_names };

/* A table whose header has just those names is read by them. In any order it would look valid. */
static void order_terms(struct csv_reader *csv)
{
    struct csv_dialect *dialect = &csv->dialect;
    if (!csv->options->table || dialect->width != TERM_COLUMNS)
        return;
    uint16_t ordered[TERM_COLUMNS];
    for (int name = 0; name < TERM_COLUMNS; name++) {
        int i = 0;
        while (i < TERM_COLUMNS &&
               !csv_is_named(&csv->record, dialect->columns[i], term_names[name]))
            i++;
        if (i == TERM_COLUMNS)
            return;
        ordered[name] = dialect->columns[i];
    }
    memcpy(dialect->columns, ordered, sizeof ordered);
}

static int read_rows(struct reader *reader, struct csv_reader *csv, FILE *memory,
                     struct problem *problem)
{
    csv->name = reader->options.name ? reader->options.name : "CSV";
    if (csv_open(csv, reader->file, &reader->options, problem))
        return -1;
    order_terms(csv);
    double row[CSV_MAX_FIELDS];
    size_t height = 0;
    for (enum csv_row kind; (kind = csv_next(csv, row, problem)); height += kind != CSV_ROW_OTHER) {
        if (kind == CSV_FAILED)
            return -1;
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
