/* The tools that look across runs. */
#include "runner/mcp/reading.h"
#include "runner/report/metrics.h"
#include "runner/report/report.h"
#include "runner/store/runs.h"
#include "runner/traces/present.h"
#include "spec/plan/secrets.h"
#include "spec/text/path.h"

enum { DEFAULT_RUNS = 20, TRACES_LISTED = 20 };

static int list_runs(const struct plan_bounds *bounds, json_t *arguments, G_GNUC_UNUSED json_t **data) {
    guint limit = (guint)json_number_value(json_object_get(arguments, "limit")) ?: DEFAULT_RUNS, older;
    g_autoptr(GPtrArray) folders = runs_newest(bounds->project, limit, &older);
    g_autoptr(GString) out = g_string_new("{");
    runs_put(out, "runs", folders);
    json_put_count(out, "older", older);
    report_flush(g_string_append_c(out, '}'), stdout);
    return MCP_OK;
}

struct findings {
    json_t *traces, *unread;
    struct summary summary;
};

static void add_trace(void *data, struct trace_source *source) {
    struct findings *findings = data;
    summary_add(&findings->summary, source);
    if (json_array_size(findings->traces) == TRACES_LISTED)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    present_json(line, source);
    json_array_append_new(findings->traces, json_parse(line->str, line->len, NULL));
}

static void add_complaint(void *data, const char *message) {
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    json_array_append_new(((struct findings *)data)->unread, json_string(valid));
}

static int read_traces(const struct plan_bounds *bounds, json_t *arguments,
                       const struct trace_visitor *visitor) {
    if (json_text(arguments, "path")) {
        g_autofree char *path = path_resolve(json_text(arguments, "path"), NULL);
        if (json_text(arguments, "run") || !path_within(bounds->project, path))
            return MCP_FAIL(MCP_INVALID_ARGUMENTS, "give either `run`, or a `path` inside %s",
                            bounds->project);
        traces_read_path(path, visitor);
        return MCP_OK;
    }
    g_auto(Stored) stored = {0};
    int code = reading_fold(bounds, arguments, &stored);
    if (!code)
        traces_read_run(stored.state->id, stored.state, visitor);
    return code;
}

static int attribute(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    g_autoptr(json_t) traces = json_array(), unread = json_array();
    struct findings findings = {.traces = traces, .unread = unread};
    g_autoptr(Mask) mask = secrets_mask(NULL);
    int code =
        read_traces(bounds, arguments, &(struct trace_visitor){add_trace, add_complaint, &findings, mask});
    if (code)
        return code;
    if (!json_array_size(traces) && json_array_size(unread))
        return MCP_FAIL(MCP_INVALID_ARGUMENTS, "%s", json_string_value(json_array_get(unread, 0)));
    g_autoptr(GString) summary = g_string_new(NULL);
    summary_json(summary, &findings.summary);
    *data = json_pack("{sO so sO}", "traces", traces, "summary", json_parse(summary->str, summary->len, NULL),
                      "unread", unread);
    return MCP_OK;
}

static int tell_metrics(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    g_autoptr(Shelf) shelf = shelf_new();
    g_autoptr(Metrics) metrics = metrics_new(bounds->project, shelf);
    g_autoptr(GString) out = g_string_new(NULL);
    if (json_flag(arguments, "prometheus")) {
        metrics_put_prometheus(out, metrics);
        *data = json_pack("{ss}", "text", out->str);
    } else {
        metrics_put_json(out, NULL, metrics);
        report_flush(out, stdout);
    }
    return MCP_OK;
}

// clang-format off
const struct mcp_tool mcp_runs = {
    "runs", "Lists the project's runs, newest first.", MCP_READS,
    JSON("limit": {"type": "integer", "minimum": 1, "maximum": 200, "default": 20}), NULL,
    JSON({"type": "object", "required": ["runs", "older"],
          "properties": {"runs": {"type": "array", "items": {"type": "object"}}, "older": {"type": "integer"}}}),
    list_runs,
};

const struct mcp_tool mcp_attribute = {
    "attribute", "Says where and how a run went wrong, as MAST failure modes with evidence.", MCP_READS,
    RUN_ARGUMENT "," JSON("path": {"type": "string", "description":
        "Or an archive, another tool's trace, or a folder of them, in the project."}),
    NULL,
    JSON({"type": "object", "required": ["traces", "summary", "unread"], "properties": {
        "traces": {"type": "array", "items": {"type": "object"}}, "summary": {"type": "object"},
        "unread": {"type": "array", "items": {"type": "string"}}}}),
    attribute,
};

const struct mcp_tool mcp_metrics = {
    "metrics", "Sums up the latest runs, with each agent's load, tokens and cost.", MCP_READS,
    JSON("prometheus": {"type": "boolean", "description": "Give `text` in Prometheus's format instead."}), NULL,
    JSON({"type": "object"}), tell_metrics,
};
// clang-format on
