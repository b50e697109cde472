/* Works out a text file's delimiter, header, columns and decimal mark, or says what is unclear. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "client/ctl/ctl.h"
#include "client/ctl/formats/csv.h"

#define PLANE_NAMES CSV_LONGITUDES "|" CSV_LATITUDES "|" CSV_EASTINGS "|" CSV_NORTHINGS "|x|y"

enum { SAMPLE_RECORDS = 1000, NO_COLUMN = -1, SEVERAL_COLUMNS = -2 };

/* The records with values at the start of the file. */
struct sample {
    const struct read_options *options;
    struct csv_dialect *dialect;
    const struct csv_record *header; /* or NULL */
    const struct csv_record *data;   /* the first row of data */
    struct csv_record *end, rows[SAMPLE_RECORDS];
    struct span fields[]; /* enough for a field in each byte of the text */
};

static void take_sample(struct sample *sample, struct csv_text text, char delimiter)
{
    struct csv_record row = {.fields = sample->fields};
    sample->end = sample->rows;
    while (sample->end < sample->rows + SAMPLE_RECORDS && csv_split(&text, delimiter, &row)) {
        /* A comment has no values, but it may hold the columns' names after its #. */
        if (row.comment) {
            const struct span line = {row.whole.text + 1, row.whole.length - 1};
            csv_split(&(struct csv_text){line, row.line, true}, delimiter, &row);
            row.comment = true;
        }
        if (row.filled)
            *sample->end++ = row;
        row.fields += row.count;
    }
}

static struct csv_number number_in(const struct csv_record *row, size_t field)
{
    return row->comment ? (struct csv_number){.value = NAN}
                        : csv_number_read(csv_value(row, field));
}

/* Counts the fields of some kinds: in the dialect's columns if it has any, or else in all. */
static size_t count(const struct csv_dialect *dialect, const struct csv_record *row, unsigned kinds)
{
    const bool picked = dialect && dialect->width;
    size_t found = 0;
    for (size_t i = 0; i < (picked ? dialect->width : row->count); i++)
        found += (number_in(row, picked ? dialect->columns[i] : i).kind & kinds) != 0;
    return found;
}

bool csv_is_named(const struct csv_record *header, size_t field, const char *names)
{
    const struct span name = csv_value(header, field);
    size_t length = 0;
    while (length < name.length && isalpha((unsigned char)name.text[length]))
        length++;
    return csv_is_one_of((struct span){name.text, length}, names);
}

static bool names_a_plane(const struct csv_record *row)
{
    size_t found = 0;
    for (size_t field = 0; field < row->count; field++)
        found += csv_is_named(row, field, PLANE_NAMES);
    return found >= 2;
}

/* The delimiter that leaves most rows with two numbers; without any such, most rows cut at all. */
static char find_delimiter(struct sample *sample, struct csv_text text)
{
    const bool commas_are_marks = sample->options->decimal == ',' && !sample->options->points &&
                                  !memchr(text.rest.text, '"', text.rest.length);
    struct score {
        char delimiter;
        size_t rows, cut, others;
    } best = {.delimiter = commas_are_marks ? ';' : ','};
    /* On a tie the earlier wins: in 1,5;2,5 the commas are decimal marks. */
    for (const char *candidate = commas_are_marks ? "\t;| " : "\t;|, "; *candidate; candidate++) {
        take_sample(sample, text, *candidate);
        struct score next = {.delimiter = *candidate};
        for (const struct csv_record *row = sample->rows; row < sample->end; row++) {
            const size_t numbers = count(NULL, row, CSV_NUMBER);
            next.rows += numbers >= 2;
            next.others += numbers >= 2 ? row->filled - numbers : 0;
            next.cut += row->filled >= 2 && !row->comment;
        }
        /* Blanks also occur within fields, so they must explain more than the others do. */
        const bool blank = *candidate == ' ';
        const bool wins_tie = blank ? next.others < best.others : !next.rows && next.cut > best.cut;
        if ((next.rows > best.rows || (next.rows == best.rows && wins_tie)) &&
            (!blank || next.rows > best.cut / 2))
            best = next;
    }
    return best.delimiter;
}

uint64_t csv_next_column(const char **list, struct span *entry)
{
    const char *start = *list + strspn(*list, " ");
    size_t length = strcspn(start, ",");
    *list = start[length] ? start + length + 1 : NULL;
    while (length && start[length - 1] == ' ')
        length--;
    *entry = (struct span){start, length};
    return length && strspn(start, "0123456789") == length ? strtoull(start, NULL, 10) : 0;
}

