/* `uses: opencode`. Our settings join the user's in OPENCODE_CONFIG_CONTENT, which outranks its files. */
#include "runner/agents/settings.h"
#include "runner/agents/tally.h"
#include "runner/agents/toolset.h"
#include "spec/text/failure.h"
#include "spec/text/text.h"

#include <string.h>

#define CONFIG_VARIABLE "OPENCODE_CONFIG_CONTENT"
#define OUR_NAME "fleetrun" /* of the agent and the provider that we define */

static const struct known_tool tools[] = {
    {"read", TOOL_READ},        {"grep", TOOL_SEARCH},      {"glob", TOOL_SEARCH},
    {"list", TOOL_SEARCH},      {"lsp", TOOL_SEARCH},       {"edit", TOOL_EDIT},
    {"write", TOOL_EDIT},       {"apply_patch", TOOL_EDIT}, {"bash", TOOL_SHELL},
    {"webfetch", TOOL_WEB},     {"websearch", TOOL_WEB},    {"codesearch", TOOL_WEB},
    {"task", TOOL_DELEGATE},    {"skill", TOOL_OTHER},      {"question", TOOL_OTHER},
    {"todowrite", BOOKKEEPING}, {"todoread", BOOKKEEPING},  {0},
};

struct opencode {
    struct toolset toolset;
    GString *step_text;
    GString *step_reason; /* why the last step ended; empty while one is open */
};

static void keep_state(struct startup *startup, const char *variable, const char *usual) {
    const char *base = invocation_get(startup->invocation, variable);
    const char *home = invocation_get(startup->invocation, "HOME") ?: g_get_home_dir();
    char *path = base && *base == '/' ? g_build_filename(base, "opencode", NULL)
                                      : g_build_filename(home, usual, "opencode", NULL);
    g_mkdir_with_parents(path, 0700);
    g_ptr_array_add(startup->writable, path);
}

/* Returns the model as PROVIDER/MODEL. A provider that opencode doesn't know speaks OpenAI's protocol. */
static char *set_server(const struct agent_stream *stream, json_t *config) {
    const struct agent *agent = stream->agent;
    const char *slash = strchr(stream->model, '/'), *model = slash ? slash + 1 : stream->model;
    if (!agent->base_url && (!agent->key_env || !slash))
        return g_strdup(stream->model);
    g_autofree char *name =
        slash ? g_strndup(stream->model, (gsize)(slash - stream->model)) : g_strdup(OUR_NAME);
    json_t *provider = settings_section(config, "provider", name, NULL);
    json_t *options = settings_section(provider, "options", NULL);
    if (agent->key_env)
        json_object_set_new(options, "apiKey", json_sprintf("{env:%s}", agent->key_env));
    if (agent->base_url) {
        json_object_set_new(options, "baseURL", json_string(agent->base_url));
        json_t *entry = settings_section(provider, "models", model, NULL);
        if (stream->effort)
            settings_default(settings_section(entry, "variants", NULL), stream->effort,
                             json_pack("{ss}", "reasoningEffort", stream->effort));
    }
    return g_strconcat(name, "/", model, NULL);
}

/* The last rule that matches wins, and the user's come first: allowing a tool here would undo their denial.
 */
static json_t *permissions_of(const struct role *role, const char *temporary) {
    json_t *rules = json_object();
    if (!(role->tools & TOOL_OTHER)) {
        /* MCP tools are called SERVER_TOOL. The pattern also catches two permissions that are no tools. */
        g_autofree char *scratch = g_build_filename(temporary, "*", NULL);
        json_object_set_new(rules, "*_*", json_string("deny"));
        json_object_set_new(rules, "doom_loop", json_string("allow"));
        json_object_set_new(rules, "external_directory", json_pack("{ss}", scratch, "allow"));
    }
    for (const struct known_tool *tool = tools; tool->name; tool++)
        if (role_forbids(role, tool))
            json_object_set_new(rules, tool->name, json_string("deny"));
    return rules;
}

