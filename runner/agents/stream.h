/* stream.h: one attempt's dealings with its agent: how it starts, and what it prints, turned into our events
 * as it arrives. Nothing here starts a process, so a recorded stream can be fed in just as well. */
#pragma once

#include "runner/process/spawn.h"
#include "spec/event/event.h"
#include "spec/event/outcome.h"
#include "spec/plan/plan.h"

enum { STREAM_LINE_LIMIT = 16 << 20 };

/* The event has no seq, time, node or attempt yet. */
typedef void stream_listener(void *data, struct event *event);

/* `assignment` and `role` must outlive the stream. */
struct agent_stream *stream_new(const struct assignment *assignment, const struct role *role,
                                stream_listener *listener, void *data);
void stream_free(struct agent_stream *stream);
/* False for an agent whose stdout is simply its answer. */
bool stream_has_events(const struct agent_stream *stream);

struct briefing {
    const char *prompt;
    const char *dir;       /* where it works, by the path that it will see */
    const char *temporary; /* its own TMPDIR, which goes with the attempt; we can read and write there too */
    bool landlocked;       /* it will run under Landlock, where it can mount nothing */
    struct budget budget;  /* of this attempt; 0 for no limit */
    struct strings denied_programs;
};

struct startup {
    struct invocation *invocation; /* comes with its folder and environment, and no words */
    char *input;         /* for stdin, if that is not to be the prompt as it is; the caller frees it */
    GPtrArray *writable; /* paths of its own state, outside the project; owns them */
};

bool stream_prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    GError **error);

enum channel { CHANNEL_OUT, CHANNEL_ERR, CHANNEL_LOG, CHANNELS };
void stream_feed(struct agent_stream *stream, enum channel channel, const char *bytes, size_t size);
/* Whether the agent tells some things only to a file. If so, call stream_poll often, and once after its end.
 */
bool stream_has_log(const struct agent_stream *stream);
void stream_poll(struct agent_stream *stream);

/* Lives as long as the stream. */
struct stream_result {
    const char *answer; /* NULL if there was none */
    const char *fault;  /* why the agent did not succeed, whatever its exit status; or NULL */
    bool cut_off;       /* that fault is an answer that is missing or incomplete */
    bool vague; /* that fault says only that the stream stopped short, so a bad exit status says more */
    enum provider_fault provider; /* one that it never got past */
    const char *provider_message;
    gint64 retry_after;
};

/* After the last bytes. */
struct stream_result stream_finish(struct agent_stream *stream);
