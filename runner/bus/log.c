#include "runner/bus/log.h"

struct bus_log {
    GPtrArray *facts;
    GHashTable *by_id, *by_target;
};

static void free_fact(void *fact) {
    json_decref(((struct fact *)fact)->json);
    g_free(fact);
}

struct bus_log *bus_log_new(void) {
    struct bus_log *log = g_new(struct bus_log, 1);
    log->facts = g_ptr_array_new_with_free_func(free_fact);
    log->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    log->by_target = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    return log;
}

void bus_log_free(struct bus_log *log) {
    g_hash_table_unref(log->by_target);
    g_hash_table_unref(log->by_id);
    g_ptr_array_unref(log->facts);
    g_free(log);
}

static void index_target(struct bus_log *log, struct fact *fact, const char *ref) {
    const char *target = fact_ref(fact, ref);
    if (!target)
        return;
    GPtrArray *about = g_hash_table_lookup(log->by_target, target);
    if (!about) {
        about = g_ptr_array_new();
        g_hash_table_insert(log->by_target, (void *)target, about);
    }
    if (!about->len || about->pdata[about->len - 1] != fact) /* 2.0 lets one fact name a target twice */
        g_ptr_array_add(about, fact);
}

bool bus_log_add(struct bus_log *log, json_t *json) {
    const struct fact *last = bus_log_last(log);
    struct fact read;
    if (!fact_read(json, &read) || (last && read.seq <= last->seq))
        return false;
    struct fact *fact = g_memdup2(&read, sizeof read);
    json_incref(json);
    g_ptr_array_add(log->facts, fact);
    g_hash_table_insert(log->by_id, (void *)fact->id, fact);
    index_target(log, fact, "claim_of");
    index_target(log, fact, "release_of");
    index_target(log, fact, "resolves");
    if (g_str_equal(fact->type, FACT_TOMBSTONE))
        index_target(log, fact, "tombstones");
    return true;
}

size_t bus_log_size(const struct bus_log *log) {
    return log->facts->len;
}

const struct fact *bus_log_at(const struct bus_log *log, size_t index) {
    return index < log->facts->len ? log->facts->pdata[index] : NULL;
}

const struct fact *bus_log_last(const struct bus_log *log) {
    return log->facts->len ? bus_log_at(log, log->facts->len - 1) : NULL;
}

const struct fact *bus_log_find(const struct bus_log *log, const char *id) {
    return id ? g_hash_table_lookup(log->by_id, id) : NULL;
}

const GPtrArray *bus_log_about(const struct bus_log *log, const char *id) {
    return g_hash_table_lookup(log->by_target, id);
}
