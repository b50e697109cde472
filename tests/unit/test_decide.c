/* How parts run on a GPU, for given plans, memory and load. */
#include "tests/unit/plans.h"

#include "daemon/engine/decide.h"
#include "daemon/plan/pass.h"

#define FRAME "2336x1200:u8"
#define SMALL "128x128:u8"

enum { INPUT = 1, OUTPUT = 2, BOTH = INPUT | OUTPUT, NEITHER = 0 };
enum { BUSY, IDLE };

static struct client client;
static struct plan *plan;
static _Alignas(
    MEMORY_ALIGNMENT) uint8_t memory[4 * MEMORY_ALIGNMENT]; /* only its addresses matter */

static int forget_plan(void **state)
{
    (void)state;
    if (plan)
        plan_destroy(plan);
    plan = NULL;
    client.priority = GPUIMG_PRIORITY_NORMAL;
    return 0;
}

static void use_plan(const char *chain, const char *frame)
{
    static struct backend gpu;
    forget_plan(NULL);
    gpu = cpu_backend;
    gpu.is_host = false;
    gpu.pass_work = 1LL << 33;
    plan = make_plan_on(&gpu, chain, frame);
}

/* `on_device` has a bit for each port. The frames start `offset` bytes into the buffers. */
static struct job make_job(int64_t frames, unsigned on_device, int offset)
{
    struct job job = {.client = &client, .plan = plan, .frames = frames};
    for (int i = 0; i <= (int)plan->summary.output_count; i++) {
        job.ports[i] = plan->plain[i];
        job.ports[i].data = memory + offset;
        job.ports[i].on_device = on_device >> i & 1;
    }
    decide_cut(&job);
    return job;
}

static struct decision decide_alone(struct job job, bool idle)
{
    return decide(&(struct batch){{&job}, 1, job.next.frames}, idle);
}

static void assert_decision(struct decision decision, unsigned in_place, unsigned copied,
                            enum copy_queues queues)
{
    assert_int_equal(decision.in_place, in_place);
    assert_int_equal(decision.copied, copied);
    assert_int_equal(decision.copy_queues, queues);
}

static void a_busy_link_is_fed_by_its_own_queues(void **state)
{
    (void)state;
    use_plan("rotate 90", FRAME);
    const struct job job = make_job(45, NEITHER, 0);
    assert_true(decide_waits_for_link(&job));
    assert_decision(decide_alone(job, IDLE), NEITHER, BOTH, COPY_ON_LINK_QUEUES);
    assert_int_equal(decide_alone(job, BUSY).part.frames, 2);
    assert_decision(decide_alone(make_job(1, NEITHER, 0), BUSY), NEITHER, BOTH,
                    COPY_ON_LINK_QUEUES);
}

static void a_lone_frame_tries_each_route_and_keeps_the_quickest(void **state)
{
    (void)state;
    use_plan("rotate 90", FRAME);
    int taken[ROUTES] = {0};
    for (int i = 0; i < 20; i++) {
        const struct decision decision = decide_alone(make_job(1, NEITHER, 0), IDLE);
        assert_true(decision.on_trial);
        if (decision.route == ROUTE_DIRECT)
            assert_decision(decision, BOTH, NEITHER, COPY_AT_ONCE);
        else
            assert_decision(decision, NEITHER, BOTH, COPY_IN_LINE);
        assert_int_equal(decision.part.last, decision.route != ROUTE_BANDS);
        taken[decision.route]++;
        trials_record(&plan->trials, decision.route, decision.route == ROUTE_BANDS ? 90 : 100);
    }
    assert_memory_equal(taken, ((int[]){4, 4, 12}), sizeof taken);
}

