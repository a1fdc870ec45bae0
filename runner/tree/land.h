/* land.h: putting accepted changes into the user's tree, all or nothing. Before the first file is touched, a
 * note of every edit is saved; whoever finds that note left behind undoes them. All of it blocks. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

/* The first of `changes` that does not fit on those before it and, if `with_tree`, on the tree as it is now.
 */
struct conflict land_find_conflict(const struct project *project, const GPtrArray *changes, bool with_tree);

/* Lands all of them, or none and sets *conflict, or none and returns false. */
bool land_changes(const struct project *project, const GPtrArray *changes, struct conflict *conflict,
                  GError **error);

/* Undoes a landing that was cut short in the project whose folder of ours is `store`, if there is one. */
bool land_recover(const char *store, GError **error);
