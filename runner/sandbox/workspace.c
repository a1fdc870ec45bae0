#include "runner/sandbox/backend.h"

#include "runner/sandbox/hidden.h"
#include "runner/sandbox/relocation.h"
#include "runner/sandbox/removals.h"
#include "runner/store/files.h"
#include "runner/tree/submodule.h"
#include "runner/tree/worktree.h"
#include "spec/text/text.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static const struct backend *const backends[] = {
    [BACKEND_OVERLAY] = &overlay_backend, [BACKEND_COPY] = &copy_backend};

/* Not in the slot, whose path leaves too little room for the name of a socket. The link lets whoever next
 * takes the slot clear up after a crash. */
static bool make_temporary(struct workspace *workspace, GError **error) {
    workspace->temporaries =
        arena_take(workspace->arena, scratch_find_temporaries(workspace->project->temporary));
    g_autofree char *path =
        workspace->temporaries ? g_build_filename(workspace->temporaries, "fleetrun.XXXXXX", NULL) : NULL;
    if (!path || !g_mkdtemp(path) || symlinkat(path, workspace->slot, SLOT_TEMPORARY) != 0)
        return fail_errno(error, "cannot make a folder in %s", workspace->project->temporary);
    workspace->temporary = arena_string(workspace->arena, path);
    return true;
}

static GHashTable *path_table_new(struct arena *arena) {
    return arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}

static void note_forced(struct workspace *workspace, struct edits edits) {
    for (size_t i = 0; i < edits.count; i++)
        if (edits.items[i].traits & EDIT_FORCED)
            g_hash_table_add(workspace->forced, (void *)edits.items[i].path);
}

static void note_contents(struct workspace *workspace, struct workspace_contents contents) {
    for (size_t i = 0; i < contents.layers.count; i++)
        g_hash_table_insert(workspace->base, (void *)contents.layers.items[i].path,
                            &contents.layers.items[i].after);
    for (size_t i = 0; i < contents.carried.count; i++) {
        struct edit *edit = &contents.carried.items[i];
        g_hash_table_insert(workspace->base, (void *)edit->path, &edit->before);
        g_hash_table_add(workspace->carried, (void *)edit->path);
    }
    note_forced(workspace, contents.layers);
    note_forced(workspace, contents.carried);
    for (guint i = 0; contents.landed && i < contents.landed->len; i++)
        note_forced(workspace, ((const struct change *)contents.landed->pdata[i])->edits);
    struct edits landed =
        contents.landed ? edits_combine(workspace->arena, contents.landed) : (struct edits){0};
    for (size_t i = 0; i < landed.count; i++)
        g_hash_table_insert(workspace->landed, (void *)landed.items[i].path, &landed.items[i]);
}

static void watch_part(struct removals *removals, const struct snapshot_part *part) {
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, part->repository->dirty);
    for (void *path; g_hash_table_iter_next(&paths, &path, NULL);) {
        g_autofree char *whole = g_strconcat(part->prefix, path, NULL);
        removals_watch(removals, whole);
    }
}

/* Of the files that git would not put back as they are. */
static void watch_removals(struct workspace *workspace) {
    struct removals *removals = workspace->removals =
        removals_new(workspace->arena, workspace_root(workspace));
    for (const struct snapshot_part *part = snapshot_parts(workspace->snapshot); part; part = part->next)
        watch_part(removals, part);
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, workspace->base);
    for (void *path; g_hash_table_iter_next(&paths, &path, NULL);)
        removals_watch(removals, path);
    g_autofree char *path = g_build_filename(workspace->project->git_common, "refs", NULL);
    g_auto(Descriptor) refs = workspace_open_file(workspace, path);
    removals_watch_stash(removals, refs);
}

/* It comes before the workspace's files, so that an edit between the two counts as one made under the job. */
static bool take_snapshot(struct workspace *workspace, const struct snapshot_scope *scope, GError **error) {
    workspace->scratch =
        arena_take(workspace->arena, g_build_filename(workspace->slot_path, WORKSPACE_SCRATCH, NULL));
    if (!files_remove(workspace->scratch, error))
        return false;
    if (workspace->project->once_ignored)
        return true;
    workspace->snapshot =
        snapshot_take(workspace->project, *scope, workspace->scratch, workspace->arena, error);
    return workspace->snapshot;
}

static bool apply(struct workspace *workspace, struct edits edits, GError **error) {
    struct git git = workspace_git(workspace, workspace->project->root);
    return worktree_apply(workspace_root(workspace), edits, workspace->project->blobs, error) &&
           relocation_receive(workspace, edits, error) &&
           (workspace->project->no_git ||
            submodules_apply(&git, workspace_root(workspace), edits, workspace->project->blobs, error));
}