static void a_route_that_turns_slow_is_left_and_later_tried_again(void **state)
{
    (void)state;
    const unsigned open = 1U << ROUTE_COPY | 1U << ROUTE_DIRECT;
    struct trials trials = {0};
    static const uint64_t direct_ns[] = {80, 150, 80}; /* against 100 for copying */
    for (int phase = 0; phase < 3; phase++) {
        int direct = 0;
        for (int i = 0; i < 1000; i++) {
            const enum route route = trials_choose(&trials, open);
            direct += route == ROUTE_DIRECT;
            trials_record(&trials, route, route == ROUTE_DIRECT ? direct_ns[phase] : 100);
        }
        assert_true(direct_ns[phase] < 100 ? direct > 700 : direct < 20);
    }
}

static void only_one_touch_stages_work_across_the_link(void **state)
{
    (void)state;
    use_plan("flip h", SMALL);
    assert_decision(decide_alone(make_job(1, NEITHER, 0), BUSY), BOTH, NEITHER, COPY_AT_ONCE);
    use_plan("rotate 10 expand=0 ! flip h", SMALL);
    assert_decision(decide_alone(make_job(1, NEITHER, 0), BUSY), OUTPUT, INPUT, COPY_AT_ONCE);
}

static void a_small_crop_of_a_large_frame_is_a_small_job(void **state)
{
    (void)state;
    use_plan("crop 1001 500 64 64", FRAME);
    const struct job job = make_job(1, NEITHER, 0);
    assert_int_equal(job.link_bytes, (1001 % TILE_ALIGNMENT + 64) * 64);
    assert_decision(decide_alone(job, BUSY), BOTH, NEITHER, COPY_AT_ONCE);
}

static void device_buffers_are_used_in_place_in_long_parts(void **state)
{
    (void)state;
    use_plan("resize 1280 720", FRAME);
    const struct job job = make_job(90, BOTH, 0);
    assert_true(job.single_part);
    assert_false(decide_waits_for_link(&job));
    assert_decision(decide_alone(job, BUSY), BOTH, NEITHER, COPY_AT_ONCE);
    assert_in_range(make_job(100000, BOTH, 0).cut.frames, 90, 200);

    /* One side that crosses the link keeps the parts short, unless little crosses it. */
    assert_int_equal(make_job(90, OUTPUT, 0).cut.frames, 2);
    assert_decision(decide_alone(make_job(90, INPUT, 0), BUSY), INPUT, OUTPUT, COPY_ON_LINK_QUEUES);
    use_plan("stats", FRAME);
    assert_true(make_job(90, INPUT, 0).single_part);
}

static void a_large_frame_on_the_device_needs_no_tiles(void **state)
{
    (void)state;
    use_plan("flip h", "16384x16384:u8");
    assert_non_null(make_job(1, NEITHER, 0).cut.tiles);
    assert_true(make_job(1, BOTH, 0).single_part);
}

static void rows_that_a_stage_cannot_use_are_copied(void **state)
{
    (void)state;
    use_plan("demosaic rggb", FRAME);
    plan->graph.ports[0].unaligned = plan->graph.ports[1].unaligned = false;
    assert_decision(decide_alone(make_job(4, BOTH, 4), BUSY), NEITHER, BOTH, COPY_AT_ONCE);
    plan->graph.ports[1].unaligned = true;
    assert_decision(decide_alone(make_job(4, BOTH, 4), BUSY), OUTPUT, INPUT, COPY_AT_ONCE);
}

static void two_small_frames_are_a_stack_and_more_are_gathered(void **state)
{
    (void)state;
    use_plan("flip h", SMALL);
    struct job first = make_job(1, NEITHER, 512), second = make_job(1, NEITHER, 0);
    assert_int_equal(decide_batch_size(&first, 4), 2);
    assert_int_equal(decide_batch_size(&first, 5), MAX_BATCH);
    const struct decision pair = decide(&(struct batch){{&first, &second}, 2, 2}, BUSY);
    assert_decision(pair, BOTH, NEITHER, COPY_AT_ONCE);
    assert_int_equal(pair.ports[0].frame_stride, -512);
    const struct decision three = decide(&(struct batch){{&first, &second, &first}, 3, 3}, BUSY);
    assert_decision(three, NEITHER, BOTH, COPY_AT_ONCE);
    assert_int_equal(three.part.frames, 3);
}

