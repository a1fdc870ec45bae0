#include "runner/workspace/land.h"

#include "runner/store/files.h"
#include "runner/workspace/blobs.h"
#include "runner/workspace/worktree.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NOTE "landing.json"

struct fitting {
    const struct site *site;
    GHashTable *final; /* path → its edit, all changes combined */
};

static bool is_removed(void *data, const char *path) {
    const struct edit *edit = g_hash_table_lookup(((const struct fitting *)data)->final, path);
    return edit && !edit->after.mode;
}

/* A file can go where no other will be left above or below it. */
static bool has_room(struct fitting *fitting, const char *path) {
    struct stat status;
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const struct edit *edit = g_hash_table_lookup(fitting->final, above);
        if (edit ? edit->after.mode
                 : worktree_stat(fitting->site->tree, above, &status) && !S_ISDIR(status.st_mode))
            return false;
    }
    return !worktree_stat(fitting->site->tree, path, &status) || !S_ISDIR(status.st_mode) ||
           worktree_list(fitting->site->tree, path, is_removed, fitting);
}

/* A file that is already as it should end up fits too: a crash may have come just after a landing. */
static bool fits_tree(struct fitting *fitting, const struct edit *edit) {
    const struct edit *final = g_hash_table_lookup(fitting->final, edit->path);
    struct version now;
    return worktree_read(fitting->site->tree, edit->path, &now, NULL, NULL) &&
           (edit->traits & EDIT_IGNORED || version_equal(&now, &edit->before) ||
            version_equal(&now, &final->after)) &&
           (!final->after.mode || has_room(fitting, edit->path));
}

struct last_writer {
    const struct change *change;
    const struct version *version;
};

struct conflict land_find_conflict(const struct site *site, const GPtrArray *changes, bool with_tree) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) final = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) writers = g_hash_table_new(g_str_hash, g_str_equal);
    struct edits combined = edits_combine(arena, changes);
    for (size_t i = 0; i < combined.count; i++)
        g_hash_table_insert(final, (void *)combined.items[i].path, &combined.items[i]);
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        for (const struct edit *edit = change->edits.items; edit < change->edits.items + change->edits.count;
             edit++) {
            const struct last_writer *last = g_hash_table_lookup(writers, edit->path);
            bool fits = last ? edit->traits & EDIT_IGNORED || version_equal(last->version, &edit->before) ||
                                   version_equal(last->version, &edit->after)
                             : !with_tree || fits_tree(&(struct fitting){site, final}, edit);
            if (!fits)
                return (struct conflict){change, edit->path, last ? last->change : NULL};
            g_hash_table_insert(writers, (void *)edit->path,
                                arena_copy(arena, &(struct last_writer){change, &edit->after}, sizeof *last));
        }
    }
    return (struct conflict){0};
}

static int lock_store(const char *store, GError **error) {
    g_mkdir_with_parents(store, 0777);
    int lock = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) != 0) {
        fail_errno(error, "cannot lock %s", store);
        descriptor_close(&lock);
    }
    return lock;
}

/* Paths in the note are relative where they can be, so it still holds if the project has been moved. */
static char *noted_path(const json_t *note, const char *key, const char *store) {
    g_autofree char *above = g_path_get_dirname(store), *path = g_strcompress(json_text(note, key) ?: ".");
    return g_canonicalize_filename(path, above);
}

static json_t *path_to_note(const char *path, const char *store) {
    g_autofree char *above = g_path_get_dirname(store);
    g_autofree char *escaped = g_strescape(g_str_equal(path, above) ? "." : path_within(above, path) ?: path, NULL);
    return json_string(escaped);
}

static bool undo_noted(const char *store, GError **error) {
    g_autofree char *path = g_build_filename(store, NOTE, NULL);
    g_autoptr(json_t) note = json_load_file(path, 0, NULL);
    if (!note)
        return true;
    g_autofree char *root = noted_path(note, "root", store), *blobs = noted_path(note, "blobs", store);
    g_auto(Descriptor) tree = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(Arena) arena = arena_new();
    struct edits noted = edits_decode(arena, json_object_get(note, "files"));
    for (size_t i = 0; i < noted.count; i++) {
        struct edit edit = noted.items[i];
        struct version now;
        /* A file that was not reached, or has been edited since, stays. Only a partial one beside it goes. */
        if (!worktree_read(tree, edit.path, &now, NULL, NULL) || !version_equal(&now, &edit.after)) {
            int folder = strrchr(edit.path, '/') ? (int)(strrchr(edit.path, '/') + 1 - edit.path) : 0;
            edit = (struct edit){
                .path = arena_take(arena, g_strdup_printf("%.*s" WORKTREE_PARTIAL, folder, edit.path))};
        }
        noted.items[i] = edit;
    }
    if (worktree_apply(tree, noted, blobs, APPLY_BACKWARDS | APPLY_DURABLY, error))
        return files_remove(path, error) && files_sync(store, error);
    g_prefix_error(error, "cannot undo the unfinished landing noted in %s: ", path);
    return false;
}

bool land_recover(const char *store, GError **error) {
    g_autofree char *path = g_build_filename(store, NOTE, NULL);
    if (access(path, F_OK) != 0)
        return true;
    g_auto(Descriptor) lock = lock_store(store, error);
    return lock >= 0 && undo_noted(store, error);
}

/* Keeps the edits that the tree lacks, with `before` as it really is and safely stored. */
static bool find_due(const struct site *site, struct edits *edits, GError **error) {
    size_t count = 0;
    for (struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        g_autoptr(GBytes) content = NULL;
        struct version expected = edit->before;
        if (!worktree_read(site->tree, edit->path, &edit->before, &content, error))
            return false;
        /* Only an ignored file can differ from what was expected here, and then the user's version stays. */
        if (version_equal(&edit->before, &edit->after) || !version_equal(&edit->before, &expected))
            continue;
        if (content && !blob_store(site, &edit->before.digest, content, error))
            return false;
        edits->items[count++] = *edit;
    }
    edits->count = count;
    return blobs_sync(site->blobs, *edits, error);
}

static bool write_note(const struct site *site, struct edits edits, const char *path, GError **error) {
    g_autoptr(json_t) note = json_pack("{so so so}", "root", path_to_note(site->root, site->store), "blobs",
                                       path_to_note(site->blobs, site->store), "files", edits_encode(edits));
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *partial = g_strconcat(path, ".partial", NULL);
    json_put(text, NULL, note);
    return files_write(partial, text->str, text->len, error) && files_sync(partial, error) &&
           (rename(partial, path) == 0 || fail_errno(error, "cannot write %s", path)) &&
           files_sync(site->store, error);
}

bool land_changes(const struct site *site, const GPtrArray *changes, struct conflict *conflict,
                  GError **error) {
    g_auto(Descriptor) lock = lock_store(site->store, error);
    if (lock < 0 || !undo_noted(site->store, error))
        return false;
    *conflict = land_find_conflict(site, changes, true);
    if (conflict->change)
        return true;
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *note = g_build_filename(site->store, NOTE, NULL);
    struct edits edits = edits_combine(arena, changes);
    if (!find_due(site, &edits, error) || !write_note(site, edits, note, error))
        return false;
    if (worktree_apply(site->tree, edits, site->blobs, APPLY_DURABLY, error))
        return files_remove(note, error) && files_sync(site->store, error);
    undo_noted(site->store, NULL);
    return false;
}
