#include "runner/tree/merges.h"

#include <glib.h>

struct merges {
    GMutex lock;
    GHashTable *results;
};

struct merges *merges_new(void) {
    struct merges *merges = g_new0(struct merges, 1);
    g_mutex_init(&merges->lock);
    merges->results = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return merges;
}

void merges_free(struct merges *merges) {
    g_hash_table_unref(merges->results);
    g_mutex_clear(&merges->lock);
    g_free(merges);
}

bool merges_recall(struct merges *merges, const char *key, struct digest *result) {
    g_mutex_lock(&merges->lock);
    const struct digest *known = g_hash_table_lookup(merges->results, key);
    *result = known ? *known : (struct digest){0};
    g_mutex_unlock(&merges->lock);
    return known;
}

void merges_keep(struct merges *merges, const char *key, struct digest result) {
    g_mutex_lock(&merges->lock);
    g_hash_table_insert(merges->results, g_strdup(key), g_memdup2(&result, sizeof result));
    g_mutex_unlock(&merges->lock);
}
