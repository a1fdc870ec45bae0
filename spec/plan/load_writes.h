/* load_writes.h: globs that narrow others, and globs that go through symlinks. */
#pragma once

#include "spec/plan/loader.h"

/* As read_globs, but the list takes over the exclusions of `outer`, and may consist of more of them. */
struct globs read_globs_within(struct loader *loader, const struct tree *value, struct globs outer);

/* Has the globs that decide a node's turn, and those of its checks, follow the project's symlinks as they
 * now are. */
void follow_links(struct loader *loader, struct node *node);
