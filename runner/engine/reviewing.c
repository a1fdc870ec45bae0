/* A `review` check: calling the node's reviewer, and turning how that ended into the check's result.
 * Also the stage that gathers the diff for any reviewer. */
#include "runner/engine/attempt.h"

#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/patch.h"
#include "spec/text/slug.h"
#include "spec/text/text.h"
#include "verify/check.h"
#include "verify/review.h"

#include <string.h>
#include <unistd.h>

enum { DIFF_LIMIT = 400 << 10 };

static bool was_reviewed_before(const struct attempt_state *attempt, int check) {
    for (attempt = attempt->previous; attempt; attempt = attempt->previous)
        for (const struct check_result *result = attempt->checks; result; result = result->next)
            if (result->number == check + 1)
                return true;
    return false;
}

static void call_reviewer(struct run *run, const struct node *node, const struct node *reviewer, int check) {
    const struct attempt_state *work = run_node_state(run, node)->attempt;
    const struct node_state *state = run_node_state(run, reviewer);
    /* After a resume, a verdict on this very work stands, and a review of it that was cut short goes on. */
    bool goes_on = state->subject == work->work_seq &&
                   (!state_has_verdict(state) || review_is_rejection(state->attempt));
    enum reset_kind anew = was_reviewed_before(work, check) ? RESET_RERUN : RESET_AFRESH;
    record(run->recorder, &(struct event){.type = EVENT_NODE_RESET,
                                          .node = reviewer->id,
                                          .node_reset = {.kind = goes_on ? RESET_CONTINUE : anew,
                                                         .subject = work->work_seq}});
    schedule_pause(run->schedule, run_index(run, node));
    schedule_recall(run->schedule, run_index(run, reviewer));
}

static void record_verdict(struct run *run, const struct node *node, const struct node_state *reviewer,
                           int check) {
    struct scope scope = needs_scope(run->plan, node, &run->needs);
    g_autofree char *bytes = scope_text(&scope, node->verify.items[check].name, NULL),
                    *name = slug_escape(bytes), *answer = state_output(run->state, reviewer->attempt),
                    *why = problem_message(reviewer->problem);
    bool approves = reviewer->status == STATUS_PASSED,
         rejects = !approves && review_is_rejection(reviewer->attempt);
    g_autoptr(json_t) verdict = rejects ? review_parse(answer) : NULL;
    g_autofree char *findings = rejects ? review_list(json_object_get(verdict, "findings")) : NULL,
                    *silence =
                        g_strconcat("the reviewer gave no verdict: ", *why ? why : reviewer->skip_note, NULL);
    struct event event = {.type = EVENT_CHECK_FINISHED,
                          .node = node->id,
                          .attempt = run_node_state(run, node)->attempt->index,
                          .check_finished = {.number = check + 1,
                                             .reviewer = reviewer->id,
                                             .name = name,
                                             .kind = check_kind_name(CHECK_REVIEW),
                                             .status = approves ? STATUS_PASSED : STATUS_FAILED}};
    struct digest digest = digest_of(findings ?: "", strlen(findings ?: ""));
    if (!approves) {
        event.check_finished.code = ERROR_VERIFY_FAILED;
        event.check_finished.clause = rejects ? CLAUSE_FINDINGS : CLAUSE_ENDING;
        event.check_finished.message = rejects ? "the reviewer did not approve" : silence;
        event.check_finished.output = findings;
        event.check_finished.digest = digest.hex;
    }
    record(run->recorder, &event);
}

enum review_step review_advance(struct run *run, const struct node *node, int check,
                                struct problem *problem) {
    const struct node *reviewer = plan_reviewer(run->plan, node, check);
    const struct node_state *state = run_node_state(run, reviewer), *author = run_node_state(run, node);
    if (state->subject != author->attempt->work_seq || state->finished_seq <= run->seq_at_start) {
        call_reviewer(run, node, reviewer, check);
        return REVIEW_CALLED;
    }
    if (state->problem.code && (!state_has_verdict(state) || state->problem.code == ERROR_BUDGET_EXCEEDED)) {
        *problem = state->problem;
        return REVIEW_TURNED_AWAY;
    }
    record_verdict(run, node, state, check);
    if (review_due(node, author->attempt) < 0)
        caching_settle(run, node, author->attempt->problem.code);
    return REVIEW_RECORDED;
}

struct briefing_job {
    struct attempt *attempt;
    struct edits all, since;
    bool has_earlier;
    GError *error;
};

static const char *diff_of(struct briefing_job *job, struct edits edits) {
    struct attempt *attempt = job->attempt;
    g_autofree char *path =
        store_attempt_file(attempt->run->folder, "diffs", attempt->node->id, attempt->state->index, "patch");
    g_autoptr(GBytes) patch =
        !job->error && patch_write(attempt->run->project, edits, PATCH_TO_READ, path, &job->error)
            ? files_map(path)
            : NULL;
    unlink(path);
    struct subject text = files_subject(patch);
    attempt->dossier.cut |= text.size > DIFF_LIMIT;
    return arena_take(attempt->arena, text_excerpt(text.bytes ?: "", text.size, DIFF_LIMIT, 0));
}

static void write_diffs(void *data) {
    struct briefing_job *job = data;
    job->attempt->dossier.diff = diff_of(job, job->all);
    job->attempt->dossier.since = job->has_earlier ? diff_of(job, job->since) : NULL;
}

static void after_diffs(void *data) {
    struct briefing_job *job = data;
    if (job->error)
        attempt_fault(job->attempt, job->error);
    attempt_next(job->attempt);
}

void stage_brief(struct attempt *attempt) {
    struct run *run = attempt->run;
    const struct attempt_state *earlier = attempt->state->previous;
    while (earlier && earlier->round == attempt->state->round)
        earlier = earlier->previous;
    g_autoptr(GPtrArray) changes = ledger_reviewed(run, attempt->node);
    g_autoptr(GPtrArray) path =
        g_ptr_array_new(); /* from what it saw then, back to the start, and on to now */
    for (size_t i = earlier ? json_array_size(earlier->reviewed) : 0; i-- > 0;)
        g_ptr_array_add(
            path, change_reverse(attempt->arena, state_change(run->state, json_integer_value(json_array_get(
                                                                              earlier->reviewed, i)))));
    g_ptr_array_extend(path, changes, NULL, NULL);
    g_autoptr(json_t) seqs = changes_encode(changes);
    attempt_record(attempt, &(struct event){.type = EVENT_BRIEFED, .briefed.changes = seqs});
    struct briefing_job job = {attempt, edits_combine(attempt->arena, changes),
                               edits_combine(attempt->arena, path), earlier, NULL};
    attempt->dossier = (struct dossier){.edits = job.all, .earlier = earlier};
    workers_run(write_diffs, after_diffs, arena_copy(attempt->arena, &job, sizeof job));
}
