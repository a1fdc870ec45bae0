#include "verify/planning.h"

#include "spec/plan/expansion.h"
#include "spec/text/text.h"

#include <string.h>

enum { MAX_SUMMARY_SIZE = 160 };

static void describe_roles(const struct plan *plan, const struct expansion *expansion, GString *prompt) {
    g_autoptr(GPtrArray) roles = plan_roles(plan);
    g_string_append_printf(prompt, "\nRoles, with their tools. A task that names none gets %s.\n",
                           expansion->role ? "the plan's own" : "`worker`");
    for (guint i = 0; i < roles->len; i++) {
        const struct role *role = roles->pdata[i];
        if (!expansion_allows(expansion, role))
            continue;
        const char *instructions = role->instructions ?: "", *stop = strstr(instructions, ". ");
        g_autofree char *tools = tools_describe(role->tools),
                        *sentence = g_strndup(instructions, stop ? (size_t)(stop + 1 - instructions)
                                                                 : strlen(instructions)),
                        *summary = text_one_line(sentence, MAX_SUMMARY_SIZE);
        g_string_append_printf(
            prompt, "- %s (%s): %s\n", role->name, tools,
            g_str_equal(role->name, TEAM_LEAD) ? "Splits its goal into tasks again, as you do." : summary);
    }
}

static void describe_agents(const struct plan *plan, const struct expansion *expansion, GString *prompt) {
    for (guint i = 0, shown = 0; i < plan->fleet.agents->len; i++) {
        const struct agent *agent = plan->fleet.agents->pdata[i];
        if (!agent->declared)
            continue;
        if (!shown++)
            g_string_append(prompt, expansion->chooses_agents
                                        ? "\nAgents. A task may name one as its `agent`.\n"
                                        : "\nAgents. The plan chooses among them.\n");
        g_string_append_printf(prompt, "- %s: %s, %ld at once", agent->name,
                               agent->model ?: agent_kinds[agent->uses].name, agent->slots);
        for (int j = 0; j < agent->tags.count; j++)
            g_string_append_printf(prompt, "%s%s", j ? ", " : "; good for ", agent->tags.items[j]);
        g_string_append_c(prompt, '\n');
    }
}

void planning_describe(const struct plan *plan, const struct node *planner, GString *prompt) {
    const struct expansion *expansion = planner->expansion;
    g_autofree char *writes = globs_describe(expansion->writes);
    g_string_append_printf(
        prompt,
        "\n# Your answer: a graph of tasks\n\n"
        "Other agents will do the work. Each starts knowing nothing, so every task costs a new reading of "
        "the code. Splitting is worth that only for parts that are large and touch different files. If the "
        "work is small, or its steps hang closely together, give one task.\n\n"
        "Answer with one JSON object and nothing else:\n"
        "{\"tasks\": [{\"id\": \"short-name\", \"goal\": \"all that its agent must know\", "
        "\"needs\": [\"ids of tasks that it builds on\"], \"writes\": [\"globs\"], "
        "\"acceptance\": [\"what must be true\"], \"role\": \"a role\"}]}\n\n"
        "- Only `id` and `goal` are required. A task cannot bring a command or a check of its own.\n"
        "- Give at most %ld tasks.\n"
        "- `writes` are paths from the project's root, within: %s. A task's work is refused if it changes "
        "anything else.\n"
        "- Tasks run side by side if their `writes` are apart and neither needs the other.\n",
        expansion->max_nodes - expansion->root->taken, writes);
    for (int i = 0; i < expansion->verify.count; i++)
        g_string_append_printf(prompt,
                               "- Each task that may edit must pass the check `%s`, with only its own work "
                               "and that of its needs.\n",
                               expansion->verify.items[i].name);
    describe_roles(plan, expansion, prompt);
    describe_agents(plan, expansion, prompt);
}
