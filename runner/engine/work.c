/* The stage that runs a node's command or agent, holding an agent to its contract as it goes. */
#include "runner/engine/attempt.h"

#include "runner/store/files.h"
#include "spec/text/digest.h"
#include "spec/text/text.h"
#include "verify/contract.h"
#include "verify/evidence.h"

#include <string.h>

enum {
    OUTPUT_LIMIT = 1 << 20,
    OUTPUT_TAIL = 256 << 10,
    OUTPUT_HEAD = OUTPUT_LIMIT - OUTPUT_TAIL - 128, /* leaves room to say what was cut */
    EVENT_TEXT_HALF = 32 << 10,
};

struct work {
    struct attempt *attempt;
    struct launch launch;
    struct log *logs[STREAMS];
    struct agent_stream *stream;
    struct contract *contract;
    bool spent; /* since the last commit */
};

/* The log keeps a long text whole; the journal keeps its ends, and a sum to compare it by. */
static void on_agent_event(void *data, struct event *event) {
    struct work *work = data;
    g_autoptr(Arena) masked =
        event_mask(event, work->attempt->run->recorder->mask); /* before a cut splits a secret */
    work->spent |= event->type == EVENT_USAGE;
    const char **text = event->output ? &event->output : &event->text;
    size_t size = *text ? strlen(*text) : 0;
    g_autofree char *excerpt = NULL;
    struct digest digest;
    if (size > 2 * (size_t)EVENT_TEXT_HALF) {
        digest = digest_of(*text, size);
        *text = excerpt = text_excerpt(*text, size, EVENT_TEXT_HALF, EVENT_TEXT_HALF);
        event->digest = digest.hex;
        event->cut = true;
    }
    attempt_record(work->attempt, event);
    const struct breach *breach = contract_observe(work->contract, event);
    if (!breach)
        return;
    if (work->attempt->process)
        process_stop(work->attempt->process, 0);
    attempt_violate(work->attempt, breach->clause, breach->message, breach->causes);
}

static void on_output(void *data, enum stream stream, const char *bytes, size_t size) {
    struct work *work = data;
    if (work->stream && stream == STREAM_OUT)
        stream_feed(work->stream, bytes, size);
    if (work->spent)
        recorder_commit(work->attempt->run->recorder, NULL); /* a failure is reported from the loop */
    work->spent = false;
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

static void on_end(void *data, const struct process_result *result) {
    struct work *work = data;
    struct attempt *attempt = work->attempt;
    struct event event = {.type = EVENT_WORK_FINISHED, .exit = result->exit, .signal = result->signal};
    event.reason = result->left_children ? ENDING_SERVING : NULL;
    const char *unstarted = attempt_end_process(attempt);
    if (unstarted) {
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", unstarted);
        attempt_next(attempt);
        return;
    }
    struct logged output = attempt_finish_log(attempt, work->logs[STREAM_OUT]);
    struct stream_result said = work->stream ? stream_finish(work->stream) : (struct stream_result){0};
    judge_ending(work, result);
    if (said.fault)
        attempt_fail(attempt, ERROR_AGENT_ERROR, "%s", said.fault);
    if (work->stream && !said.answer && !attempt->code) {
        attempt_fail(attempt, ERROR_AGENT_ERROR,
                     "ended without an answer" HINT "its events must end in an `answer`");
        event.reason = ENDING_UNANSWERED;
    }
    if (work->stream)
        output = answer_as_output(attempt, said.answer ?: "");
    attempt->output = output.raw;

    struct subject stderr_text = attempt_finish_log(attempt, work->logs[STREAM_ERR]).masked;
    event.output = output.masked.size
                       ? arena_adopt(attempt->arena, reported_output(output.masked, &event.cut), g_free)
                       : NULL;
    event.errors =
        stderr_text.size ? arena_adopt(attempt->arena, evidence_excerpt(stderr_text), g_free) : NULL;
    event.masked = output.raw.bytes != output.masked.bytes;
    if (event.masked)
        g_hash_table_insert(attempt->run->secret_outputs, (void *)attempt->node->id,
                            reported_output(output.raw, &event.cut));
    attempt->work_ended = arena_copy(attempt->arena, &event, sizeof event);
    attempt_next(attempt);
}

void stage_record_work(struct attempt *attempt) {
    attempt->work_ended->code = attempt->code ? error_names[attempt->code] : NULL;
    attempt->work_ended->text = attempt->message;
    attempt_record(attempt, attempt->work_ended);
    attempt_next(attempt);
}

static struct invocation *prepare_agent(struct work *work, GError **error) {
    struct attempt *attempt = work->attempt;
    g_autofree char *prompt = attempt_prompt(attempt, error);
    if (!prompt)
        return NULL;
    work->launch.input =
        arena_take(attempt->arena, store_attempt_file(attempt->run->folder, "prompts", attempt->node->id,
                                                      attempt->state->index, "md"));
    GError *fault = NULL;
    /* An agent is on record before it can cost anything. */
    if (!files_write(work->launch.input, prompt, strlen(prompt), &fault) ||
        !recorder_commit(attempt->run->recorder, &fault)) {
        attempt_fault(attempt, fault);
        return NULL;
    }
    work->stream = arena_adopt(attempt->arena, stream_new(attempt->node->agent, on_agent_event, work),
                               (GDestroyNotify)stream_free);
    work->contract =
        arena_adopt(attempt->arena, contract_new(attempt->node->role), (GDestroyNotify)contract_free);
    return attempt_agent_invocation(attempt, error);
}

void stage_work(struct attempt *attempt) {
    const struct node *node = attempt->node;
    struct work *work = ARENA_NEW(attempt->arena, struct work, 1);
    work->attempt = attempt;
    work->logs[STREAM_OUT] = attempt_log(attempt, "stdout");
    work->logs[STREAM_ERR] = attempt_log(attempt, "stderr");
    work->launch = (struct launch){.may_leave_children = !attempt->view,
                                   .output_matters = node->prompt || node->verify.count,
                                   .timeout = node->timeout,
                                   .idle_timeout = node->idle_timeout,
                                   .on_output = on_output,
                                   .on_end = on_end,
                                   .data = work};
    g_autoptr(GError) error = NULL;
    g_autoptr(Invocation) invocation =
        node->prompt ? prepare_agent(work, &error) : attempt_invocation(attempt, &node->run, &error);
    work->launch.invocation = invocation;
    if (invocation && attempt_start_process(attempt, &work->launch, NULL, &error))
        return;
    if (error)
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", error->message);
    attempt_next(attempt);
}
