/* Gives each suspect the device to itself, a turn at a time. */
#include "daemon/engine/isolation.h"

#include "proto/clock.h"

#define FLAG_LIFE_NS (60 * NS_PER_S)
#define TURN_NS (20 * NS_PER_MS)

void isolation_init(struct isolation *isolation, uint64_t now)
{
    *isolation = (struct isolation){.flag_expires = now + FLAG_LIFE_NS};
}

static bool is_suspect(const struct isolation *isolation, const struct job *job, uint64_t now)
{
    return job->suspect && (job->started ? job->started : now) < isolation->flag_expires;
}

static bool turn_is_over(const struct isolation *isolation, uint64_t now)
{
    return isolation->others_wait && isolation->turn_ends && now >= isolation->turn_ends;
}

/* Until a turn has begun, a suspect that has waited longer may take over the claim. */
static bool may_claim(const struct isolation *isolation, const struct job *job, uint64_t now)
{
    if (!is_suspect(isolation, job, now) || now < isolation->next_claim_at)
        return false;
    return !isolation->suspect ||
           (!isolation->turn_ends && job->last_isolated < isolation->suspect->last_isolated);
}

bool isolation_bars(struct isolation *isolation, const struct job *job, uint64_t now)
{
    if (may_claim(isolation, job, now))
        return false;
    if (!isolation->suspect)
        return is_suspect(isolation, job, now);
    isolation->others_wait |= job != isolation->suspect;
    return job != isolation->suspect || turn_is_over(isolation, now);
}

bool isolation_admits(struct isolation *isolation, struct job *job, uint64_t now)
{
    if (isolation_bars(isolation, job, now))
        return false;
    if (may_claim(isolation, job, now))
        *isolation = (struct isolation){
            .suspect = job, .claimed_at = now, .flag_expires = isolation->flag_expires};
    return !isolation->suspect || isolation->turn_ends;
}

bool isolation_update(struct isolation *isolation, const struct device *device)
{
    if (!isolation->suspect)
        return false;
    for (int i = 0; i < device->slot_count; i++)
        if (slot_is_running(&device->slots[i]))
            return false;
    const uint64_t now = clock_now();
    if (!isolation->turn_ends) {
        isolation->turn_ends = now + TURN_NS;
        isolation->suspect->last_isolated = now;
        return true;
    }
    if (!turn_is_over(isolation, now))
        return false;
    /* The others get as long as they have just waited. */
    isolation->suspect = NULL;
    isolation->next_claim_at = now + (now - isolation->claimed_at);
    return true;
}

void isolation_forget(struct isolation *isolation, const struct job *job)
{
    if (isolation->suspect == job)
        isolation->suspect = NULL;
}

void isolation_blame(const struct device *device)
{
    const struct job *only = NULL;
    bool several = false;
    for (const struct slot *slot = device->slots; slot < device->slots + device->slot_count;
         slot++) {
        for (int i = 0; slot_is_running(slot) && i < slot->batch.count; i++) {
            const struct job *job = slot->batch.jobs[i];
            struct ring_header *header = job->client->ring.header;
            if (header->suspects <= job->number)
                header->suspects = job->number + 1;
            several |= only && only != job;
            only = job;
        }
    }
    if (only && !several && only->suspect)
        only->client->ring.header->culprit = only->number + 1;
}
