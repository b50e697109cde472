/* What a file says about its frames besides their samples. All zero means that it says nothing. */
#ifndef CTL_FORMATS_METADATA_H
#define CTL_FORMATS_METADATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_AXES = 8, UNIT_CAPACITY = 24, LOST_CAPACITY = 256 };

/*
 * The axes along which frames are arranged, slowest first. They have tifffile's letters: Z for
 * depth, T for time, C for channels, R for positions or series, and Q for an axis without a name.
 * A frame's "place" is its index in the full array that the axes span.
 */
struct axes {
    unsigned count;
    char names[MAX_AXES + 1];
    uint64_t lengths[MAX_AXES];
};

/* Adds a faster axis. Fails if there is no room, the length is 0, or places would overflow. */
bool axes_add(struct axes *axes, char name, uint64_t length);

/* The index of an axis, or -1; and its length, or 1. */
int axes_find(const struct axes *axes, char name);
uint64_t axes_length(const struct axes *axes, char name);

/* The product of the lengths from this axis on. From 0, that is the number of places. */
uint64_t axes_span(const struct axes *axes, unsigned first);

uint64_t axes_coordinate(const struct axes *axes, unsigned axis, uint64_t place);

/* The number of axes that are longer than 1. A hyperstack has at least two. */
unsigned axes_in_use(const struct axes *axes);

/*
 * Shortens the axes to those of the frames that are present. Fails unless the frames then fill
 * them, in order. NULL for `places` stands for 0, 1, 2 and so on.
 */
bool axes_fit(struct axes *axes, const uint64_t *places, uint64_t frames);

/*
 * Gives the same places exactly the axes in `names`, in the order that they have: an axis without
 * a name becomes Z or T, and those that are missing get a length of 1. Fails if
 * another axis is in use.
 */
bool axes_rename(struct axes *axes, const char *names);

struct quantity {
    double value; /* 0 if unknown */
    char unit[UNIT_CAPACITY];
};

/* Leaves out a unit that is too long, or that could not be written back as it is. */
void quantity_set_unit(struct quantity *quantity, const char *unit, size_t length);

struct calibration {
    double resolution[2];            /* TIFF's tags: pixels in a unit along x and y, or 0 */
    uint16_t resolution_unit;        /* a RESUNIT_ value */
    struct quantity pixel[2];        /* ImageJ's or OME's: a pixel's width and height */
    struct quantity depth, interval; /* from one frame to the next, along Z and T */
};

/* Whether it gives a pixel size that somebody chose, unlike a screen's 72 dots an inch. */
bool calibration_is_measured(const struct calibration *calibration);

/*
 * Follows a change of geometry in which a step of one pixel along axis j (x or y) was a step of
 * map[i][j] pixels along axis i before. If pixels are then no rectangles, or `map` is NULL, it
 * forgets the pixel size and returns false.
 */
bool calibration_follow(struct calibration *calibration, const double (*map)[2]);

/* Whether two pixel sizes differ by no more than rounded matrices would make them. */
bool calibration_pixels_agree(const struct calibration *a, const struct calibration *b);

/* Whose description a TIFF file has. A result is described in the same way. */
enum dialect { DIALECT_NONE, DIALECT_TIFFFILE, DIALECT_IMAGEJ, DIALECT_OME };

/* What the channels of a TIFF file are, where that is not RGB or grey with plain alpha. */
enum channel_kind { CHANNELS_USUAL, CHANNELS_PREMULTIPLIED, CHANNELS_BANDS, CHANNELS_RGB_AND_BAND };

struct metadata {
    struct axes axes;
    uint64_t *places;  /* of each frame; NULL for 0, 1, 2 and so on. The reader frees it. */
    uint64_t series;   /* how many separate series the frames come from, if several */
    bool is_part;      /* other files hold frames for other places of the same axes */
    bool maybe_planes; /* the channels may have been meant as frames */

    enum dialect dialect;
    struct calibration calibration;
    enum channel_kind channel_kind;
    unsigned orientation; /* Exif's 2 to 8, if the picture is not stored upright */
    bool has_no_data;
    double no_data;

    char lost[LOST_CAPACITY]; /* a list of what no output can keep */
    const char *unread;       /* image data that the frames do not include, or NULL */
};

/* For a further file or series: forgets the pixel size unless that has the same. */
void metadata_join_pixel_size(struct metadata *metadata, const struct calibration *other);

/* Adds to `lost`, unless it is there already. */
void metadata_lose(struct metadata *metadata, const char *what);

#endif
