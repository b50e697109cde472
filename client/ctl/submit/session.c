/* Keeps a plan and a buffer for as long as they suit the inputs, within a bound on memory. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/footprint.h"
#include "client/ctl/submit/pipeline.h"

/* The limit on all sessions' buffers together. A session that needs more runs alone. */
#define SHARED_BYTES (UINT64_C(1) << 30)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static uint64_t reserved_bytes;

static void take_room(uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    while (reserved_bytes && reserved_bytes + bytes > SHARED_BYTES)
        pthread_cond_wait(&freed, &lock);
    reserved_bytes += bytes;
    pthread_mutex_unlock(&lock);
}

static void give_room(uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    reserved_bytes -= bytes;
    pthread_cond_broadcast(&freed);
    pthread_mutex_unlock(&lock);
}

static uint64_t bytes_held(const struct session *session)
{
    return session->buffer ? gpuimg_buffer_bytes(session->buffer) : 0;
}

int session_reserve(struct session *session, uint64_t bytes, struct problem *problem)
{
    const uint64_t held = bytes_held(session);
    if (held >= bytes)
        return 0;
    if (footprint_check(bytes, problem))
        return -1;
    gpuimg_buffer_destroy(session->buffer);
    session->buffer = NULL;
    give_room(held);
    take_room(bytes);
    const int error = gpuimg_buffer_create(session->client, bytes, &session->buffer);
    if (error)
        give_room(bytes);
    return error ? complain_of_library(problem, error) : 0;
}

void session_close(struct session *session)
{
    const uint64_t held = bytes_held(session);
    gpuimg_disconnect(session->client);
    free(session->planned_text);
    *session = (struct session){0};
    give_room(held);
}

int session_plan(struct session *session, const struct chain *chain,
                 const struct gpuimg_layout *input, struct problem *problem)
{
    if (session->plan && memcmp(&session->planned, input, sizeof *input) == 0 &&
        strcmp(session->planned_text, chain->text) == 0)
        return 0;
    gpuimg_plan_destroy(session->plan);
    session->plan = NULL;
    session->planned = *input;
    free(session->planned_text);
    session->planned_text = strdup(chain->text);
    if (!session->planned_text)
        return complain_of_memory(problem);
    return chain_plan(chain, session->client, input, &session->plan, problem);
}

struct gpuimg_layout session_output(const struct session *session, unsigned output)
{
    struct gpuimg_layout layout = {.size = sizeof layout};
    gpuimg_plan_output(session->plan, output, &layout);
    return layout;
}
