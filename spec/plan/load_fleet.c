#include "spec/plan/load_fleet.h"

#include "spec/plan/assign.h"
#include "spec/plan/load_command.h"
#include "spec/plan/load_launcher.h"
#include "spec/plan/load_network.h"
#include "spec/plan/load_role.h"
#include "spec/plan/load_writes.h"
#include "spec/plan/values.h"

#include <string.h>

enum { DEFAULT_BREAKER_FAILURES = 3, DEFAULT_BUS_TRIES = 3 };
#define DEFAULT_BUS_TTL (300 * G_TIME_SPAN_SECOND)
#define DEFAULT_BUS_POLL G_TIME_SPAN_SECOND
#define DEFAULT_BREAKER_COOLDOWN (30 * G_TIME_SPAN_SECOND)

static void read_uses(struct loader *loader, const struct tree *value, void *field) {
    const char *names[AGENT_KINDS + 1] = {0};
    for (int kind = 0; kind < AGENT_KINDS; kind++)
        names[kind] = agent_kinds[kind].name;
    *(int *)field = choice_of(loader, value, "kind of agent", names);
}

static void read_output(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "output", (const char *[]){"text", "events", NULL});
}

/* A program given by path is found from the file that names it. */
static void read_run(struct loader *loader, const struct tree *value, void *field) {
    struct command *command = field;
    read_fixed_words(loader, value,
                     "quote it to pass it as text, or move it into a script; an agent has no `shell: true`",
                     &command->words);
    if (command->words.count && strchr(command->words.items[0], '/')) {
        g_autofree char *folder = g_path_get_dirname(value->at.source->path);
        command->words.items[0] =
            arena_take(loader->arena, g_canonicalize_filename(command->words.items[0], folder));
    }
}

static void read_efforts(struct loader *loader, const struct tree *value, void *field) {
    struct strings *efforts = field;
    efforts->items = ARENA_NEW(loader->arena, const char *, list_size(value));
    for (unsigned i = 0; i < list_size(value); i++) {
        read_effort(loader, list_item(value, i), &efforts->items[efforts->count]);
        efforts->count += efforts->items[efforts->count] != NULL;
    }
}

static void read_price(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"input", read_amount, offsetof(struct price, input), 0},
        {"output", read_amount, offsetof(struct price, output), 0},
    };
    ((struct price *)field)->known = true;
    if (form_read(loader, &(struct form)FORM("a price", keys), value, field) &&
        !(tree_get(value, "input") && tree_get(value, "output")))
        complain(loader, value, "a price needs `input` and `output`" HINT "give each for a million tokens");
}

static void read_url(struct loader *loader, const struct tree *value, void *field) {
    const char *url = text_of(loader, value);
    if (url && is_web_address(url))
        *(const char **)field = url;
    else if (url)
        complain(loader, value,
                 "this is no http or https address without a password" HINT
                 "write it like http://localhost:8000/v1");
}

