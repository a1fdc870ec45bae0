/* ancestry.h: which nodes come before which, through their needs. No node is its own ancestor. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct node;
struct plan;

/* Each of these marks nodes by index, in linear time. The caller frees the marks. */
bool *plan_ancestors(const struct plan *plan, const struct node *node);
bool *plan_dependents(const struct plan *plan, const struct node *node);
bool *plan_ancestors_of(const struct plan *plan, const bool *of); /* those with a marked descendant */
bool *plan_descendants(const struct plan *plan, const bool *of);  /* those with a marked ancestor */

/* For many questions about pairs of nodes, by index: each costs only the nodes that lie between the two in
 * the plan's order. The plan must not grow meanwhile. */
typedef struct ancestry Ancestry;
struct ancestry *ancestry_new(const struct plan *plan);
void ancestry_free(struct ancestry *ancestry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ancestry, ancestry_free)

bool ancestry_follows(struct ancestry *ancestry, int later, int earlier);
/* True as well if the way leads through a matrix that is yet to be computed, or once `steps_left` is used up.
 */
bool ancestry_may_follow(struct ancestry *ancestry, int later, int earlier, gint64 *steps_left);
