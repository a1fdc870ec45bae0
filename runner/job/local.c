/* The executor that runs a node's command or agent here, and keeps what it prints. */
#include "runner/job/executor.h"

#include "runner/job/agent.h"
#include "runner/job/conflict_brief.h"
#include "runner/job/invoke.h"
#include "runner/job/review_diff.h"
#include "runner/process/workers.h"
#include "spec/text/text.h"
#include "verify/evidence.h"

#include <string.h>

enum {
    OUTPUT_LIMIT = 1 << 20,
    OUTPUT_TAIL = 256 << 10,
    OUTPUT_HEAD = OUTPUT_LIMIT - OUTPUT_TAIL - 128, /* leaves room to say what was cut */
    SHORT_OUTPUT = 32 << 10,
};

/* All that a worker sees. */
struct excerpting {
    struct work *work;
    struct arena *arena;
    const struct mask *mask;
    struct logged output;
    struct subject errors;
    const char *answer; /* that stands for the output, or NULL */
    char *secret_output;
};

struct local_work {
    struct excerpting excerpting; /* first, so that it leads here */
    struct execution *execution;
    struct prompt_context context;
    struct launch launch;
    struct log *logs[STREAMS];
    struct monitor *monitor; /* NULL for a command */
};

static void on_output(void *data, enum stream stream, const char *bytes, size_t size) {
    struct local_work *work = data;
    if (work->monitor)
        monitor_feed(work->monitor, stream, bytes, size);
    execution_write_log(work->execution, work->logs[stream], bytes, size);
}

static void judge_ending(struct local_work *work, const struct process_result *result) {
    struct execution *execution = work->execution;
    if (result->ending == ENDED_BY_ITSELF && !result->exit && !result->signal)
        return;
    g_autofree char *how = process_describe(result, &work->launch);
    if (result->ending == ENDED_BY_STOP)
        execution_fail(execution, ERROR_ABORTED, "%s", execution->stop_reason ?: how);
    else
        execution_fail(execution, result->ending == ENDED_BY_ITSELF ? ERROR_EXIT_NONZERO : ERROR_TIMEOUT,
                       "%s", how);
}

/* As much of the output as the journal and the report hold. */
static char *reported_output(struct subject output, bool *cut) {
    size_t size = text_size_less_newlines(output.bytes, output.size);
    *cut = size > OUTPUT_LIMIT;
    g_autofree char *text = text_excerpt(output.bytes, size, *cut ? OUTPUT_HEAD : size, OUTPUT_TAIL);
    /* Mending bytes that are not UTF-8 makes text longer. */
    if (strlen(text) <= OUTPUT_LIMIT)
        return g_steal_pointer(&text);
    *cut = true;
    return text_excerpt(text, strlen(text), OUTPUT_HEAD, OUTPUT_TAIL);
}

static void excerpt_output(void *data) {
    struct excerpting *job = data;
    struct logged output = job->output;
    if (job->answer) {
        const char *masked =
            arena_adopt(job->arena, mask_text(job->mask, job->answer), g_free) ?: job->answer;
        output = (struct logged){{masked, strlen(masked), false}, {job->answer, strlen(job->answer), false}};
    }
    job->work->output = output.raw;
    job->work->errors = job->errors;
    typeof(job->work->ended.work_finished) *ended = &job->work->ended.work_finished;
    ended->output = output.masked.size
                        ? arena_adopt(job->arena, reported_output(output.masked, &ended->cut), g_free)
                        : NULL;
    ended->errors = job->errors.size ? arena_adopt(job->arena, evidence_excerpt(job->errors), g_free) : NULL;
    ended->masked = output.raw.bytes != output.masked.bytes;
    job->secret_output = ended->masked ? reported_output(output.raw, &ended->cut) : NULL;
}

static void after_excerpting(void *data) {
    const struct local_work *work = data;
    if (work->excerpting.secret_output)
        g_hash_table_insert(work->execution->host->needs->secret_outputs, (void *)work->execution->node->id,
                            work->excerpting.secret_output);
    work->excerpting.work->has_ended = true;
    execution_continue(work->execution);
}

