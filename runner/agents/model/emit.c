#include "runner/agents/model/emit.h"

#include "runner/store/files.h"

#include <unistd.h>

static GString *begin(const char *type) {
    GString *event = g_string_new("{");
    json_put_text(event, "type", type);
    return event;
}

static void end(GString *event) {
    g_string_append(event, "}\n");
    if (!files_write_all(STDOUT_FILENO, event->str, event->len, "stdout", NULL))
        _exit(1);
    g_string_free(event, true);
}

void emit_text(const char *type, const char *text) {
    GString *event = begin(type);
    json_put_text(event, "text", text);
    end(event);
}

void emit_call(const char *id, const char *kind, const char *name, const json_t *input) {
    GString *event = begin("tool_call");
    json_put_text(event, "id", id);
    json_put_text(event, "tool", kind);
    json_put_text(event, "name", name);
    json_put(event, "input", input);
    end(event);
}

void emit_result(const char *id, const char *output, bool failed) {
    GString *event = begin("tool_result");
    json_put_text(event, "id", id);
    json_put_text(event, "output", output);
    json_put_raw(event, "error", failed ? "true" : "false");
    end(event);
}

void emit_model(const char *model) {
    GString *event = begin("version");
    json_put_text(event, "kind", "model");
    json_put_text(event, "text", model);
    end(event);
}

void emit_usage(gint64 input_tokens, gint64 output_tokens) {
    GString *event = begin("usage");
    json_put_count(event, "input_tokens", input_tokens);
    json_put_count(event, "output_tokens", output_tokens);
    end(event);
}

void emit_fault(int status, const char *text, gint64 retry_after) {
    GString *event = begin("error");
    json_put_count(event, "status", status);
    json_put_text(event, "text", text);
    json_put_real(event, "retry_after", (double)retry_after / G_TIME_SPAN_SECOND);
    end(event);
}

bool emit_failure(const char *text) {
    emit_text("error", text);
    return false;
}

bool emit_cut_off(const char *text) {
    GString *event = begin("error");
    json_put_text(event, "text", text);
    json_put_raw(event, "cut_off", "true");
    end(event);
    return false;
}
