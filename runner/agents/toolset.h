/* toolset.h: a CLI's own tools, each with the kind that a role knows it by, and its counts of tokens. */
#pragma once

#include "runner/agents/adapter.h"

/* The kind of a tool that only keeps the agent's notes: any role may use it, and it makes no tool call. */
enum { BOOKKEEPING = 0 };

/* A table of these ends with one that has no name. */
struct known_tool {
    const char *name;
    unsigned kind; /* enum tool, or BOOKKEEPING */
};

bool role_forbids(const struct role *role, const struct known_tool *tool);

struct toolset {
    GHashTable *unreported; /* ids of the bookkeeping calls that await their results; NULL at first */
};

/* Emit a call, given its id, name and input, or a result, unless that is bookkeeping. */
void toolset_call(struct toolset *toolset, struct agent_stream *stream, const struct known_tool *tools,
                  struct event call);
void toolset_result(struct toolset *toolset, struct agent_stream *stream, struct event result);

/* A member that counts tokens, kept within bounds that are safe to add up. */
static inline gint64 count_tokens(const json_t *object, const char *key) {
    return CLAMP(json_count(object, key), 0, G_MAXINT32);
}
