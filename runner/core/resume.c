#include "runner/core/resume.h"

#include "runner/core/invalidate.h"
#include "runner/core/planned.h"
#include "spec/event/trials.h"
#include "spec/plan/definition.h"
#include "spec/plan/expansion.h"

#include <string.h>

struct earlier_work {
    char *reason; /* why it no longer stands; NULL if it does */
    bool changed; /* the node's definition has, or that of a node before it */
};

struct resumption {
    const struct plan *plan;
    const struct run_state *state;
    const struct mask *mask;
    struct event_sink sink;
    struct earlier_work *nodes;
    bool *redone; /* false for a node that is over, and stays so */
};

/* A routed node asked for no agent in particular, so a change of fleet does not void its work. But trials are
 * counted together, and so must all have had the same agents and the same chances. */
static bool is_limit(const char *key, bool of_trial) {
    if (g_str_equal(key, "agents") || g_str_equal(key, "repair"))
        return !of_trial;
    return definition_key_is_limit(key);
}

/* Cells and tasks join a node's needs in the order in which they came, which a resume need not repeat. */
static bool same_needs(const json_t *before, const json_t *after) {
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(before); i++)
        g_hash_table_add(ids, (void *)(json_string_value(json_array_get(before, i)) ?: ""));
    for (size_t i = 0; i < json_array_size(after); i++)
        if (!g_hash_table_contains(ids, json_string_value(json_array_get(after, i))))
            return false;
    return json_array_size(before) == json_array_size(after);
}

static char *describe_change(const json_t *before, const json_t *after) {
    g_autoptr(json_t) both = json_copy((json_t *)after);
    json_object_update_missing(both, (json_t *)before);
    g_autoptr(GString) keys = g_string_new(NULL);
    const char *key;
    json_t *unused;
    json_object_foreach(both, key, unused) {
        const json_t *old = json_object_get(before, key), *new = json_object_get(after, key);
        if (!is_limit(key, json_count(after, "trial")) && !json_same(old, new) &&
            !(g_str_equal(key, "needs") && same_needs(old, new)))
            g_string_append_printf(keys, "%s`%s`", keys->len ? ", " : "", key);
    }
    return keys->len ? g_strdup_printf("its definition changed (%s)", keys->str) : NULL;
}

static json_t *stored_definition(const struct resumption *resumption, const struct node *node) {
    g_autoptr(json_t) definition = node_definition(resumption->plan, node);
    return mask_json(resumption->mask, definition) ?: g_steal_pointer(&definition);
}

/* Records the node's definition if it is new or differs, and returns why that voids its work, if it does. */
static char *redefine(const struct resumption *resumption, const struct node *node) {
    const struct node_state *state = state_node(resumption->state, node->id);
    g_autoptr(json_t) definition = stored_definition(resumption, node);
    if (state && json_same(state->definition, definition))
        return NULL;
    char *reason = state ? describe_change(state->definition, definition) : NULL;
    planned_record(resumption->plan, node, resumption->sink);
    return reason;
}

static bool still_stands(const struct resumption *resumption, const struct node *node, bool tolerates) {
    const struct node_state *state = state_node(resumption->state, node->id);
    g_autoptr(json_t) definition =
        state && (state->status == STATUS_PASSED ||
                  (tolerates && (node->allow_failure || state->status == STATUS_SKIPPED)))
            ? stored_definition(resumption, node)
            : NULL;
    g_autofree char *change = definition ? describe_change(state->definition, definition) : NULL;
    return definition && !change;
}

bool resume_should_grow(const struct plan *plan, const struct run_state *state, const struct mask *mask,
                        const struct node *node) {
    const struct resumption resumption = {.plan = plan, .state = state, .mask = mask};
    bool stands = !node->left_out && state_node(state, node->id) &&
                  (node->kind == NODE_MATRIX ? !node_is_laid_out(node)
                                             : node->expansion && !node->expansion->n_tasks &&
                                                   still_stands(&resumption, node, false));
    g_autofree bool *ancestors = stands ? plan_ancestors(plan, node) : NULL;
    for (int i = 0; i < plan->n_nodes && stands; i++) {
        const struct node *each = &plan->nodes[i];
        stands = !ancestors[i] || (each->kind == NODE_MATRIX
                                       ? node_is_laid_out(each)
                                       : still_stands(&resumption, each, node->expansion || each->trial));
    }
    return stands;
}

