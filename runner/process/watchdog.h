/* watchdog.h: a second process that kills what we started if we are killed before we can. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* `tag` starts a variable that all our descendants inherit. `cleanup_argv`, if not NULL, is a command to run
 * after the killing. Call this before there are other threads. */
struct watchdog *watchdog_start(const char *tag, char *const *cleanup_argv, GError **error);
/* Ends the watchdog without its killing anything. */
void watchdog_dismiss(struct watchdog *watchdog);
pid_t watchdog_pid(const struct watchdog *watchdog);

/* A place to name a command's session in, since it has no tag until its program is loaded, and `env -i`
 * sheds that. Writing 0 there gives the place back. */
pid_t *watchdog_reserve(struct watchdog *watchdog);
