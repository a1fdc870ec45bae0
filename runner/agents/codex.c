/* `uses: codex`: how Codex is started. Every setting is an argument, so the user's config.toml stays theirs.
 */
#include "runner/agents/codex.h"

#include "runner/agents/readonly_command.h"

#include <string.h>

#define PROVIDER "model_providers.fleetrun."

enum { LOOKING = TOOL_READ | TOOL_SEARCH, MAX_SETTING_SIZE = 100 << 10, MAX_MENTION_SIZE = 1024 };

static void set(struct startup *startup, const char *setting) {
    startup_add(startup, "-c", setting, NULL);
}

/* A JSON string is a TOML string too. */
static void set_text(struct startup *startup, const char *key, const char *text) {
    g_autoptr(GString) setting = g_string_new(key);
    json_append_escaped(g_string_append(setting, "=\""), text, strlen(text));
    set(startup, g_string_append_c(setting, '"')->str);
}

/* Under Landlock its own sandbox cannot start, and then every command fails while the run succeeds. */
static const char *choose_sandbox(unsigned tools, bool landlocked) {
    if (landlocked || tools == TOOLS_ALL)
        return "danger-full-access";
    return tools & (TOOL_EDIT | TOOL_SHELL) ? "workspace-write" : "read-only";
}

static void add_restrictions(struct startup *startup, unsigned tools, bool landlocked) {
    static const struct {
        unsigned unless;
        const char *setting;
    } removals[] = {
        {LOOKING | TOOL_SHELL, "features.shell_tool=false"},
        {TOOL_READ, "features.view_image=false"},
        {TOOL_WEB, "web_search=\"disabled\""},
        {TOOL_DELEGATE, "agents.enabled=false"},
        {TOOL_OTHER, "features.apps=false"},
        {TOOL_OTHER, "features.image_generation=false"},
    };
    startup_add(startup, "--sandbox", choose_sandbox(tools, landlocked), NULL);
    set(startup, "approval_policy=\"never\"");
    for (size_t i = 0; i < G_N_ELEMENTS(removals); i++)
        if (!(tools & removals[i].unless))
            set(startup, removals[i].setting);
}

static const char *find_key(const struct agent *agent, const struct invocation *invocation) {
    for (const char *const *name = agent_kinds[AGENT_CODEX].keys; !agent->key_env && *name; name++)
        if (*(invocation_get(invocation, *name) ?: ""))
            return *name;
    return agent->key_env;
}

/* Retries can be limited only for a provider that we define. */
static void add_provider(const struct agent *agent, struct startup *startup) {
    const char *key = find_key(agent, startup->invocation);
    set(startup, "features.unbounded_connection_retries=false");
    if (!agent->base_url) {
        startup_pass_key(startup, agent, "CODEX_API_KEY");
        return;
    }
    set(startup, "model_provider=\"fleetrun\"");
    set(startup, PROVIDER "name=\"fleetrun\"");
    set_text(startup, PROVIDER "base_url", agent->base_url);
    set(startup, PROVIDER "wire_api=\"responses\"");
    set(startup, PROVIDER "request_max_retries=0"); /* these are silent, and multiply the others */
    set(startup, PROVIDER "stream_max_retries=3");
    if (key)
        set_text(startup, PROVIDER "env_key", key);
}

static void hide_key(const struct agent *agent, struct startup *startup) {
    if (!agent->key_env)
        return;
    g_autofree char *setting = g_strdup_printf("shell_environment_policy.set.%s", agent->key_env);
    set_text(startup, setting, "");
    set_text(startup, "shell_environment_policy.set.CODEX_API_KEY", "");
}

static void add_skill_rule(GString *rules, const char *key, const char *value, size_t size) {
    if (!size || size > MAX_MENTION_SIZE || rules->len > MAX_SETTING_SIZE)
        return;
    g_autoptr(GString) rule = g_string_new(NULL);
    g_string_printf(rule, "{%s=\"", key);
    json_append_escaped(rule, value, size);
    if (!strstr(rules->str, g_string_append(rule, "\",enabled=false},")->str))
        g_string_append(rules, rule->str);
}

/* To Codex, /commands and @files are plain text, but `$name` and `[$name](path)` load a skill. So the skills
 * that the prompt would load are switched off. */
static void disarm_mentions(const char *prompt, struct startup *startup) {
    g_autoptr(GString) rules = g_string_new(NULL);
    for (const char *at = prompt; (at = strchr(at, '$'));) {
        size_t size = strspn(++at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-:");
        add_skill_rule(rules, "name", at, size);
        if (strncmp(at + size, "](", 2) != 0)
            continue;
        const char *path = at + size + 2;
        path += strncmp(path, "skill://", strlen("skill://")) == 0 ? strlen("skill://") : 0;
        if (*path == '/')
            add_skill_rule(rules, "path", path, strcspn(path, ")\x7f"));
    }
    if (rules->len)
        set(startup, g_string_append_c(g_string_prepend(rules, "skills.config=["), ']')->str);
}

static char *explain_shell(const char *prompt, unsigned tools) {
    if (tools & TOOL_SHELL || !(tools & LOOKING))
        return NULL;
    GString *input = g_string_append(g_string_new(prompt), "\n# Your shell\n\n");
    readonly_command_describe(tools, input);
    return g_string_free(input, false);
}

static bool prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    G_GNUC_UNUSED GError **error) {
    startup_add_program(startup, stream->agent);
    startup_add(startup, "exec", "--json", "--skip-git-repo-check", NULL);
    add_restrictions(startup, stream->role->tools, briefing->landlocked);
    if (stream->model)
        startup_add(startup, "--model", stream->model, NULL);
    if (stream->effort)
        set_text(startup, "model_reasoning_effort", stream->effort);
    add_provider(stream->agent, startup);
    hide_key(stream->agent, startup);
    disarm_mentions(briefing->prompt, startup);
    set(startup, "analytics.enabled=false"); /* offline, they delay its exit by seconds */
    startup_add_args(startup, stream->agent);
    startup_add(startup, "-", NULL);
    codex_state(stream)->home =
        arena_string(stream->arena, startup_keep_state(startup, "CODEX_HOME", ".codex"));
    startup->input = explain_shell(briefing->prompt, stream->role->tools);
    return true;
}

const struct adapter codex_adapter = {.own_size = sizeof(struct codex),
                                      .prepare = prepare,
                                      .translate = codex_translate,
                                      .overhear = codex_overhear,
                                      .find_log = codex_find_rollout,
                                      .translate_log = codex_translate_rollout,
                                      .finish = codex_finish};
