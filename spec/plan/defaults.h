/* defaults.h: the keys that a node takes from `defaults`, or a task from `expand`.
 * `values` and `defaults` are by the keys of node_form, as form_collect gives them. */
#pragma once

#include "spec/plan/loader.h"

/* Each fills in the part's `defaults`. */
void load_defaults(struct loader *loader, struct part *part, const struct tree *defaults);
void load_task_defaults(struct loader *loader, struct part *part, const struct node *planner);
/* NULL if there is none. */
const struct tree *default_needs(const struct part *part), *default_matrix(const struct part *part);

/* How many of run, prompt and prompt_file there are. */
int count_work(const struct tree *const *values);
/* Fills in the defaults that suit this kind of node, and refuses its own keys that don't. */
void merge_defaults(struct loader *loader, const struct tree **values, const struct tree *const *defaults);
