/* workspace.h: a private workspace of the project, with accepted changes laid over it. A workspace is used by
 * one thread at a time; opening, auditing and closing one are slow, and belong in a worker. */
#pragma once

#include "runner/process/spawn.h"
#include "runner/sandbox/sandbox.h"
#include "runner/tree/snapshot.h"
#include "spec/event/change.h"

struct hiding {
    struct globs globs;     /* in the project */
    struct strings outside; /* absolute paths */
    const char *cache;      /* the folder of cached results, if that is not in the store; or NULL */
};

/* A file or folder that appears at another path, which need not exist. */
struct stand_in {
    const char *path, *source;
};

/* All of it must outlive a workspace that is audited. */
struct workspace_contents {
    struct edits layers;                /* count as part of the tree */
    struct edits carried;               /* are applied too, but count as the workspace's own */
    const struct snapshot_scope *scope; /* NULL unless it will be audited */
    const struct hiding *hiding;        /* optional: what its processes must not read */
    const struct stand_in
        *stand_ins;          /* optional; it ends in one with no path, and must outlive the workspace */
    const GPtrArray *landed; /* optional: the changes that the run has put in the tree */
    /* Optional: from workspace_freeze, with these same layers. An overlay then need not write them again, and
     * cannot be audited. */
    const struct workspace *frozen;
};

/* The project must have been through sandbox_probe. Errors are as for worktree_apply, or EPERM if files
 * cannot be hidden. */
struct workspace *workspace_open(struct project *project, enum backend_kind kind,
                                 struct workspace_contents contents, GError **error);
/* Writes the layers once, for many workspaces to share. NULL where that would save nothing. Close it after
 * them.
 */
struct workspace *workspace_freeze(struct project *project, struct edits layers);
void workspace_close(struct workspace *workspace);

/* The workspace's root, open. */
int workspace_root(const struct workspace *workspace);
/* Opens an absolute path as a process in the workspace would find it. -1 with errno set. */
int workspace_open_file(const struct workspace *workspace, const char *path);

/* What one process gets beyond what all in a workspace do. The list ends in NULL, and may be NULL. */
struct access {
    const char *const *writable; /* a CLI's own state */
    bool is_ours;                /* it is git, run by us, so nothing is hidden from it */
    bool is_agent;               /* so it keeps its provider's credentials */
    bool keeps_credentials; /* it is a plain command, which is here only for files that have not landed */
    bool writes_anywhere;   /* and those are accepted, so only the project is its own */
    bool keeps_network;     /* the machine's, as a `setup` does */
    int network;            /* a namespace to join, owned by workspace_user_namespace; or 0 */
};

/* Makes the invocation run in the workspace. */
void workspace_enter(const struct workspace *workspace, struct invocation *invocation, struct access access);
/* -1 if it has none, as under root. */
int workspace_user_namespace(const struct workspace *workspace);
/* After such a process has ended: why it never started, or NULL if it did. */
char *workspace_start_failure(const struct workspace *workspace);
/* The path by which a process in the workspace knows `path`. */
char *workspace_path(const struct workspace *workspace, const char *path);
/* A folder that the workspace's processes share, and that goes with it. */
const char *workspace_temporary(const struct workspace *workspace);

struct audit {
    struct globs outputs; /* part of the change even where git ignores them */
    struct globs writes;  /* a file that these name is, even if a service made it */
    bool keep_ignored;
    const char *dropped_folder; /* for copies of dropped files */

    struct arena *arena; /* given; holds the results */
    struct edits edits;
    GPtrArray *dropped; /* paths, in order */
    bool saved_dropped;
    const char
        *weakened; /* a file of the project itself that lost a permission, perhaps by the job's doing */
};

/* Finds what has changed, and stores both versions of each file among the project's blobs. */
bool workspace_audit(struct workspace *workspace, struct audit *audit, GError **error);
/* Takes what has changed so far, as by a `setup`, to be no one's edit. With `for_good`, a file that has
 * appeared since the last call stays so whatever is written to it, as a running server's log must. */
bool workspace_settle(struct workspace *workspace, bool for_good, GError **error);