static void read_secret_name(struct loader *loader, const struct tree *value, const char *key, void *field) {
    const char *name = text_of(loader, value);
    if (name && (!*name || name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")])) {
        /* With no place, the line is not quoted: it may well hold the key itself. */
        diagnose(loader->diagnostics, (struct place){0},
                 "%s:%d: `%s` is not the name of a variable" HINT "give the name, never the key",
                 value->at.source->name, value->at.line, key);
    } else if (name) {
        *(const char **)field = name;
        g_hash_table_add(loader->plan->secret_names, (void *)name);
    }
}

static void read_key_env(struct loader *loader, const struct tree *value, void *field) {
    read_secret_name(loader, value, "key_env", field);
}

enum { NOT_FOR_COMMANDS = 1, NOT_FOR_CLIS = 2, NOT_FOR_APIS = 4 };
enum { KEY_USES, KEY_RUN, KEY_MODEL, KEY_EFFORT, KEY_PRICE };

#define FIELD(name) offsetof(struct agent, name)
static const struct key agent_keys[] = {
    [KEY_USES] = {"uses", read_uses, FIELD(uses), 0},
    [KEY_RUN] = {"run", read_run, FIELD(run), NOT_FOR_CLIS | NOT_FOR_APIS},
    [KEY_MODEL] = {"model", read_text, FIELD(model), 0},
    [KEY_EFFORT] = {"effort", read_text, FIELD(effort), 0},
    [KEY_PRICE] = {"price", read_price, FIELD(price), 0},
    {"output", read_output, FIELD(output), NOT_FOR_CLIS | NOT_FOR_APIS},
    {"program", read_run, FIELD(run), NOT_FOR_COMMANDS | NOT_FOR_APIS},
    {"args", read_strings, FIELD(args), NOT_FOR_COMMANDS | NOT_FOR_APIS},
    {"base_url", read_url, FIELD(base_url), NOT_FOR_COMMANDS},
    {"key_env", read_key_env, FIELD(key_env), 0},
    {"env", read_variables, FIELD(env), 0},
    {"efforts", read_efforts, FIELD(efforts), 0},
    {"tags", read_strings, FIELD(tags), 0},
    {"slots", read_positive, FIELD(slots), 0},
};
static const struct form agent_form = FORM("an agent", agent_keys);

static struct agent *add_agent(struct loader *loader, const char *name) {
    GPtrArray *agents = loader->plan->fleet.agents;
    struct agent *agent = ARENA_NEW(loader->arena, struct agent, 1);
    *agent = (struct agent){.name = name, .index = (int)agents->len, .slots = DEFAULT_SLOTS};
    g_ptr_array_add(agents, agent);
    return agent;
}

static void check_agent(struct loader *loader, const struct tree *name, const struct agent *agent,
                        const struct tree *const *values) {
    const struct kind_facts *kind = &agent_kinds[agent->uses];
    unsigned not_for_others = kind->is_cli ? NOT_FOR_CLIS : NOT_FOR_APIS;
    unsigned unfit = agent->uses == AGENT_COMMAND ? NOT_FOR_COMMANDS : not_for_others;
    for (int i = 0; i < agent_form.n_keys; i++)
        if (values[i] && agent_keys[i].flags & unfit)
            complain(loader, values[i], "`%s` has no meaning for `uses: %s`" HINT "remove it%s",
                     agent_keys[i].name, kind->name,
                     kind->is_cli ? "; `program` and `args` change how a CLI starts" : "");
    if (unfit == NOT_FOR_COMMANDS && !values[KEY_RUN])
        complain(loader, name, "agent '%s' has no command" HINT "add `run: [./my-agent]`", agent->name);
    if (unfit == NOT_FOR_APIS && !values[KEY_MODEL])
        complain(loader, name, "agent '%s' has no model" HINT "add `model`, as its server names it",
                 agent->name);
    if (unfit == NOT_FOR_COMMANDS && values[KEY_PRICE] && agent->output == OUTPUT_TEXT)
        complain(loader, values[KEY_PRICE],
                 "a text agent reports no tokens to price" HINT
                 "have it print events, and set `output: events`");
}

static void read_agents(struct loader *loader, const struct tree *value, G_GNUC_UNUSED void *field) {
    if (!expect_map(loader, value, "agents"))
        return;
    for (size_t i = 0; i < value->count; i++) {
        const struct tree *name = tree_key(value, i), *values[MAX_KEYS] = {0};
        struct agent *agent = add_agent(loader, name->text);
        agent->declared = true;
        if (!form_collect(loader, &agent_form, tree_value(value, i), values))
            continue;
        form_apply(loader, &agent_form, values, agent);
        if (!values[KEY_USES])
            complain(loader, name,
                     "agent '%s' doesn't say what it uses" HINT "add `uses: claude`, for example",
                     name->text);
        else if (agent->uses >= 0)
            check_agent(loader, name, agent, values);
        agent->uses = MAX(agent->uses, 0);
        check_effort(loader, values[KEY_EFFORT], agent->effort, agent);
    }
}

void read_agent(struct loader *loader, const struct tree *value, void *field) {
    const char *name = text_of(loader, value);
    const GPtrArray *agents = loader->plan->fleet.agents;
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, true);
    for (guint i = 0; name && i < agents->len; i++) {
        const struct agent *agent = agents->pdata[i];
        g_ptr_array_add(known, (void *)agent->name);
        if (g_str_equal(agent->name, name)) {
            *(const struct agent **)field = agent;
            return;
        }
    }
    bool only_declared = unit_is_bound(loader->plan, loader->scope.unit);
    for (int kind = 0; name && !only_declared && kind < AGENT_KINDS; kind++) {
        if (agent_kinds[kind].is_cli && g_str_equal(agent_kinds[kind].name, name)) {
            struct agent *agent = *(struct agent **)field = add_agent(loader, name);
            agent->uses = kind;
            return;
        }
        if (agent_kinds[kind].is_cli)
            g_ptr_array_add(known, (void *)agent_kinds[kind].name);
    }
    if (name)
        complain_unknown(loader, value, "agent", name, (const char *const *)known->pdata);
}

static void read_routes(struct loader *loader, const struct tree *value, G_GNUC_UNUSED void *field) {
    static const struct key keys[] = {
        {"agent", read_agent, offsetof(struct route, agent), 0},
        {"model", read_text, offsetof(struct route, model), 0},
        {"effort", read_text, offsetof(struct route, effort), 0},
    };
    for (size_t i = 0; expect_map(loader, value, "routes") && i < value->count; i++) {
        struct route *route = ARENA_NEW(loader->arena, struct route, 1);
        g_hash_table_insert(loader->plan->fleet.routes, (void *)tree_key(value, i)->text, route);
        if (tree_value(value, i)->kind == TREE_SCALAR)
            read_agent(loader, tree_value(value, i), &route->agent);
        else
            form_read(loader, &(struct form)FORM("a route", keys), tree_value(value, i), route);
        check_effort(loader, tree_get(tree_value(value, i), "effort"), route->effort, route->agent);
    }
}

