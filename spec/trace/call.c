#include "spec/trace/call.h"

#include "spec/text/regex.h"
#include "spec/text/shell.h"
#include "spec/text/text.h"
#include "spec/trace/tool.h"

/* These match a command's words, joined by spaces. */
static const char writing[] =
    "\\A(?:tee|patch|apply_patch|mv|cp|rm|touch|ln|git (?:apply|checkout|restore|mv|rm))(?: |\\z)"
    "|\\b(?:sed|perl) (?:-\\w+ )*-\\w*i";
static const char looking[] =
    "\\A(?:cd|ls|cat|head|tail|grep|rg|find|pwd|wc|echo|nl|sed -n|git (?:status|diff|log|show))\\b";

enum { DEEPEST_SHELL = 4 };

const char *call_argument(const json_t *input) {
    static const char *const keys[] = {"command", "cmd",     "path",  "file_path", "filePath",
                                       "file",    "pattern", "query", "url"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (json_text(input, keys[i]))
            return json_text(input, keys[i]);
    return json_string_value(input);
}

static bool command_matches(char **words, const char *pattern) {
    while (words[1] && shell_precedes_program(*words))
        words++;
    g_autofree char *line = g_strjoinv(" ", words);
    return regex_constant_matches(pattern, line);
}

static bool script_writes(const char *text, int depth) {
    g_auto(ShellScript) script = shell_scan(text, NULL);
    bool writes = false;
    for (guint i = 0; i < script.tokens->len && !writes; i++) {
        const struct shell_token *token = &g_array_index(script.tokens, struct shell_token, i);
        if (token->kind == SHELL_REDIRECTION)
            writes =
                *token->start == '>' && token->start[1] != '&' && !g_str_has_prefix(token->text, "/dev/");
        else if (i && depth < DEEPEST_SHELL && *token[-1].text == '-' &&
                 g_str_has_suffix(token[-1].text, "c"))
            writes = script_writes(token->text, depth + 1);
    }
    for (guint i = 0; i < script.commands->len && !writes; i++)
        writes = command_matches(script.commands->pdata[i], writing);
    return writes;
}

bool call_edits(const struct event *call) {
    enum tool tool = tool_named(call->tool_call.tool);
    const char *command = tool == TOOL_SHELL ? call_argument(call->tool_call.input) : NULL;
    return command ? regex_constant_matches("\\.write(?:_text|FileSync)?\\(", command) ||
                         script_writes(command, 0)
                   : tool == TOOL_EDIT;
}

bool call_exercises(const struct event *call) {
    if (tool_named(call->tool_call.tool) != TOOL_SHELL)
        return false;
    g_auto(ShellScript) script = shell_scan(call_argument(call->tool_call.input) ?: "", NULL);
    bool only_looks = script.commands->len;
    for (guint i = 0; i < script.commands->len && only_looks; i++)
        only_looks = command_matches(script.commands->pdata[i], looking);
    return !only_looks;
}

bool call_is_opaque(const struct event *call) {
    return tool_named(call->tool_call.tool) & (TOOL_OTHER | TOOL_DELEGATE);
}

char *call_label(const struct event *call) {
    g_autoptr(GString) label = g_string_new(call->tool_call.name ?: call->tool_call.tool);
    const char *argument = call_argument(call->tool_call.input);
    if (argument || json_object_size(call->tool_call.input) || json_array_size(call->tool_call.input))
        g_string_append(label, ": ");
    if (argument)
        g_string_append(label, argument);
    else if (json_object_size(call->tool_call.input) || json_array_size(call->tool_call.input))
        json_append_plain(label, call->tool_call.input);
    return text_one_line(label->str, 100);
}