/* The one field with this name, in this letter case if possible. */
static long find_name(const struct csv_record *row, struct span name)
{
    long found = NO_COLUMN;
    for (int exact = 1; row && exact >= 0 && found == NO_COLUMN; exact--) {
        for (size_t field = 0; field < row->count; field++) {
            const struct span value = csv_value(row, field);
            if (value.length == name.length &&
                (exact ? strncmp : strncasecmp)(value.text, name.text, name.length) == 0)
                found = found == NO_COLUMN ? (long)field : SEVERAL_COLUMNS;
        }
    }
    return found;
}

/* Resolves --columns against a header or NULL. If that fails, `name` is the entry at fault. */
static bool pick_columns(struct sample *sample, const struct csv_record *row, struct span *name)
{
    struct csv_dialect *dialect = sample->dialect;
    dialect->width = 0;
    for (const char *list = sample->options->columns; list && dialect->width < CSV_MAX_FIELDS;) {
        const uint64_t number = csv_next_column(&list, name);
        const long field = number ? (long)number - 1 : find_name(row, *name);
        if (field < 0)
            return false;
        dialect->columns[dialect->width++] = field;
    }
    return true;
}

/*
 * The header is the first row that has all the names in --columns. If none has, the error shows the
 * row with the most words.
 */
static int find_named_header(struct sample *sample, struct problem *problem)
{
    struct span name;
    const struct csv_record *header = sample->rows, *row = header;
    for (; row < sample->end && !pick_columns(sample, row, &name); row++)
        header = count(NULL, row, CSV_WORD) > count(NULL, header, CSV_WORD) ? row : header;
    header = row < sample->end ? row : header;
    sample->data = (sample->header = header) + 1;
    const struct span line = {header->whole.text, header->whole.length - header->ending.length};
    if (!pick_columns(sample, header, &name))
        return csv_refuse(
            problem, header,
            ": %s column is named '%.*s' in '%.*s'; correct --columns, or give it column numbers",
            find_name(header, name) == NO_COLUMN ? "no" : "more than one", CSV_SHOWN(name),
            CSV_SHOWN(line));
    const uint16_t *columns = sample->dialect->columns;
    for (size_t i = 0; i < sample->dialect->width; i++) {
        for (size_t j = 0; j < i; j++) {
            if (columns[i] == columns[j])
                return complain(problem, "--columns picks column %d twice", columns[i] + 1);
        }
    }
    return 0;
}

/* Sets `data` to the first row with at least `least` numbers. */
static bool find_numbers(struct sample *sample, size_t least)
{
    sample->data = sample->rows;
    while (sample->data < sample->end && count(sample->dialect, sample->data, CSV_NUMBER) < least)
        sample->data++;
    return sample->data < sample->end;
}

static int refuse_without_numbers(const struct sample *sample, struct problem *problem)
{
    for (const struct csv_record *row = sample->rows; row < sample->end; row++) {
        if (row->unclosed && !row->comment)
            return csv_refuse(problem, row, ": a quote is never closed");
        for (size_t field = 0; field < row->count; field++) {
            if (number_in(row, field).kind == CSV_MANGLED)
                return csv_refuse_value(row, field, problem);
        }
    }
    return complain(problem, "the file starts with no row of numbers in the columns needed; check "
                             "it and --columns");
}

/* Points take the columns with numbers. Frames take all, but for empty ones at either side. */
static void take_columns(struct sample *sample, const struct csv_record *top)
{
    struct csv_dialect *dialect = sample->dialect;
    dialect->width = 0;
    for (size_t field = 0; field < sample->data->count && field < CSV_MAX_FIELDS; field++) {
        bool taken = false;
        for (const struct csv_record *row = top; row < sample->end && !taken; row++)
            taken = sample->options->points
                        ? number_in(row, field).kind == CSV_NUMBER
                        : !row->comment && (dialect->width ? field < row->filled
                                                           : csv_value(row, field).length > 0);
        if (taken)
            dialect->columns[dialect->width++] = field;
    }
}

/*
 * Looks at the rows above the first good one. The header is the last with words in the columns, or
 * the first with the usual names. A row of data that is bad or empty must not pass for a title.
 */
