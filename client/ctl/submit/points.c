/*
 * Streams a list of points of any length through `crs` or `proj`, keeping its other columns.
 *
 * The list is cut into frames of a fixed number of rows, and the last is filled up with NaN.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/ctl.h"
#include "client/ctl/submit/advice.h"
#include "client/ctl/submit/carry.h"
#include "client/ctl/submit/progress.h"
#include "client/ctl/submit/tally.h"

#define TOTALS "total|totals|total:|grand total|sum|summe|gesamt|mean|average"

enum {
    FRAME_ROWS = 1024,
    BATCH_FRAMES = 64,
    BATCH_ROWS = FRAME_ROWS * BATCH_FRAMES,
    KEPT_BYTES = 4 * CSV_WINDOW_BYTES,
};

/* What a batch keeps of the input until its results are written. */
struct kept {
    uint64_t points;
    size_t records;
    struct {
        uint32_t end; /* in `rows.text` */
        enum csv_row kind;
    } record[BATCH_ROWS];
    union {
        char text[KEPT_BYTES];
        double
            values[KEPT_BYTES / sizeof(double)]; /* whole rows, if --columns picks from an array */
    } rows;
};

/* Large, but pages that are never touched cost nothing. */
struct points {
    struct task *task;
    struct reader *reader; /* of an array; NULL for text */
    size_t width;
    bool picks; /* the point is only some of an array's columns */
    uint64_t columns[MAX_POINT_WIDTH];
    struct csv_reader csv;
    uint64_t missing;                   /* rows of text without a point */
    struct span fields[CSV_MAX_FIELDS]; /* the draining thread's */
    uint64_t left;                      /* points of text that --count still allows */
    bool noted_total;
    struct tally tally;
    struct kept kept[PIPELINE_BATCHES];
};

/* Returns whether it read anything, or -1. */
static int read_text(struct points *points, struct kept *kept, double *values, uint64_t most,
                     struct problem *problem)
{
    size_t length = 0;
    kept->records = 0;
    while (points->left && kept->records < most && length + CSV_WINDOW_BYTES <= KEPT_BYTES) {
        const enum csv_row kind =
            csv_next(&points->csv, values + kept->points * points->width, problem);
        if (kind == CSV_FAILED)
            return -1;
        if (kind == CSV_END)
            break;
        const struct span whole = points->csv.record.whole;
        if (kind != CSV_ROW_GAP) {
            memcpy(kept->rows.text + length, whole.text, whole.length);
            length += whole.length;
        }
        if (kind == CSV_ROW_NUMBERS && csv_is_one_of(csv_value(&points->csv.record, 0), TOTALS) &&
            !points->noted_total) {
            csv_note(&points->csv, &points->csv.record,
                     " is taken as a point; if it sums up the others, remove it");
            points->noted_total = true;
        }
        kept->record[kept->records].end = length;
        kept->record[kept->records++].kind = kind;
        kept->points += kind != CSV_ROW_OTHER;
        points->left -= kind != CSV_ROW_OTHER;
        points->missing += kind == CSV_ROW_MISSING || kind == CSV_ROW_GAP;
    }
    return kept->records > 0;
}

static int read_array(const struct points *points, struct kept *kept, double *values, uint64_t most,
                      struct problem *problem)
{
    struct reader *reader = points->reader;
    const uint64_t room = KEPT_BYTES / reader->frame_bytes;
    const int64_t got = reader_read(reader, points->picks ? kept->rows.values : values,
                                    room < most ? room : most, problem);
    if (got < 0)
        return -1;
    kept->points = got;
    for (int64_t row = 0; points->picks && row < got; row++) {
        for (size_t axis = 0; axis < points->width; axis++)
            *values++ = kept->rows.values[row * reader->layout.width + points->columns[axis]];
    }
    return got > 0;
}

