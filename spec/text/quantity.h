/* quantity.h: durations as people write and read them. All times in fleetrun are microseconds. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Reads "500ms", "90s", "1.5h" or "1h30m". A bare number, zero and more than ten years are refused. */
bool duration_parse(const char *text, gint64 *duration);

struct short_text {
    char text[32];
};
struct short_text duration_format(gint64 duration);
