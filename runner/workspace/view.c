#include "runner/workspace/backend.h"

#include "runner/store/files.h"
#include "runner/workspace/submodule.h"
#include "runner/workspace/uncommitted.h"
#include "runner/workspace/worktree.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define TEMPORARY_LINK "tmp"

static const struct backend *const backends[] = {
    [WORKSPACE_OVERLAY] = &overlay_backend, [WORKSPACE_COPY] = &copy_backend};

void slot_remove_temporary(int slot) {
    char path[PATH_MAX] = "";
    if (readlinkat(slot, TEMPORARY_LINK, path, sizeof path - 1) > 0 && strstr(path, "/fleetrun."))
        files_remove(path, NULL);
    unlinkat(slot, TEMPORARY_LINK, 0);
}

/* Not in the slot, whose path leaves too little room for the name of a socket. The link lets whoever next
 * takes the slot clear up after a crash. */
static bool make_temporary(struct view *view, GError **error) {
    g_autofree char *path = g_build_filename(view->site->temporary, "fleetrun.XXXXXX", NULL);
    if (!g_mkdtemp(path) || symlinkat(path, view->slot, TEMPORARY_LINK) != 0)
        return fail_errno(error, "cannot make a folder in %s", view->site->temporary);
    view->temporary = arena_string(view->arena, path);
    return true;
}

static GHashTable *path_table_new(struct arena *arena) {
    return arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}

static void note_forced(struct view *view, struct edits edits) {
    for (size_t i = 0; i < edits.count; i++)
        if (edits.items[i].traits & EDIT_FORCED)
            g_hash_table_add(view->forced, (void *)edits.items[i].path);
}

static void note_contents(struct view *view, struct view_contents contents) {
    for (size_t i = 0; i < contents.layers.count; i++)
        g_hash_table_insert(view->base, (void *)contents.layers.items[i].path,
                            &contents.layers.items[i].after);
    for (size_t i = 0; i < contents.carried.count; i++) {
        struct edit *edit = &contents.carried.items[i];
        g_hash_table_insert(view->base, (void *)edit->path, &edit->before);
        g_hash_table_add(view->carried, (void *)edit->path);
    }
    note_forced(view, contents.layers);
    note_forced(view, contents.carried);
    for (guint i = contents.landed ? contents.landed->len : 0; i-- > 0;) {
        struct edits edits = ((const struct change *)contents.landed->pdata[i])->edits;
        note_forced(view, edits);
        for (size_t j = 0; j < edits.count; j++)
            g_hash_table_insert(view->landed, (void *)edits.items[j].path, &edits.items[j]);
    }
}

/* It comes before the view's files, so that an edit between the two counts as one made under the job. */
static bool take_snapshot(struct view *view, const struct snapshot_scope *scope, GError **error) {
    view->scratch = arena_take(view->arena, g_build_filename(view->slot_path, VIEW_SCRATCH, NULL));
    if (!files_remove(view->scratch, error))
        return false;
    if (view->site->once_ignored)
        return true;
    view->snapshot = snapshot_take(view->site, *scope, view->scratch, view->arena, error);
    return view->snapshot;
}

static bool apply(const struct view *view, struct edits edits, GError **error) {
    struct git git = view_git(view, view->site->root);
    return worktree_apply(view_root(view), edits, view->site->blobs, error) &&
           (view->site->no_git || submodules_apply(&git, view_root(view), edits, view->site->blobs, error));
}

