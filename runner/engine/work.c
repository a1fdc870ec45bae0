/* The stage that runs a node's command or agent, and keeps what it prints. */
#include "runner/engine/watch.h"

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

struct work {
    struct attempt *attempt;
    struct launch launch;
    struct log *logs[STREAMS];
    struct watch *watch; /* NULL for a command */
    struct event ended;
    struct logged output;
    struct subject errors;
    const char *answer; /* that stands for the output, or NULL */
    char *secret_output;
};

static void on_output(void *data, enum stream stream, const char *bytes, size_t size) {
    struct work *work = data;
    if (work->watch)
        watch_feed(work->watch, stream, bytes, size);
    attempt_write_log(work->attempt, work->logs[stream], bytes, size);
}

static void judge_ending(struct work *work, const struct process_result *result) {
    struct attempt *attempt = work->attempt;
    if (result->ending == ENDED_BY_ITSELF && !result->exit && !result->signal)
        return;
    g_autofree char *how = process_describe(result, &work->launch);
    if (result->ending == ENDED_BY_STOP)
        attempt_fail(attempt, ERROR_ABORTED, "%s", attempt->run->halt_reason ?: how);
    else
        attempt_fail(attempt, result->ending == ENDED_BY_ITSELF ? ERROR_EXIT_NONZERO : ERROR_TIMEOUT, "%s",
                     how);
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

static struct logged answer_as_output(struct attempt *attempt, const char *answer) {
    const char *masked =
        arena_adopt(attempt->arena, mask_text(attempt->run->recorder->mask, answer), g_free) ?: answer;
    return (struct logged){{masked, strlen(masked), false}, {answer, strlen(answer), false}};
}

static void excerpt_output(void *data) {
    struct work *work = data;
    struct attempt *attempt = work->attempt;
    struct event *event = &work->ended;
    struct logged output = work->answer ? answer_as_output(attempt, work->answer) : work->output;
    attempt->output = output.raw;
    event->work_finished.output =
        output.masked.size
            ? arena_adopt(attempt->arena, reported_output(output.masked, &event->work_finished.cut), g_free)
            : NULL;
    event->work_finished.errors =
        work->errors.size ? arena_adopt(attempt->arena, evidence_excerpt(work->errors), g_free) : NULL;
    event->work_finished.masked = output.raw.bytes != output.masked.bytes;
    work->secret_output =
        event->work_finished.masked ? reported_output(output.raw, &event->work_finished.cut) : NULL;
}

static void after_excerpting(void *data) {
    struct work *work = data;
    struct attempt *attempt = work->attempt;
    if (work->secret_output)
        g_hash_table_insert(attempt->run->needs.secret_outputs, (void *)attempt->node->id,
                            work->secret_output);
    attempt->work_ended = &work->ended;
    attempt_next(attempt);
}

static void on_end(void *data, const struct process_result *result) {
    struct work *work = data;
    struct attempt *attempt = work->attempt;
    work->ended =
        (struct event){.type = EVENT_WORK_FINISHED,
                       .work_finished = {.exit = result->exit,
                                         .signal = result->signal,
                                         .ending = result->left_children ? ENDING_SERVING : ENDING_NONE}};
    const char *unstarted = attempt_end_process(attempt) ?: result->unstarted;
    if (unstarted)
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", unstarted);
    work->answer = work->watch ? watch_finish(work->watch, result, &work->ended.work_finished.ending) : NULL;
    if (unstarted) {
        attempt_next(attempt);
        return;
    }
    work->output = attempt_finish_log(attempt, work->logs[STREAM_OUT]);
    judge_ending(work, result);
    work->errors = attempt_finish_log(attempt, work->logs[STREAM_ERR]).masked;
    if ((work->answer ? strnlen(work->answer, SHORT_OUTPUT) : work->output.raw.size) + work->errors.size >=
        SHORT_OUTPUT) {
        workers_run(excerpt_output, after_excerpting, work);
        return;
    }
    excerpt_output(work);
    after_excerpting(work);
}

void stage_record_work(struct attempt *attempt) {
    attempt->work_ended->work_finished.digest =
        *attempt->result.digest.hex ? attempt->result.digest.hex : NULL;
    attempt->work_ended->work_finished.problem = attempt_problem(attempt);
    attempt_record(attempt, attempt->work_ended);
    attempt_next(attempt);
}

static bool start_command(struct work *work, GError **error) {
    struct attempt *attempt = work->attempt;
    work->launch.invocation =
        arena_adopt(attempt->arena, attempt_invocation(attempt, &attempt->node->run, error),
                    (GDestroyNotify)invocation_free);
    work->launch.may_be_brief = !attempt->workspace;
    return work->launch.invocation && attempt_start_process(attempt, &work->launch, NULL, error);
}

void stage_work(struct attempt *attempt) {
    const struct node *node = attempt->node;
    struct work *work = ARENA_NEW(attempt->arena, struct work, 1);
    work->attempt = attempt;
    work->logs[STREAM_OUT] = attempt_log(attempt, "stdout");
    work->logs[STREAM_ERR] = attempt_log(attempt, "stderr");
    work->launch = (struct launch){.may_leave_children = !attempt->workspace,
                                   .awaits_helpers = attempt->run->cache_context.cache &&
                                                     (attempt->lookup || node->outputs.count),
                                   .output_matters = node->prompt || node->verify.count || node->inputs.items,
                                   .timeout = node->timeout,
                                   .idle_timeout = node->idle_timeout,
                                   .on_output = on_output,
                                   .on_end = on_end,
                                   .data = work};
    g_autoptr(GError) error = NULL;
    work->watch = node->prompt ? watch_new(attempt) : NULL;
    if (work->watch ? watch_start(work->watch, &work->launch, &error) : start_command(work, &error))
        return;
    if (error)
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", error->message);
    attempt_next(attempt);
}