static int64_t fill(void *user, struct batch *batch, uint64_t least, uint64_t most,
                    struct problem *problem)
{
    (void)least;
    struct points *points = user;
    struct kept *kept = &points->kept[batch->position];
    double *values = batch->input;
    kept->points = 0;
    const int any = points->reader ? read_array(points, kept, values, most * FRAME_ROWS, problem)
                                   : read_text(points, kept, values, most * FRAME_ROWS, problem);
    if (any <= 0)
        return any ? blame(problem, points->task->name) : 0;
    const uint64_t frames = kept->points ? (kept->points - 1) / FRAME_ROWS + 1 : 1;
    for (uint64_t i = kept->points * points->width; i < frames * FRAME_ROWS * points->width; i++)
        values[i] = NAN;
    return frames;
}

/* The input's own, unless the output's extension is another and calls for another. */
static char output_delimiter(const struct points *points, const struct output *output)
{
    const struct csv_dialect *dialect = &points->csv.dialect;
    const struct encoder *encoder = output->writer.encoder;
    if (encoder == &tsv_encoder)
        return '\t';
    const bool named = points->task->request->format || encoder_named(extension_of(output->path));
    const bool same = !named || encoder == encoder_named(extension_of(points->task->name));
    if (same || encoder == &txt_encoder ||
        (dialect->delimiter != '\t' && dialect->delimiter != ' '))
        return dialect->delimiter;
    return dialect->mark == ',' ? ';' : ',';
}

static void write_text(struct points *points, const struct kept *kept, const struct output *output,
                       const double *values)
{
    const struct csv_dialect *dialect = &points->csv.dialect;
    const char delimiter = output_delimiter(points, output);
    for (size_t i = 0, start = 0; i < kept->records; start = kept->record[i++].end) {
        const enum csv_row kind = kept->record[i].kind;
        struct csv_text text = {{kept->rows.text + start, kept->record[i].end - start},
                                .final = true};
        struct csv_record record = {.fields = points->fields};
        if (csv_split(&text, dialect->delimiter, &record))
            csv_copy(output->out.file, dialect, &record, delimiter,
                     kind == CSV_ROW_NUMBERS ? values : NULL);
        values += kind == CSV_ROW_OTHER ? 0 : points->width;
    }
}

/* Puts the results back among an array's other columns, if it has any. */
static const double *whole_rows(const struct points *points, struct kept *kept,
                                const double *values)
{
    if (!points->reader || !points->picks)
        return values;
    for (uint64_t row = 0; row < kept->points; row++) {
        for (size_t axis = 0; axis < points->width; axis++)
            kept->rows.values[row * points->reader->layout.width + points->columns[axis]] =
                *values++;
    }
    return kept->rows.values;
}

static int drain(void *user, const struct batch *batch, struct problem *problem)
{
    struct points *points = user;
    struct kept *kept = &points->kept[batch->position];
    for (unsigned i = 0; i < points->task->request->output_count; i++) {
        struct output *output = &points->task->outputs[i];
        const double *values = batch->outputs[i];
        if (!points->reader && output->writer.encoder->delimiter)
            write_text(points, kept, output, values);
        else if (writer_write(&output->writer, whole_rows(points, kept, values), kept->points,
                              problem))
            return task_blame_output(output, problem);
        if (task_flush_output(output, problem))
            return -1;
    }
    advise_on_batch(points->task, batch);
    tally_add(&points->tally, batch, kept->points);
    progress_add(kept->points);
    return 0;
}

static int pick_from_array(struct points *points, struct problem *problem)
{
    const struct gpuimg_layout *layout = &points->reader->layout;
    const char *list = points->task->request->read.columns;
    if (layout->type != GPUIMG_F64)
        return complain(problem, "points must be f64, not %s; save the array as float64",
                        gpuimg_type_name(layout->type));
    if (!list && (layout->width < 2 || layout->width > MAX_POINT_WIDTH))
        return complain(problem,
                        "a row must be a point of width 2 or 3, not %" PRIu64
                        "; pick the coordinates with --columns, or transpose the array",
                        layout->width);
    if (points->reader->frame_bytes > KEPT_BYTES)
        return complain(problem,
                        "rows of %" PRIu64 " numbers are too wide for points; transpose the array",
                        layout->width);
    points->picks = list;
    points->width = list ? 0 : layout->width;
    while (list && points->width < MAX_POINT_WIDTH) {
        struct span entry;
        const uint64_t number = csv_next_column(&list, &entry);
        if (!number || number > layout->width)
            return complain(problem,
                            "the array has no column '%.*s'; its columns are 1 to %" PRIu64,
                            (int)entry.length, entry.text, layout->width);
        points->columns[points->width++] = number - 1;
    }
    return 0;
}

