/* outline.h: the facts about a trace that several rules need, found once. */
#pragma once

#include "attribution/rules/wording.h"
#include "spec/trace/trace.h"

typedef struct outline {
    const struct step *begin, *end;
    /* Each of these may be NULL. */
    const struct step *last_call, *last_edit;
    const struct step *last_test; /* the last call that plainly runs tests */
    const struct step *last_run;  /* the last call that ran anything, or may have */
    const struct step *report;    /* the last thing said to others, if no call follows it */
    guint8 *cues;                 /* wording_skim of each step that is said to others */
} Outline;

struct outline outline_of(const struct trace *trace);
void outline_clear(struct outline *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outline, outline_clear)

static inline bool outline_has(const struct outline *outline, const struct step *step, enum cue cue) {
    return outline->cues[step - outline->begin] & 1U << cue;
}

/* NULL if `call` is, or got none. */
static inline const struct step *outline_result(const struct outline *outline, const struct step *call) {
    return call && call->pair >= 0 ? outline->begin + call->pair : NULL;
}

/* False if either is NULL. */
static inline bool step_follows(const struct step *later, const struct step *earlier) {
    return later && earlier && later > earlier;
}

static inline bool step_is_speech(const struct step *step) {
    return step->kind == STEP_MESSAGE || step->kind == STEP_ANSWER;
}

static inline bool step_is_agents(const struct step *step) {
    return step_is_speech(step) || step->kind == STEP_CALL;
}

static inline bool same_agent(const struct step *a, const struct step *b) {
    return g_strcmp0(a->agent, b->agent) == 0;
}

bool step_runs_tests(const struct step *call);
/* These are false for NULL. Many logs mark no failures, and a pipe hides an exit status, so they read text.
 */
bool result_failed(const struct step *result);
bool result_is_transient(const struct step *result); /* a rate limit, an outage, or a job that is not over */
bool result_ran_no_tests(const struct step *result);
