/* memo.h: remembers what a pure function of a string returned, for the life of the process. */
#pragma once

#include <glib.h>

/* Starts as zeros. Any thread may use it. */
struct memo {
    GMutex lock;
    GHashTable *results;
};

/* `compute` is called once for each key, and must not use this memo. */
const void *memo_get(struct memo *memo, const char *key, const void *(*compute)(const char *key));
