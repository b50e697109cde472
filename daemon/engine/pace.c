/* A camera's period is the median of its last few gaps, provided that most are close to it. */
#include "daemon/engine/pace.h"

#include "kernels/stage.h"
#include "proto/clock.h"

/* A job that comes sooner than this after the last belongs to the same frame. */
#define MIN_PAUSE_NS (500 * NS_PER_US)

#define MIN_GAPS 3

/* A gap is close to the period if it is within this share of it, plus a thread's usual jitter. */
#define CLOSE_DIVISOR 16
#define JITTER_NS (100 * NS_PER_US)

/* This bounds the polling for a slow camera's frame that never comes. */
#define MAX_TOLERANCE_NS (10 * NS_PER_MS)

/* Waking up and warming the device can take this long, on a virtual machine. */
#define WAKE_NS (600 * NS_PER_US)

/* After this many frames have failed to come, the camera has stopped. */
#define MAX_MISSED 3

/* A client that pauses briefly may next pause this many times as long, or this share of `most`. */
#define LINGER_MARGIN 2
#define MIN_LINGER_DIVISOR 8

static uint64_t tolerance(uint64_t period)
{
    return min64((int64_t)(period / CLOSE_DIVISOR + JITTER_NS), MAX_TOLERANCE_NS);
}

static uint64_t median(const uint64_t *values, int count)
{
    uint64_t sorted[PACE_HISTORY];
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at > 0 && sorted[at - 1] > values[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = values[i];
    }
    return sorted[count / 2];
}

static void find_period(struct pace *pace)
{
    const int count = (int)min64((int64_t)pace->gap_count, PACE_HISTORY);
    const int64_t period = (int64_t)median(pace->gaps, count);
    int close = 0;
    pace->early = 0;
    for (int i = 0; i < count; i++) {
        const int64_t early = period - (int64_t)pace->gaps[i];
        if (max64(early, -early) > (int64_t)tolerance(period))
            continue;
        close++;
        pace->early = max64((int64_t)pace->early, early);
    }
    pace->period = close >= MIN_GAPS && 2 * close > count ? period : 0;
}

void pace_note(struct pace *pace, uint64_t at, uint64_t rest)
{
    pace->rests[pace->rest_count++ % PACE_HISTORY] = rest;
    if (rest < MIN_PAUSE_NS || at <= pace->last_frame)
        return;
    if (pace->last_frame) {
        pace->gaps[pace->gap_count++ % PACE_HISTORY] = at - pace->last_frame;
        find_period(pace);
    }
    pace->last_frame = at;
}

uint64_t pace_linger(const struct pace *pace, uint64_t most)
{
    if (pace->rest_count < PACE_HISTORY)
        return most;
    uint64_t linger = 0;
    for (int i = 0; i < PACE_HISTORY; i++)
        if (pace->rests[i] < most)
            linger =
                max64(linger, max64(LINGER_MARGIN * pace->rests[i], most / MIN_LINGER_DIVISOR));
    return min64(linger, most);
}

bool pace_next_frame(const struct pace *pace, uint64_t now, struct window *window)
{
    for (uint64_t ahead = 1; pace->period && ahead <= MAX_MISSED; ahead++) {
        const uint64_t due = pace->last_frame + ahead * pace->period;
        *window = (struct window){due - pace->early - WAKE_NS, due + tolerance(pace->period)};
        if (now < window->closes)
            return true;
    }
    return false;
}
