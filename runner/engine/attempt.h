/* attempt.h: the one pipeline that every attempt of every node goes through.
 * Each stage does its part, records what it finds, and calls attempt_next, at once or from the loop.
 * After that call the attempt may be gone. */
#pragma once

#include "runner/agents/stream.h"
#include "runner/engine/dossier.h"
#include "runner/engine/staffing.h"
#include "runner/sandbox/workspace.h"
#include "runner/store/log.h"
#include "spec/plan/scope.h"

typedef void attempt_done(struct run *run, const struct node *node);
typedef void recheck_done(void *data, const struct node *node, struct problem problem);

enum phase { PHASE_PREPARE, PHASE_BASELINE, PHASE_WORK, PHASE_VERIFY, PHASE_RECHECK, PHASES };

/* One run of one check, on the tree with some changes and without others, whether they have landed or not. */
struct probe {
    int number; /* among the node's probes, from 1 */
    int check;  /* its index */
    GPtrArray *present, *absent;
    struct digest failure; /* set by the check: of its detail, if it failed */
};

struct attempt {
    struct run *run;
    const struct node *node;
    const struct attempt_state *state;
    attempt_done *done;
    struct scope scope;
    struct arena *arena;     /* for what lives as long as the attempt */
    recheck_done *rechecked; /* set, in place of `done`, if this is a recheck */
    void *recheck_data;
    struct probe *probe; /* set as well if that recheck is one */
    size_t stage;
    enum phase phase;
    bool satisfied;       /* by its baseline */
    enum error_code code; /* once set, the remaining stages are passed over */
    const char *message;
    enum provider_fault cause;
    struct post post;
    struct dossier dossier; /* of a reviewer */
    struct lookup *lookup;  /* NULL unless its result may be cached */
    struct node_result result;
    bool uncacheable;
    GPtrArray *cleared;      /* the outputs that it is making from nothing, or NULL */
    GTree *output_stamps;    /* if it made them in the tree */
    struct errand *errand;   /* NULL unless it runs behind a launcher */
    struct process *process; /* the one running now, or NULL */
    const char *dir;
    struct subject output;    /* all of it and unmasked, once the work is over */
    struct event *work_ended; /* held back until the change is known, so that the two are saved together */
    GError *save_error;

    enum backend_kind backend;      /* BACKEND_AUTO if it runs in the user's tree */
    GPtrArray *layers;              /* the changes that its workspaces hold */
    struct workspace *workspace;    /* the one open now, or NULL */
    const struct workspace *frozen; /* those layers, already written; or NULL */
    bool holds_gate, carries_edits;
};

/* Calls `done` after the attempt's last event, perhaps before returning. */
void attempt_start(struct run *run, const struct node *node, enum attempt_kind kind, const struct post *post,
                   attempt_done *done);
/* The same, but takes up the node's latest attempt after its work, which is not done again. */
void attempt_resume(struct run *run, const struct node *node, attempt_done *done);
/* The same on the far side of a launcher, for the attempt that the coordinator has started or resumed. */
void attempt_take_over(struct run *run, const struct node *node, const struct assignment *assignment,
                       GPtrArray *layers, attempt_done *done);
bool attempt_can_resume(const struct run *run, const struct node *node);
/* Runs a passed node's `run` and `file` checks again, on the tree with `changes`, which must outlive that.
 * Never calls `done` before returning. */
void attempt_recheck(struct run *run, const struct node *node, GPtrArray *changes,
                     const struct workspace *frozen, recheck_done *done, void *data);
/* The same for a probe of a failed node. */
void attempt_probe(struct run *run, const struct node *node, struct probe *probe, recheck_done *done,
                   void *data);
/* bisect.c: if the node's latest attempt failed a check, looks for the change that broke it. */
void bisect_failure(struct run *run, const struct node *node, attempt_done *done);
/* Hastens the end of an attempt in a halted run. Never ends it within the call. */
void attempt_stop(struct attempt *attempt, gint64 grace);

/* For the stages. */
void attempt_next(struct attempt *attempt);
void attempt_record(struct attempt *attempt, struct event *event);
/* The first failure stands. */
void attempt_fail(struct attempt *attempt, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* For a failure of fleetrun's own, which ends the run. Takes `error`. */
void attempt_fault(struct attempt *attempt, GError *error);
/* For an error in opening or reading a workspace, which may be NULL. Takes it. */
void attempt_report_workspace_error(struct attempt *attempt, GError *taken);
struct problem attempt_problem(const struct attempt *attempt);
struct log *attempt_log(struct attempt *attempt, const char *suffix);
void attempt_write_log(struct attempt *attempt, struct log *log, const char *bytes, size_t size);
struct logged attempt_finish_log(struct attempt *attempt, struct log *log);

void attempt_violate(struct attempt *attempt, const char *clause, const char *message, json_t *causes);
/* Starts it in the open workspace, if there is one, where it may also write `writable`. */
bool attempt_start_process(struct attempt *attempt, const struct launch *launch, const char *const *writable,
                           GError **error);
/* Returns why the process that has just ended never started, or NULL. */
const char *attempt_end_process(struct attempt *attempt);
void attempt_save(struct attempt *attempt, void (*then)(void *attempt));
/* Once it is prepared. */
bool attempt_has_workspaces(const struct attempt *attempt);
void attempt_conclude(struct attempt *attempt);
/* The last of that, once the cache is done with the attempt, which is `data`. */
void attempt_close(void *data);

/* The stages, which pipeline.c puts in order. */
typedef void attempt_stage(struct attempt *attempt);
attempt_stage stage_work, stage_record_work;                             /* work.c */
attempt_stage stage_checks, stage_setup;                                 /* checking.c */
attempt_stage stage_open_workspace, stage_settle, stage_close_workspace; /* workspaces.c */
attempt_stage stage_audit;                                               /* auditing.c */
attempt_stage stage_brief;                                               /* reviewing.c */
attempt_stage stage_keep;                                                /* keeping.c */
attempt_stage stage_steady;                                              /* steadying.c */
/* remote/near.c */
attempt_stage stage_launch;
void errand_stop(struct errand *errand, gint64 grace);
/* replaying.c */
attempt_stage stage_replay;
void replay_prepare(struct attempt *attempt);
/* The recorded attempt's edits, for its workspace to carry. */
struct edits replay_edits(struct attempt *attempt);
/* caching.c */
attempt_stage stage_restore, stage_clear;
/* In a worker, while the attempt's files are still there. */
void caching_gather(struct attempt *attempt, struct edits change);
/* Calls attempt_close, perhaps before returning. */
void caching_conclude(struct attempt *attempt);
bool attempt_is_cached(const struct attempt *attempt);

void attempt_record_change(struct attempt *attempt, const struct audit *audit);

/* invoke.c: a command of this node, with its values, folder and environment. NULL on an error. */
struct invocation *attempt_invocation(struct attempt *attempt, const struct command *command, GError **error);
/* The same for its agent, but with no words yet. */
struct invocation *attempt_agent_invocation(struct attempt *attempt, GError **error);
