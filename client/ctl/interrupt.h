/* Ends another thread's wait for an input that may stay silent for ever. */
#ifndef CTL_INTERRUPT_H
#define CTL_INTERRUPT_H

#include <pthread.h>
#include <stdbool.h>

/* Makes the system call in which the thread waits, if any, fail with EINTR. */
void interrupt_thread(pthread_t thread);

/* Whether that has ever been done to the calling thread. For waits that do not show EINTR. */
bool interrupt_seen(void);

#endif
