#include "runner/tree/land.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/compose.h"
#include "runner/tree/sparse.h"
#include "runner/tree/submodule.h"
#include "runner/tree/swap.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NOTE "landing.json"
#define TALLY "landings" /* has a byte for each */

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

static bool move_pointers(const struct swap *swap, const char *root, bool backwards, GError **error) {
    g_autoptr(Arena) arena = arena_new();
    struct change change = {.edits = swap->edits};
    return submodules_apply(&(struct git){.dir = root, .git_dir = ".git"}, swap->root,
                            backwards ? change_reverse(arena, &change)->edits : swap->edits, swap->blobs,
                            error);
}

static bool remove_note(const char *store, GError **error) {
    g_autofree char *path = g_build_filename(store, NOTE, NULL);
    return files_remove(path, error) && files_sync(store, error);
}

static bool undo_noted(const char *store, GError **error) {
    g_autofree char *path = g_build_filename(store, NOTE, NULL);
    g_autoptr(GBytes) text = files_map(path);
    if (!text)
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    g_autoptr(json_t) note = json_parse(files_subject(text).bytes, files_subject(text).size, NULL);
    if (!json_is_array(json_object_get(note, "files")))
        return fail(error,
                    "%s is damaged, so the project may hold part of a change" HINT
                    "look at `git status`, then delete that file",
                    path);
    g_autofree char *root = noted_path(note, "root", store), *blobs = noted_path(note, "blobs", store);
    g_auto(Descriptor) tree = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(Arena) arena = arena_new();
    struct swap swap = {tree, edits_decode(arena, json_object_get(note, "files")), blobs};
    if ((tree >= 0 || fail_errno(error, "cannot open %s", root)) && swap_undo(&swap, error) &&
        move_pointers(&swap, root, true, error))
        return remove_note(store, error);
    g_prefix_error(error, "cannot undo the unfinished landing noted in %s: ", path);
    return false;
}

