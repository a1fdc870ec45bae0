#include "attribution/blame/features.h"
#include "attribution/blame/weights.h"

#define FITTED(name, more, less) [FEATURE_##name] = {#name, more, less, WEIGHT_##name}
#define PRIOR(name, more, weight) [FEATURE_##name] = {#name, more, NULL, weight}

const struct feature_meaning feature_meanings[FEATURES] = {
    FITTED(LATE, "it comes late", "it comes early, so later steps build on it"),
    FITTED(AGENT_LATE, "it is among this agent's later steps", "it is among this agent's first steps"),
    FITTED(FIRST_WORK, "it is the first work after the task was set out", NULL),
    FITTED(FIRST_WORKER, "this agent was the first to take up the work", NULL),
    FITTED(AGENT_STEPS, "this agent did much of the work",
           "this agent took few steps, so each counts for more"),
    FITTED(RESTATES, "it restates the task", NULL),
    FITTED(ASKED, "it answers a request from another agent", NULL),
    FITTED(THOUGHT, "it is the agent's own reasoning", NULL),
    FITTED(DELEGATES, "it directs another agent", NULL),
    FITTED(LONG, "it is longer than most steps", "it is shorter than most steps"),
    FITTED(ACTS, "it holds code or calls a tool", NULL),
    FITTED(FIRST_ACT, "it is the first code or tool call", NULL),
    FITTED(FAILS, "what it ran failed", NULL),
    FITTED(EMPTY_RESULT, "what it ran gave next to nothing", NULL),
    FITTED(NEW_FIGURES, "it states figures that no earlier step gave", NULL),
    FITTED(SOURCE, "names or figures in the conclusion first came from it", NULL),
    FITTED(GUESSES, "it speaks of assuming, estimating or simulating", NULL),
    FITTED(INTENDS, "it says what is to be done next", NULL),
    PRIOR(LOOKS, "it only looks", -200),
    PRIOR(CHANGES, "it edits files, or calls a tool that may change things", 200),
    PRIOR(BREAKS, "a command failed after this edit, and never passed again", 400),
    PRIOR(UNTESTED, "it is the last edit, and nothing was run after it", 250),
    PRIOR(LOOPS, "it starts a loop of the same call with the same result", 600),
};
