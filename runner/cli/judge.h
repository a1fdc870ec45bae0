/* judge.h: `attribute --judge`. The traces are read twice: first to gather a question on each, which one
 * ordinary run then puts to the agent, and again to give each its answer. Failures are printed here. */
#pragma once

#include "runner/session/session.h"
#include "runner/traces/source.h"

typedef struct judge {
    char *name;             /* an agent's, or the path of the archive of a judge's run */
    struct session session; /* of that run */
    json_t *questions;      /* its nodes */
    struct run_state *earlier;
    bool failed; /* some trace got no opinion, or one could not be recorded */
} Judge;

void judge_clear(struct judge *judge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Judge, judge_clear)

/* A trace_visitor's `visit`, whose data is the judge. */
void judge_gather(void *data, struct trace_source *source);
/* Returns an exit status, which is 0 if there are answers to go on with. */
int judge_consult(struct judge *judge);
/* Gives each subject its opinion. A run of ours, found from the folder `project`, keeps them in its archive.
 */
void judge_answer(struct judge *judge, struct trace_source *source, const char *project);
