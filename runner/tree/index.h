/* index.h: the one judge of whether a file has changed, short of reading it. Times are in nanoseconds. It
 * also remembers the contents that git does not hold, so that each is read once however many snapshots have
 * it. Safe in any thread. */
#pragma once

#include "spec/text/digest.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* No one can set a ctime, so no edit hides behind a stamp. */
struct stamp {
    guint64 inode;
    gint64 ctime;
};

struct stamp stamp_of(const struct stat *status);
bool stamp_matches(struct stamp stamp, const struct stat *status);
/* False if, at `time`, the file had changed so recently that it could change again under the same stamp. */
bool stamp_is_settled(struct stamp stamp, gint64 time);
/* Waits until any further change to the file would give it another stamp than this one. */
void stamp_outwait(struct stamp stamp);

/* A name for the file in this state, among all files on the machine. */
struct digest stamp_name(const struct stat *status);
/* Whether a digest that is read from now on may be kept under that name for good. */
bool stamp_name_is_lasting(const struct stat *status);

/* Whether anything was done to the file at `time` or later, be it a chmod or a rename. */
bool file_touched_since(const struct stat *status, gint64 time);
/* The same for a path below `root`, which also counts as touched if it is gone or a folder above it has
 * moved. */
bool path_touched_since(int root, const char *path, gint64 time);
/* These two go by the time of the content, which a copy keeps. */
bool file_written_since(const struct stat *status, gint64 time);
bool file_written_with(const struct stat *status, const struct stat *other);
/* When the file was made, which a rename leaves alone. G_MAXINT64 if nothing is there, or the file system
 * does not say. */
gint64 path_made_at(int root, const char *path);

struct file_index *file_index_new(void);
void file_index_free(struct file_index *index);
/* A new reference to the content of the file that `status` describes; NULL if it cannot be read. */
GBytes *file_index_content(struct file_index *index, int root, const char *path, const struct stat *status);
