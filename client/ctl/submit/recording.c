/*
 * After Ctrl-C the pipeline gets a moment to finish the frames that have arrived. A watching thread
 * ends the wait for more of them, and keeps the results itself if the daemon or a pipe is stuck.
 */
#include "client/ctl/submit/recording.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "client/ctl/cleanup.h"
#include "client/ctl/ctl.h"
#include "client/ctl/interrupt.h"

enum {
    IDLE_TICK_MS = 50,
    PATIENCE_MS = 1500, /* for each further batch, after a signal */
};

static bool is_file(const struct output *output)
{
    return output->owner && output->owner->out.target[0];
}

/* The most frames that one of the outputs in this one's file has. */
static uint64_t frames_in_file(const struct task *task, const struct output *owner)
{
    uint64_t most = 0;
    for (unsigned i = 0; i < task->request->output_count; i++) {
        if (task->outputs[i].owner == owner && task->outputs[i].writer.done > most)
            most = task->outputs[i].writer.done;
    }
    return most;
}

/* Finishes each file that has frames. The caller holds `writing_lock`, or is alone. */
static void keep_files(struct recording *recording)
{
    struct task *task = recording->task;
    for (unsigned i = 0; i < task->request->output_count && recording->keeps && !recording->spoilt;
         i++) {
        struct output *output = &task->outputs[i];
        struct problem problem;
        const uint64_t frames = frames_in_file(task, output);
        if (!is_file(output) || !frames)
            continue;
        if (task_finish_file(task, output, &problem) ||
            outfile_commit_partial(&output->out, &problem))
            ctl_fail(CTL_FAILED, "%s: %s", output->path, problem.text);
        else
            ctl_note("the recording ended early; %s keeps its %" PRIu64 " whole frame%s",
                     output->out.target, frames, frames == 1 ? "" : "s");
    }
}

static bool is_over_within(struct recording *recording, uint64_t milliseconds)
{
    const struct timespec until = ctl_timespec(gpuimg_now() + milliseconds * CTL_MILLISECOND);
    return sem_clockwait(&recording->over, CLOCK_MONOTONIC, &until) == 0;
}

static void *watcher_main(void *user)
{
    struct recording *recording = user;
    while (!cleanup_signalled()) {
        if (is_over_within(recording, IDLE_TICK_MS))
            return NULL;
    }
    uint64_t writes = recording->writes;
    for (uint64_t since = gpuimg_now();;) {
        pthread_mutex_lock(&recording->reading_lock);
        if (recording->reading)
            interrupt_thread(recording->feeder);
        pthread_mutex_unlock(&recording->reading_lock);
        if (is_over_within(recording, 1))
            return NULL;
        /* The lock waits for a write to a file, which is progress however long it takes. */
        pthread_mutex_lock(&recording->writing_lock);
        if (writes != recording->writes)
            since = gpuimg_now();
        writes = recording->writes;
        if (gpuimg_now() - since >= PATIENCE_MS * CTL_MILLISECOND)
            break;
        pthread_mutex_unlock(&recording->writing_lock);
    }
    keep_files(recording);
    cleanup_allow_signals();
    return NULL;
}

int recording_begin(struct recording *recording, struct task *task, struct reader *reader,
                    struct problem *problem)
{
    const bool subscribes = reader->decoder == &channel_decoder;
    *recording = (struct recording){.task = task,
                                    .reader = reader,
                                    .subscribes = subscribes,
                                    .keeps = subscribes,
                                    .stop_at = LENGTH_UNKNOWN,
                                    .reading_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .writing_lock = PTHREAD_MUTEX_INITIALIZER};
    bool publishes = false;
    for (unsigned i = 0; i < task->request->output_count; i++) {
        recording->keeps |= reader->file_bytes == LENGTH_UNKNOWN && is_file(&task->outputs[i]);
        publishes |= task->outputs[i].writer.encoder == &channel_encoder;
    }
    if (!recording->keeps && !publishes)
        return 0;
    cleanup_defer_signals();
    recording->watched = sem_init(&recording->over, 0, 0) == 0 &&
                         pthread_create(&recording->watcher, NULL, watcher_main, recording) == 0;
    if (!recording->watched)
        cleanup_allow_signals();
    return publish_begin(task, problem);
}

static void set_reading(struct recording *recording, bool reading)
{
    pthread_mutex_lock(&recording->reading_lock);
    recording->reading = reading;
    recording->feeder = pthread_self();
    pthread_mutex_unlock(&recording->reading_lock);
}

bool recording_broke_off(const struct recording *recording)
{
    return recording->broke || cleanup_signalled();
}

/* How many frames to read after a signal: those that have arrived, though more may follow. */
static uint64_t frames_arrived(const struct recording *recording)
{
    const struct reader *reader = recording->reader;
    if (recording->subscribes)
        return reader_ready(reader);
    return reader->file_bytes == LENGTH_UNKNOWN ? PIPE_BYTES / reader->frame_bytes + 1 : 0;
}

