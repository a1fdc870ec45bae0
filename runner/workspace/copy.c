/* A view as a copy. It is kept for the next view, with a manifest of what each file was on both sides, so
 * that only what differs is copied again. Files are told apart by inode and ctime, which no one can set. */
#include "runner/workspace/backend.h"

#include "runner/store/files.h"
#include "runner/store/store.h"
#include "spec/text/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A file changed this recently could change again without its ctime moving. */
#define CLOCK_TICK_NANOSECONDS ((gint64)20 * 1000 * 1000)

struct stamp {
    guint64 inode;
    gint64 ctime;
};

struct record {
    struct stamp original, copy;
};

struct entry {
    struct record record;
    mode_t mode;           /* of the original, at the latest sync */
    bool lost_permissions; /* in the original, as the latest audit found */
    bool in_tree, in_view; /* as the latest sync and the latest audit found */
    char path[];           /* absolute, in the original */
};

struct copy {
    struct view *view;
    GHashTable *entries;
    GString *path;
    gint64 newest; /* ctime of the last file written */
    bool differs;  /* from the stored manifest */
    GError *error;
};

static struct stamp stamp_of(const struct stat *status) {
    return (struct stamp){status->st_ino,
                          status->st_ctim.tv_sec * 1000 * 1000 * 1000 + status->st_ctim.tv_nsec};
}

static bool is_stamped(const struct stat *status, struct stamp stamp) {
    return stamp_of(status).inode == stamp.inode && stamp_of(status).ctime == stamp.ctime;
}

static struct entry *add_entry(struct copy *copy, const char *path) {
    struct entry *entry = arena_alloc(copy->view->arena, sizeof *entry + strlen(path) + 1);
    memcpy(entry->path, path, strlen(path) + 1);
    g_hash_table_insert(copy->entries, entry->path, entry);
    return entry;
}

static void load_manifest(struct copy *copy, const char *path) {
    g_autofree char *bytes = NULL;
    gsize size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    for (size_t at = sizeof(struct record); at < size; at += strlen(bytes + at) + 1 + sizeof(struct record))
        memcpy(&add_entry(copy, bytes + at)->record, bytes + at - sizeof(struct record),
               sizeof(struct record));
}

static gboolean is_gone(G_GNUC_UNUSED void *path, void *entry, G_GNUC_UNUSED void *unused) {
    return !((struct entry *)entry)->in_tree;
}

static void append_entry(G_GNUC_UNUSED void *path, void *data, void *bytes) {
    const struct entry *entry = data;
    g_string_append_len(bytes, (const char *)&entry->record, sizeof entry->record);
    g_string_append_len(bytes, entry->path, (gssize)strlen(entry->path) + 1);
}

