#include "runner/tree/swap.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/lines.h"
#include "runner/tree/spare.h"
#include "runner/tree/worktree.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* How long someone may take to finish writing a file that they opened just before it was displaced. */
#define WRITER_PATIENCE (G_TIME_SPAN_SECOND / 2)

/* Beside the file, unless a folder above it is itself to be replaced. */
static char *spare_of(const struct swap *swap, const struct edit *edit) {
    const char *name = edit->path;
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        g_autofree char *folder = g_strndup(edit->path, (size_t)(slash - edit->path));
        if (edits_find(swap->edits, folder))
            break;
    }
    return g_strdup_printf("%.*s" WORKTREE_SPARE "%td", (int)(name - edit->path), edit->path,
                           edit - swap->edits.items);
}

/* A file that cannot be read is no known version. */
static bool holds(int root, const char *path, const struct version *version) {
    struct version now;
    return worktree_read(root, path, &now, NULL, NULL) && version_equal(&now, version);
}

static bool sync_folders(const struct swap *swap, GError **error) {
    if (swap->edits.count > MAX_SYNCED_SINGLY)
        return syncfs(swap->root) == 0 || fail_errno(error, "cannot save the project's files");
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < swap->edits.count; i++) {
        g_autofree char *path = g_strdup(swap->edits.items[i].path);
        for (bool more = true; more;) {
            g_auto(Descriptor) folder = worktree_open_parent(swap->root, path, false);
            more = strchr(path, '/');
            *(strrchr(path, '/') ?: path) = '\0';
            if (!g_hash_table_add(seen, g_strdup(path)))
                break;
            if (folder >= 0 && fsync(folder) != 0 && errno != EINVAL)
                return fail_errno(error, "cannot save the folder of %s", swap->edits.items[i].path);
        }
    }
    return true;
}

static bool write_spare(const struct swap *swap, const struct edit *edit, const char *spare,
                        struct version version, gint64 time, GError **error) {
    g_autoptr(GBytes) content = blob_load(swap->blobs, &version.digest, error);
    struct worktree_file file = {spare, &version,   content,
                                 time,  edit->path, swap->edits.count <= MAX_SYNCED_SINGLY};
    return content && worktree_write(swap->root, &file, error);
}

/* All the slow work comes first, so that the files then change within a moment of each other. */
static bool write_spares(const struct swap *swap, GError **error) {
    gint64 now = g_get_real_time();
    for (const struct edit *edit = swap->edits.items; edit < swap->edits.items + swap->edits.count; edit++) {
        g_autofree char *spare = spare_of(swap, edit);
        if (edit->after.mode && !edit_is_gitlink(edit) &&
            !write_spare(swap, edit, spare, edit->after, now + edit->layer, error))
            return false;
    }
    return swap->edits.count <= MAX_SYNCED_SINGLY || sync_folders(swap, error);
}

/* Trades the path, if it is `old`, for the spare. Sets *done unless it was something else, which then stays.
 */
static bool trade(int root, const char *path, const char *spare, const struct version *old, bool has_new,
                  bool *done, GError **error) {
    *done = false;
    if (!holds(root, path, old))
        return true;
    bool moved = !old->mode ? spare_move(root, spare, path)
                 : has_new  ? spare_exchange(root, spare, path)
                            : spare_move(root, path, spare);
    if (!moved)
        return errno == ENOENT || errno == EEXIST || errno == ENOTDIR ||
               fail_errno(error, "cannot write %s", path);
    *done = !old->mode || holds(root, spare, old);
    if (!*done && !(has_new && spare_exchange(root, spare, path)))
        spare_move(root, spare, path); /* if that fails too, the spare is kept under a name of its own */
    return true;
}

static bool keeps_edit(const struct swap *swap, const struct edit *edit) {
    struct version version;
    g_autoptr(GBytes) now = NULL;
    if (holds(swap->root, edit->path, &edit->after))
        return true;
    if (!edit->after.mode || !worktree_read(swap->root, edit->path, &version, &now, NULL) || !now)
        return false;
    g_autoptr(GBytes) before = edit->before.mode ? blob_load(swap->blobs, &edit->before.digest, NULL) : NULL;
    g_autoptr(GBytes) after = blob_load(swap->blobs, &edit->after.digest, NULL);
    return after && !lines_undo_edit(before, after, now);
}

/* A save that opened the old file goes on into the spare. One from an editor that still shows the old text
 * replaces ours. */
