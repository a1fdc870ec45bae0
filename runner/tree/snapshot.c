#include "runner/tree/snapshot.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/ignore.h"
#include "runner/tree/worktree.h"

#include <errno.h>
#include <string.h>

/* Past these, a file that git does not hold is known only by its stamp. */
enum { MAX_FILES_HELD = 20 * 1000, MAX_BYTES_HELD = 64 << 20, LARGEST_FILE_HELD = 16 << 20 };

struct snapshot {
    const struct project *project;
    struct arena *arena;
    struct snapshot_scope scope;
    const char *scratch;
    gint64 taken_at; /* in nanoseconds */
    struct snapshot_part *parts;
    GHashTable *unreadable; /* the prefix of an inner repository → why git cannot read it */
    GHashTable *files;      /* path → struct held_file */
    gint64 files_held, bytes_held;
};

struct held_file {
    unsigned mode; /* 0 if there was none */
    struct stamp stamp;
    GBytes *content; /* or NULL */
};

static void hold_file(struct snapshot *snapshot, const char *path) {
    if (g_hash_table_contains(snapshot->files, path) || worktree_is_private(path))
        return;
    struct held_file *file = ARENA_NEW(snapshot->arena, struct held_file, 1);
    g_hash_table_insert(snapshot->files, (void *)arena_string(snapshot->arena, path), file);
    struct stat status;
    if (!worktree_stat(snapshot->project->tree, path, &status) ||
        !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
        return;
    *file = (struct held_file){status.st_mode & (S_IFMT | 0777), stamp_of(&status), NULL};
    if (status.st_size > MIN(LARGEST_FILE_HELD, MAX_BYTES_HELD - snapshot->bytes_held) ||
        snapshot->files_held == MAX_FILES_HELD ||
        !(!snapshot->scope.writes.items || globs_match(snapshot->scope.writes, path) ||
          globs_match(snapshot->scope.outputs, path)))
        return;
    snapshot->files_held++;
    snapshot->bytes_held += status.st_size;
    file->content = file_index_content(snapshot->project->index, snapshot->project->tree, path, &status);
    if (file->content)
        arena_adopt(snapshot->arena, file->content, (GDestroyNotify)g_bytes_unref);
}

static void hold_output(void *snapshot, const char *path, G_GNUC_UNUSED const struct stat *status) {
    hold_file(snapshot, path);
}

static bool add_part(struct snapshot *snapshot, const char *prefix, bool is_untracked, struct git git,
                     GError **error);

/* Does nothing if the folder is not checked out. One that is damaged matters only to a job that edits it. */
static void add_inner_part(struct snapshot *snapshot, const struct snapshot_part *outer, const char *folder) {
    bool is_untracked = g_str_has_suffix(folder, "/"); /* as git lists it */
    struct arena *arena = snapshot->arena;
    const char *own = arena_take(arena, g_strconcat(outer->prefix, folder, is_untracked ? "" : "/", NULL)),
               *dir = arena_take(arena, g_build_filename(snapshot->project->root, own, NULL));
    g_autofree char *entry = g_build_filename(dir, ".git", NULL);
    const char *git_dir = arena_take(arena, git_file_target(entry) ?: g_strdup(entry));
    g_autoptr(GError) error = NULL;
    if (worktree_stat(snapshot->project->tree, own, &(struct stat){0}) &&
        g_file_test(git_dir, G_FILE_TEST_IS_DIR) &&
        !add_part(snapshot, own, is_untracked || outer->is_untracked,
                  (struct git){.dir = dir, .git_dir = git_dir}, &error))
        g_hash_table_insert(snapshot->unreadable, (void *)own, (void *)arena_string(arena, error->message));
}

static bool add_submodules(struct snapshot *snapshot, const struct snapshot_part *part, GError **error) {
    g_autofree char *list = g_strconcat(part->prefix, ".gitmodules", NULL);
    if (!worktree_stat(snapshot->project->tree, list, &(struct stat){0}))
        return true;
    GHashTable *index = repository_index(part->repository, error);
    if (!index)
        return false;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, index);
    for (void *path, *entry; g_hash_table_iter_next(&entries, &path, &entry);)
        if (((const struct index_entry *)entry)->mode == MODE_GITLINK)
            add_inner_part(snapshot, part, path);
    return true;
}

