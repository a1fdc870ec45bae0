/* land.h: putting accepted changes into the user's tree, all or nothing. Before the first file is touched, a
 * note of every edit is saved; whoever finds that note left behind undoes them. All of it blocks. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

/* How many landings the project has had, of all runs. */
gint64 land_count(const struct project *project);

/* What the tree must still be like. */
struct land_terms {
    gint64 count;  /* as land_count gave it */
    gint64 edited; /* as survey_last_edit did, or 0 if that does not matter */
};

struct land_refusal {
    bool is_overtaken, was_edited; /* against either of those */
    struct conflict conflict;      /* a file is not what its change was merged with */
};

/* Lands the `merged` edits of all of them, or none and fills in *refusal, or none and returns false. */
bool land_changes(const struct project *project, const GPtrArray *changes, struct land_terms terms,
                  struct land_refusal *refusal, GError **error);
/* Whether that was done, for a landing whose end a crash kept from being recorded. Call land_recover first.
 */
bool land_was_done(const struct project *project, const GPtrArray *changes);

/* Undoes a landing that was cut short in the project whose folder of ours is `store`, if there is one. */
bool land_recover(const char *store, GError **error);
