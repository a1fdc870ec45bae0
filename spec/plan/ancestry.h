/* ancestry.h: which nodes come before which, through their needs. No node is its own ancestor. */
#pragma once

#include <stdbool.h>

struct node;
struct plan;

/* Each of these marks nodes by index, in linear time. The caller frees the marks. */
bool *plan_ancestors(const struct plan *plan, const struct node *node);
bool *plan_ancestors_of(const struct plan *plan, const bool *of); /* those with a marked descendant */
bool *plan_descendants(const struct plan *plan, const bool *of);  /* those with a marked ancestor */
