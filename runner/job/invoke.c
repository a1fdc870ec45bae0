#include "runner/job/invoke.h"

#include "spec/plan/script.h"
#include "spec/plan/secrets.h"

#include <unistd.h>

struct audience {
    const struct execution *execution;
    const struct agent *agent; /* NULL for a check or a command */
};

static bool is_withheld(void *data, const char *name, const char *value) {
    const struct audience *audience = data;
    const struct node *node = audience->execution->node;
    return node->prompt && !(audience->agent && agent_owns_key(audience->agent, name)) &&
           secret_is_withheld(audience->execution->host->plan, node, name, value);
}

static struct invocation *begin(struct execution *execution, const struct agent *agent, GError **error) {
    struct audience audience = {execution, agent};
    g_autoptr(Invocation) invocation = invocation_new(execution->dir, environ);
    char number[24];
    g_snprintf(number, sizeof number, "%ld", execution->job->attempt->number);
    invocation_set(invocation, "PWD", execution->dir);
    invocation_set(invocation, "FLEETRUN_RUN", execution->host->folder->id);
    const struct node *named = execution->node;
    int trial = 0;
    for (; named->owner; named = named->owner)
        trial = MAX(trial, named->trial);
    invocation_set(invocation, "FLEETRUN_NODE", named->id);
    invocation_set(invocation, "FLEETRUN_ATTEMPT", number);
    g_snprintf(number, sizeof number, "%d", MAX(trial, 1));
    if (trial || execution->node->prompt)
        invocation_set(invocation, "FLEETRUN_TRIAL", number);
    if (agent)
        invocation_set(invocation, "FLEETRUN_ROLE", execution->node->role->name ?: "");
    if (execution->node->prompt)
        invocation_filter(invocation, is_withheld, &audience);
    const struct variables *shared = &execution->node->unit->env;
    for (int i = 0; i < shared->count; i++)
        if (!is_withheld(&audience, shared->items[i].name, shared->items[i].value))
            invocation_set(invocation, shared->items[i].name, shared->items[i].value);
    for (int i = 0; agent && i < agent->env.count; i++)
        invocation_set(invocation, agent->env.items[i].name, agent->env.items[i].value);
    for (int i = 0; i < execution->node->env.count; i++) {
        const struct variable *variable = &execution->node->env.items[i];
        g_autofree char *value = scope_variable(&execution->scope, variable->value, error);
        if (!value)
            return NULL;
        invocation_set(invocation, variable->name, value);
    }
    return g_steal_pointer(&invocation);
}

static bool add_script(struct execution *execution, struct invocation *invocation,
                       const struct command *command, GError **error) {
    const char *words[] = {"bash", "-e", "-o", "pipefail", "-c", command->script};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        invocation_add(invocation, words[i]);
    for (int i = 0; i < command->n_values; i++) {
        g_autofree char *name = g_strdup_printf(SCRIPT_VARIABLE "%d", i + 1);
        g_autofree char *value = scope_text(&execution->scope, command->values[i].template, error);
        if (!value)
            return false;
        gint64 number = 0;
        if (command->values[i].arithmetic &&
            !g_ascii_string_to_signed(value, 10, G_MININT64, G_MAXINT64, &number, NULL))
            return fail(
                error, "%s is used in arithmetic, but is not a whole number" HINT "bash would run it as code",
                command->values[i].template);
        g_autofree char *decimal = g_strdup_printf("%ld", number); /* bash reads 010 as eight */
        invocation_set(invocation, name, command->values[i].arithmetic ? decimal : value);
    }
    return true;
}

struct invocation *invoke_command(struct execution *execution, const struct command *command,
                                  GError **error) {
    g_autoptr(Invocation) invocation = begin(execution, NULL, error);
    if (!invocation || (command->script && !add_script(execution, invocation, command, error)))
        return NULL;
    for (int i = 0; i < command->words.count; i++) {
        char *word = scope_text(&execution->scope, command->words.items[i], error);
        if (!word)
            return NULL;
        g_ptr_array_add(invocation->argv, word);
    }
    return g_steal_pointer(&invocation);
}

struct invocation *invoke_agent(struct execution *execution, GError **error) {
    return begin(execution, execution->job->assignment->agent, error);
}
