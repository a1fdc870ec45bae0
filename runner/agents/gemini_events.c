/* What Gemini CLI prints, and its log, which alone has live usage. */
#include "runner/agents/gemini.h"

#include "runner/agents/tally.h"
#include "spec/text/text.h"

#include <string.h>

static GString *buffer(struct agent_stream *stream, GString **slot) {
    return *slot = *slot ?: arena_adopt(stream->arena, g_string_new(NULL), text_free_string);
}

static void end_message(struct agent_stream *stream, bool is_answer) {
    GString *pieces = buffer(stream, &((struct gemini *)stream->own)->pieces);
    if (pieces->len)
        stream_emit(stream, &(struct event){.type = EVENT_MESSAGE, .message.text = pieces->str});
    if (pieces->len && is_answer)
        stream_emit(stream, &(struct event){.type = EVENT_ANSWER, .answer.text = pieces->str});
    g_string_truncate(pieces, 0);
}

static void spend(struct agent_stream *stream, gint64 input, gint64 output) {
    struct gemini *gemini = stream->own;
    input = MAX(input, 0);
    output = MAX(output, 0);
    gemini->input += input;
    gemini->output += output;
    if (input || output)
        stream_emit(stream, &(struct event){.type = EVENT_USAGE,
                                            .usage = {.input_tokens = input, .output_tokens = output}});
}

/* The HTTP status that follows `label` in `text`, or 0. */
static int status_after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    gint64 status = at ? g_ascii_strtoll(at + strlen(label), NULL, 10) : 0;
    return status >= 400 && status < 600 ? (int)status : 0;
}

static bool report_fault(struct agent_stream *stream, const char *text) {
    const char *advice = strstr(text, "Please retry in ");
    double seconds = advice ? g_ascii_strtod(advice + strlen("Please retry in "), NULL) : 0;
    gint64 delay = seconds > 0 && seconds < 1e6 ? (gint64)(seconds * G_TIME_SPAN_SECOND) : 0;
    int status = status_after(text, "with status ") ?: status_after(text, "\"code\":");
    if (strstr(text, "API Error: terminated"))
        text = "the connection closed in the middle of a reply";
    return stream_provider_fault(stream, status, text, delay);
}

static void translate_result(struct agent_stream *stream, const json_t *line) {
    struct gemini *gemini = stream->own;
    const json_t *stats = json_object_get(line, "stats");
    const char *why = json_text(json_object_get(line, "error"), "message") ?: "reported an error";
    bool succeeded = g_strcmp0(json_text(line, "status"), "success") == 0;
    if (succeeded && gemini->last_warning && !buffer(stream, &gemini->pieces)->len)
        stream_cut_off(stream, gemini->last_warning);
    end_message(stream, succeeded);
    /* Only the total has the model's thoughts in it. The log lacks what subagents used. */
    gint64 input = tally_tokens(stats, "input_tokens");
    gint64 output = MAX(tally_tokens(stats, "output_tokens"), tally_tokens(stats, "total_tokens") - input);
    spend(stream, input - gemini->input, output - gemini->output);
    gemini->ended = true;
    if (!succeeded && g_str_has_prefix(why, "[API Error"))
        report_fault(stream, why);
    if (!succeeded)
        stream_fail(stream, "%s", why);
}

/* A warning is kept as it is. */
static bool translate_error(struct agent_stream *stream, const json_t *line) {
    const char *message = json_text(line, "message") ?: "reported an error";
    if (g_strcmp0(json_text(line, "severity"), "warning") == 0) {
        ((struct gemini *)stream->own)->last_warning = arena_string(stream->arena, message);
        return false;
    }
    if (strstr(message, "empty response"))
        stream_cut_off(stream, message);
    else
        stream_fail(stream, "%s", message);
    return true;
}

