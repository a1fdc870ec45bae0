/* path.h: absolute paths. Every `char *` result is the caller's to free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The part of the absolute `path` below `folder`, pointing into it; NULL if it is not below. */
const char *path_within(const char *folder, const char *path);

/* Whether it is one of the folders, or below one. */
bool path_is_under_any(const char *path, const char *const *folders, size_t count);

/* Whether a path is relative, and has no empty name, `.` or `..` in it. */
bool path_stays_inside(const char *path);

/* Makes `path` absolute from `folder` (NULL for the current one), through the symlinks in the part that
 * exists. */
char *path_resolve(const char *path, const char *folder);
/* The same, where a leading ~ is the home folder. */
char *path_resolve_home(const char *path, const char *folder);
/* The same, but the last name is kept even if it is a symlink. */
char *path_resolve_folder(const char *path, const char *folder);
/* The nearest folder at or above `folder` that holds one of `names`, else `folder`. */
char *path_nearest(const char *folder, const char *const *names);

/* The top of the git checkout that holds `folder`, else `folder`. */
char *project_root(const char *folder);
