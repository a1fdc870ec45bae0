/* drift.h: whether someone has changed the files that a node's result rests on. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"
#include "runner/workspace/site.h"
#include "spec/plan/plan.h"

typedef struct drift Drift;

/* To be called just after `run_resumed` is recorded. */
struct drift *drift_new(const struct plan *plan, const struct run_folder *folder,
                        const struct recorder *recorder);
void drift_free(struct drift *drift);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drift, drift_free)

/* Why the result of a node that the run knows no longer stands, for the caller to free; or NULL. */
char *drift_describe(struct drift *drift, const struct node *node);

/* For trials that are under way. It takes what it needs of the run now, so that a worker can ask. */
struct drift *drift_new_for_trials(const struct plan *plan, const struct site *site,
                                   const struct run_state *state);
char *drift_describe_trial(struct drift *drift, const struct node *node);
/* Whether the run has landed a change since, which the drift may have taken for someone's edit. */
bool drift_is_outdated(const struct drift *drift);
