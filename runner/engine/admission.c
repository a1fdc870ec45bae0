/* Whether a node whose needs are over has work to do now. If not, it is skipped, laid out, tallied, or waits
 * for a landing. */
#include "runner/engine/run.h"

#include "runner/engine/ledger.h"
#include "spec/event/trials.h"
#include "spec/text/text.h"

#include <math.h>

enum { MAX_BLOCKERS_NAMED = 100 };

static void record_skipped(struct run *run, const struct node *node, enum node_reason reason, const char *why,
                           const json_t *blockers) {
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .node_finished = {.status = STATUS_SKIPPED,
                                                            .reason = reason,
                                                            .problem.message = why,
                                                            .blockers = (json_t *)blockers}});
}

void task_pass_over(struct run *run, const struct node *node, enum node_reason reason, const char *why,
                    const json_t *blockers) {
    record_skipped(run, node, reason, why, blockers);
    schedule_finish(run->schedule, run_index(run, node), SCHEDULE_FAILED);
}

static char *describe_condition(const struct run *run, const struct node *node) {
    const struct node *need = node->minds_failure ? NULL : needs_find_skipped(run->plan, node, run->state);
    return need ? g_strdup_printf("it follows '%s', which was skipped", need->id)
                : g_strdup("its condition is false");
}

static void record_skip(struct run *run, const struct node *node, json_t *causes) {
    g_autofree char *why = json_array_size(causes) ? NULL : describe_condition(run, node);
    record_skipped(run, node, why ? SKIP_CONDITION : SKIP_BLOCKED, why, why ? NULL : causes);
}

static bool share_a_path(const struct change *a, const struct change *b) {
    for (size_t i = 0; i < a->edits.count; i++)
        if (edits_find(b->edits, a->edits.items[i].path))
            return true;
    return false;
}

/* Fails the command, and returns true. */
static bool refuse_stack(struct run *run, const struct node *node, const struct change *needed,
                         const struct change *base, bool is_undecided) {
    g_autofree char *message =
        is_undecided
            ? g_strdup_printf(
                  "the change of '%s' holds edits of '%s', whose review waits for this command" HINT
                  "add '%s' to its `needs`, or give the two separate `writes`",
                  needed->node, base->node, base->node)
            : g_strdup_printf("the change of '%s' was made on that of '%s', which was not accepted" HINT
                              "mend that node and resume, or give the two separate `writes`",
                              needed->node, base->node);
    task_finish(run, node, (struct problem){.code = ERROR_CONFLICT, .message = message}, STOP_NOT_YET);
    return true;
}

/* A command sees no unapproved change of a node that it does not need. It waits for the verdict, or else runs
 * without that change, if what it does need can stand alone. Returns true if it cannot start now. */
static bool waits_for_verdict(struct run *run, const struct node *node, const GPtrArray *stack) {
    g_autoptr(GPtrArray) unapproved = ledger_unapproved(run, node, stack);
    for (guint i = 0; i < unapproved->len; i++) {
        const struct change *base = unapproved->pdata[i];
        g_autoptr(GPtrArray) reviewers = ledger_reviewers(run, base);
        bool is_undecided = true;
        for (guint j = 0; j < reviewers->len; j++) {
            if (schedule_await(run->schedule, run_index(run, node), run_index(run, reviewers->pdata[j])))
                return true;
            is_undecided &= run_node_state(run, reviewers->pdata[j])->status == STATUS_PENDING;
        }
        for (guint j = 0; j < stack->len; j++) {
            const struct change *needed = stack->pdata[j];
            if (change_builds_on(needed, base) && !g_ptr_array_find(unapproved, needed, NULL) &&
                (!is_undecided || share_a_path(needed, base)))
                return refuse_stack(run, node, needed, base, is_undecided);
        }
    }
    for (guint i = 0; !node->prompt && run->had_conflict && i < stack->len; i++) {
        const struct change *lost = ledger_lost_base(run, stack->pdata[i]);
        if (lost)
            return refuse_stack(run, node, stack->pdata[i], lost, false);
    }
    return false;
}

