/* adapter.h: one kind of agent. A new kind is a file that defines one of these, and a row in stream.c. */
#pragma once

#include "runner/agents/stream.h"

struct adapter {
    /* Emits the events that one line stands for. False if the line means nothing to it. */
    bool (*translate)(struct agent_stream *stream, json_t *line);
};

extern const struct adapter command_adapter;

void stream_emit(struct agent_stream *stream, struct event *event);
