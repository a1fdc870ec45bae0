#include "runner/bus/fact.h"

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
