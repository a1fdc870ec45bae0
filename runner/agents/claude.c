/* `uses: claude`: how Claude Code is started. */
#include "runner/agents/claude.h"

#include "spec/text/text.h"

const struct known_tool claude_tools[] = {
    {"Read", TOOL_READ},
    {"Grep", TOOL_SEARCH},
    {"Glob", TOOL_SEARCH},
    {"Edit", TOOL_EDIT},
    {"Write", TOOL_EDIT},
    {"NotebookEdit", TOOL_EDIT},
    {"Bash", TOOL_SHELL},
    {"Monitor", TOOL_SHELL},
    {"WebFetch", TOOL_WEB},
    {"WebSearch", TOOL_WEB},
    {"Task", TOOL_DELEGATE},
    {"Agent", TOOL_DELEGATE},
    {"Workflow", TOOL_DELEGATE},
    {"SendMessage", TOOL_DELEGATE},
    {"Skill", TOOL_OTHER},
    {"TodoWrite", BOOKKEEPING},
    {"TaskCreate", BOOKKEEPING},
    {"TaskGet", BOOKKEEPING},
    {"TaskList", BOOKKEEPING},
    {"TaskUpdate", BOOKKEEPING},
    {"ToolSearch", BOOKKEEPING},
    {"EnterPlanMode", BOOKKEEPING},
    {"ExitPlanMode", BOOKKEEPING},
    {"StructuredOutput", BOOKKEEPING},
    {0},
};

static char *list_tools(unsigned kinds) {
    GString *list = g_string_new(NULL);
    for (const struct known_tool *tool = claude_tools; tool->name; tool++)
        if (tool->kind & kinds)
            g_string_append_printf(list, "%s%s", list->len ? "," : "", tool->name);
    return g_string_free(list, false);
}

/* `bypassPermissions` is refused to root, so even an agent with no role gets a list. */
static void add_restrictions(struct startup *startup, unsigned kinds) {
    g_autofree char *allowed = list_tools(kinds);
    if (!(kinds & TOOL_OTHER))
        startup_add(startup, "--tools", allowed, "--strict-mcp-config", NULL);
    if (*allowed)
        startup_add(startup, "--allowedTools", allowed, NULL);
    startup_add(startup, "--permission-mode", "dontAsk", NULL);
}

static void add_choices(const struct agent_stream *stream, double cost, struct startup *startup) {
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (stream->model)
        startup_add(startup, "--model", stream->model, NULL);
    if (stream->effort)
        startup_add(startup, "--effort", stream->effort, NULL);
    if (cost > 0 && !stream->agent->price.known) /* the CLI counts by its own prices */
        startup_add(startup, "--max-budget-usd", g_ascii_formatd(number, sizeof number, "%.9g", cost), NULL);
}

static void add_provider(const struct agent *agent, struct startup *startup) {
    if (agent->key_env && text_index(agent_kinds[AGENT_CLAUDE].keys, agent->key_env) < 0)
        startup_pass_key(startup, agent, "ANTHROPIC_API_KEY");
    if (!agent->base_url)
        return;
    invocation_set(startup->invocation, "ANTHROPIC_BASE_URL", agent->base_url);
    /* An `env` in the user's settings would outrank the variable. */
    g_autoptr(GString) settings = g_string_new("{\"env\":{");
    json_put_text(settings, "ANTHROPIC_BASE_URL", agent->base_url);
    startup_add(startup, "--settings", g_string_append(settings, "}}")->str, NULL);
}

/* `client_composed` says that no person typed this, so the CLI looks for no /command or @file in it. */
static char *wrap_prompt(const char *prompt) {
    GString *line =
        g_string_new("{\"type\":\"user\",\"client_composed\":true,\"message\":{\"role\":\"user\"");
    json_put_text(line, "content", prompt);
    return g_string_free(g_string_append(line, "}}\n"), false);
}

static bool prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    G_GNUC_UNUSED GError **error) {
    startup_add_program(startup, stream->agent);
    startup_add(startup, "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
                "--include-partial-messages", NULL);
    add_restrictions(startup, stream->role->tools);
    add_choices(stream, briefing->budget.cost, startup);
    add_provider(stream->agent, startup);
    startup_add_args(startup, stream->agent);
    startup_default(startup, "CLAUDE_CODE_MAX_RETRIES", "3");
    startup_default(startup, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"); /* one outlives the result */
    startup_default(startup, "CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"); /* it would outlive a refused attempt */
    startup_default(startup, "DISABLE_AUTOUPDATER", "1");
    startup_keep_state(startup, "CLAUDE_CONFIG_DIR", ".claude");
    g_ptr_array_add(startup->writable,
                    g_build_filename(invocation_get(startup->invocation, "HOME") ?: g_get_home_dir(),
                                     ".claude.json", NULL));
    startup->input = wrap_prompt(briefing->prompt);
    return true;
}

const struct adapter claude_adapter = {.own_size = sizeof(struct claude),
                                       .prepare = prepare,
                                       .translate = claude_translate,
                                       .finish = claude_finish};
