/* staffing.h: gives a node's attempt an agent and a budget, or keeps the node waiting until there are both,
 * and tells the dispatcher how each attempt went. */
#pragma once

#include "runner/engine/run.h"

struct post {
    const struct assignment *assignment; /* NULL for an attempt that has no agent */
    struct budget budget;
    gint64 ticket;
    const struct attempt_state *recorded; /* in a replay, the attempt that stands in for the work */
};

struct staffing *staffing_new(struct run *run, int most);
void staffing_free(struct staffing *staffing);

enum staffing_answer { STAFFING_POSTED, STAFFING_WAITS, STAFFING_REFUSED };

struct staffing_refusal {
    enum error_code code;
    enum provider_fault cause;
    char *message; /* the caller's to free */
};

/* A node that waits has been paused in the schedule, and will be woken. */
enum staffing_answer staffing_request(struct staffing *staffing, const struct node *node, bool is_repair,
                                      struct post *post, struct staffing_refusal *refusal);
/* Wakes one waiting node that now has an answer. False if there is none. */
bool staffing_wake(struct staffing *staffing);

/* Does nothing without a `staffing`. */
void staffing_note_fault(struct staffing *staffing, const struct post *post, const struct event *fault);
void staffing_release(struct staffing *staffing, const struct post *post,
                      const struct attempt_state *attempt);