static void on_end(void *data, const struct process_result *result) {
    struct local_work *work = data;
    struct execution *execution = work->execution;
    struct excerpting *job = &work->excerpting;
    struct event *ended = &job->work->ended;
    *ended =
        (struct event){.type = EVENT_WORK_FINISHED,
                       .work_finished = {.exit = result->exit,
                                         .signal = result->signal,
                                         .ending = result->left_children ? ENDING_SERVING : ENDING_NONE}};
    const char *unstarted = execution_end_process(execution) ?: result->unstarted;
    if (unstarted)
        execution_fail(execution, ERROR_SPAWN_FAILED, "%s", unstarted);
    job->answer = work->monitor ? monitor_finish(work->monitor, result, &ended->work_finished.ending) : NULL;
    if (unstarted) {
        execution_continue(execution);
        return;
    }
    job->output = execution_finish_log(execution, work->logs[STREAM_OUT]);
    judge_ending(work, result);
    job->errors = execution_finish_log(execution, work->logs[STREAM_ERR]).masked;
    workers_run_unless((job->answer ? strnlen(job->answer, SHORT_OUTPUT) : job->output.raw.size) +
                               job->errors.size <
                           SHORT_OUTPUT,
                       excerpt_output, after_excerpting, work);
}

static bool start_command(struct local_work *work, GError **error) {
    struct execution *execution = work->execution;
    work->launch.invocation =
        arena_adopt(execution->arena, invoke_command(execution, &execution->node->run, error),
                    (GDestroyNotify)invocation_free);
    work->launch.may_be_brief = !execution->workspace;
    return work->launch.invocation &&
           execution_start_process(execution, &work->launch,
                                   (struct access){.writes_anywhere = execution->job->is_unconfined}, error);
}

static void start(void *data) {
    struct local_work *work = data;
    struct execution *execution = work->execution;
    const struct node *node = execution->node;
    if (execution->stop_reason)
        execution_fail(execution, ERROR_ABORTED, "%s", execution->stop_reason);
    work->logs[STREAM_OUT] = execution_log(execution, "stdout");
    work->logs[STREAM_ERR] = execution_log(execution, "stderr");
    work->launch = (struct launch){.may_leave_children = !execution->workspace,
                                   .awaits_helpers = execution->host->cache &&
                                                     (execution->job->was_looked_up || node->outputs.count),
                                   .output_matters = node->prompt || node->verify.count || node->inputs.items,
                                   .timeout = node->timeout,
                                   .idle_timeout = node->idle_timeout,
                                   .on_output = on_output,
                                   .on_end = on_end,
                                   .data = work};
    g_autoptr(GError) error = NULL;
    work->monitor = node->prompt ? monitor_new(execution) : NULL;
    if (!execution->result.problem.code &&
        (work->monitor ? monitor_start(work->monitor, &work->context, &work->launch, &error)
                       : start_command(work, &error)))
        return;
    if (error)
        execution_fail(execution, ERROR_SPAWN_FAILED, "%s", error->message);
    execution_continue(execution);
}

static void clear_outputs(void *data) {
    cache_job_clear(((struct excerpting *)data)->work->cache);
}

static void run_work(struct execution *execution, struct work *result) {
    struct local_work *work = ARENA_NEW(execution->arena, struct local_work, 1);
    work->excerpting = (struct excerpting){
        .work = result, .arena = execution->arena, .mask = execution->host->recorder->mask};
    work->execution = execution;
    if (node_gives_verdict(execution->node))
        review_diff_gather(execution, &work->context.review, start, work);
    else if (execution->node->prompt && conflict_brief_is_due(execution))
        conflict_brief_gather(execution, &work->context.conflict, start, work);
    else if (!execution->workspace && result->cache && cache_job_owns_outputs(result->cache))
        workers_run_unless(cache_job_is_brief(result->cache), clear_outputs, start, work);
    else
        start(work);
}

const struct executor local_executor = {.runs_work = true, .work = run_work};
