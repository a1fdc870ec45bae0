/* products.h: tells the files that tools have made in a project from those that a person wrote. It blocks. */
#pragma once

#include "runner/tree/project.h"

/* The set of those `paths`, from the root, that no repository tracks, and that git ignores or that lie in a
 * tool's folder. NULL on an error. */
GHashTable *products_find(const struct project *project, const GPtrArray *paths, GError **error);
/* Whether the path lies in a CMake folder, a Python environment, or a cache such as cargo's `target`. */
bool products_folder_holds(const struct project *project, const char *path);
