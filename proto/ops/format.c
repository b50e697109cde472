/* The syntax of the formats for encoders and networks. */
#include "proto/ops/format.h"

#include "proto/op.h"

#define YUV_PARAMS                                                                              \
    .params[YUV_FORMAT] = {.name = "format",                                                    \
                           .kind = PARAM_CHOICE,                                                \
                           .positional = true,                                                  \
                           .required = true,                                                    \
                           .choices = "nv12|i420|yuyv|uyvy",                                    \
                           .help = "how the YUV samples are arranged"},                         \
    .params[YUV_MATRIX] = {.name = "matrix",                                                    \
                           .kind = PARAM_CHOICE,                                                \
                           .choices = "bt601|bt709|identity",                                   \
                           .help = "the weights of the colours; HD video uses bt709; identity " \
                                   "keeps V, Y and U as they are"},                             \
    .params[YUV_RANGE] = {.name = "range",                                                      \
                          .kind = PARAM_CHOICE,                                                 \
                          .choices = "limited|full",                                            \
                          .help = "black and white are 16 and 235, or 0 and 255"}

const struct op_spec format_specs[] = {
    {
        .name = "fromyuv",
        .summary = "RGB from a camera's or a decoder's YUV",
        .details =
            "Gives u8x3. For a picture of W x H, nv12 and i420 frames are one channel of u8, "
            "W wide and 3H/2 high; yuyv and uyvy frames are u8x2. Pixels that share a "
            "chroma sample all take its value.",
        .example = "fromyuv nv12 matrix=bt709",
        YUV_PARAMS,
    },
    {
        .name = "toyuv",
        .summary = "YUV for an encoder, from RGB",
        .details = "Takes u8x3 with an even width. nv12 and i420 also need an even height H, and "
                   "give one channel that is 3H/2 high; yuyv and uyvy give u8x2. A chroma sample "
                   "is the mean of the pixels that share it.",
        .example = "toyuv nv12 matrix=bt709",
        YUV_PARAMS,
    },
    {
        .name = "planar",
        .summary = "Put the channels one below another",
        .details = "C channels of W x H become one channel, W wide and C x H high. That is a "
                   "network's CHW order. It takes any type, and may follow convert f16.",
        .example = "planar",
    },
    {0},
};