/* Returns true if the node cannot start now: a change that it needs was withheld, or must land first. */
static bool waits_for_changes(struct run *run, const struct node *node) {
    const char *blocker = NULL;
    g_autoptr(GPtrArray) stack = ledger_stack(run, node, &blocker);
    if (blocker && !node->minds_failure) {
        g_autoptr(json_t) causes = json_pack("[s]", blocker);
        task_pass_over(run, node, SKIP_BLOCKED, NULL, causes);
        return true;
    }
    if (!stack->len || run->halt_reason)
        return false;
    g_autoptr(GPtrArray) held =
        node->isolated || run->plan->land != LAND_TREE ? NULL : ledger_held(run, stack);
    if (!held || held->len)
        return waits_for_verdict(run, node, stack);
    landing_start(run, g_steal_pointer(&stack), node);
    return true;
}

static void expand(struct run *run, const struct node *node) {
    g_autofree char *why = growth_add_cells(run, node);
    if (why) {
        task_finish(run, node, (struct problem){.code = ERROR_SPAWN_FAILED, .message = why}, STOP_NOT_YET);
        return;
    }
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .node_finished = {.status = STATUS_PASSED,
                                                            .reason = node_has_cells(run->plan, node)
                                                                          ? HIDDEN_EXPANDED
                                                                          : PASSED_EMPTY_MATRIX}});
    schedule_finish(run->schedule, run_index(run, node), SCHEDULE_SATISFIED);
}

/* A tally with a trial that has no result is never green, however many others passed. */
static void count_trials(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node), *open = NULL;
    for (guint i = 0; i < state->children->len && !open; i++)
        open = trial_is_scored(state->children->pdata[i]) ? NULL : state->children->pdata[i];
    struct tally tally = tally_of(state);
    gint64 needed = (gint64)ceil(node->trials->min_pass * (double)tally.count - 1e-9);
    if (open && open->status == STATUS_SKIPPED) {
        task_pass_over(run, node, open->reason, open->skip_note, open->blocked_by);
        return;
    }
    g_autofree char *message =
        open
            ? g_strdup_printf("%ld of its %ld trials %s pending: %s", tally.count - tally.scored, tally.count,
                              tally.count - tally.scored == 1 ? "is" : "are", open->problem.message)
            : g_strdup_printf("%ld of %ld trial%s passed, and %ld must" HINT
                              "see a trial with `fleetrun show '%s#1'`; for a study, set `min_pass: 0`",
                              tally.passed, tally.count, plural(tally.count), needed, node->id);
    struct problem problem =
        open ? open->problem
             : (struct problem){.code = tally.passed < needed ? ERROR_VERIFY_FAILED : ERROR_NONE};
    problem.message = problem.code ? message : NULL;
    task_finish(run, node, problem, STOP_NOT_YET);
}

/* Returns true if the node has work to do; if not, it is over. */
static bool is_called_for(struct run *run, const struct node *node) {
    if (node->kind == NODE_TALLY) {
        count_trials(run, node);
        return false;
    }
    g_autoptr(GError) error = NULL;
    enum needs_answer answer = needs_decide(run->plan, node, &run->needs, &error);
    if (answer == NEEDS_ERROR) {
        task_finish(run, node, (struct problem){.code = ERROR_SPAWN_FAILED, .message = error->message},
                    STOP_NOT_YET);
    } else if (answer != NEEDS_RUN) {
        if (answer == NEEDS_BLOCKED)
            task_skip(run, node);
        else
            record_skip(run, node, NULL);
        schedule_finish(run->schedule, run_index(run, node), SCHEDULE_FAILED);
    } else if (node->kind == NODE_MATRIX) {
        expand(run, node);
    }
    return answer == NEEDS_RUN && node->kind != NODE_MATRIX;
}

bool task_admit(struct run *run, const struct node *node) {
    return is_called_for(run, node) && !(run->project && waits_for_changes(run, node));
}

/* Names the failures that began it, not the skipped nodes between. */
void task_skip(struct run *run, const struct node *node) {
    g_autoptr(json_t) causes = json_array();
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < node->n_needs; i++) {
        const struct node_state *need = run_node_state(run, &run->plan->nodes[node->needs[i]]);
        bool failed = need->status == STATUS_FAILED && !need->allow_failure;
        size_t count = failed ? 1 : json_array_size(need->blocked_by);
        for (size_t j = 0; j < count && json_array_size(causes) < MAX_BLOCKERS_NAMED; j++) {
            json_t *cause = failed ? json_string(need->id) : json_incref(json_array_get(need->blocked_by, j));
            if (!g_hash_table_contains(named, json_string_value(cause))) {
                g_hash_table_add(named, (void *)json_string_value(cause));
                json_array_append(causes, cause);
            }
            json_decref(cause);
        }
    }
    record_skip(run, node, causes);
}
