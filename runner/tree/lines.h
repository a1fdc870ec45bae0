/* lines.h: whether an edit has survived a later one, judged by the sets of their lines. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* True if `last` has little left of the edit from `first` to `edited`: under half of the lines that it added
 * or, if it added none, all that it removed. Any of them may be NULL for no file. */
bool lines_undo_edit(GBytes *first, GBytes *edited, GBytes *last);
