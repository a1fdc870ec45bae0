/* The executor that puts a result from the cache in place of the work. */
#include "runner/job/executor.h"

#include "runner/process/workers.h"
#include "runner/store/files.h"

#include <string.h>

enum { SHORT_OUTPUT = 32 << 10 };

/* All that the worker sees. */
struct restoring {
    struct cache_job *cache;
    int root;        /* of the workspace, or -1 */
    const char *log; /* so that `logs` and the archive show what a command printed when it did run; or NULL */
    const struct node_result *hit;
    char *output;
    GError *error;
};

struct cached_work {
    struct restoring restoring; /* first, so that it leads here */
    struct execution *execution;
    struct work *work;
};

static void restore(void *data) {
    struct restoring *job = data;
    job->hit = cache_job_restore(job->cache, job->root);
    if (!job->hit)
        return;
    g_autofree char *ending = g_strnfill((gsize)job->hit->newlines, '\n');
    job->output = g_strconcat(job->hit->output, ending, NULL);
    if (job->log)
        files_write(job->log, job->output, strlen(job->output), &job->error);
}

static void after_restoring(void *data) {
    const struct cached_work *cached = data;
    struct execution *execution = cached->execution;
    const struct restoring *job = data;
    g_autoptr(GError) error = job->error;
    if (error)
        execution_fail(execution, ERROR_SPAWN_FAILED, "%s", error->message);
    if (job->hit) {
        cached->work->output =
            (struct subject){arena_adopt(execution->arena, job->output, g_free), strlen(job->output), false};
        cached->work->ended = (struct event){
            .type = EVENT_WORK_FINISHED, .work_finished.output = *job->hit->output ? job->hit->output : NULL};
        cached->work->has_ended = true;
    } else if (execution->stop_reason) {
        execution_abort(execution, execution->stop_reason);
    } else {
        execution_fail(execution, ERROR_SPAWN_FAILED, "its cached result no longer fits the project");
    }
    execution_continue(execution);
}

static void restore_work(struct execution *execution, struct work *work) {
    const struct node_result *hit = cache_job_hit(work->cache);
    size_t size = strnlen(hit->output, SHORT_OUTPUT) + (size_t)hit->newlines;
    struct cached_work *cached = ARENA_NEW(execution->arena, struct cached_work, 1);
    *cached = (struct cached_work){
        {.cache = work->cache,
         .root = execution->workspace ? workspace_root(execution->workspace) : -1,
         .log = size && !execution->node->prompt ? execution_file(execution, "logs", "stdout") : NULL},
        execution,
        work};
    workers_run_unless(!execution->workspace && size < SHORT_OUTPUT, restore, after_restoring, cached);
}

const struct executor cached_executor = {.work = restore_work};
