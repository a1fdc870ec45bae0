/* Works out a view's change by comparing files, so it is the same whatever the back end, and whether or not
 * the agent committed. It notes facts about each edit; verify/writes.c judges them. */
#include "runner/workspace/backend.h"

#include "runner/store/files.h"
#include "runner/workspace/blobs.h"
#include "runner/workspace/git.h"
#include "runner/workspace/worktree.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

struct auditor {
    struct view *view;
    struct arena *arena;
    GHashTable *known; /* each path that may have changed */
    GPtrArray *paths;  /* the same, in order */
    char *scratch;
    bool index_changed, stashed;
};

static bool add_path(void *data, const char *path) {
    struct auditor *auditor = data;
    if (!worktree_is_private(path) && !g_hash_table_contains(auditor->known, path)) {
        char *kept = (char *)arena_string(auditor->arena, path);
        g_hash_table_add(auditor->known, kept);
        g_ptr_array_add(auditor->paths, kept);
    }
    return true;
}

static void add_touched(void *data, const char *path, bool exact) {
    struct auditor *auditor = data;
    if (worktree_is_private(path))
        return;
    if (exact) {
        add_path(auditor, path);
        return;
    }
    worktree_list(view_root(auditor->view), path, add_path, auditor);
    worktree_list(auditor->view->site->tree, path, add_path, auditor);
}

static void add_base_path(void *path, G_GNUC_UNUSED void *version, void *auditor) {
    add_path(auditor, path);
}

static struct auditor find_paths(struct view *view, struct arena *arena) {
    struct auditor auditor = {
        .view = view,
        .arena = arena,
        .known =
            arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref),
        .paths = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
        .scratch = arena_adopt(arena, g_build_filename(view->slot_path, "audit", NULL), g_free)};
    view->backend->touched(view, add_touched, &auditor);
    g_hash_table_foreach(view->base, add_base_path, &auditor);
    g_ptr_array_sort(auditor.paths, text_compare);
    return auditor;
}

static gboolean is_in_tree(void *path, G_GNUC_UNUSED void *value, void *site) {
    return worktree_stat(((const struct site *)site)->tree, path, &(struct stat){0});
}

/* Editing the rules lets nothing in that they ignored, and hides only files that are new. */
static bool find_ignored(struct auditor *auditor, GHashTable *ignored, GError **error) {
    struct site *site = auditor->view->site;
    bool rules_changed = false;
    for (guint i = 0; i < auditor->paths->len; i++)
        rules_changed |= g_str_has_suffix(auditor->paths->pdata[i], ".gitignore");
    if (auditor->paths->len &&
        !git_find_ignored(site, view_root(auditor->view), auditor->paths, ignored, auditor->scratch, error))
        return false;
    if (rules_changed)
        g_hash_table_foreach_remove(ignored, is_in_tree, site);
    return !rules_changed ||
           git_find_ignored(site, site->tree, auditor->paths, ignored, auditor->scratch, error);
}

static bool changed_since_view(const struct view *view, const struct stat *status) {
    return nanoseconds_of(status->st_ctim) >= view->made_at;
}

/* Whether someone changed or deleted the tree's own file after the view was made. */
static bool is_stale(const struct auditor *auditor, const struct edit *edit) {
    struct site *site = auditor->view->site;
    struct stat status;
    if (edit->before.mode)
        return !worktree_stat(site->tree, edit->path, &status) || changed_since_view(auditor->view, &status);
    g_autofree char *folder = g_strdup(edit->path);
    do
        *(strrchr(folder, '/') ?: folder) = '\0';
    while (!worktree_stat(site->tree, folder, &status) && *folder);
    return changed_since_view(auditor->view, &status) &&
           (auditor->view->backend->was_copied(auditor->view, edit->path) ||
            git_tracks(site, edit->path, auditor->scratch));
}

/* By its words alone: after a name, which may itself be a link, ".." could lead anywhere. */
static bool link_leaves_project(const char *path, struct subject target) {
    int depth = 0;
    for (const char *p = path; *p; p++)
        depth += *p == '/';
    g_autofree char *text = g_strndup(target.bytes, target.size);
    g_auto(GStrv) names = g_strsplit(text, "/", -1);
    for (char **name = names; *name; name++) {
        if (g_str_equal(*name, "..") && --depth < 0)
            return true;
        if (**name && !g_str_equal(*name, ".") && !g_str_equal(*name, ".."))
            depth = 0;
    }
    return *text == '/';
}

static bool scripts_differ(struct subject before, struct subject after) {
    g_autoptr(json_t) old = json_loadb(before.bytes, before.size, 0, NULL);
    g_autoptr(json_t) new = json_loadb(after.bytes, after.size, 0, NULL);
    const json_t *old_scripts = json_object_get(old, "scripts"),
                 *new_scripts = json_object_get(new, "scripts");
    return !new || (old_scripts != new_scripts && !json_equal(old_scripts, new_scripts));
}