static void find_header(struct sample *sample)
{
    const struct csv_dialect *dialect = sample->dialect;
    const struct csv_record *good = sample->data;
    for (const struct csv_record *row = sample->rows; row < good; row++) {
        const size_t numbers = count(dialect, row, CSV_NUMBER | CSV_MANGLED);
        const size_t words = count(dialect, row, CSV_WORD);
        const bool full = row->count >= good->filled && !row->comment;
        const bool empty =
            full && !words && (row->filled > dialect->columns[0] || row[1].line == row->line + 1);
        const bool ragged = !sample->options->points && count(NULL, row, CSV_NUMBER) == row->filled;
        if (!numbers && words >= (dialect->width < 2 ? 1 : 2)) {
            sample->header = row;
            sample->data = good;
        } else if (sample->data == good && ((numbers && full) || empty || ragged)) {
            sample->data = row;
        }
        if (sample->header == row ? names_a_plane(row) : numbers && (sample->header || full))
            break;
    }
}

/*
 * Whether three columns without a header look like a point's number, x and y: the first is the
 * least precise, or the others are too large for one to be a height and yet are not geocentric.
 */
static bool starts_with_point_numbers(const struct sample *sample)
{
    const double highest_ground = 3e4, earth_radius = 6.3e6, near_axis = 1e5;
    const uint16_t *columns = sample->dialect->columns;
    int decimals[3] = {0};
    double most[3] = {0};
    for (const struct csv_record *row = sample->data; row < sample->end; row++) {
        for (int i = 0; i < 3; i++) {
            const struct csv_number number = number_in(row, columns[i]);
            decimals[i] = MAX(decimals[i], number.decimals);
            most[i] = fmax(most[i], fabs(number.value));
        }
    }
    const int fewer = MIN(decimals[1], decimals[2]) - decimals[0];
    const struct csv_record *next = sample->data + (sample->data + 1 < sample->end);
    const double step =
        number_in(next, columns[0]).value - number_in(sample->data, columns[0]).value;
    if (fewer > 1 || (fewer > 0 && (!decimals[0] || round(step * pow(10, decimals[0])) == 1)))
        return true;
    return fmin(most[1], most[2]) > highest_ground &&
           (most[0] < near_axis || hypot(most[0], hypot(most[1], most[2])) < earth_radius);
}

static int check_point(const struct sample *sample, struct problem *problem)
{
    const size_t width = sample->dialect->width;
    const uint16_t *columns = sample->dialect->columns;
    const struct csv_record *header = sample->header;
    const bool plane = !header || !names_a_plane(header) ||
                       (csv_is_named(header, columns[0], PLANE_NAMES) &&
                        csv_is_named(header, columns[1], PLANE_NAMES));
    const bool height = width == 3 && (header ? csv_is_named(header, columns[2], CSV_HEIGHTS)
                                              : !starts_with_point_numbers(sample));
    for (size_t field = columns[0]; !(header && names_a_plane(header)) && field < columns[1];
         field++) {
        if (number_in(sample->data, field).kind == CSV_MANGLED)
            return csv_refuse_value(sample->data, field, problem);
    }
    if (plane && (width == 2 || height))
        return 0;
    return csv_refuse(problem, sample->data,
                      ": it is ambiguous which columns are the coordinates, with numbers in %zu of "
                      "them; name or number them with --columns X,Y or X,Y,Z",
                      width);
}

/* pandas and R number the rows in a first column without a name. pandas numbers columns too. */
static int check_frame(const struct sample *sample, struct problem *problem)
{
    const struct csv_record *top = sample->data - (sample->data > sample->rows);
    const bool named = number_in(top, 1).kind == CSV_WORD;
    if (top + 1 == sample->end || csv_value(top, 0).length ||
        !csv_is_one_of(csv_value(top + 1, 0), named ? "0|1" : "0") ||
        (!named && number_in(top, 1).value != 0))
        return 0;
    return csv_refuse(problem, top,
                      ": column 1 has no name and seems to number the rows; save the file without "
                      "it, or pick an input's columns with --columns");
}

static int find_columns(struct sample *sample, struct problem *problem)
{
    const struct read_options *options = sample->options;
    struct span unused;
    if (sample->end > sample->rows && !pick_columns(sample, NULL, &unused))
        return find_named_header(sample, problem);
    if (!find_numbers(sample, options->columns ? sample->dialect->width : 2) &&
        (options->points || !find_numbers(sample, 1)))
        return refuse_without_numbers(sample, problem);
    if (!options->columns)
        take_columns(sample, sample->data);
    find_header(sample);
    if (options->columns || options->points)
        return options->columns ? 0 : check_point(sample, problem);
    take_columns(sample, sample->header ? sample->header : sample->data);
    return check_frame(sample, problem);
}

