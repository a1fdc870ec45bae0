/* A run as one OTLP/JSON trace, in OpenTelemetry's conventions for generative AI. It holds names, times and
 * counts, and nothing that a prompt, a command or an agent said. */
#include "runner/report/report.h"
#include "spec/text/digest.h"
#include "spec/version.h"

#include <string.h>

enum { TRACE_ID_DIGITS = 32, SPAN_ID_DIGITS = 16, SPAN_KIND_INTERNAL = 1, SPAN_STATUS_ERROR = 2 };

struct export {
    const struct run_state *state;
    struct digest trace_id, root;
    GString *text;
    FILE *out;
};

struct span {
    struct digest id;
    const struct digest *parent; /* NULL for the run's */
    const char *operation, *subject;
    gint64 start, end;
    const char *error; /* its type, or NULL */
};

/* Made from what it names, so that every export of a run gives the same. */
static struct digest derive_id(const char *within, const char *name, gint64 number, int digits) {
    g_autofree char *text = g_strdup_printf("%s %ld %s", within, number, name);
    struct digest id = digest_of(text, strlen(text));
    id.hex[digits] = 0;
    return id;
}

static struct digest span_id(const struct digest *within, const char *name, gint64 number) {
    return derive_id(within->hex, name, number, SPAN_ID_DIGITS);
}

static void open_attribute(GString *text, const char *key) {
    json_put_raw(text, NULL, "{");
    json_put_text(text, "key", key);
    json_put_raw(text, "value", "{");
}

static void put_text(GString *text, const char *key, const char *value) {
    if (!value)
        return;
    open_attribute(text, key);
    json_put_text(text, "stringValue", value);
    g_string_append(text, "}}");
}

/* The encoding gives 64-bit integers as strings. */
static void put_count(GString *text, const char *key, gint64 value) {
    open_attribute(text, key);
    g_string_append_printf(text, "\"intValue\":\"%ld\"}}", value);
}

/* Leaves the list of attributes open, for close_span. */
static GString *open_span(const struct export *export, struct span span) {
    GString *text = g_string_append(export->text, span.parent ? ",{" : "{");
    g_autofree char *name = g_strjoin(" ", span.operation, span.subject, NULL);
    json_put_text(text, "traceId", export->trace_id.hex);
    json_put_text(text, "spanId", span.id.hex);
    json_put_text(text, "parentSpanId", span.parent ? span.parent->hex : NULL);
    json_put_text(text, "name", name);
    json_put_count(text, "kind", SPAN_KIND_INTERNAL);
    g_string_append_printf(text, ",\"startTimeUnixNano\":\"%ld000\",\"endTimeUnixNano\":\"%ld000\"",
                           span.start, MAX(span.start, span.end));
    if (span.error)
        g_string_append_printf(text, ",\"status\":{\"code\":%d}", SPAN_STATUS_ERROR);
    json_put_raw(text, "attributes", "[");
    put_text(text, "error.type", span.error);
    return text;
}

static void close_span(const struct export *export) {
    report_flush(g_string_append(export->text, "]}"), export->out);
}

static const char *error_of(struct problem problem) {
    return problem.code ? error_names[problem.code] : NULL;
}

static gint64 end_of(const struct run_state *state, const struct attempt_state *attempt) {
    return attempt->finished ?: state->updated;
}

static void put_calls(const struct export *export, const struct attempt_state *attempt,
                      const struct digest *parent) {
    for (int i = 0; attempt->trace && i < trace_length(attempt->trace); i++) {
        const struct step *call = trace_step(attempt->trace, i);
        if (call->kind != STEP_CALL)
            continue;
        const struct step *result = call->pair < 0 ? NULL : trace_step(attempt->trace, call->pair);
        gint64 start = state_time(export->state, call->at);
        GString *text = open_span(
            export, (struct span){span_id(parent, "call", call->at), parent, "execute_tool", call->name,
                                  start, result ? state_time(export->state, result->at) : start,
                                  result && result->failed ? "tool_error" : NULL});
        put_text(text, "gen_ai.operation.name", "execute_tool");
        put_text(text, "gen_ai.tool.name", call->name);
        close_span(export);
    }
}

/* Only a check's end is recorded, so each starts where the one before it ended, and the first at `start`. Its
 * name is left out, as that may quote a command or an output. */
static void put_checks(const struct export *export, const struct check_result *checks,
                       const struct digest *parent, gint64 start, enum occasion occasion) {
    for (const struct check_result *check = checks; check; check = check->next) {
        gint64 end = state_time(export->state, check->seq);
        GString *text = open_span(export, (struct span){span_id(parent, "check", check->seq), parent, "check",
                                                        check->kind, MIN(start, end), end, check->clause});
        put_count(text, "fleetrun.check.number", check->number);
        put_text(text, "fleetrun.check.occasion", name_or_null(occasion_names, occasion));
        close_span(export);
        start = MAX(start, end);
    }
}

/* NULL for an agent that the node's definition does not list, such as one that only took over a repair. */
static const char *kind_of(const struct node_state *node, const char *agent) {
    const json_t *entry = json_object_get(node->definition, "agent");
    const json_t *several = json_object_get(node->definition, "agents");
    for (size_t i = 0; i < json_array_size(several) && g_strcmp0(json_text(entry, "name"), agent); i++)
        entry = json_array_get(several, i);
    return g_strcmp0(json_text(entry, "name"), agent) ? NULL : json_text(entry, "uses");
}

