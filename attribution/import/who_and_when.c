/* The logs of Who&When (Zhang et al., ICML 2025): a `question`, and the `history` of an AutoGen group chat or
 * of Magentic-One. */
#include "attribution/import/parts.h"

#include <string.h>

static const json_t *find_messages(const json_t *document) {
    const json_t *history = json_object_get(document, "history");
    const json_t *first = json_array_get(history, 0);
    bool speaks = json_text(first, "name") || json_text(first, "role");
    return speaks && json_object_get(first, "content") ? history : NULL;
}

static void read_head(struct trace *trace, const json_t *document) {
    trace->task = arena_string(trace->arena, json_text(document, "question") ?: "");
}

/* What follows the words with which either framework's terminal begins its report, or NULL. */
static const char *exit_code_in(const char *text) {
    static const char *const openings[] = {"exitcode: ", "The script ran, then exited with Unix exit code: "};
    for (size_t i = 0; text && i < G_N_ELEMENTS(openings); i++)
        if (g_str_has_prefix(text, openings[i]))
            return text + strlen(openings[i]);
    return NULL;
}

static const char *read_message(struct trace *trace, const json_t *message, gint64 at) {
    const char *name = json_text(message, "name");
    g_autofree char *speaker = g_strdup(name && *name ? name : json_text(message, "role"));
    if (!speaker)
        return "has neither a `name` nor a `role`";
    const json_t *content = json_object_get(message, "content");
    struct step step = {.at = at, .kind = STEP_MESSAGE, .agent = speaker};
    char *note = g_str_has_suffix(speaker, ")") ? strstr(speaker, " (") : NULL;
    if (note) {
        note[strlen(note) - 1] = '\0';
        *note = '\0';
        note += strlen(" (");
        step.thought = g_str_equal(note, "thought");
        step.to = g_str_has_prefix(note, "-> ") ? note + strlen("-> ") : NULL;
    }
    const char *exit_code = exit_code_in(json_string_value(content));
    if (g_str_equal(speaker, "human") || g_str_equal(speaker, "user") || g_str_equal(speaker, "system")) {
        step.kind = STEP_INSTRUCTION;
    } else if (exit_code) {
        step.kind = STEP_RESULT;
        step.failed = g_ascii_strtoll(exit_code, NULL, 10) != 0;
    } else if (g_str_equal(speaker, "Computer_terminal") || g_str_equal(speaker, "ComputerTerminal")) {
        step.kind = STEP_RESULT; /* it found no code to run */
    }
    int before = trace_length(trace);
    import_text(trace, step, content);
    if (trace_length(trace) == before) /* in a group chat, saying nothing is still a turn */
        trace_add(trace, step);
    return NULL;
}

const struct importer who_and_when_importer = {.name = "who-and-when",
                                               .find_messages = find_messages,
                                               .read_head = read_head,
                                               .read_message = read_message};
