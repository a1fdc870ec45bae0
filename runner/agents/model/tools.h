/* tools.h: what a model can do. Tools work in the current folder, and it is the workspace that confines them.
 * A new tool is one of these structures and a row in tools.c. */
#pragma once

#include "spec/plan/role.h"
#include "spec/text/failure.h"
#include "spec/text/json.h"

enum { TOOL_OUTPUT_LIMIT = 32 << 10, MAX_PARAMETERS = 4 };

struct parameter {
    const char *name, *type, *description; /* the type is "string", "integer" or "boolean" */
    bool required;
};

struct model_tool {
    const char *name;
    const char *kind; /* as a role names it */
    const char *description;
    struct parameter parameters[MAX_PARAMETERS + 1];
    /* `input` fits the parameters. Adds little more than TOOL_OUTPUT_LIMIT bytes, which need not be UTF-8. */
    bool (*run)(const json_t *input, GString *output, GError **error);
};

extern const struct model_tool read_tool, search_tool, edit_tool, create_tool, shell_tool;
/* NULL-terminated. */
extern const struct model_tool *const model_tools[];

/* NULL if there is none. */
const struct model_tool *model_tool_named(const char *name);
/* A new reference to the JSON Schema of its input. */
json_t *model_tool_schema(const struct model_tool *tool);
/* What to tell the model, for the caller to free: UTF-8, and never empty. Takes any input, and a NULL tool.
 */
char *model_tool_run(const struct model_tool *tool, const json_t *input, bool *failed);
