#include "attribution/signals.h"

static signal_rule *const rules[] = {find_breaches, find_wrong_results, find_missing_answer,
                                     find_poor_verification};

/* Below this a signal is reported, but names no primary mode. */
static const double least_primary_confidence = 0.5;

static void citation_clear(void *data) {
    g_free(((struct citation *)data)->text);
}

static void signal_free(void *data) {
    g_array_unref(((struct signal *)data)->evidence);
    g_free(data);
}

struct signal *signal_raise(struct findings *findings, enum mast_code mode, double confidence) {
    gint64 attempt = findings->attempt ? findings->attempt->index : 0;
    for (guint i = 0; i < findings->signals->len; i++) {
        struct signal *signal = findings->signals->pdata[i];
        if (signal->mode == mode && signal->attempt == attempt) {
            signal->confidence = MAX(signal->confidence, confidence);
            return signal;
        }
    }
    struct signal *signal = g_new(struct signal, 1);
    *signal = (struct signal){mode, confidence, attempt, g_array_new(false, false, sizeof(struct citation))};
    g_array_set_clear_func(signal->evidence, citation_clear);
    g_ptr_array_add(findings->signals, signal);
    return signal;
}

void signal_cite(struct signal *signal, gint64 at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    struct citation citation = {at, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_array_append_val(signal->evidence, citation);
}

static int by_relevance(const void *left, const void *right) {
    const struct signal *a = *(struct signal *const *)left, *b = *(struct signal *const *)right;
    if (a->attempt != b->attempt)
        return a->attempt > b->attempt ? -1 : 1;
    return (a->confidence < b->confidence) - (a->confidence > b->confidence);
}

struct attribution *attribute_node(const struct node_state *node) {
    struct attribution *attribution = g_new0(struct attribution, 1);
    attribution->signals = g_ptr_array_new_with_free_func(signal_free);
    for (const struct attempt_state *attempt = node->attempt; node->is_agent && attempt;
         attempt = attempt->previous)
        for (size_t i = 0; attempt->trace && i < G_N_ELEMENTS(rules); i++)
            rules[i](&(struct findings){attempt->trace, attempt, attribution->signals});
    g_ptr_array_sort(attribution->signals, by_relevance);
    const struct signal *first = attribution->signals->len ? attribution->signals->pdata[0] : NULL;
    if (first && node->attempt && node->status == STATUS_FAILED &&
        node->problem.code == node->attempt->problem.code && first->attempt == node->attempt->index &&
        first->confidence >= least_primary_confidence)
        attribution->primary = first;
    return attribution;
}

struct attribution *attribute_trace(const struct trace *trace) {
    struct attribution *attribution = g_new0(struct attribution, 1);
    attribution->signals = g_ptr_array_new_with_free_func(signal_free);
    attribution->blame = blame_trace(trace);
    return attribution;
}

void attribution_free(struct attribution *attribution) {
    g_ptr_array_unref(attribution->signals);
    g_free(attribution);
}
