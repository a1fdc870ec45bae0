/* plan.h: a plan and its fleet, loaded and checked. Everything here lives until plan_free, and only
 * plan_append (fragment.h) changes any of it. Nodes never move. A field called a template may hold ${{ }}:
 * read it through a scope. */
#pragma once

#include "spec/plan/ancestry.h"
#include "spec/plan/diagnostics.h"
#include "spec/plan/fleet.h"
#include "spec/schema/schema.h"
#include "spec/text/arena.h"
#include "spec/text/json.h"
#include "spec/text/quantity.h"

enum {
    REPAIR_ATTEMPT_LIMIT = 5,
    RETRY_LIMIT = 100,
    REVISION_LIMIT = 10,
    TRIAL_LIMIT = 10 * 1000,
    NODE_ID_LIMIT = 200,
    CELL_LIMIT = 100 * 1000,
    NODE_LIMIT = 500 * 1000,
    EDGE_LIMIT = 10 * 1000 * 1000
};
#define DEFAULT_TIMEOUT (30 * G_TIME_SPAN_MINUTE) /* of an agent's attempt, and of a check */

enum check_kind {
    CHECK_RUN,
    CHECK_FILE,
    CHECK_OUTPUT,
    CHECK_VERDICT,
    CHECK_CHANGED,
    CHECK_UNCHANGED,
    CHECK_REVIEW,
    CHECK_APPROVAL,
    CHECK_TASKS
};

struct check {
    enum check_kind kind;
    const char *name; /* template; made up from the rest if the plan gives none */
    struct command run;
    gint64 exit;
    const char *file, *matches, *not_matches; /* templates */
    const char *results;                      /* template: the file of test results that `run` writes */
    const char *approval;                     /* template: what a person is asked */
    bool is_transient;                        /* `lasting: false` */
    struct globs globs;
    const struct schema *schema; /* or NULL */
    const struct tree *review;
    const struct node *reviewer; /* of a review: the pattern of the node that gives it */
    bool of_role;                /* it is the role's `output`, and so part of the contract */
    gint64 timeout;
};

struct checks {
    struct check *items;
    int count;
};

enum repair_mode { REPAIR_GOVERNED, REPAIR_ALL };

struct repair {
    gint64 attempts;
    int mode;          /* enum repair_mode */
    gint64 max_tokens; /* over all attempts; 0 for no limit */
};

/* Each list of names is in its enum's order and ends in NULL. */
enum backend_kind { BACKEND_AUTO, BACKEND_OVERLAY, BACKEND_COPY };
extern const char *const backend_names[];
enum baseline { BASELINE_NONE, BASELINE_SKIP, BASELINE_MUST_FAIL };
extern const char *const baseline_names[];
enum tests { TESTS_FIXED, TESTS_EDITABLE };
extern const char *const tests_names[];
enum land { LAND_TREE, LAND_PATCH, LAND_BRANCHES };

/* A file that decides what passes, and that a node may change only by naming it. Strictest first. */
enum guard_kind { GUARD_ALWAYS, GUARD_IF_PRESENT, GUARD_SCRIPTS /* of a package.json that is there */ };
struct guard {
    enum guard_kind kind;
    const char *reason;
    const char *gate; /* the command that runs it, which binds only the agents that it needs; or NULL */
    const struct guard *next; /* of the same file */
};

/* A service is ready once all that is given holds. */
struct readiness {
    gint64 port;
    const char *file, *matches; /* templates */
    gint64 timeout;
};

struct service {
    const char *name;
    struct command run;
    struct readiness ready;
};

struct services {
    struct service *items;
    int count;
};

struct trials {
    gint64 count;
    double min_pass;
    const char *compare; /* an axis, or NULL */
};

/* What the nodes of one file share: the plan's own, or an included one. */
struct unit {
    const char *prefix;       /* of their ids: "", or "name/" */
    const char *folder, *dir; /* that holds it, and that its paths are relative to; absolute */
    json_t *params;           /* null for one that has no value */
    GHashTable *choices;      /* from a param's name to all that it could be, NULL-terminated */
    struct variables env;     /* with that of the files that include it */
    bool of_fleet;            /* it is no plan's file, but the fleet of the plan's bounds */
};

enum node_kind {
    NODE_COMMAND,
    NODE_AGENT,
    NODE_REVIEW, /* the agent of a `review` check, which runs when the check's node calls it */
    NODE_TALLY,  /* has nothing to run, and needs its trials */
    NODE_MATRIX, /* has nothing to run, and stands for cells that a need will compute */
};

