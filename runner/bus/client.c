#include "runner/bus/client.h"

#include "runner/bus/request.h"
#include "runner/http/http.h"

#include <string.h>

enum { PING_SECONDS = 3, REQUEST_SECONDS = 15, PAGE = 500, SENDS = 3, DEFAULT_CLAIM_SECONDS = 600 };
#define RESEND_PAUSE (100 * G_TIME_SPAN_MILLISECOND)

double bus_now(void) {
    return (double)g_get_real_time() / G_TIME_SPAN_SECOND;
}

static bool fits_header(const char *token) {
    while (g_ascii_isgraph(*token))
        token++;
    return !*token;
}

struct bus *bus_new(const struct bus_settings *settings, GError **error) {
    const char *token = settings->token_env ? g_getenv(settings->token_env) : NULL;
    if (settings->token_env && !(token && *token && fits_header(token))) {
        fail(error, "the variable that the bus's `token_env` names %s" HINT "set it to the token alone",
             token && *token ? "holds a space or a character that no header may" : "is not set");
        return NULL;
    }
    g_autofree char *authorization = token ? g_strconcat("Authorization: Bearer ", token, NULL) : NULL;
    struct http *http = http_new(
        settings->url, (const char *[]){"Content-Type: application/json", authorization, NULL}, error);
    if (!http)
        return NULL;
    struct bus *bus = g_new(struct bus, 1);
    *bus = (struct bus){
        .url = g_strndup(settings->url, strlen(settings->url) - g_str_has_suffix(settings->url, "/")),
        .author = g_strdup(settings->author) ?: g_strconcat("fleetrun@", g_get_host_name(), NULL),
        .log = bus_log_new(),
        .http = http,
        .claim_timeout = settings->claim_timeout};
    if (token)
        mask_add(&bus->mask, token);
    return bus;
}

void bus_free(struct bus *bus) {
    http_free(bus->http);
    bus_log_free(bus->log);
    g_clear_pointer(&bus->mask, mask_free);
    g_free(bus->url);
    g_free(bus->author);
    g_free(bus);
}

json_t *bus_ping(struct bus *bus, GError **error) {
    g_autoptr(json_t) info =
        bus_exchange(bus, &(struct bus_request){.path = "/info", .seconds = PING_SECONDS}, error);
    const char *protocol = json_text(info, "protocol");
    if (!info)
        return NULL;
    if (!protocol || !json_is_number(json_object_get(info, "head_seq"))) {
        bus_fail(bus, BUS_NOT_A_BUS, "its /info is not that of an AntLegion bus", "check the address", error);
        return NULL;
    }
    if (!g_str_has_prefix(protocol, "2.") && !g_str_has_prefix(protocol, "3.")) {
        g_autofree char *detail = g_strconcat("it speaks protocol ", protocol, NULL);
        bus_fail(bus, BUS_NOT_A_BUS, detail, "fleetrun speaks 2.0 and 3.0", error);
        return NULL;
    }
    double given = *protocol == '3' ? json_number_value(json_object_get(info, "claim_timeout")) : 0;
    double own = bus->claim_timeout ? (double)bus->claim_timeout / G_TIME_SPAN_SECOND : DEFAULT_CLAIM_SECONDS;
    bus->rules = (struct fold_rules){*protocol - '0', given > 0 ? given : own};
    return g_steal_pointer(&info);
}

static char *encode_fact(const struct bus *bus, const char *type, const json_t *payload, const json_t *refs) {
    g_autofree char *nonce = g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
    g_autoptr(json_t) now = json_real(bus_now());
    GString *body = g_string_new("{");
    json_put_text(body, "type", type);
    json_put_text(body, "author", bus->author);
    json_put(body, "ts", now);
    json_put_text(body, "nonce", nonce);
    if (payload)
        json_put(body, "payload", payload);
    if (refs)
        json_put(body, "refs", refs);
    g_string_append_c(body, '}');
    return g_string_free(body, false);
}

json_t *bus_publish(struct bus *bus, const char *type, json_t *payload, json_t *refs, GError **error) {
    g_autofree char *body = encode_fact(bus, type, payload, refs);
    struct bus_request request = {.path = "/facts", .body = body, .seconds = REQUEST_SECONDS};
    for (int sent = 1;; sent++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(json_t) receipt = bus_exchange(bus, &request, &failure);
        if (receipt && fact_read(receipt, &(struct fact){0}))
            return g_steal_pointer(&receipt);
        if (receipt)
            bus_fail(bus, BUS_NOT_A_BUS, "its reply is no receipt", "check the address", &failure);
        if (sent == SENDS || failure->code == BUS_REJECTED || failure->code == BUS_NOT_A_BUS) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        g_usleep(RESEND_PAUSE * sent);
    }
}