struct view *view_open(struct site *site, enum workspace kind, struct view_contents contents,
                       GError **error) {
    const struct view *frozen = kind == WORKSPACE_OVERLAY ? contents.frozen : NULL;
    contents.layers = frozen ? (struct edits){0} : contents.layers;
    struct arena *arena = arena_new();
    struct view *view = ARENA_NEW(arena, struct view, 1);
    *view = (struct view){
        .site = site,
        .backend = backends[kind],
        .frozen = frozen,
        .arena = arena,
        .made_at = files_now(),
        .parts = {-1, -1},
        .user_namespace = -1,
        .mounts = -1,
        .readable =
            arena_adopt(arena, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref),
        .base = path_table_new(arena),
        .carried = path_table_new(arena),
        .settled = path_table_new(arena),
        .forced = path_table_new(arena),
        .landed = path_table_new(arena),
        .weakened = path_table_new(arena),
        .dirty = arena_adopt(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref),
        .indexes = arena_adopt(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref)};
    note_contents(view, contents);
    view->slot = site_claim_slot(site, view->backend->name, &view->slot_path, error);
    if (view->slot < 0 || !make_temporary(view, error) ||
        (contents.scope && !take_snapshot(view, contents.scope, error)) ||
        !view->backend->open(view, error) || !apply(view, contents.layers, error) ||
        !apply(view, contents.carried, error)) {
        view_close(view);
        return NULL;
    }
    view->uncommitted = view->snapshot ? uncommitted_watch(view) : NULL;
    view->ready_at = g_get_real_time() * 1000;
    return view;
}

static void leave_parts(struct view *view) {
    int *descriptors[] = {&view->parts[0], &view->parts[1], &view->mounts, &view->user_namespace};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        descriptor_close(descriptors[i]);
}

struct view *view_freeze(struct site *site, struct edits layers) {
    /* Only the project's own files are shared, and a gitlink is in git's data. */
    for (size_t i = 0; i < layers.count; i++)
        if (edit_is_gitlink(&layers.items[i]))
            return NULL;
    struct view *view =
        site->no_overlay ? NULL
                         : view_open(site, WORKSPACE_OVERLAY, (struct view_contents){.layers = layers}, NULL);
    if (view)
        leave_parts(view);
    return view;
}

void view_close(struct view *view) {
    leave_parts(view);
    if (view->slot >= 0)
        slot_remove_temporary(view->slot);
    if (view->scratch)
        files_remove(view->scratch, NULL);
    if (view->slot >= 0 && view->backend->close)
        view->backend->close(view);
    descriptor_close(&view->slot);
    g_free(view->slot_path);
    arena_free(view->arena);
}

int view_root(const struct view *view) {
    return view->parts[0];
}

const char *view_temporary(const struct view *view) {
    return view->temporary;
}

int site_part_of(const struct site *site, const char *path, const char **rest) {
    for (int i = 0; i < site->n_parts; i++) {
        *rest = strcmp(path, site->parts[i]) == 0 ? "." : path_within(site->parts[i], path);
        if (*rest)
            return i;
    }
    return -1;
}

int view_open_file(const struct view *view, const char *path) {
    const char *rest;
    int part = site_part_of(view->site, path, &rest);
    return openat(part < 0 ? AT_FDCWD : view->parts[part], part < 0 ? path : rest,
                  O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool view_has_written(const struct view *view, const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_auto(Descriptor) file = view_open_file(view, path);
    struct stat status;
    if (file < 0)
        return errno != ENOENT && errno != ENOTDIR;
    return fstat(file, &status) != 0 || nanoseconds_of(status.st_mtim) >= view->made_at;
}

static void enter_for_git(const void *view, struct invocation *invocation) {
    view_enter(view, invocation, NULL);
}

struct git view_git(const struct view *view, const char *dir) {
    return (struct git){.dir = dir, .git_dir = ".git", .enter = enter_for_git, .view = view};
}

GHashTable *view_index(struct view *view, const struct snapshot_part *part) {
    const struct git *users = &part->repository->git;
    if (!g_hash_table_contains(view->indexes, part)) {
        struct git own = view_git(view, users->dir);
        g_hash_table_insert(view->indexes, (void *)part,
                            view_has_written(view, users->git_dir, "index")
                                ? repository_read_index(view->arena, &own, NULL)
                                : NULL);
    }
    return g_hash_table_lookup(view->indexes, part);
}

GHashTable *view_dirty(struct view *view, const struct snapshot_part *part) {
    struct repository own = {.arena = view->arena, .git = view_git(view, part->repository->git.dir)};
    if (!g_hash_table_contains(view->dirty, part))
        g_hash_table_insert(view->dirty, (void *)part, repository_status(&own, NULL, NULL));
    return g_hash_table_lookup(view->dirty, part);
}
