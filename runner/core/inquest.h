/* inquest.h: for a passed node whose checks fail on a landing's changes, finds out by probes who is to blame,
 * if anyone is. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

/* For the checks of the node that have failed on `changes` since `seq`. */
struct inquest *inquest_new(const struct change_graph *graph, const struct node *node,
                            const GPtrArray *changes, gint64 seq);
void inquest_free(struct inquest *inquest);

/* Starts the next probe, with this number. False if there is none. */
bool inquest_probe(struct inquest *inquest, struct output *output, int number);
void inquest_note(struct inquest *inquest, const struct job_result *result);

struct blame {
    enum { BLAME_NOBODY, BLAME_NODE, BLAME_CULPRIT } kind;
    const struct change *culprit;
    const struct change *partner;     /* without which the culprit would do no harm; or NULL */
    const struct check_result *check; /* the failure; NULL if no check got to run */
};
/* Once there is no probe left. */
struct blame inquest_blame(const struct inquest *inquest);
