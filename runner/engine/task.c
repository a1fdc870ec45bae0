/* A node's life: its attempts, the decision after each, and its last event. */
#include "runner/engine/attempt.h"

#include "verify/repair.h"

enum { MOST_BLOCKERS_NAMED = 100 };

static int index_of(const struct run *run, const struct node *node) {
    return (int)(node - run->plan->nodes);
}

static void finish(struct run *run, const struct node *node, enum status status,
                   enum stop_reason stop_reason) {
    const struct node_state *state = run_node_state(run, node);
    struct problem problem = state->attempt->problem;
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .status = status_names[status],
                                          .code = problem.code ? error_names[problem.code] : NULL,
                                          .text = problem.message,
                                          .stop_reason = stop_reason ? stop_names[stop_reason] : NULL,
                                          .duration = state->duration});
    bool satisfied = status == STATUS_PASSED || (status == STATUS_FAILED && node->allow_failure);
    enum schedule_outcome unsatisfied = status == STATUS_CANCELLED ? SCHEDULE_CANCELLED : SCHEDULE_FAILED;
    schedule_finish(run->schedule, index_of(run, node), satisfied ? SCHEDULE_SATISFIED : unsatisfied);
    if (!satisfied && run->options->fail_fast && !run->halt_reason) {
        g_autofree char *reason = g_strdup_printf("stopped by --fail-fast, after '%s' failed", node->id);
        run_halt(run, reason, PROCESS_GRACE);
    }
}

static void after_attempt(struct run *run, const struct node *node) {
    const struct attempt_state *last = run_node_state(run, node)->attempt;
    if (last->problem.code == ERROR_ABORTED) {
        finish(run, node, STATUS_CANCELLED, STOP_NOT_YET);
        return;
    }
    enum stop_reason stop_reason = node->prompt ? repair_decide(&node->repair, last) : STOP_NOT_YET;
    if (stop_reason || !node->prompt) {
        finish(run, node, last->problem.code ? STATUS_FAILED : STATUS_PASSED, stop_reason);
        return;
    }
    schedule_pause(run->schedule, index_of(run, node));
    schedule_wake(run->schedule, index_of(run, node));
}

void task_start(struct run *run, const struct node *node) {
    /* Nothing is built on a result that a crash could still lose. */
    bool unsaved = false;
    for (int i = 0; i < node->n_needs; i++)
        unsaved |=
            run_node_state(run, &run->plan->nodes[node->needs[i]])->finished_seq > run->recorder->committed;
    GError *error = NULL;
    if (unsaved && !recorder_commit(run->recorder, &error))
        run_fault(run, error);
    attempt_start(run, node, after_attempt);
}

/* Names the failures that began it, not the skipped nodes between. */
void task_skip(struct run *run, const struct node *node) {
    g_autoptr(json_t) causes = json_array();
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < node->n_needs; i++) {
        const struct node_state *need = run_node_state(run, &run->plan->nodes[node->needs[i]]);
        bool failed = need->status == STATUS_FAILED && !need->allow_failure;
        size_t count = failed ? 1 : json_array_size(need->blocked_by);
        for (size_t j = 0; j < count && json_array_size(causes) < MOST_BLOCKERS_NAMED; j++) {
            json_t *cause = failed ? json_string(need->id) : json_incref(json_array_get(need->blocked_by, j));
            if (!g_hash_table_contains(named, json_string_value(cause))) {
                g_hash_table_add(named, (void *)json_string_value(cause));
                json_array_append(causes, cause);
            }
            json_decref(cause);
        }
    }
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .status = status_names[STATUS_SKIPPED],
                                          .reason = "blocked",
                                          .data = causes});
}

void task_cancel(struct run *run, const struct node *node) {
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .status = status_names[STATUS_CANCELLED],
                                          .code = error_names[ERROR_ABORTED],
                                          .text = run->halt_reason});
}