struct node {
    const char *id;
    enum node_kind kind;
    struct place at;
    const struct unit *unit;
    const struct group *group; /* the entry under `nodes` that it came from */
    int cell;                  /* of that entry's matrix */
    bool left_out;             /* by --only or --from */
    bool minds_failure; /* its condition calls always(), failure() or success(), so its needs' failure doesn't
                           skip it */
    const char *condition;        /* or NULL */
    GPtrArray *reads;             /* the groups whose results its values read, or NULL */
    struct globs inputs;          /* from the project's root; no list if it is never cached */
    int n_declared_inputs;        /* the rest are exclusions and the like, then the scripts that it runs */
    struct strings programs;      /* of a command with `inputs`: names on PATH, and outside paths */
    int *needs, n_needs;          /* indices into the plan's nodes */
    GPtrArray *need_sets;         /* NULL unless it needs an include; see node_skipped_by */
    struct variables env;         /* templates; the defaults' first, and the last of a name wins */
    const char *dir;              /* template, relative to the plan's `dir`; or NULL */
    gint64 timeout, idle_timeout; /* 0 for none */
    gint64 retries;
    const char *lock;            /* or NULL */
    const char *branch, *commit; /* its branch's name, and a template of its commit's message; or NULL */
    const struct resources *resources; /* or NULL */
    struct strings secrets;            /* the names of those that its agent and checks may see */
    bool allow_failure;
    struct checks verify;
    int baseline;        /* enum baseline */
    bool skips_base_run; /* the plan itself says `baseline: none` */
    int tests;           /* enum tests, as the plan gives it */

    bool isolated;                         /* always works on a workspace */
    bool limits_writes;                    /* `writes` is the plan's own, not a default */
    struct globs writes, protect, outputs; /* from the project's root */
    struct globs ceiling;                  /* of a planner's task: the `writes` under the plan's `expand` */
    struct globs hidden;                   /* files that its checks have and its agent cannot read */
    struct strings hidden_outside;         /* those of them that are not in the project; absolute */
    const char **hidden_names; /* for each of those, a name that is the same wherever the project is */
    struct checks setup;       /* one command, or none */
    int backend;               /* enum backend_kind */
    struct network network;    /* within all that limits it; only an isolated node is held to it */
    struct services services;

    struct command run;

    const char *prompt;             /* template; NULL in a command node */
    struct assignment *assignments; /* at least one in an agent node */
    int n_assignments;
    struct budget budget;    /* of each attempt */
    const struct role *role; /* never NULL in an agent node */
    struct repair repair;
    gint64 revise;
    struct expansion *expansion; /* NULL unless it plans; see expansion.h */
    const struct node *planner;  /* NULL unless it is a planner's task */

    /* In a plan that is to run, each trial and each `review` check's reviewer is a node: a part of its owner.
     */
    const struct node *owner;
    const struct trials *trials; /* or NULL */
    int trial;                   /* from 1; 0 if it is none */
    int first_reviewer;
};

static inline bool node_hides_files(const struct node *node) {
    return node->hidden.count || node->hidden_outside.count;
}

/* What had the hidden files may quote them, as a run of tests does. */
static inline bool node_may_hear(const struct node *node, const struct node *speaker) {
    return !node_hides_files(node) || node_hides_files(speaker);
}

static inline bool node_gives_verdict(const struct node *node) {
    return node->role && node->role->reviews;
}

/* A trial is meant to differ, and a verdict is on all that came before it, which no key covers. */
static inline bool node_may_be_cached(const struct node *node) {
    return node->inputs.items && !node->trials && !node_gives_verdict(node);
}

/* True for the reviewer of a `review` check, not for a node of the plan's in a reviewing role. */
static inline bool node_is_reviewer(const struct node *node) {
    return node->kind == NODE_REVIEW;
}

struct cache_settings {
    const char *dir; /* absolute; NULL for the usual place */
    gint64 max_size;
};

/* For a plan that is loaded away from its project, as in a replay. */
struct plan_elsewhere {
    /* The file to read for the source with this path and index. The caller frees it. */
    char *(*locate)(void *data, const char *path, guint index);
    void *data;
    const json_t *globbed; /* as the plan had it then */
    const json_t *texts;   /* or NULL; of the sources, by index, in place of their files */
    char **environment;    /* or NULL; what `${{ env }}` reads in place of ours */
};

