/* The syntax of the operations that turn ultrasound channel data into images. */
#include "proto/ops/ultrasound.h"

#include "proto/feature.h"
#include "proto/op.h"

#define POSITIVE_PARAM(param_name, text)                                                        \
    {                                                                                           \
        .name = (param_name), .kind = PARAM_REAL, .required = true, .min = ULTRASOUND_SMALLEST, \
        .max = ULTRASOUND_LARGEST, .help = (text)                                               \
    }

#define AXIS_PARAM(param_name, text)                                                          \
    {                                                                                         \
        .name = (param_name), .kind = PARAM_REAL, .required = true, .min_count = AXIS_VALUES, \
        .max_count = AXIS_VALUES, .min = -ULTRASOUND_LARGEST, .max = ULTRASOUND_LARGEST,      \
        .help = (text)                                                                        \
    }

#define FS_PARAM POSITIVE_PARAM("fs", "the sampling frequency in Hz")
#define C_PARAM POSITIVE_PARAM("c", "the speed of sound in m/s")
#define T0_PARAM                                                                                 \
    {                                                                                            \
        .name = "t0", .kind = PARAM_REAL, .min = -ULTRASOUND_LARGEST, .max = ULTRASOUND_LARGEST, \
        .help = "the time of the first sample, in seconds after the transmission"                \
    }

