/* branch_name.h: the names of the branches that `land: branches` makes. */
#pragma once

#include "spec/plan/loader.h"

/* Reads the node's `branch`, which may be NULL. It must be a name that git takes, and no other node's. */
void load_branch(struct loader *loader, const struct tree *value, struct node *node);
/* Its `branch`, or else one made from the two ids. The caller frees it. */
char *branch_name_of(const struct node *node, const char *run);
