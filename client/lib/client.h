/*
 * The state behind the public handles.
 *
 * A client outlives its connection to the daemon: it keeps every buffer, plan and unfinished job,
 * so that it can give them all to the next daemon. It has no thread of its own. All its work is
 * done in steps that never block, by whichever thread calls in, and only await.c waits between
 * them. So no call is held up by another thread, or beyond its own deadline.
 */
#ifndef LIB_CLIENT_H
#define LIB_CLIENT_H

#include <pthread.h>
#include <stdatomic.h>

#include "client/lib/api.h"
#include "client/lib/connection.h"
#include "client/lib/values.h"

enum object_kind { OBJECT_BUFFER, OBJECT_PLAN, OBJECT_KINDS };

/* Something that the daemon makes from a descriptor, which is kept for the next daemon. */
struct object {
    gpuimg_client *client;
    enum object_kind kind;
    uint32_t id;
    int fd; /* -1 until the daemon has made a device buffer's memory */
    uint64_t bytes;
    bool on_device;
    bool is_channel;   /* it starts a struct channel */
    uint64_t features; /* that a daemon needs for it */

    /* Under `lock`. */
    uint32_t jobs; /* unfinished ones that use it */
    bool released; /* the program has let go of it, so it goes with its last job */
};

struct gpuimg_buffer {
    struct object object;
    struct gpu_id gpu;

    /* A device buffer is mapped on request, under the client's `mapping`. */
    void *data;
    int device; /* the CUDA ordinal that `data` belongs to, or GPUIMG_HOST */
};

struct gpuimg_plan {
    struct object object;
    struct plan_summary summary;
    struct variables variables;
    struct plan_inputs inputs;
    char label[CHAIN_LABEL_SIZE]; /* the chain's text, perhaps cut short */
    unsigned faults;              /* jobs that were shown to make the daemon fail; under `lock` */
};

/* How a job ended. */
struct result {
    struct gpuimg_completion completion;
    char *
        reason; /* why it failed, if its status does not say it all; whoever collects it frees it */
};

/* A caller of gpuimg_run, waiting for its own job. */
struct runner {
    bool done;
    struct result result;
};

/* A job in flight: submitted, and not yet completed. It is kept so that it can be sent again. */
struct flight {
    struct job_entry entry;
    struct job_inputs inputs;
    uint64_t tag, first_frame;
    uint64_t after; /* 1 + the number of the job that it waits for, or 0 */
    gpuimg_plan *plan;
    gpuimg_buffer *buffers[MAX_PLACES];
    unsigned channels; /* a bit for each place whose buffer is a channel */
    struct runner *runner;
    int32_t stopped;   /* if set, the daemon is told to skip the job, which then gets this status */
    uint64_t features; /* that a daemon needs for it */
    uint64_t missing; /* those that the daemon it was last given to lacks; it is skipped then too */
};

/* Completions that wait for gpuimg_wait: a circular queue with room for every unfinished job. */
struct finished {
    struct result *items;
    size_t first, count, capacity;
};

/* What is remembered of a recent job, for those that wait for it. */
struct past_job {
    uint64_t tag;
    bool failed;
};

/* A job may wait for one that far before it, and as many may be submitted before it completes. */
#define PAST_JOBS (2 * GPUIMG_MAX_DEPTH)

enum client_state {
    STATE_UP,
    STATE_LOST,      /* the daemon hung up; the old ring may still hold completions */
    STATE_DOWN,      /* waiting to try again */
    STATE_GREETING,  /* connected, with the hello unanswered */
    STATE_RESTORING, /* giving the new daemon the buffers and plans */
    STATE_ENDED,     /* given up, or hung up by the program */
};

/* An object's index in the client's `objects` combines its kind and its id. */
#define OBJECT_INDICES (OBJECT_KINDS * GPUIMG_MAX_OBJECTS)

/* The daemon drops a client whose unread replies fill the socket, which holds about 90. */
#define MAX_UNANSWERED 32

/* The time without a usable daemon, and the attempts to end it. */
struct outage {
    uint64_t give_up_at, retry_at;
    uint64_t socket_made_at; /* as last seen */
    unsigned renewals;       /* of `give_up_at`, each for a daemon that came and went */
    bool is_last_attempt;    /* the present one began after `give_up_at` */
    struct error obstacle;   /* why the attempts have failed so far */

    /*
     * While restoring: the next object to send, and the index of the object in each unanswered
     * request, at serial % MAX_UNANSWERED.
     */
    uint32_t next_index;
    uint16_t asked[MAX_UNANSWERED];
};