static void read_routing(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field =
        choice_of(loader, value, "routing",
                  (const char *[]){"least-loaded", "round-robin", "tag", "adaptive", "random", NULL});
}

static void read_denied_tools(struct loader *loader, const struct tree *value, void *field) {
    for (unsigned i = 0; i < list_size(value); i++) {
        int index = choice_of(loader, list_item(value, i), "tool", tool_names);
        *(unsigned *)field |= index < 0 ? 0 : 1U << index;
    }
}

static void read_policy(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"writable", read_writable, offsetof(struct policy, writable), 0},
        {"readable", read_writable, offsetof(struct policy, readable), 0},
        {"network", read_network, offsetof(struct policy, network), 0},
        {"allow_programs", read_strings, offsetof(struct policy, allow_programs), 0},
        {"deny_programs", read_strings, offsetof(struct policy, deny_programs), 0},
        {"deny_tools", read_denied_tools, offsetof(struct policy, deny_tools), 0},
        {"max_timeout", read_duration, offsetof(struct policy, max_timeout), 0},
    };
    form_read(loader, &(struct form)FORM("a policy", keys), value, field);
}

static void read_breaker(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"failures", read_positive, offsetof(struct breaker, failures), 0},
        {"cooldown", read_duration, offsetof(struct breaker, cooldown), 0},
    };
    ((struct breaker *)field)->given = form_read(loader, &(struct form)FORM("a breaker", keys), value, field);
}

static void read_token_env(struct loader *loader, const struct tree *value, void *field) {
    read_secret_name(loader, value, "token_env", field);
}

static void read_fact_types(struct loader *loader, const struct tree *value, void *field) {
    const struct strings *types = field;
    read_strings(loader, value, field);
    for (int i = 0; i < types->count; i++)
        if (!g_regex_match_simple("^[A-Za-z0-9_-]+(\\.[A-Za-z0-9_-]+)*$", types->items[i], 0, 0))
            complain(loader, value, "'%s' is no type of fact" HINT "write a dotted name, such as task.done",
                     types->items[i]);
}

static void read_bus(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"url", read_url, offsetof(struct bus_settings, url), 0},
        {"author", read_text, offsetof(struct bus_settings, author), 0},
        {"interests", read_strings, offsetof(struct bus_settings, interests), 0},
        {"publishes", read_fact_types, offsetof(struct bus_settings, publishes), 0},
        {"token_env", read_token_env, offsetof(struct bus_settings, token_env), 0},
        {"claim_timeout", read_duration, offsetof(struct bus_settings, claim_timeout), 0},
        {"ttl", read_duration, offsetof(struct bus_settings, ttl), 0},
        {"poll", read_duration, offsetof(struct bus_settings, poll), 0},
        {"max_tries", read_positive, offsetof(struct bus_settings, max_tries), 0},
    };
    struct bus_settings *bus = field;
    *bus = (struct bus_settings){
        .ttl = DEFAULT_BUS_TTL, .poll = DEFAULT_BUS_POLL, .max_tries = DEFAULT_BUS_TRIES};
    if (value->kind == TREE_SCALAR)
        read_url(loader, value, &bus->url);
    else if (form_read(loader, &(struct form)FORM("a bus", keys), value, bus) && !tree_get(value, "url"))
        complain(loader, value, "the bus has no address" HINT "add `url: http://HOST:PORT`");
}

static const struct key fleet_keys[] = {
    {"agents", read_agents, 0, 0},
    {"roles", read_roles, 0, 0},
    {"routes", read_routes, 0, 0},
    {"routing", read_routing, offsetof(struct fleet, routing), 0},
    {"policy", read_policy, offsetof(struct fleet, policy), 0},
    {"breaker", read_breaker, offsetof(struct fleet, breaker), 0},
    {"budget", read_budget, offsetof(struct fleet, budget), 0},
    {"launcher", read_launcher, offsetof(struct fleet, launcher), 0},
    {"bus", read_bus, offsetof(struct fleet, bus), 0},
};

void load_fleet(struct loader *loader, const struct tree *fleet) {
    loader->plan->fleet.breaker = (struct breaker){false, DEFAULT_BREAKER_FAILURES, DEFAULT_BREAKER_COOLDOWN};
    if (tree_get(fleet, "nodes"))
        complain(loader, fleet,
                 "this is a plan, not a fleet" HINT "move its `fleet` into a file, and name that");
    else if (fleet)
        form_read(loader, &(struct form)FORM("a fleet", fleet_keys), fleet, &loader->plan->fleet);
}
