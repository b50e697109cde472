/* The part of reading that is the same for every format: limits, counts and truncation. */
#include "client/ctl/formats/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "client/ctl/ctl.h"
#include "client/ctl/parallel.h"

/* Less than this is quicker to read than to seek over. */
enum { SEEK_BYTES = 4096 };

static uint64_t bytes_left(FILE *file)
{
    /* A device such as /dev/zero can seek, yet has no end. A file in memory has no descriptor. */
    struct stat status;
    if (fileno(file) >= 0 && fstat(fileno(file), &status) == 0 && S_ISCHR(status.st_mode))
        return LENGTH_UNKNOWN;
    const off_t start = ftello(file);
    if (start < 0 || fseeko(file, 0, SEEK_END))
        return LENGTH_UNKNOWN;
    const off_t end = ftello(file);
    return fseeko(file, start, SEEK_SET) || end < start ? LENGTH_UNKNOWN : (uint64_t)(end - start);
}

bool reads_sinograms(const struct read_options *options)
{
    return options->axes && options->axes[1] == 'n';
}

static void prepare_to_turn(struct reader *reader)
{
    reader->turn = reader->metadata.orientation;
    if (reader->turn <= 4)
        return;
    const uint64_t width = reader->layout.width;
    reader->layout.width = reader->layout.height;
    reader->layout.height = width;
    calibration_follow(&reader->metadata.calibration, (const double[2][2]){{0, 1}, {1, 0}});
}

int reader_open(struct reader *reader, const struct decoder *decoder, FILE *file,
                const struct read_options *options, struct problem *problem)
{
    *reader = (struct reader){.decoder = decoder,
                              .file = file,
                              .file_bytes = file ? bytes_left(file) : LENGTH_UNKNOWN,
                              .options = *options,
                              .frames = 1};
    if (decoder->open(reader, problem))
        return -1;
    options = &reader->options; /* a decoder clears those that it has dealt with */
    if (options->only_series > 1 && decoder != &tiff_decoder && decoder != &series_decoder)
        return complain(problem, "there is no series %" PRIu64 "; only TIFF files have several",
                        options->only_series);
    if ((options->table || options->job_input) && reader->metadata.series > 1)
        reader_note_series(reader, false);
    if (options->table && axes_in_use(&reader->metadata.axes) > 1)
        reader_note(reader, "as a table it is one stack, in which channels, times and positions "
                            "are not kept apart");
    if (options->upright)
        prepare_to_turn(reader);
    return 0;
}

uint64_t reader_length(const struct reader *reader)
{
    const uint64_t count = reader->options.count;
    return count && count < reader->frames && reader->frames != LENGTH_UNKNOWN ? count
                                                                               : reader->frames;
}

static void look_for_no_data(struct reader *reader, const void *frame)
{
    const uint32_t type = reader->layout.type;
    const double given = reader->metadata.no_data;
    const double wanted = type == GPUIMG_F32 ? (float)given : given;
    const uint64_t per_row = reader->layout.width * reader->layout.channels;
    const struct row_range rows = reader_rows(reader);
    for (uint64_t i = rows.first * per_row; i < rows.end * per_row && !reader->no_data_seen; i++) {
        if (sample_value(frame, type, i) != wanted)
            continue;
        reader->no_data_seen = true;
        reader_note(reader,
                    "its no-data value, %.9g, counts as data, and the result does not mark it; "
                    "crop those pixels away, or fill them first, as with gdal_fillnodata",
                    given);
    }
}

