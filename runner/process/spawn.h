/* spawn.h: starting one program, in a session of its own and with none of our descriptors. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Owns its strings, but for `inherited`. */
typedef struct invocation {
    GPtrArray *argv;
    GPtrArray *env;         /* NAME=VALUE, over the inherited ones */
    char *const *inherited; /* NULL-terminated */
    char **filtered;        /* owns `inherited`, once that has been filtered */
    char *dir;
    guint wrapping; /* how many of the first words belong to a wrapper, not to the command */
    int ruleset;    /* of Landlock, to hold the program to; 0 for none */
    pid_t *session; /* where the child writes its id, before it lets go of our descriptors; or NULL */
} Invocation;

struct invocation *invocation_new(const char *dir, char *const *inherited);
void invocation_free(struct invocation *invocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Invocation, invocation_free)

void invocation_add(struct invocation *invocation, const char *word);
void invocation_set(struct invocation *invocation, const char *name, const char *value);
/* Leaves out the inherited variables for which `withhold` is true. */
void invocation_filter(struct invocation *invocation,
                       bool (*withhold)(void *data, const char *name, const char *value), void *data);
/* The value that the program would see, or NULL. */
const char *invocation_get(const struct invocation *invocation, const char *name);

/* The path that a program of this name would be started by, or NULL. */
char *invocation_find(const struct invocation *invocation, const char *name);

/* Finds the program on the invocation's own PATH and starts it with `fds` as its first `n_fds` descriptors.
 * The caller keeps those. Returns -1 on an error. */
pid_t spawn(const struct invocation *invocation, const int *fds, int n_fds, GError **error);
/* Call after writing a program. A child that another thread is starting may hold it open for a moment, during
 * which it cannot be run. */
void spawn_await_starts(void);

/* Raises our limit on open files towards `wanted`, and returns what it is. Children keep the old one. */
gint64 spawn_raise_file_limit(gint64 wanted);
