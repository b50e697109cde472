/*
 * The workers that share a large copy with its caller. They start with the first such copy, and
 * sleep between copies. The caller takes pieces too, so it never waits for a worker to wake up.
 */
#include "client/lib/copy_threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gpuimg.h"
#include "proto/clock.h"

/* More than this gain little, since the memory is then the limit. */
#define MAX_DEFAULT_THREADS 8

/* The longest that a thread polls before it sleeps. A job on a camera's frame takes less. */
#define POLL_NS (750 * NS_PER_US)

static struct {
    pthread_mutex_t lock; /* held during a shared copy, and to start or stop the workers */
    pthread_t workers[GPUIMG_MAX_COPY_THREADS];
    unsigned started;
    cpu_set_t cores; /* that the workers inherited */
    atomic_bool stopping;

    uint64_t last_end;          /* of a shared copy */
    bool last_pause_was_short;  /* between two such copies */
    atomic_bool expects_a_copy; /* soon after the present one, so the workers are to poll */

    /* The present copy. A worker reads the first two only while it has an unfinished piece. */
    copy_piece_fn *copy_piece;
    const void *context;
    atomic_int unclaimed;    /* pieces; below zero once threads have asked in vain */
    atomic_uint unfinished;  /* pieces; the caller sleeps on this */
    atomic_int vacancies;    /* how many more workers may join */
    atomic_uint copy_number; /* the workers sleep on this */
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void wake(atomic_uint *word, unsigned sleepers)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, sleepers, NULL, NULL, 0);
}

/* Polls and then sleeps. Yielding lets a thread with real work have this core. */
static void await_change(atomic_uint *word, unsigned seen, uint64_t poll_ns)
{
    for (const uint64_t until = clock_now() + poll_ns; *word == seen && clock_now() < until;)
        sched_yield();
    while (*word == seen)
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
}

/*
 * The caller stores `unclaimed` after the copy's description, so whoever claims a piece sees that
 * description. It returns only after reading 0 from `unfinished`, so it sees every piece's bytes.
 */
static void take_pieces(void)
{
    for (int left; (left = pool.unclaimed--) > 0;) {
        pool.copy_piece(pool.context, (uint32_t)left - 1);
        if (--pool.unfinished == 0)
            wake(&pool.unfinished, 1);
    }
}

static void *worker_main(void *unused)
{
    pthread_setname_np(pthread_self(), "gpuimg-copy");
    for (unsigned seen = pool.copy_number; !pool.stopping; seen = pool.copy_number) {
        if (pool.vacancies-- > 0)
            take_pieces();
        await_change(&pool.copy_number, seen, pool.expects_a_copy ? POLL_NS : 0);
    }
    return unused;
}

static void stop_workers(void)
{
    pool.stopping = true;
    pool.copy_number++;
    wake(&pool.copy_number, pool.started);
    while (pool.started)
        pthread_join(pool.workers[--pool.started], NULL);
    pool.stopping = false;
}

/* The workers end before a fork, so that a program without threads of its own forks as one. */
static void before_fork(void)
{
    pthread_mutex_lock(&pool.lock);
    stop_workers();
}

static void after_fork(void)
{
    pthread_mutex_unlock(&pool.lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork);
}

/* dlclose() takes away the workers' code. */
__attribute__((destructor)) static void before_unload(void)
{
    if (pthread_mutex_trylock(&pool.lock) == 0) {
        stop_workers();
        pthread_mutex_unlock(&pool.lock);
    }
}

/* Workers run only on the caller's cores, and leave the program's signals to its own threads. */
static void start_workers(unsigned count, const cpu_set_t *cores)
{
    if (!CPU_EQUAL(cores, &pool.cores))
        stop_workers();
    if (pool.started >= count)
        return;
    pool.cores = *cores;
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* a fault in the arrays must still reach the program's handler */
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    while (pool.started < count &&
           pthread_create(&pool.workers[pool.started], NULL, worker_main, NULL) == 0)
        pool.started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Half of the cores, which leaves room for the daemon and for the program's other work. */
static unsigned default_threads(const cpu_set_t *cores)
{
    const unsigned half = (unsigned)CPU_COUNT(cores) / 2;
    return half < MAX_DEFAULT_THREADS ? half : MAX_DEFAULT_THREADS;
}

/*
 * Waking the workers takes as long as copying a frame, so they poll if the next copy is due soon.
 * Copies come in pairs, into a buffer and out of one. The pause after this copy is therefore likely
 * to resemble the one before the previous copy.
 */
static void predict_next_pause(void)
{
    pool.expects_a_copy = pool.last_pause_was_short;
    pool.last_pause_was_short = clock_now() - pool.last_end < POLL_NS;
}

/* Returns false, with nothing done, if the caller is to work alone. */
static bool share(unsigned threads, uint32_t pieces, copy_piece_fn *copy_piece, const void *context)
{
    cpu_set_t cores;
    if (pieces < 2 || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return false;
    threads = threads ? threads : default_threads(&cores);
    if (threads < 2)
        return false;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (pthread_mutex_trylock(&pool.lock) != 0)
        return false;

    const unsigned workers = (threads < pieces ? threads : pieces) - 1;
    start_workers(workers, &cores);
    predict_next_pause();
    pool.copy_piece = copy_piece;
    pool.context = context;
    pool.unfinished = pieces;
    pool.unclaimed = (int)pieces;
    pool.vacancies = (int)workers;
    pool.copy_number++;
    wake(&pool.copy_number, workers);
    take_pieces();
    for (unsigned left; (left = pool.unfinished);)
        await_change(&pool.unfinished, left, POLL_NS);
    pool.last_end = clock_now();
    pthread_mutex_unlock(&pool.lock);
    return true;
}

void copy_threads_run(unsigned threads, uint32_t pieces, copy_piece_fn *copy_piece,
                      const void *context)
{
    if (!share(threads, pieces, copy_piece, context))
        for (uint32_t piece = 0; piece < pieces; piece++)
            copy_piece(context, piece);
}
