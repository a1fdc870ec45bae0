#include "runner/bus/roster.h"

#include "runner/bus/fold.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_TTL_SECONDS = 300 };

/* Older workers use the second name. */
static json_t *merge_lists(const json_t *payload, const char *name, const char *older_name) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const json_t *lists[] = {json_object_get(payload, name), json_object_get(payload, older_name)};
    json_t *merged = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (size_t k = 0; k < json_array_size(lists[i]); k++) {
            json_t *item = json_array_get(lists[i], k);
            if (json_is_string(item) && g_hash_table_add(seen, (void *)json_string_value(item)))
                json_array_append(merged, item);
        }
    }
    return merged;
}

static json_t *describe(const struct fact *registration, double silence) {
    const json_t *payload = json_object_get(registration->json, "payload");
    double given = json_number_value(json_object_get(payload, "ttl_sec"));
    double ttl = given > 0 ? given : DEFAULT_TTL_SECONDS;
    return json_pack("{ss sb sI sf so so}", "author", registration->author, "alive", silence <= ttl,
                     "silent_seconds", (json_int_t)fmin(fmax(silence, 0), G_MAXINT), "ttl_seconds", ttl,
                     "interests", merge_lists(payload, "interests", "listens"), "publishes",
                     merge_lists(payload, "publishes", "produces"));
}

static int compare_authors(const void *a, const void *b) {
    return strcmp(((const struct fact *)a)->author, ((const struct fact *)b)->author);
}

json_t *roster_list(const struct bus_log *log, int protocol, double now) {
    g_autoptr(GHashTable) registrations = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < bus_log_size(log); i++) {
        const struct fact *fact = bus_log_at(log, i);
        g_hash_table_insert(latest, (void *)fact->author, (void *)fact);
        if (g_str_equal(fact->type, FACT_REGISTRY))
            g_hash_table_insert(registrations, (void *)fact->author, (void *)fact);
    }
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(registrations), compare_authors);
    json_t *roster = json_array();
    for (const GList *item = sorted; item; item = item->next) {
        const struct fact *fact = item->data, *last = g_hash_table_lookup(latest, fact->author);
        bool has_left =
            protocol != 2 &&
            fold_lifecycle(log, fact->id, (struct fold_rules){protocol, 0}, now).state == FACT_DEAD;
        if (!has_left)
            json_array_append_new(roster, describe(fact, now - last->received));
    }
    return roster;
}