static GHashTable *lines_of(GBytes *content) {
    GHashTable *lines =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    struct subject text = files_subject(content);
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        size =
            (size_t)((const char *)(memchr(text.bytes + at, '\n', text.size - at) ?: text.bytes + text.size) -
                     text.bytes) -
            at;
        g_hash_table_add(lines, g_bytes_new_static(text.bytes + at, size));
    }
    return lines;
}

/* True if `before` had lines that were not committed, and `after` has none of them. */
static bool loses_new_lines(GBytes *committed, GBytes *before, GBytes *after) {
    g_autoptr(GHashTable) old = lines_of(committed);
    g_autoptr(GHashTable) mine = lines_of(before);
    g_autoptr(GHashTable) left = lines_of(after);
    bool any = false;
    GHashTableIter lines;
    g_hash_table_iter_init(&lines, mine);
    for (void *line; g_hash_table_iter_next(&lines, &line, NULL);) {
        if (g_hash_table_contains(old, line))
            continue;
        if (g_hash_table_contains(left, line))
            return false;
        any = true;
    }
    return any;
}

/* An agent that stashes, resets or cleans takes the user's uncommitted work with it. Landing that would lose
 * it. Another node's change may be undone on purpose, but never by being left in a stash. */
static bool discards_work(const struct auditor *auditor, const struct edit *edit, GBytes *before,
                          GBytes *after) {
    struct site *site = auditor->view->site;
    const struct view *view = auditor->view;
    bool from_layer =
        g_hash_table_contains(view->base, edit->path) && !g_hash_table_contains(view->carried, edit->path);
    if (!before || !site->git_dir || (from_layer && !auditor->stashed))
        return false;
    if (!after && S_ISREG(edit->before.mode) && git_tracks_anything(site, auditor->scratch) &&
        !git_tracks(site, edit->path, auditor->scratch))
        return true;
    if (!auditor->index_changed && !auditor->stashed)
        return false;
    g_autoptr(GBytes) committed = git_committed(site, edit->path, auditor->scratch);
    if (!committed)
        return !after && auditor->stashed;
    return !g_bytes_equal(before, committed) &&
           ((after && g_bytes_equal(after, committed)) || loses_new_lines(committed, before, after));
}

static unsigned traits_of(const struct auditor *auditor, const struct edit *edit, GBytes *before,
                          GBytes *after) {
    const struct mask *mask = auditor->view->site->mask;
    unsigned traits = 0;
    if (!g_hash_table_contains(auditor->view->base, edit->path) && is_stale(auditor, edit))
        traits |= EDIT_STALE;
    if (mask_adds(mask, files_subject(before), files_subject(after)) ||
        (!before && mask_finds(mask, (struct subject){edit->path, strlen(edit->path), false})))
        traits |= EDIT_ADDS_SECRET;
    if (S_ISLNK(edit->after.mode) && link_leaves_project(edit->path, files_subject(after)))
        traits |= EDIT_LEAVES_PROJECT;
    if (g_str_has_suffix(edit->path, "package.json") &&
        scripts_differ(files_subject(before), files_subject(after)))
        traits |= EDIT_CHANGES_SCRIPTS;
    return traits | (discards_work(auditor, edit, before, after) ? EDIT_DISCARDS_WORK : 0);
}

/* Such an edit is always refused, so only its patch needs it, and the secret need never be stored. */
static void mask_edit(const struct auditor *auditor, struct edit *edit, GBytes **after) {
    const struct mask *mask = auditor->view->site->mask;
    g_autoptr(GBytes) plain = *after;
    *after = g_string_free_to_bytes(mask_ends(mask, files_subject(plain), files_subject(plain).size));
    edit->after.digest = digest_of(files_subject(*after).bytes, files_subject(*after).size);
    edit->path = arena_take(auditor->arena, mask_text(mask, edit->path)) ?: edit->path;
}

/* umask() can only be read by setting it, which other threads would feel. */
static unsigned read_umask(void) {
    g_autofree char *status = NULL;
    const char *line =
        g_file_get_contents("/proc/self/status", &status, NULL, NULL) ? strstr(status, "Umask:") : NULL;
    return line ? (unsigned)g_ascii_strtoull(line + strlen("Umask:"), NULL, 8) : 0;
}

/* git puts a file back by making it anew, so its permissions become the umask's, which no one asked for.
 * A chmod is told from that by its leaving the file's time alone. */
