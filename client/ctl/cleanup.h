/* Undoes what a command has begun when a signal such as Ctrl-C ends it. */
#ifndef CTL_CLEANUP_H
#define CTL_CLEANUP_H

#include <stdbool.h>

/* Has a signal remove this file. Returns a ticket, or 0 if too many wait. Thread-safe. */
int cleanup_add_file(const char *path);

/* Withdraws a ticket. Accepts 0. */
void cleanup_forget_file(int ticket);

/* Calls an async-signal-safe function at exit or at a signal, but never in a forked child. */
void cleanup_set_hook(void (*hook)(void));

/*
 * Between these two calls SIGINT, SIGTERM, SIGHUP and a broken pipe only make cleanup_signalled()
 * true. The second call then does not return: the last thread to make it dies by that signal.
 */
void cleanup_defer_signals(void);
void cleanup_allow_signals(void);
bool cleanup_signalled(void);

/* Between those calls, for a command that the signal has brought to a proper end. */
void cleanup_dismiss_signal(void);

#endif
