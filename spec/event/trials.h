/* trials.h: what the trials of a node come to. */
#pragma once

#include "spec/event/state.h"

/* False for a trial that has no result: it has yet to end, or was skipped, stopped, or turned away by its
 * provider or the budget, or its agent or a check could not start. */
bool trial_is_scored(const struct node_state *trial);
/* It has none, and was not skipped. */
bool trial_is_pending(const struct node_state *trial);
/* Whether it passed with no repair. */
bool trial_passed_at_once(const struct node_state *trial);

/* The key of a limit that `definition` changes, and under which this scored trial might have ended otherwise;
 * or NULL. */
const char *trial_felt_limit(const struct node_state *trial, const json_t *definition);

struct tally {
    gint64 count, scored, pending, passed, passed_at_once;
};

void tally_add(struct tally *tally, const struct node_state *trial);
/* For a node whose `is_tally` is set. Its trials are its `children`. */
struct tally tally_of(const struct node_state *node);
