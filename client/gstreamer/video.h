/* GStreamer's video formats, and how their frames relate to gpuimg's arrays. */
#ifndef GSTREAMER_VIDEO_H
#define GSTREAMER_VIDEO_H

#include <gst/video/video.h>

#include "plugin.h"

enum model { MODEL_RGB, MODEL_YUV, MODEL_GREY, MODEL_MOSAIC };

struct format {
    const char *name; /* in caps */
    enum model model;
    uint32_t type, channels; /* of the array */
    const char *order;       /* "bgrx", the name that `fromyuv` takes, or the Bayer pattern */
};

/* Every format, the plainest first. The last has no name. */
extern const struct format formats[];

/* Whether chroma rows lie below the picture's, so that the array is half as high again. */
bool format_is_planar(const struct format *format);

/* Whether a picture of this size has whole chroma samples, as `fromyuv` and `toyuv` need. */
bool format_fits(const struct format *format, uint64_t width, uint64_t height);

/* Caps for frames of one size; and for any size, in the formats that pass a test, or all. */
GstCaps *format_caps(const struct format *format, int width, int height);
GstCaps *formats_caps(bool (*passes)(const struct format *, const void *), const void *context);

/* Fixes caps, and takes them over. Whatever they leave open gets the value that `wanted` has. */
GstCaps *caps_settle(GstCaps *caps, const GstStructure *wanted);

struct video {
    const struct format *format;
    GstVideoInfo info; /* the planes of a buffer without video meta; a mosaic counts as grey */
};

bool video_from_caps(struct video *video, const GstCaps *caps, GError **error);

/* The array that is most like GStreamer's own layout: the same, unless I420 has padding. */
struct gpuimg_layout video_array(const struct video *video);

/* Where the planes lie in an array with that row stride. */
GstVideoInfo video_planes_in_array(const struct video *video, uint64_t row_stride);

/* Whether the buffer holds the frame as video_array() says, and if so from which byte. */
bool video_is_array(const struct video *video, GstBuffer *buffer, gsize *start);

/* Copy a frame between a buffer, whose video meta counts, and an array. */
bool video_read(const struct video *video, GstBuffer *from, void *to, uint64_t row_stride,
                GError **error);
bool video_write(const struct video *video, GstBuffer *to, const void *from, uint64_t row_stride,
                 GError **error);

#endif
