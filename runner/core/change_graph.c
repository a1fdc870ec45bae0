#include "runner/core/change_graph.h"

#include "spec/event/trials.h"
#include "verify/conflict.h"
#include <string.h>

struct change_graph *change_graph_new(const struct plan *plan, const struct run_state *state,
                                      const struct run_state *recorded) {
    struct change_graph graph = {.plan = plan,
                                 .state = state,
                                 .recorded = recorded,
                                 .seq_at_start = state->seq,
                                 .authors = g_array_new(false, false, sizeof(int))};
    return g_memdup2(&graph, sizeof graph);
}

void change_graph_free(struct change_graph *graph) {
    g_array_unref(graph->authors);
    g_free(graph->followers);
    g_free(graph);
}

static int author_of(const struct plan *plan, const struct change *change) {
    return plan_index(plan, plan_find(plan, change->node));
}

static const struct change *base_at(const struct run_state *state, const struct change *change,
                                    size_t index) {
    return state_change(state, json_integer_value(json_array_get(change->builds_on, index)));
}

GPtrArray *change_graph_waiting(const struct run_state *state) {
    GPtrArray *waiting = g_ptr_array_new();
    for (guint i = 0; i < state->landable->len; i++)
        if (state_change_waits(state, state->landable->pdata[i]))
            g_ptr_array_add(waiting, state->landable->pdata[i]);
    return waiting;
}

GPtrArray *change_graph_bases(const struct run_state *state, const struct change *change) {
    GPtrArray *bases = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(change->builds_on); i++)
        if (state_change_waits(state, base_at(state, change, i)))
            g_ptr_array_add(bases, (void *)base_at(state, change, i));
    return bases;
}

bool change_graph_can_spare(const struct plan *plan, const struct change *change, const struct change *base) {
    const struct node *node = plan_find(plan, change->node), *other = plan_find(plan, base->node);
    bool can_tell = false;
    for (int i = 0; node && i < node->verify.count; i++)
        can_tell |= check_is_lasting(&node->verify.items[i]);
    return node && node->prompt && other && (other->prompt || (can_tell && plan->recheck)) &&
           !change_graph_follows(plan, change, other);
}

const struct change *change_graph_lost_base(const struct change_graph *graph, const struct change *change) {
    const struct run_state *state = graph->state;
    for (size_t i = 0; i < json_array_size(change->builds_on); i++) {
        const struct change *base = base_at(state, change, i);
        if (base && base->status != CHANGE_LANDED && !state_change_waits(state, base) &&
            !change_graph_can_spare(graph->plan, change, base))
            return base;
    }
    return NULL;
}

static int by_order_in_tree(const void *left, const void *right) {
    const struct change *a = *(const struct change *const *)left, *b = *(const struct change *const *)right;
    gint64 first = a->status == CHANGE_LANDED ? a->landed_seq : G_MAXINT64,
           second = b->status == CHANGE_LANDED ? b->landed_seq : G_MAXINT64;
    return (first > second) - (first < second) ?: changes_compare(left, right);
}

GPtrArray *change_graph_inherited(const struct plan *plan, const struct run_state *state,
                                  const struct node *node) {
    const struct change *own = state_node(state, node->id)->attempt->change;
    g_autofree bool *ancestors = state->landable->len ? plan_ancestors(plan, node) : NULL;
    GPtrArray *inherited = g_ptr_array_new();
    for (guint i = 0; ancestors && i < state->landable->len; i++) {
        const struct change *other = state->landable->pdata[i];
        if (other->edits.count && state_accepted_change(state_node(state, other->node)) == other &&
            (ancestors[author_of(plan, other)] || (own && change_builds_on(own, other))))
            g_ptr_array_add(inherited, (void *)other);
    }
    g_ptr_array_sort(inherited, by_order_in_tree);
    return inherited;
}

/* Spares each node a walk over all the changes, and most commands one over their ancestors. */
static void catch_up(struct change_graph *graph) {
    const struct plan *plan = graph->plan;
    if (graph->n_nodes != plan->n_nodes) {
        g_autofree bool *isolated = g_new(bool, (size_t)plan->n_nodes);
        for (int i = 0; i < plan->n_nodes; i++) {
            const struct attempt_state *attempt = state_node(graph->state, plan->nodes[i].id)->attempt;
            isolated[i] = plan->nodes[i].isolated || (attempt && attempt->change);
            graph->has_editing_commands |= node_is_editing_command(&plan->nodes[i]);
        }
        g_free(graph->followers);
        graph->followers = plan_descendants(plan, isolated);
        graph->n_nodes = plan->n_nodes;
        g_array_set_size(graph->authors, 0);
    }
    for (guint i = graph->authors->len; i < graph->state->landable->len; i++) {
        const struct node *author =
            plan_find(plan, ((const struct change *)graph->state->landable->pdata[i])->node);
        int index = author ? plan_index(plan, author) : -1;
        g_array_append_val(graph->authors, index);
    }
}

