#include "runner/sandbox/sparse_audit.h"

#include "runner/sandbox/backend.h"
#include "runner/tree/blobs.h"
#include "runner/tree/sparse.h"
#include "runner/tree/worktree.h"

#include <string.h>

static bool is_in_workspace(const struct workspace *workspace, const char *path) {
    return worktree_stat(workspace_root(workspace), path, &(struct stat){0});
}

static bool add_base(struct workspace *workspace, const char *path, GError **error) {
    const struct project *project = workspace->project;
    struct repository *repository = snapshot_part_of(workspace->snapshot, "")->repository;
    GHashTable *index = repository_index(repository, error);
    const struct index_entry *entry = index ? sparse_entry(index, project->tree, path) : NULL;
    if (!entry || g_hash_table_contains(workspace->base, path))
        return index;
    struct version *version = ARENA_NEW(workspace->arena, struct version, 1);
    g_autoptr(GBytes) content = sparse_read(repository, entry, path, version, error);
    g_hash_table_insert(workspace->base, (void *)arena_string(workspace->arena, path), version);
    return content && blob_store(project, &version->digest, content, error);
}

bool sparse_audit_add_base(struct workspace *workspace, const char *path, GError **error) {
    return !workspace->snapshot || !workspace->is_sparse || !is_in_workspace(workspace, path) ||
           add_base(workspace, path, error);
}

static bool bring_out_changed(const struct workspace *workspace, GHashTable *users, GHashTable *own,
                              GError **error) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, own);
    for (void *path, *value; g_hash_table_iter_next(&entries, &path, &value);) {
        const struct index_entry *now = value, *before = g_hash_table_lookup(users, path);
        if ((!before || before->mode != now->mode || !g_str_equal(before->id, now->id)) &&
            sparse_entry(own, workspace_root(workspace), path))
            g_ptr_array_add(paths, path);
    }
    struct git git = workspace_git(workspace, workspace->project->root);
    return sparse_check_out(&git, paths, error);
}

bool sparse_audit_begin(struct workspace *workspace, GError **error) {
    const struct snapshot_part *top = workspace->snapshot ? snapshot_part_of(workspace->snapshot, "") : NULL;
    GHashTable *own = top ? workspace_index(workspace, top) : NULL;
    workspace->is_sparse = sparse_is_used(workspace->project);
    if (!own)
        return true;
    GHashTable *users = repository_index(top->repository, error);
    if (!users || !bring_out_changed(workspace, users, own, error))
        return false;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, users);
    for (void *path, *value; workspace->is_sparse && g_hash_table_iter_next(&entries, &path, &value);) {
        const struct index_entry *before = value, *now = g_hash_table_lookup(own, path);
        if (before->skipped && !(now && now->skipped) && !is_in_workspace(workspace, path) &&
            !add_base(workspace, path, error))
            return false;
    }
    return true;
}

bool sparse_audit_explains(struct workspace *workspace, const char *path) {
    const struct snapshot_part *part =
        workspace->snapshot ? snapshot_part_of(workspace->snapshot, path) : NULL;
    GHashTable *own = part ? workspace_index(workspace, part) : NULL,
               *users = own ? repository_index(part->repository, NULL) : NULL;
    const char *rest = users ? path + strlen(part->prefix) : NULL;
    const struct index_entry *before = rest ? g_hash_table_lookup(users, rest) : NULL,
                             *now = before ? g_hash_table_lookup(own, rest) : NULL;
    if (!now || now->unwatched == before->unwatched || !g_str_equal(now->id, before->id))
        return false;
    struct stat status;
    if (now->unwatched)
        return !worktree_stat(workspace_root(workspace), path, &status);
    GHashTable *dirty =
        worktree_stat(workspace->project->tree, path, &status) ? NULL : workspace_dirty(workspace, part);
    return dirty && !g_hash_table_contains(dirty, rest);
}
