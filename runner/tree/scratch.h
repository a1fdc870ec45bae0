/* scratch.h: a project's folder outside its tree. It holds slots: folders that one user at a time works in.
 * All of it blocks. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In a slot: a symlink to a temporary folder that goes with it. */
#define SLOT_TEMPORARY "tmp"
/* In a slot: the list of the files in a copy. A long one keeps the slot for the next run. */
#define SLOT_MANIFEST "manifest"

/* The folder for all projects' scratch folders, which is not in `root`; or NULL. The caller frees it. */
char *scratch_find_base(const char *root, bool create);
/* The project's own folder in that. The caller frees it. */
char *scratch_of(const char *base, const char *root);
/* A temporary folder that is not in `root`, or NULL. */
const char *scratch_find_temporary(const char *root);
/* Our own folder in that, which holds the temporary folders of workspaces; or NULL. The caller frees it. */
char *scratch_find_temporaries(const char *temporary);
/* Removes the project's unused slots, and those of projects that are gone. */
void scratch_sweep(const char *base, const char *root, bool keep_large_copies);
/* Threads for scratch_discard(), to be waited for with g_thread_pool_free() before a sweep. */
GThreadPool *scratch_remover_new(void);
/* Takes a slot, or a folder in one, away at once and removes it later, since each folder in it can mean a
 * wait for the disk. */
void scratch_discard(const char *scratch, GThreadPool *remover, const char *folder);

/* Takes the first folder called KIND-N that no one is using. The returned descriptor holds it until closed.
 */
int slot_claim(const char *scratch, const char *root, const char *kind, char **path, GError **error);
/* Removes the temporary folder that a slot's last user had. */
void slot_remove_temporary(int slot);
