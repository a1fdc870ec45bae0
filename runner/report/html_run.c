/* What the page shows of a whole run: the report's summary, a short row for each node, and the critical path.
 */
#include "runner/report/html.h"

#include "attribution/attribution.h"
#include "attribution/root_cause.h"
#include "runner/report/explain.h"
#include "runner/report/findings.h"
#include "runner/report/report.h"
#include "runner/report/worth.h"
#include "spec/event/trials.h"
#include "spec/text/text.h"

enum { MAX_NOTE_SIZE = 160, MAX_EXPLAINED = 50 };

struct rows {
    const struct run_state *state;
    GHashTable *places; /* id → its place among the nodes, from 1 */
};

/* -1 for an id that the run does not show. */
static int place_of(const struct rows *rows, const char *id) {
    return id ? GPOINTER_TO_INT(g_hash_table_lookup(rows->places, id)) - 1 : -1;
}

static int need_of(const struct rows *rows, const struct node_state *node, size_t index) {
    return place_of(rows,
                    json_string_value(json_array_get(json_object_get(node->definition, "needs"), index)));
}

static size_t count_needs(const struct node_state *node) {
    return json_array_size(json_object_get(node->definition, "needs"));
}

static void put_moment(GString *out, const char *key, const struct run_state *state, gint64 time) {
    json_put_count(out, key, (time - state->started) / G_TIME_SPAN_MILLISECOND);
}

static void put_spans(GString *out, const struct run_state *state, const struct node_state *node) {
    json_put_raw(out, "spans", "[");
    for (const struct attempt_state *attempt = node->newest; attempt; attempt = attempt->earlier) {
        enum status status = !attempt->finished                       ? STATUS_RUNNING
                             : attempt->problem.code == ERROR_ABORTED ? STATUS_CANCELLED
                             : attempt->problem.code                  ? STATUS_FAILED
                                                                      : STATUS_PASSED;
        json_put_raw(out, NULL, "[");
        put_moment(out, NULL, state, attempt->first_started);
        put_moment(out, NULL, state, attempt->finished ?: state->updated);
        json_put_text(out, NULL,
                      attempt->index || status != STATUS_PASSED ? status_names[status] : "baseline");
        g_string_append_c(out, ']');
    }
    g_string_append_c(out, ']');
}

static char *note_on(const struct node_state *node) {
    if (node->status == STATUS_SKIPPED)
        return explain_skip(node);
    if (node->problem.code)
        return problem_message(node->problem);
    if (worth_is_flaky(node))
        return g_strdup("flaky");
    if (worth_changed_nothing(node))
        return g_strdup(CHANGED_NOTHING);
    if (was_rescued(node))
        return g_strdup("passed after repair");
    if (worth_is_limited(node))
        return g_strdup("passed, with a note on its checks");
    return g_strdup(was_cached(node) ? "cached" : name_or_null(node_reason_names, node->reason));
}

static void put_row(GString *out, const struct rows *rows, const struct node_state *node) {
    g_autofree char *note = note_on(node), *line = note ? text_one_line(note, MAX_NOTE_SIZE) : NULL;
    json_put_raw(out, NULL, "{");
    json_put_text(out, "id", node->id);
    json_put_text(out, "status", explain_status(node));
    json_put_text(out, "note", line);
    json_put_count(out, "duration_ms", node->duration / G_TIME_SPAN_MILLISECOND);
    if (node->owner && place_of(rows, node->owner->id) >= 0)
        json_put_count(out, "owner", place_of(rows, node->owner->id));
    if (node->is_tally) {
        struct tally tally = tally_of(node);
        json_put_count(out, "passed", tally.passed);
        json_put_count(out, "scored", tally.scored);
    }
    json_put_raw(out, "needs", "[");
    for (size_t i = 0; i < count_needs(node); i++)
        if (need_of(rows, node, i) >= 0)
            json_put_count(out, NULL, need_of(rows, node, i));
    put_spans(g_string_append_c(out, ']'), rows->state, node);
    g_string_append_c(out, '}');
}

/* From the node whose work ended last, back through the need that each one had longest to wait for. */
static void put_critical_path(GString *out, const struct rows *rows) {
    struct node_state **nodes = (struct node_state **)rows->state->nodes->pdata;
    int last = -1;
    for (int i = 0; i < (int)rows->state->nodes->len; i++)
        if (nodes[i]->newest && nodes[i]->finished_seq > (last < 0 ? 0 : nodes[last]->finished_seq))
            last = i;
    json_put_raw(out, "critical", "[");
    while (last >= 0 && rows->state->status != STATUS_RUNNING) {
        const struct node_state *node = nodes[last];
        json_put_count(out, NULL, last);
        last = -1;
        for (size_t i = 0; i < count_needs(node); i++) {
            int need = need_of(rows, node, i);
            gint64 ended = need < 0 ? 0 : nodes[need]->finished_seq;
            if (ended < node->finished_seq && ended > (last < 0 ? 0 : nodes[last]->finished_seq))
                last = need;
        }
    }
    g_string_append_c(out, ']');
}

