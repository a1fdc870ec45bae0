#include "runner/agents/toolset.h"

bool role_forbids(const struct role *role, const struct known_tool *tool) {
    return tool->kind != BOOKKEEPING && !(role->tools & tool->kind);
}

unsigned toolset_kind(const struct known_tool *tools, const char *name) {
    for (; tools->name; tools++)
        if (g_str_equal(tools->name, name))
            return tools->kind;
    return TOOL_OTHER;
}

static void leave_unreported(struct toolset *toolset, struct agent_stream *stream, const char *id) {
    if (!toolset->unreported)
        toolset->unreported =
            arena_adopt(stream->arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        (GDestroyNotify)g_hash_table_unref);
    g_hash_table_add(toolset->unreported, g_strdup(id));
}

void toolset_call(struct toolset *toolset, struct agent_stream *stream, const struct known_tool *tools,
                  struct tool_call call) {
    call.id = call.id ?: "";
    call.name = call.name ?: "";
    unsigned kind = toolset_kind(tools, call.name);
    if (kind == BOOKKEEPING) {
        leave_unreported(toolset, stream, call.id);
        return;
    }
    call.tool = kind == TOOL_OTHER ? call.name : tool_names[g_bit_nth_lsf(kind, -1)];
    stream_emit(stream, &(struct event){.type = EVENT_TOOL_CALL, .tool_call = call});
}

void toolset_result(struct toolset *toolset, struct agent_stream *stream, struct tool_result result) {
    result.id = result.id ?: "";
    result.output = result.output ?: "";
    if (!toolset->unreported || !g_hash_table_remove(toolset->unreported, result.id))
        stream_emit(stream, &(struct event){.type = EVENT_TOOL_RESULT, .tool_result = result});
}