const struct op_spec ultrasound_specs[] = {
    {
        .name = "delaysum",
        .summary = "Delay and sum with a table of sample indices",
        .details = "A frame has one row per element and one column per sample. out[r][c] is the "
                   "sum over e of in[e][table[r][c][e]], and an index of -1 skips its term. The "
                   "result is i32 from 8- and 16-bit samples, else f32. It neither interpolates "
                   "nor turns the phase, so it cannot focus IQ; beamform does, for any probe.",
        .example = "delaysum table=@delays.npy",
        .params[DELAYSUM_TABLE] = {.name = "table",
                                   .kind = PARAM_TABLE,
                                   .positional = true,
                                   .required = true,
                                   .help = "i32 sample indices, rows x columns x elements"},
    },
    {
        .name = "demodulate",
        .summary = "Turn each row of RF samples into IQ",
        .details = "IQ = 2 * lowpass(RF * exp(-2 pi i fc (t0 + n / fs))), as f32x2, with zero "
                   "phase and no decimation.",
        .example = "demodulate fs=20e6 fc=5e6 t0=0 cutoff=2e6",
        .params[DEMODULATE_FS] = FS_PARAM,
        .params[DEMODULATE_FC] = {.name = "fc",
                                  .kind = PARAM_REAL,
                                  .required = true,
                                  .max = ULTRASOUND_LARGEST,
                                  .help = "the carrier frequency in Hz"},
        .params[DEMODULATE_T0] = T0_PARAM,
        .params[DEMODULATE_CUTOFF] =
            POSITIVE_PARAM("cutoff", "the frequency in Hz at which the low-pass gain is one half"),
    },
    {
        .name = "beamform",
        .summary = "Delay and sum a probe's echoes onto a grid",
        .details =
            "A frame has one row per element and one column per sample. The image is f32x2 "
            "from IQ and f32 from RF, and is not normalised. `pitch` describes a linear array that "
            "is centred on x = 0 at z = 0, and `elements` any other. `angles` describes plane "
            "waves, which pass that point at the time `delay`, and `transmit` any others: they "
            "reach a pixel at the least of firing time + distance / c, plus `delay`.",
        .example = "beamform fs=20e6 fc=5e6 c=1540 t0=0 pitch=3e-4 x=-0.0125,1e-4,251 "
                   "z=0.01,1e-4,251",
        .params[BEAMFORM_FS] = FS_PARAM,
        .params[BEAMFORM_FC] = {.name = "fc",
                                .kind = PARAM_REAL,
                                .max = ULTRASOUND_LARGEST,
                                .no_fallback = true,
                                .help =
                                    "the demodulation frequency in Hz; IQ needs it, RF does not"},
        .params[BEAMFORM_C] = C_PARAM,
        .params[BEAMFORM_T0] = T0_PARAM,
        .params[BEAMFORM_PITCH] =
            {.name = "pitch",
             .kind = PARAM_REAL,
             .min = ULTRASOUND_SMALLEST,
             .max = ULTRASOUND_LARGEST,
             .no_fallback = true,
             .help = "the spacing of a linear array's elements in metres; give this or `elements`"},
        .params[BEAMFORM_X] = AXIS_PARAM("x", "the columns as FIRST,STEP,COUNT, in metres"),
        .params[BEAMFORM_Z] = AXIS_PARAM("z", "the rows' depths as FIRST,STEP,COUNT, in metres"),
        .params[BEAMFORM_FNUMBER] = {.name = "fnumber",
                                     .kind = PARAM_REAL,
                                     .max = ULTRASOUND_LARGEST,
                                     .fallback = 1,
                                     .help = "depth over aperture width; 0 uses all elements"},
        .params[BEAMFORM_WINDOW] = {.name = "window",
                                    .kind = PARAM_CHOICE,
                                    .choices = "rect|hann|tukey",
                                    .help = "the weights across the aperture"},
        .params[BEAMFORM_DELAY] = {.name = "delay",
                                   .kind = PARAM_REAL,
                                   .min_count = 1,
                                   .max_count = BEAMFORM_MAX_ANGLES,
                                   .min = -ULTRASOUND_LARGEST,
                                   .max = ULTRASOUND_LARGEST,
                                   .help =
                                       "seconds added to the travel time; one, or one per wave"},
        .params[BEAMFORM_ANGLES] = {.name = "angles",
                                    .kind = PARAM_REAL,
                                    .min_count = 1,
                                    .max_count = BEAMFORM_MAX_ANGLES,
                                    .min = -90,
                                    .max = 90,
                                    .help = "steering towards +x in degrees; that many consecutive "
                                            "frames are summed into one image"},
        .params[BEAMFORM_ELEMENTS] =
            {.name = "elements",
             .kind = PARAM_TABLE,
             .features = FEATURE_ANY_PROBE,
             .help = "in place of `pitch`, a row x, z or x, z, normal for each element: metres, "
                     "and degrees from +z towards +x (0 if left out)"},
        .params[BEAMFORM_TRANSMIT] =
            {.name = "transmit",
             .kind = PARAM_TABLE,
             .features = FEATURE_ANY_PROBE,
             .help = "in place of `angles`, a row for each wave with each element's firing time in "
                     "seconds, or NaN if it is silent"},
    },
    {
        .name = "envelope",
        .summary = "The magnitude of each complex or real pixel, as f32",
        .example = "envelope",
    },
    {
        .name = "bmode",
        .summary = "Log-compress magnitudes to u8, with each frame's peak at 255",
        .details = "255 * (20 log10(|v| / peak) + range) / range, clamped and truncated.",
        .example = "bmode range=50",
        .params[BMODE_RANGE] = {.name = "range",
                                .kind = PARAM_REAL,
                                .positional = true,
                                .min = 0.001,
                                .max = 1000,
                                .fallback = 60,
                                .help = "the decibels between black and white"},
    },
    {
        .name = "doppler",
        .summary = "Axial velocity in m/s from all of a job's IQ frames, as one f32 frame",
        .details = "-(c prf / (4 pi fc)) * arg(sum of IQ[n] * conj(IQ[n + 1])). Motion towards the "
                   "array is positive. A job needs at least two frames to show any.",
        .example = "doppler prf=10e3 fc=5e6 c=1540",
        .params[DOPPLER_PRF] = POSITIVE_PARAM("prf", "the rate of the frames that reach it, in Hz"),
        .params[DOPPLER_FC] = POSITIVE_PARAM("fc", "the carrier frequency in Hz"),
        .params[DOPPLER_C] = C_PARAM,
    },
    {0},
};
