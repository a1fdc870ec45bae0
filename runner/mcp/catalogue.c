/* The tools that say what the fleet has. Agents' commands, addresses and variables are its owner's business.
 */
#include "runner/mcp/catalogue.h"

#include "runner/mcp/launch.h"
#include "runner/report/report.h"
#include "runner/session/allowance.h"
#include "spec/plan/expansion.h"

bool catalogue_load(struct session *session, const struct plan_bounds *bounds, json_t *wishes) {
    launch_bind(session, bounds);
    session->to_inspect = true;
    if (wishes)
        session_ask(session, "?", wishes, NULL);
    else
        session_idle(session, "(catalogue)");
    return session_load(session);
}

static json_t *list_strings(struct strings strings) {
    json_t *list = strings.items ? json_array() : NULL;
    for (int i = 0; strings.items && i < strings.count; i++)
        json_array_append_new(list, json_string(strings.items[i]));
    return list;
}

static json_t *list_tools(unsigned tools) {
    json_t *list = json_array();
    for (unsigned i = 0; tool_names[i]; i++)
        if (tools & 1U << i)
            json_array_append_new(list, json_string(tool_names[i]));
    return list;
}

static json_t *describe_agent(const struct agent *agent) {
    json_t *efforts = json_array();
    for (const char *const *effort = effort_names; *effort; effort++)
        if (agent_offers_effort(agent, *effort))
            json_array_append_new(efforts, json_string(*effort));
    return json_pack("{ss ss* so* so sI}", "uses", agent_kinds[agent->uses].name, "model", agent->model,
                     "tags", list_strings(agent->tags), "efforts", efforts, "slots",
                     (json_int_t)agent->slots);
}

static json_t *list_agents(const struct plan *plan) {
    json_t *agents = json_object();
    for (guint i = 0; i < plan->fleet.agents->len; i++) {
        const struct agent *agent = plan->fleet.agents->pdata[i];
        json_object_set_new(agents, agent->name, describe_agent(agent));
    }
    for (int kind = 0; !plan->bounds && kind < AGENT_KINDS; kind++)
        if (agent_kinds[kind].is_cli)
            json_object_set_new(agents, agent_kinds[kind].name,
                                describe_agent(&(struct agent){.uses = kind, .slots = DEFAULT_SLOTS}));
    return agents;
}

static void add_role(void *value, void *roles) {
    const struct role *role = value;
    const char *instructions = role->instructions ?: "";
    g_autofree char *job = g_strndup(instructions, strcspn(instructions, ".\n"));
    json_object_set_new(
        roles, role->name,
        json_pack("{ss so sb}", "job", job, "tools", list_tools(role->tools), "reviews", role->reviews));
}

static void add_route(void *name, void *value, void *routes) {
    const struct route *route = value;
    json_object_set_new(routes, name,
                        json_pack("{ss* ss* ss*}", "agent", route->agent ? route->agent->name : NULL, "model",
                                  route->model, "effort", route->effort));
}

static json_t *describe_policy(const struct policy *policy) {
    return json_pack("{so* so* so ss*}", "allow_programs", list_strings(policy->allow_programs),
                     "deny_programs", list_strings(policy->deny_programs), "deny_tools",
                     list_tools(policy->deny_tools), "max_timeout",
                     policy->max_timeout ? duration_format(policy->max_timeout).text : NULL);
}

static int list_fleet(const struct plan_bounds *bounds, G_GNUC_UNUSED json_t *arguments, json_t **data) {
    g_auto(Session) session = {0};
    if (!catalogue_load(&session, bounds, NULL))
        return MCP_FAULT;
    const struct fleet *fleet = &session.plan->fleet;
    json_t *roles = json_object(), *routes = json_object(), *budget = budget_encode(fleet->budget);
    g_autoptr(GPtrArray) known = plan_roles(session.plan);
    g_ptr_array_foreach(known, add_role, roles);
    g_hash_table_foreach(fleet->routes, add_route, routes);
    if (budget) {
        struct budget taken = allowance_taken(bounds->project);
        json_object_set_new(
            budget, "taken",
            json_pack("{sf sI}", "cost", report_round(taken.cost), "tokens", (json_int_t)taken.tokens));
    }
    g_autoptr(json_t) all = json_pack("{sb so so so so so*}", "bound", bounds->fleet != NULL, "agents",
                                      list_agents(session.plan), "roles", roles, "routes", routes, "policy",
                                      describe_policy(&fleet->policy), "budget", budget);
    *data = mask_json(session.mask, all) ?: json_incref(all);
    return MCP_OK;
}

static int match(const struct plan_bounds *bounds, json_t *arguments, json_t **data) {
    g_auto(Session) session = {0};
    if (!catalogue_load(&session, bounds, arguments))
        return MCP_NOT_FOUND;
    const struct node *node = plan_find(session.plan, ASKED_NODE);
    json_t *agents = json_array();
    for (const struct assignment *way = node->assignments; way < node->assignments + node->n_assignments;
         way++)
        json_array_append_new(agents, json_pack("{ss ss* ss* ss*}", "agent", way->agent->name, "model",
                                                way->model, "effort", way->effort, "note", way->note));
    *data = json_pack("{so so}", "agents", agents, "tools", list_tools(node->role->tools));
    return MCP_OK;
}

// clang-format off
const struct mcp_tool mcp_catalogue = {
    "catalogue", "Lists the agents, roles and routes that plans may use, and the policy and budget that bind them.",
    MCP_READS, "", NULL,
    JSON({"type": "object", "required": ["bound", "agents", "roles", "routes", "policy"], "properties": {
        "bound": {"type": "boolean"}, "agents": {"type": "object"}, "roles": {"type": "object"},
        "routes": {"type": "object"}, "policy": {"type": "object"}, "budget": {"type": "object"}}}),
    list_fleet,
};

const struct mcp_tool mcp_match = {
    "match", "Says which agents could get a node with these keys, with what model, effort and tools.", MCP_READS,
    JSON("agent": {"type": "string"}, "role": {"type": "string"}, "category": {"type": "string"},
         "effort": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}),
    NULL,
    JSON({"type": "object", "required": ["agents", "tools"], "properties": {
        "agents": {"type": "array", "items": {"type": "object"}},
        "tools": {"type": "array", "items": {"type": "string"}}}}),
    match,
};
// clang-format on
