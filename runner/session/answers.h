/* answers.h: a person's answers to `approval` checks, and what that person is shown. */
#pragma once

#include "runner/store/store.h"
#include "spec/event/state.h"

/* Leaves the answer for whoever holds the run. `comment` may be NULL. Returns as inbox_leave does. */
char *answers_leave(const struct run_folder *folder, const struct node_state *node, bool approves,
                    const char *comment, GError **error);
/* Whether this process was started by a run of the project, and so is no person. */
bool answers_come_from_a_run(const char *root);
/* The patch of the node's latest attempt, or NULL if that changed nothing. */
GBytes *answers_read_patch(const struct run_folder *folder, const struct node_state *node);
/* Appends the commands that answer each open question. `run` is how those name the run. */
void answers_list_commands(GString *out, const struct run_state *state, const char *run);
