#include "runner/core/overtaking.h"

#include "verify/conflict.h"

struct overtaking {
    const struct node *node;
    const struct attempt_state *attempt;
    const struct check_result *check;
    GPtrArray *given;
    struct bisect *search;
};

struct overtaking *overtaking_new(const struct change_graph *graph, const struct node *node) {
    const struct attempt_state *attempt = state_node(graph->state, node->id)->attempt;
    const struct check_result *check = attempt->checks;
    while (check && !check->clause)
        check = check->next;
    if (attempt->problem.code != ERROR_VERIFY_FAILED || !node->prompt || node->owner || !attempt->change ||
        !attempt->change->edits.count || !check || check->number < 1 || check->number > node->verify.count ||
        !check_looks_at_files(&node->verify.items[check->number - 1]))
        return NULL;
    g_autoptr(GPtrArray) overtakers = g_ptr_array_new();
    for (guint i = 0; i < graph->state->landed->len; i++) {
        struct change *other = graph->state->landed->pdata[i];
        if (other->landed_seq > attempt->start_seq && other->landed_seq < check->seq &&
            change_touches_sources(other) && !change_builds_on(attempt->change, other))
            g_ptr_array_add(overtakers, other);
    }
    if (!overtakers->len)
        return NULL;
    struct overtaking overtaking = {node, attempt, check, change_graph_bases(graph->state, attempt->change),
                                    NULL};
    g_ptr_array_add(overtaking.given, attempt->change);
    overtaking.search =
        bisect_new(node, attempt, (int)check->number - 1,
                   (struct bisect_changes){.given = overtaking.given, .searched = overtakers});
    return g_memdup2(&overtaking, sizeof overtaking);
}

void overtaking_free(struct overtaking *overtaking) {
    bisect_free(overtaking->search);
    g_ptr_array_unref(overtaking->given);
    g_free(overtaking);
}

struct bisect *overtaking_search(const struct overtaking *overtaking) {
    return overtaking->search;
}

bool overtaking_conclude(const struct overtaking *overtaking, struct output *output) {
    const struct change *culprit = bisect_finding(overtaking->search).culprit;
    g_autofree char *message =
        culprit
            ? g_strdup_printf(
                  "its change passes the check `%s` alone, but not with that of '%s', which landed meanwhile",
                  overtaking->check->name, culprit->node)
            : NULL;
    if (culprit) {
        struct event event = conflict_event((struct conflict){.with = culprit}, message);
        event.node = overtaking->node->id;
        event.attempt = overtaking->attempt->index;
        output_record(output, &event);
    }
    return culprit;
}
