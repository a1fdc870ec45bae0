#include "runner/traces/source.h"

#include "attribution/label.h"
#include "attribution/root_cause.h"
#include "runner/report/explain.h"

void traces_complain(const struct trace_visitor *visitor, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    visitor->complain(visitor->data, message);
}

static struct trace_subject node_subject(const struct node_state *node, struct arena *arena) {
    struct trace_subject subject = {
        .node = node,
        .trace = node->attempt ? node->attempt->trace : NULL,
        .attribution = arena_adopt(arena, attribute_node(node), (GDestroyNotify)attribution_free)};
    if (node->status != STATUS_FAILED)
        return subject;
    subject.cause = subject.attribution->primary ? NULL : label_cause(node->problem);
    subject.message = node->problem.code ? arena_take(arena, problem_message(node->problem)) : NULL;
    return subject;
}

void traces_read_run(const char *file, const struct run_state *run, const struct trace_visitor *visitor) {
    g_autoptr(Arena) arena = arena_new();
    struct trace_source source = {.file = file,
                                  .format = "fleetrun",
                                  .run = run,
                                  .subjects = ARENA_NEW(arena, struct trace_subject, run->nodes->len)};
    for (guint i = 0; i < run->nodes->len; i++) {
        const struct node_state *node = run->nodes->pdata[i];
        if ((node->is_agent || node->status == STATUS_FAILED) && !node->is_tally &&
            (!node->owner || node->trial))
            source.subjects[source.count++] = node_subject(node, arena);
    }
    visitor->visit(visitor->data, &source);
}

const struct trace_subject *source_lead(const struct trace_source *source) {
    const struct trace_subject *heir = NULL;
    for (const struct trace_subject *subject = source->subjects; subject < source->subjects + source->count;
         subject++) {
        if (source->run && subject->node->status != STATUS_FAILED)
            continue;
        if (!source->run || !root_cause_is_elsewhere(subject->node))
            return subject;
        heir = heir ?: subject;
    }
    return heir;
}
