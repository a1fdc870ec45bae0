/* execution.h: one job while it is carried out: its outcome so far, its events and logs, and its process.
 * A step of the job does its part and calls execution_continue, at once or from the loop; after that call the
 * execution may be gone. Only the loop's thread may use one: a worker is handed just the data that it needs.
 */
#pragma once

#include "runner/core/job.h"
#include "runner/core/needs.h"
#include "runner/process/process.h"
#include "runner/sandbox/proxy.h"
#include "runner/sandbox/workspace.h"
#include "runner/store/log.h"
#include "runner/store/recorder.h"
#include "runner/store/store.h"

/* Where a job's news goes. */
struct job_listener {
    /* The last call for the job, perhaps before it has returned from being started. */
    void (*on_done)(void *data, const struct job *job, const struct job_result *result);
    void (*on_provider_fault)(void *data, const struct job *job, const struct event *fault);
    /* The run must stop: for `reason`, or because fleetrun itself cannot go on. Takes `fault`. */
    void (*on_halt)(void *data, const char *reason, GError *fault);
    void *data;
};

/* What the jobs of a run share. */
struct job_host {
    struct plan *plan;
    const struct run_folder *folder;
    struct recorder *recorder;
    struct need_source *needs;
    struct supervisor *supervisor;
    struct job_listener listener;
    /* Each of the rest is NULL where the run has no use for it. */
    struct project *project;
    struct checkouts *checkouts;
    struct base_runs *base_runs;
    struct run_cache *cache;
    struct archive_inputs *archive_inputs;
    struct input_guard *input_guard;
    struct remote *remote;
    GHashTable *locks; /* from the name of a `lock` to its struct rwlock */
    const struct recording *recording;
};

/* For the steps to read. They change it only through the functions below, but for the last group. */
struct execution {
    const struct job_host *host;
    const struct job *job;
    const struct node *node;
    struct arena *arena; /* for what lives as long as the job; workers may use it too */
    struct scope scope;
    struct job_result result;
    const char *stop_reason; /* set once it has been told to stop */

    const char *dir;             /* that its commands run in */
    struct workspace *workspace; /* the one that is open now, or NULL */
    const struct layers *layers; /* what that was made of */
    struct edits carried; /* from an earlier attempt, as its work began with them; known after the audit */
    struct proxy *proxy;  /* of that workspace, if it has a network of its own; or NULL */
    const char *refused_host; /* the last that a proxy of its refused, or NULL */
    bool awaits_turn;         /* so its silence means nothing */
    bool passed_at_baseline;
};

struct execution *execution_new(const struct job_host *host, const struct job *job);
/* Hastens its end, but never ends it within the call. `reason` must outlive it. */
void execution_stop(struct execution *execution, const char *reason, gint64 grace);

/* For the executor: what execution_continue calls; what to ask first on a stop, which returns true if it will
 * see to that itself; and the end, which frees the execution. */
void execution_drive(struct execution *execution, void (*next)(void *data), void *data);
void execution_on_stop(struct execution *execution, bool (*stop)(void *data, gint64 grace), void *data);
void execution_end(struct execution *execution);

/* One that does part of the parent's job beside it, and that is stopped with it. Nobody hears of its end,
 * which must come first. */
struct execution *execution_new_child(struct execution *parent, const struct job *job);
void execution_end_child(struct execution *child);

/* Takes a `struct execution`, and so can follow a worker. */
void execution_continue(void *execution);
/* As an event of the job's attempt. */
void execution_record(struct execution *execution, struct event *event);

/* The first failure stands. */
void execution_fail(struct execution *execution, enum error_code code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Adds a hint to a failure that followed a refused connection, unless it has one. */
void execution_hint_at_network(struct execution *execution);
void execution_blame_provider(struct execution *execution, enum provider_fault cause);
/* Ends it as ABORTED, whatever it had found so far. */
void execution_abort(struct execution *execution, const char *reason);
/* Fails its attempt, whose change does not merge. */
void execution_conflict(struct execution *execution, struct conflict conflict);
void execution_violate(struct execution *execution, const char *clause, const char *message, json_t *causes);
/* For a failure of fleetrun's own, which ends the run. Takes `error`, and does nothing for NULL. */
void execution_fault(struct execution *execution, GError *error);
/* The same for an error in opening or reading a workspace, which may be the job's own doing. */
void execution_workspace_error(struct execution *execution, GError *error);

/* The path of one of the attempt's files, such as logs/NODE.2.stdout. */
const char *execution_file(struct execution *execution, const char *kind, const char *suffix);
struct log *execution_log(struct execution *execution, const char *suffix);
void execution_write_log(struct execution *execution, struct log *log, const char *bytes, size_t size);
/* Of a child: when it began, or last wrote to a log. */
gint64 execution_last_heard(const struct execution *execution);
struct logged execution_finish_log(struct execution *execution, struct log *log);

/* The path by which its processes know `path`. The caller frees it. */
char *execution_path(const struct execution *execution, const char *path);
/* Starts it in the open workspace, if there is one. */
bool execution_start_process(struct execution *execution, const struct launch *launch, struct access access,
                             GError **error);
/* Does nothing if none is running. */
void execution_stop_process(struct execution *execution, gint64 grace);
/* Returns why the process that has just ended never started, or NULL. */
const char *execution_end_process(struct execution *execution);