/* Tracked files come first, since they are the likeliest to be edited and there is room for only so many. */
static void add_dirty(struct snapshot *snapshot, const struct snapshot_part *part, bool tracked) {
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, part->repository->dirty);
    for (void *path, *value; g_hash_table_iter_next(&paths, &path, &value);) {
        const struct dirty_path *dirty = value;
        if (!dirty->in_tree || dirty->tracked != tracked)
            continue;
        g_autofree char *whole = g_strconcat(part->prefix, path, NULL);
        if (!g_str_has_suffix(path, "/"))
            hold_file(snapshot, whole);
        else
            add_inner_part(snapshot, part, path);
    }
}

static bool add_part(struct snapshot *snapshot, const char *prefix, bool is_untracked, struct git git,
                     GError **error) {
    struct repository *repository = repository_open(snapshot->arena, git, error);
    if (!repository)
        return false;
    struct snapshot_part *part = ARENA_NEW(snapshot->arena, struct snapshot_part, 1);
    *part = (struct snapshot_part){prefix, repository, is_untracked, snapshot->parts};
    snapshot->parts = part;
    add_dirty(snapshot, part, true);
    add_dirty(snapshot, part, false);
    return add_submodules(snapshot, part, error);
}

struct snapshot *snapshot_take(const struct project *project, struct snapshot_scope scope,
                               const char *scratch, struct arena *arena, GError **error) {
    struct snapshot *snapshot = ARENA_NEW(arena, struct snapshot, 1);
    *snapshot = (struct snapshot){.project = project,
                                  .arena = arena,
                                  .scope = scope,
                                  .scratch = arena_string(arena, scratch),
                                  .taken_at = g_get_real_time() * 1000,
                                  .unreadable = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal),
                                                            (GDestroyNotify)g_hash_table_unref),
                                  .files = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal),
                                                       (GDestroyNotify)g_hash_table_unref)};
    struct git git;
    if (!ignore_git_of(project, scratch, arena, &git, error) || !add_part(snapshot, "", false, git, error))
        return NULL;
    globs_walk(
        &(struct glob_walk){
            .root = project->tree, .files_below = true, .visit = hold_output, .data = snapshot},
        scope.outputs);
    return snapshot;
}

const struct snapshot_part *snapshot_parts(const struct snapshot *snapshot) {
    return snapshot->parts;
}

const struct snapshot_part *snapshot_part_of(const struct snapshot *snapshot, const char *path) {
    const struct snapshot_part *part = snapshot->parts;
    while (!g_str_has_prefix(path, part->prefix))
        part = part->next;
    return part;
}

static bool rebase_held(const struct snapshot *snapshot, struct edit *edit, const struct held_file *file,
                        GError **error) {
    struct stat status;
    if (file->mode && !file->content) {
        bool same = worktree_stat(snapshot->project->tree, edit->path, &status) &&
                    stamp_matches(file->stamp, &status);
        edit->traits |= same ? 0 : EDIT_STALE;
        return true;
    }
    struct subject text = files_subject(file->content);
    struct version base = {file->mode, digest_of(text.bytes, text.size)};
    if (version_equal(&base, &edit->before))
        return true;
    edit->traits |= EDIT_OUTDATED;
    edit->before = base;
    return !base.mode || blob_store(snapshot->project, &base.digest, file->content, error);
}

/* For a file that git finds no fault with. That says nothing of an ignored one, nor of permissions to read
 * and write, so there only its times can tell. */
