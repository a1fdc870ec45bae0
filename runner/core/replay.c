#include "runner/core/replay.h"
#include "verify/conflict.h"

/* A cached result has no number, and stands for a first attempt. */
static gint64 place_of(const struct attempt_state *attempt) {
    return attempt && attempt->index ? MAX(attempt->number, 1) : 0;
}

static const struct attempt_state *find_attempt(const struct run_state *recorded,
                                                const struct node_state *node, gint64 place) {
    const struct node_state *then = state_node(recorded, node->id);
    /* A command's result is of that command, and a verdict is on those criteria. */
    const char *key = node->owner && !node->trial ? "prompt" : "run";
    if (!then || !json_same(json_object_get(then->definition, key) ?: json_null(),
                            json_object_get(node->definition, key) ?: json_null()))
        return NULL;
    const struct attempt_state *attempt = then->attempt;
    while (attempt &&
           (place_of(attempt) != place || attempt->problem.cause || attempt->problem.code == ERROR_ABORTED))
        attempt = attempt->previous;
    return attempt;
}

const struct attempt_state *replay_next(const struct run_state *recorded, const struct node_state *node) {
    return find_attempt(recorded, node, place_of(node->attempt) + 1);
}

const struct attempt_state *replay_last(const struct run_state *recorded, const struct node_state *node) {
    return find_attempt(recorded, node, place_of(node->attempt));
}

void replay_repeat_conflict(const struct run_state *recorded, const struct run_state *state,
                            const struct node *node, struct output *output) {
    const struct node_state *now = state_node(state, node->id);
    const struct attempt_state *then = replay_last(recorded, now);
    const struct check_result *check = then && !now->attempt->problem.code ? conflict_of(then) : NULL;
    if (!check || !replay_next(recorded, now))
        return;
    struct event event = conflict_event((struct conflict){0}, then->problem.message);
    event.node = node->id;
    event.attempt = now->attempt->index;
    output_record(output, &event);
}

struct node_end replay_end(const struct run_state *recorded, const struct node *node) {
    const struct node_state *then = state_node(recorded, node->id);
    if (then && then->attempt && then->attempt->passed_at_baseline)
        return node_end_failed(ERROR_VERIFY_FAILED, g_strdup("its checks no longer pass without any work"));
    if (then && then->problem.code &&
        (!then->attempt || then->attempt->index || then->status == STATUS_CANCELLED))
        return node_end_of(then->problem, then->stop_reason);
    return (struct node_end){.status = STATUS_SKIPPED,
                             .problem.message = "the archive holds no such work",
                             .reason = SKIP_UNRECORDED};
}

struct next_step replay_next_step(const struct run_state *recorded, const struct node *node,
                                  const struct node_state *state) {
    struct next_step next = next_step_of(node, state);
    if (!recorded)
        return next;
    if (!next.is_over && !next.awaits_review && state->attempt && state->attempt->index &&
        state->attempt->round == state->round && !replay_next(recorded, state))
        return (struct next_step){.is_over = true,
                                  .stop_reason = node->prompt ? STOP_MAX_ATTEMPTS : STOP_NOT_YET};
    next.backoff = 0;
    return next;
}

static char *describe_verdict(const struct node_state *node) {
    if (!node)
        return g_strdup("not in the plan");
    GString *text = g_string_new(status_names[node->status]);
    if (node->problem.code)
        g_string_append_printf(text, " with %s", error_names[node->problem.code]);
    int failed = 0;
    for (const struct check_result *check = node->attempt ? node->attempt->checks : NULL; check;
         check = check->next)
        if (check->clause)
            g_string_append_printf(text, "%s check %ld", failed++ ? " and" : " at", check->number);
    if (place_of(node->attempt) > 1)
        g_string_append_printf(text, " on attempt %ld", place_of(node->attempt));
    else if (node->attempt && node->attempt->passed_at_baseline)
        g_string_append(text, " at its baseline");
    return g_string_free(text, false);
}

void replay_compare(const struct run_state *recorded, const struct run_state *state, struct event_sink sink) {
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *now = state->nodes->pdata[i], *then = state_node(recorded, now->id);
        g_autofree char *was = describe_verdict(then), *is = describe_verdict(now),
                        *text = g_strdup_printf("it was %s, and is now %s", was, is);
        /* What was stopped, or turned away, had no verdict. */
        if (!(now->owner && !now->trial) &&
            !(then && (then->status == STATUS_CANCELLED || then->problem.cause)) && !g_str_equal(was, is))
            sink.record(sink.data, &(struct event){.type = EVENT_VERDICT_DIFFERS,
                                                   .node = now->id,
                                                   .verdict_differs.text = text});
    }
}
