/* role.h: what an agent is for, and the limits that it is held to. */
#pragma once

#include "spec/text/glob.h"

enum tool {
    TOOL_READ = 1 << 0,
    TOOL_SEARCH = 1 << 1,
    TOOL_EDIT = 1 << 2,
    TOOL_SHELL = 1 << 3,
    TOOL_WEB = 1 << 4,
    TOOL_DELEGATE = 1 << 5,
    TOOL_OTHER = 1 << 6, /* any other name; allowed only where `tools` is not given */
    TOOLS_ALL = (1 << 7) - 1,
};

/* In the order of the bits above, NULL-terminated. */
extern const char *const tool_names[];
enum tool tool_named(const char *name);
/* "read, search", or "none". */
char *tools_describe(unsigned tools);

enum { DEFAULT_MAX_REPEATS = 4 };

struct role {
    const char *name; /* NULL for no role, and for an inline one that extends nothing */
    const char *instructions;
    unsigned tools;
    gint64 max_tool_calls, max_tokens; /* 0 for no limit */
    gint64 max_repeats;
    bool reviews; /* answers with a verdict */
    struct globs writes;
    const struct schema *output; /* or NULL; those of the roles that it extends hold too */
    const char *effort;
    const struct role *base; /* that it extends, or NULL */
    unsigned denied;         /* the tools that only the fleet's policy took from it */
};

/* What an agent with no role is held to. */
extern const struct role role_unrestricted;
/* Ends with a role that has no name. */
extern const struct role built_in_roles[];
