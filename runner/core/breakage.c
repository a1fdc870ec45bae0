#include "runner/core/breakage.h"

#include "runner/core/revoke.h"
#include "verify/conflict.h"

#define FAILED_TOGETHER "its checks failed on the run's combined changes"
#define BROKE_A_CHECK "it broke a check of another node"

struct settling {
    struct change_graph *graph;
    struct output *output;
    const struct node *broken;
    const struct check_result *check; /* or NULL */
    const char *why;
};

/* The check that failed fails the change's attempt, as one of its own would have. */
static void pass_on_evidence(const struct settling *settling, const struct change *change,
                             enum error_code code, const struct change *against) {
    const struct check_result *check = settling->check;
    bool is_own = g_str_equal(change->node, settling->broken->id);
    if (check)
        output_record(
            settling->output,
            &(struct event){.type = EVENT_CHECK_FINISHED,
                            .node = change->node,
                            .attempt = state_node(settling->graph->state, change->node)->attempt->index,
                            .check_finished = {.name = check->name,
                                               .kind = check->kind,
                                               .status = STATUS_FAILED,
                                               .clause = check->clause,
                                               .message = check->message,
                                               .output = check->output,
                                               .digest = check->digest,
                                               .tests = (json_t *)check->tests,
                                               .files = (json_t *)check->files,
                                               .owner = is_own ? NULL : settling->broken->id,
                                               .against = against ? against->seq : 0,
                                               .code = code}});
}

/* `against` has landed, if there is one. */
static const struct node *blame_node(const struct settling *settling, const struct change *against) {
    const struct node *node = settling->broken;
    const struct node_state *state = state_node(settling->graph->state, node->id);
    if (node->prompt && state_change_waits(settling->graph->state, state->attempt->change))
        pass_on_evidence(settling, state->attempt->change, ERROR_CONFLICT, against);
    output_forget(settling->output, node, state->attempt, FAILED_TOGETHER);
    g_autofree char *circumstance =
        against ? g_strdup_printf("alone, but together with the change of '%s'", against->node)
        : change_graph_checked_at(state) <= settling->graph->seq_at_start
            ? g_strdup("before the run was resumed, but on the project as it is now")
            : g_strdup("earlier, but on the project as it is now");
    return revoke_pass(settling->graph, settling->output, (struct revocation){.node = node->id},
                       "it passed %s %s" HINT "resume to redo the node", circumstance, settling->why);
}

static const struct node *blame_culprit(const struct settling *settling, const struct change *culprit,
                                        const struct change *partner) {
    struct change_graph *graph = settling->graph;
    if (partner && revoke_prefers_earlier(graph, culprit, partner))
        return blame_culprit(settling, partner, culprit);
    bool has_landed = culprit->status == CHANGE_LANDED,
         is_need = change_graph_follows(graph->plan, culprit, settling->broken);
    struct revocation revocation = {.node = culprit->node, .is_own_fault = is_need};
    pass_on_evidence(settling, culprit, is_need ? ERROR_VERIFY_FAILED : ERROR_CONFLICT,
                     is_need ? NULL : partner);
    output_forget(settling->output, plan_find(graph->plan, culprit->node),
                  state_node(graph->state, culprit->node)->attempt, BROKE_A_CHECK);
    if (partner && !is_need && !g_str_equal(partner->node, settling->broken->id))
        return revoke_pass(graph, settling->output, revocation,
                           "it passes alone, but together with the change of '%s' %s" CONFLICT_HINT,
                           partner->node, settling->why);
    return revoke_pass(graph, settling->output, revocation,
                       "it %s '%s', which passes without it: %s" HINT
                       "%s. Only if it is meant to break that check, give the check `lasting: false`",
                       has_landed ? "has broken" : "would break", settling->broken->id, settling->why,
                       has_landed ? "its change is in your files, and its patch can be reversed"
                                  : "with `repair`, an agent is sent back with this evidence");
}

static char *describe_failure(struct breakage breakage) {
    const struct check_result *check = breakage.blame.check;
    return check && check->number ? g_strdup_printf("the check `%s` failed: %s", check->name, check->message)
                                  : g_strdup(breakage.why);
}

char *breakage_describe(struct breakage breakage) {
    struct blame blame = breakage.blame;
    g_autofree char *why = describe_failure(breakage);
    const char *first = blame.partner ? blame.partner->node : breakage.node->id;
    return blame.culprit ? g_strdup_printf("it needs '%s' and '%s', but on their branches together %s", first,
                                           blame.culprit->node, why)
                         : g_strdup_printf("it needs '%s', but on all its branches together %s", first, why);
}

/* The change was made on branches that do not work together, and has not mended that. */
static const struct node *blame_bases(const struct settling *settling, struct breakage breakage,
                                      const struct change *delivered) {
    g_autofree char *why = breakage_describe(breakage);
    pass_on_evidence(settling, delivered, ERROR_CONFLICT, breakage.blame.culprit);
    return revoke_pass(settling->graph, settling->output, (struct revocation){.node = delivered->node},
                       "%s" CONFLICT_HINT, why);
}

bool breakage_settle(struct change_graph *graph, struct output *output, struct breakage breakage,
                     const struct node **sent_back) {
    struct blame blame = breakage.blame;
    g_autofree char *why = describe_failure(breakage);
    struct settling settling = {graph, output, breakage.node, blame.check, why};
    /* The branches that it starts from are made, and stand whatever is done on top of them. */
    if (blame.kind && graph->plan->land == LAND_BRANCHES) {
        const struct change *delivered = breakage.changes->pdata[breakage.changes->len - 1];
        if (blame.culprit && blame.culprit != delivered && state_change_waits(graph->state, delivered) &&
            !g_str_equal(delivered->node, breakage.node->id)) {
            *sent_back = blame_bases(&settling, breakage, delivered);
            return true;
        }
        blame = g_str_equal(delivered->node, breakage.node->id)
                    ? (struct blame){.kind = BLAME_NODE}
                    : (struct blame){.kind = BLAME_CULPRIT, .culprit = delivered};
    }
    /* The author of a landed change may have failed for it already, or have been redone since. */
    const struct node_state *author =
        blame.kind == BLAME_CULPRIT ? state_node(graph->state, blame.culprit->node) : NULL;
    if (blame.kind == BLAME_NOBODY || (author && author->status == STATUS_FAILED && !author->allow_failure))
        return false;
    /* Or the run would pass with the check broken. */
    bool would_be_excused = author && author->allow_failure && blame.culprit->status == CHANGE_LANDED;
    *sent_back = author && state_accepted_change(author) == blame.culprit && !would_be_excused
                     ? blame_culprit(&settling, blame.culprit, blame.partner)
                     : blame_node(&settling, blame.culprit);
    return true;
}
