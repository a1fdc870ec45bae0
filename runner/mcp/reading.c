/* The tools that follow a run, from its journal. */
#include "runner/mcp/reading.h"

#include "runner/report/explain.h"
#include "runner/report/findings.h"
#include "runner/report/report.h"
#include "spec/text/fit.h"

enum { EVENT_LIMIT = 4096, NODE_SIZE_LIMIT = 8192, DEFAULT_EVENTS = 100, RUNNING_LISTED = 50 };
#define POLL_INTERVAL (20 * G_TIME_SPAN_MILLISECOND)

struct run_folder *reading_find(const struct plan_bounds *bounds, const json_t *arguments) {
    g_autofree char *root = lookup_root(bounds->project);
    if (g_str_equal(root, bounds->project)) /* and not some folder above it that has runs */
        return lookup_run(root, json_text(arguments, "run"));
    cli_fail(EXIT_USAGE, "there are no runs in %s", bounds->project);
    return NULL;
}

int reading_fold(const struct plan_bounds *bounds, const json_t *arguments, struct stored *stored) {
    g_autoptr(RunFolder) folder = reading_find(bounds, arguments);
    if (!folder)
        return MCP_NOT_FOUND;
    double seconds = json_number_value(json_object_get(arguments, "wait"));
    gint64 until = g_get_monotonic_time() + (gint64)(seconds * G_TIME_SPAN_SECOND);
    while (store_runner(folder) && g_get_monotonic_time() < until)
        g_usleep(POLL_INTERVAL);
    int status = lookup_named(bounds->project, folder->id, json_text(arguments, "node"), stored);
    return status == EXIT_USAGE ? MCP_NOT_FOUND : status;
}

/* To a schema, 5.0 is an integer too. */
static gint64 whole_number(const json_t *arguments, const char *name) {
    return (gint64)MIN(json_number_value(json_object_get(arguments, name)), (double)MAX_TOKENS);
}

static int tell_status(const struct plan_bounds *bounds, json_t *arguments, G_GNUC_UNUSED json_t **data) {
    g_auto(Stored) stored = {0};
    int code = reading_fold(bounds, arguments, &stored);
    if (code)
        return code;
    const struct run_state *state = stored.state;
    g_autoptr(GString) out = g_string_new("{");
    json_put_text(out, "run", state->id);
    json_put_text(out, "name", state->name);
    json_put_text(out, "status", status_names[state->status]);
    json_put_text(out, "message", state->reason);
    json_put_count(out, "seq", state->seq);
    report_put_usage(out, &state->usage);
    findings_put_root_causes(out, state);
    json_put_raw(out, "counts", "{");
    for (int status = 0; status_names[status]; status++)
        json_put_count(out, status_names[status], count_nodes(state, status));
    json_put_raw(g_string_append_c(out, '}'), "running", "[");
    for (guint i = 0, listed = 0; i < state->nodes->len && listed < RUNNING_LISTED; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        json_put_text(out, NULL, node->status == STATUS_RUNNING ? node->id : NULL);
        listed += node->status == STATUS_RUNNING;
    }
    report_flush(g_string_append(out, "]}"), stdout);
    return MCP_OK;
}

struct page {
    const char *node; /* whose events alone are wanted, or NULL */
    gint64 limit, last;
    json_t *events;
    size_t size;
    bool full;
};

static bool add_event(void *data, const char *line, size_t size, GError **error) {
    struct page *page = data;
    struct event event;
    g_autoptr(json_t) object = event_parse(line, size, &event);
    if (!object)
        return fail(error, "the journal is damaged after event %ld" JOURNAL_DAMAGE_HINT, page->last);
    if (!page->node || g_strcmp0(event.node, page->node) == 0) {
        g_autoptr(json_t) fitted = fit_json(object, EVENT_LIMIT)
                                       ?: json_pack("{sI ss ss*}", "seq", (json_int_t)event.seq, "type",
                                                    event_type_name(event.type), "node", event.node);
        if (fitted != object)
            json_object_set_new(fitted, "cut", json_true());
        page->size += fit_size(fitted);
        page->full = page->size > MCP_PAGE_LIMIT || (gint64)json_array_size(page->events) == page->limit;
        if (page->full)
            return false;
        json_array_append(page->events, fitted);
    }
    page->last = event.seq;
    return true;
}

