/* `uses: dsh`: DeepSeek Harness. By itself it prints only its answer, so it is given a plugin of ours. */
#include "runner/agents/settings.h"
#include "runner/agents/tally.h"
#include "runner/agents/toolset.h"
#include "spec/text/text.h"

#include <string.h>

enum { MAX_TRIES = 3 };

/* A hook that is added with `true` goes first, and so has the last word over the user's settings. */
static const char plugin[] =
    "export function apply(ctx, { allowed, forbidden, request, tries }) {\n"
    "  // Only events reach stdout, so that no answer can pass for one.\n"
    "  const print = process.stdout.write.bind(process.stdout);\n"
    "  process.stdout.write = (...args) => process.stderr.write(...args);\n"
    "  let failures = 0;\n"
    "  ctx.on('session/event', (session, event) => {\n"
    "    if (event.type === 'assistant/message') failures = 0;\n"
    "    if (event.type !== 'assistant/chunk') print(JSON.stringify({ session: session.id, ...event }) + "
    "'\\n');\n"
    "  });\n"
    "  ctx.on('agent/request-error', async (_, next) => (++failures < tries ? next() : undefined), true);\n"
    "  ctx.on('agent/request', async (_, next) => ({ ...(await next()), ...request }), true);\n"
    "  const permits = ({ name }) => (allowed ? allowed.includes(name) : !forbidden.includes(name));\n"
    "  ctx.inject(['tools'], (scope) => {\n"
    "    scope.tools.guard((call) => (permits(call) ? undefined : 'your role forbids this tool'));\n"
    "  });\n"
    "  ctx.on('system-prompt/assemble', async (_, __, next) => {\n"
    "    const assembly = await next();\n"
    "    return { ...assembly, tools: assembly.tools.filter(permits) };\n"
    "  }, true);\n"
    "  // A /name anywhere in the prompt would call up the skill of that name.\n"
    "  ctx.on('agent/pre-step', async (_, next) => {\n"
    "    const step = await next();\n"
    "    const messages = step.messages?.filter(({ source }) => source?.kind !== 'skill-invocation');\n"
    "    return messages ? { ...step, messages } : step;\n"
    "  }, true);\n"
    "}\n";

static const struct known_tool tools[] = {
    {"read", TOOL_READ},
    {"read_image", TOOL_READ},
    {"grep", TOOL_SEARCH},
    {"glob", TOOL_SEARCH},
    {"edit", TOOL_EDIT},
    {"write", TOOL_EDIT},
    {"str_replace_editor", TOOL_EDIT},
    {"bash", TOOL_SHELL},
    {"web_search", TOOL_WEB},
    {"web_fetch", TOOL_WEB},
    {"subagent", TOOL_DELEGATE},
    {"subagent_fork", TOOL_DELEGATE},
    {"send_message", TOOL_DELEGATE},
    {"interrupt_agent", TOOL_DELEGATE},
    {"list_agents", TOOL_DELEGATE},
    {"report", TOOL_DELEGATE},
    {"workflow", TOOL_DELEGATE},
    {"ralph", TOOL_DELEGATE},
    {"todo_write", BOOKKEEPING},
    /* These only tend what another call started, and waiting for that is no loop. */
    {"job_list", BOOKKEEPING},
    {"job_output", BOOKKEEPING},
    {"job_kill", BOOKKEEPING},
    {0},
};

/* Events that only repeat the prompt, or what others tell. */
static const char *const noise[] = {"assistant/chunk", "agent/inbox/spliced", "user/message",
                                    "request/header",  "session/title",       "step/start",
                                    "step/end",        "llm/retry-started",   NULL};

struct dsh {
    struct toolset toolset;
    const char *session; /* the first one seen; any other is a subagent's */
    GString *closing;    /* the text of its last reply */
    bool completed;
};

static json_t *configure_plugin(const struct agent_stream *stream) {
    json_t *allowed = json_array(), *forbidden = json_array();
    for (const struct known_tool *tool = tools; tool->name; tool++)
        json_array_append_new(role_forbids(stream->role, tool) ? forbidden : allowed,
                              json_string(tool->name));
    json_t *config = json_pack("{so so s{ss* ss*} si}", "allowed", allowed, "forbidden", forbidden, "request",
                               "model", stream->model, "reasoningEffort", stream->effort, "tries", MAX_TRIES);
    json_object_del(config, stream->role->tools & TOOL_OTHER ? "allowed" : "forbidden");
    return config;
}

