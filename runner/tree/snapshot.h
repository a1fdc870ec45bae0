/* snapshot.h: the user's tree as it was when a job started. A clean file is a reference to git's object, so
 * only the dirty and untracked ones are read. One thread at a time may use it, and all of it blocks. */
#pragma once

#include "runner/tree/project.h"
#include "runner/tree/repository.h"
#include "spec/event/change.h"

/* What the job may change: anything, if `writes` has no list. An ignored file is in the snapshot only if
 * `outputs` covers it. */
struct snapshot_scope {
    struct globs writes, outputs;
};

/* It lives in `arena`, and keeps working files in the folder `scratch`. NULL on an error. */
struct snapshot *snapshot_take(const struct project *project, struct snapshot_scope scope,
                               const char *scratch, struct arena *arena, GError **error);

/* The project's own repository, and each that is checked out inside it. */
struct snapshot_part {
    const char *prefix; /* "", or the folder with a slash */
    struct repository *repository;
    bool is_untracked;          /* by the project: it is no submodule, or lies in a repository that is none */
    struct snapshot_part *next; /* an inner one comes before the one that holds it */
};

const struct snapshot_part *snapshot_parts(const struct snapshot *snapshot);
const struct snapshot_part *snapshot_part_of(const struct snapshot *snapshot, const char *path);

/* Takes edits whose `before` has been read from the tree. Where that is no longer what the snapshot has,
 * makes `before` the snapshot's version, among the project's blobs, and marks the edit as outdated; or as
 * stale, if that version is lost. */
bool snapshot_rebase(struct snapshot *snapshot, const GPtrArray *edits, GError **error);
