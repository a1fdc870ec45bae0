#include "runner/core/admission.h"

#include "spec/event/trials.h"
#include "spec/text/text.h"

#include <math.h>

enum { MAX_BLOCKERS_NAMED = 100 };

static struct admission ends(struct node_end end) {
    return (struct admission){.kind = ADMIT_END, .end = end};
}

/* Takes `blockers`. */
static struct node_end blocked_by(json_t *blockers) {
    return (struct node_end){.status = STATUS_SKIPPED, .reason = SKIP_BLOCKED, .blockers = blockers};
}

static struct node_end skipped_by_condition(const struct plan *plan, const struct run_state *state,
                                            const struct node *node) {
    const struct node *need = node->minds_failure ? NULL : needs_find_skipped(plan, node, state);
    char *why = need ? g_strdup_printf("it follows '%s', which was skipped", need->id)
                     : g_strdup("its condition is false");
    return (struct node_end){
        .status = STATUS_SKIPPED, .problem.message = why, .reason = SKIP_CONDITION, .text = why};
}

/* Names the failures that began it, not the skipped nodes between. */
struct node_end admission_skip(const struct plan *plan, const struct run_state *state,
                               const struct node *node) {
    g_autoptr(json_t) causes = json_array();
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < node->n_needs; i++) {
        const struct node_state *need = state_node(state, plan->nodes[node->needs[i]].id);
        bool failed = need->status == STATUS_FAILED && !need->allow_failure;
        size_t count = failed ? 1 : json_array_size(need->blocked_by);
        for (size_t j = 0; j < count && json_array_size(causes) < MAX_BLOCKERS_NAMED; j++) {
            const char *cause = failed ? need->id : json_string_value(json_array_get(need->blocked_by, j));
            if (cause && g_hash_table_add(named, (void *)cause))
                json_array_append_new(causes, json_string(cause));
        }
    }
    return json_array_size(causes) ? blocked_by(g_steal_pointer(&causes))
                                   : skipped_by_condition(plan, state, node);
}

static gint64 first_failure(const struct node_state *tally) {
    for (guint i = 0; i < tally->children->len; i++)
        if (((const struct node_state *)tally->children->pdata[i])->status != STATUS_PASSED)
            return i + 1;
    return 1;
}

/* A tally with a trial that has no result is never green, however many others passed. */
static struct node_end leave_open(struct tally tally, const struct node_state *open) {
    if (open->status == STATUS_SKIPPED)
        return (struct node_end){.status = STATUS_SKIPPED,
                                 .problem.message = open->skip_note,
                                 .reason = open->reason,
                                 .blockers = json_incref((json_t *)open->blocked_by)};
    gint64 left = tally.count - tally.scored;
    struct node_end end = node_end_of(open->problem, STOP_NOT_YET);
    end.text = g_strdup_printf("%ld of its %ld trials %s pending: %s", left, tally.count,
                               left == 1 ? "is" : "are", open->problem.message);
    end.problem.message = end.text;
    return end;
}

static struct node_end count_trials(const struct node *node, const struct node_state *state) {
    guint scored = 0;
    while (scored < state->children->len && trial_is_scored(state->children->pdata[scored]))
        scored++;
    struct tally tally = tally_of(state);
    if (scored < state->children->len)
        return leave_open(tally, state->children->pdata[scored]);
    gint64 needed = (gint64)ceil(node->trials->min_pass * (double)tally.count - 1e-9);
    if (tally.passed >= needed)
        return (struct node_end){.status = STATUS_PASSED};
    return node_end_failed(
        ERROR_VERIFY_FAILED,
        g_strdup_printf("%ld of %ld trial%s passed, and %ld must" HINT
                        "see a trial with `fleetrun show '%s#%ld'`; for a study, set `min_pass: 0`",
                        tally.passed, tally.count, plural(tally.count), needed, node->id,
                        first_failure(state)));
}

static struct admission refuse_stack(const struct change *needed, const struct change *base,
                                     bool is_undecided) {
    return ends(node_end_failed(
        ERROR_CONFLICT,
        is_undecided
            ? g_strdup_printf(
                  "the change of '%s' holds edits of '%s', whose review waits for this command" HINT
                  "add '%s' to its `needs`, or give the two separate `writes`",
                  needed->node, base->node, base->node)
            : g_strdup_printf("the change of '%s' was made on that of '%s', which was not accepted" HINT
                              "mend that node and resume, or give the two separate `writes`",
                              needed->node, base->node)));
}

/* False if no reviewer of the change is still to come, or if those that are wait for the node. */
static bool await_verdict(const struct change_graph *graph, struct schedule *schedule,
                          const struct node *node, const struct change *change, bool *is_undecided) {
    g_autoptr(GPtrArray) reviewers = change_graph_reviewers(graph, change);
    *is_undecided = true;
    for (guint i = 0; i < reviewers->len; i++) {
        const struct node *reviewer = reviewers->pdata[i];
        if (reviewer != node &&
            schedule_await(schedule, plan_index(graph->plan, node), plan_index(graph->plan, reviewer)))
            return true;
        *is_undecided &= state_node(graph->state, reviewer->id)->status == STATUS_PENDING;
    }
    return false;
}

