/* Holds the folds to AntLegion's conformance vectors, in the folder that BUS_VECTORS names. */
#include "runner/bus/causation.h"
#include "runner/bus/fold.h"

#include <stdio.h>

typedef bool judge(const json_t *vector, const struct bus_log *log, int protocol);

static bool lifecycle_agrees(const json_t *vector, const struct bus_log *log, int protocol) {
    const json_t *options = json_object_get(vector, "opts"), *expected = json_object_get(vector, "expect");
    const struct fold_rules rules = {protocol, json_number_value(json_object_get(options, "claimTimeout"))};
    struct lifecycle found = fold_lifecycle(log, json_text(vector, "target"), rules,
                                            json_number_value(json_object_get(options, "now")));
    return g_strcmp0(fact_state_names[found.state], json_text(expected, "state")) == 0 &&
           g_strcmp0(found.owner, json_text(expected, "owner")) == 0;
}

static json_t *add_ids(json_t *ids, const json_t *facts) {
    for (size_t i = 0; i < json_array_size(facts); i++)
        json_array_append(ids, json_object_get(json_array_get(facts, i), "id"));
    return ids;
}

static bool causation_agrees(const json_t *vector, const struct bus_log *log, int protocol) {
    g_autoptr(json_t) trace = causation_trace(log, json_text(vector, "target")), chain = json_array();
    const json_t *ancestors = json_object_get(trace, "chain");
    if (json_text(trace, "missing") && json_array_size(ancestors))
        json_array_append_new(chain,
                              json_pack("{sb ss}", "gap", true, "missing", json_text(trace, "missing")));
    g_autoptr(json_t) below = add_ids(json_array(), json_object_get(trace, "descendants"));
    return json_equal(add_ids(chain, ancestors),
                      json_object_get(vector, protocol == 2 ? "expect" : "chain")) &&
           (protocol == 2 || json_equal(below, json_object_get(vector, "descendants")));
}

static bool run_group(const json_t *document, int protocol, const char *group, judge *agrees) {
    const json_t *vectors = json_object_get(json_object_get(document, "folds"), group);
    size_t passed = 0;
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i), *stream = json_object_get(vector, "stream");
        g_autoptr(BusLog) log = bus_log_new();
        for (size_t k = 0; k < json_array_size(stream); k++)
            bus_log_add(log, json_array_get(stream, k));
        if (agrees(vector, log, protocol))
            passed++;
        else
            printf("failed: %s\n", json_text(vector, "name"));
    }
    printf("%d.0 %s: %zu of %zu\n", protocol, group, passed, json_array_size(vectors));
    return passed && passed == json_array_size(vectors);
}

int main(void) {
    const char *folder = g_getenv("BUS_VECTORS");
    if (!folder) {
        puts("skipped: BUS_VECTORS is not set");
        return 0;
    }
    bool ok = true;
    for (int protocol = 2; protocol <= 3; protocol++) {
        g_autofree char *path = g_strdup_printf("%s/vectors-%d.json", folder, protocol), *text = NULL;
        gsize size = 0;
        g_autoptr(json_t) document =
            g_file_get_contents(path, &text, &size, NULL) ? fact_parse(text, size) : NULL;
        if (!document)
            printf("cannot read %s\n", path);
        ok &= run_group(document, protocol, "lifecycle", lifecycle_agrees);
        ok &= run_group(document, protocol, protocol == 2 ? "causation" : "trail", causation_agrees);
    }
    return !ok;
}