static void translate_tool_result(struct agent_stream *stream, const json_t *line) {
    const char *output = json_text(line, "output") ?: json_text(json_object_get(line, "error"), "message");
    toolset_result(&((struct gemini *)stream->own)->toolset, stream,
                   (struct tool_result){.id = json_text(line, "tool_id"),
                                        .output = output,
                                        .error = g_strcmp0(json_text(line, "status"), "success") != 0});
}

bool gemini_translate(struct agent_stream *stream, json_t *line) {
    struct gemini *gemini = stream->own;
    const char *type = json_text(line, "type") ?: "";
    if (g_str_equal(type, "message")) {
        if (g_strcmp0(json_text(line, "role"), "assistant") == 0)
            g_string_append(buffer(stream, &gemini->pieces), json_text(line, "content") ?: "");
    } else if (g_str_equal(type, "tool_use")) {
        end_message(stream, false);
        toolset_call(&gemini->toolset, stream, gemini_tools,
                     (struct tool_call){.id = json_text(line, "tool_id"),
                                        .name = json_text(line, "tool_name"),
                                        .input = json_object_get(line, "parameters")});
    } else if (g_str_equal(type, "tool_result")) {
        end_message(stream, false);
        translate_tool_result(stream, line);
    } else if (g_str_equal(type, "result")) {
        translate_result(stream, line);
    } else {
        return g_str_equal(type, "error") && translate_error(stream, line);
    }
    return true;
}

/* Retries, the lack of a login and the status of the last error show only on stderr. */
void gemini_overhear(struct agent_stream *stream, enum channel channel, const char *line) {
    const struct gemini *gemini = stream->own;
    if (channel != CHANNEL_ERR || (gemini->ended && !stream->result.fault))
        return;
    if (g_str_has_prefix(line, "Attempt ") && strstr(line, " failed")) {
        report_fault(stream, line);
    } else if (g_str_has_prefix(line, "Error when talking to Gemini API")) {
        const char *path_end = strstr(line, ".json "); /* of a report that goes with the attempt */
        report_fault(stream, path_end ? path_end + strlen(".json ") : line);
    } else if (g_str_has_prefix(line, "Please set an Auth method") ||
               g_str_has_prefix(line, "When using Gemini API, you must specify")) {
        stream_provider_fault(stream, 0, "not logged in, and GEMINI_API_KEY is not set", 0);
    }
}

char *gemini_find_log(struct agent_stream *stream) {
    const struct gemini *gemini = stream->own;
    g_autofree char *projects = gemini->folder ? g_build_filename(gemini->folder, "tmp", NULL) : NULL;
    g_autoptr(GDir) folder = projects ? g_dir_open(projects, 0, NULL) : NULL;
    for (const char *project; folder && (project = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(projects, project, "chats", NULL);
        g_autoptr(GDir) chats = g_dir_open(path, 0, NULL);
        for (const char *name; chats && (name = g_dir_read_name(chats));)
            if (g_str_has_prefix(name, "session-") && g_str_has_suffix(name, ".jsonl"))
                return g_build_filename(path, name, NULL);
    }
    return NULL;
}

void gemini_translate_log(struct agent_stream *stream, json_t *line) {
    struct gemini *gemini = stream->own;
    const json_t *tokens = json_object_get(line, "tokens");
    const char *id = json_text(line, "id");
    GString *counted = buffer(stream, &gemini->counted_reply);
    stream_version(stream, VERSION_OF_MODEL, json_text(line, "model"));
    if (gemini->ended || !id || !json_is_object(tokens) || g_str_equal(id, counted->str))
        return;
    g_string_assign(counted, id);
    spend(stream, tally_tokens(tokens, "input"),
          tally_tokens(tokens, "output") + tally_tokens(tokens, "thoughts"));
}

void gemini_finish(struct agent_stream *stream) {
    if (((struct gemini *)stream->own)->ended)
        return;
    end_message(stream, false);
    stream_stop_short(stream, "ended without a result");
}