/* A command sees no unapproved change of a node that it does not need. It waits for the verdict, or else runs
 * without that change, if what it does need can stand alone. */
static struct admission admit_on_workspace(struct change_graph *graph, struct schedule *schedule,
                                           const struct node *node, const GPtrArray *stack) {
    g_autoptr(GPtrArray) unapproved = change_graph_unapproved(graph, node, stack);
    for (guint i = 0; i < unapproved->len; i++) {
        const struct change *base = unapproved->pdata[i];
        bool is_undecided;
        if (await_verdict(graph, schedule, node, base, &is_undecided))
            return (struct admission){.kind = ADMIT_AWAIT};
        for (guint j = 0; j < stack->len; j++) {
            const struct change *needed = stack->pdata[j];
            if (change_builds_on(needed, base) && !g_ptr_array_find(unapproved, needed, NULL) &&
                !change_graph_is_independent(graph->plan, needed, base) &&
                (!is_undecided || changes_share_a_path(needed, base)))
                return refuse_stack(needed, base, is_undecided);
        }
    }
    for (guint i = 0; !node->prompt && i < stack->len; i++) {
        const struct change *lost = change_graph_lost_base(graph, stack->pdata[i]);
        if (lost)
            return refuse_stack(stack->pdata[i], lost, false);
    }
    GPtrArray *layers = change_graph_layers(graph, node);
    for (guint i = layers->len; i-- > 0;)
        if (!state_change_waits(graph->state, layers->pdata[i]))
            g_ptr_array_remove_index(layers, i);
    return (struct admission){.kind = ADMIT_VET, .changes = layers};
}

static struct admission admit_on_changes(struct change_graph *graph, struct schedule *schedule,
                                         const struct node *node, bool is_halted) {
    const char *blocker = node->minds_failure ? NULL : change_graph_find_revoked(graph, node);
    if (blocker)
        return ends(blocked_by(json_pack("[s]", blocker)));
    g_autoptr(GPtrArray) stack = change_graph_stack(graph, node);
    if (!stack->len || is_halted)
        return (struct admission){.kind = ADMIT_WORK};
    g_autoptr(GPtrArray) held =
        node->isolated || graph->plan->land != LAND_TREE ? NULL : change_graph_held(graph, stack);
    if (!held || held->len)
        return admit_on_workspace(graph, schedule, node, stack);
    return (struct admission){.kind = ADMIT_MERGE, .changes = g_steal_pointer(&stack)};
}

/* It comes before the node's `if`, which may read a branch. A command waits for a verdict that stands between
 * a change and its branch. */
static struct admission admit_on_branches(struct change_graph *graph, struct schedule *schedule,
                                          const struct node *node) {
    g_autoptr(GPtrArray) stack = change_graph_stack(graph, node), held = change_graph_held(graph, stack);
    for (guint i = 0; i < held->len; i++) {
        if (!node->prompt && await_verdict(graph, schedule, node, held->pdata[i], &(bool){0}))
            return (struct admission){.kind = ADMIT_AWAIT};
        g_ptr_array_remove(stack, held->pdata[i]);
    }
    for (guint i = 0; i < stack->len; i++)
        if (change_graph_lacks_branch(stack->pdata[i]))
            return (struct admission){.kind = ADMIT_MERGE, .changes = g_steal_pointer(&stack)};
    return (struct admission){.kind = ADMIT_WORK};
}

struct admission admission_decide(struct change_graph *graph, struct need_source *needs,
                                  struct schedule *schedule, const struct node *node, bool is_halted) {
    if (node->kind == NODE_REVIEW)
        return (struct admission){.kind = ADMIT_WORK};
    if (node->kind == NODE_TALLY)
        return ends(count_trials(node, state_node(graph->state, node->id)));
    struct admission first = graph->plan->land == LAND_BRANCHES && !is_halted
                                 ? admit_on_branches(graph, schedule, node)
                                 : (struct admission){0};
    if (first.kind != ADMIT_WORK)
        return first;
    g_autoptr(GError) error = NULL;
    enum needs_answer answer = needs_decide(graph->plan, node, needs, &error);
    if (answer == NEEDS_ERROR)
        return ends(node_end_failed(ERROR_SPAWN_FAILED, g_strdup(error->message)));
    if (answer != NEEDS_RUN)
        return ends(answer == NEEDS_BLOCKED ? admission_skip(graph->plan, graph->state, node)
                                            : skipped_by_condition(graph->plan, graph->state, node));
    return node->kind == NODE_MATRIX ? (struct admission){.kind = ADMIT_GROW}
                                     : admit_on_changes(graph, schedule, node, is_halted);
}
