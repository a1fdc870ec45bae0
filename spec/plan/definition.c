#include "spec/plan/definition.h"

#include "spec/plan/expansion.h"
#include "spec/plan/layout.h"
#include "spec/plan/scope.h"
#include "spec/text/path.h"
#include "spec/text/quantity.h"
#include "spec/text/slug.h"
#include "spec/text/text.h"

/* Each setter leaves out what the plan left out. */
static void set(json_t *object, const char *key, json_t *value) {
    if (value)
        json_object_set_new_nocheck(object, key, value);
}

static void set_count(json_t *object, const char *key, gint64 count) {
    set(object, key, count ? json_integer(count) : NULL);
}

static void set_duration(json_t *object, const char *key, gint64 duration) {
    set(object, key, duration ? json_sprintf("%ldms", duration / G_TIME_SPAN_MILLISECOND) : NULL);
}

/* A matrix's glob may put a name that is not UTF-8 into any text. */
static json_t *describe_text(const char *bytes) {
    json_t *valid = json_string(bytes);
    g_autofree char *escaped = valid ? NULL : slug_escape(bytes);
    return valid ?: json_string(escaped);
}

static json_t *resolved(struct scope *scope, const char *template) {
    g_autofree char *text = template ? scope_text(scope, template, NULL) : NULL;
    return describe_text(text);
}

static json_t *resolved_words(struct scope *scope, struct strings words) {
    json_t *list = words.count ? json_array() : NULL;
    for (int i = 0; i < words.count; i++)
        json_array_append_new(list, resolved(scope, words.items[i]));
    return list;
}

static json_t *describe_globs(struct globs globs) {
    json_t *list = globs.items ? json_array() : NULL;
    for (int i = 0; globs.items && i < globs.count; i++) {
        g_autofree char *expanded = globs_lists(globs, i) ? glob_unbraced(globs.items[i]) : NULL;
        if (!globs_item(globs, i).is_implied)
            json_array_append_new(list, describe_text(expanded ?: globs.items[i]));
    }
    return list;
}

static json_t *relative_to_plan(const struct plan *plan, const char *path) {
    const char *inside = path_within(plan->folder, path);
    g_autofree char *text = g_utf8_make_valid(inside ?: path, -1);
    return json_sprintf("%s%s", inside ? "./" : "", text);
}

static json_t *with_variables(json_t *object, struct variables variables, struct scope *scope) {
    for (int i = 0; i < variables.count; i++) {
        const struct variable *variable = &variables.items[i];
        g_autofree char *value = scope ? scope_variable(scope, variable->value, NULL) : NULL;
        object = object ?: json_object();
        set(object, variable->name, describe_text(value ?: variable->value));
    }
    return object;
}

static json_t *describe_review(struct scope *scope, const struct node *reviewer);

