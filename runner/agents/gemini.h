/* gemini.h: what the parts of the Gemini CLI adapter share. gemini.c starts it, and gemini_events.c reads its
 * output and its log. */
#pragma once

#include "runner/agents/toolset.h"

extern const struct known_tool gemini_tools[];

struct gemini {
    const char *folder;       /* this attempt's .gemini */
    const char *users_folder; /* the .gemini that it links to */
    struct toolset toolset;
    GString *pieces;          /* of the message that is still coming */
    GString *counted_reply;   /* the id of the last one in the log, which can hold it twice */
    gint64 input, output;     /* the tokens reported so far */
    const char *last_warning; /* says why a run that succeeded has no answer */
    bool ended;
};

bool gemini_translate(struct agent_stream *stream, json_t *line);
void gemini_overhear(struct agent_stream *stream, enum channel channel, const char *line);
char *gemini_find_log(struct agent_stream *stream);
void gemini_translate_log(struct agent_stream *stream, json_t *line);
void gemini_finish(struct agent_stream *stream);
