/* A plan: the graph that a chain became, and how its jobs are cut into parts that fit a slot. */
#ifndef DAEMON_PLAN_PLAN_H
#define DAEMON_PLAN_PLAN_H

#include "daemon/plan/binding.h"
#include "daemon/plan/part.h"
#include "daemon/plan/trials.h"
#include "daemon/quota.h"
#include "proto/blueprint.h"
#include "proto/message.h"

_Static_assert(2 * MAX_STAGES + 2 * MAX_TRANSFERS + MAX_PORTS + 16 <= COMMANDS_PER_SLOT,
               "queues are too short");

/* In one part. The engine keeps a copy of each one's header. */
#define MAX_UPLOADED_CHUNKS 1024

struct constant;

struct plan {
    struct plan_summary summary;  /* what the client is told */
    char label[CHAIN_LABEL_SIZE]; /* what operators are shown of its chain; not to be trusted */
    struct graph graph;
    struct bindings bindings;
    int operands[GPUIMG_MAX_INPUTS];             /* the array in which stages find each job input */
    uint64_t variable_groups[GPUIMG_MAX_VALUES]; /* the client is told these too */
    struct plan_inputs inputs;                   /* and the groups of these */
    int64_t most_rows; /* the most frames in a part, if each has its own values */

    /* Each port's strides, unless a job gives others. The addresses are NULL. */
    struct port_memory plain[MAX_PORTS];

    uint64_t slot_bytes, part_bytes; /* the room in a slot, and part_size */
    struct cut cut;                  /* for a job whose frames cross the link */
    struct cut bands;                /* for ROUTE_BANDS; it has no tiles if that route is closed */
    struct rect tiles[MAX_PORTS], band_tiles[MAX_PORTS]; /* what those two point to */

    /* What the fewest frames that a job can have would move the busier way, apart from chunks. */
    uint64_t group_bytes;

    unsigned chunk_outputs; /* a bit for each port that an encoder writes, always in place */
    bool batchable;         /* several jobs' frames may go through the stages together */

    /* The blueprint, if it is short and has no tables. Plans with the same one are alike. */
    void *blueprint_key;
    uint64_t key_bytes;

    /* The engine changes these two. The rest is constant. */
    struct trials trials;
    uint64_t chunk_bytes[MAX_PORTS]; /* what a frame of each compressed output has lately used */

    const struct backend *backend;
    struct account *account;
    struct constant *constants;
};

/* Does all of a chain's checking and allocation. Any thread may call these. */
int plan_create(const struct blueprint *blueprint, const struct config *config,
                const struct backend *backend, struct account *account, struct plan **plan,
                struct error *error);
void plan_destroy(struct plan *plan);

/* What plan_create leaves to builder.c. The graph has its inputs by then. */
int plan_lower(struct plan *plan, const struct blueprint *blueprint, struct error *error);
struct plan *builder_plan(const struct builder *builder);

/* In resources.c. The first gives a stage the kernel for its `generated` code. */
int builder_compile(struct builder *builder, struct stage *stage);
void plan_free_resources(struct plan *plan);

/* Whether either plan can run the other's jobs. */
bool plans_are_alike(const struct plan *a, const struct plan *b);

/* About how many bytes that many frames would move over the link, in the busier direction. */
uint64_t plan_link_bytes(const struct plan *plan, int64_t frames);

#endif
