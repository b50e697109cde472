/*
 * Learns when a client's jobs come, so that the engine polls when one is due and sleeps otherwise.
 * A job that finds the engine asleep, and the device cold, takes twice as long. Engine thread only.
 */
#ifndef DAEMON_ENGINE_PACE_H
#define DAEMON_ENGINE_PACE_H

#include <stdbool.h>
#include <stdint.h>

#define PACE_HISTORY 8

/* All zero is a client of which nothing is known. Times are in nanoseconds. */
struct pace {
    /* How long the client was without a job before each of its latest ones. */
    uint64_t rests[PACE_HISTORY], rest_count;

    /* The times between its latest frames. A frame is a job that follows a real pause. */
    uint64_t gaps[PACE_HISTORY], gap_count;
    uint64_t last_frame;

    uint64_t period; /* 0 unless the frames are regular */
    uint64_t early;  /* how long before it is due a frame has come */
};

/* A stretch of time in which a job is likely. */
struct window {
    uint64_t opens, closes;
};

/* A job was submitted at `at` by a client that had had none unfinished for `rest`. */
void pace_note(struct pace *pace, uint64_t at, uint64_t rest);

/* How long to poll after the client's last job has finished. It is at most `most`. */
uint64_t pace_linger(const struct pace *pace, uint64_t most);

/* Gives the window around the next frame that is due, if any is. It has not closed by `now`. */
bool pace_next_frame(const struct pace *pace, uint64_t now, struct window *window);

#endif