struct workspace *workspace_open(struct project *project, enum backend_kind kind,
                                 struct workspace_contents contents, GError **error) {
    const struct workspace *frozen = kind == BACKEND_OVERLAY ? contents.frozen : NULL;
    contents.layers = frozen ? (struct edits){0} : contents.layers;
    struct arena *arena = arena_new();
    struct workspace *workspace = ARENA_NEW(arena, struct workspace, 1);
    *workspace = (struct workspace){
        .project = project,
        .sandbox = project->sandbox,
        .backend = backends[kind],
        .frozen = frozen,
        .arena = arena,
        .made_at = files_now(),
        .parts = {-1, -1},
        .user_namespace = -1,
        .mounts = -1,
        .readable =
            arena_adopt(arena, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref),
        .stand_ins = contents.stand_ins,
        .covered =
            arena_adopt(arena, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref),
        .hidden = path_table_new(arena),
        .base = path_table_new(arena),
        .carried = path_table_new(arena),
        .settled = path_table_new(arena),
        .forced = path_table_new(arena),
        .landed = path_table_new(arena),
        .weakened = path_table_new(arena),
        .dirty = arena_adopt(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref),
        .indexes = arena_adopt(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref)};
    memset(workspace->privates, -1, sizeof workspace->privates);
    note_contents(workspace, contents);
    workspace->slot =
        slot_claim(project->scratch, project->root, workspace->backend->name, &workspace->slot_path, error);
    if (workspace->slot < 0 || !make_temporary(workspace, error) ||
        (contents.scope && !take_snapshot(workspace, contents.scope, error)) ||
        !workspace->backend->open(workspace, error) || !apply(workspace, contents.layers, error) ||
        !apply(workspace, contents.carried, error) ||
        (contents.hiding && !hidden_hide(workspace, contents.hiding, error))) {
        workspace_close(workspace);
        return NULL;
    }
    if (workspace->snapshot && project->git_dir)
        watch_removals(workspace);
    workspace->ready_at = g_get_real_time() * 1000;
    return workspace;
}

static void leave_parts(struct workspace *workspace) {
    int *descriptors[] = {&workspace->parts[0], &workspace->parts[1], &workspace->mounts,
                          &workspace->user_namespace};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        descriptor_close(descriptors[i]);
    for (int i = 0; i < MAX_PRIVATE; i++)
        descriptor_close(&workspace->privates[i]);
}

struct workspace *workspace_freeze(struct project *project, struct edits layers) {
    /* Only the project's own files are shared, and a gitlink is in git's data. */
    for (size_t i = 0; i < layers.count; i++)
        if (edit_is_gitlink(&layers.items[i]))
            return NULL;
    struct workspace *workspace =
        project->sandbox->no_overlay
            ? NULL
            : workspace_open(project, BACKEND_OVERLAY, (struct workspace_contents){.layers = layers}, NULL);
    if (workspace)
        leave_parts(workspace);
    return workspace;
}

void workspace_close(struct workspace *workspace) {
    leave_parts(workspace);
    if (workspace->slot >= 0)
        slot_remove_temporary(workspace->slot);
    if (workspace->scratch)
        files_remove(workspace->scratch, NULL);
    if (workspace->slot >= 0 && workspace->backend->close)
        workspace->backend->close(workspace);
    descriptor_close(&workspace->slot);
    g_free(workspace->slot_path);
    arena_free(workspace->arena);
}

GHashTable *workspace_index(struct workspace *workspace, const struct snapshot_part *part) {
    const struct git *users = &part->repository->git;
    if (!g_hash_table_contains(workspace->indexes, part)) {
        struct git own = workspace_git(workspace, users->dir);
        g_hash_table_insert(workspace->indexes, (void *)part,
                            workspace_has_written(workspace, users->git_dir, "index")
                                ? repository_read_index(workspace->arena, &own, NULL)
                                : NULL);
    }
    return g_hash_table_lookup(workspace->indexes, part);
}

GHashTable *workspace_dirty(struct workspace *workspace, const struct snapshot_part *part) {
    struct repository own = {.arena = workspace->arena,
                             .git = workspace_git(workspace, part->repository->git.dir)};
    if (!g_hash_table_contains(workspace->dirty, part))
        g_hash_table_insert(workspace->dirty, (void *)part, repository_status(&own, NULL, NULL));
    return g_hash_table_lookup(workspace->dirty, part);
}
