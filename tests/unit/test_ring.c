/* The ring, mapped twice as two processes would: cells, wake-ups, and a peer that misbehaves. */
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/unit/checks.h"

#include "proto/clock.h"
#include "proto/feature.h"
#include "proto/message.h"
#include "proto/ring.h"

#define DEPTH 3

static struct ring client, server;
static const struct job_entry any_job;
static const struct ring_completion any_completion;

static int map_both(void **state)
{
    const int memory = memfd_create("ring", 0);
    int bells[2];
    struct error error;
    (void)state;
    const bool failed = ftruncate(memory, (off_t)ring_bytes(DEPTH, FEATURE_VALUES)) ||
                        socketpair(AF_UNIX, SOCK_STREAM, 0, bells) ||
                        ring_map(&server, memory, DEPTH, FEATURE_VALUES, bells[0], &error) ||
                        ring_map(&client, memory, DEPTH, FEATURE_VALUES, bells[1], &error);
    close(memory);
    return failed;
}

static int unmap_both(void **state)
{
    (void)state;
    close_fd(&client.bell);
    close_fd(&server.bell);
    ring_unmap(&client);
    ring_unmap(&server);
    return 0;
}

static size_t rings_heard(const struct ring *ring)
{
    char bytes[16];
    const ssize_t count = recv(ring->bell, bytes, sizeof bytes, MSG_DONTWAIT);
    return count < 0 ? 0 : (size_t)count;
}

static void cells_wrap_and_forget_a_cancellation(void **state)
{
    (void)state;
    for (uint64_t number = 0; number < 4 * DEPTH; number++) {
        struct job_entry job = {.frames = 100 + number};
        assert_true(ring_submit(&client, number, &job, number == 5));
        if (number == 1)
            ring_cancel(&client, number);
        assert_int_equal(ring_submitted(&server), number + 1);
        ring_read_job(&server, number, &job);
        assert_int_equal(job.frames, 100 + number);
        assert_int_equal(ring_is_cancelled(&server, number), number == 1 || number == 5);
        ring_complete(&server, number, &(struct ring_completion){.finished = number});
        assert_int_equal(ring_completed(&client), number + 1);
        assert_int_equal(client.completions[number % DEPTH].finished, number);
    }
    assert_int_equal(rings_heard(&client) + rings_heard(&server), 0);
}

static void a_sleeping_daemon_is_woken_once(void **state)
{
    (void)state;
    assert_int_equal(ring_set_asleep(&server, true), 0);
    ring_submit(&client, 0, &any_job, false);
    ring_submit(&client, 1, &any_job, false);
    assert_int_equal(rings_heard(&server), 1);

    assert_int_equal(ring_set_asleep(&server, true), 2);
    assert_true(bell_drain(client.bell));
    close_fd(&server.bell);
    assert_false(ring_submit(&client, 2, &any_job, false));
    assert_false(bell_drain(client.bell));
}

static void a_client_is_woken_once_in_each_way_that_it_asked(void **state)
{
    int posts;
    (void)state;
    ring_request_wake(&client, WAKE_BELL);
    ring_sleep(&client, 0, clock_now());
    ring_complete(&server, 0, &any_completion);
    ring_complete(&server, 1, &any_completion);
    sem_getvalue(client.semaphore, &posts);
    assert_int_equal(posts, 1);
    assert_int_equal(rings_heard(&client), 1);
    assert_int_equal(ring_request_wake(&client, WAKE_BELL), 2);
}

static void junk_and_a_full_bell_never_stop_the_daemon(void **state)
{
    (void)state;
    assert_true(ring_semaphore_is_safe());
    for (uint64_t number = 0; number < 2000; number++) {
        memset(client.header, (int)number, client.shared_bytes);
        memset(client.semaphore, (int)number, sizeof(sem_t));
        ring_request_wake(&client, WAKE_SEMAPHORE | WAKE_BELL);
        ring_complete(&server, number, &any_completion);
        assert_int_equal(ring_completed(&client), number + 1);
    }
}

static void the_cells_end_before_the_semaphore(void **state)
{
    (void)state;
    for (uint32_t depth = 1; depth <= GPUIMG_MAX_DEPTH; depth++) {
        const size_t cells =
            depth * (sizeof(struct ring_submission) + sizeof(struct ring_completion));
        assert_true(sizeof(struct ring_header) + cells + sizeof(sem_t) <= ring_bytes(depth, 0));
    }
}

#define RING_TEST(name) cmocka_unit_test_setup_teardown(name, map_both, unmap_both)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(cells_wrap_and_forget_a_cancellation),
        RING_TEST(a_sleeping_daemon_is_woken_once),
        RING_TEST(a_client_is_woken_once_in_each_way_that_it_asked),
        RING_TEST(junk_and_a_full_bell_never_stop_the_daemon),
        cmocka_unit_test(the_cells_end_before_the_semaphore),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
