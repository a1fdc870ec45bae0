/* history.h: quick looks at stored runs, without folding them. A run that cannot be read is passed over. */
#pragma once

#include "runner/store/store.h"
#include "spec/event/event.h"

/* Calls `visit` with each node's duration in the latest runs of `plan` (its path from the root), newest
 * first, until it has returned true `wanted` times. */
void history_durations(const struct run_folder *current, const char *plan, int wanted,
                       bool (*visit)(void *data, const char *node, gint64 duration), void *data);

/* Calls `visit` with the end of each agent's attempt in the project's latest runs, this one included. */
void history_attempts(const struct run_folder *current,
                      void (*visit)(void *data, const struct event *finished), void *data);

typedef struct run_summary {
    const char *status; /* a run's, or "running", "interrupted" or "unreadable" */
    char *name;         /* NULL if unreadable */
    gint64 started, duration;
    gint64 seq; /* of its latest event */
} RunSummary;

struct run_summary history_summary(const struct run_folder *folder);
void run_summary_clear(struct run_summary *summary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunSummary, run_summary_clear)
