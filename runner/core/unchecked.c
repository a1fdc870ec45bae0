#include "runner/core/unchecked.h"

static bool has_lasting_checks(const struct node *node, const struct attempt_state *attempt) {
    for (int i = 0; i < node->verify.count; i++)
        if (check_is_lasting(&node->verify.items[i]))
            return true;
    return !node->prompt && state_check(attempt, node->verify.count + 1); /* its own command ran tests */
}

bool unchecked_binds(const struct change_graph *graph, const struct node *node, const struct change *change) {
    const struct node *author = plan_find(graph->plan, change->node);
    if (!author || author->prompt)
        return true;
    return state_node(graph->state, node->id)->attempt->change &&
           !change_graph_follows(graph->plan, change, node);
}

static bool is_among(const GPtrArray *changes, const struct change *change) {
    return changes->len &&
           bsearch(&change, changes->pdata, changes->len, sizeof *changes->pdata, changes_compare);
}

/* What has become of the changes that a node's own was made on. */
struct footing {
    bool lacks_a_need; /* whose change is neither in the tree nor among those that land, and that the run
                          cannot pass without */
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
        if (changes && is_among(changes, base))
            continue;
        bool is_excused =
            author->allow_failure && state_node(graph->state, author->id)->status == STATUS_FAILED;
        footing.lacks_a_need =
            footing.lacks_a_need || (!is_excused && change_graph_follows(graph->plan, own, author));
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
    gint64 written, edited;
};

static bool has_missed_any(const struct landing *landing, const struct node *node, const GPtrArray *changes) {
    const struct node_state *state = state_node(landing->graph->state, node->id);
    for (guint i = changes->len; i-- > 0;)
        if (!change_graph_has_seen(state, changes->pdata[i]) && change_touches_sources(changes->pdata[i]) &&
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
    if (waits && !is_among(landing->changes, own))
        return false;
    struct footing footing =
        has_edits && !waits ? (struct footing){0} : footing_of(graph, own, landing->changes);
    if (footing.lacks_a_need && !waits)
        return false;
    /* The tree has been written since its change was checked, or may have been while the run was stopped. */
    bool has_waited_too_long =
        waits && !own->commit &&
        (change_graph_checked_at(state) <= MAX(graph->seq_at_start, landing->written) ||
         landing->edited >= change_graph_checks_began(graph->state, state));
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

/* Branches answer to their own nodes and to those that these need. NULL if all nodes have a say. */
static bool *find_judges(const struct plan *plan, const GPtrArray *changes) {
    if (plan->land != LAND_BRANCHES)
        return NULL;
    g_autofree bool *authors = g_new0(bool, (size_t)plan->n_nodes);
    for (guint i = 0; i < changes->len; i++)
        authors[plan_index(plan, plan_find(plan, ((const struct change *)changes->pdata[i])->node))] = true;
    bool *judges = plan_ancestors_of(plan, authors);
    for (int i = 0; i < plan->n_nodes; i++)
        judges[i] |= authors[i];
    return judges;
}

GPtrArray *unchecked_nodes(const struct change_graph *graph, const GPtrArray *changes, gint64 edited) {
    const struct plan *plan = graph->plan;
    GPtrArray *nodes = g_ptr_array_new();
    if (!plan->recheck)
        return nodes;
    g_autofree bool *judges = find_judges(plan, changes);
    struct landing landing = {graph, changes, graph->state->landed,
                              changes->len && !judges ? last_written(graph) : 0, edited};
    for (int i = 0; i < plan->n_nodes; i++)
        if ((!judges || judges[i]) && is_due(&landing, &plan->nodes[i]))
            g_ptr_array_add(nodes, &plan->nodes[i]);
    g_ptr_array_sort_with_data(nodes, by_end, (void *)graph->state);
    return nodes;
}
