/* expansion.h: a node that plans. Its answer is a graph of tasks, which join the plan under its ceiling. */
#pragma once

#include "spec/plan/plan.h"

enum { DEFAULT_MAX_NODES = 20, DEFAULT_MAX_DEPTH = 2, TASK_LIMIT = 1000, DEPTH_LIMIT = 5 };
#define TEAM_LEAD "team-lead"

struct expansion {
    const struct tree *defaults; /* of its tasks */
    struct globs writes;         /* that they may narrow */
    struct globs named;          /* the plan's own, since only those can lift a file's protection */
    const struct role *role;     /* that they may narrow; NULL for any */
    bool chooses_agents;         /* the plan leaves that open */
    struct checks verify;        /* that each task which may edit must pass */
    gint64 max_nodes, max_depth;
    int depth;               /* 1 for a node of the plan's own */
    struct expansion *root;  /* the one at depth 1 */
    gint64 taken;            /* in the root: how many tasks there are below it */
    int first_task, n_tasks; /* among the plan's nodes; none until it has been expanded */
};

/* Whether a task in this role plans in turn. `role` may be NULL. */
bool role_leads(const struct role *role);
/* Whether a task of this expansion may take the role. */
bool expansion_allows(const struct expansion *expansion, const struct role *role);