/* For each node, the failed ones that owe their failure to it. */
static GHashTable *find_victims(const struct run_state *state) {
    GHashTable *victims = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, json_release);
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        g_autoptr(GPtrArray) sources = node->status == STATUS_FAILED ? root_cause_sources(node) : NULL;
        for (guint j = 0; sources && j < sources->len; j++) {
            if (!g_hash_table_contains(victims, sources->pdata[j]))
                g_hash_table_insert(victims, sources->pdata[j], json_array());
            json_array_append_new(g_hash_table_lookup(victims, sources->pdata[j]), json_string(node->id));
        }
    }
    return victims;
}

static void put_cause(GString *out, const struct run_state *state, const struct node_state *node,
                      const json_t *victims) {
    g_autoptr(Attribution) attribution = attribute_node(node);
    g_autoptr(GString) evidence = g_string_new(NULL);
    /* One that passed its own checks shows in the checks that it broke. */
    const struct node_state *witness = node->status == STATUS_FAILED || !victims
                                           ? node
                                           : state_node(state, json_string_value(json_array_get(victims, 0)));
    if (witness->attempt)
        explain_evidence(state, witness->attempt, evidence);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, evidence->str);
    json_put_raw(out, NULL, "{");
    json_put_text(out, "id", node->id);
    if (node->allow_failure)
        json_put_raw(out, "allow_failure", "true");
    report_put_error(out, witness->problem, explain_hint(witness));
    g_autofree char *command = explain_command(node), *line = text_one_line(command, MAX_NOTE_SIZE);
    json_put_text(out, "command", line);
    json_put_text(out, "evidence", printable->str);
    json_put_text(out, "repair_hint", explain_repair(node));
    if (victims)
        json_put(out, "broke", victims);
    json_put_raw(out, "attribution", "{");
    findings_put(out, attribution);
    g_string_append(out, "}}");
}

/* Those that failed the run come before those that were allowed to fail. */
static void put_causes(GString *out, const struct run_state *state) {
    g_autoptr(GPtrArray) roots = root_causes(state, true), all = root_causes(state, false);
    g_autoptr(GHashTable) victims = find_victims(state);
    json_put_count(out, "counted_causes", roots->len);
    for (guint i = 0; i < all->len && roots->len < MAX_EXPLAINED; i++)
        if (!g_ptr_array_find(roots, all->pdata[i], NULL))
            g_ptr_array_add(roots, all->pdata[i]);
    json_put_raw(out, "causes", "[");
    for (guint i = 0; i < MIN(roots->len, MAX_EXPLAINED); i++) {
        const struct node_state *node = roots->pdata[i];
        put_cause(out, state, node, g_hash_table_lookup(victims, node->id));
    }
    g_string_append_c(out, ']');
}

static void put_mast(GString *out) {
    json_put_raw(out, "mast", "[");
    for (const struct mast_mode *mode = mast_modes; mode < mast_modes + MAST_MODES; mode++) {
        json_put_raw(out, NULL, "{");
        json_put_text(out, "code", mode->code);
        json_put_text(out, "name", mode->name);
        json_put_text(out, "definition", mode->definition);
        json_put_real(out, "share", mode->share);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

void html_append_run(GString *out, const struct run_state *state) {
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    const struct rows rows = {state, places};
    for (guint i = 0; i < state->nodes->len; i++)
        g_hash_table_insert(places, (void *)((const struct node_state *)state->nodes->pdata[i])->id,
                            GUINT_TO_POINTER(i + 1));
    report_put_summary(g_string_append_c(out, '{'), state);
    json_put_count(out, "started_ms", state->started / G_TIME_SPAN_MILLISECOND);
    put_moment(out, "span_ms", state, state->updated);
    json_put_raw(out, "counts", "{");
    for (enum status status = 0; status_names[status]; status++)
        json_put_count(out, status_names[status], count_nodes(state, status));
    put_causes(g_string_append_c(out, '}'), state);
    put_mast(out);
    put_critical_path(out, &rows);
    json_put_raw(out, "rows", "[");
    for (guint i = 0; i < state->nodes->len; i++)
        put_row(out, &rows, state->nodes->pdata[i]);
    g_string_append(out, "]}");
}
