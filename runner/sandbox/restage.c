#include "runner/sandbox/restage.h"

#include "runner/store/files.h"
#include "runner/store/unpack.h"
#include "runner/tree/blobs.h"
#include "runner/tree/git.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"
#include "verify/conflict.h"

#include <string.h>
#include <unistd.h>

bool restaged_open(struct restaged *restaged, const char *archive, GError **error) {
    g_autofree char *made = g_dir_make_tmp("fleetrun-replay.XXXXXX", error);
    if (!made)
        return false;
    restaged->temporary = path_resolve(made, NULL);
    g_autofree char *store = g_build_filename(restaged->temporary, "archive", NULL);
    restaged->source = unpack_run(archive, store, error);
    restaged->recorded =
        restaged->source ? recorder_open(restaged->source->journal, JOURNAL_APPEND, error) : NULL;
    if (!restaged->recorded)
        return false;
    const char *plan = json_text(restaged->recorded->state->request, "plan") ?: "";
    restaged->root = g_build_filename(restaged->temporary, "project", NULL);
    const char *home = json_text(restaged->recorded->state->request, "home") ?: "";
    restaged->home = g_build_filename(restaged->root, path_stays_inside(home) ? home : NULL, NULL);
    restaged->plan_path = g_build_filename(restaged->home, path_stays_inside(plan) ? plan : "(piped)", NULL);
    return true;
}

void restaged_clear(struct restaged *restaged) {
    g_clear_pointer(&restaged->recorded, recorder_free);
    g_clear_pointer(&restaged->source, run_folder_free);
    if (restaged->temporary)
        files_remove(restaged->temporary, NULL);
    g_free(restaged->temporary);
    g_free(restaged->root);
    g_free(restaged->home);
    g_free(restaged->plan_path);
}

static bool copy_base(const struct restaged *restaged, const char *base, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(base, 0, error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "cp", "-a", "--reflink=auto", "-t", restaged->root, "--", NULL);
    int entries = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = path_resolve_folder(name, base);
        if (g_str_equal(name, STORE_FOLDER) || g_str_equal(path, restaged->temporary) ||
            path_within(path, restaged->temporary))
            continue;
        g_strv_builder_add(builder, name);
        entries++;
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    int status = 0;
    return folder && (!entries || (g_spawn_sync(base, words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                                                NULL, &status, error) &&
                                   (!status || fail(error, "cannot copy the project in %s", base))));
}

struct start {
    const char *blobs;
    GHashTable *seen;
    GArray *files;
};

/* A version that the archive lacks counts as no file, as it does when the edit is put back. */
static void add_start(struct start *start, const char *path, struct version version) {
    struct edit file = {.path = path,
                        .after = blob_is_at_hand(start->blobs, &version) ? version : (struct version){0}};
    if (g_hash_table_add(start->seen, (void *)path) && !worktree_is_private(path))
        g_array_append_val(start->files, file);
}

/* NULL for work that a resume has done again. */
static const struct attempt_state *find_replayed(const struct run_state *state, const struct change *change) {
    const struct node_state *node = state_node(state, change->node);
    const struct attempt_state *attempt = node ? node->attempt : NULL;
    while (attempt && attempt->change != change)
        attempt = attempt->previous;
    return attempt;
}

/* A change that was made again after a conflict may have been made on a file that the user then replaced. */
static void add_bases(struct start *start, const struct run_state *state, bool of_conflicted) {
    for (guint i = 0; i < state->changes->len; i++) {
        const struct change *change = state->changes->pdata[i];
        const struct attempt_state *attempt = find_replayed(state, change);
        for (size_t j = 0;
             attempt && (conflict_of(attempt) != NULL) == of_conflicted && j < change->edits.count; j++)
            if (!(change->edits.items[j].traits & EDIT_IGNORED) ||
                blob_is_at_hand(start->blobs, &change->edits.items[j].after))
                add_start(start, change->edits.items[j].path, change->edits.items[j].before);
    }
}

