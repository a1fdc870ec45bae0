#include "runner/core/review.h"

#include "spec/text/slug.h"
#include "verify/check.h"
#include "verify/review.h"

#include <string.h>

static bool was_reviewed_before(const struct attempt_state *attempt, int check) {
    for (attempt = attempt->previous; attempt; attempt = attempt->previous)
        for (const struct check_result *result = attempt->checks; result; result = result->next)
            if (result->number == check + 1)
                return true;
    return false;
}

bool review_call(struct output *output, const struct run_state *state, const struct node *reviewer, int check,
                 gint64 seq_at_start) {
    const struct node_state *own = state_node(state, reviewer->id);
    const struct attempt_state *work = state_node(state, reviewer->owner->id)->attempt;
    if (own->subject == work->work_seq && own->finished_seq > seq_at_start)
        return false;
    /* After a resume, a verdict on this very work stands, and a review of it that was cut short goes on. */
    bool goes_on =
        own->subject == work->work_seq && (!state_has_verdict(own) || review_is_rejection(own->attempt));
    enum reset_kind anew = was_reviewed_before(work, check) ? RESET_RERUN : RESET_AFRESH;
    output_record(output, &(struct event){.type = EVENT_NODE_RESET,
                                          .node = reviewer->id,
                                          .node_reset = {.kind = goes_on ? RESET_CONTINUE : anew,
                                                         .subject = work->work_seq}});
    return true;
}

bool review_record(struct output *output, struct scope scope, const struct node_state *reviewer,
                   const struct run_state *state, int check) {
    if (reviewer->problem.code &&
        (!state_has_verdict(reviewer) || reviewer->problem.code == ERROR_BUDGET_EXCEEDED))
        return false;
    g_autofree char *bytes = scope_text(&scope, scope.node->verify.items[check].name, NULL),
                    *name = slug_escape(bytes), *answer = state_output(state, reviewer->attempt),
                    *why = problem_message(reviewer->problem);
    bool approves = reviewer->status == STATUS_PASSED,
         rejects = !approves && review_is_rejection(reviewer->attempt);
    g_autoptr(json_t) verdict = rejects ? review_parse(answer) : NULL;
    g_autofree char *findings = rejects ? review_list(json_object_get(verdict, "findings")) : NULL,
                    *silence =
                        g_strconcat("the reviewer gave no verdict: ", *why ? why : reviewer->skip_note, NULL);
    struct event event = {.type = EVENT_CHECK_FINISHED,
                          .node = scope.node->id,
                          .attempt = state_node(state, scope.node->id)->attempt->index,
                          .check_finished = {.number = check + 1,
                                             .name = name,
                                             .kind = check_kind_name(CHECK_REVIEW),
                                             .status = approves ? STATUS_PASSED : STATUS_FAILED,
                                             .reviewer = reviewer->id}};
    struct digest digest = digest_of(findings ?: "", strlen(findings ?: ""));
    if (!approves) {
        event.check_finished.code = ERROR_VERIFY_FAILED;
        event.check_finished.clause = rejects ? CLAUSE_FINDINGS : CLAUSE_ENDING;
        event.check_finished.message = rejects ? "the reviewer did not approve" : silence;
        event.check_finished.output = findings;
        event.check_finished.digest = digest.hex;
    }
    output_record(output, &event);
    return true;
}