bool recording_goes_on(struct recording *recording, uint64_t submitted)
{
    const double rate = recording->task->request->rate;
    if (rate > 0 && !submitted)
        recording->started = gpuimg_now();
    if (rate > 0 && !cleanup_signalled()) {
        set_reading(recording, true);
        ctl_sleep_until(recording->started + (uint64_t)((double)submitted / rate * CTL_SECOND));
        set_reading(recording, false);
    }
    if (recording->watched && cleanup_signalled() && recording->stop_at == LENGTH_UNKNOWN)
        recording->stop_at = submitted + frames_arrived(recording);
    return !recording->broke && submitted < recording->stop_at;
}

int64_t recording_read(struct recording *recording, void *data, uint64_t frames,
                       struct problem *problem)
{
    struct reader *reader = recording->reader;
    if (!recording->watched)
        return reader_read(reader, data, frames, problem);
    const uint64_t before = reader->done;
    set_reading(recording, true);
    recording->broke = reader_read(reader, data, frames, &recording->cause) < 0;
    set_reading(recording, false);
    uint64_t got = reader->done - before;
    const uint64_t rest = got % gpuimg_plan_frame_multiple(recording->task->session->plan);
    if (rest && recording->subscribes)
        reader_note(reader, "its last %" PRIu64 " frame%s left out, for want of a whole group",
                    rest, rest == 1 ? " is" : "s are");
    if (recording->subscribes || recording_broke_off(recording))
        got -= rest;
    recording->frames += got;
    return got;
}

/* Ctrl-C has probably ended the program at a pipe's other end too, which then is no failure. */
static int write_to_stream(struct recording *recording, struct output *output, const void *data,
                           uint64_t frames, struct problem *problem)
{
    if ((cleanup_signalled() && !recording->subscribes) ||
        task_write_output(output, data, frames, problem) == 0)
        return 0;
    if (!cleanup_signalled())
        return -1;
    pthread_mutex_lock(&recording->writing_lock);
    output->owner = NULL; /* so it is neither written nor committed */
    pthread_mutex_unlock(&recording->writing_lock);
    return 0;
}

int recording_write(struct recording *recording, struct output *output, const void *data,
                    uint64_t frames, struct problem *problem)
{
    if (!is_file(output) && !output->numbered) {
        recording->writes++;
        return write_to_stream(recording, output, data, frames, problem);
    }
    pthread_mutex_lock(&recording->writing_lock);
    const int result = task_write_output(output, data, frames, problem);
    recording->spoilt |= result != 0;
    recording->writes++;
    pthread_mutex_unlock(&recording->writing_lock);
    return result;
}

/* Finds now what would make committing fail, while the frames can still be kept elsewhere. */
static int check_originals(const struct task *task, struct problem *problem)
{
    for (unsigned i = 0; i < task->request->output_count; i++) {
        const struct outfile *out = &task->outputs[i].out;
        if (original_check(&out->original, out->target, problem))
            return task_blame_output(&task->outputs[i], problem);
    }
    return 0;
}

/* Fails for what went wrong with the input, or only prints that after another failure. */
static int judge_input(const struct recording *recording, int result, struct problem *problem)
{
    const char *name = recording->task->name;
    if (result == 0 && recording->broke) {
        *problem = recording->cause;
        result = blame(problem, name);
    }
    struct problem gaps;
    if (reader_judge(recording->reader, &gaps)) {
        problem_prefix(&gaps, name);
        if (result)
            ctl_fail_problem(&gaps);
        else
            *problem = gaps;
        return -1;
    }
    if (result == 0 && recording->subscribes && !recording->frames)
        return complain(problem, "%s: it ended before a frame came, so nothing was written", name);
    return result;
}

int recording_end(struct recording *recording, int result, struct problem *problem)
{
    struct task *task = recording->task;
    publish_end(task);
    if (recording->watched) {
        sem_post(&recording->over);
        pthread_join(recording->watcher, NULL);
    }
    if (result == 0 && recording->keeps)
        result = check_originals(task, problem);
    const bool whole = result == 0 && (recording->subscribes ? recording->frames > 0
                                                             : !recording_broke_off(recording));
    if (!whole)
        keep_files(recording);
    /* Emptying a spool into a pipe may take for ever, so Ctrl-C must not wait for that. */
    bool spools = false;
    for (unsigned i = 0; i < task->request->output_count; i++)
        spools |= task->outputs[i].out.behind_spool != NULL;
    if (whole && !spools)
        result = task_commit_outputs(task, problem);
    result = judge_input(recording, result, problem);
    if (whole && recording->subscribes)
        cleanup_dismiss_signal();
    else if (result && recording->subscribes && cleanup_signalled())
        ctl_fail_problem(problem); /* the caller will not get to it */
    if (recording->watched)
        cleanup_allow_signals();
    return whole && spools && task_commit_outputs(task, problem) ? -1 : result;
}
