#include "runner/listen/result.h"

#include "attribution/root_cause.h"
#include "runner/report/report.h"
#include "spec/text/fit.h"
#include "spec/text/text.h"
#include "verify/conclusion.h"

#include <string.h>

#define LASTING "lasting_fault"

static json_t *fit_for_bus(json_t *result, const struct mask *mask) {
    g_autoptr(json_t) masked = mask_json(mask, result) ?: json_incref(result);
    json_t *fitted = fit_json(masked, RESULT_SIZE_LIMIT - sizeof ",\"cut\":true")
                         ?: json_pack("{sO sO*}", "status", json_object_get(result, "status"), "run",
                                      json_object_get(result, "run"));
    if (fitted != masked)
        json_object_set_new(fitted, "cut", json_true());
    return fitted;
}

static void add_node(json_t *nodes, const struct run_state *state, const struct node_state *node) {
    if (json_object_size(nodes) == RESULT_NODE_LIMIT || json_object_get(nodes, node->id))
        return;
    g_autofree char *output = state_node_output(state, node);
    const struct problem *problem = &node->problem;
    json_t *error = problem->code ? json_pack("{ss ss* ss*}", "code", error_names[problem->code], "message",
                                              problem->message, "cause",
                                              problem->cause ? provider_fault_names[problem->cause] : NULL)
                                  : NULL;
    json_object_set_new(nodes, node->id,
                        json_pack("{ss ss* so*}", "status", status_names[node->status], "output",
                                  *output ? output : NULL, "error", error));
}

json_t *result_of_run(const struct run_state *state, const struct mask *mask) {
    g_autoptr(GString) out = g_string_new("{");
    json_put_text(out, "status", status_names[run_succeeded(state->status) ? STATUS_PASSED : STATUS_FAILED]);
    json_put_text(out, "run", state->id);
    json_put_text(out, "name", state->name);
    json_put_text(out, "message", state->reason);
    json_put_count(out, "duration_ms", state->duration / G_TIME_SPAN_MILLISECOND);
    report_put_usage(out, &state->usage);
    g_string_append_c(out, '}');
    g_autoptr(json_t) result = json_parse(out->str, out->len, NULL), nodes = json_object();
    g_autoptr(GPtrArray) roots = root_causes(state, false);
    for (guint i = 0; i < roots->len; i++)
        add_node(nodes, state, roots->pdata[i]);
    /* A plan's answer tends to come last. */
    guint count = state->nodes->len, room = RESULT_NODE_LIMIT - (guint)json_object_size(nodes);
    for (guint i = count - MIN(count, room); i < count; i++)
        add_node(nodes, state, state->nodes->pdata[i]);
    g_autoptr(GError) error = NULL;
    if (!state_outputs_were_read(state, &error))
        return result_of_failure(error->message, mask);
    json_object_set(result, "nodes", nodes);
    if (json_object_size(nodes) < count)
        json_object_set_new(result, "cut", json_true());
    return fit_for_bus(result, mask);
}

json_t *result_of_failure(const char *message, const struct mask *mask) {
    g_autoptr(json_t) result =
        json_pack("{ss ss*}", "status", status_names[STATUS_FAILED], "message", message);
    return fit_for_bus(result, mask);
}

bool result_passed(const json_t *result) {
    return g_strcmp0(json_text(result, "status"), status_names[STATUS_PASSED]) == 0;
}

bool result_is_of_a_passed_try(const json_t *result) {
    return result_passed(result) && json_text(result, "run") && json_count(result, "try");
}

json_t *result_mark_lasting(json_t *result, const char *why) {
    if (!result_passed(result))
        json_object_set_new(result, LASTING, json_string(why));
    return result;
}

const char *result_lasting_fault(const json_t *result) {
    const char *id;
    json_t *node;
    json_object_foreach(json_object_get(result, "nodes"), id, node) {
        const json_t *error = json_object_get(node, "error");
        int cause = text_index(provider_fault_names, json_text(error, "cause"));
        if (cause > 0 && provider_fault_is_lasting(cause) && !result_passed(result))
            return json_text(error, "message");
    }
    return json_text(result, LASTING);
}
