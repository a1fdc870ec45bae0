/* apply.h: what the three parts of the fold share: the run in state.c, its nodes, and their attempts. Private
 * to spec/event. A function that returns false was given an event that cannot follow, and changed nothing. */
#pragma once

#include "spec/event/state.h"
#include "spec/text/text.h"

/* apply_node.c */
bool apply_node_event(struct run_state *state, const struct event *event);
/* Ends the node, and its attempt, if they are open. */
void apply_interruption(struct run_state *state, struct node_state *node, const char *why);

/* apply_attempt.c */
void apply_attempt_start(struct run_state *state, struct node_state *node, const struct event *event);
bool apply_attempt_event(struct run_state *state, struct node_state *node, const struct event *event);
void apply_attempt_end(struct run_state *state, struct node_state *node, const struct event *event);

static inline const char *keep(struct run_state *state, const char *text) {
    return arena_string(state->arena, text);
}

static inline const json_t *keep_json(struct run_state *state, json_t *value) {
    return arena_adopt(state->arena, json_incref(value), json_release);
}

static inline struct problem keep_problem(struct run_state *state, struct problem problem) {
    problem.message = problem.code ? keep(state, problem.message ?: "") : NULL;
    return problem;
}
