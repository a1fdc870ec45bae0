/* mirror.h: keeps a workspace's folder a copy of the project. A manifest of what each file was on both sides
 * stays with it, so that only what differs is copied again. */
#pragma once

#include "runner/sandbox/backend.h"
#include "runner/tree/index.h"

#include <sys/stat.h>

struct mirrored {
    struct stamps {
        struct stamp original, copy;
        guint32 remedy;      /* an `enum remedy`: what the file needs if it is a build product */
        guint32 is_remedied; /* it is one, and the copy has had that */
    } stamps;
    mode_t mode;           /* of the original */
    bool in_tree;          /* only while the copy is being made */
    bool lost_permissions; /* these two are for the audit's use */
    bool in_workspace;
    char path[]; /* absolute, in the original */
};

/* Brings the copy up to date, and sets the workspace's `prefix` and `parts`. Where it needs
 * relocation, its build products have had that. Returns a table from each file's
 * path to its `struct mirrored`, which the workspace owns; or NULL. */
GHashTable *mirror_sync(struct workspace *workspace, GError **error);