static void add_bases(const struct run_state *state, const struct change *change, GPtrArray *stack) {
    g_ptr_array_extend_and_steal(stack, change_graph_bases(state, change));
}

/* It settles a conflict, and a person has yet to approve that. */
static bool is_unapproved_resolution(const struct run_state *state, const struct change *change) {
    const struct node_state *author = state_node(state, change->node);
    return author && author->status == STATUS_WAITING && author->attempt &&
           author->attempt->change == change && conflict_subject(author);
}

/* All that will land, so that the node's next change fits on it. What may never land is left out, unless it
 * is what the node conflicted with, or an earlier turn at the same files. */
static void add_newest_base(const struct change_graph *graph, const struct attempt_state *conflicted,
                            GPtrArray *stack) {
    const struct run_state *state = graph->state;
    g_autoptr(GPtrArray) waiting = change_graph_waiting(state), held = change_graph_held(graph, waiting);
    for (guint i = 0; i < state->landable->len; i++) {
        struct change *change = state->landable->pdata[i];
        bool is_rival = conflicted->change && changes_share_a_path(conflicted->change, change);
        if (state_change_waits(state, change)
                ? !g_ptr_array_find(held, change, NULL) || conflict_of(conflicted)->against == change->seq ||
                      (is_rival && conflict_subject(state_node(state, change->node)))
                : is_rival && conflicted->kind != ATTEMPT_MERGE && is_unapproved_resolution(state, change))
            g_ptr_array_add(stack, change);
    }
}

GPtrArray *change_graph_stack(struct change_graph *graph, const struct node *node) {
    const struct plan *plan = graph->plan;
    const struct run_state *state = graph->state;
    GPtrArray *stack = g_ptr_array_new();
    if (node->kind == NODE_REVIEW) {
        struct change *work = state_node(state, node->owner->id)->attempt->change;
        add_bases(state, work, stack);
        g_ptr_array_add(stack, work);
        return stack;
    }
    if (!state->landable->len)
        return stack;
    catch_up(graph);
    if (!node->isolated && !graph->followers[plan_index(plan, node)])
        return stack;
    const struct node_state *own = state_node(state, node->id);
    bool may_share = plan->land != LAND_BRANCHES,
         takes_turns = may_share && graph->has_editing_commands && node->isolated;
    g_autofree bool *ancestors = plan_ancestors(plan, node);
    for (guint i = graph->authors->len; i-- > 0 && (node->n_needs || takes_turns);) {
        int author = g_array_index(graph->authors, int, i);
        if (author >= 0 &&
            (ancestors[author] || (takes_turns && nodes_take_turns(node, &plan->nodes[author]))) &&
            state_change_waits(state, state->landable->pdata[i]))
            g_ptr_array_add(stack, state->landable->pdata[i]);
    }
    if (may_share && node->prompt && conflict_subject(own))
        add_newest_base(graph, conflict_subject(own), stack);
    else if (own->sent_back && own->sent_back->change)
        add_bases(state, own->sent_back->change, stack);
    changes_sort(stack);
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL); /* as bases of a later one */
    for (guint i = stack->len; i-- > 0;) {
        guint known = stack->len;
        if (!g_hash_table_contains(covered, stack->pdata[i]))
            add_bases(state, stack->pdata[i], stack);
        while (known < stack->len)
            g_hash_table_add(covered, stack->pdata[known++]);
    }
    changes_sort(stack);
    return stack;
}

GPtrArray *change_graph_unapproved(const struct change_graph *graph, const struct node *node,
                                   const GPtrArray *stack) {
    if (node->prompt || !stack->len)
        return g_ptr_array_new();
    GPtrArray *held = change_graph_held(graph, stack);
    g_autofree bool *ancestors = held->len ? plan_ancestors(graph->plan, node) : NULL;
    for (guint i = held->len; i-- > 0;)
        if (ancestors[author_of(graph->plan, held->pdata[i])])
            g_ptr_array_remove_index(held, i);
    return held;
}

GPtrArray *change_graph_layers(struct change_graph *graph, const struct node *node) {
    GPtrArray *layers = change_graph_stack(graph, node);
    g_autoptr(GPtrArray) unapproved = layers->len ? change_graph_unapproved(graph, node, layers) : NULL;
    for (guint i = 0; unapproved && i < unapproved->len; i++)
        g_ptr_array_remove(layers, unapproved->pdata[i]);
    return layers;
}

