/* Works out the weights and the footprints of the YUV stages. */
#include "kernels/format/yuv.h"

#include <math.h>

/* In the limited range luma runs from 16 to 235, and chroma from 16 to 240. */
enum { LIMITED_BLACK = 16, LIMITED_LUMA_SPAN = 219, LIMITED_CHROMA_SPAN = 224 };
enum { NO_CHROMA = 128 };

static int32_t fixed(double weight)
{
    return (int32_t)lrint(ldexp(weight, YUV_FRACTION_BITS));
}

/* Green takes up the rounding of the others, so that a grey has no chroma at all. */
static void set_row(int32_t *weights, double red, double blue, double total)
{
    weights[0] = fixed(red);
    weights[2] = fixed(blue);
    weights[1] = fixed(total) - weights[0] - weights[2];
}

/* Green is Y, blue is U and red is V. All other weights are 0 already. */
static void set_identity(struct yuv *yuv)
{
    yuv->to_luma[1] = yuv->to_u[2] = yuv->to_v[0] = fixed(1);
    yuv->from_luma[1] = yuv->blue_from_u = yuv->red_from_v = fixed(1);
}

void yuv_set_weights(struct yuv *yuv, enum yuv_matrix matrix, enum yuv_range range)
{
    if (matrix == YUV_IDENTITY) {
        set_identity(yuv);
        return;
    }
    const double red = matrix == YUV_BT709 ? 0.2126 : 0.299;
    const double blue = matrix == YUV_BT709 ? 0.0722 : 0.114, green = 1 - red - blue;
    const bool limited = range == YUV_LIMITED;
    const double luma_scale = limited ? (double)LIMITED_LUMA_SPAN / UINT8_MAX : 1;
    const double chroma_scale = limited ? (double)LIMITED_CHROMA_SPAN / UINT8_MAX : 1;

    /* U is blue less luma, and V is red less luma, each scaled to fill the range. */
    const double u_scale = chroma_scale / (2 * (1 - blue)),
                 v_scale = chroma_scale / (2 * (1 - red));
    yuv->black = limited ? LIMITED_BLACK : 0;
    yuv->no_chroma = NO_CHROMA;
    set_row(yuv->to_luma, red * luma_scale, blue * luma_scale, luma_scale);
    set_row(yuv->to_u, -red * u_scale, (1 - blue) * u_scale, 0);
    set_row(yuv->to_v, (1 - red) * v_scale, -blue * v_scale, 0);

    for (int c = 0; c < RGB_CHANNELS; c++)
        yuv->from_luma[c] = fixed(1 / luma_scale);
    yuv->red_from_v = fixed(1 / v_scale);
    yuv->green_from_u = fixed(-blue / green / u_scale);
    yuv->green_from_v = fixed(-red / green / v_scale);
    yuv->blue_from_u = fixed(1 / u_scale);
}

/* With planes, a footprint reaches from the tile's first row of luma to its last of chroma. */
struct rect fromyuv_footprint(const void *params, struct rect out)
{
    const struct yuv *yuv = params;
    struct rect in = {out.x - out.x % 2, out.y, round_up(out.x % 2 + out.width, 2), out.height};
    if (yuv_has_planes(yuv->format))
        in.height = chroma_position(yuv, CHROMA_V, 0, out.y + out.height - 1).y + 1 - out.y;
    if (yuv->format == YUV_I420)
        in = (struct rect){0, in.y, yuv->width, in.height};
    return in;
}

/* A footprint holds whole blocks of the pixels that share their chroma. */
struct rect toyuv_footprint(const void *params, struct rect out)
{
    const struct yuv *yuv = params;
    const int64_t x = out.x - out.x % 2, width = round_up(out.x % 2 + out.width, 2);
    if (!yuv_has_planes(yuv->format))
        return (struct rect){x, out.y, width, out.height};
    if (out.y + out.height <= yuv->height)
        return (struct rect){x, out.y - out.y % 2, width, round_up(out.y % 2 + out.height, 2)};
    if (yuv->format == YUV_I420)
        return (struct rect){0, 0, yuv->width, yuv->height};
    if (out.y >= yuv->height)
        return (struct rect){x, 2 * (out.y - yuv->height), width, 2 * out.height};
    return (struct rect){x, 0, width, yuv->height};
}