static json_t *describe_checks(struct scope *scope, struct checks checks) {
    json_t *list = checks.count ? json_array() : NULL;
    for (int i = 0; i < checks.count; i++) {
        const struct check *check = &checks.items[i];
        json_t *object = json_object();
        set(object, "name", resolved(scope, check->name));
        set(object, "run", resolved_words(scope, check->run.words));
        set_count(object, "exit", check->exit);
        set(object, "results", resolved(scope, check->results));
        set(object, "lasting", check->is_transient ? json_false() : NULL);
        set(object, "file", resolved(scope, check->file));
        set(object, "matches", resolved(scope, check->matches));
        set(object, "not_matches", resolved(scope, check->not_matches));
        set(object, check->kind == CHECK_CHANGED ? "changed" : "unchanged", describe_globs(check->globs));
        set(object, "review", check->reviewer ? describe_review(scope, check->reviewer) : NULL);
        set(object, "approval", resolved(scope, check->approval));
        set(object, "schema", check->schema ? json_incref((json_t *)schema_document(check->schema)) : NULL);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *describe_role(const struct role *role) {
    json_t *object = json_object(), *tools = role->tools == TOOLS_ALL ? NULL : json_array();
    for (int i = 0; tools && tool_names[i]; i++)
        if (role->tools & 1U << i)
            json_array_append_new(tools, json_string(tool_names[i]));
    set(object, "name", json_string(role->name));
    set(object, "instructions", json_string(role->instructions));
    set(object, "tools", tools);
    set(object, "writes", describe_globs(role->writes));
    set_count(object, "max_tool_calls", role->max_tool_calls);
    set_count(object, "max_tokens", role->max_tokens);
    set_count(object, "max_repeats", role->max_repeats);
    return object;
}

static json_t *describe_words(const struct plan *plan, struct strings words) {
    json_t *list = words.count ? json_array() : NULL;
    for (int i = 0; i < words.count; i++)
        json_array_append_new(list, relative_to_plan(plan, words.items[i]));
    return list;
}

static json_t *describe_assignment(const struct plan *plan, const struct assignment *assignment) {
    const struct agent *agent = assignment->agent;
    const char *output = agent->output == OUTPUT_EVENTS ? "events" : "text";
    return json_pack("{ss ss so* ss* so* so* ss* ss* ss*}", "name", agent->name, "uses",
                     agent_kinds[agent->uses].name, "run", describe_words(plan, agent->run.words), "output",
                     agent->uses == AGENT_COMMAND ? output : NULL, "env",
                     with_variables(NULL, agent->env, NULL), "args", describe_words(plan, agent->args),
                     "base_url", agent->base_url, "model", assignment->model, "effort", assignment->effort);
}

/* `agent` if the node has just one, else `agents`. Spares are left out: they come and go with `repair`. */
static void set_agents(json_t *object, const struct plan *plan, const struct node *node) {
    g_autoptr(json_t) list = json_array();
    for (int i = 0; i < node->n_assignments; i++)
        if (!node->assignments[i].spare)
            json_array_append_new(list, describe_assignment(plan, &node->assignments[i]));
    bool one = json_array_size(list) == 1;
    set(object, one ? "agent" : "agents", json_incref(one ? json_array_get(list, 0) : list));
}

static json_t *describe_review(struct scope *scope, const struct node *reviewer) {
    json_t *object = json_pack("{so so}", "criteria", resolved(scope, reviewer->prompt), "role",
                               describe_role(reviewer->role));
    set_agents(object, scope->plan, reviewer);
    return object;
}

/* With the cell's place in its matrix, by which a study groups its tasks. */
static json_t *describe_trials(const struct node *node) {
    json_t *cell = json_object();
    for (int i = 0; i < node->group->n_axes; i++)
        set(cell, node->group->axes[i].name,
            json_string(node->group->axes[i].labels[cell_choice(node->group, node->cell, i)]));
    return json_pack("{sI sf ss* ss so}", "count", (json_int_t)node->trials->count, "min_pass",
                     node->trials->min_pass, "compare", node->trials->compare, "study", node->group->id,
                     "cell", cell);
}

static json_t *describe_check_timeouts(struct checks checks) {
    json_t *timeouts = NULL;
    for (int i = 0; i < checks.count; i++) {
        if (checks.items[i].timeout && checks.items[i].timeout != DEFAULT_TIMEOUT) {
            timeouts = timeouts ?: json_object();
            set_duration(timeouts, checks.items[i].name, checks.items[i].timeout);
        }
    }
    return timeouts;
}

static json_t *describe_expansion(const struct expansion *expansion) {
    return json_pack("{so sI sI}", "writes", describe_globs(expansion->writes), "max_nodes",
                     (json_int_t)expansion->max_nodes, "max_depth", (json_int_t)expansion->max_depth);
}

static json_t *describe_repair(const struct repair *repair) {
    json_t *object = json_pack("{sI ss}", "attempts", (json_int_t)repair->attempts, "mode",
                               repair->mode == REPAIR_ALL ? "all" : "governed");
    set_count(object, "max_tokens", repair->max_tokens);
    return object;
}

static json_t *describe_network(const struct node *node) {
    if (!node->isolated || !node->network.is_limited)
        return node->isolated && node->network.is_stated ? json_string("any") : NULL;
    json_t *hosts = json_array();
    for (int i = 0; i < node->network.n_hosts; i++) {
        g_autofree char *host = host_format(&node->network.hosts[i]);
        json_array_append_new(hosts, json_string(host));
    }
    return hosts;
}

static json_t *describe_services(struct scope *scope, struct services services) {
    json_t *all = services.count ? json_object() : NULL;
    for (const struct service *service = services.items; all && service < services.items + services.count;
         service++) {
        json_t *entry = json_object();
        json_object_set_new(all, service->name, entry);
        set(entry, "run",
            service->run.script ? resolved(scope, service->run.written)
                                : resolved_words(scope, service->run.words));
        set_count(entry, "port", service->ready.port);
        set(entry, "file", resolved(scope, service->ready.file));
        set(entry, "matches", resolved(scope, service->ready.matches));
    }
    return all;
}

static json_t *describe_dir(struct scope *scope) {
    const struct plan *plan = scope->plan;
    if (!scope->node->dir && scope->unit->dir == plan->folder)
        return NULL;
    g_autofree char *name = scope_text(scope, scope->node->dir ?: ".", NULL);
    g_autofree char *path = g_canonicalize_filename(name, scope->unit->dir);
    return g_str_equal(path, plan->folder) ? NULL : relative_to_plan(plan, path);
}

json_t *node_definition(const struct plan *plan, const struct node *node) {
    struct scope scope = scope_of(plan, node);
    json_t *object = json_object(), *needs = node->n_needs ? json_array() : NULL;
    for (int i = 0; i < node->n_needs; i++)
        json_array_append_new(needs, json_string_nocheck(plan->nodes[node->needs[i]].id));
    set(object, "run",
        node->run.script ? resolved(&scope, node->run.written) : resolved_words(&scope, node->run.words));
    set(object, "shell", node->run.script ? json_true() : NULL);
    set(object, "prompt", resolved(&scope, node->prompt));
    set(object, "needs", needs);
    set(object, "if", json_string(node->condition));
    set(object, "matrix", node->kind == NODE_MATRIX ? tree_to_json(node->group->matrix, true) : NULL);
    set(object, "inputs", describe_globs(node->inputs));
    set(object, "env", with_variables(with_variables(NULL, node->unit->env, NULL), node->env, &scope));
    set(object, "dir", describe_dir(&scope));
    set_duration(object, "timeout", node->timeout);
    set_duration(object, "idle_timeout", node->idle_timeout);
    set_count(object, "retries", node->retries);
    set(object, "lock", json_string(node->lock));
    set(object, "branch", json_string(node->branch));
    set(object, "commit", resolved(&scope, node->commit));
    set(object, "secrets", resolved_words(&scope, node->secrets));
    set(object, "allow_failure", node->allow_failure ? json_true() : NULL);
    set(object, "verify", describe_checks(&scope, node->verify));
    set(object, "baseline", node->baseline ? json_string(baseline_names[node->baseline]) : NULL);
    set(object, "base_run", node->skips_base_run ? json_false() : NULL);
    set(object, "tests", node->tests ? json_string(tests_names[node->tests]) : NULL);
    set(object, "writes", node->limits_writes ? describe_globs(node->writes) : NULL);
    set(object, "protect", describe_globs(node->protect));
    set(object, "hidden", describe_globs(node->hidden));
    set(object, "hidden_outside", describe_words(plan, node->hidden_outside));
    set(object, "outputs", describe_globs(node->outputs));
    set(object, "setup", node->setup.count ? resolved_words(&scope, node->setup.items->run.words) : NULL);
    set(object, "services", describe_services(&scope, node->services));
    set(object, "network", describe_network(node));
    set(object, "workspace", node->backend ? json_string(backend_names[node->backend]) : NULL);
    set(object, "owner", node->owner ? json_string(node->owner->id) : NULL);
    set(object, "planner", node->planner && !node->owner ? json_string(node->planner->id) : NULL);
    set_count(object, "trial", node->trial);
    set(object, "check_timeouts", node->trial ? describe_check_timeouts(node->verify) : NULL);
    set(object, "trials", node->kind == NODE_TALLY ? describe_trials(node) : NULL);
    set(object, "expand", node->expansion ? describe_expansion(node->expansion) : NULL);
    set_count(object, "revise", node->revise);
    if (node->prompt) {
        set_agents(object, plan, node);
        set(object, "budget", budget_encode(node->budget));
        set(object, "role", describe_role(node->role));
        set(object, "repair", describe_repair(&node->repair));
    }
    return object;
}

bool definition_key_is_limit(const char *key) {
    return text_index((const char *[]){"timeout", "idle_timeout", "check_timeouts", "retries", "repair",
                                       "allow_failure", "workspace", "budget", "if", "revise", "expand",
                                       "base_run", "lock", "branch", "commit", NULL},
                      key) >= 0;
}
