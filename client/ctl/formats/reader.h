/* Reads frames from a file of any known format, a few at a time, into the caller's memory. */
#ifndef CTL_FORMATS_READER_H
#define CTL_FORMATS_READER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#include "client/ctl/formats/metadata.h"
#include "client/ctl/formats/problem.h"
#include "client/ctl/formats/samples.h"
#include "gpuimg.h"

/* A count of frames, or a size, that only the end of the stream will tell. */
#define LENGTH_UNKNOWN UINT64_MAX

/* The memory in which sinogram_decoder gathers frames, unless a single one needs more. */
enum { SINOGRAM_BAND_BYTES = 256 << 20 };

/* The rows of a frame from `first` up to, but not including, `end`. */
struct row_range {
    uint64_t first, end;
};

enum { TABLE_MAX_COLUMNS = 3 };

/* The columns of a table in which each has its own meaning. */
struct table_columns {
    const char *text;                     /* for messages */
    size_t fewest;                        /* the rest may be left out */
    const char *names[TABLE_MAX_COLUMNS]; /* what a header may call each, with | between */
};

struct read_options {
    const struct gpuimg_layout *raw; /* if set, the file is headerless frames of this layout */
    const char *axes;                /* as --axes gives them; NULL goes by the shape */
    const char *columns;             /* text: names or numbers with commas between, or NULL */
    char decimal;                    /* text: the decimal mark, or 0 to find it */
    bool points; /* a list of points is wanted: a 2-D .npy then gives each row as a frame */
    bool table;  /* a table is wanted, to which the command's options do not apply */
    const struct table_columns *table_columns; /* what a table's header is held to, or NULL */
    bool
        job_input; /* `raw` and `axes` describe another file, and apply only if they fit this one */
    char *const *series; /* for series_decoder: the paths of regular files */
    size_t series_length;
    const struct decoder *source; /* for sinogram_decoder: that of the file */

    const char *data_set; /* HDF5: its path in the file, or NULL to find the only stack */

    bool latest; /* a channel: each frame is the newest, and those between are not missed */
    int wait_ms; /* a channel: how long it may take to appear */

    const char *name;     /* of the file, for notes; NULL for no notes. A channel needs it. */
    uint64_t count;       /* stop after this many frames; 0 for all */
    uint64_t only_series; /* TIFF: read this series alone, counted from 1; 0 for all */
    bool salvage;         /* read the whole frames of a file that is cut inside one */
    bool in_stack;        /* the file is one of those that series_decoder joins */
    bool upright;         /* apply the orientation tag */
    bool stored_colours;  /* leave CMYK, YCbCr and Lab as they are, instead of making RGB */
    unsigned threads;     /* that may decode at once; 0 for 1 */

    /* If not empty, only these rows are needed, and the rest of each frame may stay unwritten. */
    struct row_range rows;
};

struct reader {
    const struct decoder *decoder;
    FILE *file;          /* NULL for a channel */
    uint64_t file_bytes; /* from where reading began; LENGTH_UNKNOWN if the file cannot seek */
    struct read_options options;
    struct gpuimg_layout layout;
    uint64_t frame_bytes;
    uint64_t frames; /* or LENGTH_UNKNOWN */
    uint64_t done;   /* frames read so far */
    bool stack;      /* it has a frame axis even if there is just one frame */
    bool rows;       /* the frames are the rows of one array; see read_options.points */
    struct metadata metadata;
    uint64_t tag; /* a channel: that of the frame last read */

    /*
     * With `has_chunks`, the caller may set this to a plan's. reader_read() then gives each frame
     * as a gpuimg_chunk_header and its stored bytes, this far apart.
     */
    uint64_t chunk_stride;

    bool has_chunks;       /* each frame is stored as what `decompress bslz4` takes */
    bool random_access;    /* the decoder can fetch any frame */
    bool slow;             /* fetching is worth several threads */
    const uint64_t *order; /* see reader_seek() */
    bool cut;              /* the file ended inside a header or a frame */
    bool ended;            /* no more frames will come, whatever `frames` says */
    unsigned turn;         /* the orientation that is undone in each frame, or 0 */
    atomic_bool no_data_seen;
    void *state; /* the decoder's own */
};

struct decoder {
    const char *name;
    const char *extension; /* of the format in which to write what was read */

    /* Reads the header, calls reader_set_shape() and sets `frames` unless there is one. */
    int (*open)(struct reader *reader, struct problem *problem);

    /*
     * Reads the next frames, at least one and at most `frames`. Returns how many, 0 at the end, or
     * -1. It may also call reader_ended_early() and still return the frames before the cut.
     */
    int64_t (*read)(struct reader *reader, void *data, uint64_t frames, struct problem *problem);

    /* Releases what `state` points to, also after a failed open. May be NULL. */
    void (*close)(void *state);

    /* Checks what follows the last frame, if their number was known. May be NULL. */
    int (*end)(struct reader *reader, struct problem *problem);

    /* Takes the place of `read` if `random_access` is set. `thread` is as for parallel_work. */
    int (*fetch)(struct reader *reader, unsigned thread, uint64_t index, void *frame,
                 struct problem *problem);

