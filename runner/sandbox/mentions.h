/* mentions.h: finds where a file or an argument names the project by its absolute path, and makes it name a
 * copy. Constant once made, so any thread may use it. */
#pragma once

#include "runner/sandbox/sandbox.h"
#include "spec/text/regex.h"

struct mentions {
    GArray *spellings;
    const char *copy, *padded; /* the copy's root, and the project's after enough slashes to be as long */
    const char *key;           /* equal for two that rewrite alike */
    /* A path such as /app is also a route, or the tail of a path that a program puts together. */
    bool are_ambiguous;
};

/* For a copy of the sandbox's parts below `prefix`. It lives in `arena`. */
struct mentions *mentions_new(struct arena *arena, const struct sandbox *sandbox, const char *prefix);

/* Whether the bytes of such a path occur at all, which is all that can be told of a binary file. */
bool mentions_occur(const struct mentions *mentions, struct subject content);
bool mentions_is_binary(struct subject content);
/* The content with each such path leading into the copy; NULL if that changes nothing. Compiled code must
 * keep its length, so only what mentions_restore left there is changed. Other binary content never is. */
GBytes *mentions_rewrite(const struct mentions *mentions, struct subject content);
/* The reverse. */
GBytes *mentions_restore(const struct mentions *mentions, struct subject content);
