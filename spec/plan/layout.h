/* layout.h: where a plan's names and nodes are kept. Private to spec/plan.
 *
 * A plan may lie over a base, which it never changes. Its `nodes` and `n_nodes` are then only those that it
 * adds, but indices run on from the base's, and the look-ups here see both. */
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
    union {
        struct axis *axes;
        struct group **members; /* of an include, which has no axes */
    };
    int n_axes;
    int first, count; /* the nodes that stand for it now; for an include, how many members */
    bool is_include;
    const struct task *task; /* or NULL */
    json_t *chosen;          /* the ids of the computed cells that --only names; NULL for all */
    GPtrArray *sources;      /* the groups that compute its axes, for as long as they have not; else NULL */
};

struct layout {
    const struct plan *base; /* or NULL */
    int first;               /* the index of its own first node */
    int capacity;            /* of its own nodes */
    GPtrArray *groups;       /* that it declares, in order, less the includes' names */
    GHashTable *groups_by_id, *indices_by_id;
    const struct node *planner; /* of the base, whose tasks its groups are; or NULL */
    GHashTable *relinked;       /* from an index in the base to a copy of that node with new needs */
    GHashTable *pairings;       /* needs.c's own */
    gint64 edges;               /* with those of the base */
};

/* Gives the plan a layout with no nodes of its own, over `base` unless that is NULL. */
void layout_begin(struct plan *plan, const struct plan *base);
/* Frees the layout and the plan's own nodes. */
void layout_end(struct plan *plan);

/* Makes room for that many more nodes, up to NODE_LIMIT. If there was too little, its own nodes may move. */
void layout_reserve(struct plan *plan, gint64 more);
/* Copies the node into that room. False if it has the id of another that was added. */
bool layout_add(struct plan *plan, const struct node *node);

int layout_size(const struct plan *plan);
const struct node *layout_node(const struct plan *plan, int index);
/* -1 if there is none. */
int layout_index(const struct plan *plan, const char *id);
/* By its whole id, or by its name in a unit. NULL if there is none. */
const struct group *layout_group(const struct plan *plan, const char *id);
const struct group *layout_find(const struct plan *plan, const struct unit *unit, const char *name);

/* Which of the axis's values a cell has. */
int cell_choice(const struct group *group, int cell, int axis);