/* A torn manifest is harmless: what it lacks is copied again. */
static bool save_manifest(struct copy *copy, const char *path, GError **error) {
    if (!g_hash_table_foreach_remove(copy->entries, is_gone, NULL) && !copy->differs)
        return true;
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_hash_table_foreach(copy->entries, append_entry, bytes);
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

static bool write_text(int folder, const char *name, const char *start, const char *rest) {
    g_auto(Descriptor) file = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return file >= 0 && dprintf(file, "%s%s\n", start, rest) >= 0;
}

/* A `.git` file must lead to the view's own git data, or a commit in the view would move the user's branch.
 */
static bool copy_file(const struct copy *copy, int from, int to, const char *name,
                      const struct stat *original) {
    g_autofree char *git_dir = g_str_equal(name, ".git") ? git_file_target(copy->path->str) : NULL;
    g_autofree char *pointer = git_dir ? g_strconcat("gitdir: ", copy->view->prefix, NULL) : NULL;
    return git_dir ? write_text(to, name, pointer, git_dir) : copy_content(from, to, name, original);
}

static void note_failure(struct copy *copy) {
    /* What has just gone, or is not ours to read, is simply not in the view. */
    if (errno != ENOENT && errno != EACCES && !copy->error)
        fail_errno(&copy->error, "cannot copy %s into %s", copy->path->str, copy->view->slot_path);
}

static void sync_file(struct copy *copy, int from, int to, const char *name, const struct stat *original) {
    struct entry *entry =
        g_hash_table_lookup(copy->entries, copy->path->str) ?: add_entry(copy, copy->path->str);
    struct stat made;
    entry->mode = original->st_mode;
    entry->in_tree = is_stamped(original, entry->record.original) &&
                     fstatat(to, name, &made, AT_SYMLINK_NOFOLLOW) == 0 &&
                     is_stamped(&made, entry->record.copy);
    if (entry->in_tree)
        return;
    copy->differs = true;
    entry->in_tree = files_remove_at(to, name) && copy_file(copy, from, to, name, original) &&
                     fstatat(to, name, &made, AT_SYMLINK_NOFOLLOW) == 0;
    if (!entry->in_tree) {
        note_failure(copy);
        return;
    }
    bool settled = stamp_of(original).ctime < copy->view->made_at - CLOCK_TICK_NANOSECONDS;
    entry->record = (struct record){settled ? stamp_of(original) : (struct stamp){0}, stamp_of(&made)};
    copy->newest = entry->record.copy.ctime;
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

static bool is_object_store(const struct copy *copy, int parent, const char *name) {
    const char *git = copy->view->site->git_common;
    return g_str_equal(name, "objects") && faccessat(parent, "HEAD", F_OK, 0) == 0 &&
           (strstr(copy->path->str, "/.git/") || (git && g_str_has_prefix(copy->path->str, git)));
}

/* History can dwarf the tree, so the view borrows it. */
static void borrow_objects(struct copy *copy, int to, const char *name) {
    g_auto(Descriptor) objects = files_remove_at(to, name) ? make_folder(to, name, 0755) : -1;
    if (objects < 0 || mkdirat(objects, "info", 0755) != 0 ||
        !write_text(objects, "info/alternates", "", copy->path->str))
        note_failure(copy);
    g_ptr_array_add(copy->view->readable, g_strdup(copy->path->str));
}

static void sync_folder(struct copy *copy, DIR *from, int to);

static bool sync_entry(struct copy *copy, int from, int to, const char *name) {
    struct stat original;
    if (g_str_equal(name, STORE_FOLDER) || fstatat(from, name, &original, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (S_ISREG(original.st_mode) || S_ISLNK(original.st_mode)) {
        sync_file(copy, from, to, name, &original);
    } else if (S_ISDIR(original.st_mode) && is_object_store(copy, from, name)) {
        borrow_objects(copy, to, name);
    } else {
        g_autoptr(DIR) below = files_list(from, name);
        if (!below)
            return false;
        g_auto(Descriptor) made = make_folder(to, name, original.st_mode);
        if (made < 0)
            note_failure(copy);
        else
            sync_folder(copy, below, made);
    }
    return true;
}

static void sync_folder(struct copy *copy, DIR *from, int to) {
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t size = copy->path->len;
    for (const struct dirent *entry; !copy->error && (entry = files_next(from));
         g_string_truncate(copy->path, size)) {
        g_string_append(g_string_append_c(copy->path, '/'), entry->d_name);
        if (sync_entry(copy, dirfd(from), to, entry->d_name))
            g_hash_table_add(wanted, g_strdup(entry->d_name));
    }
    g_autoptr(DIR) present = files_list(to, ".");
    for (const struct dirent *entry; present && !copy->error && (entry = files_next(present));)
        if (!g_hash_table_contains(wanted, entry->d_name) && !files_remove_at(to, entry->d_name))
            fail_errno(&copy->error, "cannot remove %s from %s", entry->d_name, copy->view->slot_path);
}

static void wait_for_clock(gint64 past) {
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 &&
                              now.tv_sec * 1000 * 1000 * 1000 + now.tv_nsec <= past;)
        g_usleep(500);
}

static bool open_copy(struct view *view, GError **error) {
    struct copy *copy = view->own = ARENA_NEW(view->arena, struct copy, 1);
    *copy = (struct copy){
        .view = view, .entries = g_hash_table_new(g_str_hash, g_str_equal), .path = g_string_new(NULL)};
    /* Each part keeps its whole path below the prefix, so relative links between them still hold. */
    view->prefix = arena_take(view->arena, g_build_filename(view->slot_path, "fs", NULL));
    g_autofree char *manifest = g_build_filename(view->slot_path, COPY_MANIFEST, NULL);
    load_manifest(copy, manifest);
    for (int i = view->site->n_parts; i-- > 0 && !copy->error;) {
        g_autofree char *path = g_strconcat(view->prefix, view->site->parts[i], NULL);
        g_autoptr(DIR) original = files_list(AT_FDCWD, view->site->parts[i]);
        view->parts[i] = original && files_make_parent(path, NULL) ? make_folder(AT_FDCWD, path, 0755) : -1;
        if (view->parts[i] < 0)
            return fail_errno(error, "cannot copy %s into %s", view->site->parts[i], view->slot_path);
        g_string_assign(copy->path, view->site->parts[i]);
        sync_folder(copy, original, view->parts[i]);
    }
    if (copy->error) {
        g_propagate_error(error, g_steal_pointer(&copy->error));
        return false;
    }
    wait_for_clock(copy->newest);
    return save_manifest(copy, manifest, error);
}

struct walk {
    struct copy *copy;
    size_t root_size;
    void (*visit)(void *data, const char *path, bool exact);
    void *data;
};

static void walk_copy(const struct walk *walk, DIR *folder) {
    GString *path = walk->copy->path;
    size_t size = path->len;
    for (const struct dirent *child; (child = files_next(folder)); g_string_truncate(path, size)) {
        g_string_append(g_string_append_c(path, '/'), child->d_name);
        struct stat status;
        if (g_str_equal(child->d_name, ".git") ||
            fstatat(dirfd(folder), child->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        g_autoptr(DIR) below = S_ISDIR(status.st_mode) ? files_list(dirfd(folder), child->d_name) : NULL;
        struct entry *entry = below ? NULL : g_hash_table_lookup(walk->copy->entries, path->str);
        if (below)
            walk_copy(walk, below);
        else if (entry)
            entry->in_view = is_stamped(&status, entry->record.copy);
        else
            walk->visit(walk->data, path->str + walk->root_size, true);
    }
}

/* Landlock does not stop chmod on the original, which could switch a test off. Who did it cannot be told,
 * so it is shown to the audit, which finds the tree's file changed under the node. */
static void *find_lost_permissions(void *data) {
    const struct copy *copy = data;
    const struct site *site = copy->view->site;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, copy->entries);
    for (void *value; g_hash_table_iter_next(&entries, NULL, &value);) {
        struct entry *entry = value;
        const char *path = path_within(site->root, entry->path);
        struct stat now;
        entry->lost_permissions = path && fstatat(site->tree, path, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
                                  now.st_ino == (entry->record.original.inode ?: now.st_ino) &&
                                  entry->mode & ~now.st_mode & S_IRWXU;
    }
    return NULL;
}

static void visit_if_touched(G_GNUC_UNUSED void *path, void *value, void *data) {
    const struct walk *walk = data;
    const struct site *site = walk->copy->view->site;
    struct entry *entry = value;
    const char *rest;
    if (!strstr(entry->path, "/.git/") && site_part_of(site, entry->path, &rest) == 0 &&
        (!entry->in_view || entry->lost_permissions))
        walk->visit(walk->data, rest, true);
    entry->in_view = false;
}

static void find_touched(struct view *view, void (*visit)(void *data, const char *path, bool exact),
                         void *data) {
    struct copy *copy = view->own;
    struct walk walk = {copy, strlen(view->site->root) + 1, visit, data};
    g_string_assign(copy->path, view->site->root);
    fchmod(view_root(view), 0755);
    g_autoptr(DIR) top = files_list(view_root(view), ".");
    GThread *beside = g_thread_new("original", find_lost_permissions, copy);
    if (top)
        walk_copy(&walk, top);
    g_thread_join(beside);
    g_hash_table_foreach(copy->entries, visit_if_touched, &walk);
}

static bool was_copied(const struct view *view, const char *path) {
    g_autofree char *absolute = g_build_filename(view->site->root, path, NULL);
    return g_hash_table_contains(((const struct copy *)view->own)->entries, absolute);
}

static void close_copy(struct view *view) {
    struct copy *copy = view->own;
    if (!copy)
        return;
    g_hash_table_unref(copy->entries);
    g_string_free(copy->path, true);
}

const struct backend copy_backend = {"copy", open_copy, find_touched, was_copied, close_copy};