    /* Likewise with `chunk_stride`: gives the stored bytes, and returns their number or -1. */
    int64_t (*fetch_chunk)(struct reader *reader, unsigned thread, uint64_t index, void *chunk,
                           uint64_t room, struct problem *problem);

    /* Only for an input that is no file: reader_ready() and reader_judge(). */
    uint64_t (*ready)(const struct reader *reader);
    int (*judge)(const struct reader *reader, struct problem *problem);
};

extern const struct decoder bmp_decoder, channel_decoder, csv_decoder, hdf5_decoder, jpeg_decoder,
    npy_decoder, png_decoder, pnm_decoder, raw_decoder, series_decoder, sinogram_decoder,
    tiff_decoder;

/* Whether `axes` say that the second axis counts the frames, which takes sinogram_decoder. */
bool reads_sinograms(const struct read_options *options);

/*
 * Finds the format from a file's first bytes, and leaves them unread. `name` is used only for what
 * content cannot tell. Returns NULL if there is no decoder.
 */
const struct decoder *decoder_for(FILE *file, const char *name, const struct read_options *options,
                                  struct problem *problem);

/* The file stays the caller's, and may be in memory. Call reader_close() even after a failure. */
int reader_open(struct reader *reader, const struct decoder *decoder, FILE *file,
                const struct read_options *options, struct problem *problem);

/* How many frames there are to read, given `options.count`; or LENGTH_UNKNOWN. */
uint64_t reader_length(const struct reader *reader);

/* From one frame that reader_read() gives to the next. */
uint64_t reader_stride(const struct reader *reader);

/*
 * Reads frames. Returns how many, which is fewer only at the end; or -1. After
 * a failure, `done` still counts the whole frames that came before it.
 */
int64_t reader_read(struct reader *reader, void *data, uint64_t frames, struct problem *problem);

/* With `random_access`: reads one frame; or goes on after `done`, in this order unless NULL. */
int reader_fetch(struct reader *reader, unsigned thread, uint64_t index, void *frame,
                 struct problem *problem);
void reader_seek(struct reader *reader, uint64_t done, const uint64_t *order);

/* The NAME of an input or output channel:NAME; NULL for any other. */
const char *channel_name_of(const char *name);

/*
 * Finds the end of the file's name in FILE.h5:/path. Returns the data set's path, or NULL if `name`
 * has none; and gives the length of what comes before the colon.
 */
const char *data_set_of(const char *name, size_t *file_length);

/* Whether a file that can seek has HDF5's signature, at its start or after a user block. */
bool is_hdf5(FILE *file);

/* How many frames can be read without waiting for the other end of a pipe or channel. */
uint64_t reader_ready(const struct reader *reader);

/* Once reading has stopped: fails if frames were missed. Those that were read are still good. */
int reader_judge(const struct reader *reader, struct problem *problem);

void reader_close(struct reader *reader);

/* ---- For decoders ---- */

/* Sets `layout` and `frame_bytes`, and refuses a shape that is empty or beyond the limits. */
int reader_set_shape(struct reader *reader, uint32_t type, uint64_t width, uint64_t height,
                     uint64_t channels, struct problem *problem);

/* The axes of the file as it is stored, with any `n` first; or "" if the options name none. */
const char *reader_stored_axes(const struct reader *reader);

/* The rows of a stored frame that must be decoded. */
struct row_range reader_rows(const struct reader *reader);

/* Whether those are fewer than all. */
bool reader_skips_rows(const struct reader *reader);

/* Passes over a stored frame of this many bytes, and reads those rows into their place. */
int reader_row_bytes(struct reader *reader, void *frame, uint64_t bytes, struct problem *problem);

/* Refuses a header whose frames would need a file of at least `least_bytes`, if this is shorter. */
int reader_check_size(struct reader *reader, uint64_t least_bytes, struct problem *problem);

/* Fills `data`, or says that the file is truncated or unreadable. */
int reader_bytes(struct reader *reader, void *data, uint64_t bytes, struct problem *problem);
int reader_skip(struct reader *reader, uint64_t bytes, struct problem *problem);
int reader_ended_early(struct reader *reader, struct problem *problem);

/* For a file that is cut inside a frame: settles for its whole ones, if the options allow that. */
int reader_keep_whole(struct reader *reader, uint64_t whole, struct problem *problem);

/* Refuses the next picture of a stream for not being like the first. */
int reader_refuse_other(const struct reader *reader, struct problem *problem);

/* Prints a note that starts with the file's name. */
void reader_note(const struct reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Says that the file holds another number of frames than it announces. */
void reader_note_count(const struct reader *reader, uint64_t announced, uint64_t found);

/* Says that the frames come from several series, which a result keeps apart or not. */
void reader_note_series(const struct reader *reader, bool apart);

/* Whether to make RGB of a colour space such as "CMYK". If not, a note says so. */
bool reader_wants_rgb(const struct reader *reader, const char *space);

/* Tells the kind of a palette, with a note if a picture would then look different. */
enum palette_kind reader_palette_kind(const struct reader *reader, const uint16_t *const colours[3],
                                      size_t count);

#endif
