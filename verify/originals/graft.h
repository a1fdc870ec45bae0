/* graft.h: restores the test settings of a file that is a tree of keys, whatever its syntax. */
#pragma once

#include "verify/originals/format.h"

#include <jansson.h>

struct tree_syntax {
    json_t *(*read)(const char *text); /* an object, or NULL */
    void (*write)(json_t *tree, GString *out);
    const char *const *identity; /* keys that a removed object needs when it comes back; may be NULL */
};

/* `settings` is a constant regex for paths such as /tool/pytest. An object in an array goes by its `name`. */
enum restoration graft_settings(const struct tree_syntax *syntax, const char *settings, const char *before,
                                const char *after, GString *out);

/* Makes one key of `after` as it is in `before`, which may be NULL. Returns whether it differed. */
bool graft_key(const json_t *before, json_t *after, const char *key);