/* For a plan from a client, which must keep to someone else's fleet and project. Paths are absolute. */
struct plan_bounds {
    const char *project;
    const char *fleet, *fleet_text; /* the text stands in for the file, whatever has become of that */
};
#define OUT_OF_BOUNDS "%s is outside the project" HINT "a client's plan must keep within %s"

struct plan {
    struct arena *arena;
    GPtrArray *sources; /* every file that was read, as `struct source`; the plan's own is first */
    const char *name, *description;
    const char *folder;   /* that holds the plan; absolute */
    const char *dir;      /* that paths are relative to; absolute */
    const char *project;  /* the root of what workspaces show; absolute */
    GHashTable *guards;   /* path from there → struct guard */
    GHashTable *branches; /* each `branch` → the id of its node */
    GHashTable *followed; /* the lists of globs that have been followed through symlinks */
    bool has_workspaces, has_inputs, has_agents, may_grow, recheck, bisect, to_inspect;
    struct cache_settings cache;
    GHashTable *schemas; /* by the tree or source that each came from */
    GPtrArray *parts;    /* the plan's own file and those that it includes; see layout.h */
    struct layout *layout;
    GPtrArray *grown; /* the planners and stand-ins whose fragments have been appended, in order */
    json_t *globbed;  /* what each matrix's glob matched */
    struct plan_elsewhere elsewhere;
    const struct plan_bounds *bounds; /* or NULL */
    int land;                         /* enum land */
    json_t *params;                   /* these two and `dir` are those of the plan's own unit */
    struct variables env;
    gint64 concurrency, timeout; /* 0 if not given */
    GHashTable *secret_names;    /* listed anywhere in the plan */
    struct budget budget;
    struct fleet fleet;
    struct node *nodes;
    int n_nodes;
    int *order; /* the nodes' indices, each after its needs */
};

struct plan_request {
    const char *path;
    const char *fleet;   /* a file that replaces the plan's fleet, or NULL */
    json_t *params;      /* the names and values given for this run, or NULL */
    const char *text;    /* if not NULL, the plan itself, as though it stood at `path` */
    json_t *only, *from; /* lists of names, or NULL */
    bool to_inspect; /* it will not run, so nodes have no parts, and a matrix yet to be computed keeps all its
                        needs */
    struct plan_elsewhere elsewhere;
    const struct plan_bounds *bounds; /* or NULL; it must outlive the plan */
};

typedef struct plan Plan;

/* NULL if anything was added to `diagnostics`. */
struct plan *plan_load(const struct plan_request *request, struct diagnostics *diagnostics);
void plan_free(struct plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Whether the bounds, if there are any, hold this absolute path. */
bool plan_may_reach(const struct plan *plan, const char *path);
/* Whether this path from the project's root is the fleet of the bounds. */
bool plan_is_bound_by(const struct plan *plan, const char *path);
bool unit_is_bound(const struct plan *plan, const struct unit *unit);

static inline int plan_index(const struct plan *plan, const struct node *node) {
    return (int)(node - plan->nodes);
}

/* NULL if there is none. */
const struct node *plan_find(const struct plan *plan, const char *id);

/* The fleet's roles and the built-in ones, in an order that is always the same. The caller frees the array.
 */
GPtrArray *plan_roles(const struct plan *plan);

/* The reviewer of the node's `review` check with this index. */
const struct node *plan_reviewer(const struct plan *plan, const struct node *node, int check);

/* The checks that judge files, as opposed to what a node said or changed. */
bool check_looks_at_files(const struct check *check);
bool checks_look_at_files(struct checks checks);
/* Those of them that later changes must not break. */
bool check_is_lasting(const struct check *check);

/* The index of the node's `approval` check, or -1. */
int node_find_approval(const struct node *node);

/* Whether it is a command that changes files on a workspace. */
bool node_is_editing_command(const struct node *node);
/* Whether one is such a command, and the other may change the same file. A command cannot resolve a conflict,
 * so the two never run at once, and the second works on the first's change. */
bool nodes_take_turns(const struct node *a, const struct node *b);

/* The need whose being skipped keeps the node from running, or NULL. An include is not skipped if any
 * ordinary node of it ran, since others may be meant for a failure or for another occasion. */
const struct node *node_skipped_by(const struct plan *plan, const struct node *node,
                                   bool (*is_skipped)(const void *data, const struct node *need),
                                   const void *data);
/* For a node that awaits a matrix: whether its fragment has been appended, and whether that had any cells. */
bool node_is_laid_out(const struct node *node);
bool node_has_cells(const struct plan *plan, const struct node *node);
