#include "runner/sandbox/remade.h"

#include "runner/sandbox/backend.h"
#include "runner/sandbox/removals.h"
#include "runner/tree/blobs.h"
#include "runner/tree/worktree.h"

#include <string.h>

/* A chmod is told from it by its leaving the file's time alone. */
bool remade_explains_mode(const struct workspace *workspace, const struct edit *edit) {
    if (!S_ISREG(edit->before.mode) || edit->before.mode == edit->after.mode ||
        !g_str_equal(edit->before.digest.hex, edit->after.digest.hex))
        return false;
    struct stat old, new;
    return edit->after.mode == git_checkout_mode(edit->before.mode) &&
           worktree_stat(workspace->project->tree, edit->path, &old) &&
           worktree_stat(workspace_root(workspace), edit->path, &new) && !file_written_with(&new, &old);
}

/* For a file that was clean: what a checkout gives, if git in the workspace finds the file unchanged. */
static GBytes *check_out_again(struct workspace *workspace, const struct snapshot_part *part,
                               const char *path) {
    GHashTable *users = repository_index(part->repository, NULL);
    const struct index_entry *entry = users ? g_hash_table_lookup(users, path) : NULL,
                             *now = g_hash_table_lookup(workspace_index(workspace, part), path);
    GHashTable *dirty = entry && now && !entry->unwatched && g_str_equal(entry->id, now->id)
                            ? workspace_dirty(workspace, part)
                            : NULL;
    const struct dirty_path *listed = dirty ? g_hash_table_lookup(dirty, path) : NULL;
    return dirty && !(listed && listed->in_tree) ? repository_content(part->repository, entry->id, path, NULL)
                                                 : NULL;
}

static GBytes *stash_and_pop(const struct workspace *workspace, const struct snapshot_part *part,
                             const struct edit *edit) {
    g_autofree char *objects = g_build_filename(workspace->scratch, "remade", NULL);
    g_autoptr(GBytes) before = blob_load(workspace->project->blobs, &edit->before.digest, NULL);
    struct repository scratch = {.git = part->repository->git};
    const char *path = edit->path + strlen(part->prefix);
    scratch.git.objects = objects;
    g_autofree char *id = before ? git_store(&scratch.git, path, before) : NULL;
    return id ? repository_content(&scratch, id, path, NULL) : NULL;
}

bool remade_explains_content(struct workspace *workspace, const struct edit *edit) {
    if (!workspace->project->git_dir || !S_ISREG(edit->before.mode) ||
        edit->traits & (EDIT_IGNORED | EDIT_ADDS_SECRET) ||
        g_str_equal(edit->before.digest.hex, edit->after.digest.hex) ||
        edit->after.mode != git_checkout_mode(edit->before.mode))
        return false;
    const struct snapshot_part *part = snapshot_part_of(workspace->snapshot, edit->path);
    const char *path = edit->path + strlen(part->prefix);
    struct file_history history = removals_history(workspace->removals, edit->path);
    if ((history.is_watched && !history.was_remade) || !workspace_index(workspace, part))
        return false;
    bool was_clean = !g_hash_table_contains(part->repository->dirty, path) &&
                     !g_hash_table_contains(workspace->base, edit->path);
    g_autoptr(GBytes) remade = was_clean            ? check_out_again(workspace, part, path)
                               : history.was_remade ? stash_and_pop(workspace, part, edit)
                                                    : NULL;
    return remade && g_str_equal(digest_of(g_bytes_get_data(remade, NULL), g_bytes_get_size(remade)).hex,
                                 edit->after.digest.hex);
}
