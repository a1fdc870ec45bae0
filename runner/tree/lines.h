/* lines.h: whether an edit has survived a later one, judged by the sets of their lines. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* True if `last` has little left of the edit from `first` to `edited`: under half of the lines that it added
 * or, if it added none, all that it removed. Any of them may be NULL for no file. */
bool lines_undo_edit(GBytes *first, GBytes *edited, GBytes *last);
/* True if `last` has under half of the lines that the edit added. Of a text that is too large to tell, all
 * but an extension of `edited` counts as such. */
bool lines_lose_added(GBytes *first, GBytes *edited, GBytes *last);
/* Whether a line that matches the constant pattern is in `first` and not in `last`. */
bool lines_lose_match(GBytes *first, GBytes *last, const char *pattern);
bool lines_are_same(GBytes *a, GBytes *b);
/* How alike two texts are, in percent: the share of the longer one's lines that the other has too. */
int lines_likeness(GBytes *a, GBytes *b);
