/* commits.h: the project's commits and branches. Nothing here touches the user's files, index or HEAD. All of
 * it blocks, and is safe in any thread. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

/* The id of the commit with this name in the checkout at `root`, or NULL. The caller frees it. */
char *commits_find(const char *root, const char *name);

/* The edits that turn the user's tree into the commit's, but for ignored files. Only their `after` is filled
 * in. */
bool commits_undo_uncommitted(const struct project *project, const char *commit, struct arena *arena,
                              struct edits *edits, GError **error);

struct commit_request {
    const char *base;   /* the commit whose files `edits` start from */
    struct edits edits; /* ignored ones are left out */
    const GPtrArray *parents;
    const char *message;
    gint64 time;
};
/* Returns its id, which is the same for the same request; or NULL. The caller frees it. */
char *commits_make(const struct project *project, struct commit_request request, GError **error);

/* Refuses if the branch is there already, unless it is at `commit`, or is at `replaced` and not checked out.
 * `replaced` may be NULL. */
bool commits_set_branch(const struct project *project, const char *branch, const char *commit,
                        const char *replaced, GError **error);
