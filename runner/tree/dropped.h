/* dropped.h: what a job wrote that is no part of its change, since git ignores it. It blocks. */
#pragma once

#include "runner/tree/project.h"

/* Names all of `paths`, which are in order, in a short list: a folder with a slash, or a pattern, stands for
 * many. */
json_t *dropped_summary(const GPtrArray *paths);

/* Copies those that may be someone's work from below `root` into `folder`, with secrets masked. Sets *any. */
bool dropped_save(const struct project *project, int root, const GPtrArray *paths, const char *folder,
                  bool *any, GError **error);
/* The same for one file whose content is at hand, whatever its size. */
bool dropped_save_one(const struct project *project, const char *folder, const char *original, unsigned mode,
                      GBytes *content, GError **error);
