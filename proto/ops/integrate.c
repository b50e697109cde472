/* The syntax of weighted sums. */
#include "proto/ops/integrate.h"

#include "proto/gpuimg_defs.h"
#include "proto/op.h"
#include "proto/ops/reduce.h"

const struct op_spec integrate_specs[] = {
    {
        .name = "integrate",
        .summary = "Add up weighted pixels in bins: rings, regions of interest or spectra",
        .details = "Gives an f64 row of bins per frame, with the input's channels. Each row of the "
                   "table adds weight * sample to a bin. Rows may come in any order, and a pixel "
                   "may be in any number of bins. One NaN makes its bins NaN, unless nan=skip.",
        .example = "integrate weights=@rings.npy bins=2000",
        .params[INTEGRATE_WEIGHTS] = {.name = "weights",
                                      .kind = PARAM_TABLE,
                                      .positional = true,
                                      .required = true,
                                      .help = "a row of bin, pixel, weight for each term, where "
                                              "pixel is y * width + x"},
        .params[INTEGRATE_BINS] = {.name = "bins",
                                   .kind = PARAM_INTEGER,
                                   .min = 1,
                                   .max = INTEGRATE_MAX_BINS,
                                   .no_fallback = true,
                                   .help = "the number of bins; by default the highest plus 1"},
        .params[INTEGRATE_MODE] = {.name = "mode",
                                   .kind = PARAM_CHOICE,
                                   .choices = "sum|mean",
                                   .fallback = INTEGRATE_SUM,
                                   .help = "mean divides by the weights that were used, and is NaN "
                                           "without any"},
        .params[INTEGRATE_NAN] = {.name = "nan",
                                  .kind = PARAM_CHOICE,
                                  .choices = "propagate|skip",
                                  .fallback = NAN_PROPAGATE,
                                  .help = "skip leaves NaNs out, and their weights too"},
        .params[INTEGRATE_PIXELS] = {.name = "pixels",
                                     .kind = PARAM_INTEGER,
                                     .min = 1,
                                     .max = GPUIMG_MAX_FRAME_BYTES,
                                     .no_fallback = true,
                                     .help = "the width * height that the table was made for; "
                                             "if given, other frames are refused"},
    },
    {0},
};