static const char *provider_of(const char *kind) {
    static const char *const providers[][2] = {
        {"claude", "anthropic"}, {"codex", "openai"}, {"gemini", "gcp.gemini"}, {"dsh", "deepseek"}};
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (g_strcmp0(providers[i][0], kind) == 0)
            return providers[i][1];
    return kind;
}

static void put_agent(GString *text, const struct node_state *node, const struct attempt_state *attempt) {
    put_text(text, "gen_ai.operation.name", "invoke_agent");
    put_text(text, "gen_ai.agent.name", attempt->agent);
    put_text(text, "gen_ai.provider.name", provider_of(kind_of(node, attempt->agent)));
    put_text(text, "gen_ai.request.model", attempt->model);
    put_text(text, "gen_ai.response.model", attempt->answering_model);
    if (!attempt->metered)
        return;
    put_count(text, "gen_ai.usage.input_tokens", attempt->usage.input_tokens);
    put_count(text, "gen_ai.usage.output_tokens", attempt->usage.output_tokens);
    if (!attempt->usage.unpriced) {
        open_attribute(text, "fleetrun.cost");
        json_put_real(text, "doubleValue", report_round(attempt->usage.cost));
        g_string_append(text, "}}");
    }
}

static void put_attempt(const struct export *export, const struct node_state *node,
                        const struct attempt_state *attempt, const struct digest *parent) {
    const struct run_state *state = export->state;
    struct digest id = span_id(parent, "attempt", attempt->start_seq);
    GString *text =
        open_span(export, (struct span){id, parent, attempt->agent ? "invoke_agent" : "attempt",
                                        attempt->agent ?: node->id, state_time(state, attempt->start_seq),
                                        end_of(state, attempt), error_of(attempt->problem)});
    put_count(text, "fleetrun.attempt.index", attempt->index);
    put_text(text, "fleetrun.attempt.kind", name_or_null(attempt_kind_names, attempt->kind));
    if (attempt->problem.cause)
        put_text(text, "fleetrun.error.cause", provider_fault_names[attempt->problem.cause]);
    if (attempt->agent)
        put_agent(text, node, attempt);
    close_span(export);
    put_calls(export, attempt, &id);
    if (!attempt->index) /* later attempts only borrow these */
        put_checks(export, attempt->baseline, &id, attempt->started, OCCASION_BASELINE);
    put_checks(export, attempt->checks, &id, MAX(attempt->started, state_time(state, attempt->work_seq)),
               OCCASION_VERIFY);
    put_checks(export, attempt->rechecks, &id, G_MAXINT64, OCCASION_RECHECK);
}

/* Widens the span to hold the node's attempts, and those of its parts. */
static void cover(struct span *span, const struct run_state *state, const struct node_state *node) {
    for (const struct attempt_state *attempt = node->newest; attempt; attempt = attempt->earlier) {
        span->start = MIN(span->start, state_time(state, attempt->start_seq));
        span->end = MAX(span->end, end_of(state, attempt));
    }
    for (guint i = 0; node->children && i < node->children->len; i++)
        cover(span, state, node->children->pdata[i]);
}

static void put_node(const struct export *export, const struct node_state *node) {
    const struct run_state *state = export->state;
    struct digest parent =
        node->owner && !node->owner->hidden ? span_id(&export->root, node->owner->id, 0) : export->root;
    gint64 end = state_time(state, node->finished_seq) ?: state->updated;
    struct span span = {
        span_id(&export->root, node->id, 0), &parent, "node", node->id, end, end, error_of(node->problem)};
    cover(&span, state, node);
    GString *text = open_span(export, span);
    put_text(text, "fleetrun.node.id", node->id);
    put_text(text, "fleetrun.status", status_names[node->status]);
    close_span(export);
    for (const struct attempt_state *attempt = node->newest; attempt; attempt = attempt->earlier)
        put_attempt(export, node, attempt, &span.id);
}

static void put_run(const struct export *export) {
    const struct run_state *state = export->state;
    bool went_wrong = state->status == STATUS_FAILED || state->status == STATUS_CANCELLED;
    GString *text =
        open_span(export, (struct span){export->root, NULL, "invoke_workflow", state->name, state->started,
                                        state->updated, went_wrong ? status_names[state->status] : NULL});
    put_text(text, "gen_ai.operation.name", "invoke_workflow");
    put_text(text, "gen_ai.agent.name", state->name);
    put_text(text, "fleetrun.run.id", state->id);
    put_text(text, "fleetrun.status", status_names[state->status]);
    close_span(export);
}

void report_otlp(const struct run_state *state, FILE *out) {
    g_autoptr(GString) text = g_string_new("{\"resourceSpans\":[{\"resource\":{\"attributes\":[");
    struct digest trace_id = derive_id("run", state->id, state->started, TRACE_ID_DIGITS);
    const struct export export = {state, trace_id, span_id(&trace_id, "run", 0), text, out};
    put_text(text, "service.name", "fleetrun");
    put_text(text, "service.version", json_text(state->request, "fleetrun"));
    g_string_append(text,
                    "]},\"scopeSpans\":[{\"scope\":{\"name\":\"fleetrun\",\"version\":\"" FLEETRUN_VERSION
                    "\"},\"spans\":[");
    put_run(&export);
    for (guint i = 0; i < state->nodes->len; i++)
        put_node(&export, state->nodes->pdata[i]);
    (void)fputs("]}]}]}\n", out);
}
