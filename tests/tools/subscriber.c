/*
 * A subscriber that takes frames until their channel ends, and checks its own accounts.
 *
 *     subscriber SOCKET NAME read|peek|latest PAUSE_US verify|trust
 *
 * It prints "ready" once it has subscribed, and a line of JSON at the end. It pauses after each
 * frame or, with `peek`, in the middle of it. With `verify`, each 32-bit word of a frame that it
 * accepts must be the frame's number. It exits with 1 at the first thing that is wrong.
 */
#include <gpuimg_channel.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_DELAYS 100000

static struct {
    gpuimg_subscriber *subscriber;
    bool peeks, verifies;
    useconds_t pause_us;
    uint32_t *copy;
    uint64_t room;
    uint64_t whole, overwritten, missed;
    uint64_t delays[MAX_DELAYS], delay_count; /* from a job's completion until its frame is taken */
} test;

static void require(bool condition, const char *what, uint64_t number)
{
    if (condition)
        return;
    fprintf(stderr, "frame %" PRIu64 ": %s\n", number, what);
    _Exit(EXIT_FAILURE);
}

static bool has_only(const uint32_t *words, uint64_t count, uint64_t number)
{
    uint32_t difference = 0;
    for (uint64_t i = 0; test.verifies && i < count; i++)
        difference |= words[i] ^ (uint32_t)number;
    return !difference;
}

static void use(const struct gpuimg_frame *frame)
{
    const uint32_t *words = frame->data;
    const uint64_t count = frame->bytes / sizeof *words;
    bool right = has_only(words, count / 2, frame->number);
    if (test.pause_us)
        usleep(test.pause_us);
    right &= has_only(words + count / 2, count - count / 2, frame->number);
    if (test.peeks && gpuimg_subscriber_check(test.subscriber) == GPUIMG_ERR_OVERWRITTEN) {
        test.overwritten++;
        return;
    }
    require(right, "it is torn, or another frame", frame->number);
    test.whole++;
}

/* Returns why there are no more. */
static int take_frames(void)
{
    for (;;) {
        struct gpuimg_frame frame = {.size = sizeof frame};
        const int status = test.peeks
                               ? gpuimg_subscriber_peek(test.subscriber, &frame, GPUIMG_FOREVER)
                               : gpuimg_subscriber_read(test.subscriber, test.copy, test.room,
                                                        &frame, GPUIMG_FOREVER);
        test.missed += frame.missed;
        if (status)
            return status;
        if (test.delay_count < MAX_DELAYS)
            test.delays[test.delay_count++] = gpuimg_now() - frame.finished;
        require(frame.number == test.whole + test.overwritten + test.missed,
                "the frames before it were not all taken or missed", frame.number);
        use(&frame);
    }
}

static int compare(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

int main(int count, char **arguments)
{
    require(count == 6, "usage: SOCKET NAME read|peek|latest PAUSE_US verify|trust", 0);
    const struct gpuimg_subscriber_options options = {
        .size = sizeof options,
        .socket = arguments[1],
        .name = arguments[2],
        .flags = strcmp(arguments[3], "latest") == 0 ? GPUIMG_SUBSCRIBER_LATEST : 0,
    };
    test.peeks = strcmp(arguments[3], "peek") == 0;
    test.pause_us = strtoul(arguments[4], NULL, 10);
    test.verifies = strcmp(arguments[5], "verify") == 0;
    struct gpuimg_channel_info info = {.size = sizeof info};
    require(!gpuimg_subscribe(&options, &test.subscriber) &&
                !gpuimg_subscriber_describe(test.subscriber, &info, NULL),
            gpuimg_last_error(), 0);
    test.room = info.frame_bytes;
    test.copy = malloc(test.room);
    puts("ready");
    fflush(stdout);

    const int end = take_frames();
    qsort(test.delays, test.delay_count, sizeof *test.delays, compare);
    printf("{\"end\": \"%s\", \"whole\": %" PRIu64 ", \"overwritten\": %" PRIu64
           ", \"missed\": %" PRIu64 ", \"p50_ns\": %" PRIu64 ", \"p99_ns\": %" PRIu64 "}\n",
           gpuimg_error_name(end), test.whole, test.overwritten, test.missed,
           test.delays[test.delay_count / 2], test.delays[test.delay_count * 99 / 100]);
    gpuimg_unsubscribe(test.subscriber);
    free(test.copy);
    return 0;
}