static bool was_only_remade(const struct view *view, const struct edit *edit) {
    if (!S_ISREG(edit->before.mode) || edit->before.mode == edit->after.mode ||
        !g_str_equal(edit->before.digest.hex, edit->after.digest.hex))
        return false;
    unsigned fresh = S_IFREG | ((edit->before.mode & S_IXUSR ? 0777 : 0666) & ~read_umask());
    struct stat old, new;
    return edit->after.mode == fresh && worktree_stat(view->site->tree, edit->path, &old) &&
           worktree_stat(view_root(view), edit->path, &new) &&
           memcmp(&old.st_mtim, &new.st_mtim, sizeof old.st_mtim) != 0;
}

/* Leaves `before` and `after` equal if the path is unchanged. */
static bool compare(const struct auditor *auditor, struct edit *edit, GError **error) {
    const struct view *view = auditor->view;
    const char *blobs = view->site->blobs;
    const struct version *base = g_hash_table_lookup(view->base, edit->path),
                         *settled = g_hash_table_lookup(view->settled, edit->path);
    g_autoptr(GBytes) before = NULL;
    g_autoptr(GBytes) after = NULL;
    if (!worktree_read(view_root(view), edit->path, &edit->after, &after, error))
        return false;
    if (base)
        edit->before = *base;
    else if (!worktree_read(view->site->tree, edit->path, &edit->before, &before, error))
        return false;
    if ((settled && version_equal(settled, &edit->after)) || (!base && was_only_remade(view, edit)))
        edit->before = edit->after;
    if (version_equal(&edit->before, &edit->after))
        return true;
    before = base && base->mode ? blob_load(blobs, &base->digest, error) : before;
    if (edit->before.mode && !before)
        return false;
    if (!(edit->traits & EDIT_IGNORED)) {
        edit->traits |= traits_of(auditor, edit, before, after);
    } else if (!base && before && is_stale(auditor, edit)) {
        edit->after = edit->before; /* the user's version stays, and a by-product is worth no conflict */
        return true;
    }
    if (edit->traits & EDIT_ADDS_SECRET)
        mask_edit(auditor, edit, &after);
    return (!before || blob_store(view->site, &edit->before.digest, before, error)) &&
           (!after || blob_store(view->site, &edit->after.digest, after, error));
}

static bool git_file_changed(const struct view *view, const char *folder, const char *name) {
    g_autofree char *path = folder ? g_build_filename(folder, name, NULL) : NULL;
    g_auto(Descriptor) file = path ? view_open_file(view, path) : -1;
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 && nanoseconds_of(status.st_mtim) >= view->made_at;
}

static bool find_edits(struct auditor *auditor, struct audit *audit, GError **error) {
    struct view *view = auditor->view;
    g_autoptr(GHashTable) ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!find_ignored(auditor, ignored, error))
        return false;
    auditor->index_changed = git_file_changed(view, view->site->git_dir, "index");
    auditor->stashed = git_file_changed(view, view->site->git_common, "refs/stash");
    audit->edits.items = ARENA_NEW(audit->arena, struct edit, auditor->paths->len);
    for (guint i = 0; i < auditor->paths->len; i++) {
        struct edit edit = {.path = auditor->paths->pdata[i]};
        struct stat status;
        bool from_layer = g_hash_table_contains(view->base, edit.path);
        if (g_hash_table_contains(ignored, edit.path) && !globs_match(audit->outputs, edit.path) &&
            !(worktree_stat(view->site->tree, edit.path, &status) &&
              git_tracks(view->site, edit.path, auditor->scratch)))
            edit.traits = EDIT_IGNORED;
        if (edit.traits && !audit->keep_ignored) {
            if (!from_layer && !g_hash_table_contains(view->settled, edit.path))
                g_ptr_array_add(audit->dropped, (void *)edit.path);
        } else if (!compare(auditor, &edit, error)) {
            return false;
        } else if (!version_equal(&edit.before, &edit.after)) {
            audit->edits.items[audit->edits.count++] = edit;
        }
    }
    return true;
}

bool view_audit(struct view *view, struct audit *audit, GError **error) {
    struct auditor auditor = find_paths(view, audit->arena);
    audit->dropped = arena_adopt(audit->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    bool ok = find_edits(&auditor, audit, error);
    files_remove(auditor.scratch, NULL);
    return ok;
}

bool view_settle(struct view *view, GError **error) {
    struct auditor auditor = find_paths(view, view->arena);
    for (guint i = 0; i < auditor.paths->len; i++) {
        struct version *version = ARENA_NEW(view->arena, struct version, 1);
        if (g_hash_table_contains(view->carried, auditor.paths->pdata[i]))
            continue;
        if (!worktree_read(view_root(view), auditor.paths->pdata[i], version, NULL, error))
            return false;
        g_hash_table_insert(view->settled, auditor.paths->pdata[i], version);
    }
    return true;
}
