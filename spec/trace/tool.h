/* tool.h: the kinds of tool that an agent calls, and that a role allows. */
#pragma once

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
