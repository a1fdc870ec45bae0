#include "spec/trace/tool.h"

#include "spec/text/text.h"

const char *const tool_names[] = {"read", "search", "edit", "shell", "web", "delegate", NULL};

enum tool tool_named(const char *name) {
    int index = text_index(tool_names, name);
    return index < 0 ? TOOL_OTHER : 1 << index;
}

char *tools_describe(unsigned tools) {
    GString *out = g_string_new(NULL);
    for (int i = 0; tool_names[i]; i++)
        if (tools & 1U << i)
            g_string_append_printf(out, "%s%s", out->len ? ", " : "", tool_names[i]);
    return g_string_free(out->len ? out : g_string_append(out, "none"), false);
}
