/* declare.h: gives a plan new names and bare nodes, and refuses those that it cannot have. */
#pragma once

#include "spec/plan/loader.h"

/* A group by that name in the part, which the caller fills in. Never NULL, even after a diagnostic. */
struct group *declare_name(struct loader *loader, const struct part *part, const struct tree *key,
                           const char *name);
/* Whether it may have that many more nodes. False after a diagnostic. */
bool plan_fits(struct loader *loader, struct place at, gint64 more);
/* In room that has been reserved. */
struct node *add_node(struct loader *loader, const struct group *group, const char *id, int cell);
