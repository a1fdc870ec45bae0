#include "runner/engine/ledger.h"

#include "spec/event/trials.h"

bool ledger_is_waiting(const struct run *run, const struct change *change) {
    return state_change_waits(run->state, change);
}

GPtrArray *ledger_waiting(const struct run *run) {
    GPtrArray *waiting = g_ptr_array_new();
    for (guint i = 0; i < run->state->landable->len; i++)
        if (ledger_is_waiting(run, run->state->landable->pdata[i]))
            g_ptr_array_add(waiting, run->state->landable->pdata[i]);
    return waiting;
}

GPtrArray *ledger_landed(const struct run *run) {
    GPtrArray *landed = g_ptr_array_new();
    for (guint i = 0; i < run->state->landable->len; i++)
        if (((const struct change *)run->state->landable->pdata[i])->status == CHANGE_LANDED)
            g_ptr_array_add(landed, run->state->landable->pdata[i]);
    return landed;
}

static bool any_builds_on(const GPtrArray *changes, const struct change *base) {
    for (guint i = 0; i < changes->len; i++)
        if (change_builds_on(changes->pdata[i], base))
            return true;
    return false;
}

static int by_seq(const void *left, const void *right) {
    gint64 a = (*(struct change *const *)left)->seq, b = (*(struct change *const *)right)->seq;
    return (a > b) - (a < b);
}

static void find_followers(struct run *run) {
    const struct plan *plan = run->plan;
    const GPtrArray *changes = run->state->landable;
    g_autofree bool *authors = g_new0(bool, (size_t)plan->n_nodes);
    for (guint i = 0; i < changes->len; i++) {
        const struct node *author = plan_find(plan, ((const struct change *)changes->pdata[i])->node);
        if (author)
            authors[run_index(run, author)] = true;
    }
    bool *marks = g_new0(bool, (size_t)plan->n_nodes);
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[plan->order[i]];
        for (int j = 0; j < node->n_needs; j++)
            marks[plan->order[i]] |= authors[node->needs[j]] || marks[node->needs[j]];
    }
    g_free(run->followers.marks);
    run->followers = (struct followers){marks, changes->len, plan->n_nodes};
}

/* Spares the many commands that follow no change a walk over all their ancestors. */
static bool follows_a_change(struct run *run, const struct node *node) {
    if (run->followers.n_changes != run->state->landable->len || run->followers.n_nodes != run->plan->n_nodes)
        find_followers(run);
    return run->followers.marks[run_index(run, node)];
}

GPtrArray *ledger_stack(struct run *run, const struct node *node, const char **blocker) {
    const struct plan *plan = run->plan;
    if (node_is_reviewer(node)) {
        const struct change *work = run_node_state(run, node->owner)->attempt->change;
        GPtrArray *bases = ledger_bases(run, work);
        g_ptr_array_add(bases, (void *)work);
        return bases;
    }
    GPtrArray *layers = g_ptr_array_new();
    if (!node->isolated && !run->had_conflict && !follows_a_change(run, node))
        return layers;
    g_autoptr(GPtrArray) waiting = ledger_waiting(run);
    if (!waiting->len && !run->had_conflict)
        return layers;
    g_autofree bool *ancestors = plan_ancestors(plan, node);
    for (int i = 0; blocker && run->had_conflict && i < plan->n_nodes; i++)
        if (ancestors[i] && !plan->nodes[i].allow_failure &&
            run_node_state(run, &plan->nodes[i])->status == STATUS_FAILED)
            *blocker = plan->nodes[i].id;
    for (guint i = waiting->len; i-- > 0;) {
        const struct change *change = waiting->pdata[i];
        const struct node *author = plan_find(plan, change->node);
        if (ancestors[author - plan->nodes] || nodes_are_exclusive(node, author) ||
            any_builds_on(layers, change))
            g_ptr_array_add(layers, (void *)change);
    }
    g_ptr_array_sort(layers, by_seq);
    return layers;
}

GPtrArray *ledger_unapproved(const struct run *run, const struct node *node, const GPtrArray *stack) {
    if (node->prompt || !stack->len)
        return g_ptr_array_new();
    GPtrArray *held = ledger_held(run, stack);
    g_autofree bool *ancestors = held->len ? plan_ancestors(run->plan, node) : NULL;
    for (guint i = held->len; i-- > 0;)
        if (ancestors[run_index(run, plan_find(run->plan, ((const struct change *)held->pdata[i])->node))])
            g_ptr_array_remove_index(held, i);
    return held;
}

GPtrArray *ledger_layers(struct run *run, const struct node *node) {
    GPtrArray *layers = ledger_stack(run, node, NULL);
    g_autoptr(GPtrArray) unapproved = ledger_unapproved(run, node, layers);
    for (guint i = 0; i < unapproved->len; i++)
        g_ptr_array_remove(layers, unapproved->pdata[i]);
    return layers;
}

GPtrArray *ledger_bases(const struct run *run, const struct change *change) {
    GPtrArray *bases = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(change->builds_on); i++) {
        const struct change *base =
            state_change(run->state, json_integer_value(json_array_get(change->builds_on, i)));
        if (ledger_is_waiting(run, base))
            g_ptr_array_add(bases, (void *)base);
    }
    return bases;
}

