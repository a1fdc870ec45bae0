/* The stage that, in a replay, puts a recorded attempt in place of the work. */
#include "runner/engine/watch.h"

#include "runner/engine/recording.h"
#include "runner/tree/blobs.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <string.h>

void replay_prepare(struct attempt *attempt) {
    const char *project = attempt->run->plan->project;
    if (g_str_equal(attempt->dir, project) || path_within(project, attempt->dir))
        g_mkdir_with_parents(attempt->dir, 0777); /* an archive holds no folders */
    else if (checks_look_at_files(attempt->node->verify))
        attempt_fail(attempt, ERROR_CHECK_BROKEN,
                     "its `dir`, %s, is outside the replay's copy of the project" HINT
                     "use --plan, with a relative `dir`",
                     attempt->dir);
}

struct edits replay_edits(struct attempt *attempt) {
    const struct change *change = attempt->post.recorded->change;
    struct edits edits = {ARENA_NEW(attempt->arena, struct edit, change ? change->edits.count : 0), 0};
    for (size_t i = 0; change && i < change->edits.count; i++) {
        const struct edit *edit = &change->edits.items[i];
        const char *blobs = attempt->run->project->blobs;
        struct version before = blob_is_at_hand(blobs, &edit->before) ? edit->before : (struct version){0};
        if (blob_is_at_hand(blobs, &edit->after))
            edits.items[edits.count++] = (struct edit){.path = edit->path,
                                                       .before = before,
                                                       .after = edit->after,
                                                       .traits = edit->traits & EDIT_FORCED};
        else if (!(edit->traits & EDIT_REFUSED) && (attempt->node->prompt || !(edit->traits & EDIT_IGNORED)))
            attempt_fail(attempt, ERROR_CHECK_BROKEN,
                         "the archive lacks its version of %s, which held a secret or was too large",
                         edit->path);
    }
    return edits;
}

/* These rest on what only the recorded run could see. */
static void repeat_violations(struct attempt *attempt) {
    static const char *const clauses[] = {"secret", "uncommitted", NULL};
    for (const struct violation *each = attempt->post.recorded->violations; each; each = each->next)
        if (text_index(clauses, each->clause) >= 0)
            attempt_violate(attempt, each->clause, each->message, NULL);
}

/* How the process ended is a fact. What the contract and the checks made of its work is judged again. */
static void repeat_failure(struct attempt *attempt) {
    const struct attempt_state *recorded = attempt->post.recorded;
    enum error_code code = recorded->worked ? ERROR_NONE : recorded->problem.code;
    bool was_judged = recorded->violations || (code == ERROR_VERIFY_FAILED && attempt->node->prompt);
    if (code && !was_judged)
        attempt_fail(attempt, code, "%s", recorded->problem.message);
    else if (recorded->exit || recorded->signal)
        attempt_fail(attempt, ERROR_AGENT_ERROR,
                     "the recorded agent was stopped before it had finished" HINT
                     "run the plan to see the rest");
}

void stage_replay(struct attempt *attempt) {
    const struct attempt_state *recorded = attempt->post.recorded;
    const struct recording *recording = attempt->run->options->recording;
    GError *error = NULL;
    if (attempt->node->prompt && !recording_tell(recording, recorded, watch_hear, watch_new(attempt), &error))
        attempt_fault(attempt, g_steal_pointer(&error));
    repeat_violations(attempt);
    repeat_failure(attempt);
    const char *output =
        arena_adopt(attempt->arena, state_output(recording_state(recording), recorded), g_free);
    if (!state_outputs_were_read(recording_state(recording), &error))
        attempt_fault(attempt, error);
    attempt->output = (struct subject){output, strlen(output), false};
    struct event ended = {.type = EVENT_WORK_FINISHED,
                          .work_finished = {.exit = recorded->exit,
                                            .signal = recorded->signal,
                                            .output = *output ? output : NULL,
                                            .errors = recorded->errors,
                                            .cut = recorded->cut,
                                            .ending = recorded->ending}};
    attempt->work_ended = recorded->work_seq ? arena_copy(attempt->arena, &ended, sizeof ended) : NULL;
    attempt_next(attempt);
}
