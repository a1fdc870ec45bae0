/* index.h: tells whether a file has changed, and remembers the contents that git does not hold, so that each
 * is read once however many snapshots have it. Safe in any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* No one can set a ctime, so no edit hides behind a stamp. */
struct stamp {
    guint64 inode;
    gint64 ctime; /* in nanoseconds */
};

struct stamp stamp_of(const struct stat *status);
bool stamp_matches(struct stamp stamp, const struct stat *status);
/* False if, at `time`, the file had changed so recently that it could change again under the same stamp. */
bool stamp_is_settled(struct stamp stamp, gint64 time);

struct file_index *file_index_new(void);
void file_index_free(struct file_index *index);
/* A new reference to the content of the file that `status` describes; NULL if it cannot be read. */
GBytes *file_index_content(struct file_index *index, int root, const char *path, const struct stat *status);