struct request_call;

struct gpuimg_client {
    /* Constant. */
    struct address address;
    struct request hello;
    uint32_t depth;
    int timeout_ms, reconnect_ms, spin_us;

    gpuimg_client *next; /* fork.c's */
    bool forked;

    /* What the program still holds: the client, and each buffer and plan. The last frees it. */
    atomic_uint handles;

    pthread_mutex_t mapping; /* taken with no other */

    /* Guards the rest, and is never held while waiting. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum client_state state;

    /* One thread at a time waits on each, without the lock. The connection stays open meanwhile. */
    bool ring_is_watched, socket_is_watched;
    struct connection connection;

    struct flight *flights;        /* job n is at n % depth */
    uint64_t submitted, completed; /* over the client's whole life */
    uint64_t ring_base;            /* the job that is number 0 in the present ring */
    struct finished finished;
    struct value_store *values;      /* NULL until a plan has variables */
    struct past_job past[PAST_JOBS]; /* job n is at n % PAST_JOBS */

    int poll_fd, timer_fd; /* -1 until gpuimg_fd is called */
    bool timer_is_set;

    struct request_call *call; /* whose request is with the daemon, if it still waits */
    uint64_t silent_since;     /* since when the daemon has owed an answer and given none */
    uint64_t last_finished;    /* when it last finished a job, which shows that it runs */
    uint32_t removal_count;
    uint16_t removals[OBJECT_INDICES]; /* objects that the daemon has yet to be told to remove */
    struct object *objects[OBJECT_INDICES];

    struct outage outage;
    struct error fatal; /* why the client has ended */
};

/* client.c. Fails if the client is NULL or a parent's. */
int client_check(const gpuimg_client *client);

/* Takes one from `handles`, and frees the client with the last. No lock may be held. */
void client_drop_handle(gpuimg_client *client);

/* object.c, with no lock held. After a failure of object_add, the caller frees the object. */
int object_add(struct object *object);

/* Waits until no job uses the object, for as long as the daemon answers. */
void object_await_jobs(struct object *object);

/* Frees the object, at once or with its last job. With `wait`, the daemon's copy has gone too. */
void object_release(struct object *object, bool wait);

/* Everything below is called with `lock` held. */

/* object.c */
uint32_t object_index(const struct object *object);
int object_choose_id(struct object *object, struct error *error);
int object_send(const struct object *object, struct error *error);
void object_accept(struct object *object, const struct reply *reply, struct message_fds *fds);
void object_free(struct object *object);

/* request.c. These two wait for the answer, through a restart too, and let go of `lock`. */
int request_add(struct object *object, struct error *error);
int request_status(gpuimg_client *client, int *json_fd, struct error *error);

/* Queues the removal of the object at this index. The next step sends it to the daemon. */
void request_removal(gpuimg_client *client, uint32_t index);
void requests_send_removals(gpuimg_client *client);

/* Waits until the daemon owes no answer, or has been silent for `timeout_ms`. */
void requests_await_answers(gpuimg_client *client);

/* The first reads the replies that have come. The second drops a closed connection's requests. */
void requests_step(gpuimg_client *client);
void requests_forget(gpuimg_client *client);

/* flight.c */
void flights_update(gpuimg_client *client);
void flight_publish(gpuimg_client *client, uint64_t job);
void flight_stop(gpuimg_client *client, uint64_t job, int status);

/* For a client that has ended: fails its jobs, and ends its channels. */
void flights_fail(gpuimg_client *client, int status);

/* await.c. Waits for jobs, and returns false if `ready` is still false at the deadline. */
typedef bool ready_fn(const gpuimg_client *client, const void *context);
bool client_await(gpuimg_client *client, ready_fn *ready, const void *context, uint64_t deadline);

/* Waits for a reply or for the next step of a recovery, and takes it. It may return early. */
void client_await_step(gpuimg_client *client, uint64_t deadline);

/* Does all that can be done without waiting. */
void client_step(gpuimg_client *client);

/*
 * recover.c. The first notes that the daemon has hung up. The second reconnects and restores, as
 * far as that is possible without waiting.
 */
void recover_begin(gpuimg_client *client);
void recover_step(gpuimg_client *client);
bool plan_keeps_crashing(const gpuimg_plan *plan);

/* pollable.c. They do nothing until the descriptor has been asked for. */
void pollable_watch_bell(gpuimg_client *client, bool watch);
void pollable_arm(gpuimg_client *client);

#endif
