/* tally.h: usage for an agent that tells its totals, and tells them more than once. */
#pragma once

#include "spec/text/json.h"

struct tally {
    gint64 input, output;
};

/* A member that counts tokens, kept to where no sum of them overflows. */
static inline gint64 tally_tokens(const json_t *usage, const char *key) {
    return CLAMP(json_count(usage, key), 0, G_MAXINT32);
}

/* Raises `told` to `total`, and returns by how much. */
static inline struct tally tally_raise(struct tally *told, struct tally total) {
    struct tally news = {MAX(total.input - told->input, 0), MAX(total.output - told->output, 0)};
    told->input += news.input;
    told->output += news.output;
    return news;
}
