#include "runner/core/unchecked.h"

static bool has_lasting_checks(const struct node *node, const struct attempt_state *attempt) {
    for (int i = 0; i < node->verify.count; i++)
        if (check_is_lasting(&node->verify.items[i]))
            return true;
    return !node->prompt && state_check(attempt, node->verify.count + 1); /* its own command ran tests */
}

static bool touches_sources(const struct change *change) {
    for (size_t i = 0; i < change->edits.count; i++)
        if (!(change->edits.items[i].traits & EDIT_IGNORED))
            return true;
    return false;
}

bool unchecked_binds(const struct change_graph *graph, const struct node *node, const struct change *change) {
    const struct node *author = plan_find(graph->plan, change->node);
    if (!author || author->prompt)
        return true;
    return state_node(graph->state, node->id)->attempt->change &&
           !change_graph_follows(graph->plan, change, node);
}

/* What has become of the changes that a node's own was made on. */
struct footing {
    bool lacks_a_need; /* whose change is neither in the tree nor among those that land */
    bool is_unsettled; /* one has yet to land */
    bool has_lost_one;
};

static struct footing footing_of(const struct change_graph *graph, const struct change *own,
                                 const GPtrArray *changes) {
    struct footing footing = {0};
    for (size_t i = 0; own && i < json_array_size(own->builds_on); i++) {
        const struct change *base =
            state_change(graph->state, json_integer_value(json_array_get(own->builds_on, i)));
        const struct node *author = base ? plan_find(graph->plan, base->node) : NULL;
        if (!author || !base->edits.count || base->status == CHANGE_LANDED)
            continue;
        footing.is_unsettled = true;
        if (changes && g_ptr_array_find((GPtrArray *)changes, base, NULL))
            continue;
        footing.lacks_a_need = footing.lacks_a_need || change_graph_follows(graph->plan, own, author);
        footing.has_lost_one |= !state_change_waits(graph->state, base);
    }
    return footing;
}

bool unchecked_is_provisional(const struct change_graph *graph, const struct node *node) {
    const struct change *own = state_node(graph->state, node->id)->attempt->change;
    return own && own->status != CHANGE_LANDED &&
           (own->edits.count || footing_of(graph, own, NULL).has_lost_one);
}

/* The seq at which a plain command last wrote its outputs into the tree, or 0. */
static gint64 last_written(const struct change_graph *graph) {
    gint64 last = 0;
    for (const struct node *node = graph->plan->nodes; node < graph->plan->nodes + graph->plan->n_nodes;
         node++) {
        const struct attempt_state *attempt =
            node->outputs.count ? state_node(graph->state, node->id)->attempt : NULL;
        last = attempt && !attempt->change ? MAX(last, attempt->work_seq) : last;
    }
    return last;
}

/* What is the same for every node. */
struct landing {
    const struct change_graph *graph;
    const GPtrArray *changes, *landed;
    gint64 written;
};

static bool has_missed_any(const struct landing *landing, const struct node *node, const GPtrArray *changes) {
    const struct node_state *state = state_node(landing->graph->state, node->id);
    for (guint i = changes->len; i-- > 0;)
        if (!change_graph_has_seen(state, changes->pdata[i]) && touches_sources(changes->pdata[i]) &&
            unchecked_binds(landing->graph, node, changes->pdata[i]))
            return true;
    return false;
}

static bool is_due(const struct landing *landing, const struct node *node) {
    const struct change_graph *graph = landing->graph;
    const struct node_state *state = state_node(graph->state, node->id);
    if (node->owner || state->status != STATUS_PASSED || !state->attempt ||
        !has_lasting_checks(node, state->attempt))
        return false;
    const struct change *own = state->attempt->change;
    bool has_edits = own && own->edits.count, waits = has_edits && own->status != CHANGE_LANDED;
    if (waits && !g_ptr_array_find((GPtrArray *)landing->changes, own, NULL))
        return false;
    struct footing footing =
        has_edits && !waits ? (struct footing){0} : footing_of(graph, own, landing->changes);
    if (footing.lacks_a_need && !waits)
        return false;
    /* The tree has been written since its change was checked, or may have been while the run was stopped. */
    bool has_waited_too_long = waits && (state->finished_seq <= graph->seq_at_start ||
                                         landing->written > change_graph_checked_at(state));
    /* Once a node has been checked at one landing, it is at each that follows. */
    bool knows_tree = !waits && !footing.is_unsettled && (has_edits || state->attempt->was_rechecked) &&
                      !state->attempt->was_broken;
    return has_waited_too_long || footing.has_lost_one || has_missed_any(landing, node, landing->changes) ||
           (!knows_tree && has_missed_any(landing, node, landing->landed));
}

static int by_end(const void *left, const void *right, void *state) {
    gint64 a = state_node(state, (*(const struct node *const *)left)->id)->finished_seq,
           b = state_node(state, (*(const struct node *const *)right)->id)->finished_seq;
    return (a > b) - (a < b);
}

GPtrArray *unchecked_nodes(const struct change_graph *graph, const GPtrArray *changes) {
    g_autoptr(GPtrArray) landed = change_graph_landed(graph->state);
    struct landing landing = {graph, changes, landed, changes->len ? last_written(graph) : 0};
    GPtrArray *nodes = g_ptr_array_new();
    for (struct node *node = graph->plan->nodes; node < graph->plan->nodes + graph->plan->n_nodes; node++)
        if (is_due(&landing, node))
            g_ptr_array_add(nodes, node);
    g_ptr_array_sort_with_data(nodes, by_end, (void *)graph->state);
    return nodes;
}
