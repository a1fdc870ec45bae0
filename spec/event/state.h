/* state.h: the one fold from events to the state of a run. The engine, every report and resume read this
 * state and nothing else, so a live run and a stored one cannot disagree. All of it lives until state_free.
 */
#pragma once

#include "spec/event/change.h"
#include "spec/event/event.h"
#include "spec/event/outcome.h"
#include "spec/text/quantity.h"
#include "spec/trace/trace.h"

#define MAX_TOKENS ((gint64)1e15) /* keeps sums from overflowing, whatever an agent reports */

enum { MAX_KEPT_OUTPUT_SIZE = 4096, KEPT_OF_A_STEP = 768 };

struct usage {
    gint64 input_tokens, output_tokens;
    double cost;   /* of the part that is known */
    bool unpriced; /* some part is not */
};

void usage_add(struct usage *sum, struct usage part);

struct violation {
    struct violation *next;
    gint64 seq;
    const char *clause, *message;
    const json_t *causes; /* the seq of each event behind it */
};

struct check_result {
    struct check_result *next;
    gint64 seq;
    const char *name, *kind;
    const char *clause; /* the part that failed; NULL if the check passed */
    const char *message, *output, *digest;
    const json_t *tests;   /* what its runner reported, or NULL */
    const json_t *files;   /* the edits to tests that its pass depended on, as paths; or NULL */
    const char *note;      /* what limits the worth of its pass, or NULL */
    const char *owner;     /* the node whose check this attempt's change broke; NULL for its own */
    bool is_conflict;      /* the change failed by meeting others, or the user's edits */
    gint64 against;        /* then, the seq of the other change; or 0 */
    bool is_hidden;        /* its node or its owner has `hidden` files, so no agent may see what it printed */
    bool flaky;            /* it has both passed and failed on one tree */
    bool inherited;        /* the failure is due to earlier agents alone */
    gint64 number;         /* among the node's checks, from 1; 0 for what is only run like one */
    gint64 probes;         /* how often it was run again to find what broke it */
    const char *broken_by; /* the node that those runs showed to have, or NULL */
    bool made_worse;       /* then: the attempt's own change altered how it fails */
};

struct attempt_state {
    struct attempt_state
        *previous; /* that still counts: not one cut short, nor one from before a fresh start */
    const struct change
        *unfinished; /* what the attempts that it replaces had done when their provider failed */
    struct attempt_state *earlier; /* whether it counts or not */
    enum attempt_kind kind;
    gint64 index;                        /* the events' `attempt` */
    gint64 number;                       /* what the node sees as FLEETRUN_ATTEMPT */
    gint64 round;                        /* its node's, when it started */
    const struct attempt_state *revises; /* the work that a reviewer sent back to begin that round, or NULL */
    const json_t *findings;              /* then, why */
    const json_t *reviewed;              /* of a reviewer: the seq of each change that it was shown */
    const char *agent, *model, *effort, *note;
    const char *inputs, *cache_key; /* digests; NULL unless its node was looked up in the cache */
    struct budget reserved;
    const char *program, *answering_model; /* the latest versions that its agent named, or NULL */
    gint64 start_seq;
    gint64 started, finished; /* finished is 0 until then */
    gint64 first_started;     /* `started` moves on when it is resumed */
    struct usage usage;
    struct trace *trace; /* NULL unless an agent worked */
    gint64 n_calls;
    struct violation *violations;
    struct check_result *checks, *baseline, *rechecks;
    bool passed_at_baseline;
    bool was_rechecked, was_broken; /* its checks ran again after it had passed; one has failed since */
    struct change *change;          /* NULL unless it worked on a workspace */

    gint64 work_seq;           /* of the event that holds the output; 0 while the command or agent runs */
    const char *output;        /* NULL if it was too long to keep: use state_output */
    const char *result_digest; /* of its outputs and its change, or NULL */
    const char *errors;        /* the end of stderr */
    enum work_ending ending;
    bool worked; /* the command or agent ended well, whatever came after */
    bool silent, cut, masked, resumed;
    const json_t *opinion; /* of its latest `judged` event, or NULL */
    gint64 refuted_seq;    /* of a bisection that blamed a change which this attempt approved; or 0 */
    bool metered;          /* it reported usage */
    gint64 exit, signal;
    struct problem problem;
};

/* The latest question to a person about a node's present work. */
struct approval {
    const char *subject; /* NULL if there is none */
    const char *question;
    enum status answer; /* pending, passed or failed */
    const char *by, *comment;
    gint64 time; /* of the answer */
};

struct node_state {
    const char *id;
    const json_t *definition;
    const char *file; /* that declares it, from the project's root; NULL for the plan's own */
    gint64 line;      /* or 0 */
    bool is_agent, allow_failure, has_checks;
    enum status status;
    enum node_reason reason;
    const json_t *blocked_by;
    const char *skip_note; /* which condition skipped it */
    struct problem problem;
    const char *inherits_from; /* a node whose failure is the reason for this one's, or NULL */
    const char *difference;    /* in a replay: how its verdict differs from the recorded one, or NULL */
    enum stop_reason stop_reason;
    gint64 finished_seq, duration;
    struct usage usage;
    struct usage result_usage;     /* the part of it since a result of the node was last thrown away */
    struct attempt_state *attempt; /* the latest that counts, or NULL */
    struct attempt_state *newest;
    const char *rerun_reason;
    bool hidden;            /* so it is in `by_id`, but not in `nodes` */
    bool baselined;         /* its baseline is over, and left work to do */
    gint64 provider_faults; /* of its latest attempts, in a row */
    gint64 n_started;

