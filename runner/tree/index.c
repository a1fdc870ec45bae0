#include "runner/tree/index.h"

#include "runner/store/files.h"
#include "runner/tree/worktree.h"

#define SECOND ((gint64)1000 * 1000 * 1000)
#define CLOCK_TICK (SECOND / 50)
/* The tick of the coarsest file systems. It also leaves time for a long write, which is dated at its start.
 */
#define LONGEST_TICK (2 * SECOND)

struct file_index {
    GMutex lock;
    GHashTable *files; /* path → struct known_file */
};

struct known_file {
    struct stamp stamp;
    GBytes *content;
};

struct stamp stamp_of(const struct stat *status) {
    return (struct stamp){status->st_ino, nanoseconds_of(status->st_ctim)};
}

bool stamp_matches(struct stamp stamp, const struct stat *status) {
    return stamp_of(status).inode == stamp.inode && stamp_of(status).ctime == stamp.ctime;
}

bool stamp_is_settled(struct stamp stamp, gint64 time) {
    return stamp.ctime < time - (stamp.ctime % SECOND ? CLOCK_TICK : LONGEST_TICK);
}

void stamp_outwait(struct stamp stamp) {
    while (files_now() <= stamp.ctime)
        g_usleep(500);
}

struct digest stamp_name(const struct stat *status) {
    gint64 facts[] = {(gint64)status->st_dev, (gint64)status->st_ino,  status->st_size,
                      status->st_ctim.tv_sec, status->st_ctim.tv_nsec, status->st_mtim.tv_sec,
                      status->st_mtim.tv_nsec};
    return digest_of(facts, sizeof facts);
}

bool stamp_name_is_lasting(const struct stat *status) {
    return !file_touched_since(status, files_now() - LONGEST_TICK);
}

bool file_touched_since(const struct stat *status, gint64 time) {
    return stamp_of(status).ctime >= time;
}

/* Moving a folder sets its ctime alone, while adding to it sets its mtime too. */
bool path_touched_since(int root, const char *path, gint64 time) {
    g_autofree char *rest = g_strdup(path);
    for (bool is_file = true; *rest; is_file = false, *(strrchr(rest, '/') ?: rest) = '\0') {
        struct stat status;
        if (!worktree_stat(root, rest, &status))
            return true;
        gint64 changed = nanoseconds_of(status.st_ctim);
        if (changed >= time && (is_file || changed != nanoseconds_of(status.st_mtim)))
            return true;
    }
    return false;
}

bool file_written_since(const struct stat *status, gint64 time) {
    return nanoseconds_of(status->st_mtim) >= time;
}

bool file_written_with(const struct stat *status, const struct stat *other) {
    return nanoseconds_of(status->st_mtim) == nanoseconds_of(other->st_mtim);
}

gint64 path_made_at(int root, const char *path) {
    struct statx status;
    if (statx(root, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME))
        return G_MAXINT64;
    return nanoseconds_of((struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec});
}

static void free_known_file(void *data) {
    struct known_file *file = data;
    g_bytes_unref(file->content);
    g_free(file);
}

struct file_index *file_index_new(void) {
    struct file_index *index = g_new0(struct file_index, 1);
    index->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_known_file);
    return index;
}

void file_index_free(struct file_index *index) {
    g_hash_table_unref(index->files);
    g_mutex_clear(&index->lock);
    g_free(index);
}

GBytes *file_index_content(struct file_index *index, int root, const char *path, const struct stat *status) {
    g_mutex_lock(&index->lock);
    const struct known_file *known = g_hash_table_lookup(index->files, path);
    GBytes *content = known && stamp_matches(known->stamp, status) ? g_bytes_ref(known->content) : NULL;
    g_mutex_unlock(&index->lock);
    if (content)
        return content;
    bool is_settled = stamp_is_settled(stamp_of(status), files_now());
    content = worktree_content(root, path, status);
    if (content && is_settled) {
        struct known_file file = {stamp_of(status), g_bytes_ref(content)};
        g_mutex_lock(&index->lock);
        g_hash_table_insert(index->files, g_strdup(path), g_memdup2(&file, sizeof file));
        g_mutex_unlock(&index->lock);
    }
    return content;
}
