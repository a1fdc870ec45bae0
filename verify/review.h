/* review.h: a reviewer's verdict, and what it means for the work under review. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

/* The clause of a `review` check that its reviewer turned down. */
#define CLAUSE_FINDINGS "findings"

/* Why the cache does not have such work. */
#define REVIEW_REJECTED "a reviewer rejected it"

/* The verdict in an answer, as {approve, findings: [{task, text}]}; NULL if the answer is none. */
json_t *review_parse(const char *answer);
/* The text of each finding, as a line of a list. */
char *review_list(const json_t *findings);

/* Whether the attempt is a reviewer's, and its only fault is a well-formed no. */
bool review_is_rejection(const struct attempt_state *attempt);
/* The index of the node's first `review` check that has yet to judge this attempt, or -1. None is due unless
 * all else has passed. */
int review_due(const struct node *node, const struct attempt_state *attempt);

/* Whether a rejection can send the node back: it is an agent that did work of its own. */
bool review_may_send_back(const struct node *node, const struct node_state *state);
/* Shares the findings out among `candidates`, which are of `struct node`. Returns an object from the id of
 * each node to send back to its findings. One that names no candidate goes to all. */
json_t *review_share_out(const json_t *findings, const GPtrArray *candidates);
