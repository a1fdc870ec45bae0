#include "runner/sandbox/mirror.h"

#include "runner/sandbox/editable.h"
#include "runner/sandbox/parallel_walk.h"
#include "runner/sandbox/products.h"
#include "runner/sandbox/relocation.h"
#include "runner/store/files.h"
#include "runner/store/store.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MANIFEST_FORMAT "manifest 2"

struct mirror {
    struct workspace *workspace;
    const char *heading; /* of the manifest: its format, and what the copy was relocated for */
    struct parallel_walk walk;
    GHashTable *entries; /* gains nothing while the walk works, so it is read with no lock */
    GError *error;       /* atomic */

    GMutex lock; /* guards the rest, and the workspace */
    GHashTable *added;
    struct stamp newest; /* of the last file written */
    bool differs;        /* from the stored manifest */
};

/* A task for the walk, which owns all but the mirror. */
struct folder {
    struct mirror *mirror;
    GString *path; /* of the original; while an entry is at hand, of that */
    DIR *from;
    int to;
};

static struct mirrored *add_entry(struct mirror *mirror, GHashTable *entries, const char *path) {
    struct mirrored *entry = arena_alloc(mirror->workspace->arena, sizeof *entry + strlen(path) + 1);
    memcpy(entry->path, path, strlen(path) + 1);
    g_hash_table_insert(entries, entry->path, entry);
    return entry;
}

static void load_manifest(struct mirror *mirror, const char *path) {
    g_autofree char *bytes = NULL;
    gsize size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    if (!bytes || !g_str_equal(bytes, mirror->heading))
        return;
    for (size_t at = strlen(bytes) + 1 + sizeof(struct stamps); at < size;
         at += strlen(bytes + at) + 1 + sizeof(struct stamps))
        memcpy(&add_entry(mirror, mirror->entries, bytes + at)->stamps, bytes + at - sizeof(struct stamps),
               sizeof(struct stamps));
}

static gboolean is_gone(G_GNUC_UNUSED void *path, void *entry, G_GNUC_UNUSED void *unused) {
    return !((struct mirrored *)entry)->in_tree;
}

static void append_entry(G_GNUC_UNUSED void *path, void *data, void *bytes) {
    const struct mirrored *entry = data;
    g_string_append_len(bytes, (const char *)&entry->stamps, sizeof entry->stamps);
    g_string_append_len(bytes, entry->path, (gssize)strlen(entry->path) + 1);
}

/* A torn manifest is harmless: what it lacks is copied again. */
static bool save_manifest(struct mirror *mirror, const char *path, GError **error) {
    if (!g_hash_table_foreach_remove(mirror->entries, is_gone, NULL) && !mirror->differs)
        return true;
    g_autoptr(GString) bytes = g_string_append_c(g_string_new(mirror->heading), '\0');
    g_hash_table_foreach(mirror->entries, append_entry, bytes);
    return files_write(path, bytes->str, bytes->len, error);
}

static bool copy_content(int from, int to, const char *name, const struct stat *original) {
    if (S_ISLNK(original->st_mode)) {
        char target[PATH_MAX] = "";
        return readlinkat(from, name, target, sizeof target - 1) >= 0 && symlinkat(target, to, name) == 0;
    }
    g_auto(Descriptor) source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    g_auto(Descriptor) target =
        source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (target < 0)
        return false;
    /* This shares blocks where the file system can; across two of them it declines, and the rest is sent. */
    (void)!copy_file_range(source, NULL, target, NULL, (size_t)original->st_size, 0);
    return files_send(source, target) && fchmod(target, original->st_mode & 0777) == 0 &&
           futimens(target, (struct timespec[]){original->st_atim, original->st_mtim}) == 0;
}

