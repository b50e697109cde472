/* When the engine expects a client's next job. */
#include "tests/unit/checks.h"

#include "daemon/engine/pace.h"
#include "proto/clock.h"

#define START NS_PER_S
#define PERIOD (33 * NS_PER_MS)
#define JOB_NS (200 * NS_PER_US)
#define SPIN_NS (2 * NS_PER_MS)

struct camera {
    struct pace pace;
    uint64_t last; /* when its latest job came */
};

static void send_after(struct camera *camera, uint64_t gap)
{
    camera->last += gap;
    pace_note(&camera->pace, camera->last, gap - JOB_NS);
}

static struct camera steady_camera(uint64_t period, int frames)
{
    struct camera camera = {.last = START};
    for (int i = 0; i < frames; i++)
        send_after(&camera, period);
    return camera;
}

/* The window holds that moment, and polling through it would take under an eighth of the time. */
static void assert_expects(const struct camera *camera, uint64_t now, uint64_t moment)
{
    struct window window;
    assert_true(pace_next_frame(&camera->pace, now, &window));
    assert_in_range(moment, window.opens + 1, window.closes - 1);
    assert_in_range(window.closes - window.opens, 1, PERIOD / 8);
}

static void four_frames_give_the_period(void **state)
{
    (void)state;
    struct window window;
    struct camera camera = steady_camera(PERIOD, 3);
    assert_false(pace_next_frame(&camera.pace, camera.last, &window));
    send_after(&camera, PERIOD);
    assert_expects(&camera, camera.last, camera.last + PERIOD);
}

static void jitter_opens_the_window_earlier(void **state)
{
    (void)state;
    const uint64_t jitter = 600 * NS_PER_US;
    struct camera camera = steady_camera(PERIOD, 6);
    send_after(&camera, PERIOD + jitter);
    send_after(&camera, PERIOD - jitter);
    assert_expects(&camera, camera.last, camera.last + PERIOD - jitter);
    assert_expects(&camera, camera.last, camera.last + PERIOD + jitter);
}

static void a_dropped_frame_is_survived_and_a_stopped_camera_forgotten(void **state)
{
    (void)state;
    struct camera camera = steady_camera(PERIOD, 9);
    assert_expects(&camera, camera.last + PERIOD * 3 / 2, camera.last + 2 * PERIOD);
    send_after(&camera, 2 * PERIOD);
    assert_expects(&camera, camera.last, camera.last + PERIOD);
    struct window window;
    assert_false(pace_next_frame(&camera.pace, camera.last + 4 * PERIOD, &window));
}

static void a_time_lapse_costs_little_polling(void **state)
{
    (void)state;
    const struct camera camera = steady_camera(600 * NS_PER_S, 5);
    struct window window;
    assert_true(pace_next_frame(&camera.pace, camera.last, &window));
    assert_in_range(window.closes - window.opens, 1, 25 * NS_PER_MS);
}

static void a_new_rate_is_learnt(void **state)
{
    (void)state;
    struct camera camera = steady_camera(PERIOD, 20);
    for (int i = 0; i < 5; i++)
        send_after(&camera, PERIOD / 3);
    assert_expects(&camera, camera.last, camera.last + PERIOD / 3);
}

static void several_jobs_for_a_frame_count_as_one(void **state)
{
    (void)state;
    const uint64_t follow_up = JOB_NS + 30 * NS_PER_US;
    struct camera camera = {.last = START};
    for (int i = 0; i < 8; i++) {
        send_after(&camera, PERIOD - follow_up);
        send_after(&camera, follow_up);
    }
    assert_expects(&camera, camera.last, camera.last - follow_up + PERIOD);
    assert_in_range(pace_linger(&camera.pace, SPIN_NS), follow_up - JOB_NS, SPIN_NS / 4);
}

static void irregular_triggers_are_not_waited_for(void **state)
{
    (void)state;
    static const uint64_t gaps_ms[] = {7, 41, 19, 55, 12, 33, 26, 48};
    struct camera camera = {.last = START};
    struct window window;
    for (size_t i = 0; i < 3 * PACE_HISTORY; i++) {
        send_after(&camera, gaps_ms[i % PACE_HISTORY] * NS_PER_MS);
        assert_false(pace_next_frame(&camera.pace, camera.last, &window));
    }
}

static void the_engine_lingers_only_for_clients_that_come_back_soon(void **state)
{
    (void)state;
    const struct camera unknown = steady_camera(PERIOD, 2), slow = steady_camera(PERIOD, 9);
    const struct camera quick = steady_camera(1500 * NS_PER_US, 9);
    assert_int_equal(pace_linger(&unknown.pace, SPIN_NS), SPIN_NS);
    assert_int_equal(pace_linger(&slow.pace, SPIN_NS), 0);
    assert_int_equal(pace_linger(&quick.pace, SPIN_NS), SPIN_NS);
    /* An operator who sets spin_us above the period gets polling throughout. */
    assert_true(pace_linger(&slow.pace, NS_PER_S) > PERIOD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(four_frames_give_the_period),
        cmocka_unit_test(jitter_opens_the_window_earlier),
        cmocka_unit_test(a_dropped_frame_is_survived_and_a_stopped_camera_forgotten),
        cmocka_unit_test(a_time_lapse_costs_little_polling),
        cmocka_unit_test(a_new_rate_is_learnt),
        cmocka_unit_test(several_jobs_for_a_frame_count_as_one),
        cmocka_unit_test(irregular_triggers_are_not_waited_for),
        cmocka_unit_test(the_engine_lingers_only_for_clients_that_come_back_soon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
