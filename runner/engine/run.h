/* run.h: what the parts of the engine share while a run is under way. */
#pragma once

#include "runner/cache/outbox.h"
#include "runner/engine/engine.h"
#include "runner/engine/gate.h"
#include "runner/engine/needs.h"
#include "runner/engine/schedule.h"
#include "runner/process/process.h"
#include "runner/tree/project.h"

/* The nodes with an ancestor that has made a change, as of when there were this many changes and nodes. */
struct followers {
    bool *marks;
    guint n_changes;
    int n_nodes;
};

struct run {
    struct plan *plan;
    const struct run_folder *folder;
    const struct plan_request *request;
    const struct run_options *options;
    struct recorder *recorder;
    const struct run_state *state;
    struct supervisor *supervisor;
    struct schedule *schedule; /* these two are NULL on the far side of a launcher */
    struct staffing *staffing;
    struct job_index *job_index; /* NULL until an attempt is launched */
    bool may_have_left_jobs;
    bool agents_unmetered; /* no one gave a job limit, so only their slots limit them */
    int jobs;
    struct project *project; /* NULL if no node works on a workspace */
    struct gate tree_gate, landing_turn;
    bool had_conflict, landed;
    int landing_probes;         /* so far; they number their logs */
    struct followers followers; /* ledger.c's */
    GHashTable *attempts;       /* those under way */
    GHashTable *sleepers;       /* task → the timer of its back-off */
    GPtrArray *rejecters;       /* reviewers whose revisions wait to begin */
    struct need_source needs;
    struct cache_context cache_context;
    struct deps_hash *deps_hash; /* these two are NULL if there is no cache */
    struct outbox *outbox;
    gint64 seq_at_start;    /* events up to this one are from before a resume */
    GHashTable *lookups;    /* node → struct lookup, from its look at the cache until it passes */
    int turn;               /* from turn_take */
    bool told_of_absence;   /* of a declared input */
    GHashTable *kept_globs; /* these three are keeping.c's */
    guint guards_kept;
    int bytes_kept;
    GHashTable *input_stamps; /* steadying.c's: glob → the stamps of its files, as last seen */
    bool timed_out, forced;
    char *halt_reason; /* set once nothing more may start */
    int signal;
    GError *fault;
};

/* Stops all work, giving processes `grace` to end. The first reason stands. */
void run_halt(struct run *run, const char *reason, gint64 grace);
bool run_open_project(struct run *run, GError **error);
/* Tells the scheduler of the nodes that the plan has gained. */
void run_grow(struct run *run);
/* Halts because fleetrun itself cannot go on. Takes `error`. */
void run_fault(struct run *run, GError *error);

static inline const struct node_state *run_node_state(const struct run *run, const struct node *node) {
    return state_node(run->state, node->id);
}

static inline int run_index(const struct run *run, const struct node *node) {
    return (int)(node - run->plan->nodes);
}

/* growth.c. Each returns why the plan could not grow, for the caller to free; or NULL. */
char *growth_add_cells(struct run *run, const struct node *node);
char *growth_add_tasks(struct run *run, const struct node *planner);

/* reviewing.c. Takes the node's `review` check with this index a step further. */
enum review_step {
    REVIEW_CALLED,     /* the node is paused until its reviewer is over */
    REVIEW_RECORDED,   /* the check has its result */
    REVIEW_TURNED_AWAY /* the review could not be had, for the reason in *problem */
};
enum review_step review_advance(struct run *run, const struct node *node, int check, struct problem *problem);

/* revision.c. True if the node's rejection will send work back; it is paused until then. */
bool revision_request(struct run *run, const struct node *node);
/* Begins one revision that can begin now. False if there is none. */
bool revision_advance(struct run *run);

/* task.c: a node's life, from the scheduler's decision to its last event. */
void task_start(struct run *run, const struct node *node);
void task_finish(struct run *run, const struct node *node, struct problem problem,
                 enum stop_reason stop_reason);
void task_cancel(struct run *run, const struct node *node);
/* Fails a passed node with CONFLICT, which withholds its change. `source` is the node whose failure this one
 * follows from, or NULL. */
void task_revoke(struct run *run, const char *id, const char *source, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* admission.c. False if the node is over, or will be started again later. */
bool task_admit(struct run *run, const struct node *node);
/* For a node that the scheduler has ended, and for one that it has started. */
void task_skip(struct run *run, const struct node *node);
void task_pass_over(struct run *run, const struct node *node, enum node_reason reason, const char *why,
                    const json_t *blockers);

/* landing.c. Lands `changes`, which it takes, and then calls task_start for `command` again. */
void landing_start(struct run *run, GPtrArray *changes, const struct node *command);
/* Lands whatever may at the end of the run, and then sets `landed`. */
void landing_start_last(struct run *run);
bool landing_write_patch(struct run *run, GError **error);

/* rechecking.c. Runs the checks that have not seen all of `changes`, which must outlive that. `withheld` says
 * that a change was dropped, so that the rest must be checked anew. */
typedef void rechecking_done(void *data, bool withheld);
void rechecking_start(struct run *run, GPtrArray *changes, bool is_last, rechecking_done *done, void *data);

#define STALE_MESSAGE                                                                                        \
    "%s was changed in the project after this node's workspace was made, and that version stays" HINT        \
    "resume to redo the node on it; its own version is in its patch"

/* turn.c. Runs the loop until it is this run's turn, or it is halted. Returns what to close to end the turn,
 * or -1 if it needs none. */
int turn_take(struct run *run);

/* caching.c */
struct lookup {
    struct run *run;
    const struct node *node;
    struct arena *arena;
    struct cache_entry *entry;
    const struct ancestry *ancestry;
    struct edits overlay;
    bool on_workspace;
    const struct node_result *hit; /* until it has been used */
    struct node_result result;     /* to store */
    GTree *restored;               /* the stamps of a hit's outputs in the tree */
    const char *refusal;           /* why the latest attempt's result cannot be stored, or NULL */
    bool was_stored, is_read;
};
void caching_open(struct run *run);
void caching_close(struct run *run);
/* Calls task_start for the node again once it is known whether there is a hit. */
void caching_look_up(struct run *run, const struct node *node);
struct lookup *caching_lookup_of(const struct run *run, const struct node *node);
/* Stores or forgets the node's result, once its latest attempt has been judged with this code. */
void caching_settle(struct run *run, const struct node *node, enum error_code code);
/* For a node that is over. Should a revision reopen it, its key would be out of date. */
void caching_drop(struct run *run, const struct node *node);
/* These forget the result of a node that passed on a workspace: its checks have failed on the run's combined
 * changes, or a reviewer has rejected it. */
void caching_retract(struct run *run, const struct node *node);
void caching_reject(struct run *run, const struct node *node);
/* For a node whose change will not reach those that follow it. */
void caching_withhold(struct run *run, const struct node *node);
