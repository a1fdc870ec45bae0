/* hash.h: a quick hash of 64 bits, for telling calls and results apart. GLib's have 32, and two of 100,000
 * steps would often share one. Each function goes on from an earlier hash, or from 0. */
#pragma once

#include <glib.h>
#include <string.h>

static inline guint64 hash_word(guint64 hash, guint64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static inline guint64 hash_bytes(guint64 hash, const char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof hash) {
        guint64 word = 0;
        memcpy(&word, bytes + at, MIN(sizeof word, size - at));
        hash = hash_word(hash, word);
    }
    return hash_word(hash, size + 1);
}

/* NULL is as "". */
static inline guint64 hash_text(guint64 hash, const char *text) {
    return hash_bytes(hash, text, text ? strlen(text) : 0);
}
