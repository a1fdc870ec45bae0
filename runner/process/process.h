/* process.h: running programs on the main loop: their output, their time limits, and stopping them with
 * all that they started. */
#pragma once

#include "runner/process/spawn.h"
#include "runner/process/supervisor.h"

/* Between SIGTERM and SIGKILL. */
#define PROCESS_GRACE (3 * G_TIME_SPAN_SECOND)

enum stream { STREAM_OUT, STREAM_ERR, STREAMS };
enum ending {
    ENDED_BY_ITSELF,
    ENDED_BY_TIMEOUT,
    ENDED_BY_SILENCE,
    ENDED_BY_STOP,
    ENDED_UNFINISHED /* it exited, but its output never ended */
};

struct process_result {
    enum ending ending;
    const char *unstarted; /* why it could not start, if process_start did not say so; or NULL */
    bool left_children;    /* that were still running, or were stopped after its exit */
    int exit, signal;      /* `signal` is 0 unless one killed it */
};

struct launch {
    struct invocation *invocation; /* borrowed for the call, or with `may_be_brief` until the end */
    const char *input;             /* a file for stdin, or NULL for none */
    bool merge_streams;            /* all output comes as STREAM_OUT */
    bool may_leave_children;       /* if it succeeds, they live until the supervisor goes */
    bool awaits_helpers;           /* but first they get a moment to end, and detached ones count too */
    bool output_matters;           /* it is judged, so all of it must be heard */
    bool may_be_brief;             /* so a thread may start it, just after the call */
    gint64 timeout, idle_timeout;  /* 0 for none */
    void (*on_output)(void *data, enum stream stream, const char *bytes, size_t size);
    /* Called once, from the loop, after the last output. The process is freed on its return. */
    void (*on_end)(void *data, const struct process_result *result);
    void *data;
};

/* NULL on an error, and then no callback is ever called. */
struct process *process_start(struct supervisor *supervisor, const struct launch *launch, GError **error);
/* Sends SIGTERM to it and its descendants, and SIGKILL after `grace`. A later call may shorten that. */
void process_stop(struct process *process, gint64 grace);

/* "exited with 2", "was killed by SIGSEGV", "timed out after 5.0s". */
char *process_describe(const struct process_result *result, const struct launch *launch);