static bool write_text(int parent, const char *name, const char *start, const char *rest) {
    g_auto(Descriptor) file = openat(parent, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return file >= 0 && dprintf(file, "%s%s\n", start, rest) >= 0;
}

/* A `.git` file must lead to the workspace's own git data, or a commit in the workspace would move the user's
 * branch.
 */
static bool copy_file(const struct folder *folder, int from, int to, const char *name,
                      const struct stat *original) {
    g_autofree char *git_dir = g_str_equal(name, ".git") ? git_file_target(folder->path->str) : NULL;
    g_autofree char *pointer =
        git_dir ? g_strconcat("gitdir: ", workspace_shown_prefix(folder->mirror->workspace), NULL) : NULL;
    return git_dir ? write_text(to, name, pointer, git_dir) : copy_content(from, to, name, original);
}

/* With errno as the cause. The first error stands. */
static void note_error(struct mirror *mirror, const char *verb, const char *path) {
    GError *error = NULL;
    fail_errno(&error, "cannot %s %s for the workspace in %s", verb, path, mirror->workspace->slot_path);
    if (!g_atomic_pointer_compare_and_exchange(&mirror->error, NULL, error))
        g_error_free(error);
}

static bool has_failed(struct mirror *mirror) {
    return g_atomic_pointer_get(&mirror->error);
}

static void note_failure(const struct folder *folder) {
    /* What has just gone, or is not ours to read, is simply not in the workspace. */
    if (errno != ENOENT && errno != EACCES)
        note_error(folder->mirror, "copy", folder->path->str);
}

static void note_written(struct mirror *mirror, struct mirrored *entry, const struct stat *made) {
    entry->stamps.copy = stamp_of(made);
    if (file_touched_since(made, mirror->newest.ctime))
        mirror->newest = entry->stamps.copy;
    mirror->differs = true;
}

static void sync_file(const struct folder *folder, int from, int to, const char *name,
                      const struct stat *original) {
    struct mirror *mirror = folder->mirror;
    struct mirrored *entry = g_hash_table_lookup(mirror->entries, folder->path->str);
    struct stat made;
    if (!entry || !stamp_matches(entry->stamps.original, original) ||
        fstatat(to, name, &made, AT_SYMLINK_NOFOLLOW) != 0 || !stamp_matches(entry->stamps.copy, &made)) {
        if (!files_remove_at(to, name) || !copy_file(folder, from, to, name, original) ||
            fstatat(to, name, &made, AT_SYMLINK_NOFOLLOW) != 0) {
            note_failure(folder);
            return;
        }
        bool settled = stamp_is_settled(stamp_of(original), mirror->workspace->made_at);
        const char *path = path_within(mirror->workspace->project->root, folder->path->str);
        enum remedy remedy = mirror->workspace->mentions && path
                                 ? relocation_examine(mirror->workspace, path, to, name)
                                 : REMEDY_NONE;
        g_mutex_lock(&mirror->lock);
        entry = entry ?: add_entry(mirror, mirror->added, folder->path->str);
        entry->stamps =
            (struct stamps){.original = settled ? stamp_of(original) : (struct stamp){0}, .remedy = remedy};
        note_written(mirror, entry, &made);
        g_mutex_unlock(&mirror->lock);
    }
    entry->mode = original->st_mode;
    entry->in_tree = true;
}

static int make_folder(int parent, const char *name, mode_t mode) {
    struct stat made;
    mode = (mode & 0777) | S_IRWXU;
    bool there = fstatat(parent, name, &made, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(made.st_mode);
    if (!there && !(files_remove_at(parent, name) && mkdirat(parent, name, mode) == 0))
        return -1;
    if (!there || (made.st_mode & 0777) != mode)
        fchmodat(parent, name, mode, 0);
    return files_open_folder(parent, name);
}

static bool is_object_store(const struct folder *folder, int parent, const char *name) {
    const char *git = folder->mirror->workspace->project->git_common;
    return g_str_equal(name, "objects") && faccessat(parent, "HEAD", F_OK, 0) == 0 &&
           (strstr(folder->path->str, "/.git/") || (git && g_str_has_prefix(folder->path->str, git)));
}

/* History can dwarf the tree, so the workspace borrows it. */
static void borrow_objects(struct folder *folder, int to, const char *name) {
    g_auto(Descriptor) objects = files_remove_at(to, name) ? make_folder(to, name, 0755) : -1;
    g_autofree char *borrowed = workspace_borrowed_path(folder->mirror->workspace, folder->path->str);
    if (objects < 0 || mkdirat(objects, "info", 0755) != 0 ||
        !write_text(objects, "info/alternates", "", borrowed))
        note_failure(folder);
    g_mutex_lock(&folder->mirror->lock);
    g_ptr_array_add(folder->mirror->workspace->readable, g_strdup(folder->path->str));
    g_mutex_unlock(&folder->mirror->lock);
}

static struct folder *folder_new(struct mirror *mirror, const char *path, DIR *from, int to) {
    return g_memdup2(&(struct folder){mirror, g_string_new(path), from, to}, sizeof(struct folder));
}

static bool sync_entry(struct folder *folder, int from, int to, const char *name) {
    struct stat original;
    if (g_str_equal(name, STORE_FOLDER) || g_str_has_prefix(name, WORKTREE_SPARE))
        return false;
    if (fstatat(from, name, &original, AT_SYMLINK_NOFOLLOW) != 0) {
        note_failure(folder);
        return false;
    }
    if (S_ISREG(original.st_mode) || S_ISLNK(original.st_mode)) {
        sync_file(folder, from, to, name, &original);
    } else if (S_ISDIR(original.st_mode) && is_object_store(folder, from, name)) {
        borrow_objects(folder, to, name);
    } else {
        g_autoptr(DIR) below = files_list(from, name);
        if (!below && errno != ENOTDIR)
            note_failure(folder);
        if (!below)
            return false;
        int made = make_folder(to, name, original.st_mode);
        if (made < 0)
            note_failure(folder);
        else
            parallel_walk_do(&folder->mirror->walk,
                             folder_new(folder->mirror, folder->path->str, g_steal_pointer(&below), made));
    }
    return true;
}

static void sync_folder(void *data) {
    g_autofree struct folder *folder = data;
    g_autoptr(GString) path = folder->path;
    g_autoptr(DIR) from = folder->from;
    g_autoptr(DIR) present = fdopendir(folder->to);
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t size = path->len;
    for (const struct dirent *entry; !has_failed(folder->mirror) && (entry = files_next(from));
         g_string_truncate(path, size)) {
        g_string_append(g_string_append_c(path, '/'), entry->d_name);
        if (sync_entry(folder, dirfd(from), folder->to, entry->d_name))
            g_hash_table_add(wanted, g_strdup(entry->d_name));
    }
    if (errno && !has_failed(folder->mirror))
        note_failure(folder);
    for (const struct dirent *entry; present && !has_failed(folder->mirror) && (entry = files_next(present));)
        if (!g_hash_table_contains(wanted, entry->d_name) && !files_remove_at(folder->to, entry->d_name))
            note_error(folder->mirror, "remove", entry->d_name);
}

static void adopt_entry(void *path, void *entry, void *entries) {
    g_hash_table_insert(entries, path, entry);
}

static void sync_part(struct mirror *mirror, int part) {
    struct workspace *workspace = mirror->workspace;
    const char *original = workspace->sandbox->parts[part];
    g_autofree char *path = g_strconcat(workspace->prefix, original, NULL);
    g_autoptr(DIR) from = files_list(AT_FDCWD, original);
    workspace->parts[part] = from && files_make_parent(path, NULL) ? make_folder(AT_FDCWD, path, 0755) : -1;
    int to = workspace->parts[part] < 0 ? -1 : files_open_folder(workspace->parts[part], ".");
    if (to < 0) {
        note_error(mirror, "copy", original);
        return;
    }
    g_autoptr(GHashTable) added = mirror->added = g_hash_table_new(g_str_hash, g_str_equal);
    mirror->walk = (struct parallel_walk){.work = sync_folder};
    sync_folder(folder_new(mirror, original, g_steal_pointer(&from), to));
    parallel_walk_finish(&mirror->walk);
    g_hash_table_foreach(added, adopt_entry, mirror->entries);
}

static bool copy_again(const struct workspace *workspace, const char *path) {
    g_auto(Descriptor) from = worktree_open_parent(workspace->project->tree, path, false);
    g_auto(Descriptor) to = worktree_open_parent(workspace_root(workspace), path, false);
    const char *name = worktree_leaf(path);
    struct stat original;
    return fstatat(from, name, &original, AT_SYMLINK_NOFOLLOW) == 0 && files_remove_at(to, name) &&
           copy_content(from, to, name, &original);
}

/* The manifest takes the new stamp, so that the audit finds the file untouched. */
static void set_remedied(struct mirror *mirror, struct mirrored *entry, const char *path, bool wanted) {
    const struct workspace *workspace = mirror->workspace;
    struct stat made;
    if (entry->stamps.is_remedied == wanted)
        return;
    if (!(wanted ? relocation_apply(workspace, path, entry->stamps.remedy) : copy_again(workspace, path)))
        note_error(mirror, "adapt", entry->path);
    entry->stamps.is_remedied = wanted;
    entry->in_tree = worktree_stat(workspace_root(workspace), path, &made);
    if (entry->in_tree)
        note_written(mirror, entry, &made);
}

/* git is asked each time, since a file can become tracked, or cease to be, without changing. */
static void relocate_products(struct mirror *mirror) {
    const struct project *project = mirror->workspace->project;
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, mirror->entries);
    for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
        struct mirrored *entry = value;
        if (entry->in_tree && entry->stamps.remedy) {
            g_ptr_array_add(entries, entry);
            g_ptr_array_add(paths, (void *)path_within(project->root, entry->path));
        }
    }
    g_autoptr(GHashTable) products = paths->len ? products_find(project, paths, &mirror->error) : NULL;
    for (guint i = 0; !mirror->error && i < paths->len; i++)
        set_remedied(mirror, entries->pdata[i], paths->pdata[i],
                     g_hash_table_contains(products, paths->pdata[i]));
}

