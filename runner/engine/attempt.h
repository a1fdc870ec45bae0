/* attempt.h: the one pipeline that every attempt of every node goes through.
 * Each stage does its part, records what it finds, and calls attempt_next, at once or from the loop.
 * After that call the attempt may be gone. */
#pragma once

#include "runner/agents/stream.h"
#include "runner/engine/run.h"
#include "runner/store/log.h"
#include "spec/plan/scope.h"

typedef void attempt_done(struct run *run, const struct node *node);

struct attempt {
    struct run *run;
    const struct node *node;
    const struct attempt_state *state;
    attempt_done *done;
    struct scope scope;
    struct arena *arena; /* for what lives as long as the attempt */
    size_t stage;
    enum error_code code; /* once set, the remaining stages are passed over */
    const char *message;
    struct process *process; /* the one running now, or NULL */
    const char *dir;
    struct subject output; /* all of it and unmasked, once the work is over */
    GError *save_error;
};

/* Calls `done` after the attempt's last event, perhaps before returning. */
void attempt_start(struct run *run, const struct node *node, const char *kind, attempt_done *done);
/* The same, but takes up the node's latest attempt after its work, which is not done again. */
void attempt_resume(struct run *run, const struct node *node, attempt_done *done);
bool attempt_can_resume(const struct run *run, const struct node *node);
/* Hastens the end of an attempt in a halted run. Never ends it within the call. */
void attempt_stop(struct attempt *attempt, gint64 grace);

/* For the stages. */
void attempt_next(struct attempt *attempt);
void attempt_record(struct attempt *attempt, struct event *event);
/* The first failure stands. */
void attempt_fail(struct attempt *attempt, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* For a failure of fleetrun's own, which ends the run. Takes `error`. */
void attempt_fault(struct attempt *attempt, GError *error);
struct log *attempt_log(struct attempt *attempt, const char *suffix);
void attempt_write_log(struct attempt *attempt, struct log *log, const char *bytes, size_t size);
struct logged attempt_finish_log(struct attempt *attempt, struct log *log);

void stage_work(struct attempt *attempt);   /* work.c */
void stage_verify(struct attempt *attempt); /* checking.c */
bool attempt_has_checks(const struct attempt *attempt);

/* invoke.c: a command of this node, with its values, folder and environment. NULL on an error. */
struct invocation *attempt_invocation(struct attempt *attempt, const struct command *command, GError **error);
struct invocation *attempt_agent_invocation(struct attempt *attempt, GError **error);

/* prompt.c. NULL on an error. */
char *attempt_prompt(struct attempt *attempt, GError **error);