/* Deals with the tags that concern a decoded frame. */
static int finish_frame(struct reader *reader, void *frame, struct problem *problem)
{
    if (reader->metadata.has_no_data)
        look_for_no_data(reader, frame);
    if (!reader->turn) {
        if (reader->metadata.orientation)
            reader_note(reader,
                        "its orientation tag (%u) is not applied, so it is turned or mirrored "
                        "compared with what viewers show; %s",
                        reader->metadata.orientation,
                        reader->options.table     ? "make a copy of the table with --upright"
                        : reader->options.upright ? "--upright needs it in a file, not a pipe"
                                                  : "add --upright");
        return 0;
    }
    void *stored = malloc(reader->frame_bytes);
    if (!stored)
        return complain_of_memory(problem);
    turn_upright(memcpy(stored, frame, reader->frame_bytes), reader->turn, frame, &reader->layout);
    free(stored);
    return 0;
}

int reader_fetch(struct reader *reader, unsigned thread, uint64_t index, void *frame,
                 struct problem *problem)
{
    if (reader->decoder->fetch(reader, thread, index, frame, problem))
        return -1;
    return finish_frame(reader, frame, problem);
}

struct fetching {
    struct reader *reader;
    char *data;
};

static int fetch_one(void *user, unsigned thread, uint64_t index, struct problem *problem)
{
    const struct fetching *fetching = user;
    struct reader *reader = fetching->reader;
    const uint64_t next = reader->done + index;
    return reader_fetch(reader, thread, reader->order ? reader->order[next] : next,
                        fetching->data + index * reader->frame_bytes, problem);
}

static int fetch_one_chunk(void *user, unsigned thread, uint64_t index, struct problem *problem)
{
    const struct fetching *fetching = user;
    struct reader *reader = fetching->reader;
    const uint64_t next = reader->done + index;
    char *place = fetching->data + index * reader->chunk_stride;
    struct gpuimg_chunk_header header = {0};
    const int64_t bytes = reader->decoder->fetch_chunk(
        reader, thread, reader->order ? reader->order[next] : next, place + sizeof header,
        reader->chunk_stride - sizeof header, problem);
    if (bytes < 0)
        return -1;
    header.bytes = bytes;
    memcpy(place, &header, sizeof header);
    return 0;
}

/* As a decoder's `read`. */
static int64_t read_some(struct reader *reader, char *data, uint64_t frames,
                         struct problem *problem)
{
    if (reader->random_access) {
        struct fetching fetching = {.reader = reader, .data = data};
        parallel_work *fetch = reader->chunk_stride ? fetch_one_chunk : fetch_one;
        const unsigned threads = reader->slow ? reader->options.threads : 1;
        return parallel_run(threads, frames, fetch, &fetching, problem) ? -1 : (int64_t)frames;
    }
    const int64_t got = reader->decoder->read(reader, data, frames, problem);
    for (int64_t i = 0; i < got && !reader->chunk_stride; i++) {
        if (finish_frame(reader, data + i * reader->frame_bytes, problem))
            return -1;
    }
    return got;
}

uint64_t reader_stride(const struct reader *reader)
{
    return reader->chunk_stride ? reader->chunk_stride : reader->frame_bytes;
}

int64_t reader_read(struct reader *reader, void *data, uint64_t frames, struct problem *problem)
{
    const uint64_t first = reader->done, count = reader->options.count;
    const uint64_t last = count && count < reader->frames ? count : reader->frames;
    const uint64_t goal = frames < last - first ? first + frames : last;
    while (reader->done < goal && !reader->ended) {
        char *next = (char *)data + (reader->done - first) * reader_stride(reader);
        const int64_t got = read_some(reader, next, goal - reader->done, problem);
        reader->done += got > 0 ? got : 0;
        reader->ended = got <= 0 || reader->cut;
        if (reader->cut ? reader_keep_whole(reader, reader->done, problem) : got < 0)
            return -1;
        if (!reader->ended && reader->done == reader->frames && reader->done != count &&
            reader->decoder->end && reader->decoder->end(reader, problem))
            return -1;
    }
    return reader->done - first;
}

void reader_seek(struct reader *reader, uint64_t done, const uint64_t *order)
{
    reader->done = done;
    reader->order = order;
}