static const struct edit *find_late_save(const struct swap *swap) {
    gint64 deadline = g_get_monotonic_time() + WRITER_PATIENCE;
    for (const struct edit *edit = swap->edits.items; edit < swap->edits.items + swap->edits.count; edit++) {
        if (edit->traits & EDIT_IGNORED || edit_is_gitlink(edit))
            continue;
        g_autofree char *spare = spare_of(swap, edit);
        if (edit->before.mode &&
            (!spare_await_writers(swap->root, spare, deadline) || !holds(swap->root, spare, &edit->before)))
            return edit;
        if (!keeps_edit(swap, edit))
            return edit;
    }
    return NULL;
}

bool swap_in(const struct swap *swap, const struct edit **refused, GError **error) {
    *refused = NULL;
    if (!write_spares(swap, error))
        return false;
    /* Removals come first, to clear the way for a folder that replaces a file, and the reverse. */
    for (int putting = 0; putting <= 1; putting++) {
        for (const struct edit *edit = swap->edits.items; edit < swap->edits.items + swap->edits.count;
             edit++) {
            if ((edit->after.mode != 0) != putting || edit_is_gitlink(edit))
                continue;
            g_autofree char *spare = spare_of(swap, edit);
            bool done;
            if (!trade(swap->root, edit->path, spare, &edit->before, putting, &done, error))
                return false;
            if (!done && !(edit->traits & EDIT_IGNORED)) {
                *refused = edit;
                return true;
            }
        }
    }
    if (!sync_folders(swap, error))
        return false;
    *refused = find_late_save(swap);
    return true;
}

static bool discard_spare(const struct swap *swap, const struct edit *edit, GError **error) {
    g_autofree char *spare = spare_of(swap, edit);
    g_autofree char *partial =
        g_strdup_printf("%.*s" WORKTREE_PARTIAL, (int)(worktree_leaf(spare) - spare), spare);
    struct stat status;
    if (!worktree_stat(swap->root, spare, &status))
        return worktree_remove(swap->root, partial, error);
    if (!S_ISDIR(status.st_mode) &&
        (holds(swap->root, spare, &edit->before) || holds(swap->root, spare, &edit->after)))
        return worktree_remove(swap->root, spare, error);
    for (int number = 1;; number++) {
        g_autofree char *saved =
            g_strdup_printf("%.*s%.200s" SWAP_SAVED_SUFFIX "-%d", (int)(worktree_leaf(spare) - spare), spare,
                            worktree_leaf(edit->path), number);
        if (spare_move(swap->root, spare, saved))
            return true;
        if (errno != EEXIST)
            return fail_errno(error, "cannot keep the displaced %s, which is in %s", edit->path, spare);
    }
}

static bool tidy(const struct swap *swap, bool undone, GError **error) {
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    for (const struct edit *edit = swap->edits.items; edit < swap->edits.items + swap->edits.count; edit++) {
        if (!discard_spare(swap, edit, error))
            return false;
        if (!(undone ? edit->before : edit->after).mode)
            g_ptr_array_add(removed, (void *)edit->path);
    }
    worktree_prune(swap->root, removed);
    return sync_folders(swap, error);
}

bool swap_finish(const struct swap *swap, GError **error) {
    return tidy(swap, false, error);
}

static bool put_back(const struct swap *swap, const struct edit *edit, GError **error) {
    g_autofree char *spare = spare_of(swap, edit);
    spare_recover(swap->root, spare, edit->path);
    if (!holds(swap->root, edit->path, &edit->after))
        return true;
    bool has_spare = worktree_stat(swap->root, spare, &(struct stat){0}), done;
    /* It was never swapped, and someone else has made it so. */
    if (has_spare && (!edit->before.mode || (edit->after.mode && holds(swap->root, spare, &edit->after))))
        return true;
    return (has_spare || !edit->before.mode || write_spare(swap, edit, spare, edit->before, 0, error)) &&
           trade(swap->root, edit->path, spare, &edit->after, edit->before.mode, &done, error);
}

bool swap_undo(const struct swap *swap, GError **error) {
    for (int putting = 0; putting <= 1; putting++)
        for (const struct edit *edit = swap->edits.items; edit < swap->edits.items + swap->edits.count;
             edit++)
            if ((edit->before.mode != 0) == putting && !edit_is_gitlink(edit) && !put_back(swap, edit, error))
                return false;
    return tidy(swap, true, error);
}