/* An agent's own rules outrank all others. Those at the top are for its subagents. */
static void restrict_tools(const struct role *role, const char *temporary, json_t *config) {
    json_t *rules = permissions_of(role, temporary), *general = json_object_get(config, "permission");
    if (json_is_string(general))
        json_object_set_new(config, "permission", json_pack("{sO}", "*", general));
    general = settings_section(config, "permission", NULL);
    const char *name;
    json_t *rule;
    json_object_foreach(rules, name, rule) {
        json_object_del(general, name);
        json_object_set(general, name, rule);
    }
    json_object_set_new(settings_section(config, "agent", NULL), OUR_NAME,
                        json_pack("{ss so}", "mode", "primary", "permission", rules));
}

static void add_words(const struct agent_stream *stream, const struct briefing *briefing, const char *model,
                      struct startup *startup) {
    startup_add_program(startup, stream->agent);
    /* Unasked, it would work in $PWD, spend a request on a title, and give up where it wants a permission. */
    startup_add(startup, "run", "--format", "json", "--dir", briefing->dir, "--title", OUR_NAME, "--auto",
                NULL);
    startup_add(startup, "--print-logs", "--log-level", "ERROR", NULL); /* its retries show nowhere else */
    if (model)
        startup_add(startup, "--model", model, NULL);
    if (stream->effort)
        startup_add(startup, "--variant", stream->effort, NULL);
    if (stream->role->tools != TOOLS_ALL)
        startup_add(startup, "--agent", OUR_NAME, NULL);
    startup_add_args(startup, stream->agent);
}

static bool prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    GError **error) {
    if (stream->agent->base_url && !stream->model) {
        return fail(error, "opencode needs a `model` to go with `base_url`");
    }
    g_autoptr(json_t) config =
        settings_parse(invocation_get(startup->invocation, CONFIG_VARIABLE), CONFIG_VARIABLE, error);
    if (!config)
        return false;
    g_autofree char *model = stream->model ? set_server(stream, config) : NULL;
    if (stream->role->tools != TOOLS_ALL)
        restrict_tools(stream->role, briefing->temporary, config);
    settings_default(config, "snapshot",
                     json_false()); /* a copy of the project, for an undo that nobody asks */
    g_autofree char *text = settings_encode(config);
    invocation_set(startup->invocation, CONFIG_VARIABLE, text);
    startup_default(startup, "OPENCODE_DISABLE_AUTOUPDATE", "1");
    keep_state(startup, "XDG_DATA_HOME", ".local/share");
    keep_state(startup, "XDG_STATE_HOME", ".local/state");
    keep_state(startup, "XDG_CACHE_HOME", ".cache");
    keep_state(startup, "XDG_CONFIG_HOME", ".config");
    add_words(stream, briefing, model, startup);
    return true;
}

static struct opencode *state_of(struct agent_stream *stream) {
    struct opencode *opencode = stream->own;
    if (!opencode->step_text) {
        opencode->step_text = arena_adopt(stream->arena, g_string_new(NULL), text_free_string);
        opencode->step_reason = arena_adopt(stream->arena, g_string_new(NULL), text_free_string);
    }
    return opencode;
}

static void translate_text(struct agent_stream *stream, const json_t *part) {
    /* The only sign of a compaction is the CLI's own request to go on after it. */
    if (json_flag(json_object_get(part, "metadata"), "compaction_continue")) {
        stream_emit(stream, &(struct event){.type = EVENT_COMPACTION});
        return;
    }
    const char *text = json_text(part, "text") ?: "";
    g_string_append(state_of(stream)->step_text, text);
    if (*text)
        stream_emit(stream, &(struct event){.type = EVENT_MESSAGE, .message.text = text});
}

