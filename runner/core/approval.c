#include "runner/core/approval.h"

#include "runner/core/replay.h"
#include "spec/text/slug.h"

#include <string.h>

#define REJECTED "a person rejected it"

/* An agent's is its change, or else its answer. A command's is what it will run, and on whose work. */
static struct digest find_subject(const struct change_graph *graph, const struct need_source *needs,
                                  const struct node *node) {
    const struct node_state *state = state_node(graph->state, node->id);
    g_autoptr(GString) text = g_string_new(NULL);
    const struct change *change = node->prompt ? state->attempt->change : NULL;
    g_autoptr(json_t) files = change && change->edits.count ? edits_encode(change->edits) : NULL;
    if (files)
        json_put(text, "files", files);
    else if (node->prompt)
        json_put_count(text, "work", state->attempt->work_seq);
    else
        json_put(text, "definition", state->definition);
    if (!node->prompt && needs->digest_scripts)
        json_put_text(text, "scripts", needs->digest_scripts(graph->plan, graph->state, node).hex);
    for (int i = 0; !node->prompt && i < node->n_needs; i++) {
        const struct attempt_state *work =
            state_node(graph->state, graph->plan->nodes[node->needs[i]].id)->attempt;
        json_put_count(text, "need", work ? work->work_seq : 0);
    }
    return digest_of(text->str, text->len);
}

static void record_check(struct output *output, const struct node *node, const struct node_state *state,
                         const struct approval *approval) {
    int number = node_find_approval(node) + 1;
    bool is_given = approval->answer == STATUS_PASSED;
    g_autofree char *message = is_given ? NULL : g_strdup_printf("%s rejected it", approval->by);
    if (state->attempt && state->attempt->index && !state_check(state->attempt, number))
        output_record(
            output,
            &(struct event){.type = EVENT_CHECK_FINISHED,
                            .node = node->id,
                            .attempt = state->attempt->index,
                            .check_finished = {
                                .number = number,
                                .name = json_text(json_array_get(json_object_get(state->definition, "verify"),
                                                                 (size_t)number - 1),
                                                  "name"),
                                .kind = CHECK_KIND_APPROVAL,
                                .status = approval->answer,
                                .clause = is_given ? NULL : CHECK_KIND_APPROVAL,
                                .message = message,
                                .output = is_given ? NULL : approval->comment}});
}

void approval_record_given(const struct change_graph *graph, struct output *output, const struct node *node) {
    const struct node_state *state = state_node(graph->state, node->id);
    if (node_find_approval(node) >= 0 && state->approval.answer == STATUS_PASSED)
        record_check(output, node, state, &state->approval);
}

static void ask(const struct change_graph *graph, struct output *output, struct need_source *needs,
                const struct node *node, const char *subject) {
    struct scope scope = needs_scope(graph->plan, node, needs);
    const char *template = node->verify.items[node_find_approval(node)].approval;
    g_autofree char *bytes = scope_text(&scope, template, NULL), *question = slug_escape(bytes ?: template);
    output_record(output, &(struct event){.type = EVENT_APPROVAL_ASKED,
                                          .node = node->id,
                                          .approval_asked = {subject, question}});
}

/* What the person said is a fact, like the work itself. */
static void repeat_answer(const struct change_graph *graph, struct output *output, const struct node *node) {
    const struct node_state *now = state_node(graph->state, node->id),
                            *then = state_node(graph->recorded, node->id);
    const struct attempt_state *attempt = then && node->prompt ? replay_last(graph->recorded, now) : NULL;
    const struct check_result *check = attempt ? attempt->checks : NULL;
    while (check && !g_str_equal(check->kind, CHECK_KIND_APPROVAL))
        check = check->next;
    struct approval said = then && !node->prompt ? then->approval : (struct approval){0};
    if (check)
        said = (struct approval){.answer = check->clause ? STATUS_FAILED : STATUS_PASSED,
                                 .by = then->approval.by ?: "a person",
                                 .comment = check->output};
    if (said.answer)
        output_record(output, &(struct event){.type = EVENT_APPROVAL_ANSWERED,
                                              .node = node->id,
                                              .approval_answered = {now->approval.subject, said.answer,
                                                                    said.by, said.comment}});
}

enum approval_step approval_settle(const struct change_graph *graph, struct output *output,
                                   struct need_source *needs, const struct node *node,
                                   struct node_end *refusal) {
    const struct node_state *state = state_node(graph->state, node->id);
    const struct approval *approval = &state->approval;
    if (node_find_approval(node) < 0 || (node->prompt && state->attempt->passed_at_baseline))
        return APPROVAL_GIVEN;
    struct digest subject = find_subject(graph, needs, node);
    if (!approval->answer || !g_str_equal(approval->subject, subject.hex)) {
        ask(graph, output, needs, node, subject.hex);
        if (graph->recorded)
            repeat_answer(graph, output, node);
    }
    if (!approval->answer)
        return APPROVAL_ASKED;
    if (node->prompt)
        record_check(output, node, state, approval);
    if (approval->answer == STATUS_PASSED)
        return APPROVAL_GIVEN;
    if (!node->prompt || (graph->recorded && !replay_next(graph->recorded, state))) {
        *refusal = node_end_failed(ERROR_VERIFY_FAILED,
                                   g_strdup_printf("%s rejected it: %s" HINT "resume to be asked again",
                                                   approval->by, approval->comment ?: ""));
        return APPROVAL_REFUSED;
    }
    g_autoptr(json_t) findings = json_pack("[{ss}]", "text", approval->comment ?: "");
    output_forget(output, node, state->attempt, REJECTED);
    output_record(
        output, &(struct event){.type = EVENT_NODE_RESET,
                                .node = node->id,
                                .node_reset = {.kind = RESET_REVISE, .why = REJECTED, .findings = findings}});
    return APPROVAL_REVISE;
}
