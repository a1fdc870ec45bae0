/* features.h: describes each step that could be blamed as a row of numbers. Both blame_trace and the program
 * that fits its weights (study/blame.py) take the rows from here. They are integers, so scores are exact. */
#pragma once

#include "spec/trace/trace.h"

enum feature {
    /* Fitted to labelled traces. */
    FEATURE_LATE,
    FEATURE_AGENT_LATE,
    FEATURE_FIRST_WORK,
    FEATURE_FIRST_WORKER,
    FEATURE_AGENT_STEPS,
    FEATURE_RESTATES,
    FEATURE_ASKED,
    FEATURE_THOUGHT,
    FEATURE_DELEGATES,
    FEATURE_LONG,
    FEATURE_ACTS,
    FEATURE_FIRST_ACT,
    FEATURE_FAILS,
    FEATURE_EMPTY_RESULT,
    FEATURE_NEW_FIGURES,
    FEATURE_SOURCE,
    FEATURE_GUESSES,
    FEATURE_INTENDS,
    FITTED_FEATURES,
    /* About tool calls, of which the labelled traces hold none: their weights are priors, set by judgement.
     */
    FEATURE_LOOKS = FITTED_FEATURES,
    FEATURE_CHANGES,
    FEATURE_BREAKS,
    FEATURE_UNTESTED,
    FEATURE_LOOPS,
    FEATURES
};

/* A feature that is simply so has this value, and a weight of 1 too. */
enum { FEATURE_UNIT = 100 };

static inline gint16 feature_of(bool so) {
    return so ? FEATURE_UNIT : 0;
}

extern const struct feature_meaning {
    const char *name;
    const char *more,
        *less; /* what it says of a step that has more or less of it than most; `less` may be NULL */
    int weight;
} feature_meanings[FEATURES];

struct candidate {
    int step;  /* its index in the trace */
    int agent; /* numbered from 0, as they first appear */
    gint16 values[FEATURES];
};

struct candidates {
    struct candidate *rows; /* in the trace's order; the caller frees them with g_free */
    int count, n_agents;
};

struct candidates candidates_of(const struct trace *trace);
