/* Back-projection on the CPU, one square at a time. */
#include "kernels/host_fma.h"
#include "kernels/tomography/backproject.h"

/* The pixels of a square that a run makes, counted from its middle, and their sums. */
struct patch {
    struct square square;
    int left, right, top, bottom;
    float sums[SQUARE_SIDE][SQUARE_SIDE];
};

static bool is_on_detector(const struct backproject *scan, const struct shadow *shadow, int angle,
                           float position, int32_t x, int32_t y)
{
    const float depth = shadow_depth(scan, shadow, position);
    return fabsf(depth) < EDGE_DOUBT ? meets_detector(scan, angle, x, y) : depth > 0;
}

static void add_angle(const struct backproject *scan, const float *row, int angle,
                      struct patch *patch)
{
    const struct square square = patch->square;
    const struct shadow shadow = shadow_of(scan, square, angle);
    if (shadow.overlap == OFF_DETECTOR)
        return;
    struct segment segments[SHADOW_COLUMNS];
    for (int i = 0; i < SHADOW_COLUMNS; i++)
        segments[i] = segment_at(scan, row, shadow.origin, i - SHADOW_HALF);

    /* Loops over a square's whole width have a constant length, so they become vector code. */
    for (int dy = patch->top; dy < patch->bottom; dy++) {
        float positions[SQUARE_SIDE], *sums = patch->sums[dy + SQUARE_HALF];
        int32_t indices[SQUARE_SIDE];
        for (int i = 0; i < SQUARE_SIDE; i++) {
            positions[i] = shadow_position(&shadow, (float)(i - SQUARE_HALF), (float)dy);
            const int32_t whole = (int32_t)positions[i];
            indices[i] = SHADOW_HALF + whole - ((float)whole > positions[i]);
        }
        if (shadow.overlap == ON_DETECTOR) {
            for (int i = 0; i < SQUARE_SIDE; i++)
                sums[i] += segment_value(segments[indices[i]], positions[i]);
            continue;
        }
        for (int dx = patch->left; dx < patch->right; dx++) {
            const int i = dx + SQUARE_HALF;
            if (is_on_detector(scan, &shadow, angle, positions[i], square.x + dx, square.y + dy))
                sums[i] += segment_value(segments[indices[i]], positions[i]);
        }
    }
}

static void make_square(const struct backproject *scan, const struct stage_io *io, int64_t frame,
                        int64_t left, int64_t top)
{
    /* The square's middle, within the output's tile. */
    const int64_t x = left + SQUARE_HALF - io->out.x0, y = top + SQUARE_HALF - io->out.y0;
    struct patch patch = {
        .square = square_at(scan, left, top),
        .left = (int)max64(-SQUARE_HALF, -x),
        .right = (int)min64(SQUARE_HALF, io->out.width - x),
        .top = (int)max64(-SQUARE_HALF, -y),
        .bottom = (int)min64(SQUARE_HALF, io->out.height - y),
    };
    for (int angle = 0; angle < scan->angles; angle++)
        add_angle(scan, (const float *)view_row(&io->in, frame, angle), angle, &patch);
    for (int dy = patch.top; dy < patch.bottom; dy++) {
        float *to = (float *)view_row(&io->out, frame, y + dy);
        for (int dx = patch.left; dx < patch.right; dx++)
            to[x + dx] = backproject_finish(scan, patch.sums[dy + SQUARE_HALF][dx + SQUARE_HALF]);
    }
}

WITH_FMA static void make_square_fma(const struct backproject *scan, const struct stage_io *io,
                                     int64_t frame, int64_t left, int64_t top)
{
    make_square(scan, io, frame, left, top);
}

void backproject_cpu(const void *params, const struct stage_io *io)
{
    const struct view *out = &io->out;
    for (int64_t frame = 0; frame < io->frames; frame++)
        for (int64_t top = out->y0 - out->y0 % SQUARE_SIDE; top < out->y0 + out->height;
             top += SQUARE_SIDE)
            for (int64_t left = out->x0 - out->x0 % SQUARE_SIDE; left < out->x0 + out->width;
                 left += SQUARE_SIDE)
                (HOST_HAS_FMA ? make_square_fma : make_square)(params, io, frame, left, top);
}
