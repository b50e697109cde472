/* Arithmetic on the axes of a stack and on the size of its pixels. */
#include "client/ctl/formats/metadata.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tiff.h>

/* The cosine below which a pixel's sides count as being at a right angle. */
#define RIGHT_ANGLE_SLACK 1e-4

/* The fraction by which pixel sizes may differ and still count as one. */
#define SIZE_SLACK 1e-5

bool axes_add(struct axes *axes, char name, uint64_t length)
{
    if (axes->count == MAX_AXES || !length || length > INT64_MAX / axes_span(axes, 0))
        return false;
    axes->lengths[axes->count] = length;
    axes->names[axes->count++] = name;
    axes->names[axes->count] = '\0';
    return true;
}

int axes_find(const struct axes *axes, char name)
{
    const char *found = memchr(axes->names, name, axes->count);
    return found ? (int)(found - axes->names) : -1;
}

uint64_t axes_length(const struct axes *axes, char name)
{
    const int axis = axes_find(axes, name);
    return axis < 0 ? 1 : axes->lengths[axis];
}

uint64_t axes_span(const struct axes *axes, unsigned first)
{
    uint64_t span = 1;
    for (unsigned axis = first; axis < axes->count; axis++)
        span *= axes->lengths[axis];
    return span;
}

uint64_t axes_coordinate(const struct axes *axes, unsigned axis, uint64_t place)
{
    return place / axes_span(axes, axis + 1) % axes->lengths[axis];
}

unsigned axes_in_use(const struct axes *axes)
{
    unsigned count = 0;
    for (unsigned axis = 0; axis < axes->count; axis++)
        count += axes->lengths[axis] > 1;
    return count;
}

static uint64_t place_of(const uint64_t *places, uint64_t frame)
{
    return places ? places[frame] : frame;
}

bool axes_fit(struct axes *axes, const uint64_t *places, uint64_t frames)
{
    for (uint64_t i = 1; places && i < frames; i++) {
        if (places[i] <= places[i - 1])
            return false;
    }
    struct axes fitted = *axes;
    uint64_t step = 1; /* frames from one coordinate of this axis to the next */
    for (unsigned axis = axes->count; axis-- > 0;) {
        /*
         * This axis's length is the number of steps that it takes before any slower axis advances.
         */
        const uint64_t span = axes_span(axes, axis), block = place_of(places, 0) / span;
        uint64_t length = 1;
        while (length * step < frames && place_of(places, length * step) / span == block)
            length++;
        for (uint64_t i = 0; i < frames; i++) {
            if (axes_coordinate(axes, axis, place_of(places, i)) !=
                axes_coordinate(axes, axis, place_of(places, i / step % length * step)))
                return false;
        }
        fitted.lengths[axis] = length;
        step *= length;
    }
    if (step == frames)
        *axes = fitted;
    return step == frames;
}

bool axes_rename(struct axes *axes, const char *names)
{
    struct axes used = {0}, renamed = {0};
    for (unsigned axis = 0; axis < axes->count; axis++) {
        char name = axes->names[axis];
        if (axes->lengths[axis] == 1 && !strchr(names, name))
            continue;
        if (name == 'Q')
            name = axes_find(axes, 'Z') < 0 ? 'Z' : 'T';
        if (!strchr(names, name) || axes_find(&used, name) >= 0)
            return false;
        axes_add(&used, name, axes->lengths[axis]);
    }
    /* An axis of length 1 may stand anywhere, so keep as close to the order of `names` as can be.
     */
    for (unsigned next = 0; *names; names++) {
        if (axes_find(&used, *names) < 0) {
            axes_add(&renamed, *names, 1);
        } else {
            axes_add(&renamed, used.names[next], used.lengths[next]);
            next++;
        }
    }
    *axes = renamed;
    return true;
}

void quantity_set_unit(struct quantity *quantity, const char *unit, size_t length)
{
    const bool safe = length < sizeof quantity->unit && strcspn(unit, "<>&\"\n") >= length;
    snprintf(quantity->unit, sizeof quantity->unit, "%.*s", safe ? (int)length : 0, unit);
}

bool calibration_is_measured(const struct calibration *calibration)
{
    const double dots = calibration->resolution[0];
    const bool of_a_screen =
        calibration->resolution_unit == RESUNIT_INCH && (dots == 72 || dots == 96);
    return calibration->pixel[0].value > 0 || (dots > 0 && !of_a_screen);
}

/* Changes a pixel's width and height, unless they are unknown. */
static bool follow_sides(double *width, double *height, const double (*map)[2])
{
    if (!(*width > 0 && *height > 0))
        return true;
    const double x[2] = {*width * map[0][0], *height * map[1][0]};
    const double y[2] = {*width * map[0][1], *height * map[1][1]};
    *width = hypot(x[0], x[1]);
    *height = hypot(y[0], y[1]);
    return fabs(x[0] * y[0] + x[1] * y[1]) < RIGHT_ANGLE_SLACK * *width * *height;
}

bool calibration_follow(struct calibration *calibration, const double (*map)[2])
{
    double *resolution = calibration->resolution, sides[2] = {0, 0};
    struct quantity *pixel = calibration->pixel;
    for (int i = 0; i < 2 && resolution[i] > 0; i++)
        sides[i] = 1 / resolution[i];
    if (!map || !follow_sides(&sides[0], &sides[1], map) ||
        !follow_sides(&pixel[0].value, &pixel[1].value, map)) {
        resolution[0] = resolution[1] = 0;
        pixel[0] = pixel[1] = (struct quantity){0};
        return false;
    }
    for (int i = 0; i < 2; i++)
        resolution[i] = sides[i] > 0 ? 1 / sides[i] : 0;
    if (fabs(map[1][0]) > fabs(map[0][0])) {
        const struct quantity width = pixel[0];
        memcpy(pixel[0].unit, pixel[1].unit, sizeof width.unit);
        memcpy(pixel[1].unit, width.unit, sizeof width.unit);
    }
    return true;
}

static bool sizes_agree(double a, double b)
{
    return fabs(a - b) <= SIZE_SLACK * a;
}

bool calibration_pixels_agree(const struct calibration *a, const struct calibration *b)
{
    bool same = true;
    for (int i = 0; i < 2; i++)
        same &= sizes_agree(a->resolution[i], b->resolution[i]) &&
                sizes_agree(a->pixel[i].value, b->pixel[i].value) &&
                strcmp(a->pixel[i].unit, b->pixel[i].unit) == 0;
    return same;
}

void metadata_lose(struct metadata *metadata, const char *what)
{
    const size_t length = strlen(metadata->lost);
    if (!strstr(metadata->lost, what))
        snprintf(metadata->lost + length, sizeof metadata->lost - length, "%s%s",
                 length ? ", " : "", what);
}

void metadata_join_pixel_size(struct metadata *metadata, const struct calibration *other)
{
    const struct calibration *own = &metadata->calibration;
    bool same = true;
    for (int i = 0; i < 2; i++)
        same &= own->resolution[i] == other->resolution[i] &&
                own->pixel[i].value == other->pixel[i].value &&
                strcmp(own->pixel[i].unit, other->pixel[i].unit) == 0;
    if (same)
        return;
    if (calibration_is_measured(own) || calibration_is_measured(other))
        metadata_lose(metadata, "the pixel size, which differs between frames");
    calibration_follow(&metadata->calibration, NULL);
}
