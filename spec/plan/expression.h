/* expression.h: the language inside ${{ }}: references, literals, == != && || ! and parentheses.
 * Values are JSON. A reference to something absent has no value, which is false and equals only null. */
#pragma once

#include "spec/text/json.h"

enum { EXPRESSION_DEPTH_LIMIT = 32 };

struct resolver {
    /* Reads a call, as {"always", "()", NULL}, or a reference such as {"needs", "a", "output", NULL}. Sets
     * *value to a new reference, or leaves it NULL if there is no such value. Returns false for a reference
     * that is a mistake. */
    bool (*resolve)(struct resolver *resolver, const char *const *path, json_t **value, GError **error);
    /* Set by `resolve` when a value will only be known once the run is under way. */
    bool deferred;
    /* Set by `resolve` for a value that is always one of these words. Comparing it to another is a mistake.
     */
    const char *const *words;
    /* Don't resolve an operand that cannot matter. Off before the run, when each reference is to be checked.
     */
    bool lazy;
    /* The expression is an `if`, and its value is true or false. */
    bool in_condition;
    /* Set for `resolve` where the reference has a fallback or is compared with null. Elsewhere a field that
     * is not there may be a misspelling. */
    bool expects_absence;
};

/* Evaluates the `size` bytes at `text`. *value is as for `resolve`. */
bool expression_evaluate(const char *text, size_t size, struct resolver *resolver, json_t **value,
                         GError **error);
