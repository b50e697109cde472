/* The syntax of the operations that move whole pixels. */
#include "proto/ops/orient.h"

#include "proto/op.h"

#define CROP_PARAM(param_name, least, varies, text)                                        \
    {                                                                                      \
        .name = (param_name), .kind = PARAM_INTEGER, .positional = true, .required = true, \
        .may_vary = (varies), .min = (least), .max = GPUIMG_MAX_SIDE, .help = (text)       \
    }

const struct op_spec orient_specs[] = {
    {
        .name = "copy",
        .summary = "The input, unchanged",
        .details = "As a branch, it returns the frames as they are at that point of the chain.",
        .example = "copy",
    },
    {
        .name = "flip",
        .summary = "Mirror each frame",
        .example = "flip h",
        .params[FLIP_AXIS] = {.name = "axis",
                              .kind = PARAM_CHOICE,
                              .positional = true,
                              .required = true,
                              .choices = "h|v",
                              .help = "h swaps left and right, v swaps top and bottom"},
    },
    {
        .name = "transpose",
        .summary = "Swap rows and columns",
        .example = "transpose",
    },
    {
        .name = "crop",
        .summary = "Keep a rectangle, which must lie inside the frame",
        .example = "crop 100 50 640 480",
        .params[CROP_X] = CROP_PARAM("x", 0, true, "the first column"),
        .params[CROP_Y] = CROP_PARAM("y", 0, true, "the first row"),
        .params[CROP_WIDTH] = CROP_PARAM("w", 1, false, "the width"),
        .params[CROP_HEIGHT] = CROP_PARAM("h", 1, false, "the height"),
    },
    {0},
};
