#include "runner/sandbox/submodule_audit.h"

#include "runner/sandbox/backend.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/submodule.h"
#include "runner/tree/worktree.h"

#include <string.h>

/* Each commit is "" where there is none. */
struct submodule {
    const char *path;
    struct git in_workspace;
    const char *recorded, *had; /* as the job found it: in the index, and checked out */
    const char *staged, *has;   /* the same as it left it */
};

static const char *head_of(struct arena *arena, int root, const char *path, const struct git *git) {
    g_autofree char *entry = g_build_filename(path, ".git", NULL);
    struct git_call call = {.words = GIT_WORDS("rev-parse", "-q", "--verify", "HEAD")};
    return (worktree_stat(root, entry, &(struct stat){0}) ? arena_take(arena, git_line(git, call, NULL))
                                                          : NULL)
               ?: "";
}

static const char *gitlink_in(GHashTable *index, const char *path) {
    const struct index_entry *entry = g_hash_table_lookup(index, path);
    return entry && entry->mode == MODE_GITLINK ? entry->id : "";
}

/* No one else could fetch such a commit, so it counts as plain edits, as it does in the project itself. */
static bool is_jobs_own_commit(const struct workspace *workspace, const struct submodule *module) {
    if (g_hash_table_contains(workspace->carried, module->path) && g_str_equal(module->has, module->staged))
        return false;
    g_autofree char *time = git_line(
        &module->in_workspace,
        (struct git_call){.words = GIT_WORDS("log", "-1", "--no-show-signature", "--format=%ct")}, NULL);
    g_autofree char *refs =
        git_line(&module->in_workspace,
                 (struct git_call){.words = GIT_WORDS("for-each-ref", "--count=1", "--contains=HEAD",
                                                      "refs/remotes", "refs/tags")},
                 NULL);
    return !(refs && *refs) &&
           (!time || g_ascii_strtoll(time, NULL, 10) >= workspace->made_at / 1000 / G_USEC_PER_SEC);
}

static bool save_pack(const struct workspace *workspace, const struct submodule *module,
                      const struct version *pointer, GError **error) {
    g_autofree char *path = submodule_pack_path(workspace->project->blobs, pointer),
                    *range = g_strdup_printf("%s\n%s%s\n", module->has, *module->had ? "^" : "", module->had);
    g_autoptr(GBytes) input = g_bytes_new_static(range, strlen(range));
    g_autoptr(GBytes) pack = git_call(
        &module->in_workspace,
        (struct git_call){.words = GIT_WORDS("pack-objects", "-q", "--revs", "--stdout"), .input = input},
        error);
    return pack && files_replace(path, files_subject(pack).bytes, files_subject(pack).size, error) &&
           files_sync(path, error);
}

static bool store_pointer(const struct workspace *workspace, const char *commit, struct version *version,
                          GError **error) {
    g_autoptr(GBytes) id = g_bytes_new_static(commit, strlen(commit));
    *version = *commit ? blob_add(workspace->project, MODE_GITLINK, id, error) : (struct version){0};
    return !*commit || version->mode;
}

static bool add_checkout(const struct submodule *module, struct arena *arena, struct submodule_audit *audit,
                         GError **error) {
    struct checkout checkout = {
        arena_take(arena, g_strconcat(module->path, "/", NULL)),
        repository_status(&(struct repository){.arena = arena, .git = module->in_workspace}, NULL, error),
        *module->had};
    g_array_append_val(audit->checkouts, checkout);
    return checkout.dirty;
}

