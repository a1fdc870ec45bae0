/* Works out a workspace's change by comparing files, so it is the same whatever the back end, and whether or
 * not the agent committed. */
#include "runner/sandbox/backend.h"

#include "runner/sandbox/relocation.h"
#include "runner/sandbox/remade.h"
#include "runner/sandbox/sparse_audit.h"
#include "runner/sandbox/submodule_audit.h"
#include "runner/sandbox/uncommitted.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/dropped.h"
#include "runner/tree/ignore.h"
#include "runner/tree/traits.h"
#include "runner/tree/worktree.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

struct auditor {
    struct workspace *workspace;
    struct arena *arena;
    GHashTable *known; /* each path that may have changed */
    GPtrArray *paths;  /* the same, in order */
    GHashTable *ignored;
    struct submodule_audit submodules;
    GHashTable *deleted; /* from the name of each deleted file to its edit */
};

static void add_path(void *data, const char *path) {
    struct auditor *auditor = data;
    if (!worktree_is_private(path) && !g_hash_table_contains(auditor->known, path)) {
        char *kept = (char *)arena_string(auditor->arena, path);
        g_hash_table_add(auditor->known, kept);
        g_ptr_array_add(auditor->paths, kept);
    }
}

static bool add_touched(void *data, const char *path, bool exact, GError **error) {
    struct auditor *auditor = data;
    if (exact)
        add_path(auditor, path);
    return exact || worktree_is_private(path) ||
           (worktree_list(workspace_root(auditor->workspace), path, add_path, auditor, error) &&
            worktree_list(auditor->workspace->project->tree, path, add_path, auditor, error));
}

static void add_base_path(void *path, void *version, void *auditor) {
    if (((const struct version *)version)->mode != MODE_GITLINK)
        add_path(auditor, path);
}

static GHashTable *own_table(const struct auditor *auditor, GHashTable *table) {
    return table ? arena_adopt(auditor->arena, table, (GDestroyNotify)g_hash_table_unref) : NULL;
}