    struct node_state *owner; /* of a trial, or of a `review` check's reviewer; reports show it there */
    GPtrArray *children;      /* what it owns, in order; or NULL */
    gint64 trial;             /* from 1; 0 if it is none */
    bool is_tally;
    gint64 round, revisions; /* how often it was begun again for a review; how often it sent work back */
    const struct attempt_state *sent_back;
    const json_t *findings;
    gint64 subject; /* of a `review` check's reviewer: the `work_seq` that it was last called for */
    struct approval approval;
    const struct change *delivered; /* the latest of its changes to have been given a branch, or NULL */
};

struct run_state {
    struct arena *arena;
    const char *id, *name;
    const json_t *request; /* of run_started, or of the latest run_resumed */
    enum status status;
    const char *reason;
    gint64 started, updated, seq;
    gint64 duration; /* less the pauses between resumes */
    struct usage usage;
    struct budget
        charged; /* by finished attempts: what each used, or all that it reserved if that is unknown */
    struct budget trial_need; /* the most that a trial had used when its share stopped it, as it did most */
    gint64 trials_cut;        /* trials' attempts that were stopped at a share, less those that fitted one */
    GPtrArray *nodes;         /* of struct node_state, in the plan's order */
    GHashTable *by_id;
    GPtrArray *changes;  /* of every attempt, in order */
    GPtrArray *landable; /* those of them that are no trial's or other part's */
    GPtrArray *landed;   /* those that have landed, in the order in which they did */
    const json_t
        *landing; /* the seq of each change of a landing that began and is not known to have ended; or NULL */
    GPtrArray *spenders; /* the nodes whose agent is at work, and so holds what it reserved */
    int agents_to_come;  /* how many other agent nodes are not yet over */
    GArray *times;       /* of each event, for state_time */
    json_t *standings; /* agent → its `standing` (the enum) and `slots`, since the latest start or resume */
    GArray *kept;      /* of struct edit: the project's files that the archive holds, each as its `after` */

    /* Optional: reads back the output of the work_finished with this seq, for the caller to free. With it,
     * long outputs stay on disk. If it cannot, it returns NULL and sets `fetch_failure`, which the state
     * owns. */
    char *(*fetch)(void *source, gint64 seq);
    void *source;
    GError *fetch_failure;
};

struct run_state *state_new(void);
void state_free(struct run_state *state);

/* False for an event that cannot follow the ones before it, which leaves the state as it was. */
bool state_apply(struct run_state *state, const struct event *event);

bool state_apply_line(struct run_state *state, const char *line, size_t size);
/* Closes what a runner that died left open. Does nothing to a run that ended. */
void state_interrupt(struct run_state *state);

/* The latest attempt that counts and was not cut short, or NULL. */
struct attempt_state *state_last_whole_attempt(const struct node_state *node);
/* True if the node's latest attempt did its work, and was cut short before that was judged. */
bool state_unfinished_work(const struct node_state *node);
/* Whether the node failed by its work, and was not just stopped, or turned away by its provider or the
 * budget. */
bool state_has_verdict(const struct node_state *node);
/* NULL if there is none. */
struct node_state *state_node(const struct run_state *state, const char *id);
/* When the event with this seq happened; 0 if there is none. */
gint64 state_time(const struct run_state *state, gint64 seq);
struct change *state_change(const struct run_state *state, gint64 seq);
/* Those of the changes with these seqs that it knows. The caller frees the list. */
GPtrArray *state_changes(const struct run_state *state, const json_t *seqs);
/* Whether a person has been asked about the node, and has yet to answer. */
bool state_awaits_answer(const struct node_state *node);
/* The result of the check with this number that judged the attempt's work, or NULL. */
const struct check_result *state_check(const struct attempt_state *attempt, gint64 number);
/* The change of a passed node, or NULL. */
const struct change *state_accepted_change(const struct node_state *node);
/* Whether the change, which may be NULL, is accepted, changes something, and has yet to land. */
bool state_change_waits(const struct run_state *state, const struct change *change);
/* The attempt's output, or "" if `attempt` is NULL or has none. The caller frees it. An output that cannot be
 * read back is "" too, so ask state_outputs_were_read before anything made from it is used. */
char *state_output(const struct run_state *state, const struct attempt_state *attempt);
/* False, with the cause, once any output could not be read back. */
bool state_outputs_were_read(const struct run_state *state, GError **error);
/* What the node hands on: that of its latest attempt, or of its passed trials, a line each. The caller frees
 * it. */
char *state_node_output(const struct run_state *state, const struct node_state *node);
