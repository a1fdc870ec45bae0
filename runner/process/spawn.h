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
    char *dir;
} Invocation;

struct invocation *invocation_new(const char *dir, char *const *inherited);
void invocation_free(struct invocation *invocation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Invocation, invocation_free)

void invocation_add(struct invocation *invocation, const char *word);
void invocation_set(struct invocation *invocation, const char *name, const char *value);
/* The value that the program would see, or NULL. */
const char *invocation_get(const struct invocation *invocation, const char *name);

/* Finds the program on the invocation's own PATH and starts it with `fds` as its first `n_fds` descriptors.
 * The caller keeps those. Returns -1 on an error. */
pid_t spawn(const struct invocation *invocation, const int *fds, int n_fds, GError **error);
