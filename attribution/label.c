#include "attribution/label.h"

#include "attribution/attribution.h"

const char *label_cause(struct problem problem) {
    if (problem.cause)
        return provider_fault_names[problem.cause];
    bool refused = problem.code == ERROR_VERIFY_FAILED || problem.code == ERROR_ROLE_CONTRACT_VIOLATION;
    return problem.code && !refused ? error_names[problem.code] : NULL;
}

static gint64 failing_event(const struct node_state *node) {
    const struct attempt_state *attempt = node->attempt;
    if (!attempt)
        return node->finished_seq;
    if (attempt->violations)
        return attempt->violations->seq;
    for (const struct check_result *check = attempt->checks; check; check = check->next)
        if (check->clause)
            return check->seq;
    return attempt->work_seq && !attempt->worked ? attempt->work_seq : node->finished_seq;
}

struct label label_of(const struct node_state *node) {
    g_autoptr(Attribution) attribution = attribute_node(node);
    const char *cause = label_cause(node->problem);
    const struct signal *signal = attribution->primary;
    if (!signal && !cause && attribution->judge)
        signal = attribution->judge->primary;
    if (signal)
        return (struct label){mast_modes[signal->mode].code, signal->by_model ? "model" : "rule",
                              signal->attempt, g_array_index(signal->evidence, struct citation, 0).at};
    return (struct label){cause ?: LABEL_UNCLASSIFIED, cause ? "rule" : NULL,
                          node->attempt ? node->attempt->index : 0, failing_event(node)};
}
