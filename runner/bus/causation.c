#include "runner/bus/causation.h"

/* Returns the id that the log lacks, if any. A real bus cannot hold a cycle, but a reply could. */
static const char *climb(const struct bus_log *log, const char *id, json_t *chain) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GSList) facts = NULL;
    const struct fact *fact = bus_log_find(log, id);
    for (; fact && g_hash_table_add(seen, (void *)fact); fact = bus_log_find(log, id)) {
        facts = g_slist_prepend(facts, fact->json);
        id = fact_ref(fact, "parent");
    }
    for (const GSList *item = facts; item; item = item->next)
        json_array_append(chain, item->data);
    return fact ? NULL : id;
}

/* A child may be stored before its parent, so one pass in order would miss some. */
static json_t *descend(const struct bus_log *log, const char *id) {
    g_autoptr(GHashTable) children = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) below = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree GSList *links = g_new(GSList, bus_log_size(log));
    for (size_t i = 0; i < bus_log_size(log); i++) {
        const struct fact *fact = bus_log_at(log, i);
        const char *parent = fact_ref(fact, "parent");
        if (parent) {
            links[i] = (GSList){(void *)fact->id, g_hash_table_lookup(children, parent)};
            g_hash_table_insert(children, (void *)parent, &links[i]);
        }
    }
    GQueue waiting = G_QUEUE_INIT;
    for (const char *next = id; next; next = g_queue_pop_head(&waiting))
        for (const GSList *child = g_hash_table_lookup(children, next); child; child = child->next)
            if (g_hash_table_add(below, child->data))
                g_queue_push_tail(&waiting, child->data);
    json_t *descendants = json_array();
    for (size_t i = 0; i < bus_log_size(log); i++)
        if (g_hash_table_contains(below, bus_log_at(log, i)->id))
            json_array_append(descendants, bus_log_at(log, i)->json);
    return descendants;
}

json_t *causation_trace(const struct bus_log *log, const char *id) {
    json_t *chain = json_array();
    const char *missing = climb(log, id, chain);
    return json_pack("{ss* so so}", "missing", missing, "chain", chain, "descendants", descend(log, id));
}
