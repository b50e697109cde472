/* Makes and ends the channels that are a task's outputs. The pipeline's jobs write them. */
#include <sys/param.h>

#include "client/ctl/ctl.h"
#include "client/ctl/footprint.h"
#include "client/ctl/submit/submit.h"
#include "gpuimg_channel.h"

/* As for the library's own choice. */
enum { RING_BYTES = 256 << 20, LEAST_RING_FRAMES = 4 };

/* Subscribers that wait for a channel look for it now and then, and would miss a briefer one. */
enum { SHORTEST_LIFE_MS = 250 };

const struct encoder channel_encoder = {.extension = "channel", .takes_chunks = true};

/*
 * A file is read far more quickly than a camera delivers. So where the length is known, the ring
 * holds all of it, as far as that fits, and twice over, since jobs may use only half of a ring.
 */
static uint32_t ring_frames(const struct request *request, const struct writer *writer)
{
    if (request->ring || writer->frames == LENGTH_UNKNOWN)
        return request->ring;
    const uint64_t bytes = footprint_pages(1, gpuimg_layout_bytes(&writer->layout, 1));
    const uint64_t fit = MIN(RING_BYTES / bytes, GPUIMG_MAX_CHANNEL_FRAMES);
    return MAX(2 * MIN(writer->frames, fit / 2), LEAST_RING_FRAMES);
}

int publish_begin(struct task *task, struct problem *problem)
{
    const struct request *request = task->request;
    for (unsigned i = 0; i < request->output_count; i++) {
        struct output *output = &task->outputs[i];
        if (output->writer.encoder != &channel_encoder)
            continue;
        const struct gpuimg_channel_options options = {
            .size = sizeof options,
            .name = channel_name_of(output->path),
            .output = i,
            .frames = ring_frames(request, &output->writer),
            .flags = request->is_public ? GPUIMG_CHANNEL_PUBLIC : 0};
        const int error = gpuimg_channel_create(task->session->plan, &options, &output->channel);
        if (!error) {
            task->published_at = gpuimg_now();
            continue;
        }
        problem_from_library(problem, error);
        const struct problem cause = *problem;
        if (error == GPUIMG_ERR_LIMIT)
            problem_set(problem, "%s (--ring sets how many frames it holds)", cause.text);
        return task_blame_output(output, problem);
    }
    return 0;
}

void publish_end(struct task *task)
{
    if (task->published_at)
        ctl_sleep_until(task->published_at + SHORTEST_LIFE_MS * CTL_MILLISECOND);
    for (unsigned i = 0; i < task->request->output_count; i++) {
        gpuimg_buffer_destroy(task->outputs[i].channel);
        task->outputs[i].channel = NULL;
    }
}