const char *change_graph_find_revoked(const struct change_graph *graph, const struct node *node) {
    const struct plan *plan = graph->plan;
    g_autofree bool *ancestors = graph->had_conflict ? plan_ancestors(plan, node) : NULL;
    for (int i = plan->n_nodes; ancestors && i-- > 0;)
        if (ancestors[i] && !plan->nodes[i].allow_failure &&
            state_node(graph->state, plan->nodes[i].id)->status == STATUS_FAILED)
            return plan->nodes[i].id;
    return NULL;
}

/* A reviewer can pass without having approved: by being left out, by an empty matrix, or by a low `min_pass`.
 */
static bool owes_approval(const struct change_graph *graph, const struct node *node) {
    if (!node_gives_verdict(node) || node->kind == NODE_REVIEW)
        return false;
    const struct node_state *state = state_node(graph->state, (node->trial ? node->owner : node)->id);
    if (state->status != STATUS_PASSED || node->left_out)
        return true;
    if (node->kind == NODE_MATRIX)
        return !node_has_cells(graph->plan, node);
    return state->is_tally && 2 * tally_of(state).passed <= tally_of(state).count;
}

bool change_graph_is_independent(const struct plan *plan, const struct change *change,
                                 const struct change *base) {
    return plan_find(plan, base->node)->prompt && change_graph_can_spare(plan, change, base);
}

/* It would not merge without that change, and its own approval would be spent for nothing. */
static bool rests_on_open_question(const struct run_state *state, const struct change *change) {
    for (size_t i = 0; i < json_array_size(change->builds_on); i++) {
        const struct change *base = base_at(state, change, i);
        if (base && is_unapproved_resolution(state, base) && changes_share_a_path(change, base))
            return true;
    }
    return false;
}

GPtrArray *change_graph_held(const struct change_graph *graph, const GPtrArray *changes) {
    const struct plan *plan = graph->plan;
    GPtrArray *held = g_ptr_array_new();
    if (!changes->len)
        return held;
    g_autofree bool *undecided = g_new(bool, (size_t)plan->n_nodes);
    bool has_question = false;
    for (int i = 0; i < plan->n_nodes; i++)
        undecided[i] = owes_approval(graph, &plan->nodes[i]);
    for (guint i = 0; i < changes->len && !has_question; i++)
        has_question = rests_on_open_question(graph->state, changes->pdata[i]);
    if (!has_question && !memchr(undecided, true, (size_t)plan->n_nodes))
        return held;
    g_autofree bool *under_review = plan_ancestors_of(plan, undecided);
    for (guint i = 0; i < changes->len; i++) {
        bool is_held = under_review[author_of(plan, changes->pdata[i])] ||
                       rests_on_open_question(graph->state, changes->pdata[i]);
        for (guint j = 0; j < held->len && !is_held; j++)
            is_held = change_builds_on(changes->pdata[i], held->pdata[j]) &&
                      !change_graph_is_independent(plan, changes->pdata[i], held->pdata[j]);
        if (is_held)
            g_ptr_array_add(held, changes->pdata[i]);
    }
    return held;
}

GPtrArray *change_graph_reviewers(const struct change_graph *graph, const struct change *change) {
    const struct plan *plan = graph->plan;
    g_autofree bool *follows = plan_dependents(plan, plan_find(plan, change->node));
    GPtrArray *reviewers = g_ptr_array_new();
    for (int i = 0; i < plan->n_nodes; i++)
        if (follows[i] && owes_approval(graph, &plan->nodes[i]))
            g_ptr_array_add(reviewers, &plan->nodes[i]);
    return reviewers;
}

bool change_graph_is_chain(const GPtrArray *changes) {
    for (guint i = 0; i + 1 < changes->len; i++)
        if (!change_builds_on(changes->pdata[changes->len - 1], changes->pdata[i]))
            return false;
    return true;
}

bool change_graph_follows(const struct plan *plan, const struct change *change, const struct node *node) {
    g_autofree bool *ancestors = plan_ancestors(plan, plan_find(plan, change->node));
    return ancestors[plan_index(plan, node)];
}

gint64 change_graph_checked_at(const struct node_state *node) {
    const struct check_result *first = node->attempt->checks ?: node->attempt->baseline;
    /* Nothing holds a landing back while a command runs in the tree. */
    return !node->attempt->change ? node->attempt->start_seq : first ? first->seq : 0;
}

gint64 change_graph_checks_began(const struct run_state *state, const struct node_state *node) {
    return MAX(state_time(state, node->attempt->work_seq), node->attempt->started);
}

bool change_graph_has_seen(const struct node_state *node, const struct change *other) {
    const struct change *own = node->attempt->change;
    return own == other || (own && change_builds_on(own, other)) ||
           (other->status == CHANGE_LANDED && other->landed_seq < change_graph_checked_at(node));
}
