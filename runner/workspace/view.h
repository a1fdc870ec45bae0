/* view.h: a private view of the project, with accepted changes laid over it. A view is used by one thread
 * at a time; opening, auditing and closing one are slow, and belong in a worker. */
#pragma once

#include "runner/process/spawn.h"
#include "runner/workspace/snapshot.h"
#include "spec/trace/change.h"

/* All of it must outlive a view that is audited. */
struct view_contents {
    struct edits layers;                /* count as part of the tree */
    struct edits carried;               /* are applied too, but count as the view's own */
    const struct snapshot_scope *scope; /* NULL unless it will be audited */
    const GPtrArray *landed;            /* optional: the changes that the run has put in the tree */
    /* Optional: from view_freeze, with these same layers. An overlay then need not write them again, and
     * cannot be audited. */
    const struct view *frozen;
};

/* Errors are as for worktree_apply. */
struct view *view_open(struct site *site, enum workspace kind, struct view_contents contents, GError **error);
/* Writes the layers once, for many views to share. NULL where that would save nothing. Close it after them.
 */
struct view *view_freeze(struct site *site, struct edits layers);
void view_close(struct view *view);

/* The view's root, open. */
int view_root(const struct view *view);
/* Opens an absolute path as a process in the view would find it. -1 with errno set. */
int view_open_file(const struct view *view, const char *path);

/* Makes the invocation run in the view. It may also write the paths in `writable`, which may be NULL. */
void view_enter(const struct view *view, struct invocation *invocation, const char *const *writable);
/* After such a process has ended: why it never started, or NULL if it did. */
char *view_start_failure(const struct view *view);
/* The path by which a process in the view knows `path`. */
char *view_path(const struct view *view, const char *path);
/* A folder that the view's processes share, and that goes with it. */
const char *view_temporary(const struct view *view);

struct audit {
    struct globs outputs; /* part of the change even where git ignores them */
    bool keep_ignored;
    const char *dropped_folder; /* for copies of dropped files */

    struct arena *arena; /* given; holds the results */
    struct edits edits;
    GPtrArray *dropped; /* paths, in order */
    bool saved_dropped;
};

/* Finds what has changed, and stores both versions of each file among the site's blobs. */
bool view_audit(struct view *view, struct audit *audit, GError **error);
/* Takes what has changed so far, as by a `setup`, to be no one's edit. */
bool view_settle(struct view *view, GError **error);
