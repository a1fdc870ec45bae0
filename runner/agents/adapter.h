/* adapter.h: one kind of agent. A new kind is a file that defines one of these, a row in stream.c, and a row
 * of facts in spec/plan/fleet.c. */
#pragma once

#include "runner/agents/stream.h"

struct lines {
    GString *line; /* what has come of the current one */
    bool skipping; /* the rest of one that is too long */
};

struct agent_stream {
    /* For the adapter to read. */
    const struct agent *agent;
    const char *model, *effort; /* NULL for the agent's own default */
    const struct role *role;    /* its `tools` already lack what the policy denies */
    void *own;                  /* `own_size` zeroed bytes */
    struct arena *arena;        /* for whatever must live as long as the stream */

    /* stream.c's own. */
    const struct adapter *adapter;
    stream_listener *listener;
    void *data;
    struct lines channels[CHANNELS];
    int log;
    char *answer, *provider_message, *versions[VERSION_KINDS];
    struct stream_result result;
};

/* Only `prepare` and `translate` are required. All but `prepare` must work without it having been called. */
struct adapter {
    size_t own_size;
    /* Adds the words and variables, and writes any files of settings into the temporary folder. */
    bool (*prepare)(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    GError **error);
    /* Emits the events that one JSON object on stdout stands for. False keeps it as an unknown event. */
    bool (*translate)(struct agent_stream *stream, json_t *line);
    /* Any other line of stdout, and each line of stderr. UTF-8, and at most some 64 KiB. */
    void (*overhear)(struct agent_stream *stream, enum channel channel, const char *line);
    /* The path of the file to follow, for the caller to free; NULL for as long as there is none. */
    char *(*find_log)(struct agent_stream *stream);
    void (*translate_log)(struct agent_stream *stream, json_t *line);
    /* After the last line: emits what was held back, and fails the stream unless it ended as a success does.
     */
    void (*finish)(struct agent_stream *stream);
};

extern const struct adapter command_adapter, claude_adapter, codex_adapter, gemini_adapter, opencode_adapter,
    dsh_adapter, direct_adapter;

/* A tool call's `tool` is one of a role's kinds, or else the CLI's own name, which only a role with no
 * `tools` allows; its `name` is the CLI's own. Usage adds up, and its input includes what came from a cache.
 * The last answer event is the node's output. */
void stream_emit(struct agent_stream *stream, struct event *event);
/* Emits a version, unless it is NULL, empty or the same as the last of its kind. */
void stream_version(struct agent_stream *stream, enum version_kind kind, const char *version);
/* The first failure stands. */
void stream_fail(struct agent_stream *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same, for an answer that is missing, empty or cut off. */
void stream_cut_off(struct agent_stream *stream, const char *message);
/* The same, for a stream that stops before its closing event, with no sign of why. */
void stream_stop_short(struct agent_stream *stream, const char *message);
/* Reports an error from the model's server, be it final or one that the agent retries; 0 for an unknown
 * status or delay. Returns false, and does nothing, if status and text show no fault of the provider's, as
 * with a 400. A bad key or a spent quota stops the agent at once. Any later message or tool call clears the
 * fault. */
bool stream_provider_fault(struct agent_stream *stream, int status, const char *text, gint64 retry_after);
/* A member that holds an HTTP status, or 0. */
int stream_status_in(const json_t *object, const char *key);

/* starting.c: what the CLIs' `prepare` functions share. */
/* Adds the agent's `program`, or else its kind's own. */
void startup_add_program(struct startup *startup, const struct agent *agent);
/* Adds each word up to a NULL. */
void startup_add(struct startup *startup, ...) G_GNUC_NULL_TERMINATED;
void startup_add_args(struct startup *startup, const struct agent *agent);
/* "NAME VERSION" of the npm package that holds the program, for the caller to free; NULL if none does. */
char *startup_find_package(const struct startup *startup);
/* Sets a variable, unless the user has. */
void startup_default(struct startup *startup, const char *name, const char *value);
/* If the agent has a `key_env`, hands its value over as `name`. */
void startup_pass_key(struct startup *startup, const struct agent *agent, const char *name);
/* Creates a folder of the CLI's state and lets it write there: the one that `variable` names if that is set,
 * else `usual` below its HOME. `variable` may be NULL. Returns the path, which the startup owns. */
const char *startup_keep_state(struct startup *startup, const char *variable, const char *usual);