/* A call is told only once it is over. */
static void translate_tool(struct agent_stream *stream, const json_t *part) {
    struct toolset *toolset = &state_of(stream)->toolset;
    const json_t *state = json_object_get(part, "state");
    const char *id = json_text(part, "callID");
    bool failed = g_strcmp0(json_text(state, "status"), "completed") != 0 ||
                  json_integer_value(json_object_get(json_object_get(state, "metadata"), "exit"));
    json_t *input = json_object_get(state, "input");
    const char *name = json_text(part, "tool");
    if (g_strcmp0(name, "invalid") == 0) { /* stands in for a tool that is withheld, or was called wrongly */
        name = json_text(input, "tool");
        failed = true;
    }
    toolset_call(toolset, stream, tools, (struct tool_call){.id = id, .name = name, .input = input});
    toolset_result(toolset, stream,
                   (struct tool_result){.id = id,
                                        .output = json_text(state, "output") ?: json_text(state, "error"),
                                        .error = failed});
}

static void translate_step_finish(struct agent_stream *stream, const json_t *part) {
    const json_t *tokens = json_object_get(part, "tokens"), *cache = json_object_get(tokens, "cache");
    double cost =
        json_number_value(json_object_get(part, "cost")); /* 0 for a model that it has no price for */
    g_string_assign(state_of(stream)->step_reason, json_text(part, "reason") ?: "");
    stream_emit(stream, &(struct event){.type = EVENT_USAGE,
                                        .usage = {.input_tokens = tally_tokens(tokens, "input") +
                                                                  tally_tokens(cache, "read") +
                                                                  tally_tokens(cache, "write"),
                                                  .output_tokens = tally_tokens(tokens, "output") +
                                                                   tally_tokens(tokens, "reasoning"),
                                                  .cost.amount = MAX(cost, 0),
                                                  .cost.known = cost > 0}});
}

static void translate_error(struct agent_stream *stream, const json_t *error) {
    const json_t *data = json_object_get(error, "data");
    const char *name = json_text(error, "name") ?: "reported an error",
               *text = json_text(data, "message") ?: name;
    const char *wait = json_text(json_object_get(data, "responseHeaders"), "retry-after") ?: "";
    gint64 seconds = g_ascii_strtoll(wait, NULL, 10);
    int status = stream_status_in(data, "statusCode");
    if (g_str_equal(name, "ProviderAuthError"))
        stream_provider_fault(stream, 401, text, 0);
    else if (g_str_equal(name, "APIError"))
        stream_provider_fault(stream, status, text, CLAMP(seconds, 0, G_MAXINT32) * G_TIME_SPAN_SECOND);
    stream_fail(stream, "%s", text);
}

static bool translate(struct agent_stream *stream, json_t *line) {
    const char *type = json_text(line, "type") ?: "";
    const json_t *part = json_object_get(line, "part");
    if (g_str_equal(type, "step_start")) {
        g_string_truncate(state_of(stream)->step_text, 0);
        g_string_truncate(state_of(stream)->step_reason, 0);
    } else if (g_str_equal(type, "text")) {
        translate_text(stream, part);
    } else if (g_str_equal(type, "tool_use")) {
        translate_tool(stream, part);
    } else if (g_str_equal(type, "step_finish")) {
        translate_step_finish(stream, part);
    } else if (g_str_equal(type, "error")) {
        translate_error(stream, json_object_get(line, "error"));
    } else {
        return false;
    }
    return true;
}

static void overhear(struct agent_stream *stream, enum channel channel, const char *line) {
    const char *error =
        channel == CHANNEL_ERR && strstr(line, "\"stream error\"") ? strstr(line, " error.error=") : NULL;
    if (error && !stream->result.fault)
        stream_provider_fault(stream, 0, error + strlen(" error.error="), 0);
}

/* It has no closing event: the way that its last step ended must do. */
static void finish(struct agent_stream *stream) {
    const struct opencode *opencode = state_of(stream);
    const char *reason = opencode->step_reason->str;
    if (g_str_equal(reason, "stop") && opencode->step_text->len)
        stream_emit(stream, &(struct event){.type = EVENT_ANSWER, .answer.text = opencode->step_text->str});
    else if (g_str_equal(reason, "length"))
        stream_cut_off(stream, "its answer was cut off at the model's limit on output");
    else
        stream_stop_short(stream, "ended without an answer");
}

const struct adapter opencode_adapter = {.own_size = sizeof(struct opencode),
                                         .prepare = prepare,
                                         .translate = translate,
                                         .overhear = overhear,
                                         .finish = finish};
