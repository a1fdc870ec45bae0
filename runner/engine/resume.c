#include "runner/engine/resume.h"

#include "runner/cache/dirty.h"
#include "runner/engine/begin.h"
#include "runner/engine/needs.h"
#include "spec/event/trials.h"
#include "spec/plan/definition.h"
#include "spec/plan/expand.h"
#include "spec/text/text.h"

#include <string.h>

struct fate {
    char *reason; /* why its work so far no longer stands; NULL if it does */
    bool changed; /* its definition has, or that of a node before it */
    bool kept;    /* it is over, and stays so */
};

/* A routed node asked for no agent in particular, so a change of fleet does not void its work. But trials are
 * counted together, and so must all have had the same agents and the same chances. */
static bool is_limit(const char *key, bool of_trial) {
    if (g_str_equal(key, "agents") || g_str_equal(key, "repair"))
        return !of_trial;
    return definition_key_is_limit(key);
}

static char *describe_change(const json_t *before, const json_t *after) {
    g_autoptr(json_t) both = json_copy((json_t *)after);
    json_object_update_missing(both, (json_t *)before);
    g_autoptr(GString) keys = g_string_new(NULL);
    const char *key;
    json_t *unused;
    json_object_foreach(both, key, unused) {
        if (!is_limit(key, json_count(after, "trial")) &&
            !json_equal(json_object_get(before, key), json_object_get(after, key)))
            g_string_append_printf(keys, "%s`%s`", keys->len ? ", " : "", key);
    }
    return keys->len ? g_strdup_printf("its definition changed (%s)", keys->str) : NULL;
}

static json_t *stored_definition(const struct plan *plan, const struct node *node,
                                 const struct recorder *recorder) {
    g_autoptr(json_t) definition = node_definition(plan, node);
    return mask_json(recorder->mask, definition) ?: g_steal_pointer(&definition);
}

/* Records the node's definition if it is new or differs, and returns why that voids its work, if it does. */
static char *redefine(const struct plan *plan, const struct node *node, struct recorder *recorder) {
    const struct node_state *state = state_node(recorder->state, node->id);
    g_autoptr(json_t) definition = stored_definition(plan, node, recorder);
    if (state && json_equal(state->definition, definition))
        return NULL;
    char *reason = state ? describe_change(state->definition, definition) : NULL;
    record_planned(plan, node, recorder);
    return reason;
}

static bool still_stands(const struct plan *plan, const struct node *node, const struct recorder *recorder,
                         bool tolerates) {
    const struct node_state *state = state_node(recorder->state, node->id);
    g_autoptr(json_t) definition =
        state && (state->status == STATUS_PASSED ||
                  (tolerates && (node->allow_failure || state->status == STATUS_SKIPPED)))
            ? stored_definition(plan, node, recorder)
            : NULL;
    g_autofree char *change = definition ? describe_change(state->definition, definition) : NULL;
    return definition && !change;
}

static bool ancestors_stand(const struct plan *plan, const struct node *node,
                            const struct recorder *recorder) {
    g_autofree bool *ancestors = plan_ancestors(plan, node);
    bool stands = state_node(recorder->state, node->id);
    for (int i = 0; i < plan->n_nodes && stands; i++) {
        const struct node *each = &plan->nodes[i];
        stands = !ancestors[i] || (each->kind == NODE_MATRIX
                                       ? node_is_laid_out(each)
                                       : still_stands(plan, each, recorder, node->expansion || each->trial));
    }
    return stands;
}

/* Lays out each computed matrix and each planner's graph that still stands, so that their nodes keep their
 * results. */
static void grow_again(struct plan *plan, const struct recorder *recorder) {
    struct need_source source = {recorder->state, NULL};
    for (int i = 0; plan->may_grow && i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[plan->order[i]];
        bool awaits = node->kind == NODE_MATRIX && !node_is_laid_out(node),
             plans =
                 node->expansion && !node->expansion->n_tasks && still_stands(plan, node, recorder, false);
        if ((!awaits && !plans) || node->left_out || !ancestors_stand(plan, node, recorder))
            continue;
        g_autofree char *answer = plans ? state_output(recorder->state,
                                                       state_node(recorder->state, node->id)->attempt)
                                        : NULL,
                        *error = plans ? plan_expand(plan, node, answer) : needs_grow(plan, node, &source);
        i = error ? i : -1; /* the order is new */
    }
}