static int prepare(struct points *points, struct problem *problem)
{
    struct task *task = points->task;
    if (points->reader ? pick_from_array(points, problem)
                       : csv_open(&points->csv, task->file, &task->request->read, problem))
        return -1;
    if (!points->reader)
        points->width = points->csv.dialect.width;
    const struct gpuimg_layout frame = {.size = sizeof frame,
                                        .type = GPUIMG_F64,
                                        .channels = 1,
                                        .width = points->width,
                                        .height = FRAME_ROWS};
    if (session_plan(task->session, &task->request->chain, &frame, problem))
        return -1;
    if (!tally_applies(task))
        return complain(problem, "the chain changes the number of coordinates; give x, y and z");
    if (advise_on_plan(task, problem))
        return -1;
    if (!points->reader)
        advise_on_header(task, &points->csv);
    for (unsigned i = 0; i < task->request->output_count; i++) {
        struct writer *writer = &task->outputs[i].writer;
        writer->layout = frame;
        writer->layout.width = points->reader ? points->reader->layout.width : points->width;
        writer->layout.height = 1;
        writer->frames = points->reader ? reader_length(points->reader) : LENGTH_UNKNOWN;
        writer->rows = true;
    }
    return 0;
}

static void report_on_text(const struct points *points)
{
    const struct task *task = points->task;
    const struct csv_dialect *dialect = &points->csv.dialect;
    if (points->missing)
        ctl_fail(CTL_DONE, "%s: rows without coordinates: %" PRIu64, task->name, points->missing);
    for (unsigned i = 0; i < task->request->output_count; i++) {
        if (!task->outputs[i].writer.encoder->delimiter && dialect->fields > dialect->width)
            ctl_fail(CTL_DONE, "%s has only the coordinates; write .csv to keep the other columns",
                     task->outputs[i].path);
    }
}

static int run(struct points *points, struct problem *problem)
{
    struct task *task = points->task;
    if (prepare(points, problem))
        return blame(problem, task->name);
    const struct reader text = {.options.count = task->request->read.count,
                                .frames = LENGTH_UNKNOWN};
    if (carry_check_overwriting(task, points->reader ? points->reader : &text, problem) ||
        task_open_outputs(task, problem))
        return -1;
    for (unsigned i = 0; i < task->request->output_count; i++) {
        if (points->csv.marked && task->outputs[i].writer.encoder->delimiter)
            fputs(CSV_UTF8_MARK, task->outputs[i].out.file);
    }
    const struct pipeline pipeline = {.name = task->name,
                                      .frame_bytes = FRAME_ROWS * points->width * sizeof(double),
                                      .frames = LENGTH_UNKNOWN,
                                      .per_job = BATCH_FRAMES,
                                      .user = points,
                                      .fill = fill,
                                      .drain = drain};
    progress_count("points", points->reader ? reader_length(points->reader) : LENGTH_UNKNOWN);
    if (pipeline_run(&pipeline, task->session, problem))
        return -1;
    if (!points->tally.points)
        return complain(problem, "%s: the file has a header but no points", task->name);
    if (task_commit_outputs(task, problem))
        return -1;
    tally_report(&points->tally, task);
    if (!points->reader)
        report_on_text(points);
    return 0;
}

int points_run(struct task *task, struct reader *reader, struct problem *problem)
{
    struct points *points = calloc(1, sizeof *points);
    if (!points)
        return complain_of_memory(problem);
    points->task = task;
    points->reader = reader;
    points->left = task->request->read.count ? task->request->read.count : LENGTH_UNKNOWN;
    points->csv.name = task->name;
    points->tally.session = task->session;
    const int result = run(points, problem);
    free(points);
    return result;
}
