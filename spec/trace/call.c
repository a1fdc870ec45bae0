#include "spec/trace/call.h"

#include "spec/text/regex.h"
#include "spec/text/text.h"
#include "spec/trace/tool.h"

#define COMMAND_START "(?:^|[;&|(\"']|\\s-\\w*c\\s)\\s*"

static const char writing[] = COMMAND_START
    "(?:tee|patch|apply_patch|mv|cp|rm|touch|ln|git (?:apply|checkout|restore|mv|rm))\\s"
    "|\\b(?:sed|perl) (?:-\\w+ )*-\\w*i|\\s>>?\\s*(?!/dev/|&)[\\w./\"']|\\.write(?:_text|FileSync)?\\(";
static const char looking[] = "\\A\\s*(?:(?:cd|ls|cat|head|tail|grep|rg|find|pwd|wc|echo|nl|sed -n|"
                              "git (?:status|diff|log|show))\\b[^;&|\\n]*+(?:[;&|\\n]+\\s*|\\z))++\\z";

const char *call_argument(const json_t *input) {
    static const char *const keys[] = {"command", "cmd",     "path",  "file_path", "filePath",
                                       "file",    "pattern", "query", "url"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (json_text(input, keys[i]))
            return json_text(input, keys[i]);
    return json_string_value(input);
}

static bool command_matches(const struct event *call, const char *pattern) {
    const char *command = call_argument(call->input);
    return command && regex_constant_matches(pattern, command);
}

bool call_edits(const struct event *call) {
    enum tool tool = tool_named(call->tool);
    return tool == TOOL_EDIT || (tool == TOOL_SHELL && command_matches(call, writing));
}

bool call_exercises(const struct event *call) {
    return tool_named(call->tool) == TOOL_SHELL && !command_matches(call, looking);
}

bool call_is_opaque(const struct event *call) {
    return tool_named(call->tool) & (TOOL_OTHER | TOOL_DELEGATE);
}

char *call_label(const struct event *call) {
    g_autoptr(GString) label = g_string_new(call->name ?: call->tool);
    const char *argument = call_argument(call->input);
    if (argument || json_object_size(call->input) || json_array_size(call->input))
        g_string_append(label, ": ");
    if (argument)
        g_string_append(label, argument);
    else if (json_object_size(call->input) || json_array_size(call->input))
        json_append_plain(label, call->input);
    return text_one_line(label->str, 100);
}
