/* layout.h: how the nodes that a plan's files declare become the nodes of its graph. Private to spec/plan,
 * and kept with the plan, because a matrix that a need computes is laid out during the run. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/plan/tree.h"

enum { MAX_KEYS = 48 };

/* One file of a plan. `unit` comes first, so that a node's unit leads here. */
struct part {
    struct unit unit;
    const struct part *parent;
    const struct source *source;
    const struct tree *defaults[MAX_KEYS];
    const struct tree *needs; /* of its `include` entry, in the parent's names; or NULL */
};

struct axis {
    const char *name;
    json_t *values;      /* NULL until a need has computed them. A glob's need not be UTF-8 */
    const char **labels; /* each value as ids spell it */
    json_t *fields;      /* an object with each field that any row has, nested as there; null for a list */
    const char *const *words; /* NULL unless the plan itself lists the values, and all are text */
    int count;
};

/* What a planner said of one task, once that has been held to the ceiling. */
struct task {
    const struct node *planner;
    const struct role *role;
    struct globs writes;
    int *needs, n_needs; /* its siblings, by the indices of their nodes */
    bool works, leads;   /* it may edit; it plans in turn */
};

/* One entry under `nodes`, a planner's task, or the name of an include. */
struct group {
    const char *id;
    const struct part *part;
    const struct tree *key, *map;
    const struct tree *matrix; /* or NULL */
    struct axis *axes;
    int n_axes;
    int first, count; /* the nodes that stand for it now; for an include, the groups */
    bool is_include;
    const struct task *task; /* or NULL */
    json_t *chosen;          /* the ids of the computed cells that --only names; NULL for all */
    GPtrArray *sources;      /* the groups that compute its axes, for as long as they have not; else NULL */
};

struct layout {
    GPtrArray *groups; /* in the plan's order, less the includes' names */
    GHashTable *by_id; /* with them */
    GPtrArray *parts;
    GHashTable *pairings; /* needs.c's own */
    GHashTable *schemas;  /* by the tree or source that each came from */
    GHashTable *choices;  /* from a param's value to all that it could be, NULL-terminated */
    size_t edges;
    int capacity; /* of the plan's nodes */
};

/* Which of the axis's values a cell has. */
int cell_choice(const struct group *group, int cell, int axis);
/* Reads `prefix` + `name`. NULL if there is none. */
const struct group *layout_find(const struct plan *plan, const struct unit *unit, const char *name);