/* The first word on a path stands. The first edit that is replayed knows best what the file was. */
static bool put_start(const struct restaged *restaged, GError **error) {
    const struct run_state *state = restaged->recorded->state;
    g_autofree char *blobs = g_build_filename(restaged->source->path, STORE_BLOBS, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) files = g_array_sized_new(false, false, sizeof(struct edit), 1);
    g_auto(Descriptor) root = files_open_folder(AT_FDCWD, restaged->root);
    struct start start = {blobs, seen, files};
    add_bases(&start, state, false);
    add_bases(&start, state, true);
    for (guint i = state->changes->len; i-- > 0;) {
        const struct change *change = state->changes->pdata[i];
        for (size_t j = 0; j < change->edits.count && change->status == CHANGE_LANDED; j++)
            if (blob_is_at_hand(blobs, &change->edits.items[j].after))
                add_start(&start, change->edits.items[j].path, change->edits.items[j].after);
    }
    /* A new plan is asked with the project's tests as they are now. */
    for (guint i = state->kept->len; i-- > 0;) {
        const struct edit *kept = &g_array_index(state->kept, struct edit, i);
        if (kept->after.mode && blob_is_at_hand(blobs, &kept->after) &&
            !(restaged->new_plan && worktree_stat(root, kept->path, &(struct stat){0})))
            add_start(&start, kept->path, kept->after);
    }
    return worktree_apply(root, (struct edits){(struct edit *)files->data, files->len}, blobs, error);
}

static bool put_hidden(const struct restaged *restaged, GError **error) {
    const GArray *kept = restaged->recorded->state->kept;
    g_autofree char *blobs = g_build_filename(restaged->source->path, STORE_BLOBS, NULL);
    g_auto(Descriptor) root = files_open_folder(AT_FDCWD, restaged->temporary);
    for (guint i = 0; i < kept->len; i++) {
        struct edit *file = &g_array_index(kept, struct edit, i);
        if (g_str_has_prefix(file->path, STORE_HIDDEN) &&
            !worktree_apply(root, (struct edits){file, 1}, blobs, error))
            return false;
    }
    return true;
}

bool restaged_fill(struct restaged *restaged, const char *base, GError **error) {
    g_autofree char *git = g_build_filename(restaged->root, ".git", NULL);
    /* Git's folder is what makes a plan in a subfolder belong to the whole project. */
    return files_make_parent(restaged->plan_path, error) && (!base || copy_base(restaged, base, error)) &&
           (access(git, F_OK) == 0 || git_make_empty(git, error)) && put_start(restaged, error) &&
           put_hidden(restaged, error);
}

/* The file that lies from the new plan as `path` does from the old one. */
static char *by_new_plan(const struct restaged *restaged, const char *path) {
    g_autofree char *old = g_path_get_dirname(restaged->plan_path),
                    *new = g_path_get_dirname(restaged->new_plan);
    while (!path_within(old, path) && strlen(old) > 1) {
        g_autofree char *old_child = old, *new_child = new;
        old = g_path_get_dirname(old_child);
        new = g_path_get_dirname(new_child);
    }
    return path_within(old, path) && strlen(old) > 1 ? g_build_filename(new, path_within(old, path), NULL)
                                                     : g_strdup(path);
}

char *restaged_locate(void *data, const char *path, guint index) {
    const struct restaged *restaged = data;
    if (restaged->new_plan && !index)
        return g_strdup(restaged->new_plan);
    if (g_strcmp0(path, restaged->new_fleet) == 0)
        return g_strdup(path);
    g_autofree char *newer = restaged->new_plan ? by_new_plan(restaged, path) : NULL;
    if (newer && access(newer, F_OK) == 0)
        return g_steal_pointer(&newer);
    const char *plan = json_text(restaged->recorded->state->request, "plan") ?: "";
    g_autofree char *archived =
        store_source(restaged->source, restaged->home, index || *plan != '/' ? path : plan, index);
    if (access(archived, F_OK) != 0 && access(path, F_OK) == 0 && path_within(restaged->root, path))
        return g_strdup(path);
    return newer && access(archived, F_OK) != 0 ? g_steal_pointer(&newer) : g_steal_pointer(&archived);
}

bool restaged_take_scripts(const struct restaged *restaged, const struct plan *plan, GError **error) {
    g_autofree char **guards = (char **)g_hash_table_get_keys_as_array(plan->guards, NULL);
    g_auto(Descriptor) root = files_open_folder(AT_FDCWD, plan->project);
    for (char **path = guards; restaged->new_plan && *path; path++) {
        g_autofree char *here = g_build_filename(plan->project, *path, NULL),
                        *there = by_new_plan(restaged, here);
        g_autoptr(GBytes) content = files_read(there);
        struct edit script = {.path = *path,
                              .after.mode = S_IFREG | (access(there, X_OK) == 0 ? 0755 : 0644)};
        if (content && !worktree_put(root, &script, content, error))
            return false;
    }
    return true;
}
