/* dirty.h: whether someone has changed the files that a node's result rests on. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"
#include "runner/tree/project.h"
#include "spec/plan/plan.h"

typedef struct dirty_check DirtyCheck;

/* To be called just after `run_resumed` is recorded. */
struct dirty_check *dirty_check_new(const struct plan *plan, const struct run_folder *folder,
                                    const struct recorder *recorder);
void dirty_check_free(struct dirty_check *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DirtyCheck, dirty_check_free)

/* Why the result of a node that the run knows no longer stands, for the caller to free; or NULL. */
char *dirty_check_describe(struct dirty_check *check, const struct node *node);

/* For trials that are under way. It takes what it needs of the run now, so that a worker can ask. */
struct dirty_check *dirty_check_new_for_trials(const struct plan *plan, const struct project *project,
                                               const struct run_state *state);
char *dirty_check_describe_trial(struct dirty_check *check, const struct node *node);
/* Whether the run has landed a change since, which the check may have taken for someone's edit. */
bool dirty_check_is_outdated(const struct dirty_check *check);
