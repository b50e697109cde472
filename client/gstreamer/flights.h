/*
 * The frames that `gpuimg` has submitted, and the source pad's task, which pushes each one as soon
 * as its job completes. Unless a comment says otherwise, calls come from the streaming thread.
 */
#ifndef GSTREAMER_FLIGHTS_H
#define GSTREAMER_FLIGHTS_H

#include "store.h"

#define MOST_FLIGHTS 16

struct flight {
    GstBuffer *input, *output; /* in shared memory */
    struct store *store;       /* of the output */
};

struct flights {
    GstPad *pad;
    gpuimg_client *client;
    guint depth;

    GMutex lock; /* guards the rest */
    GCond changed;
    struct flight ring[MOST_FLIGHTS];
    guint first, count;
    guint unwanted; /* of the oldest; a flush dropped them, but their jobs still use their memory */
    bool is_open, is_pushing, is_flushing, has_failed;
    GstFlowReturn flow; /* what downstream last said */
};

void flights_init(struct flights *flights, GstPad *pad);
void flights_finalize(struct flights *flights);

/*
 * For changes of state. flights_close() interrupts for good and hangs up, which also frees threads
 * that wait for a silent daemon. Once the pads are inactive, flights_drop() ends the task.
 */
void flights_open(struct flights *flights, gpuimg_client *client, guint depth);
void flights_close(struct flights *flights);
void flights_drop(struct flights *flights);

/* From any thread: ends every wait, and pushes nothing more until flights_resume(). */
void flights_interrupt(struct flights *flights);
void flights_resume(struct flights *flights);

/* Wait until one more frame may be added, or until all have been pushed. */
GstFlowReturn flights_await_room(struct flights *flights);
GstFlowReturn flights_drain(struct flights *flights);

/* Takes over the buffers of a job that was submitted. Returns what to tell upstream. */
GstFlowReturn flights_add(struct flights *flights, struct flight flight);

/* Returns what downstream last said, and forgets it. */
GstFlowReturn flights_take_flow(struct flights *flights);

/* Posts the error, unless an interruption caused it. Returns what to tell upstream. */
GstFlowReturn flights_fail(struct flights *flights, const GError *error);

#endif