GHashTable *mirror_sync(struct workspace *workspace, GError **error) {
    struct mirror mirror = {.workspace = workspace,
                            .entries =
                                arena_adopt(workspace->arena, g_hash_table_new(g_str_hash, g_str_equal),
                                            (GDestroyNotify)g_hash_table_unref)};
    /* Each part keeps its whole path below the prefix, so relative links between them still hold. */
    workspace->prefix = arena_take(workspace->arena, g_build_filename(workspace->slot_path, "fs", NULL));
    g_autofree char *manifest = g_build_filename(workspace->slot_path, SLOT_MANIFEST, NULL);
    if (workspace->sandbox->no_namespace)
        workspace->mentions = mentions_new(workspace->arena, workspace->sandbox, workspace->prefix);
    mirror.heading =
        arena_take(workspace->arena,
                   g_strconcat(MANIFEST_FORMAT, workspace->mentions ? workspace->mentions->key : "", NULL));
    load_manifest(&mirror, manifest);
    for (int i = workspace->sandbox->n_parts; i-- > 0 && !mirror.error;)
        sync_part(&mirror, i);
    if (workspace->mentions && !mirror.error && editable_prepare(workspace, &mirror.error))
        relocate_products(&mirror);
    if (mirror.error) {
        g_propagate_error(error, mirror.error);
        return NULL;
    }
    stamp_outwait(mirror.newest);
    return save_manifest(&mirror, manifest, error) ? mirror.entries : NULL;
}
