#include "runner/agents/model/tools.h"

const struct model_tool *const model_tools[] = {&read_tool,   &search_tool, &edit_tool,
                                                &create_tool, &shell_tool,  NULL};

const struct model_tool *model_tool_named(const char *name) {
    const struct model_tool *const *tool = model_tools;
    while (*tool && !g_str_equal((*tool)->name, name))
        tool++;
    return *tool;
}

json_t *model_tool_schema(const struct model_tool *tool) {
    json_t *properties = json_object(), *required = json_array();
    for (const struct parameter *each = tool->parameters; each->name; each++) {
        json_object_set_new(properties, each->name,
                            json_pack("{s:s, s:s}", "type", each->type, "description", each->description));
        if (each->required)
            json_array_append_new(required, json_string(each->name));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required", required);
}

static bool fits(const struct parameter *parameter, const json_t *value) {
    if (!value || json_is_null(value))
        return !parameter->required;
    if (g_str_equal(parameter->type, "integer"))
        return json_is_number(value);
    return g_str_equal(parameter->type, "boolean") ? json_is_boolean(value) : json_is_string(value);
}

static bool check_and_run(const struct model_tool *tool, const json_t *input, GString *output,
                          GError **error) {
    if (!tool)
        return fail(error, "there is no such tool");
    if (!json_is_object(input))
        return fail(error, "the arguments are not a JSON object");
    for (const struct parameter *each = tool->parameters; each->name; each++)
        if (!fits(each, json_object_get(input, each->name)))
            return fail(error, "`%s` needs a value of type %s", each->name, each->type);
    return tool->run(input, output, error);
}

char *model_tool_run(const struct model_tool *tool, const json_t *input, bool *failed) {
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    *failed = !check_and_run(tool, input, output, &error);
    if (error)
        g_string_append_printf(output, "%sError: %s", output->len ? "\n" : "", error->message);
    return output->len ? g_utf8_make_valid(output->str, (gssize)output->len) : g_strdup("(nothing)");
}
