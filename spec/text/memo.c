#include "spec/text/memo.h"

const void *memo_get(struct memo *memo, const char *key, const void *(*compute)(const char *key)) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&memo->lock);
    memo->results = memo->results ?: g_hash_table_new(g_str_hash, g_str_equal);
    void *result;
    if (!g_hash_table_lookup_extended(memo->results, key, NULL, &result))
        g_hash_table_insert(memo->results, g_strdup(key), result = (void *)compute(key));
    return result;
}
