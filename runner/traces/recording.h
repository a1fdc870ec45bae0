/* recording.h: what an agent's CLI once printed, as a trace. The adapters that read it live do the
 * translating. */
#pragma once

#include "runner/agents/stream.h"
#include "spec/trace/trace.h"

/* The kind of agent that prints such a line, or -1. */
int recording_kind(const json_t *line);

/* The recording and its trace live in `arena`. */
struct recording *recording_new(enum agent_kind kind, struct arena *arena);
/* `at` counts lines from 0. False for one that begins as a JSON object and is none. */
bool recording_feed(struct recording *recording, const char *line, size_t size, gint64 at);
struct trace *recording_finish(struct recording *recording, struct stream_result *result);
