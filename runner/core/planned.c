#include "runner/core/planned.h"

#include "spec/plan/definition.h"
#include "spec/text/path.h"

void planned_record(const struct plan *plan, const struct node *node, struct event_sink sink) {
    g_autoptr(json_t) definition = node_definition(plan, node);
    const struct source *source = node->at.source;
    bool is_placed = source && !source->made_up, is_included = is_placed && source != plan->sources->pdata[0];
    g_autofree char *file =
        is_included ? g_utf8_make_valid(path_within(plan->project, source->path) ?: source->path, -1) : NULL;
    enum node_reason left_out = node->left_out ? HIDDEN_LEFT_OUT : REASON_NONE;
    sink.record(sink.data, &(struct event){
                               .type = EVENT_NODE_PLANNED,
                               .node = node->id,
                               .node_planned = {.file = file,
                                                .line = is_placed ? node->at.line : 0,
                                                .reason = node->kind == NODE_REVIEW ? SKIP_ON_CALL : left_out,
                                                .definition = definition}});
}

void planned_record_growth(const struct plan *plan, int first, struct event_sink sink) {
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[i];
        if (i >= first || (node->n_needs && node->needs[node->n_needs - 1] >= first))
            planned_record(plan, node, sink);
    }
}
