#include "runner/core/revoke.h"

#include "runner/core/replay.h"
#include "verify/conflict.h"
#include "verify/fixed_tests.h"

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

static bool is_altered_by_any(const GPtrArray *changes, const char *path) {
    for (guint i = 0; i < changes->len; i++) {
        const struct edit *edit = edits_find(((const struct change *)changes->pdata[i])->edits, path);
        if (edit && edit->traits & EDIT_ALTERS_TESTS)
            return true;
    }
    return false;
}

/* One of `paths` that the change edits. Where another change took an assertion away, the rest are cleared. */
static const char *find_edited(const struct change *change, const GPtrArray *changes, const json_t *paths) {
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const struct edit *edit = edits_find(change->edits, json_string_value(json_array_get(paths, i)));
        if (edit && (edit->traits & EDIT_ALTERS_TESTS || !is_altered_by_any(changes, edit->path)))
            return edit->path;
    }
    return NULL;
}

static void revoke_accused(struct change_graph *graph, struct output *output, const GPtrArray *changes,
                           const struct node_state *judge, const struct check_result *check) {
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        const struct node *author = plan_find(graph->plan, change->node);
        const char *path = find_edited(change, changes, check->files);
        if (!path || !state_change_waits(graph->state, change) || !author->prompt ||
            author->tests == TESTS_EDITABLE || tests_exempt_file(author, path) ||
            !change_graph_has_seen(judge, change))
            continue;
        output_forget(output, author, state_node(graph->state, author->id)->attempt, "it weakened a test");
        revoke_pass(graph, output, (struct revocation){.node = author->id, .is_own_fault = true},
                    "the check `%s` of '%s' passes only because this node edited %s" HINT
                    "give this node that check too, so that it can be repaired",
                    check->name, judge->id, path);
    }
}

void revoke_discredited(struct change_graph *graph, struct output *output, const GPtrArray *changes) {
    for (int i = 0; changes->len && i < graph->plan->n_nodes; i++) {
        const struct node_state *judge = state_node(graph->state, graph->plan->nodes[i].id);
        for (const struct check_result *check =
                 judge->status == STATUS_FAILED && judge->attempt ? judge->attempt->checks : NULL;
             check; check = check->next)
            if (check->inherited)
                revoke_accused(graph, output, changes, judge, check);
    }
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

/* A change that it was made on, that edited the path, and that is not to land; or NULL. */
static const struct change *find_dropped_base(const struct run_state *state, struct conflict conflict) {
    g_autoptr(GPtrArray) bases = state_changes(state, conflict.change->builds_on);
    for (guint i = 0; !conflict.with && i < bases->len; i++) {
        const struct change *base = bases->pdata[i];
        if (base->status != CHANGE_LANDED && !state_change_waits(state, base) &&
            edits_find(base->edits, conflict.path))
            return base;
    }
    return NULL;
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
    const struct change *dropped = find_dropped_base(graph->state, conflict);
    g_autofree char *message =
        dropped
            ? g_strdup_printf(
                  "it was made on a change of '%s' that was not accepted, and does not merge without that",
                  dropped->node)
            : conflict_describe(conflict);
    struct event event = conflict_event(conflict, message);
    event.node = conflict.change->node;
    event.attempt = state_node(graph->state, event.node)->attempt->index;
    output_record(output, &event);
    return revoke_pass(graph, output, (struct revocation){.node = event.node}, "%s" CONFLICT_HINT, message);
}
