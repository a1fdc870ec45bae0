/* loader.h: where the reading of a plan has got to, and how to complain of what is there.
 * It and the headers that include it are private to spec/plan. */
#pragma once

#include "spec/plan/layout.h"
#include "spec/plan/scope.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

struct loader {
    struct plan *plan; /* under construction, and so in nobody's use; it may lie over a base */
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct scope scope;
    int role_depth; /* how many roles are waiting for the one that they extend */
};

/* From now on values are read in that file, outside any node. */
void enter_unit(struct loader *loader, const struct unit *unit);
/* The folder of the node being read, or the plan's if that isn't known before the run. */
char *static_dir(struct loader *loader);

#define complain(loader, tree, ...) diagnose((loader)->diagnostics, (tree)->at, __VA_ARGS__)
/* Says that `word` is no known `what`, with the nearest of `known` or else all of them. */
void complain_unknown(struct loader *loader, const struct tree *at, const char *what, const char *word,
                      const char *const *known);

/* What a plan may not do when its author is not the fleet's. Each is false after a diagnostic. */
bool may_set(struct loader *loader, const struct tree *at, const char *key, const char *instead);
bool may_reach(struct loader *loader, struct place at, const char *path);
