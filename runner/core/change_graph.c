#include "runner/core/change_graph.h"

#include "spec/event/trials.h"

struct change_graph *change_graph_new(const struct plan *plan, const struct run_state *state) {
    return g_memdup2(&(struct change_graph){.plan = plan, .state = state, .seq_at_start = state->seq},
                     sizeof(struct change_graph));
}

void change_graph_free(struct change_graph *graph) {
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

GPtrArray *change_graph_landed(const struct run_state *state) {
    GPtrArray *landed = g_ptr_array_new();
    for (guint i = 0; i < state->landable->len; i++)
        if (((const struct change *)state->landable->pdata[i])->status == CHANGE_LANDED)
            g_ptr_array_add(landed, state->landable->pdata[i]);
    return landed;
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
    for (int i = 0; node && node->prompt && i < node->verify.count; i++)
        can_tell |= check_is_lasting(&node->verify.items[i]);
    return can_tell && plan->recheck && other && !changes_share_a_path(change, base) &&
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
    return inherited;
}

static bool any_builds_on(const GPtrArray *changes, const struct change *base) {
    for (guint i = 0; i < changes->len; i++)
        if (change_builds_on(changes->pdata[i], base))
            return true;
    return false;
}

/* Whether an attempt of the node has broken a check of `other`, so that its repair must see that one's work.
 */
static bool has_broken(const struct node_state *node, const char *other) {
    for (const struct attempt_state *attempt = node->attempt; attempt; attempt = attempt->previous)
        for (const struct check_result *check = attempt->checks; check; check = check->next)
            if (!g_strcmp0(check->owner, other))
                return true;
    return false;
}

/* Spares the many commands that follow no change a walk over all their ancestors. */
static bool follows_a_change(struct change_graph *graph, const struct node *node) {
    const struct plan *plan = graph->plan;
    const GPtrArray *changes = graph->state->landable;
    if (graph->n_changes != changes->len || graph->n_nodes != plan->n_nodes) {
        g_autofree bool *authors = g_new0(bool, (size_t)plan->n_nodes);
        for (guint i = 0; i < changes->len; i++)
            if (plan_find(plan, ((const struct change *)changes->pdata[i])->node))
                authors[author_of(plan, changes->pdata[i])] = true;
        g_free(graph->followers);
        graph->followers = plan_descendants(plan, authors);
        graph->n_changes = changes->len;
        graph->n_nodes = plan->n_nodes;
    }
    return graph->followers[plan_index(plan, node)];
}

GPtrArray *change_graph_stack(struct change_graph *graph, const struct node *node) {
    const struct plan *plan = graph->plan;
    if (node->kind == NODE_REVIEW) {
        struct change *work = state_node(graph->state, node->owner->id)->attempt->change;
        GPtrArray *bases = change_graph_bases(graph->state, work);
        g_ptr_array_add(bases, work);
        return bases;
    }
    GPtrArray *stack = g_ptr_array_new();
    if (!graph->state->landable->len || (!node->isolated && !follows_a_change(graph, node)))
        return stack;
    g_autoptr(GPtrArray) waiting = change_graph_waiting(graph->state);
    g_autofree bool *ancestors = waiting->len ? plan_ancestors(plan, node) : NULL;
    for (guint i = waiting->len; i-- > 0;) {
        int author = author_of(plan, waiting->pdata[i]);
        if (ancestors[author] || nodes_are_exclusive(node, &plan->nodes[author]) ||
            any_builds_on(stack, waiting->pdata[i]) ||
            has_broken(state_node(graph->state, node->id), plan->nodes[author].id))
            g_ptr_array_insert(stack, 0, waiting->pdata[i]);
    }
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

GPtrArray *change_graph_held(const struct change_graph *graph, const GPtrArray *changes) {
    const struct plan *plan = graph->plan;
    GPtrArray *held = g_ptr_array_new();
    if (!changes->len)
        return held;
    g_autofree bool *undecided = g_new(bool, (size_t)plan->n_nodes);
    for (int i = 0; i < plan->n_nodes; i++)
        undecided[i] = owes_approval(graph, &plan->nodes[i]);
    g_autofree bool *under_review = plan_ancestors_of(plan, undecided);
    for (guint i = 0; i < changes->len; i++) {
        bool is_held = under_review[author_of(plan, changes->pdata[i])];
        for (guint j = 0; j < held->len && !is_held; j++)
            is_held = change_builds_on(changes->pdata[i], held->pdata[j]);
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

bool change_graph_follows(const struct plan *plan, const struct change *change, const struct node *node) {
    g_autofree bool *ancestors = plan_ancestors(plan, plan_find(plan, change->node));
    return ancestors[plan_index(plan, node)];
}

gint64 change_graph_checked_at(const struct node_state *node) {
    const struct check_result *first = node->attempt->checks ?: node->attempt->baseline;
    /* Nothing holds a landing back while a command runs in the tree. */
    return !node->attempt->change ? node->attempt->start_seq : first ? first->seq : 0;
}

bool change_graph_has_seen(const struct node_state *node, const struct change *other) {
    const struct change *own = node->attempt->change;
    return own == other || (own && change_builds_on(own, other)) ||
           (other->status == CHANGE_LANDED && other->landed_seq < change_graph_checked_at(node));
}
