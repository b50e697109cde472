/* A client that rewrites one frame's counts between passes cannot steer the sweep of the next. */
#include "tests/unit/plans.h"

/* Copies of a wall make every cone long, so that a pass ends in the middle of one. */
#define WALLS 30000
#define FRAME "4x30000:i32"

/* Returns the output for two frames. With `zero`, that of the first is zeroed after every pass. */
static struct view count(const struct stage *stage, bool zero)
{
    uint32_t unfinished = true;
    struct stage_io io = {
        .in = make_frames(stage->in, 2),
        .out = make_frames(stage->out, 2),
        .frames = 2,
        .scratch = malloc(stage->scratch_bytes + 2 * stage->scratch_bytes_per_frame),
        .unfinished = &unfinished,
    };
    for (int i = 0; i < 2 * WALLS; i++)
        memcpy(view_row(&io.in, i / WALLS, i % WALLS), (int32_t[]){1, 2, 5, 4}, io.in.row_stride);
    for (; unfinished; io.repeat++) {
        unfinished = false;
        stage->kind->cpu(stage->params, &io);
        if (zero)
            memset(io.out.data, 0, io.out.frame_stride);
    }
    free(io.in.data);
    free(io.scratch);
    return io.out;
}

static void a_cone_that_was_begun_is_not_handed_on(void **state)
{
    (void)state;
    struct plan *plan = make_plan("visibility walls=7x7", FRAME);
    const struct view expected = count(stage_at(plan, 0), false);
    const struct view got = count(stage_at(plan, 0), true);
    assert_memory_equal(view_row(&got, 1, 0), expected.data, expected.frame_stride);
    free(expected.data);
    free(got.data);
    plan_destroy(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cone_that_was_begun_is_not_handed_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
