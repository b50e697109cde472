/* GStreamer's video formats, and how their frames relate to gpuimg's arrays. */
#include "video.h"

#include <stdlib.h>
#include <string.h>

#define MOSAICS(suffix, type)                           \
    {"rggb" suffix, MODEL_MOSAIC, type, 1, "rggb"},     \
        {"bggr" suffix, MODEL_MOSAIC, type, 1, "bggr"}, \
        {"grbg" suffix, MODEL_MOSAIC, type, 1, "grbg"}, \
    {                                                   \
        "gbrg" suffix, MODEL_MOSAIC, type, 1, "gbrg"    \
    }

const struct format formats[] = {
    {"RGB", MODEL_RGB, GPUIMG_U8, 3, "rgb"},
    {"BGR", MODEL_RGB, GPUIMG_U8, 3, "bgr"},
    {"RGBA", MODEL_RGB, GPUIMG_U8, 4, "rgba"},
    {"BGRA", MODEL_RGB, GPUIMG_U8, 4, "bgra"},
    {"ARGB", MODEL_RGB, GPUIMG_U8, 4, "argb"},
    {"ABGR", MODEL_RGB, GPUIMG_U8, 4, "abgr"},
    {"RGBx", MODEL_RGB, GPUIMG_U8, 4, "rgbx"},
    {"BGRx", MODEL_RGB, GPUIMG_U8, 4, "bgrx"},
    {"xRGB", MODEL_RGB, GPUIMG_U8, 4, "xrgb"},
    {"xBGR", MODEL_RGB, GPUIMG_U8, 4, "xbgr"},
    {"GRAY8", MODEL_GREY, GPUIMG_U8, 1, ""},
    {"GRAY16_LE", MODEL_GREY, GPUIMG_U16, 1, ""},
    {"RGBA64_LE", MODEL_RGB, GPUIMG_U16, 4, "rgba"},
    {"NV12", MODEL_YUV, GPUIMG_U8, 1, "nv12"},
    {"I420", MODEL_YUV, GPUIMG_U8, 1, "i420"},
    {"YUY2", MODEL_YUV, GPUIMG_U8, 2, "yuyv"},
    {"UYVY", MODEL_YUV, GPUIMG_U8, 2, "uyvy"},
    MOSAICS("", GPUIMG_U8),
    MOSAICS("16le", GPUIMG_U16),
    MOSAICS("14le", GPUIMG_U16),
    MOSAICS("12le", GPUIMG_U16),
    MOSAICS("10le", GPUIMG_U16),
    {0},
};

bool format_is_planar(const struct format *format)
{
    return format->model == MODEL_YUV && format->channels == 1;
}

bool format_fits(const struct format *format, uint64_t width, uint64_t height)
{
    return !(format->model == MODEL_YUV && width % 2) && !(format_is_planar(format) && height % 2);
}

static const char *media_type(const struct format *format)
{
    return format->model == MODEL_MOSAIC ? "video/x-bayer" : "video/x-raw";
}

GstCaps *format_caps(const struct format *format, int width, int height)
{
    return gst_caps_new_simple(media_type(format), "format", G_TYPE_STRING, format->name, "width",
                               G_TYPE_INT, width, "height", G_TYPE_INT, height, NULL);
}

GstCaps *formats_caps(bool (*passes)(const struct format *, const void *), const void *context)
{
    GstCaps *caps = gst_caps_new_empty();
    for (const struct format *format = formats; format->name; format++)
        if (!passes || passes(format, context))
            gst_caps_append(caps, format_caps(format, 1, 1));
    gst_caps_set_simple(caps, "width", GST_TYPE_INT_RANGE, 1, G_MAXINT, "height",
                        GST_TYPE_INT_RANGE, 1, G_MAXINT, "framerate", GST_TYPE_FRACTION_RANGE, 0, 1,
                        G_MAXINT, 1, NULL);
    return gst_caps_simplify(caps);
}

GstCaps *caps_settle(GstCaps *caps, const GstStructure *wanted)
{
    caps = gst_caps_make_writable(gst_caps_truncate(caps));
    GstStructure *fields = gst_caps_get_structure(caps, 0);
    for (int i = 0; i < gst_structure_n_fields(wanted); i++) {
        const char *name = gst_structure_nth_field_name(wanted, i);
        const GValue *value = gst_structure_get_value(wanted, name);
        const GValue *allowed = gst_structure_get_value(fields, name);
        if (!allowed || gst_value_intersect(NULL, allowed, value))
            gst_structure_set_value(fields, name, value);
    }
    return gst_caps_fixate(caps);
}

bool video_from_caps(struct video *video, const GstCaps *caps, GError **error)
{
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    const char *name = gst_structure_get_string(fields, "format");
    const struct format *format = formats;
    while (format->name && g_strcmp0(format->name, name) != 0)
        format++;

    g_autoptr(GstCaps) raw = gst_caps_copy(caps);
    if (format->model == MODEL_MOSAIC) {
        gst_structure_set_name(gst_caps_get_structure(raw, 0), "video/x-raw");
        gst_caps_set_simple(raw, "format", G_TYPE_STRING,
                            format->type == GPUIMG_U8 ? "GRAY8" : "GRAY16_LE", NULL);
    }
    GstVideoInfo *info = &video->info;
    if (!format->name || !gst_video_info_from_caps(info, raw)) {
        g_autofree char *text = gst_caps_to_string(caps);
        return fail_format(error, "cannot use the caps %s", text);
    }
    if (!format_fits(format, info->width, info->height))
        return fail_format(error, "%s video of %dx%d has an odd side; convert it to RGB first",
                           name, info->width, info->height);
    if (format->model == MODEL_MOSAIC) {
        /* GStreamer pads a mosaic's rows to four samples, of whatever size. */
        info->stride[0] = GST_ROUND_UP_4(info->width) * gpuimg_type_size(format->type);
        info->size = (gsize)info->stride[0] * info->height;
    }
    video->format = format;
    return true;
}