static void sharing_a_part_is_only_for_jobs_that_allow_it(void **state)
{
    (void)state;
    use_plan("flip h", SMALL);
    struct job job = make_job(1, NEITHER, 0);
    assert_true(decide_batchable(&job));
    job.suspect = true;
    assert_false(decide_batchable(&job));
    job = make_job(1, NEITHER, 0);
    job.ports[1].row_stride += ROW_ALIGNMENT;
    assert_false(decide_batchable(&job));
    use_plan("project max", SMALL);
    job = make_job(1, NEITHER, 0);
    assert_false(decide_batchable(&job));
}

static void urgent_and_long_parts_have_their_own_queues(void **state)
{
    (void)state;
    use_plan("visibility", "512x512:u8");
    client.priority = GPUIMG_PRIORITY_HIGH;
    assert_int_equal(decide_alone(make_job(1, NEITHER, 0), BUSY).kernel_queue, KERNELS_LONG);
    use_plan("rotate 90", FRAME);
    client.priority = GPUIMG_PRIORITY_HIGH;
    client.queued = 1;
    const struct decision decision = decide_alone(make_job(1, NEITHER, 0), BUSY);
    assert_int_equal(decision.kernel_queue, KERNELS_URGENT);
    assert_decision(decision, NEITHER, BOTH, COPY_IN_LINE);
}

/* The last stage's passes in a job's first part. Gives the height of its first strip. */
static int64_t count_strips(struct job job, int64_t *height)
{
    const struct decision decision = decide_alone(job, BUSY);
    assert_int_equal(decision.kernel_queue, KERNELS_LONG);
    const struct job_memory ports = {decision.ports, job.given, .in_place = decision.in_place};
    static struct placement placement;
    place_part(plan, &decision.part, &ports, &placement);
    const struct node *node = &plan->graph.nodes[plan->graph.node_count - 1];
    struct stage_io io = {.in = placement.arrays[node->sources[0]].view,
                          .out = placement.arrays[node->result].view};
    io.in.data = io.out.data = memory;
    const int64_t passes = pass_select(plan, &placement, node, 0, &io);
    *height = io.out.height;
    return passes;
}

static void slices_go_on_the_long_queue_in_strips_that_fill_the_device(void **state)
{
    (void)state;
    int64_t height;
    use_plan("backproject", "2048x1500:f32");
    assert_int_equal(make_job(32, BOTH, 0).cut.frames, 2);
    assert_int_equal(count_strips(make_job(32, BOTH, 0), &height), 1);
    assert_int_equal(count_strips(make_job(1, NEITHER, 0), &height), 1);
    assert_int_equal(height, 2048);

    use_plan("backproject", "4096x3000:f32");
    assert_int_equal(count_strips(make_job(32, BOTH, 0), &height), 4);
    assert_int_equal(height, 1024);
    assert_int_equal(count_strips(make_job(32, NEITHER, 0), &height), 4);
    assert_int_equal(height, 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_link_is_fed_by_its_own_queues),
        cmocka_unit_test(a_lone_frame_tries_each_route_and_keeps_the_quickest),
        cmocka_unit_test(a_route_that_turns_slow_is_left_and_later_tried_again),
        cmocka_unit_test(only_one_touch_stages_work_across_the_link),
        cmocka_unit_test(a_small_crop_of_a_large_frame_is_a_small_job),
        cmocka_unit_test(device_buffers_are_used_in_place_in_long_parts),
        cmocka_unit_test(a_large_frame_on_the_device_needs_no_tiles),
        cmocka_unit_test(rows_that_a_stage_cannot_use_are_copied),
        cmocka_unit_test(two_small_frames_are_a_stack_and_more_are_gathered),
        cmocka_unit_test(sharing_a_part_is_only_for_jobs_that_allow_it),
        cmocka_unit_test(urgent_and_long_parts_have_their_own_queues),
        cmocka_unit_test(slices_go_on_the_long_queue_in_strips_that_fill_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, forget_plan);
}
