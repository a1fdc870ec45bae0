/* survey.h: questions about all the files of the user's tree that git does not ignore. All of it blocks, and
 * is safe in any thread. */
#pragma once

#include "runner/tree/project.h"

/* When one of them was last changed, added or removed, in microseconds; or a little later. 0 if git cannot
 * say. */
gint64 survey_last_edit(const struct project *project);
/* Whether one of them has the word in it. True if git cannot say. */
bool survey_finds(const struct project *project, const char *word);

/* Where a run began. */
struct origin {
    const char *commit; /* or NULL */
    gint64 time;
};
/* The paths of those that have appeared since then. The caller frees the list. */
GPtrArray *survey_newcomers(const struct project *project, struct origin origin);
