#include "runner/bus/fact.h"

json_t *fact_parse(const char *bytes, size_t size) {
    json_t *whole = json_read(bytes, size, FACT_DEPTH_LIMIT);
    if (whole)
        return whole;
    g_autoptr(GString) kept = g_string_sized_new(size);
    bool quoted = false, escaped = false;
    gint64 depth = 0;
    for (const char *p = bytes; p < bytes + size; p++) {
        if (!quoted && (*p == '[' || *p == '{') && ++depth == FACT_DEPTH_LIMIT)
            g_string_append(kept, "null");
        if (depth < FACT_DEPTH_LIMIT)
            g_string_append_c(kept, *p);
        depth -= !quoted && (*p == ']' || *p == '}');
        quoted ^= *p == '"' && !escaped;
        escaped = *p == '\\' && !escaped;
    }
    return json_read(kept->str, kept->len, FACT_DEPTH_LIMIT);
}

bool fact_read(json_t *json, struct fact *fact) {
    *fact = (struct fact){.seq = json_count(json, "seq"),
                          .received = json_number_value(json_object_get(json, "recv")),
                          .id = json_text(json, "id"),
                          .type = json_text(json, "type") ?: "",
                          .author = json_text(json, "author") ?: "",
                          .json = json};
    return fact->seq > 0 && fact->id;
}

const char *fact_ref(const struct fact *fact, const char *key) {
    return json_text(json_object_get(fact->json, "refs"), key);
}

bool fact_is_mechanical(const struct fact *fact) {
    return g_str_has_prefix(fact->type, "_.") || g_str_has_prefix(fact->type, "sys.");
}
