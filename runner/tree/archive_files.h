/* archive_files.h: which of the files under a glob an archive may hold. Safe in any thread.
 * A hidden or ignored file may hold what no one meant to hand on. It is held only if the plan declares that
 * very file, or a folder that is ignored as a whole. */
#pragma once

#include "runner/tree/project.h"
#include "spec/text/glob.h"

typedef struct archive_files {
    GPtrArray *named; /* files that a glob names outright */
    GPtrArray *found; /* in pairs: a file, and the folder that the plan declares, or the file again */
} ArchiveFiles;

struct archive_files *archive_files_new(void);
void archive_files_free(struct archive_files *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveFiles, archive_files_free)

/* Adds what the glob matches below the open folder `tree`, less the paths in `known`, which may be NULL. */
void archive_files_add(struct archive_files *files, int tree, const char *glob, bool is_declared,
                       GHashTable *known);
/* The same for a list from globs_select. */
void archive_files_add_selected(struct archive_files *files, int tree, struct globs selected,
                                bool is_declared, GHashTable *known);
/* Asks git once for all that was added, and needs `project` only if `found` is not empty. The paths are still
 * those of `files`. After an error, only the named ones are listed. */
GPtrArray *archive_files_list(const struct archive_files *files, const struct project *project,
                              GError **error);