bool land_recover(const char *store, GError **error) {
    g_autofree char *path = g_build_filename(store, NOTE, NULL);
    if (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    g_auto(Descriptor) lock = lock_store(store, error);
    return lock >= 0 && undo_noted(store, error);
}

/* Or git would show neither an edit nor a deletion of a file that a sparse checkout leaves out. */
static bool check_out_edited(const struct project *project, struct edits edits, struct arena *arena,
                             GError **error) {
    GHashTable *left_out = sparse_find(project, edits, arena, error);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (size_t i = 0; left_out && i < edits.count; i++)
        if (g_hash_table_contains(left_out, edits.items[i].path))
            g_ptr_array_add(paths, (void *)edits.items[i].path);
    return left_out &&
           sparse_check_out(&(struct git){.dir = project->root, .git_dir = project->git_dir}, paths, error);
}

/* Keeps the edits that the tree lacks. What they displace is safely stored, for an undo. */
static bool find_due(const struct project *project, struct edits *edits, GError **error) {
    size_t count = 0;
    for (const struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        g_autoptr(GBytes) content = NULL;
        struct version now = edit->before;
        if (!edit_is_gitlink(edit) && !worktree_read(project->tree, edit->path, &now, &content, error))
            return false;
        bool is_expected = version_equal(&now, &edit->before);
        if (version_equal(&now, &edit->after) || (!is_expected && edit->traits & EDIT_IGNORED))
            continue;
        if (content && is_expected && !blob_store(project, &now.digest, content, error))
            return false;
        edits->items[count++] = *edit;
    }
    edits->count = count;
    return blobs_sync(project->blobs, *edits, error);
}

static bool write_note(const struct project *project, struct edits edits, const char *path, GError **error) {
    g_autoptr(json_t) note =
        json_pack("{so so so}", "root", path_to_note(project->root, project->store), "blobs",
                  path_to_note(project->blobs, project->store), "files", edits_encode(edits));
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *partial = g_strconcat(path, ".partial", NULL);
    json_put(text, NULL, note);
    return files_write(partial, text->str, text->len, error) && files_sync(partial, error) &&
           (rename(partial, path) == 0 || fail_errno(error, "cannot write %s", path)) &&
           files_sync(project->store, error);
}

static const struct change *first_to_edit(const GPtrArray *changes, const char *path) {
    guint i = 0;
    while (!edits_find(((const struct change *)changes->pdata[i])->merged, path))
        i++;
    return changes->pdata[i];
}

static struct conflict conflict_at(const GPtrArray *changes, const char *path) {
    const struct change *change = first_to_edit(changes, path);
    return (struct conflict){change, edits_find(change->merged, path)->path, NULL};
}

static struct edits combine_merged(struct arena *arena, const GPtrArray *changes) {
    g_autoptr(GPtrArray) merged = g_ptr_array_new();
    for (guint i = 0; i < changes->len; i++)
        g_ptr_array_add(
            merged,
            arena_copy(arena, &(struct change){.edits = ((const struct change *)changes->pdata[i])->merged},
                       sizeof(struct change)));
    return edits_combine(arena, merged);
}

gint64 land_count(const struct project *project) {
    g_autofree char *path = g_build_filename(project->store, TALLY, NULL);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

static bool count_landing(const struct project *project, GError **error) {
    g_autofree char *path = g_build_filename(project->store, TALLY, NULL);
    g_auto(Descriptor) tally = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return tally >= 0 ? files_write_all(tally, ".", 1, path, error)
                      : fail_errno(error, "cannot write %s", path);
}

bool land_changes(const struct project *project, const GPtrArray *changes, struct land_terms terms,
                  struct land_refusal *refusal, GError **error) {
    g_auto(Descriptor) lock = lock_store(project->store, error);
    if (lock < 0 || !undo_noted(project->store, error))
        return false;
    refusal->is_overtaken = land_count(project) != terms.count;
    refusal->was_edited = !refusal->is_overtaken && terms.edited && survey_last_edit(project) != terms.edited;
    if (refusal->is_overtaken || refusal->was_edited)
        return true;
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *note = g_build_filename(project->store, NOTE, NULL);
    struct change all = {.edits = combine_merged(arena, changes)};
    struct blending fitting =
        composer_add(composer_new(project, arena, (struct origin){0}, true), &all, BLEND_EXACT);
    struct edits edits = fitting.edits;
    if (fitting.conflict.change) {
        refusal->conflict = conflict_at(changes, fitting.conflict.path);
        return true;
    }
    if (!check_out_edited(project, edits, arena, error) || !find_due(project, &edits, error) ||
        !write_note(project, edits, note, error))
        return false;
    struct swap swap = {project->tree, edits, project->blobs};
    const struct edit *refused;
    bool ok = swap_in(&swap, &refused, error);
    if (ok && refused) {
        refusal->conflict = conflict_at(changes, refused->path);
        return swap_undo(&swap, error) && remove_note(project->store, error);
    }
    if (ok && count_landing(project, error) && move_pointers(&swap, project->root, false, error) &&
        swap_finish(&swap, error))
        return remove_note(project->store, error);
    undo_noted(project->store, NULL); /* if that fails too, the note stays for the next run */
    return false;
}

/* The user may have edited any of its files since. */
bool land_was_done(const struct project *project, const GPtrArray *changes) {
    g_autoptr(Arena) arena = arena_new();
    struct edits edits = combine_merged(arena, changes);
    bool shows = false;
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        struct version now;
        if (edit_is_gitlink(edit) || edit->traits & EDIT_IGNORED ||
            version_equal(&edit->before, &edit->after))
            continue;
        if (!worktree_read(project->tree, edit->path, &now, NULL, NULL) || version_equal(&now, &edit->before))
            return false;
        shows |= version_equal(&now, &edit->after);
    }
    return shows;
}
