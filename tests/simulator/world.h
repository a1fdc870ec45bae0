/* world.h: what outlasts a kill of the simulated runner: the journal, the user's tree, and what truly
 * happened. It holds each run to the invariants, by its own books and not by the core's. */
#pragma once

#include "runner/core/core.h"

/* `text` is the plan's, which is shown with the journal if an invariant breaks. */
struct world *world_new(guint32 seed, const char *text);
void world_free(struct world *world);
/* Ends the process with the seed, the plan and the journal. */
G_NORETURN void world_fail(const struct world *world, const char *format, ...) G_GNUC_PRINTF(2, 3);

void world_append(struct world *world, const struct plan *plan, const struct event *event);
/* Of lines. */
const GPtrArray *world_journal(const struct world *world);

/* Whether the job's checks would meet a change that breaks them, for some pairs of nodes always clash. */
bool world_breaks_checks(const struct world *world, const struct job *job);

/* Each of these fails the run if what it is told should never happen. */
void world_start_job(struct world *world, const struct core_config *config, const struct job *job);
void world_land(struct world *world, const struct core_config *config, const GPtrArray *changes);
void world_end_run(const struct world *world, const struct core_config *config, bool is_halted, bool passed);
/* Counts what an agent spent. */
/* The same for a branch of the last of the changes. */
void world_deliver(struct world *world, const struct core_config *config, const GPtrArray *changes);
/* The one file that the node edits. Some agents share theirs, and two edits of it never merge. */
const char *world_path(const struct world *world, const struct node *node);
/* The conflicts among the changes, and with the tree. The caller frees the array. */
GArray *world_fit(const struct world *world, const GPtrArray *changes);
void world_spend(struct world *world, const struct plan *plan, gint64 tokens);
