#include "runner/core/revoke.h"

#include "runner/core/replay.h"
#include "verify/conflict.h"

const struct node *revoke_pass(struct change_graph *graph, struct output *output,
                               struct revocation revocation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *message = g_utf8_make_valid(raw, -1);
    va_end(arguments);
    const struct node *node = plan_find(graph->plan, revocation.node);
    const struct node_state *state = state_node(graph->state, revocation.node);
    bool is_sent_back = node->prompt && state->attempt->problem.code &&
                        state_change_waits(graph->state, state->attempt->change) &&
                        !replay_next_step(graph->recorded, node, state).is_over;
    enum node_reason reason = revocation.is_undelivered ? FAILED_UNDELIVERED : REASON_NONE;
    graph->had_conflict = true;
    output_record(
        output,
        &(struct event){.type = EVENT_NODE_FINISHED,
                        .node = revocation.node,
                        .node_finished = {.status = STATUS_FAILED,
                                          .problem = {.code = revocation.is_own_fault ? ERROR_VERIFY_FAILED
                                                                                      : ERROR_CONFLICT,
                                                      .message = message},
                                          .reason = is_sent_back ? FAILED_SENT_BACK : reason,
                                          .inherits_from = revocation.source}});
    return is_sent_back ? node : NULL;
}

static bool has_attempt_left(const struct change_graph *graph, const struct change *change) {
    return conflict_earns_attempt(plan_find(graph->plan, change->node),
                                  state_node(graph->state, change->node)->attempt);
}

bool revoke_prefers_earlier(const struct change_graph *graph, const struct change *later,
                            const struct change *earlier) {
    return state_change_waits(graph->state, earlier) && plan_find(graph->plan, later->node)->prompt &&
           !change_builds_on(later, earlier) && !has_attempt_left(graph, later) &&
           has_attempt_left(graph, earlier);
}

const struct node *revoke_for_conflict(struct change_graph *graph, struct output *output,
                                       struct conflict conflict) {
    conflict.with =
        conflict.with
            ?: conflict_find_landed(graph->state->landed, conflict.change,
                                    state_node(graph->state, conflict.change->node)->attempt->start_seq,
                                    conflict.path);
    if (revoke_prefers_earlier(graph, conflict.change, conflict.with))
        conflict = (struct conflict){conflict.with, conflict.path, conflict.change};
    g_autofree char *message = conflict_describe(conflict);
    struct event event = conflict_event(conflict, message);
    event.node = conflict.change->node;
    event.attempt = state_node(graph->state, event.node)->attempt->index;
    output_record(output, &event);
    return revoke_pass(graph, output, (struct revocation){.node = event.node}, "%s" CONFLICT_HINT, message);
}