static void append_parameter(GString *path, const char *prefix, const char *name, const char *value) {
    if (!value)
        return;
    g_string_append_printf(path, "&%s", prefix);
    g_string_append_uri_escaped(path, name, NULL, false);
    g_string_append_c(path, '=');
    g_string_append_uri_escaped(path, value, NULL, false);
}

/* Adds a page to `facts` and moves the filter past it. Lowers the filter's limit until a page fits. */
static bool read_page(struct bus *bus, struct bus_filter *filter, json_t *facts, GError **error) {
    g_autoptr(json_t) page = NULL;
    while (!page) {
        g_autoptr(GString) path = g_string_new(NULL);
        g_string_printf(path, "/facts?since=%" G_GINT64_FORMAT "&limit=%" G_GINT64_FORMAT, filter->since,
                        filter->limit);
        append_parameter(path, "", "type", filter->type);
        append_parameter(path, "", "author", filter->author);
        append_parameter(path, "refs.", filter->ref, filter->ref_value);
        struct bus_request request = {.path = path->str, .seconds = REQUEST_SECONDS};
        page = bus_exchange(bus, &request, error);
        if (!page && !(request.too_large && filter->limit > 1))
            return false;
        if (!page) {
            g_clear_error(error);
            filter->limit = MAX(filter->limit / 10, 1);
        }
    }
    bool sound = json_is_array(page);
    for (size_t i = 0; sound && i < json_array_size(page); i++) {
        struct fact fact;
        sound = fact_read(json_array_get(page, i), &fact) && fact.seq > filter->since;
        filter->since = fact.seq;
    }
    json_array_extend(facts, page);
    return sound || bus_fail(bus, BUS_NOT_A_BUS, "its reply is no ordered list of facts", NULL, error);
}

json_t *bus_query(struct bus *bus, struct bus_filter filter, GError **error) {
    g_autoptr(json_t) facts = json_array();
    gint64 wanted = filter.limit, count = 0;
    for (filter.limit = PAGE; count < wanted; count += filter.limit) {
        filter.limit = MIN(filter.limit, wanted - count);
        if (!read_page(bus, &filter, facts, error))
            return NULL;
        if ((gint64)json_array_size(facts) < count + filter.limit)
            break;
    }
    return g_steal_pointer(&facts);
}

/* A log has no name, so each page repeats the last fact: if it is gone or another, so is the log. */
bool bus_sync(struct bus *bus, GError **error) {
    for (;;) {
        const struct fact *last = bus_log_last(bus->log);
        g_autoptr(json_t) info = last ? NULL : bus_ping(bus, error);
        if (!last && !info)
            return false;
        g_autoptr(json_t) facts =
            bus_query(bus, (struct bus_filter){.since = last ? last->seq - 1 : 0, .limit = PAGE}, error);
        if (!facts)
            return false;
        if (last && g_strcmp0(json_text(json_array_get(facts, 0), "id"), last->id) != 0) {
            bus_log_free(bus->log);
            bus->log = bus_log_new();
            bus->resets++;
            continue;
        }
        for (size_t i = last != NULL; i < json_array_size(facts); i++)
            bus_log_add(bus->log, json_array_get(facts, i));
        if (json_array_size(facts) < PAGE)
            return true;
    }
}

struct lifecycle bus_state(const struct bus *bus, const char *id) {
    return fold_lifecycle(bus->log, id, bus->rules, bus_now());
}

static bool act(struct bus *bus, const char *type, const char *ref, const char *id, json_t *payload,
                struct lifecycle *after, GError **error) {
    g_autoptr(json_t) refs = json_pack("{ss}", ref, id);
    g_autoptr(json_t) receipt = bus_publish(bus, type, payload, refs, error);
    if (!receipt || !bus_sync(bus, error))
        return false;
    *after = bus_state(bus, id);
    return bus_log_find(bus->log, json_text(receipt, "id")) ||
           bus_fail(bus, BUS_UNKNOWN, "it lost a fact that it had accepted", "it may have been reset", error);
}

bool bus_release(struct bus *bus, const char *id, struct lifecycle *after, GError **error) {
    return act(bus, FACT_RELEASE, "release_of", id, NULL, after, error);
}

/* A losing claim stays live, and would make its author the owner long after it has turned away. */
bool bus_claim(struct bus *bus, const char *id, struct lifecycle *after, GError **error) {
    if (!act(bus, FACT_CLAIM, "claim_of", id, NULL, after, error))
        return false;
    bool lost = after->state == FACT_CLAIMED && !g_str_equal(after->owner, bus->author);
    return !lost || bus_release(bus, id, after, error);
}

bool bus_resolve(struct bus *bus, const char *id, json_t *payload, struct lifecycle *after, GError **error) {
    if (!bus_sync(bus, error))
        return false;
    *after = bus_state(bus, id);
    return !lifecycle_is(*after, FACT_CLAIMED, bus->author) ||
           act(bus, FACT_RESOLVE, "resolves", id, payload, after, error);
}
