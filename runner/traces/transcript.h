/* transcript.h: what an agent's CLI once printed, as a trace. The adapters that read it live do the
 * translating. */
#pragma once

#include "runner/agents/stream.h"
#include "spec/trace/trace.h"

/* The kind of agent that prints such a line, or -1. */
int transcript_kind(const json_t *line);

/* The transcript and its trace live in `arena`. */
struct transcript *transcript_new(enum agent_kind kind, struct arena *arena);
/* `at` counts lines from 0. False for one that begins as a JSON object and is none. */
bool transcript_feed(struct transcript *transcript, const char *line, size_t size, gint64 at);
struct trace *transcript_finish(struct transcript *transcript, struct stream_result *result);
