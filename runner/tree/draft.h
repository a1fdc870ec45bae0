/* draft.h: the project's files with some of them replaced, in memory. All of it blocks; one thread at a time
 * may use a draft. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

/* It lives in `arena`. Without `on_tree`, the user's tree is never read: a file starts as the first edit of
 * it expects. */
struct draft_tree *draft_new(const struct project *project, struct arena *arena, bool on_tree);

/* The version at the path of `edit`, whose `before` it may well be. Its content is then among the project's
 * blobs. False if it cannot be read. */
bool draft_read(struct draft_tree *draft, const struct edit *edit, struct version *version);
/* The content of a file, which is not stored; or NULL. */
GBytes *draft_peek(const struct draft_tree *draft, const char *path);
/* The change that last wrote the path, or NULL. */
const struct change *draft_writer(const struct draft_tree *draft, const char *path);
/* Adds the paths of the files that it has and the tree has not. */
void draft_list_added(const struct draft_tree *draft, GPtrArray *paths);
/* The path of one of `edits` that a file above it or below it would be in the way of; or NULL. */
const char *draft_find_blocked(struct draft_tree *draft, struct edits edits);

void draft_write(struct draft_tree *draft, const struct change *writer, struct edits edits);
/* From the tree to the draft. */
struct edits draft_edits(const struct draft_tree *draft);
