/* What the parts of `gpuimgctl bench` share: the settings of a run, and its outcome. */
#ifndef CTL_BENCH_BENCH_H
#define CTL_BENCH_BENCH_H

#include <jansson.h>

#include "client/ctl/bench/latency.h"
#include "client/ctl/values.h"

enum { BENCH_MAX_CLIENTS = 1024, BENCH_CACHE_LINE = 128 };

struct bench {
    struct chain chain;
    struct values values;
    const char *raw; /* as given */
    struct gpuimg_layout layout;
    uint64_t clients, depth;
    uint64_t frames;                  /* per job; 0 means the fewest that the chain takes */
    uint64_t jobs;                    /* per client; 0 means no limit */
    uint64_t skip;                    /* each client's first jobs, left out of the latencies */
    double seconds;                   /* 0 means no limit */
    double rate;                      /* jobs a second per client; 0 means as fast as possible */
    uint64_t least_pause, most_pause; /* before each job, in nanoseconds */
    int priority;
    bool device_output;
};

/* One client's figures, in memory that it shares with the parent. No two share a cache line. */
struct outcome {
    _Alignas(BENCH_CACHE_LINE) uint64_t jobs; /* that succeeded while measured */
    uint64_t elapsed;                         /* from the common start to the last completion */
    uint64_t checked;                         /* jobs whose results were compared */
    uint64_t errors;
    struct problem problem; /* the first error */
    struct latency latency;
};

/* ---- load.c: one client's work ---- */

struct load;

/* Makes the plan, the memory and the random frames. Returns NULL, with an error, on failure. */
struct load *load_create(const struct bench *bench, gpuimg_client *client, uint64_t seed,
                         struct outcome *outcome);
void load_destroy(struct load *load);

/* These return false if the load cannot go on. */
bool load_warm_up(struct load *load);
bool load_measure(struct load *load, uint64_t start);

/* Compares the results that were kept with the right ones. */
void load_check(struct load *load);

/* The shared memory that a client needs, for a plan like its own. */
uint64_t load_bytes(const struct bench *bench, const gpuimg_plan *plan);

/* ---- processes.c ---- */

/*
 * Runs the client processes, and fills `outcomes`, which is zeroed shared memory. Returns whether
 * they got as far as measuring.
 */
bool processes_run(const struct bench *bench, struct outcome *outcomes);

/* ---- summary.c ---- */

/* The figures of a run, as --json prints them. */
json_t *summary_create(const struct bench *bench, const char *backend,
                       const struct outcome *outcomes);

/* Prints them for people: in full, or as one row of a sweep. */
void summary_print(const json_t *summary);
void summary_print_row(const json_t *summary, bool first);

#endif
