/* Whose job goes next, for clients with given histories. */
#include "tests/unit/checks.h"

#include "daemon/engine/scheduler.h"
#include "proto/clock.h"

enum { CLIENTS = 3, FRAME_BYTES = 4 << 20 };
#define START NS_PER_S

static struct scene {
    struct client clients[CLIENTS];
    struct job jobs[CLIENTS];
    struct plan plan;
    struct slot slots[2];
    struct device device;
    struct isolation isolation;
    struct scheduler scheduler;
    uint64_t now;
} scene;

static int set_scene(void **state)
{
    (void)state;
    memset(&scene, 0, sizeof scene);
    scene.now = START;
    scene.device.slots = scene.slots;
    scene.device.slot_count = 2;
    for (int i = 0; i + 1 < CLIENTS; i++)
        scene.clients[i].next = &scene.clients[i + 1];
    return 0;
}

/* A client that has had `service_us` sends a frame, with `unfinished` others before it. */
static void arrive(int index, uint64_t service_us, uint64_t unfinished)
{
    struct client *client = &scene.clients[index];
    scene.jobs[index] = (struct job){.client = client,
                                     .number = unfinished,
                                     .plan = &scene.plan,
                                     .link_bytes = FRAME_BYTES,
                                     .bytes = FRAME_BYTES,
                                     .single_part = true};
    client->waiting = &scene.jobs[index];
    client->admitted = unfinished + 1;
    client->queued = client->admitted;
    client->service = (double)(service_us * NS_PER_US);
    scene.now += NS_PER_US;
    scheduler_note_arrival(client->waiting, scene.now);
}

static void assert_order(int first, int second, int third)
{
    const int order[CLIENTS] = {first, second, third};
    for (int i = 0; i < CLIENTS; i++) {
        struct batch batch;
        assert_true(scheduler_pick(&scene.scheduler, scene.clients, &scene.device, &scene.isolation,
                                   scene.now, &batch));
        assert_ptr_equal(batch.jobs[0], &scene.jobs[order[i]]);
        scene.clients[order[i]].waiting = NULL;
    }
}

static void busy_clients_go_by_service(void **state)
{
    (void)state;
    arrive(1, 900, 3);
    arrive(2, 500, 3);
    arrive(0, 100, 3);
    assert_order(0, 2, 1);
}

static void pausing_clients_go_by_arrival(void **state)
{
    (void)state;
    arrive(1, 900, 0);
    arrive(2, 500, 0);
    arrive(0, 100, 0);
    assert_order(1, 2, 0);
}

static void a_pausing_client_passes_a_busy_one_only_by_service(void **state)
{
    (void)state;
    arrive(0, 900, 0);
    arrive(1, 500, 3);
    arrive(2, 700, 3);
    assert_order(1, 2, 0);
}

static void pausing_does_not_excuse_having_had_far_more(void **state)
{
    (void)state;
    arrive(0, 50000, 0);
    arrive(1, 500, 0);
    arrive(2, 100, 0);
    assert_order(1, 2, 0);
}

static void high_priority_goes_before_earlier_arrivals(void **state)
{
    (void)state;
    scene.clients[2].priority = GPUIMG_PRIORITY_HIGH;
    arrive(0, 200, 0);
    arrive(1, 100, 0);
    arrive(2, 900, 0);
    assert_order(2, 0, 1);
}

static void only_other_device_jobs_hold_back_a_device_job(void **state)
{
    (void)state;
    static const struct backend gpu = {.pass_work = 1000};
    scene.device.backend = scene.plan.backend = &gpu;
    scene.plan.part_bytes = FRAME_BYTES;
    struct job running = {.plan = &scene.plan};
    scene.slots[0].job = &running;
    scene.slots[0].phase = PHASE_COMPUTE;
    scene.slots[0].placement.work = 2 * gpu.pass_work;
    arrive(0, 100, 3);
    arrive(1, 500, 3);
    scene.jobs[0].on_device = true;

    for (int on_device = 0; on_device < 2; on_device++) {
        running.on_device = on_device;
        struct batch batch;
        assert_true(scheduler_pick(&scene.scheduler, scene.clients, &scene.device, &scene.isolation,
                                   scene.now, &batch));
        assert_ptr_equal(batch.jobs[0], &scene.jobs[on_device]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(busy_clients_go_by_service, set_scene),
        cmocka_unit_test_setup(pausing_clients_go_by_arrival, set_scene),
        cmocka_unit_test_setup(a_pausing_client_passes_a_busy_one_only_by_service, set_scene),
        cmocka_unit_test_setup(pausing_does_not_excuse_having_had_far_more, set_scene),
        cmocka_unit_test_setup(high_priority_goes_before_earlier_arrivals, set_scene),
        cmocka_unit_test_setup(only_other_device_jobs_hold_back_a_device_job, set_scene),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