uint64_t reader_ready(const struct reader *reader)
{
    int waiting;
    if (reader->decoder->ready)
        return reader->decoder->ready(reader);
    if (reader->file_bytes != LENGTH_UNKNOWN)
        return LENGTH_UNKNOWN;
    if (ioctl(fileno(reader->file), FIONREAD, &waiting))
        return 0;
    return waiting / reader->frame_bytes;
}

int reader_judge(const struct reader *reader, struct problem *problem)
{
    return reader->decoder->judge ? reader->decoder->judge(reader, problem) : 0;
}

void reader_close(struct reader *reader)
{
    if (reader->state && reader->decoder->close)
        reader->decoder->close(reader->state);
    free(reader->state);
    free(reader->metadata.places);
    reader->state = reader->metadata.places = NULL;
}

int reader_set_shape(struct reader *reader, uint32_t type, uint64_t width, uint64_t height,
                     uint64_t channels, struct problem *problem)
{
    if (!width || !height || !channels)
        return complain(problem, "the header gives an empty frame; the smallest is 1x1");
    if (channels > GPUIMG_MAX_CHANNELS)
        return complain(problem,
                        "%" PRIu64 " channels are over the limit of %d; store them as frames",
                        channels, GPUIMG_MAX_CHANNELS);
    reader->layout = (struct gpuimg_layout){.size = sizeof reader->layout,
                                            .type = type,
                                            .channels = channels,
                                            .width = width,
                                            .height = height};
    reader->frame_bytes = gpuimg_layout_bytes(&reader->layout, 1);
    if (!reader->frame_bytes)
        return complain(problem,
                        "the header claims a size of %" PRIu64 "x%" PRIu64
                        ", too large for the limits of %lld pixels a side and %lld GiB a frame",
                        width, height, GPUIMG_MAX_SIDE, GPUIMG_MAX_FRAME_BYTES >> 30);
    return 0;
}

const char *reader_stored_axes(const struct reader *reader)
{
    const char *axes = reader->options.axes;
    if (reads_sinograms(&reader->options))
        return strchr(axes, 'c') ? "nhwc" : "nhw";
    return axes ? axes : "";
}

struct row_range reader_rows(const struct reader *reader)
{
    /* The rows that are wanted of a frame that will be turned lie elsewhere in the stored one. */
    const struct row_range rows = reader->options.rows;
    return rows.end && !reader->turn ? rows : (struct row_range){0, reader->layout.height};
}

bool reader_skips_rows(const struct reader *reader)
{
    const struct row_range rows = reader_rows(reader);
    return rows.end - rows.first < reader->layout.height;
}

int reader_row_bytes(struct reader *reader, void *frame, uint64_t bytes, struct problem *problem)
{
    const struct row_range rows = reader_rows(reader);
    const uint64_t row_bytes = bytes / reader->layout.height;
    const uint64_t start = rows.first * row_bytes, end = rows.end * row_bytes;
    return reader_skip(reader, start, problem) ||
                   reader_bytes(reader, (char *)frame + start, end - start, problem) ||
                   reader_skip(reader, bytes - end, problem)
               ? -1
               : 0;
}

int reader_check_size(struct reader *reader, uint64_t least_bytes, struct problem *problem)
{
    if (least_bytes <= reader->file_bytes)
        return 0;
    reader->cut = true;
    char count[48] = "";
    if (reader->frames > 1 && reader->frames != LENGTH_UNKNOWN)
        snprintf(count, sizeof count, "%" PRIu64 " frames with ", reader->frames);
    return complain(problem,
                    "the header claims %sa size of %" PRIu64 "x%" PRIu64
                    ", too large for a file of %" PRIu64
                    " bytes; it is truncated or damaged, so get it again",
                    count, reader->layout.width, reader->layout.height, reader->file_bytes);
}

int reader_ended_early(struct reader *reader, struct problem *problem)
{
    /* A read that Ctrl-C interrupts has also lost nothing but the frame that was under way. */
    reader->cut = !ferror(reader->file) || errno == EINTR;
    if (!reader->cut)
        return complain(problem, "cannot read: %s", strerror(errno));
    return complain(problem, "the %s file is truncated", reader->decoder->name);
}

