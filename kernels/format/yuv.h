/*
 * The stages that convert between RGB and YUV: where each format keeps its samples, and the
 * fixed-point arithmetic of both back ends.
 */
#ifndef KERNELS_FORMAT_YUV_H
#define KERNELS_FORMAT_YUV_H

#include "kernels/format/format.h"
#include "proto/ops/format.h"

enum {
    RGB_CHANNELS = 3,
    YUV_FRACTION_BITS = 20, /* of every weight; the sums below then still fit 32 bits */
    YUV_HALF_COUNT = 1 << (YUV_FRACTION_BITS - 1),
};

struct yuv {
    enum yuv_format format;
    int64_t width, height; /* of the picture */
    int32_t black;         /* its luma */
    int32_t no_chroma;     /* a grey's U and V */

    /* From RGB: the weights of red, green and blue. */
    int32_t to_luma[RGB_CHANNELS], to_u[RGB_CHANNELS], to_v[RGB_CHANNELS];

    /* To RGB: the weights of luma, U and V. */
    int32_t from_luma[RGB_CHANNELS], red_from_v, green_from_u, green_from_v, blue_from_u;
};

/* ---- Where the samples are ---- */

/* Whether chroma lies below the luma, and serves 2x2 pixels. Otherwise it serves 2x1. */
SHARED_FN bool yuv_has_planes(enum yuv_format format)
{
    return format == YUV_NV12 || format == YUV_I420;
}

/* Of the two channels of yuyv and uyvy. The other holds U in even pixels, and V in odd ones. */
SHARED_FN int yuv_luma_channel(enum yuv_format format)
{
    return format == YUV_UYVY;
}

struct position {
    int64_t x, y;
};

enum chroma { CHROMA_U, CHROMA_V };

/*
 * Where a frame with planes has the chroma of the picture's pixel (x, y). nv12 has rows in which U
 * and V alternate. i420 has all rows of U and then all of V, two of them to a row of the frame.
 */
SHARED_FN struct position chroma_position(const struct yuv *yuv, enum chroma chroma, int64_t x,
                                          int64_t y)
{
    const int64_t half_row = (chroma == CHROMA_V ? yuv->height / 2 : 0) + y / 2;
    const struct position nv12 = {x - x % 2 + chroma, yuv->height + y / 2};
    const struct position i420 = {(half_row % 2 * yuv->width + x) / 2, yuv->height + half_row / 2};
    return yuv->format == YUV_NV12 ? nv12 : i420;
}

/* ---- Arithmetic. Results are rounded, but not yet saturated. ---- */

SHARED_FN int32_t yuv_weigh(const int32_t *weights, const int32_t *rgb)
{
    return weights[0] * rgb[0] + weights[1] * rgb[1] + weights[2] * rgb[2];
}

SHARED_FN int32_t luma_of_rgb(const struct yuv *yuv, const int32_t *rgb)
{
    return (yuv_weigh(yuv->to_luma, rgb) + (yuv->black << YUV_FRACTION_BITS) + YUV_HALF_COUNT) >>
           YUV_FRACTION_BITS;
}

/* The mean chroma of four pixels, from the sums of their red, green and blue. */
SHARED_FN int32_t chroma_of_sums(const struct yuv *yuv, enum chroma chroma, const int32_t *sums)
{
    const int32_t bias = 4 * ((yuv->no_chroma << YUV_FRACTION_BITS) + YUV_HALF_COUNT);
    return (yuv_weigh(chroma == CHROMA_U ? yuv->to_u : yuv->to_v, sums) + bias) >>
           (YUV_FRACTION_BITS + 2);
}

SHARED_FN void rgb_of_yuv(const struct yuv *yuv, int32_t luma, int32_t u, int32_t v, int32_t *rgb)
{
    /* Grouped so that pixels with the same chroma share all but the last product and sum. */
    const int32_t bias = YUV_HALF_COUNT, blueness = u - yuv->no_chroma,
                  redness = v - yuv->no_chroma;
    const int32_t tints[RGB_CHANNELS] = {
        bias + yuv->red_from_v * redness,
        bias + yuv->green_from_u * blueness + yuv->green_from_v * redness,
        bias + yuv->blue_from_u * blueness,
    };
    for (int c = 0; c < RGB_CHANNELS; c++)
        rgb[c] = (yuv->from_luma[c] * (luma - yuv->black) + tints[c]) >> YUV_FRACTION_BITS;
}

/* ---- The stages ---- */

LAUNCHER struct rect fromyuv_footprint(const void *params, struct rect out);
LAUNCHER struct rect toyuv_footprint(const void *params, struct rect out);

LAUNCHER void fromyuv_cuda(const void *params, const struct stage_io *io, void *stream);
LAUNCHER void toyuv_cuda(const void *params, const struct stage_io *io, void *stream);

#ifndef __CUDACC__
void yuv_set_weights(struct yuv *yuv, enum yuv_matrix matrix, enum yuv_range range);

void fromyuv_cpu(const void *params, const struct stage_io *io);
void toyuv_cpu(const void *params, const struct stage_io *io);
#endif

#endif
