/* role.h: what an agent is for, and the limits that it is held to. */
#pragma once

#include "spec/plan/network.h"
#include "spec/text/glob.h"
#include "spec/trace/tool.h"

enum { DEFAULT_MAX_REPEATS = 4 };

struct role {
    const char *name; /* NULL for no role, and for an inline one that extends nothing */
    const char *instructions;
    unsigned tools;
    gint64 max_tool_calls, max_tokens; /* 0 for no limit */
    gint64 max_repeats;
    bool reviews; /* answers with a verdict */
    struct globs writes;
    struct network network;
    const struct schema *output; /* or NULL; those of the roles that it extends hold too */
    const char *effort;
    const struct role *base; /* that it extends, or NULL */
    unsigned denied;         /* the tools that only the fleet's policy took from it */
};

/* What an agent with no role is held to. */
extern const struct role role_unrestricted;
/* Ends with a role that has no name. */
extern const struct role built_in_roles[];
