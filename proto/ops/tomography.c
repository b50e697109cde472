/* The syntax of back-projection. */
#include "proto/ops/tomography.h"

#include "proto/op.h"

const struct op_spec tomography_specs[] = {
    {
        .name = "backproject",
        .summary = "Reconstruct an f32 slice from each parallel-beam sinogram",
        .details = "A frame has one row per angle and one column per detector pixel. The slice is "
                   "that of scikit-image's iradon with circle=False, and the axis of rotation is "
                   "at its pixel size // 2, size // 2.",
        .example = "backproject center=31.5 filter=hann",
        .params[BACKPROJECT_ANGLES] = {.name = "angles",
                                       .kind = PARAM_TABLE,
                                       .help = "each row's angle in degrees; by default they are "
                                               "spread evenly over 180"},
        .params[BACKPROJECT_CENTER] = {.name = "center",
                                       .kind = PARAM_REAL,
                                       .may_vary = true,
                                       .no_fallback = true,
                                       .help = "the column of the axis of rotation; by default "
                                               "width // 2"},
        .params[BACKPROJECT_SIZE] = {.name = "size",
                                     .kind = PARAM_INTEGER,
                                     .min = 1,
                                     .max = BACKPROJECT_MAX_SIDE,
                                     .no_fallback = true,
                                     .help = "the slice's side; by default the sinogram's width"},
        .params[BACKPROJECT_FILTER] = {.name = "filter",
                                       .kind = PARAM_CHOICE,
                                       .choices = "ramp|shepp-logan|hann|none|cosine|hamming",
                                       .help = "ramp is the sharpest, and hann the least noisy"},
    },
    {0},
};
