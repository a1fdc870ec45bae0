/* toolset.h: a CLI's own tools, each with the kind that a role knows it by. */
#pragma once

#include "runner/agents/adapter.h"

/* The kind of a tool that only keeps the agent's notes: any role may use it, and it makes no tool call. */
enum { BOOKKEEPING = 0 };

/* A table of these ends with one that has no name. */
struct known_tool {
    const char *name;
    unsigned kind; /* enum tool, or BOOKKEEPING */
};

/* TOOL_OTHER for a name that the table lacks. */
unsigned toolset_kind(const struct known_tool *tools, const char *name);
bool role_forbids(const struct role *role, const struct known_tool *tool);

struct toolset {
    GHashTable *unreported; /* ids of the bookkeeping calls that await their results; NULL at first */
};

/* Emit a call, given its id, name and input, or a result, unless that is bookkeeping. */
void toolset_call(struct toolset *toolset, struct agent_stream *stream, const struct known_tool *tools,
                  struct tool_call call);
void toolset_result(struct toolset *toolset, struct agent_stream *stream, struct tool_result result);
