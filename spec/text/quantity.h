/* quantity.h: durations as people write and read them, and budgets. All times in fleetrun are microseconds.
 */
#pragma once

#include "spec/text/json.h"

/* Reads "500ms", "90s", "1.5h" or "1h30m". A bare number, zero and more than ten years are refused. */
bool duration_parse(const char *text, gint64 *duration);

struct short_text {
    char text[32];
};
struct short_text duration_format(gint64 duration);

/* 0 for no limit. */
struct budget {
    double cost;
    gint64 tokens;
};

/* The tighter of each limit. */
struct budget budget_lower(struct budget a, struct budget b);
/* NULL for no limit at all. */
json_t *budget_encode(struct budget budget);
struct budget budget_decode(const json_t *object);

/* Reads "500MB", "2G" or "1.5GiB". A bare number and zero are refused. */
bool size_parse(const char *text, gint64 *size);