static bool find_paths(struct auditor *auditor, GError **error) {
    struct workspace *workspace = auditor->workspace;
    auditor->known = own_table(auditor, g_hash_table_new(g_str_hash, g_str_equal));
    auditor->paths = arena_adopt(auditor->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    if (!workspace->backend->touched(workspace, add_touched, auditor, error))
        return false;
    g_hash_table_foreach(workspace->base, add_base_path, auditor);
    g_ptr_array_sort(auditor->paths, text_compare);
    return true;
}

/* The workspace's own rules decide, except that a new rule hides no file that was there to be seen. */
static bool find_ignored(struct auditor *auditor, GError **error) {
    const struct workspace *workspace = auditor->workspace;
    auditor->ignored = own_table(auditor, ignore_find(workspace->project, workspace_root(workspace),
                                                      auditor->paths, workspace->scratch, error));
    bool rules_changed = false;
    for (guint i = 0; i < auditor->paths->len; i++)
        rules_changed |= g_str_has_suffix(auditor->paths->pdata[i], ".gitignore");
    if (!auditor->ignored || !rules_changed)
        return auditor->ignored;
    g_autoptr(GHashTable) before =
        ignore_find(workspace->project, workspace->project->tree, auditor->paths, workspace->scratch, error);
    for (guint i = 0; before && i < auditor->paths->len; i++)
        if (!g_hash_table_contains(before, auditor->paths->pdata[i]) &&
            worktree_stat(workspace->project->tree, auditor->paths->pdata[i], &(struct stat){0}))
            g_hash_table_remove(auditor->ignored, auditor->paths->pdata[i]);
    return before;
}

/* For a path that a rule covers. git looks at it all the same if it is in the index, the user's or the
 * workspace's. */
static bool classify_ignored(const struct auditor *auditor, struct edit *edit, GError **error) {
    struct workspace *workspace = auditor->workspace;
    edit->traits = g_hash_table_contains(workspace->forced, edit->path) ? EDIT_FORCED : EDIT_IGNORED;
    if (!workspace->snapshot)
        return true;
    const struct snapshot_part *part = snapshot_part_of(workspace->snapshot, edit->path);
    const char *path = edit->path + strlen(part->prefix);
    GHashTable *users = repository_index(part->repository, error),
               *own = users ? workspace_index(workspace, part) : NULL;
    if (users && g_hash_table_contains(users, path))
        edit->traits = 0;
    else if (own && g_hash_table_contains(own, path))
        edit->traits = EDIT_FORCED;
    return users;
}

/* Leaves `before` and `after` equal if the path is unchanged. Otherwise both are among the blobs. */
static bool compare(const struct auditor *auditor, struct edit *edit, GError **error) {
    const struct workspace *workspace = auditor->workspace;
    const struct project *project = workspace->project;
    const struct version *base = g_hash_table_lookup(workspace->base, edit->path),
                         *settled = g_hash_table_lookup(workspace->settled, edit->path);
    g_autoptr(GBytes) before = NULL;
    g_autoptr(GBytes) after = NULL;
    if (!worktree_read(workspace_root(workspace), edit->path, &edit->after, &after, error))
        return false;
    bool is_settled = settled && version_equal(settled, &edit->after);
    relocation_restore(workspace, &edit->after, &after);
    if (base)
        edit->before = *base;
    else if (!worktree_read(project->tree, edit->path, &edit->before, &before, error))
        return false;
    if (is_settled || (!base && remade_explains_mode(workspace, edit)))
        edit->before = edit->after;
    if (version_equal(&edit->before, &edit->after))
        return true;
    before = base && base->mode ? blob_load(project->blobs, &base->digest, error) : before;
    if (edit->before.mode && !before)
        return false;
    if (!(edit->traits & EDIT_IGNORED))
        edit->traits |= traits_of(edit, before, after, project->mask);
    /* Such an edit is always refused, so only its patch needs it, and the secret need never be stored. */
    if (edit->traits & EDIT_ADDS_SECRET) {
        g_autoptr(GBytes) plain = after;
        after =
            g_string_free_to_bytes(mask_ends(project->mask, files_subject(plain), files_subject(plain).size));
        edit->after.digest = digest_of(files_subject(after).bytes, files_subject(after).size);
        edit->path = arena_take(auditor->arena, mask_text(project->mask, edit->path)) ?: edit->path;
    }
    return (!before || blob_store(project, &edit->before.digest, before, error)) &&
           (!after || blob_store(project, &edit->after.digest, after, error));
}

static bool add_edit(const struct auditor *auditor, struct edit edit, struct audit *audit, GError **error) {
    if (!compare(auditor, &edit, error))
        return false;
    if (version_equal(&edit.before, &edit.after))
        return true;
    struct edit *added = &audit->edits.items[audit->edits.count++];
    *added = edit;
    if (!edit.after.mode)
        g_hash_table_insert(auditor->deleted, (void *)worktree_leaf(added->path), added);
    return true;
}

/* If it were dropped, a file that is moved to an ignored place would be in neither. */
static bool was_moved_here(const struct auditor *auditor, const char *path) {
    const struct edit *source = g_hash_table_lookup(auditor->deleted, worktree_leaf(path));
    struct version now;
    return source && source->before.mode &&
           !worktree_stat(auditor->workspace->project->tree, path, &(struct stat){0}) &&
           worktree_read(workspace_root(auditor->workspace), path, &now, NULL, NULL) &&
           g_str_equal(now.digest.hex, source->before.digest.hex);
}

static const struct checkout *checkout_of(const struct auditor *auditor, const char *path) {
    const GArray *checkouts = auditor->submodules.checkouts;
    for (guint i = 0; i < checkouts->len; i++)
        if (g_str_has_prefix(path, g_array_index(checkouts, struct checkout, i).prefix))
            return &g_array_index(checkouts, struct checkout, i);
    return NULL;
}

static bool is_only_checkout(const struct workspace *workspace, const struct checkout *checkout,
                             const char *path) {
    return checkout->dirty ? !g_hash_table_contains(checkout->dirty, path + strlen(checkout->prefix))
                           : !worktree_stat(workspace_root(workspace), path, &(struct stat){0});
}

static bool is_set_aside(const struct workspace *workspace, const struct audit *audit, const char *path) {
    return globs_match(workspace->hidden_globs, path) ||
           (g_hash_table_contains(workspace->hidden, path) && !globs_name(audit->outputs, path) &&
            !globs_name(audit->writes, path));
}

/* Sorts the paths into edits, and those in `left_out`. */
static bool find_edits(const struct auditor *auditor, struct audit *audit, GPtrArray *left_out,
                       GError **error) {
    for (guint i = 0; i < auditor->paths->len; i++) {
        struct edit edit = {.path = auditor->paths->pdata[i]};
        const struct checkout *checkout = checkout_of(auditor, edit.path);
        if (is_set_aside(auditor->workspace, audit, edit.path)) {
            if (worktree_stat(workspace_root(auditor->workspace), edit.path, &(struct stat){0}))
                g_ptr_array_add(audit->dropped, (void *)edit.path);
            continue;
        }
        if ((checkout && is_only_checkout(auditor->workspace, checkout, edit.path)) ||
            sparse_audit_explains(auditor->workspace, edit.path))
            continue;
        if (!sparse_audit_add_base(auditor->workspace, edit.path, error))
            return false;
        if (g_hash_table_contains(auditor->ignored, edit.path) && !globs_match(audit->outputs, edit.path) &&
            !classify_ignored(auditor, &edit, error))
            return false;
        if (checkout && !checkout->user_has_files)
            g_ptr_array_add(audit->dropped, (void *)edit.path);
        else if (edit.traits & EDIT_IGNORED && !audit->keep_ignored)
            g_ptr_array_add(left_out, (void *)edit.path);
        else if (!add_edit(auditor, edit, audit, error))
            return false;
    }
    return true;
}

static bool was_written_by_job(const struct workspace *workspace, const char *path) {
    struct stat status;
    if (!g_hash_table_contains(workspace->base, path) && !g_hash_table_contains(workspace->settled, path))
        return true;
    return worktree_stat(workspace_root(workspace), path, &status) &&
           file_touched_since(&status, workspace->ready_at);
}

static bool drop_or_keep(const struct auditor *auditor, const GPtrArray *left_out, struct audit *audit,
                         GError **error) {
    for (guint i = 0; i < left_out->len; i++) {
        const char *path = left_out->pdata[i];
        if (!was_written_by_job(auditor->workspace, path))
            continue;
        if (!was_moved_here(auditor, path))
            g_ptr_array_add(audit->dropped, (void *)path);
        else if (!add_edit(auditor, (struct edit){.path = path, .traits = EDIT_FORCED}, audit, error))
            return false;
    }
    g_ptr_array_sort(audit->dropped, text_compare);
    return dropped_save(auditor->workspace->project, workspace_root(auditor->workspace), audit->dropped,
                        audit->dropped_folder, &audit->saved_dropped, error);
}

/* Leaves out what only the user or git changed, and an ignored file that the user changed too: a by-product
 * is worth no conflict. */
static bool rebase(struct workspace *workspace, struct audit *audit, GError **error) {
    struct edits *edits = &audit->edits;
    g_autoptr(GPtrArray) from_tree = g_ptr_array_new();
    for (struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        if (g_hash_table_contains(workspace->base, edit->path) || edit->traits & EDIT_ADDS_SECRET)
            continue;
        if (g_hash_table_contains(workspace->weakened, edit->path)) {
            edit->traits |= EDIT_STALE;
            audit->weakened = edit->traits & EDIT_IGNORED ? audit->weakened : edit->path;
        } else {
            g_ptr_array_add(from_tree, edit);
        }
    }
    if (!snapshot_rebase(workspace->snapshot, from_tree, error))
        return false;
    size_t count = 0;
    for (const struct edit *edit = edits->items; edit < edits->items + edits->count; edit++)
        if (!version_equal(&edit->before, &edit->after) &&
            !(edit->traits & EDIT_IGNORED && edit->traits & (EDIT_STALE | EDIT_OUTDATED)) &&
            !remade_explains_content(workspace, edit))
            edits->items[count++] = *edit;
    edits->count = count;
    return true;
}

bool workspace_audit(struct workspace *workspace, struct audit *audit, GError **error) {
    struct auditor auditor = {.workspace = workspace, .arena = audit->arena};
    auditor.deleted = own_table(&auditor, g_hash_table_new(g_str_hash, g_str_equal));
    audit->dropped = arena_adopt(audit->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    if (!sparse_audit_begin(workspace, error) || !find_paths(&auditor, error) ||
        !find_ignored(&auditor, error) ||
        !submodules_audit(workspace, audit->arena, &auditor.submodules, error))
        return false;
    const GArray *pointers = auditor.submodules.pointers;
    struct edits *edits = &audit->edits;
    edits->items = ARENA_NEW(audit->arena, struct edit, auditor.paths->len + pointers->len);
    g_autoptr(GPtrArray) left_out = g_ptr_array_new();
    if (!find_edits(&auditor, audit, left_out, error) || !drop_or_keep(&auditor, left_out, audit, error) ||
        (workspace->snapshot &&
         !(rebase(workspace, audit, error) && uncommitted_judge(workspace, audit, error))))
        return false;
    for (guint i = 0; i < pointers->len; i++)
        edits->items[edits->count++] = g_array_index(pointers, struct edit, i);
    edits_sort(*edits);
    return true;
}

static bool has_appeared(const struct workspace *workspace, const char *path) {
    return !g_hash_table_contains(workspace->settled, path) &&
           !g_hash_table_contains(workspace->base, path) &&
           !worktree_stat(workspace->project->tree, path, &(struct stat){0});
}

bool workspace_settle(struct workspace *workspace, bool for_good, GError **error) {
    struct auditor auditor = {.workspace = workspace, .arena = workspace->arena};
    if (!find_paths(&auditor, error))
        return false;
    for (guint i = 0; i < auditor.paths->len; i++) {
        struct version *version = ARENA_NEW(workspace->arena, struct version, 1);
        if (g_hash_table_contains(workspace->carried, auditor.paths->pdata[i]))
            continue;
        if (for_good && has_appeared(workspace, auditor.paths->pdata[i]))
            g_hash_table_add(workspace->hidden, auditor.paths->pdata[i]);
        if (!worktree_read(workspace_root(workspace), auditor.paths->pdata[i], version, NULL, error))
            return false;
        g_hash_table_insert(workspace->settled, auditor.paths->pdata[i], version);
    }
    workspace->ready_at = g_get_real_time() * 1000;
    return true;
}