static void remove_absent(const struct plan *plan, struct recorder *recorder) {
    for (guint i = recorder->state->nodes->len; i-- > 0;) {
        const struct node_state *state = recorder->state->nodes->pdata[i];
        if (!plan_find(plan, state->id))
            record(recorder, &(struct event){.type = EVENT_NODE_REMOVED, .node = state->id});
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
static void recall_lost_results(const struct plan *plan, const struct run_state *run, struct fate *fates) {
    for (int i = plan->n_nodes; i-- > 0;) {
        const struct node *node = &plan->nodes[plan->order[i]];
        const struct node_state *user = state_node(run, node->id);
        bool is_done =
            node_is_reviewer(node) || user->status == STATUS_PASSED || (node->trial && trial_is_scored(user));
        for (int j = 0;
             j < node->n_needs && node->kind != NODE_TALLY && (!is_done || fates[plan->order[i]].reason);
             j++) {
            const struct node_state *need = state_node(run, plan->nodes[node->needs[j]].id);
            char **reason = &fates[node->needs[j]].reason;
            if (!*reason && need->attempt && need->attempt->ending == ENDING_SERVING)
                *reason = g_strdup_printf("it left a process running, which '%s' may need", node->id);
            if (!*reason && need->attempt && need->attempt->masked && reads_need(user, need->id))
                *reason = g_strdup_printf("'%s' reads its output, which held a secret and was not stored",
                                          node->id);
        }
    }
}

/* An allowed failure is tried again, unless that would void work that has been done since. */
static bool *find_built_upon(const struct plan *plan, const struct run_state *run, const struct fate *fates) {
    bool *built_upon = g_new0(bool, (size_t)plan->n_nodes);
    for (int i = plan->n_nodes; i-- > 0;) {
        const struct node *node = &plan->nodes[plan->order[i]];
        const struct node_state *state = state_node(run, node->id);
        bool has_work = (state->status == STATUS_PASSED && !node->left_out) || state_unfinished_work(state) ||
                        built_upon[plan->order[i]];
        for (int j = 0; j < node->n_needs; j++)
            built_upon[node->needs[j]] |= has_work && !fates[plan->order[i]].reason;
    }
    return built_upon;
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

/* The node whose change this one's was made on, if that change will now be made again. */
static const char *find_voided_base(const struct plan *plan, const struct run_state *run,
                                    const struct fate *fates, const struct change *change) {
    for (size_t i = 0; change && change->status != CHANGE_LANDED && i < json_array_size(change->builds_on);
         i++) {
        const struct change *base =
            state_change(run, json_integer_value(json_array_get(change->builds_on, i)));
        const struct node *author = base ? plan_find(plan, base->node) : NULL;
        if (base && base->status != CHANGE_LANDED && change->edits.count &&
            (!author || !fates[author - plan->nodes].kept))
            return base->node;
    }
    return NULL;
}

/* Returns true if the node was thought kept, and no longer is. */
static bool reconsider(const struct plan *plan, const struct run_state *run, struct fate *fates, int index) {
    const struct node *node = &plan->nodes[index];
    const struct node_state *state = state_node(run, node->id);
    struct fate *fate = &fates[index];
    /* What a reviewer sent back has no work yet that could be void. */
    if (node_is_reviewer(node) || (state->attempt && state->attempt->round != state->round))
        return false;
    for (int i = 0; i < node->n_needs; i++)
        fate->changed |= fates[node->needs[i]].changed;
    /* A graph is not planned again, nor a trial run again, merely because a node before it is. */
    bool outlasts = !fate->changed && fate->kept && (node->trial || node->expansion);
    for (int i = 0;
         i < node->n_needs && !fate->reason && !outlasts && !node->left_out && (state->attempt || fate->kept);
         i++)
        if (!fates[node->needs[i]].kept)
            fate->reason =
                g_strdup_printf("it follows '%s', which runs again", plan->nodes[node->needs[i]].id);
    const char *base = fate->reason || outlasts || !state->attempt
                           ? NULL
                           : find_voided_base(plan, run, fates, state->attempt->change);
    if (base)
        fate->reason = g_strdup_printf("it built on the change of '%s', which no longer stands", base);
    bool lost = fate->kept && fate->reason;
    fate->kept &= !lost;
    return lost;
}

static void record_reset(struct recorder *recorder, const struct node_state *state, const struct fate *fate) {
    if (fate->kept || (state->status == STATUS_PENDING && !(state->attempt && fate->reason)))
        return;
    struct event reset = {.type = EVENT_NODE_RESET,
                          .node = state->id,
                          .node_reset = {.kind = RESET_AFRESH, .why = fate->reason ?: "it failed"}};
    if (!fate->reason && !state_has_verdict(state)) {
        reset.node_reset.kind = RESET_CONTINUE;
        reset.node_reset.why = state->status == STATUS_FAILED && state->problem.code != ERROR_TIMEOUT
                                   ? "it could not go on"
                                   : "it was interrupted";
    } else if (!fate->reason && deserves_hearing(state)) {
        reset.node_reset.kind = RESET_VERIFY;
        reset.node_reset.why = "its checks gave no answer";
    }
    reset.node_reset.why = state->attempt ? reset.node_reset.why : NULL;
    record(recorder, &reset);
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

void resume_nodes(struct plan *plan, const struct run_folder *folder, struct recorder *recorder) {
    const struct run_state *run = recorder->state;
    g_autoptr(DirtyCheck) check = dirty_check_new(plan, folder, recorder);
    grow_again(plan, recorder);
    g_autofree struct fate *fates = g_new0(struct fate, (size_t)plan->n_nodes);
    remove_absent(plan, recorder);
    g_autoptr(GHashTable) felt = find_felt_limits(plan, run);
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[i];
        const struct node_state *state = state_node(run, node->id);
        fates[i].reason = node->left_out && state ? NULL : redefine(plan, node, recorder) ?: dirty_check_describe(check, node);
        if (!fates[i].reason && node->expansion && !node->expansion->n_tasks && !node->left_out && state &&
            state->status == STATUS_PASSED)
            fates[i].reason = g_strdup("its tasks no longer fit the plan");
        const char *limit = node->trial && !node->left_out ? g_hash_table_lookup(felt, node->group) : NULL;
        if (!fates[i].reason && limit)
            fates[i].reason = g_strdup_printf("its `%s` changed, which bears on its study's results", limit);
        fates[i].changed = fates[i].reason;
    }
    recall_lost_results(plan, run, fates);
    g_autofree bool *built_upon = find_built_upon(plan, run, fates);
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node_state *state = state_node(run, plan->nodes[i].id);
        const struct node *node = &plan->nodes[i];
        bool tolerated = (state_has_verdict(state) && node->allow_failure) ||
                         (state->status == STATUS_SKIPPED && !state->blocked_by);
        fates[i].kept = (state->status == STATUS_PASSED ||
                         (node->trial ? trial_is_scored(state) : tolerated && built_upon[i])) &&
                        (node->kind != NODE_MATRIX || node_is_laid_out(node));
    }
    /* Nodes that took turns depend on each other in no order that the graph knows, so one pass may not do. */
    for (bool lost = true; lost;) {
        lost = false;
        for (int i = 0; i < plan->n_nodes; i++)
            lost |= reconsider(plan, run, fates, plan->order[i]);
    }
    for (int i = 0; i < plan->n_nodes; i++) {
        if (!plan->nodes[i].left_out && !node_is_reviewer(&plan->nodes[i]))
            record_reset(recorder, state_node(run, plan->nodes[i].id), &fates[i]);
        g_free(fates[i].reason);
    }
}
