/* The tools that check, start and stop a client's plan. */
#include "attribution/lint.h"
#include "runner/mcp/launch.h"
#include "runner/mcp/reading.h"
#include "runner/report/warnings.h"
#include "runner/store/runs.h"

#define INLINE_PLAN "<plan>"

static void read_params(struct session *session, const struct plan_bounds *bounds, json_t *arguments) {
    launch_bind(session, bounds);
    session->params = json_incref(json_object_get(arguments, "params")) ?: json_object();
}

static bool read_plan(struct session *session, const struct plan_bounds *bounds, json_t *arguments) {
    const char *path = json_text(arguments, "path"), *task = json_text(arguments, "task");
    json_t *plan = json_object_get(arguments, "plan"), *with = json_object_get(arguments, "with");
    if (!!path + !!plan + !!task != 1 || (with && !task))
        return !cli_fail(EXIT_USAGE,
                         "give just one of `path`, `plan` and `task`, and `with` only for a task");
    read_params(session, bounds, arguments);
    session->only = json_incref(json_object_get(arguments, "only"));
    if (task) {
        g_autoptr(json_t) node = json_incref(with) ?: json_object();
        session_ask(session, task, node, NULL);
        return true;
    }
    session->plan_path = g_strdup(path ?: INLINE_PLAN);
    if (plan)
        session->plan_text =
            json_is_string(plan) ? g_strdup(json_string_value(plan)) : json_dumps(plan, JSON_INDENT(2));
    return true;
}

static int check(const struct plan_bounds *bounds, json_t *arguments, G_GNUC_UNUSED json_t **data) {
    g_auto(Session) session = {.to_inspect = true};
    if (!read_plan(&session, bounds, arguments))
        return MCP_INVALID_ARGUMENTS;
    if (!session_load(&session))
        return MCP_INVALID_PLAN;
    g_autoptr(GArray) warnings = lint_plan(session.plan);
    warnings_print_json(session.plan, warnings, session.mask);
    return MCP_OK;
}

static int carry_out(struct session *session, const struct plan_bounds *bounds, bool background,
                     json_t **data) {
    g_autofree char *id = NULL;
    int code = launch_run(session, bounds->project, background, &id);
    g_autoptr(json_t) named = json_pack("{ss*}", "run", id);
    return code ?: (background ? &mcp_status : &mcp_result)->call(bounds, named, data);
}

static int begin(const struct plan_bounds *bounds, json_t *arguments, bool background, json_t **data) {
    g_auto(Session) session = {0};
    return read_plan(&session, bounds, arguments) ? carry_out(&session, bounds, background, data)
                                                  : MCP_INVALID_ARGUMENTS;
}

static int run(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    return begin(bounds, arguments, false, data);
}

static int start(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    return begin(bounds, arguments, true, data);
}

static int resume(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    g_auto(Session) session = {.folder = reading_find(bounds, arguments)};
    read_params(&session, bounds, arguments);
    return session.folder ? carry_out(&session, bounds, true, data) : MCP_NOT_FOUND;
}

static int cancel(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    g_autoptr(RunFolder) folder = reading_find(bounds, arguments);
    if (!folder)
        return MCP_NOT_FOUND;
    g_autoptr(GError) error = NULL;
    pid_t runner = runs_cancel(folder, &error);
    if (runner < 0 || (runner && !runs_await_stop(folder, runner, &error)))
        return MCP_FAIL(MCP_FAULT, "%s", error->message);
    g_autoptr(json_t) named = json_pack("{ss}", "run", folder->id);
    return mcp_status.call(bounds, named, data);
}

// clang-format off
#define PARAMS_ARGUMENT JSON("params": {"type": "object", "additionalProperties": {"type": "string"}})
#define PLAN_ARGUMENTS PARAMS_ARGUMENT "," JSON( \
    "path": {"type": "string", "minLength": 1, "description": "A plan file, from the project's root."}, \
    "plan": {"anyOf": [{"type": "string"}, {"type": "object"}], "description": \
             "Or the plan itself, as YAML or an object: {nodes: {ID: {run or prompt, needs, verify: [{run}]}}}."}, \
    "task": {"type": "string", "description": "Or one prompt for an agent."}, \
    "with": {"type": "object", "description": \
             "The task's other node keys, such as agent, role, writes, tests, verify: [{run}], repair and timeout."}, \
    "only": {"type": "array", "minItems": 1, "items": {"type": "string"}, \
             "description": "Just these nodes and what they need."})

const struct mcp_tool mcp_check = {
    "check", "Finds the errors and weak points of a plan or task. Runs nothing.", MCP_READS, PLAN_ARGUMENTS, NULL,
    JSON({"type": "object", "required": ["nodes", "warnings"],
          "properties": {"nodes": {"type": "integer"}, "warnings": {"type": "array", "items": {"type": "object"}}}}),
    check,
};

const struct mcp_tool mcp_run = {
    "run", "Runs a plan or task to its end, and gives its result. Read `status` there: `ok` only says that it ran. "
    "Use `start` for what may take over a minute.", MCP_ACTS, PLAN_ARGUMENTS, NULL, RUN_DATA, run,
};

const struct mcp_tool mcp_start = {
    "start", "Starts a plan or task in the background, where it outlives this connection, and gives its status.",
    MCP_ACTS, PLAN_ARGUMENTS, NULL, RUN_DATA, start,
};

const struct mcp_tool mcp_resume = {
    "resume", "Goes on, in the background, with a run that failed or was cancelled. What passed is kept.",
    MCP_ACTS, RUN_ARGUMENT "," PARAMS_ARGUMENT, JSON(["run"]), RUN_DATA, resume,
};

const struct mcp_tool mcp_cancel = {
    "cancel", "Stops a run, and gives its status.", MCP_STOPS, RUN_ARGUMENT, JSON(["run"]), RUN_DATA, cancel,
};
// clang-format on
