/* style.h: how lines of printable UTF-8 look on a terminal: their colours and their width. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* A terminal that obeys escape sequences. */
bool style_is_terminal(FILE *out);
/* That, unless NO_COLOR says no. */
bool style_wants_colour(FILE *out);
/* Appends `lines`, with colour on the words that give their verdicts. */
void style_colour(GString *out, const char *lines);

int style_width(const char *line);
/* Appends at most `columns` of `line`, with an ellipsis if it is cut. Returns how many that took. */
int style_fit(GString *out, const char *line, int columns);