GPtrArray *ledger_inherited(const struct run *run, const struct node *node) {
    const struct change *own = run_node_state(run, node)->attempt->change;
    g_autofree bool *ancestors = run->state->landable->len ? plan_ancestors(run->plan, node) : NULL;
    GPtrArray *inherited = g_ptr_array_new();
    for (guint i = 0; ancestors && i < run->state->landable->len; i++) {
        const struct change *other = run->state->landable->pdata[i];
        if (other->edits.count && state_accepted_change(state_node(run->state, other->node)) == other &&
            (ancestors[plan_find(run->plan, other->node) - run->plan->nodes] ||
             (own && change_builds_on(own, other))))
            g_ptr_array_add(inherited, (void *)other);
    }
    return inherited;
}

GPtrArray *ledger_reviewed(const struct run *run, const struct node *reviewer) {
    if (!node_is_reviewer(reviewer))
        return ledger_inherited(run, reviewer);
    GPtrArray *own = g_ptr_array_new();
    g_ptr_array_add(own, run_node_state(run, reviewer->owner)->attempt->change);
    return own;
}

const struct change *ledger_lost_base(const struct run *run, const struct change *change) {
    for (size_t i = 0; i < json_array_size(change->builds_on); i++) {
        const struct change *base =
            state_change(run->state, json_integer_value(json_array_get(change->builds_on, i)));
        if (base && base->status != CHANGE_LANDED && !ledger_is_waiting(run, base))
            return base;
    }
    return NULL;
}

/* A reviewer can pass without having approved: by being left out, by an empty matrix, or by a low `min_pass`.
 */
static bool has_approved(const struct run *run, const struct node *reviewer) {
    const struct node_state *state = run_node_state(run, reviewer->trial ? reviewer->owner : reviewer);
    if (state->status != STATUS_PASSED || reviewer->left_out)
        return false;
    if (reviewer->kind == NODE_MATRIX)
        return node_has_cells(run->plan, reviewer);
    return !state->is_tally || 2 * tally_of(state).passed > tally_of(state).count;
}

static bool is_undecided(const struct run *run, const struct node *node) {
    return node_gives_verdict(node) && !node_is_reviewer(node) && !has_approved(run, node);
}

GPtrArray *ledger_reviewers(const struct run *run, const struct change *change) {
    const struct plan *plan = run->plan;
    g_autofree bool *follows = g_new0(bool, (size_t)plan->n_nodes);
    GPtrArray *reviewers = g_ptr_array_new();
    follows[run_index(run, plan_find(plan, change->node))] = true;
    for (int i = 0; i < plan->n_nodes; i++) {
        struct node *node = &plan->nodes[plan->order[i]];
        bool is_after = false;
        for (int j = 0; j < node->n_needs; j++)
            is_after |= follows[node->needs[j]];
        follows[plan->order[i]] |= is_after;
        if (is_after && is_undecided(run, node))
            g_ptr_array_add(reviewers, node);
    }
    return reviewers;
}

GPtrArray *ledger_held(const struct run *run, const GPtrArray *changes) {
    const struct plan *plan = run->plan;
    g_autofree bool *under_review = g_new0(bool, (size_t)plan->n_nodes);
    for (int i = plan->n_nodes; i-- > 0;) {
        const struct node *node = &plan->nodes[plan->order[i]];
        bool undecided = is_undecided(run, node);
        for (int j = 0; j < node->n_needs; j++)
            under_review[node->needs[j]] |= undecided || under_review[plan->order[i]];
    }
    GPtrArray *held = g_ptr_array_new();
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        bool is_held = under_review[plan_find(plan, change->node) - plan->nodes];
        for (guint j = 0; j < held->len && !is_held; j++)
            is_held = change_builds_on(change, held->pdata[j]);
        if (is_held)
            g_ptr_array_add(held, (void *)change);
    }
    return held;
}

static bool has_seen(const struct node_state *node, const struct change *own, const struct change *other) {
    return own == other || change_builds_on(own, other) ||
           (other->status == CHANGE_LANDED && other->landed_seq < node->finished_seq);
}

/* Marks the nodes to which `other` is news. What follows a node in the graph is meant to change its world. */
static void mark_unaware(const struct run *run, const struct change *other, const GPtrArray *changes,
                         bool final, bool *due) {
    const struct plan *plan = run->plan;
    const struct node *author = plan_find(plan, other->node);
    g_autofree bool *ancestors = plan_ancestors(plan, author);
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[i];
        if (due[i] || ancestors[i] || node == author || !node->isolated ||
            !checks_look_at_files(node->verify))
            continue;
        const struct node_state *state = run_node_state(run, node);
        const struct change *own = state_accepted_change(state);
        if (!own || has_seen(state, own, other))
            continue;
        if (state->attempt->passed_at_baseline)
            due[i] = final;
        else if (own->status == CHANGE_LANDED)
            due[i] = other->status != CHANGE_LANDED;
        else
            due[i] = g_ptr_array_find((GPtrArray *)changes, own, NULL);
    }
}

static bool touches_sources(const struct change *change) {
    for (size_t i = 0; i < change->edits.count; i++)
        if (!(change->edits.items[i].traits & EDIT_IGNORED))
            return true;
    return false;
}

GPtrArray *ledger_unchecked(const struct run *run, const GPtrArray *changes, bool final) {
    g_autofree bool *due = g_new0(bool, (size_t)run->plan->n_nodes);
    for (guint i = 0; i < run->state->changes->len; i++) {
        const struct change *other = run->state->changes->pdata[i];
        if ((other->status == CHANGE_LANDED || g_ptr_array_find((GPtrArray *)changes, other, NULL)) &&
            touches_sources(other))
            mark_unaware(run, other, changes, final, due);
    }
    GPtrArray *nodes = g_ptr_array_new();
    for (int i = 0; i < run->plan->n_nodes; i++)
        if (due[i])
            g_ptr_array_add(nodes, &run->plan->nodes[i]);
    return nodes;
}
