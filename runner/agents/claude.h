/* claude.h: what the parts of the Claude Code adapter share. claude.c starts it, and claude_events.c reads
 * its stdout. */
#pragma once

#include "runner/agents/tally.h"
#include "runner/agents/toolset.h"

extern const struct known_tool claude_tools[];

struct claude {
    struct toolset toolset;
    GHashTable *replies;     /* id → struct tally */
    GString *streaming;      /* id of the reply that is arriving */
    GString *text, *carried; /* of the latest reply, and of the cut-off ones that it continues */
    GString *text_id;
    GString *api_error; /* the CLI's word for what ended the run */
    struct tally seen, told;
    double cost;
    bool reply_whole, replied, ended;
};

bool claude_translate(struct agent_stream *stream, json_t *line);
void claude_finish(struct agent_stream *stream);
