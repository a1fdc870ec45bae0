/* merge.h: a three-way merge of texts. It blocks, and is safe in any thread. */
#pragma once

#include <glib.h>

/* `ours` with the edit from `base` to `theirs`, which wins where the two clash. NULL on an error, as for
 * binary files. It works in a new folder below `temporary`. */
GBytes *merge_texts(const char *temporary, GBytes *base, GBytes *ours, GBytes *theirs, GError **error);