static int list_events(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    g_autoptr(RunFolder) folder = reading_find(bounds, arguments);
    if (!folder)
        return MCP_NOT_FOUND;
    bool live = store_runner(folder);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) events = json_array();
    struct page page = {json_text(arguments, "node"), whole_number(arguments, "limit") ?: DEFAULT_EVENTS,
                        whole_number(arguments, "after"), .events = events};
    g_autoptr(Journal) journal = journal_open(folder->journal, JOURNAL_READ, &error);
    if (!journal || (!journal_read(journal, page.last, add_event, &page, &error) && !page.full))
        return MCP_FAIL(MCP_FAULT, "%s", error->message);
    *data = json_pack("{ss sO sI sb sb}", "run", folder->id, "events", events, "next", (json_int_t)page.last,
                      "more", page.full, "live", live);
    return MCP_OK;
}

static json_t *report_of(const struct run_state *state) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    report_json(state, stream);
    json_t *report = fclose(stream) == 0 ? json_parse(text, size, NULL) : NULL;
    free(text);
    return report;
}

/* Leaves the report the nodes that fit from `offset` on, and says where the rest begin. */
static void keep_page(json_t *report, gint64 offset) {
    json_t *page = json_object(), *node;
    const char *id;
    size_t size = 0;
    gint64 index = 0;
    json_object_foreach(json_object_get(report, "nodes"), id, node) {
        if (index++ < offset)
            continue;
        g_autoptr(json_t) fitted =
            fit_json(node, NODE_SIZE_LIMIT) ?: json_pack("{sO}", "status", json_object_get(node, "status"));
        if (fitted != node)
            json_object_set_new(fitted, "cut", json_true());
        size += strlen(id) + fit_size(fitted);
        if (size > MCP_PAGE_LIMIT) {
            json_object_set_new(report, "next", json_integer(index - 1));
            break;
        }
        json_object_set(page, id, fitted);
    }
    json_object_set_new(report, "nodes", page);
}

static int tell_result(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    g_auto(Stored) stored = {0};
    int code = reading_fold(bounds, arguments, &stored);
    if (code)
        return code;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) report = report_of(stored.state);
    if (!state_outputs_were_read(stored.state, &error))
        return MCP_FAIL(MCP_FAULT, "%s", error->message);
    if (!report)
        return MCP_FAIL(MCP_FAULT, "cannot make the report");
    *data = g_steal_pointer(&report);
    const struct node_state *node = stored.node;
    while (node && node->owner)
        node = node->owner;
    if (node)
        json_object_set_new(
            *data, "nodes",
            json_pack("{sO*}", node->id, json_object_get(json_object_get(*data, "nodes"), node->id)));
    else
        keep_page(*data, whole_number(arguments, "offset"));
    return MCP_OK;
}

// clang-format off
#define WAIT_ARGUMENT JSON("wait": {"type": "number", "minimum": 0, "maximum": 3600, \
                                    "description": "Seconds to wait for the run to end."})
#define NODE_ARGUMENT JSON("node": {"type": "string", "description": "Only this node."})

const struct mcp_tool mcp_status = {
    "status", "Says how far a run is: node counts, running nodes, usage and root causes.", MCP_READS,
    RUN_ARGUMENT "," WAIT_ARGUMENT, NULL, RUN_DATA, tell_status,
};

const struct mcp_tool mcp_events = {
    "events", "Gives a page of a run's events. Pass `next` as `after` while `more` or `live` is true.", MCP_READS,
    RUN_ARGUMENT "," NODE_ARGUMENT ","
    JSON("after": {"type": "integer", "minimum": 0, "description": "The last seq already seen."},
         "limit": {"type": "integer", "minimum": 1, "maximum": 1000, "default": 100}),
    NULL,
    JSON({"type": "object", "required": ["run", "events", "next", "more", "live"], "properties": {
        "run": {"type": "string"}, "events": {"type": "array", "items": {"type": "object"}},
        "next": {"type": "integer"}, "more": {"type": "boolean"}, "live": {"type": "boolean"}}}),
    list_events,
};

const struct mcp_tool mcp_result = {
    "result", "Gives a run's report: each node's status, output, checks, changes and error. "
    "If it has `next`, pass that as `offset` for more nodes.", MCP_READS,
    RUN_ARGUMENT "," WAIT_ARGUMENT "," NODE_ARGUMENT "," JSON("offset": {"type": "integer", "minimum": 0}),
    NULL, RUN_DATA, tell_result,
};
// clang-format on