int reader_bytes(struct reader *reader, void *data, uint64_t bytes, struct problem *problem)
{
    if (fread_unlocked(data, 1, bytes, reader->file) != bytes)
        return reader_ended_early(reader, problem);
    return 0;
}

int reader_skip(struct reader *reader, uint64_t bytes, struct problem *problem)
{
    char unused[SEEK_BYTES];
    if (bytes > sizeof unused && reader->file_bytes != LENGTH_UNKNOWN)
        return fseeko(reader->file, bytes, SEEK_CUR) ? reader_ended_early(reader, problem) : 0;
    for (uint64_t step; bytes > 0; bytes -= step) {
        step = bytes < sizeof unused ? bytes : sizeof unused;
        if (reader_bytes(reader, unused, step, problem))
            return -1;
    }
    return 0;
}

int reader_keep_whole(struct reader *reader, uint64_t whole, struct problem *problem)
{
    const struct read_options *options = &reader->options;
    const struct problem cause = *problem;
    const char *plural = whole == 1 ? "" : "s";
    const bool enough = options->count && options->count <= whole;
    reader->cut = !whole || !(enough || options->salvage);
    if (reader->rows || (reader->cut && !whole))
        return complain(problem, "%s%s", cause.text,
                        reader->rows        ? "; get it again"
                        : options->in_stack ? "; --salvage leaves it out"
                                            : "; it has no whole frame for --salvage");
    if (reader->cut)
        return complain(problem, "%s; %s--salvage reads the %" PRIu64 " whole frame%s", cause.text,
                        options->table ? "a copy made with " : "", whole, plural);
    if (!enough)
        reader_note(reader,
                    "it is cut inside a frame; the result has the %" PRIu64 " whole frame%s", whole,
                    plural);
    problem->text[0] = '\0';
    reader->frames = whole;
    return 0;
}

int reader_refuse_other(const struct reader *reader, struct problem *problem)
{
    return complain(problem,
                    "picture %" PRIu64 " differs from the first in size or type; give each "
                    "picture a file of its own, or stop before it with --count %" PRIu64,
                    reader->done + 1, reader->done);
}

void reader_note(const struct reader *reader, const char *format, ...)
{
    if (!reader->options.name)
        return;
    char text[PROBLEM_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ctl_note("%s: %s", reader->options.name, text);
}

void reader_note_count(const struct reader *reader, uint64_t announced, uint64_t found)
{
    reader_note(reader,
                "it announces %" PRIu64 " frames but holds %" PRIu64
                "; those that are there are whole, and are read",
                announced, found);
}

void reader_note_series(const struct reader *reader, bool apart)
{
    reader_note(reader, "it holds %" PRIu64 " separate series, %s; %s--series N reads one alone",
                reader->metadata.series,
                apart ? "each of which gets its own frames in the result"
                      : "which are read as one stack",
                reader->options.table || reader->options.job_input ? "a copy made with " : "");
}

bool reader_wants_rgb(const struct reader *reader, const char *space)
{
    if (reader->options.stored_colours)
        reader_note(
            reader,
            "its samples are %s as stored, not RGB; they are converted only for 'gray', 'toyuv' or "
            "a picture format, in a chain without 'channels'",
            space);
    return !reader->options.stored_colours;
}

enum palette_kind reader_palette_kind(const struct reader *reader, const uint16_t *const colours[3],
                                      size_t count)
{
    const enum palette_kind kind = palette_kind_of(colours, count);
    if (kind == PALETTE_DISPLAY && colours[0][0] > colours[0][count - 1] &&
        !reader->options.stored_colours && !reader->options.table)
        reader_note(reader, "its inverted grey palette is a display table, which is not applied; "
                            "'convert u8 scale=-1 offset=255' gives the same look");
    return kind;
}