static bool rebase_unlisted(const struct snapshot *snapshot, struct repository *repository, const char *path,
                            struct edit *edit, GError **error) {
    if (!edit->before.mode || !path_touched_since(snapshot->project->tree, edit->path, snapshot->taken_at))
        return true;
    GHashTable *index = repository_index(repository, error);
    const struct index_entry *entry = index ? g_hash_table_lookup(index, path) : NULL;
    bool permissions_differ = S_ISREG(edit->before.mode) && S_ISREG(edit->after.mode) &&
                              (edit->before.mode ^ edit->after.mode) & 0666;
    edit->traits |= !entry || entry->unwatched || permissions_differ ? EDIT_STALE : 0;
    return index;
}

/* For files that were as the index has them, or absent, and no longer are. */
static bool restore_from_index(const struct snapshot *snapshot, const struct snapshot_part *part,
                               const GPtrArray *edits, GError **error) {
    GHashTable *index = repository_index(part->repository, error);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (guint i = 0; index && i < edits->len; i++) {
        const char *path = ((const struct edit *)edits->pdata[i])->path + strlen(part->prefix);
        if (g_hash_table_contains(index, path))
            g_ptr_array_add(paths, (void *)path);
    }
    g_autofree char *folder = g_build_filename(snapshot->scratch, "base", NULL);
    if (!index || !files_remove(folder, error) ||
        (paths->len && !repository_check_out(part->repository, paths, folder, error)))
        return false;
    g_mkdir_with_parents(folder, 0700);
    g_auto(Descriptor) root = files_open_folder(AT_FDCWD, folder);
    for (guint i = 0; i < edits->len; i++) {
        struct edit *edit = edits->pdata[i];
        g_autoptr(GBytes) content = NULL;
        edit->traits |= EDIT_OUTDATED;
        if (!worktree_read(root, edit->path + strlen(part->prefix), &edit->before, &content, error) ||
            (content && !blob_store(snapshot->project, &edit->before.digest, content, error)))
            return false;
        /* git keeps no other permission. */
        if (content && edit->after.mode && !((edit->before.mode ^ edit->after.mode) & (S_IFMT | S_IXUSR)))
            edit->before.mode = edit->after.mode;
    }
    return true;
}

static bool rebase_part(const struct snapshot *snapshot, const struct snapshot_part *part,
                        const GPtrArray *edits, GError **error) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (guint i = 0; i < edits->len; i++)
        g_ptr_array_add(paths, (void *)(((const struct edit *)edits->pdata[i])->path + strlen(part->prefix)));
    GHashTable *now = repository_status(part->repository, paths, error);
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (guint i = 0; now && i < edits->len; i++) {
        const struct dirty_path *dirty = g_hash_table_lookup(now, paths->pdata[i]);
        if (dirty && dirty->in_tree)
            g_ptr_array_add(changed, edits->pdata[i]);
        else if (!rebase_unlisted(snapshot, part->repository, paths->pdata[i], edits->pdata[i], error))
            return false;
    }
    return now && (!changed->len || restore_from_index(snapshot, part, changed, error));
}

static gboolean holds_path(void *prefix, G_GNUC_UNUSED void *why, void *path) {
    return g_str_has_prefix(path, prefix);
}

bool snapshot_rebase(struct snapshot *snapshot, const GPtrArray *edits, GError **error) {
    g_autoptr(GHashTable) unheld = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < edits->len; i++) {
        struct edit *edit = edits->pdata[i];
        const char *why = g_hash_table_find(snapshot->unreadable, holds_path, (void *)edit->path);
        if (why)
            return fail(error, "%s", why);
        const struct held_file *file = g_hash_table_lookup(snapshot->files, edit->path);
        if (file && !rebase_held(snapshot, edit, file, error))
            return false;
        void *part = (void *)snapshot_part_of(snapshot, edit->path);
        if (!file && !g_hash_table_contains(unheld, part))
            g_hash_table_insert(unheld, part, g_ptr_array_new());
        if (!file)
            g_ptr_array_add(g_hash_table_lookup(unheld, part), edit);
    }
    for (const struct snapshot_part *part = snapshot->parts; part; part = part->next)
        if (g_hash_table_contains(unheld, part) &&
            !rebase_part(snapshot, part, g_hash_table_lookup(unheld, part), error))
            return false;
    return true;
}
