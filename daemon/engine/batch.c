/* Starting a part costs microseconds, which is longer than a small job takes to cross the link. */
#include "daemon/engine/batch.h"

#include "daemon/engine/route.h"

/* A batch of larger jobs would only make each wait for the others. It holds a few at most. */
#define SMALL_BATCH_BYTES (1 << 20)
#define LARGE_BATCH_BYTES (4 << 20)

/* How much more service than the client whose turn it is another may have had, and still ride. */
#define MAX_RIDER_LEAD_NS 100000

/*
 * A pair takes one launch, and a larger batch three in a row. So pairs finish sooner, but with more
 * unfinished jobs than this the engine would spend all its time starting and polling them.
 */
#define MAX_JOBS_FOR_PAIRS 4

static bool has_dense_outputs(const struct job *job)
{
    bool dense = true;
    for (uint32_t i = 0; i < job->plan->summary.output_count; i++) {
        const struct layout *plain = &job->plan->summary.outputs[i].layout;
        dense &= job->outputs[i].row_stride == plain->row_stride &&
                 job->outputs[i].frame_stride == plain->frame_stride;
    }
    return dense;
}

/* A batch is gathered by copying, which a job can do without where the device is the host. */
static bool may_share(const struct job *job)
{
    const bool worthwhile = job_is_small(job) || (job->link_bytes <= MEDIUM_JOB_BYTES &&
                                                  !job->plan->backend->is_host && !job->on_device);
    return worthwhile && job->whole && job->plan->frames_are_apart && !job->on_trial &&
           !(job->entry.flags & JOB_ISOLATE) && has_dense_outputs(job);
}

/* Whether the job is one small frame that the kernels take and give back in the client's memory. */
static bool may_pair(const struct job *job)
{
    const struct plan *plan = job->plan;
    const uint64_t grid = (uintptr_t)job->places[PLACE_INPUT] | plan->input.row_stride |
                          (uintptr_t)job->places[PLACE_OUTPUT] | job->outputs[0].row_stride;
    return job_is_small(job) && job->entry.frames == 1 && plan->summary.output_count == 1 &&
           plan->streams_input && plan->streams_outputs[0] && grid % ROW_ALIGNMENT == 0;
}

/* A client with no job counts as one, since it may only be between two. */
static bool has_few_jobs(const struct client *clients)
{
    int64_t jobs = 0;
    for (const struct client *each = clients; each && jobs <= MAX_JOBS_FOR_PAIRS; each = each->next)
        jobs += max64((int64_t)atomic_load_explicit(&each->queued, memory_order_relaxed), 1);
    return jobs <= MAX_JOBS_FOR_PAIRS;
}

static bool has_room(const struct batch *batch, const struct job *job)
{
    const struct job *lead = batch->jobs[0];
    const struct plan *plan = lead->plan;
    const int64_t frames = batch->part.frames + job->next.frames;
    if (batch->paired && (batch->count == 2 || !may_pair(job)))
        return false;
    return (batch->count + 1) * plan->summary.output_count <= MAX_BATCH &&
           frames <= plan->part_frames && job_is_small(job) == job_is_small(lead) &&
           plan_link_bytes(plan, frames) <=
               (job_is_small(lead) ? SMALL_BATCH_BYTES : LARGE_BATCH_BYTES);
}

static void take_from(struct batch *batch, struct client *client, uint64_t now)
{
    const struct plan *known = batch->jobs[0]->plan;
    for (;;) {
        if (!client->waiting)
            job_admit(client);
        struct job *job = client->waiting;
        if (!job || !has_room(batch, job) || !may_share(job) ||
            !plans_are_alike(known, job->plan) || job_should_stop(job, now))
            return;
        known = job->plan;
        batch->jobs[batch->count++] = job;
        batch->part.frames += job->next.frames;
        job_advance(job, now);
    }
}

void batch_gather(struct batch *batch, struct job *lead, struct client *clients, uint64_t now)
{
    batch->jobs[0] = lead;
    batch->count = 1;
    batch->part = lead->next;
    const bool shares = may_share(lead);
    batch->paired = shares && may_pair(lead) && has_few_jobs(clients);
    job_advance(lead, now);
    if (!shares)
        return;
    take_from(batch, lead->client, now);
    /* Others ride out of turn, which only small jobs can do without costing anyone their share. */
    for (struct client *client = clients; client && job_is_small(lead); client = client->next)
        if (client != lead->client && client->priority == lead->client->priority &&
            client->service <= lead->client->service + MAX_RIDER_LEAD_NS)
            take_from(batch, client, now);
}
