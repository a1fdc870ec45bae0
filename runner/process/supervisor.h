/* supervisor.h: answers for all our descendants together, so that none outlives the run. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* One to a program. It adopts every orphan among our descendants, and takes every child for its own: see
 * relay.h for those that were inherited. `cleanup_argv` is as for a watchdog. */
struct supervisor *supervisor_new(char *const *cleanup_argv, GError **error);
/* Ends whatever finished processes left running. No process may still be unfinished. */
void supervisor_free(struct supervisor *supervisor, gint64 grace);

/* A name that every descendant carries in its environment, by which a later runner can find them. */
const char *supervisor_tag(const struct supervisor *supervisor);
/* Kills what still carries an earlier supervisor's tag, and waits until it is gone. */
void supervisor_sweep(const char *tag);
/* How many of `wanted` processes the limit on open files allows at once, after raising it if it may. */
int supervisor_make_room(int wanted);

/* For process.c. */
int supervisor_null(const struct supervisor *supervisor); /* an open /dev/null */
/* The caller will wait for this child, until it disowns it. */
void supervisor_own(struct supervisor *supervisor, pid_t pid);
void supervisor_disown(struct supervisor *supervisor, pid_t pid);
pid_t *supervisor_reserve(struct supervisor *supervisor); /* see watchdog_reserve */
/* If not, no finished process has left anything running, and /proc need not be searched. */
bool supervisor_may_have_orphans(const struct supervisor *supervisor);
/* Takes a pipe that a leftover still holds. Closing it would kill a server at its next line of log. */
void supervisor_drain(struct supervisor *supervisor, int fd);
