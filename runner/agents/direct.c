/* `uses: openai` and `uses: anthropic`: fleetrun is its own agent, started like any other, so that its tools
 * see the node's workspace and stop with it. The other side is in model/. */
#include "runner/agents/command.h"
#include "runner/agents/model/model.h"

static void add_option(struct startup *startup, const char *name, const char *value) {
    g_autofree char *word = value ? g_strconcat("--", name, "=", value, NULL) : NULL;
    if (word)
        startup_add(startup, word, NULL);
}

static void add_number(struct startup *startup, const char *name, gint64 number) {
    g_autofree char *value = g_strdup_printf("%ld", number);
    add_option(startup, name, value);
}

static bool prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    G_GNUC_UNUSED GError **error) {
    startup_add(startup, "/proc/self/exe", MODEL_COMMAND, NULL);
    add_option(startup, "api", agent_kinds[stream->agent->uses].name);
    add_option(startup, "base-url", stream->agent->base_url);
    add_option(startup, "key-env", stream->agent->key_env);
    add_option(startup, "model", stream->model);
    add_option(startup, "effort", stream->effort);
    add_number(startup, "tools", stream->role->tools);
    add_number(startup, "max-calls", stream->role->max_tool_calls);
    for (int i = 0; i < briefing->denied_programs.count; i++)
        add_option(startup, "deny", briefing->denied_programs.items[i]);
    return true;
}

const struct adapter direct_adapter = {
    .own_size = sizeof(struct command_state), .prepare = prepare, .translate = command_translate};
