/* command.h: reading our own events, for any adapter whose program prints them. */
#pragma once

#include "runner/agents/adapter.h"

/* What such an adapter's `own` must be. */
struct command_state {
    bool heard_json, answered;
    GString *closing; /* the last message, unless a tool call came after it */
};

bool command_translate(struct agent_stream *stream, json_t *line);