/* The prompt goes here too: stdin is not read, and an argument holds only 128 KiB. */
static char *compose_patch(const struct agent_stream *stream, const struct briefing *briefing) {
    g_autofree char *module = g_build_filename(briefing->temporary, "fleetrun-dsh.mjs", NULL),
                    *task = g_utf8_make_valid(briefing->prompt, -1);
    g_autoptr(json_t) rows =
        json_pack("[{ss s{ss}} {ss sb} {s[{ss ss so}]}]", "id", "headless-runner", "config", "task", task,
                  "id", "session-title-llm", "disabled", true, "insert", "id", "fleetrun", "name", module,
                  "config", configure_plugin(stream));
    return settings_encode(rows);
}

static bool prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    GError **error) {
    g_autofree char *path = g_build_filename(briefing->temporary, "fleetrun-dsh.yml", NULL),
                    *patch = compose_patch(stream, briefing);
    startup_keep_state(startup, "DSH_HOME", ".dsh");
    startup_pass_key(startup, stream->agent, "DEEPSEEK_API_KEY");
    if (stream->agent->base_url)
        invocation_set(startup->invocation, "DEEPSEEK_BASE_URL", stream->agent->base_url);
    /* The mode between these two asks for approvals, and knows nothing of the policy's `writable`. */
    startup_default(startup, "DSH_PERMISSION_MODE",
                    stream->role->tools & (TOOL_EDIT | TOOL_SHELL) ? "danger-full-access" : "read-only");
    startup_add_program(startup, stream->agent);
    startup_add(startup, "--profile", "headless", "--patch", path, NULL);
    startup_add_args(startup, stream->agent);
    startup_add(startup, "task", NULL); /* it wants one, which the patch replaces */
    return settings_write(briefing->temporary, "fleetrun-dsh.mjs", plugin, error) &&
           settings_write(briefing->temporary, "fleetrun-dsh.yml", patch, error);
}

static GString *join_text(const json_t *blocks) {
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(blocks); i++)
        if (g_strcmp0(json_text(json_array_get(blocks, i), "type"), "text") == 0)
            g_string_append(text, json_text(json_array_get(blocks, i), "text") ?: "");
    return text;
}

static void translate_reply(struct agent_stream *stream, const json_t *data, bool is_main) {
    const json_t *usage = json_object_get(data, "usage");
    g_autoptr(GString) text = join_text(json_object_get(json_object_get(data, "message"), "content"));
    if (is_main)
        g_string_assign(((struct dsh *)stream->own)->closing, text->str);
    if (text->len)
        stream_emit(stream, &(struct event){.type = EVENT_MESSAGE, .message.text = text->str});
    if (usage)
        stream_emit(stream, &(struct event){.type = EVENT_USAGE,
                                            .usage = {.input_tokens = tally_tokens(usage, "inputTokens") +
                                                                      tally_tokens(usage, "cacheReadTokens") +
                                                                      tally_tokens(usage, "cacheWriteTokens"),
                                                      .output_tokens = tally_tokens(usage, "outputTokens")}});
}

static void translate_call(struct agent_stream *stream, const json_t *data) {
    const char *arguments = json_text(data, "arguments") ?: "{}";
    g_autoptr(json_t) input = json_parse(arguments, strlen(arguments), NULL) ?: json_string(arguments);
    toolset_call(
        &((struct dsh *)stream->own)->toolset, stream, tools,
        (struct tool_call){.id = json_text(data, "callId"), .name = json_text(data, "name"), .input = input});
}

