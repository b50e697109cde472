/* Follows a chain for what a plan does not tell: the Bayer pattern, and the shape of a pixel. */
#include "picture.h"

#include <math.h>
#include <string.h>

/* Each of their output pixels has the colour of the input pixel at its place. */
static const char *const keep_a_mosaic[] = {"copy", "convert",  "flatfield", "lut",
                                            "calc", "channels", NULL};

static const char *const move_pixels[] = {"copy", "flip", "transpose", "crop", NULL};

bool operation_is(const struct gpuimg_operation *operation, const char *name)
{
    return strcmp(operation->name, name) == 0;
}

const char *operation_choice(const struct gpuimg_operation *operation, const char *argument)
{
    return gpuimg_operation_argument(operation, argument)->text;
}

/* NaN if the text does not settle it, so that every comparison fails. */
static double number(const struct gpuimg_operation *operation, const char *name)
{
    const struct gpuimg_argument *argument = gpuimg_operation_argument(operation, name);
    return argument->count && !(argument->flags & GPUIMG_ARGUMENT_VARIES) ? argument->numbers[0]
                                                                          : NAN;
}

bool chain_only_moves(const gpuimg_chain *chain)
{
    const struct gpuimg_operation *operation;
    for (size_t i = 0; (operation = gpuimg_chain_operation(chain, i)); i++) {
        const bool turns = operation_is(operation, "rotate") &&
                           fmod(number(operation, "deg"), 90) == 0 &&
                           number(operation, "expand") == 1;
        if (!turns && !g_strv_contains(move_pixels, operation->name))
            return false;
    }
    return true;
}

/* The pattern becomes that of the 2x2 pixels whose corner is at x, y. */
static void start_at(struct picture *picture, int x, int y)
{
    const struct picture before = *picture;
    for (int i = 0; i < 4; i++)
        picture->pattern[i] = before.pattern[i ^ (x & 1) ^ (y & 1) << 1];
}

static void flip(struct picture *picture, bool horizontally)
{
    start_at(picture, horizontally ? picture->width - 1 : 0,
             horizontally ? 0 : picture->height - 1);
}

static void transpose(struct picture *picture)
{
    const struct picture before = *picture;
    picture->is_on_its_side = !before.is_on_its_side;
    picture->pattern[1] = before.pattern[2];
    picture->pattern[2] = before.pattern[1];
    picture->width = before.height;
    picture->height = before.width;
}

/* These three return whether a mosaic is still one. */
static bool rotate(struct picture *picture, const struct gpuimg_operation *operation)
{
    const double degrees = fmod(number(operation, "deg"), 360);
    if (fmod(degrees, 90) != 0)
        return false;
    const int turns = ((int)degrees / 90 + 4) % 4;
    for (int i = 0; i < turns; i++) {
        transpose(picture);
        flip(picture, true);
    }
    return turns % 2 == 0 || number(operation, "expand") == 1;
}

static bool crop(struct picture *picture, const struct gpuimg_operation *operation)
{
    const double x = number(operation, "x"), y = number(operation, "y");
    if (isnan(x) || isnan(y))
        return false;
    start_at(picture, (int)x, (int)y);
    picture->width = (int)number(operation, "w");
    picture->height = (int)number(operation, "h");
    return true;
}

static bool follow(struct picture *picture, const struct gpuimg_operation *operation)
{
    if (operation_is(operation, "rotate"))
        return rotate(picture, operation);
    if (operation_is(operation, "crop"))
        return crop(picture, operation);
    if (operation_is(operation, "badpixels"))
        return number(operation, "bayer") == 1;
    if (operation_is(operation, "flip"))
        flip(picture, operation_choice(operation, "axis")[0] == 'h');
    else if (operation_is(operation, "transpose"))
        transpose(picture);
    else
        return g_strv_contains(keep_a_mosaic, operation->name);
    return true;
}

/* Blocks with even sides have the same share of each colour, and so make a grey picture. */
static bool bins_whole_patterns(const struct gpuimg_operation *operation)
{
    if (!operation_is(operation, "bin"))
        return false;
    const double n = number(operation, "n"), m = number(operation, "m");
    return fmod(n, 2) == 0 && (isnan(m) || fmod(m, 2) == 0);
}

static bool end_mosaic(struct picture *picture, const struct gpuimg_operation *operation,
                       GError **error)
{
    if (operation_is(operation, "demosaic")) {
        const char *named = operation_choice(operation, "pattern");
        if (strcmp(named, picture->pattern) != 0)
            return fail_format(error, "the chain has 'demosaic %s', but the video is %s there",
                               named, picture->pattern);
    } else if (!bins_whole_patterns(operation)) {
        return fail_format(error,
                           "this '%s' would mix up the colours of Bayer video; put "
                           "'demosaic' before it",
                           operation->name);
    }
    memset(picture->pattern, 0, sizeof picture->pattern);
    return true;
}

bool picture_after(const gpuimg_chain *chain, const struct video *input, struct picture *picture,
                   GError **error)
{
    *picture = (struct picture){.width = input->info.width, .height = input->info.height};
    if (input->format->model == MODEL_MOSAIC)
        g_strlcpy(picture->pattern, input->format->order, sizeof picture->pattern);
    const struct gpuimg_operation *operation;
    for (size_t i = 0; (operation = gpuimg_chain_operation(chain, i)); i++)
        if (!follow(picture, operation) && picture->pattern[0] &&
            !end_mosaic(picture, operation, error))
            return false;
    return true;
}