/*
 * Prints a note where the first rows could be read in another way. These are no errors, since
 * correct files can look the same.
 */
static void note_doubts(const struct sample *sample, struct csv_reader *csv)
{
    struct csv_dialect *dialect = &csv->dialect;
    const struct csv_record *header = sample->header, *data = sample->data;
    const struct span title = csv_value(header ? header : data, 0);
    const char *blank = memrchr(title.text, ' ', title.length);
    const struct span last_word = {blank ? blank + 1 : "",
                                   blank ? title.text + title.length - blank - 1 : 0};
    if (header && header + 1 < sample->end &&
        csv_is_one_of(csv_value(header + 1, dialect->columns[0]), "-"))
        csv_note(csv, header + 1,
                 " has a dash, which reads as NaN; if it gives units, start it with #");
    /*
     * A line with only "" is spacing if it follows a title, but an empty row if it follows a
     * column's name. A first line of several words is taken as a title.
     */
    if (header && header->count == 1 && blank && data < sample->end &&
        data->line > header->next_line && header->whole.text[header->whole.length] == '"') {
        csv_note(csv, header, " is taken as a title, with empty rows as space; nan keeps a row");
        dialect->first_line = data->line;
    }
    if (header && dialect->width == 1 && csv_number_read(last_word).decimals)
        csv_note(csv, header, " is taken as the header; if it is a row, leave only its number");
    if (!header && data > sample->rows && data[-1].count == 1 && data[-1].next_line == data->line &&
        !data[-1].comment && dialect->delimiter == ',' && dialect->fields == 2 && !dialect->mark &&
        !csv->options->points)
        csv_note(csv, data,
                 " is read as two columns; if its comma is a decimal mark, give --decimal comma, "
                 "or write a point");
}

static void complete_dialect(const struct sample *sample, struct csv_reader *csv)
{
    struct csv_dialect *dialect = &csv->dialect;
    const struct csv_record *header = sample->header, *data = sample->data;
    /* The mark of the first number that leaves no doubt. csv_next() refuses those that disagree. */
    dialect->mark = csv->options->decimal;
    for (const struct csv_record *row = data; row < sample->end; row++) {
        for (size_t i = 0; i < dialect->width && !dialect->mark; i++) {
            const struct csv_number number = number_in(row, dialect->columns[i]);
            if (number.kind == CSV_NUMBER && csv_mark_is_sure(dialect, &number))
                dialect->mark = number.mark;
        }
    }
    csv->mark = dialect->mark;
    /* Bare delimiters above the data are rows of it, unless they follow a title or are a margin. */
    const bool at_top = data == sample->rows && dialect->columns[0] == 0;
    dialect->first_line = header ? header->next_line : at_top ? 1 : data->line;
    dialect->fields = header ? header->count : data->count;
    if (!csv->options->points && !csv->options->columns) {
        dialect->margin = dialect->columns[0];
        dialect->fields = MIN(dialect->fields, dialect->margin + dialect->width);
    }
    if (!header && data > sample->rows && data[-1].comment && data[-1].count == data->count)
        header = data - 1;
    csv->record = (struct csv_record){.count = header ? MIN(header->count, CSV_MAX_FIELDS) : 0,
                                      .fields = csv->fields};
    memcpy(csv->fields, header ? header->fields : sample->fields,
           csv->record.count * sizeof *csv->fields);
}

int csv_sniff(struct csv_reader *csv, struct problem *problem)
{
    const struct csv_text text = csv->unread;
    struct sample *sample =
        calloc(1, sizeof *sample + (text.rest.length + 2) * sizeof(struct span));
    if (!sample)
        return complain_of_memory(problem);
    sample->options = csv->options;
    sample->dialect = &csv->dialect;
    csv->dialect.delimiter = find_delimiter(sample, text);
    take_sample(sample, text, csv->dialect.delimiter);
    const int result = sample->end == sample->rows && !text.final
                           ? complain(problem, "line 1 is longer than the limit of 1 MiB")
                           : find_columns(sample, problem);
    if (!result) {
        complete_dialect(sample, csv);
        note_doubts(sample, csv);
    }
    free(sample);
    return result;
}
