/* The handler of fatal signals, and the list of what it removes. */
#include "client/ctl/cleanup.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/parallel.h"
#include "gpuimg.h"

enum { MAX_FILES = MAX_THREADS * GPUIMG_MAX_OUTPUTS };
enum { FREE, CLAIMED, ARMED };

/* Static, so that the handler never follows a pointer that another thread is freeing. */
static struct {
    atomic_int state;
    char path[PATH_MAX];
} files[MAX_FILES];

static void (*_Atomic exit_hook)(void);
static pid_t owner;
static atomic_int deferrers, deferred_signal;
static atomic_bool dying;

static void clean_up(void)
{
    if (getpid() != owner)
        return;
    for (int i = 0; i < MAX_FILES; i++) {
        if (files[i].state == ARMED)
            unlink(files[i].path);
    }
    void (*hook)(void) = exit_hook;
    if (hook)
        hook();
}

/* Dying by the signal itself tells a calling shell to stop its loop too. */
static void die(int number)
{
    dying = true;
    clean_up();
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    /*
     * Ctrl-C may end the reader of our output first. Our next write then raises SIGPIPE, with our
     * own process as its sender.
     */
    const bool broken_pipe = number == SIGPIPE && info->si_pid == getpid();
    if (number != SIGINT && number != SIGTERM && number != SIGHUP && !broken_pipe) {
        die(number);
        return;
    }
    /*
     * The signal is stored before the count is read. So either no thread is deferring signals and
     * we die here, or the last such thread sees the signal when it finishes.
     */
    int none = 0;
    atomic_compare_exchange_strong(&deferred_signal, &none, number);
    if (!deferrers || getpid() != owner)
        die(deferred_signal);
}

static void install(void)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
    owner = getpid();
    atexit(clean_up);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
                     before;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        /* What nohup ignores stays ignored, and a command's own handler stays in charge. */
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

static void install_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}

int cleanup_add_file(const char *path)
{
    install_once();
    for (int i = 0; i < MAX_FILES; i++) {
        int expected = FREE;
        if (atomic_compare_exchange_strong(&files[i].state, &expected, CLAIMED)) {
            snprintf(files[i].path, sizeof files[i].path, "%s", path);
            files[i].state = ARMED;
            /* A signal handler on another thread may have passed this entry already. */
            while (dying)
                pause();
            return i + 1;
        }
    }
    return 0;
}

void cleanup_forget_file(int ticket)
{
    if (ticket)
        files[ticket - 1].state = FREE;
}

void cleanup_set_hook(void (*hook)(void))
{
    exit_hook = hook;
    install_once();
}

void cleanup_defer_signals(void)
{
    install_once();
    deferrers++;
}

void cleanup_allow_signals(void)
{
    if (--deferrers == 0 && deferred_signal)
        die(deferred_signal);
    while (deferred_signal)
        pause();
}

bool cleanup_signalled(void)
{
    return deferred_signal;
}

void cleanup_dismiss_signal(void)
{
    deferred_signal = 0;
}
