/* Interrupts a thread with a signal that has no other effect. */
#include "client/ctl/interrupt.h"

#include <signal.h>

/* Ignored by default, so taking it for ourselves changes nothing for others. */
enum { INTERRUPT_SIGNAL = SIGURG };

static _Thread_local volatile sig_atomic_t seen;

static void on_interrupt(int number)
{
    (void)number;
    seen = true;
}

void interrupt_thread(pthread_t thread)
{
    sigaction(INTERRUPT_SIGNAL, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    pthread_kill(thread, INTERRUPT_SIGNAL);
}

bool interrupt_seen(void)
{
    return seen;
}
