/* The executor of a replay, which puts a recorded attempt in place of the work. */
#include "runner/job/executor.h"

#include "runner/job/agent.h"
#include "runner/job/recording.h"
#include "runner/tree/blobs.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <string.h>

static void prepare(struct execution *execution) {
    const char *project = execution->host->plan->project;
    if (g_str_equal(execution->dir, project) || path_within(project, execution->dir))
        g_mkdir_with_parents(execution->dir, 0777); /* an archive holds no folders */
    else if (checks_look_at_files(execution->node->verify))
        execution_fail(execution, ERROR_CHECK_BROKEN,
                       "its `dir`, %s, is outside the replay's copy of the project" HINT
                       "use --plan, with a relative `dir`",
                       execution->dir);
    execution_continue(execution);
}

static struct edits recorded_edits(struct execution *execution) {
    const struct change *change = execution->job->recorded->change;
    struct edits edits = {ARENA_NEW(execution->arena, struct edit, change ? change->edits.count : 0), 0};
    for (size_t i = 0; change && i < change->edits.count; i++) {
        const struct edit *edit = &change->edits.items[i];
        const char *blobs = execution->host->project->blobs;
        struct version before = blob_is_at_hand(blobs, &edit->before) ? edit->before : (struct version){0};
        if (blob_is_at_hand(blobs, &edit->after))
            edits.items[edits.count++] = (struct edit){.path = edit->path,
                                                       .before = before,
                                                       .after = edit->after,
                                                       .traits = edit->traits & EDIT_FORCED};
        else if (!(edit->traits & EDIT_REFUSED) &&
                 (execution->node->prompt || !(edit->traits & EDIT_IGNORED)))
            execution_fail(execution, ERROR_CHECK_BROKEN,
                           "the archive lacks its version of %s, which held a secret or was too large",
                           edit->path);
    }
    return edits;
}

/* These rest on what only the recorded run could see. */
static void repeat_violations(struct execution *execution) {
    static const char *const clauses[] = {"secret", "uncommitted", NULL};
    for (const struct violation *each = execution->job->recorded->violations; each; each = each->next)
        if (text_index(clauses, each->clause) >= 0)
            execution_violate(execution, each->clause, each->message, NULL);
}

/* How the process ended is a fact. What the contract and the checks made of its work is judged again. */
static void repeat_failure(struct execution *execution) {
    const struct attempt_state *recorded = execution->job->recorded;
    enum error_code code = recorded->worked ? ERROR_NONE : recorded->problem.code;
    bool was_judged = recorded->violations || (code == ERROR_VERIFY_FAILED && execution->node->prompt);
    if (code && !was_judged)
        execution_fail(execution, code, "%s", recorded->problem.message);
    else if (recorded->exit || recorded->signal)
        execution_fail(execution, ERROR_AGENT_ERROR,
                       "the recorded agent was stopped before it had finished" HINT
                       "run the plan to see the rest");
}

static void repeat_work(struct execution *execution, struct work *work) {
    const struct attempt_state *recorded = execution->job->recorded;
    const struct recording *recording = execution->host->recording;
    GError *error = NULL;
    if (execution->node->prompt &&
        !recording_tell(recording, recorded, monitor_hear, monitor_new(execution), &error))
        execution_fault(execution, g_steal_pointer(&error));
    repeat_violations(execution);
    repeat_failure(execution);
    const char *output =
        arena_adopt(execution->arena, state_output(recording_state(recording), recorded), g_free);
    if (!state_outputs_were_read(recording_state(recording), &error))
        execution_fault(execution, error);
    work->output = (struct subject){output, strlen(output), false};
    work->errors = (struct subject){recorded->errors, recorded->errors ? strlen(recorded->errors) : 0, false};
    work->ended = (struct event){.type = EVENT_WORK_FINISHED,
                                 .work_finished = {.exit = recorded->exit,
                                                   .signal = recorded->signal,
                                                   .output = *output ? output : NULL,
                                                   .errors = recorded->errors,
                                                   .cut = recorded->cut,
                                                   .ending = recorded->ending}};
    work->has_ended = recorded->work_seq;
    execution_continue(execution);
}

const struct executor replayed_executor = {.prepare = prepare, .carry = recorded_edits, .work = repeat_work};
