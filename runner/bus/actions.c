#include "runner/bus/actions.h"

#include "runner/bus/causation.h"
#include "runner/bus/roster.h"

#include <string.h>

enum { DEFAULT_LIMIT = 100 };

json_t *action_run(bus_action *action, struct bus *bus, const json_t *arguments, GError **error) {
    g_autoptr(json_t) result = action(bus, arguments, error);
    return result ? mask_json(bus->mask, result) ?: json_incref(result) : NULL;
}

json_t *action_ping(struct bus *bus, G_GNUC_UNUSED const json_t *arguments, GError **error) {
    g_autoptr(json_t) info = bus_ping(bus, error);
    return info ? json_pack("{ss sI sf}", "protocol", json_text(info, "protocol"), "head_seq",
                            (json_int_t)json_count(info, "head_seq"), "claim_timeout",
                            bus->rules.claim_timeout)
                : NULL;
}

json_t *action_roster(struct bus *bus, G_GNUC_UNUSED const json_t *arguments, GError **error) {
    return bus_sync(bus, error)
               ? json_pack("{so}", "workers", roster_list(bus->log, bus->rules.protocol, bus_now()))
               : NULL;
}

/* Syncs, and gives the whole id that starts so. */
static char *complete_id(struct bus *bus, const char *start, GError **error) {
    const char *found = NULL;
    if (!bus_sync(bus, error))
        return NULL;
    int count = 0;
    for (size_t i = 0; *start && i < bus_log_size(bus->log); i++) {
        if (g_str_has_prefix(bus_log_at(bus->log, i)->id, start)) {
            found = bus_log_at(bus->log, i)->id;
            count++;
        }
    }
    if (count == 1)
        return g_strdup(found);
    fail(error, "%s an id that starts with '%s'" HINT "a query lists the facts",
         count ? "several facts have" : "no fact has", start);
    return NULL;
}

static char *find_id(struct bus *bus, const json_t *arguments, GError **error) {
    return complete_id(bus, json_text(arguments, "id"), error);
}

/* A bus would take an id as it is printed for one that names nothing. */
static bool complete_refs(struct bus *bus, json_t *refs, GError **error) {
    static const char *const keys[] = {"parent",     "supersedes", "claim_of",
                                       "release_of", "resolves",   "tombstones"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *given = json_text(refs, keys[i]);
        if (!given || strlen(given) != SHORT_ID)
            continue;
        g_autofree char *whole = complete_id(bus, given, error);
        if (!whole)
            return false;
        json_object_set_new(refs, keys[i], json_string(whole));
    }
    return true;
}

json_t *action_publish(struct bus *bus, const json_t *arguments, GError **error) {
    json_t *refs = json_object_get(arguments, "refs");
    g_autoptr(json_t) receipt = complete_refs(bus, refs, error)
                                    ? bus_publish(bus, json_text(arguments, "type"),
                                                  json_object_get(arguments, "payload"), refs, error)
                                    : NULL;
    return receipt ? json_pack("{ss sI}", "id", json_text(receipt, "id"), "seq",
                               (json_int_t)json_count(receipt, "seq"))
                   : NULL;
}

json_t *action_query(struct bus *bus, const json_t *arguments, GError **error) {
    json_t *refs = json_object_get(arguments, "refs");
    if (json_object_size(refs) > 1) {
        fail(error, "a bus filters by one ref at a time");
        return NULL;
    }
    if (!complete_refs(bus, refs, error))
        return NULL;
    const char *ref = json_object_iter_key(json_object_iter(refs));
    const struct bus_filter filter = {.since = json_count(arguments, "since"),
                                      .limit = json_count(arguments, "limit") ?: DEFAULT_LIMIT,
                                      .type = json_text(arguments, "type"),
                                      .author = json_text(arguments, "by"),
                                      .ref = ref,
                                      .ref_value = ref ? json_text(refs, ref) : NULL};
    json_t *facts = bus_query(bus, filter, error);
    return facts ? json_pack("{so sb}", "facts", facts, "at_limit",
                             (gint64)json_array_size(facts) == filter.limit)
                 : NULL;
}

/* `done` is left out if NULL. */
static json_t *describe(const char *id, struct lifecycle lifecycle, json_t *done) {
    return json_pack("{ss ss ss? so*}", "id", id, "state", fact_state_names[lifecycle.state], "owner",
                     lifecycle.owner, "done", done);
}

json_t *action_state(struct bus *bus, const json_t *arguments, GError **error) {
    g_autofree char *id = find_id(bus, arguments, error);
    return id ? describe(id, bus_state(bus, id), NULL) : NULL;
}

json_t *action_claim(struct bus *bus, const json_t *arguments, GError **error) {
    g_autofree char *id = find_id(bus, arguments, error);
    if (!id)
        return NULL;
    struct lifecycle now = bus_state(bus, id);
    bool may_win = now.state == FACT_OPEN || lifecycle_is(now, FACT_CLAIMED, bus->author);
    if (may_win && !bus_claim(bus, id, &now, error))
        return NULL;
    return describe(id, now, json_boolean(lifecycle_is(now, FACT_CLAIMED, bus->author)));
}

json_t *action_release(struct bus *bus, const json_t *arguments, GError **error) {
    g_autofree char *id = find_id(bus, arguments, error);
    struct lifecycle after;
    bool was_held = id && lifecycle_is(bus_state(bus, id), FACT_CLAIMED, bus->author);
    return id && bus_release(bus, id, &after, error) ? describe(id, after, json_boolean(was_held)) : NULL;
}

json_t *action_resolve(struct bus *bus, const json_t *arguments, GError **error) {
    g_autofree char *id = find_id(bus, arguments, error);
    struct lifecycle after;
    if (!id || !bus_resolve(bus, id, json_object_get(arguments, "payload"), &after, error))
        return NULL;
    return describe(id, after, json_boolean(lifecycle_is(after, FACT_RESOLVED, bus->author)));
}

json_t *action_causation(struct bus *bus, const json_t *arguments, GError **error) {
    g_autofree char *id = find_id(bus, arguments, error);
    return id ? causation_trace(bus->log, id) : NULL;
}
