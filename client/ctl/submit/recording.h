/*
 * Sees a task through to its end, whatever brings that about.
 *
 * Frames from a pipe cannot be read again. So if such an input breaks off, or Ctrl-C ends it, the
 * results so far are kept, as NAME.partial.EXT. A channel has no length to fall short of, so then
 * its results get their own names. Outputs that are channels are ended in every case.
 */
#ifndef CTL_SUBMIT_RECORDING_H
#define CTL_SUBMIT_RECORDING_H

#include <pthread.h>
#include <semaphore.h>

#include "client/ctl/submit/submit.h"

struct recording {
    struct task *task;
    struct reader *reader;
    bool subscribes; /* the input is a channel */
    bool keeps;   /* the input cannot be read again, and is a channel or has a file as an output */
    bool watched; /* signals are deferred */
    pthread_t watcher;
    sem_t over;

    /* The feeding thread's, until the pipeline has ended. */
    uint64_t frames;  /* that recording_read() has given */
    uint64_t started; /* when the first was due, with --rate */
    bool broke;
    struct problem cause;
    uint64_t stop_at; /* after a signal: the number of frames at which to stop */

    pthread_mutex_t reading_lock; /* guards the next two */
    bool reading;
    pthread_t feeder;

    pthread_mutex_t writing_lock; /* guards the outputs that are files */
    bool spoilt;                  /* writing to one of them has failed */
    _Atomic uint64_t writes;
};

/*
 * Call it once the output files are open, for any input. It makes the outputs that are channels.
 * Call recording_end() even after a failure.
 */
int recording_begin(struct recording *recording, struct task *task, struct reader *reader,
                    struct problem *problem);

/* Waits until --rate allows more than `submitted` frames. False if a signal allows no more. */
bool recording_goes_on(struct recording *recording, uint64_t submitted);

/* As reader_read(). But a recording that breaks off ends with its whole frames, and fails later. */
int64_t recording_read(struct recording *recording, void *data, uint64_t frames,
                       struct problem *problem);

/* Whether the input has ended for a fault or a signal, and not because it had no more. */
bool recording_broke_off(const struct recording *recording);

int recording_write(struct recording *recording, struct output *output, const void *data,
                    uint64_t frames, struct problem *problem);

/*
 * Takes the pipeline's result, and commits the outputs, or keeps what they have, accordingly. After
 * a signal it does not return, unless that was the end of a channel's recording.
 */
int recording_end(struct recording *recording, int result, struct problem *problem);

#endif
