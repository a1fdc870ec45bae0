/* Reads a fleet, and finds a node's agent in it. */
#include "spec/plan/loader.h"

#include <string.h>

static void read_uses(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "kind of agent", (const char *[]){"command", NULL});
}

static void read_output(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "output", (const char *[]){"text", "events", NULL});
}

/* The words are filled in now, and a program given by path is found from the file that names it. */
static void read_run(struct loader *loader, const struct tree *value, void *field) {
    struct command *command = field;
    read_words(loader, value,
               "quote it to pass it as text, or move it into a script; an agent has no `shell: true`",
               command);
    for (int i = 0; i < command->words.count; i++) {
        const struct tree word = {.at = value->at, .text = command->words.items[i], .quoted = true};
        read_text(loader, &word, &command->words.items[i]);
    }
    if (command->words.count && strchr(command->words.items[0], '/')) {
        g_autofree char *folder = g_path_get_dirname(value->at.source->path);
        command->words.items[0] =
            arena_take(loader->arena, g_canonicalize_filename(command->words.items[0], folder));
    }
}

#define FIELD(name) offsetof(struct agent, name)
static const struct key agent_keys[] = {
    {"uses", read_uses, FIELD(uses), 0},
    {"run", read_run, FIELD(run), 0},
    {"output", read_output, FIELD(output), 0},
    {"env", read_variables, FIELD(env), 0},
    {.name = "model"},
    {.name = "tags"},
    {.name = "slots"},
    {.name = "efforts"},
    {.name = "price"},
    {.name = "base_url"},
    {.name = "key_env"},
    {.name = "program"},
    {.name = "args"},
};
static const struct form agent_form = FORM("an agent", agent_keys);

static void read_agents(struct loader *loader, const struct tree *value, G_GNUC_UNUSED void *field) {
    if (!expect_map(loader, value, "agents"))
        return;
    for (size_t i = 0; i < value->count; i++) {
        const struct tree *name = tree_key(value, i), *map = tree_value(value, i);
        struct agent *agent = ARENA_NEW(loader->arena, struct agent, 1);
        agent->name = name->text;
        g_ptr_array_add(loader->plan->fleet.agents, agent);
        if (!form_read(loader, &agent_form, map, agent))
            continue;
        if (!tree_get(map, "uses"))
            complain(loader, name, "agent '%s' doesn't say what it uses" HINT "add `uses: command`",
                     name->text);
        else if (agent->uses == AGENT_COMMAND && !tree_get(map, "run"))
            complain(loader, name, "agent '%s' has no command" HINT "add `run: [./my-agent]`", name->text);
    }
}

static void read_policy(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"writable", read_writable, offsetof(struct policy, writable), 0},
        {.name = "allow_programs"},
        {.name = "deny_programs"},
        {.name = "deny_tools"},
        {.name = "max_timeout"},
    };
    form_read(loader, &(struct form)FORM("a policy", keys), value, field);
}

static const struct key fleet_keys[] = {
    {"agents", read_agents, 0, 0},
    {"roles", read_roles, 0, 0},
    {.name = "routing"},
    {.name = "routes"},
    {"policy", read_policy, offsetof(struct fleet, policy), 0},
    {.name = "breaker"},
    {.name = "launcher"},
    {.name = "bus"},
};
static const struct form fleet_form = FORM("a fleet", fleet_keys);

void load_fleet(struct loader *loader, const struct tree *fleet) {
    form_read(loader, &fleet_form, fleet, &loader->plan->fleet);
}

void read_agent(struct loader *loader, const struct tree *value, void *field) {
    const char *name = text_of(loader, value);
    const GPtrArray *agents = loader->plan->fleet.agents;
    g_autofree const char **known = g_new0(const char *, agents->len + 1);
    for (guint i = 0; i < agents->len; i++)
        known[i] = ((const struct agent *)agents->pdata[i])->name;
    int index = text_index(known, name);
    if (index >= 0)
        *(const struct agent **)field = agents->pdata[index];
    else if (name && agents->len)
        complain_unknown(loader, value, "agent", name, known);
    else if (name)
        complain(loader, value, "unknown agent '%s'" HINT "define it under `fleet: {agents: …}`", name);
}
