/* stream.h: turns the lines that an agent prints into our events, as they arrive. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/trace/event.h"

enum { STREAM_LINE_LIMIT = 16 << 20 };

/* The event has no seq, time, node or attempt yet. */
typedef void stream_listener(void *data, struct event *event);

/* NULL for an agent whose stdout is simply its answer. */
struct agent_stream *stream_new(const struct agent *agent, stream_listener *listener, void *data);
void stream_free(struct agent_stream *stream);

void stream_feed(struct agent_stream *stream, const char *bytes, size_t size);

struct stream_result {
    const char *answer; /* NULL if there was none */
    const char *fault;  /* why the stream cannot be trusted, or NULL */
};
/* After the last bytes. The result lives as long as the stream. */
struct stream_result stream_finish(struct agent_stream *stream);
