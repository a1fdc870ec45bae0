/* namespace.h: a workspace's own mounts, in a namespace that only descriptors keep alive: overlays on the
 * folders that are private to it, and on the project if that is one too. */
#pragma once

#include "runner/sandbox/backend.h"

/* In a slot: all that is thrown away with the namespace. */
#define SLOT_PRIVATE "private"

/* Sets the workspace's namespaces and `privates`. `options` has those of an overlay for each of the project's
 * parts, whose layers are named from the slot; then it sets `parts` too. It is NULL for a copy. */
bool namespace_make(struct workspace *workspace, const char *const *options, GError **error);
/* Makes the layers in the slot for an overlay on `folder`, and returns its options; or NULL with errno set.
 * Their names start with `stem`. `frozen` is a layer to put between, or NULL. */
const char *namespace_prepare_overlay(struct workspace *workspace, const char *folder, const char *stem,
                                      const char *frozen);
/* Where the private version of this folder is mounted, for the caller to free. */
char *namespace_private_mount(const struct workspace *workspace, int index);
