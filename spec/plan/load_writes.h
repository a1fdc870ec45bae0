/* load_writes.h: reads what a node may change, with each glob made relative to the project's root. */
#pragma once

#include "spec/plan/form.h"

value_reader read_globs, read_hidden, read_setup, read_workspace, read_baseline, read_tests, read_writable;
/* As read_globs, but the list takes over the exclusions of `outer`, and may consist of more of them. */
struct globs read_globs_within(struct loader *loader, const struct tree *value, struct globs outer);
/* What one glob's braces stand for, from where it was written. NULL after a diagnostic. */
GPtrArray *patterns_of(struct loader *loader, const struct tree *item);

/* Decides whether the node works on a workspace, and what it may write there if the plan does not say. */
void complete_writes(struct node *node, bool asks_for_workspace);
/* Has the globs that decide a node's turn, and those of its checks, follow the project's symlinks as they
 * now are. */
void follow_links(struct loader *loader, struct node *node);