static bool examine(const struct workspace *workspace, const struct submodule *module, bool may_move,
                    struct arena *arena, struct submodule_audit *audit, GError **error) {
    bool checked_out = *module->has && !g_str_equal(module->has, module->had);
    bool is_update = checked_out && g_str_equal(module->has, module->recorded);
    bool is_own = checked_out && !is_update && (!may_move || is_jobs_own_commit(workspace, module));
    /* The user chose not to have this one's files. */
    bool stays_empty = checked_out && *module->recorded && !*module->had;
    if ((is_update || stays_empty) && !add_checkout(module, arena, audit, error))
        return false;
    if (*module->had && !*module->has && *module->staged) {
        struct checkout none = {arena_take(arena, g_strconcat(module->path, "/", NULL)), NULL, true};
        g_array_append_val(audit->checkouts, none);
    }
    const char *target = checked_out ? module->has : module->staged;
    bool is_removed = !*module->staged && !*module->has;
    if (!may_move || is_own || g_str_equal(target, module->recorded) ||
        (!is_removed && (!*target || g_str_equal(target, module->had))))
        return true;
    struct edit edit = {.path = module->path};
    if (!store_pointer(workspace, module->recorded, &edit.before, error) ||
        !store_pointer(workspace, target, &edit.after, error))
        return false;
    g_array_append_val(audit->pointers, edit);
    return !checked_out || stays_empty || save_pack(workspace, module, &edit.after, error);
}

static bool describe(struct workspace *workspace, const char *path, struct arena *arena,
                     struct submodule *module, GError **error) {
    const struct project *project = workspace->project;
    const char *dir = arena_take(arena, g_build_filename(project->root, path, NULL));
    module->path = path;
    module->in_workspace = workspace_git(workspace, dir);
    module->has = head_of(arena, workspace_root(workspace), path, &module->in_workspace);
    module->had = head_of(arena, project->tree, path, &(struct git){.dir = dir, .git_dir = ".git"});
    const struct version *base = g_hash_table_lookup(workspace->base, path);
    if (!base)
        return true;
    module->recorded = arena_take(arena, submodule_commit(project->blobs, base, error));
    g_autofree char *pack = submodule_pack_path(project->blobs, base);
    if (module->recorded && g_file_test(pack, G_FILE_TEST_EXISTS))
        module->had = module->recorded;
    return module->recorded;
}

static void add_gitlink(void *path, void *entry, void *paths) {
    if (((const struct index_entry *)entry)->mode == MODE_GITLINK)
        g_hash_table_add(paths, path);
}

static bool audit_part(struct workspace *workspace, const struct snapshot_part *part, struct arena *arena,
                       struct submodule_audit *audit, GError **error) {
    g_autofree char *list = g_strconcat(part->prefix, ".gitmodules", NULL);
    struct stat status;
    if (!worktree_stat(workspace->project->tree, list, &status) &&
        !worktree_stat(workspace_root(workspace), list, &status))
        return true;
    GHashTable *before = repository_index(part->repository, error),
               *after = before ? workspace_index(workspace, part) : NULL;
    if (!before)
        return false;
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_foreach(before, add_gitlink, paths);
    g_hash_table_foreach(after ?: before, add_gitlink, paths);
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        struct submodule module = {.recorded = gitlink_in(before, path),
                                   .staged = gitlink_in(after ?: before, path)};
        if (!describe(workspace, arena_take(arena, g_strconcat(part->prefix, path, NULL)), arena, &module,
                      error) ||
            !examine(workspace, &module, !*part->prefix, arena, audit, error))
            return false;
    }
    return true;
}

bool submodules_audit(struct workspace *workspace, struct arena *arena, struct submodule_audit *audit,
                      GError **error) {
    audit->pointers =
        arena_adopt(arena, g_array_new(false, false, sizeof(struct edit)), (GDestroyNotify)g_array_unref);
    audit->checkouts =
        arena_adopt(arena, g_array_new(false, false, sizeof(struct checkout)), (GDestroyNotify)g_array_unref);
    for (const struct snapshot_part *part =
             workspace->snapshot && workspace->project->git_dir ? snapshot_parts(workspace->snapshot) : NULL;
         part; part = part->next)
        if (!audit_part(workspace, part, arena, audit, error))
            return false;
    return true;
}