static void remove_absent(const struct resumption *resumption) {
    for (guint i = resumption->state->nodes->len; i-- > 0;) {
        const struct node_state *state = resumption->state->nodes->pdata[i];
        if (!plan_find(resumption->plan, state->id))
            resumption->sink.record(resumption->sink.data,
                                    &(struct event){.type = EVENT_NODE_REMOVED, .node = state->id});
    }
}

static bool reads_need(const struct node_state *user, const char *need) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *dotted = g_strconcat("needs.", need, ".", NULL),
                    *quoted = g_strconcat("needs['", need, "']", NULL);
    json_put(text, NULL, user->definition);
    return strstr(text->str, dotted) || strstr(text->str, quoted);
}

/* A secret output and a running server do not outlast the runner, so their unfinished users need them again.
 */
static void recall_lost_results(const struct plan *plan, const struct run_state *run,
                                struct earlier_work *nodes) {
    for (int i = plan->n_nodes; i-- > 0;) {
        const struct node *node = &plan->nodes[plan->order[i]];
        const struct node_state *user = state_node(run, node->id);
        bool is_done =
            node_is_reviewer(node) || user->status == STATUS_PASSED || (node->trial && trial_is_scored(user));
        for (int j = 0;
             j < node->n_needs && node->kind != NODE_TALLY && (!is_done || nodes[plan->order[i]].reason);
             j++) {
            const struct node_state *need = state_node(run, plan->nodes[node->needs[j]].id);
            char **reason = &nodes[node->needs[j]].reason;
            if (!*reason && need->attempt && need->attempt->ending == ENDING_SERVING)
                *reason = g_strdup_printf("it left a process running, which '%s' may need", node->id);
            if (!*reason && need->attempt && need->attempt->masked && reads_need(user, need->id))
                *reason = g_strdup_printf("'%s' reads its output, which held a secret and was not stored",
                                          node->id);
        }
    }
}

/* Its work is done, and its checks or its reviewer have yet to answer. */
static bool awaits_judgement(const struct node_state *state) {
    const struct attempt_state *last = state->attempt;
    return state_unfinished_work(state) || (last && last->worked && !last->problem.code &&
                                            state->status != STATUS_PASSED && !state_has_verdict(state));
}

/* An allowed failure is tried again, unless that would void work that has been done since. */
static void find_unfinished(const struct resumption *resumption) {
    const struct plan *plan = resumption->plan;
    g_autofree bool *built_upon = g_new0(bool, (size_t)plan->n_nodes);
    for (int i = plan->n_nodes; i-- > 0;) {
        int index = plan->order[i];
        const struct node *node = &plan->nodes[index];
        const struct node_state *state = state_node(resumption->state, node->id);
        bool has_work = (state->status == STATUS_PASSED && !node->left_out) || awaits_judgement(state) ||
                        built_upon[index];
        for (int j = 0; j < node->n_needs; j++)
            built_upon[node->needs[j]] |= has_work && !resumption->nodes[index].reason;
        bool tolerated = (state->status == STATUS_FAILED && node->allow_failure) ||
                         (state->status == STATUS_SKIPPED && !state->blocked_by);
        bool is_over = state->status == STATUS_PASSED ||
                       (node->trial ? trial_is_scored(state) : tolerated && built_upon[index]);
        resumption->redone[index] = !is_over || (node->kind == NODE_MATRIX && !node_is_laid_out(node));
    }
}

/* An agent whose checks were killed or broken was never judged. It gets one more hearing before it is paid
 * again. */
static bool deserves_hearing(const struct node_state *state) {
    const struct attempt_state *last = state->attempt;
    if (!state->is_agent || !last || !last->worked || last->resumed || !last->checks)
        return false;
    for (const struct check_result *check = last->checks; check; check = check->next)
        if (check->clause && !g_str_equal(check->clause, CLAUSE_ENDING) &&
            !g_str_equal(check->clause, CLAUSE_BROKEN))
            return false;
    return last->problem.code != ERROR_NONE;
}