static bool is_i420(const struct video *video)
{
    return GST_VIDEO_INFO_FORMAT(&video->info) == GST_VIDEO_FORMAT_I420;
}

struct gpuimg_layout video_array(const struct video *video)
{
    const GstVideoInfo *info = &video->info;
    return (struct gpuimg_layout){
        .size = sizeof(struct gpuimg_layout),
        .type = video->format->type,
        .channels = video->format->channels,
        .width = info->width,
        .height = (uint64_t)info->height + (format_is_planar(video->format) ? info->height / 2 : 0),
        /* Two rows of I420's chroma share a row of the array, with no padding between them. */
        .row_stride = is_i420(video) ? info->width : info->stride[0],
    };
}

/* In all of these formats, plane N starts with component N. */
static gsize plane_rows(const struct video *video, guint plane)
{
    return GST_VIDEO_INFO_COMP_HEIGHT(&video->info, plane);
}

static gsize plane_row_bytes(const struct video *video, guint plane)
{
    return (gsize)GST_VIDEO_INFO_COMP_WIDTH(&video->info, plane) *
           GST_VIDEO_INFO_COMP_PSTRIDE(&video->info, plane);
}

GstVideoInfo video_planes_in_array(const struct video *video, uint64_t row_stride)
{
    GstVideoInfo planes = video->info;
    planes.size = 0;
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(&planes); i++) {
        planes.offset[i] = planes.size;
        planes.stride[i] = i && is_i420(video) ? row_stride / 2 : row_stride;
        planes.size += planes.stride[i] * plane_rows(video, i);
    }
    return planes;
}

static GstVideoInfo planes_in_buffer(const struct video *video, GstBuffer *buffer)
{
    GstVideoInfo planes = video->info;
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    if (meta) {
        memcpy(planes.offset, meta->offset, sizeof planes.offset);
        memcpy(planes.stride, meta->stride, sizeof planes.stride);
    }
    return planes;
}

bool video_is_array(const struct video *video, GstBuffer *buffer, gsize *start)
{
    const GstVideoInfo array = video_planes_in_array(video, video_array(video).row_stride);
    const GstVideoInfo planes = planes_in_buffer(video, buffer);
    *start = planes.offset[0];
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(&array); i++)
        if (planes.stride[i] != array.stride[i] || planes.offset[i] != *start + array.offset[i])
            return false;
    return *start + array.size <= gst_buffer_get_size(buffer);
}

/* Maps only the memory that a plane lies in. Returns its first row, or NULL if it is not there. */
static uint8_t *map_plane(const struct video *video, guint plane, GstBuffer *buffer,
                          GstMapFlags access, GstMapInfo *map, int64_t *stride)
{
    const GstVideoInfo planes = planes_in_buffer(video, buffer);
    *stride = planes.stride[plane];
    const gsize row_bytes = plane_row_bytes(video, plane), step = llabs(*stride);
    const gsize to_last_row = step * (plane_rows(video, plane) - 1);
    const gsize before = *stride < 0 ? to_last_row : 0;
    guint first, count;
    gsize skip;
    if (step < row_bytes || planes.offset[plane] < before ||
        !gst_buffer_find_memory(buffer, planes.offset[plane] - before, to_last_row + row_bytes,
                                &first, &count, &skip) ||
        !gst_buffer_map_range(buffer, first, count, map, access))
        return NULL;
    return map->data + skip + before;
}

static bool copy_planes(const struct video *video, GstBuffer *buffer, GstMapFlags access,
                        uint8_t *array, uint64_t row_stride, GError **error)
{
    const GstVideoInfo in_array = video_planes_in_array(video, row_stride);
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(&in_array); i++) {
        GstMapInfo map;
        int64_t strides[2] = {in_array.stride[i]};
        uint8_t *const rows[2] = {array + in_array.offset[i],
                                  map_plane(video, i, buffer, access, &map, &strides[1])};
        if (!rows[1])
            return fail_format(error,
                               "a buffer of %zu bytes does not hold a %dx%d %s frame; without "
                               "video meta that takes %zu, since rows are padded to 4 bytes",
                               gst_buffer_get_size(buffer), video->info.width, video->info.height,
                               video->format->name, video->info.size);
        const int to = access == GST_MAP_WRITE, from = !to;
        const struct gpuimg_array_copy copy = {
            .size = sizeof copy,
            .to = rows[to],
            .from = rows[from],
            .sample_bytes = 1,
            .axes = 2,
            .shape = {plane_rows(video, i), plane_row_bytes(video, i)},
            .to_strides = {strides[to], 1},
            .from_strides = {strides[from], 1},
        };
        const int status = gpuimg_copy_array(&copy);
        gst_buffer_unmap(buffer, &map);
        if (!succeeded(status, error))
            return false;
    }
    return true;
}

bool video_read(const struct video *video, GstBuffer *from, void *to, uint64_t row_stride,
                GError **error)
{
    return copy_planes(video, from, GST_MAP_READ, to, row_stride, error);
}

bool video_write(const struct video *video, GstBuffer *to, const void *from, uint64_t row_stride,
                 GError **error)
{
    return copy_planes(video, to, GST_MAP_WRITE, (uint8_t *)from, row_stride, error);
}
