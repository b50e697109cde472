/* Writes frames to a file of any known format, a few at a time. */
#ifndef CTL_FORMATS_WRITER_H
#define CTL_FORMATS_WRITER_H

#include "client/ctl/formats/reader.h"

#define WRITER_EXTENSIONS \
    "png tif tiff jpg jpeg npy h5 hdf5 hdf nxs pgm ppm pnm pam pbm csv tsv txt raw bin"

struct write_options {
    unsigned quality; /* of JPEG, from 1 to 100; 0 for the default */
    bool compress; /* TIFF: deflate. HDF5 ignores it, and is compressed only by `chunk_stride`. */
    bool differences; /* and then store the differences between neighbours, which deflate better */
    const char *data_set;  /* HDF5: its path in the file, or NULL for /data */
    bool replace_data_set; /* HDF5: one of that name may be replaced */
    unsigned threads;      /* that may encode at once; 0 for 1 */
};

struct writer {
    /* The caller sets these and zeroes the rest. */
    const struct encoder *encoder;
    FILE *file;
    struct gpuimg_layout layout; /* without padding */
    uint64_t frames;       /* how many will come unless a pipe ends early, or LENGTH_UNKNOWN */
    bool stack;            /* keep the frame axis even if there is just one frame */
    bool rows;             /* the frames are the rows of one array */
    uint64_t chunk_stride; /* if set, `data` has the results of `compress bslz4`, this far apart */
    struct write_options options;
    struct metadata metadata; /* for formats that can hold it; the frames fill its axes in order */

    uint64_t frame_bytes;
    uint64_t done; /* frames written so far */
    void *state;   /* the encoder's own */
};

#define TYPE_BIT(type) (UINT64_C(1) << (type))
#define CHANNELS_BIT(count) (1u << (count))

struct encoder {
    const char *extension;
    uint64_t types, channels; /* sets of what it can hold; 0 means all */
    bool single;              /* it holds just one frame */
    bool picture;             /* its first three channels mean red, green and blue */
    bool takes_chunks;        /* see `chunk_stride` */
    bool adds;      /* `file` may already hold a file of the format, to which it then adds */
    char delimiter; /* set for text */
    enum { SEEKS_NEVER, SEEKS_IF_LENGTH_UNKNOWN, SEEKS_ALWAYS } seeks;

    /* All but `write` may be NULL. `close` releases what `state` points to. */
    int (*begin)(struct writer *writer, struct problem *problem);
    int (*write)(struct writer *writer, const void *data, uint64_t frames, struct problem *problem);
    int (*finish)(struct writer *writer, struct problem *problem);
    void (*close)(void *state);
};

extern const struct encoder csv_encoder, tsv_encoder, txt_encoder, hdf5_encoder, jpeg_encoder,
    npy_encoder, png_encoder, pam_encoder, pbm_encoder, pgm_encoder, pnm_encoder, ppm_encoder,
    raw_encoder, tiff_encoder;

/* What follows the last dot of a path's last part; "" if there is no such dot. */
const char *extension_of(const char *path);

/* The encoder for an extension in any letter case, or NULL. */
const struct encoder *encoder_named(const char *extension);

/* For an extension whose format is only read, or loses detail: one that holds it all. Or NULL. */
const char *lossless_extension(const char *extension);

/* Refuses frames that the format cannot hold, and names one that can. Needs no `file` yet. */
int writer_check(const struct writer *writer, struct problem *problem);

/* Whether `file` must be able to seek, and to read back. */
bool writer_seeks(const struct writer *writer);

/* The file stays the caller's, who flushes it. Call writer_close() even after a failure. */
int writer_begin(struct writer *writer, struct problem *problem);
int writer_write(struct writer *writer, const void *data, uint64_t frames, struct problem *problem);
int writer_finish(struct writer *writer, struct problem *problem);
void writer_close(struct writer *writer);

/* From one frame that writer_write() takes to the next. Call writer_begin() first. */
uint64_t writer_stride(const struct writer *writer);

/* ---- For encoders ---- */

int writer_bytes(struct writer *writer, const void *data, uint64_t bytes, struct problem *problem);

/* Says why the last write failed, from errno. */
int write_failed(struct problem *problem);

#endif
