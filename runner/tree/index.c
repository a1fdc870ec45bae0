#include "runner/tree/index.h"

#include "runner/store/files.h"
#include "runner/tree/worktree.h"

#define CLOCK_TICK_NANOSECONDS ((gint64)20 * 1000 * 1000)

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
    return stamp.ctime < time - CLOCK_TICK_NANOSECONDS;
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