/* A command that failed says so only in its last line. */
static void translate_result(struct agent_stream *stream, const json_t *data) {
    const json_t *result = json_array_get(json_object_get(json_object_get(data, "message"), "content"), 0);
    g_autoptr(GString) output = join_text(json_object_get(result, "content"));
    const char *last_line = strrchr(output->str, '\n');
    bool failed = json_flag(result, "isError") ||
                  g_str_has_prefix(last_line ? last_line + 1 : output->str, "[exit code: ");
    toolset_result(
        &((struct dsh *)stream->own)->toolset, stream,
        (struct tool_result){.id = json_text(result, "toolCallId"), .output = output->str, .error = failed});
}

static bool report_fault(struct agent_stream *stream, const json_t *failure) {
    static const struct {
        const char *code, *meaning;
    } wordings[] = {{"TRANSPORT", "connection failed"},      {"TIMEOUT", "connection failed"},
                    {"STREAM_CLOSED", "connection closed"},  {"QUOTA", "insufficient quota"},
                    {"MISSING_CREDENTIAL", "not logged in"}, {"INVALID_CREDENTIAL", "invalid API key"}};
    g_autoptr(GString) text = g_string_new(json_text(failure, "message"));
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++)
        if (g_strcmp0(json_text(failure, "code"), wordings[i].code) == 0)
            g_string_append_printf(text, " (%s)", wordings[i].meaning);
    double milliseconds = CLAMP(json_number_value(json_object_get(failure, "providerRetryAfterMs")), 0, 1e9);
    return stream_provider_fault(stream, stream_status_in(failure, "status"), text->str,
                                 (gint64)(milliseconds * G_TIME_SPAN_MILLISECOND));
}

static void translate_end(struct agent_stream *stream, const json_t *reason) {
    const json_t *failure = json_object_get(reason, "error");
    const char *kind = json_text(reason, "kind") ?: "unknown", *why = json_text(failure, "message");
    if (g_str_equal(kind, "completed")) {
        ((struct dsh *)stream->own)->completed = true;
    } else if (g_str_equal(kind, "max-tokens")) {
        stream_cut_off(stream, "its answer was cut off at the model's limit on output");
    } else if (g_strcmp0(json_text(failure, "code"), "EMPTY_RESPONSE") == 0) {
        stream_cut_off(stream, "ended without an answer");
    } else {
        report_fault(stream, failure);
        stream_fail(stream, "%s%s", why ? "" : "its turn ended as ", why ?: kind);
    }
}

static bool translate(struct agent_stream *stream, json_t *line) {
    struct dsh *dsh = stream->own;
    const char *type = json_text(line, "type") ?: "", *session = json_text(line, "session") ?: "";
    const json_t *data = json_object_get(line, "data");
    if (!dsh->session) {
        dsh->session = arena_string(stream->arena, session);
        dsh->closing = arena_adopt(stream->arena, g_string_new(NULL), text_free_string);
    }
    bool is_main = g_str_equal(session, dsh->session);
    stream_version(stream, VERSION_OF_MODEL,
                   json_text(json_object_get(json_object_get(data, "header"), "config"), "model"));
    if (g_str_equal(type, "assistant/message"))
        translate_reply(stream, data, is_main);
    else if (g_str_equal(type, "tool/call"))
        translate_call(stream, data);
    else if (g_str_equal(type, "tool/result"))
        translate_result(stream, data);
    else if (g_str_equal(type, "compaction/summary") && is_main)
        stream_emit(stream, &(struct event){.type = EVENT_COMPACTION});
    else if (g_str_equal(type, "llm/retry"))
        return report_fault(stream, json_object_get(data, "failure"));
    else if (g_str_equal(type, "turn/start") && is_main)
        dsh->completed = false;
    else if (g_str_equal(type, "turn/end") && is_main)
        translate_end(stream, json_object_get(data, "reason"));
    else
        return text_index(noise, type) >= 0;
    return true;
}

/* It exits with 0 when it is told to stop. */
static void finish(struct agent_stream *stream) {
    const struct dsh *dsh = stream->own;
    if (dsh->completed)
        stream_emit(stream, &(struct event){.type = EVENT_ANSWER, .answer.text = dsh->closing->str});
    else
        stream_stop_short(stream, "ended in the middle of its turn");
}

const struct adapter dsh_adapter = {
    .own_size = sizeof(struct dsh), .prepare = prepare, .translate = translate, .finish = finish};
