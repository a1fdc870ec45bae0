#include "runner/core/inquest.h"

#include "runner/core/bisect.h"
#include "runner/core/unchecked.h"

struct inquest {
    const struct change_graph *graph;
    const struct node *node;
    const struct attempt_state *attempt;
    GPtrArray *seen, *unseen; /* the changes of the tree, by whether the node's pass had them */
    struct bisect *bisect;    /* of blame.check, or NULL */
    GPtrArray *given;         /* once it seeks the culprit's partner: what is in every try */
    struct blame blame;
};

static void sort_changes(struct inquest *inquest, const GPtrArray *changes) {
    const struct node_state *state = state_node(inquest->graph->state, inquest->node->id);
    for (guint i = 0; i < changes->len; i++)
        if (((const struct change *)changes->pdata[i])->edits.count)
            g_ptr_array_add(change_graph_has_seen(state, changes->pdata[i]) ? inquest->seen : inquest->unseen,
                            changes->pdata[i]);
}

/* With no answer, the pass does not stand, since nothing shows that it holds. */
static void blame_in_doubt(struct inquest *inquest) {
    const struct change *newest =
        inquest->unseen->len ? inquest->unseen->pdata[inquest->unseen->len - 1] : NULL;
    bool spares_node =
        newest && newest->status != CHANGE_LANDED && !unchecked_is_provisional(inquest->graph, inquest->node);
    inquest->blame.kind = spares_node ? BLAME_CULPRIT : BLAME_NODE;
    inquest->blame.culprit = newest;
}

struct inquest *inquest_new(const struct change_graph *graph, const struct node *node,
                            const GPtrArray *changes, gint64 seq) {
    struct inquest *inquest = g_new(struct inquest, 1);
    const struct attempt_state *attempt = state_node(graph->state, node->id)->attempt;
    *inquest = (struct inquest){
        graph, node, attempt, g_ptr_array_new(), g_ptr_array_new(), .blame.check = attempt->rechecks};
    while (inquest->blame.check && inquest->blame.check->seq <= seq)
        inquest->blame.check = inquest->blame.check->next;
    sort_changes(inquest, graph->state->landed);
    sort_changes(inquest, changes);
    if (!inquest->blame.check || !inquest->unseen->len)
        blame_in_doubt(inquest);
    return inquest;
}

void inquest_free(struct inquest *inquest) {
    g_clear_pointer(&inquest->bisect, bisect_free);
    g_clear_pointer(&inquest->given, g_ptr_array_unref);
    g_ptr_array_unref(inquest->seen);
    g_ptr_array_unref(inquest->unseen);
    g_free(inquest);
}

/* Without a note, the check is flaky. */
static void let_pass(const struct inquest *inquest, struct output *output, const char *note) {
    const struct check_result *check = inquest->blame.check;
    output_record(output, &(struct event){.type = EVENT_CHECK_FINISHED,
                                          .node = inquest->node->id,
                                          .attempt = inquest->attempt->index,
                                          .check_finished = {.number = check->number,
                                                             .name = check->name,
                                                             .kind = check->kind,
                                                             .occasion = OCCASION_RECHECK,
                                                             .status = STATUS_PASSED,
                                                             .flaky = !note,
                                                             .note = note}});
}

/* A plain command may undo what a check looks for, and its own checks need not hold anywhere but in the tree.
 */
static bool may_be_intended(const struct inquest *inquest) {
    const struct run_state *state = inquest->graph->state;
    for (guint i = 0; inquest->attempt->change && i < state->nodes->len; i++) {
        const struct attempt_state *other = ((const struct node_state *)state->nodes->pdata[i])->attempt;
        if (other && !other->change && other->work_seq > inquest->attempt->start_seq)
            return true;
    }
    return !inquest->attempt->change;
}

static void weigh(struct inquest *inquest, struct output *output) {
    struct bisect_finding found = bisect_finding(inquest->bisect);
    bool is_provisional = unchecked_is_provisional(inquest->graph, inquest->node);
    inquest->blame.culprit = found.culprit;
    if (!found.is_complete)
        blame_in_doubt(inquest);
    else if (!found.culprit && !found.always_fails)
        let_pass(inquest, output, NULL);
    else if (found.culprit && unchecked_binds(inquest->graph, inquest->node, found.culprit))
        /* What has landed cannot be withheld. */
        inquest->blame.kind =
            is_provisional && found.culprit->status == CHANGE_LANDED ? BLAME_NODE : BLAME_CULPRIT;
    else if (!found.culprit && (is_provisional || !may_be_intended(inquest)))
        inquest->blame.kind = BLAME_NODE;
    else
        let_pass(inquest, output, "it no longer passes, though no agent's change is the cause");
}

/* Where many nodes have the same check, the one whose check failed may be only a bystander. */
static void seek_partner(struct inquest *inquest) {
    const struct change_graph *graph = inquest->graph;
    const struct change *culprit = inquest->blame.culprit;
    if (inquest->blame.kind != BLAME_CULPRIT || !state_change_waits(graph->state, culprit) ||
        !plan_find(graph->plan, culprit->node)->prompt ||
        change_graph_follows(graph->plan, culprit, inquest->node))
        return;
    inquest->blame.partner =
        inquest->attempt->change && inquest->attempt->change->edits.count ? inquest->attempt->change : NULL;
    g_autoptr(GPtrArray) before = g_ptr_array_new();
    inquest->given = change_graph_bases(graph->state, culprit);
    g_ptr_array_extend(inquest->given, inquest->seen, NULL, NULL);
    g_ptr_array_add(inquest->given, (void *)culprit);
    for (guint i = 0; inquest->unseen->pdata[i] != culprit; i++)
        if (!change_graph_has_seen(state_node(graph->state, culprit->node), inquest->unseen->pdata[i]))
            g_ptr_array_add(before, inquest->unseen->pdata[i]);
    if (before->len)
        inquest->bisect = bisect_new(inquest->node, inquest->attempt, (int)inquest->blame.check->number - 1,
                                     (struct bisect_changes){.given = inquest->given, .searched = before});
}

bool inquest_probe(struct inquest *inquest, struct output *output, int number) {
    while (inquest->blame.kind == BLAME_NOBODY && inquest->blame.check) {
        if (!inquest->bisect)
            inquest->bisect =
                bisect_new(inquest->node, inquest->attempt, (int)inquest->blame.check->number - 1,
                           (struct bisect_changes){.given = inquest->seen, .searched = inquest->unseen});
        if (bisect_probe(inquest->bisect, output, number))
            return true;
        bool has_culprit = bisect_finding(inquest->bisect).is_complete;
        weigh(inquest, output);
        g_clear_pointer(&inquest->bisect, bisect_free);
        if (inquest->blame.kind == BLAME_NOBODY)
            inquest->blame.check = inquest->blame.check->next;
        else if (has_culprit)
            seek_partner(inquest);
    }
    if (inquest->bisect && bisect_probe(inquest->bisect, output, number))
        return true;
    if (inquest->bisect)
        inquest->blame.partner = bisect_finding(inquest->bisect).culprit ?: inquest->blame.partner;
    return false;
}

void inquest_note(struct inquest *inquest, const struct job_result *result) {
    bisect_note(inquest->bisect, result);
}

struct blame inquest_blame(const struct inquest *inquest) {
    return inquest->blame;
}
