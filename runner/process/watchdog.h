/* watchdog.h: a second process that kills what we started if we are killed before we can. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* `mark` starts a variable that all our descendants inherit. `last_words`, if not NULL, is a command to run
 * after the killing. Call this before there are other threads. */
struct watchdog *watchdog_start(const char *mark, char *const *last_words, GError **error);
/* Ends the watchdog without its killing anything. */
void watchdog_dismiss(struct watchdog *watchdog);
pid_t watchdog_pid(const struct watchdog *watchdog);

/* Names the sessions of running commands too, since `env -i` sheds the mark. */
void watchdog_add_session(struct watchdog *watchdog, pid_t session);
void watchdog_remove_session(struct watchdog *watchdog, pid_t session);
