#include "runner/workspace/backend.h"

#include "runner/store/files.h"
#include "runner/workspace/worktree.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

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

struct view *view_open(struct site *site, enum workspace kind, struct view_contents contents,
                       GError **error) {
    const struct view *frozen = kind == WORKSPACE_OVERLAY ? contents.frozen : NULL;
    struct edits layers = frozen ? (struct edits){0} : contents.layers, carried = contents.carried;
    struct arena *arena = arena_new();
    struct view *view = ARENA_NEW(arena, struct view, 1);
    GDestroyNotify free_table = (GDestroyNotify)g_hash_table_unref;
    *view =
        (struct view){.site = site,
                      .backend = backends[kind],
                      .frozen = frozen,
                      .arena = arena,
                      .made_at = g_get_real_time() * 1000,
                      .parts = {-1, -1},
                      .user_namespace = -1,
                      .mounts = -1,
                      .readable = arena_adopt(arena, g_ptr_array_new_with_free_func(g_free),
                                              (GDestroyNotify)g_ptr_array_unref),
                      .base = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table),
                      .carried = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table),
                      .settled = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table)};
    for (size_t i = 0; i < layers.count; i++)
        g_hash_table_insert(view->base, (void *)layers.items[i].path, &layers.items[i].after);
    for (size_t i = 0; i < carried.count; i++) {
        struct edit *edit = &carried.items[i];
        g_hash_table_insert(view->base, (void *)edit->path, &edit->before);
        g_hash_table_add(view->carried, (void *)edit->path);
    }
    view->slot = site_claim_slot(site, view->backend->name, &view->slot_path, error);
    if (view->slot >= 0 && make_temporary(view, error) && view->backend->open(view, error) &&
        worktree_apply(view_root(view), layers, site->blobs, 0, error) &&
        worktree_apply(view_root(view), carried, site->blobs, 0, error))
        return view;
    view_close(view);
    return NULL;
}

static void leave_parts(struct view *view) {
    int *descriptors[] = {&view->parts[0], &view->parts[1], &view->mounts, &view->user_namespace};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        descriptor_close(descriptors[i]);
}

struct view *view_freeze(struct site *site, struct edits layers) {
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
