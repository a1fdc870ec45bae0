/* relocation.h: makes build products work in a copy that cannot appear at the project's own path. One that
 * names the original would have a tool read the original's files, or be refused them. Paths are from the
 * project's root. */
#pragma once

#include "runner/sandbox/backend.h"
#include "runner/sandbox/mentions.h"

enum remedy {
    REMEDY_NONE,
    REMEDY_REWRITE,  /* text: it names the copy, and keeps its time, so what was stale still is */
    REMEDY_RELINK,   /* a symlink: it leads where it would from the project's own path */
    REMEDY_BACKDATE, /* binary: a build makes it again, and a check that does not build still has it */
    REMEDY_REMOVE,   /* its tool would trust it whatever its time, and can make it again */
};

/* These three are only for a workspace that has `mentions`. */

/* What the copy's file `name` in the open folder `parent` needs, should it be a build product. Safe in any
 * thread. */
enum remedy relocation_examine(const struct workspace *workspace, const char *path, int parent,
                               const char *name);
/* False with errno set. */
bool relocation_apply(const struct workspace *workspace, const char *path, enum remedy remedy);
/* The build folder outside the project that holds `path`, from / or ~, and was configured for the original,
 * for the caller to free; or NULL. It cannot be adapted, and a build in it would find nothing to do. */
char *relocation_find_outside_build(const struct workspace *workspace, const char *path);

/* These two let a build product travel in a change, and do nothing in any other workspace. The first is for
 * edits that have just been applied. The second gives a version that has just been read, and its content, the
 * project's own path in place of the copy's. */
bool relocation_receive(struct workspace *workspace, struct edits edits, GError **error);
void relocation_restore(const struct workspace *workspace, struct version *version, GBytes **content);
