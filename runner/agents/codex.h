/* codex.h: what the parts of the Codex adapter share. codex.c starts it, codex_events.c reads its stdout, and
 * codex_rollout.c reads its log, which alone has live usage and the calls that it refused. */
#pragma once

#include "runner/agents/adapter.h"
#include "runner/agents/tally.h"

struct codex {
    const char *home, *thread; /* NULL until known */
    struct tally logged, told;

    GHashTable *running; /* ids of the items that stdout has started */
    GString *closing;    /* the last message, unless a call or a retry came after it */
    GString *error;      /* the last one, which `turn.failed` repeats */
    bool ended;

    GHashTable *unshown; /* id → logged call, for as long as stdout seems not to have it */
    GPtrArray *refused;  /* names of the tools that stderr says were refused */
    bool has_rollout;
};

struct codex *codex_state(struct agent_stream *stream);
bool codex_translate(struct agent_stream *stream, json_t *line);
void codex_finish(struct agent_stream *stream);
/* `total` is of the whole run so far. */
void codex_tell_usage(struct agent_stream *stream, struct tally total);
void codex_tell_call(struct agent_stream *stream, const char *id, enum tool kind, const char *name,
                     json_t *input);
/* A call of its shell, as the narrowest kind of tool that the script needs. */
void codex_tell_command(struct agent_stream *stream, const char *id, const char *script);

char *codex_find_rollout(struct agent_stream *stream);
void codex_translate_rollout(struct agent_stream *stream, json_t *line);
void codex_overhear(struct agent_stream *stream, enum channel channel, const char *line);
/* Tells of the refused calls, if there was no log to do so. */
void codex_tell_refused(struct agent_stream *stream);
