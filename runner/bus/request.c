#include "runner/bus/request.h"

#include "spec/text/text.h"

enum { DETAIL_LIMIT = 300 };

const char *bus_failure_name(const GError *error) {
    static const char *const names[] = {
        [BUS_UNKNOWN] = "unknown",     [BUS_REFUSED] = "refused", [BUS_DNS] = "dns",
        [BUS_TIMEOUT] = "timeout",     [BUS_HTTP] = "http",       [BUS_REJECTED] = "http",
        [BUS_NOT_A_BUS] = "not-a-bus",
    };
    return names[error->domain == BUS_ERROR ? error->code : BUS_UNKNOWN];
}

bool bus_fail(const struct bus *bus, enum bus_failure failure, const char *detail, const char *hint,
              GError **error) {
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, detail);
    g_autofree char *masked = mask_text(bus->mask, printable->str);
    g_autofree char *line = text_one_line(masked ?: printable->str, DETAIL_LIMIT);
    g_set_error(error, BUS_ERROR, (int)failure, "the bus at %s: %s%s%s", bus->url, line, hint ? HINT : "",
                hint ?: "");
    return false;
}

void bus_fail_transfer(const struct bus *bus, struct http_result result, GError **error) {
    static const struct {
        enum bus_failure failure;
        const char *hint;
    } meanings[] = {
        [HTTP_OTHER] = {BUS_UNKNOWN, NULL},
        [HTTP_REFUSED] = {BUS_REFUSED, "start the bus, or check its port"},
        [HTTP_NO_HOST] = {BUS_DNS, "check the host's name"},
        [HTTP_TIMED_OUT] = {BUS_TIMEOUT, "the bus may be overloaded, or behind a firewall"},
    };
    bus_fail(bus, meanings[result.cause].failure, result.failure, meanings[result.cause].hint, error);
}

static void fail_status(const struct bus *bus, int status, const json_t *reply, GError **error) {
    const char *reason = json_text(reply, "error");
    g_autofree char *detail = g_strdup_printf("HTTP %d%s%s", status, reason ? ": " : "", reason ?: "");
    bus_fail(bus, status >= 500 || status == 408 || status == 429 ? BUS_HTTP : BUS_REJECTED, detail,
             status == 401 ? "put its token in the variable that the fleet's `token_env` names" : NULL,
             error);
}

static bool collect(void *data, const char *bytes, size_t size) {
    return g_string_append_len((GString *)data, bytes, (gssize)size)->len <= BUS_REPLY_LIMIT;
}

json_t *bus_exchange(struct bus *bus, struct bus_request *request, GError **error) {
    g_autofree char *url = g_strconcat(bus->url, request->path, NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    http_aim(bus->http, url, request->seconds);
    struct http_result result = request->body ? http_post(bus->http, request->body, collect, body)
                                              : http_get(bus->http, collect, body);
    request->too_large = body->len > BUS_REPLY_LIMIT;
    g_autoptr(json_t) reply = result.failure ? NULL : fact_parse(body->str, body->len);
    if (request->too_large)
        bus_fail(bus, BUS_UNKNOWN, "its reply is over 64 MiB", NULL, error);
    else if (result.failure)
        bus_fail_transfer(bus, result, error);
    else if (result.status / 100 != 2)
        fail_status(bus, result.status, reply, error);
    else if (!reply)
        bus_fail(bus, BUS_NOT_A_BUS, "its reply is not JSON", "check the address", error);
    else
        return g_steal_pointer(&reply);
    return NULL;
}