static bool is_void(void *data, const struct node *node, struct undermined by) {
    const struct resumption *resumption = data;
    const struct node_state *state = state_node(resumption->state, node->id);
    int index = plan_index(resumption->plan, node);
    struct earlier_work *work = &resumption->nodes[index];
    /* What a reviewer sent back has no work yet that could be void. */
    if (state->attempt && state->attempt->round != state->round)
        return false;
    for (int i = 0; i < node->n_needs; i++)
        work->changed |= resumption->nodes[node->needs[i]].changed;
    /* A graph is not planned again, nor a trial run again, merely because a node before it is. */
    bool is_kept = !resumption->redone[index],
         outlasts = !work->changed && is_kept && (node->trial || node->expansion);
    if (work->reason || outlasts)
        return work->reason;
    if (by.need && !node->left_out && (state->attempt || is_kept))
        work->reason = g_strdup_printf("it follows '%s', which runs again", by.need->id);
    else if (by.base && state->attempt && state->attempt->change->status != CHANGE_LANDED &&
             state->attempt->change->edits.count)
        work->reason = g_strdup_printf("it built on the change of '%s', which no longer stands", by.base);
    return work->reason;
}

static void record_reset(struct event_sink sink, const struct node_state *state, const char *reason) {
    if (state->status == STATUS_PENDING && !((state->attempt || state->approval.subject) && reason))
        return;
    enum reset_kind kind = RESET_AFRESH;
    bool is_waiting = !reason && state->status == STATUS_WAITING;
    if (!reason && !state_has_verdict(state)) {
        kind = RESET_CONTINUE;
        reason = state->status == STATUS_FAILED && state->problem.code != ERROR_TIMEOUT
                     ? "it could not go on"
                     : "it was interrupted";
    } else if (!reason && deserves_hearing(state)) {
        kind = RESET_VERIFY;
        reason = "its checks gave no answer";
    }
    sink.record(
        sink.data,
        &(struct event){.type = EVENT_NODE_RESET,
                        .node = state->id,
                        .node_reset = {.kind = kind,
                                       .why = state->attempt && !is_waiting ? reason ?: "it failed" : NULL}});
}

/* From each study to a changed limit that bears on one of its results. All its trials are then redone: a
 * second chance for only those that met the limit would raise the score. */
static GHashTable *find_felt_limits(const struct plan *plan, const struct run_state *run) {
    GHashTable *limits = g_hash_table_new(NULL, NULL);
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        const struct node_state *state = node->trial && !node->left_out ? state_node(run, node->id) : NULL;
        g_autoptr(json_t) definition = state && trial_is_scored(state) ? node_definition(plan, node) : NULL;
        const char *key = definition ? trial_felt_limit(state, definition) : NULL;
        if (key)
            g_hash_table_insert(limits, (void *)node->group, (void *)key);
    }
    return limits;
}

static char *describe_own_change(const struct resumption *resumption, const struct node *node,
                                 const char *dirty, GHashTable *felt) {
    const struct node_state *state = state_node(resumption->state, node->id);
    char *reason = node->left_out && state ? NULL : redefine(resumption, node) ?: g_strdup(dirty);
    if (reason || node->left_out)
        return reason;
    if (state && state->reason == RAN_AFTER_HALT)
        return g_strdup("it ran to clean up when the run was stopped");
    if (node->expansion && !node->expansion->n_tasks && state && state->status == STATUS_PASSED)
        return g_strdup("its tasks no longer fit the plan");
    const char *limit = node->trial ? g_hash_table_lookup(felt, node->group) : NULL;
    return limit ? g_strdup_printf("its `%s` changed, which bears on its study's results", limit) : NULL;
}

void resume_nodes(const struct plan *plan, const struct run_state *state, const struct mask *mask,
                  char *const *dirty, struct event_sink sink) {
    g_autofree struct earlier_work *nodes = g_new0(struct earlier_work, (size_t)plan->n_nodes);
    g_autofree bool *redone = g_new0(bool, (size_t)plan->n_nodes);
    struct resumption resumption = {plan, state, mask, sink, nodes, redone};
    remove_absent(&resumption);
    g_autoptr(GHashTable) felt = find_felt_limits(plan, state);
    for (int i = 0; i < plan->n_nodes; i++) {
        nodes[i].reason = describe_own_change(&resumption, &plan->nodes[i], dirty ? dirty[i] : NULL, felt);
        nodes[i].changed = nodes[i].reason;
    }
    recall_lost_results(plan, state, nodes);
    find_unfinished(&resumption);
    invalidate(plan, state, redone, is_void, &resumption);
    for (int i = 0; i < plan->n_nodes; i++) {
        if (redone[i] && !plan->nodes[i].left_out && plan->nodes[i].kind != NODE_REVIEW)
            record_reset(sink, state_node(state, plan->nodes[i].id), nodes[i].reason);
        g_free(nodes[i].reason);
    }
}
