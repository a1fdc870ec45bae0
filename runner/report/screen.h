/* screen.h: writes a log from a thread of its own, so that a reader that is slow, or gone, holds up nobody.
 * On a terminal it colours the log and keeps a footer under it. All text must be printable UTF-8. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct screen *screen_new(FILE *out);
/* Waits until all is written, and the footer is gone. */
void screen_free(struct screen *screen);
/* Whether `out` is a terminal that can show a footer. */
bool screen_is_live(const struct screen *screen);

/* Takes whole lines out of `text`. They are held until screen_release. */
void screen_print(struct screen *screen, GString *text);
/* Appends some lines, on the screen's thread, and is called again while it returns true. */
typedef bool screen_source(void *data, GString *out);
/* Like screen_print, for lines that are only fetched when their turn comes. */
void screen_relay(struct screen *screen, screen_source *source, void *data);
void screen_release(struct screen *screen);
/* About how many bytes wait to be written; 0 only if nothing does. */
size_t screen_backlog(struct screen *screen);

/* Takes `lines`, or NULL for none. They are cut to the window, and skipped if newer ones come first. */
void screen_set_footer(struct screen *screen, char *lines);
struct window {
    int columns, rows; /* that a footer may fill */
};
struct window screen_window(const struct screen *screen);
