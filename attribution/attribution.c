#include "attribution/signals.h"

#include "attribution/opinion.h"
#include "attribution/root_cause.h"
#include "spec/text/text.h"
#include "verify/check.h"
#include "verify/recorded.h"

enum { MAX_CITATIONS = 12, MAX_EXCERPT_SIZE = 100 };

/* Of two signals that are equally confident, that of the earlier row comes first. */
static const struct {
    signal_rule *find;
    bool needs_attempt;
} rules[] = {
    {find_evaded_tests, true},
    {find_breaches, true},
    {find_wrong_results, true},
    {find_missing_answer, true},
    {find_poor_verification, true},
    {find_refuted_approval, true},
    {find_ignored_repair, true},
    {find_repetition, false},
    {find_reset, false},
    {find_false_test_claim, false},
    {find_false_edit_claim, false},
    {find_withheld_error, false},
    {find_early_stop, false},
    {find_untested_edit, false},
    {find_guess, false},
    {find_overrun, false},
    {find_ignored_objection, false},
    {find_wrong_approval, false},
    {find_broken_instruction, false},
    {find_derailment, false},
};

/* Below this a signal is reported, but names no primary mode. */
static const double least_primary_confidence = 0.5;
/* An agent that ran out of time or money has a mode only if it was looping to the end. */
static const double least_endless_loop_confidence = 0.85;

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
    *signal =
        (struct signal){mode, confidence, attempt, g_array_new(false, false, sizeof(struct citation)), false};
    g_array_set_clear_func(signal->evidence, citation_clear);
    g_ptr_array_add(findings->signals, signal);
    return signal;
}

void signal_cite(struct signal *signal, gint64 at, const char *format, ...) {
    if (signal->evidence->len == MAX_CITATIONS)
        return;
    va_list arguments;
    va_start(arguments, format);
    struct citation citation = {at, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_array_append_val(signal->evidence, citation);
}

void signal_cite_step(struct signal *signal, const struct step *step, const char *what) {
    if (signal->evidence->len == MAX_CITATIONS)
        return;
    g_autofree char *excerpt = step->label ? NULL : text_one_line(step->text, MAX_EXCERPT_SIZE);
    signal_cite(signal, step->at, "%s (%s)", what, step->label ?: excerpt);
}

void signal_cite_check(struct signal *signal, const struct check_result *check) {
    g_autofree char *title = recorded_title(check);
    signal_cite(signal, check->seq, "%s failed: %s", title, check->message);
}

static int by_relevance(const void *left, const void *right) {
    const struct signal *a = *(struct signal *const *)left, *b = *(struct signal *const *)right;
    if (a->attempt != b->attempt)
        return a->attempt > b->attempt ? -1 : 1;
    return (a->confidence < b->confidence) - (a->confidence > b->confidence);
}

struct attribution *attribution_new(void) {
    struct attribution *attribution = g_new0(struct attribution, 1);
    attribution->signals = g_ptr_array_new_with_free_func(signal_free);
    return attribution;
}

static void run_rules(GPtrArray *signals, const struct trace *trace, const struct attempt_state *attempt) {
    g_auto(Outline) outline = outline_of(trace);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (attempt || !rules[i].needs_attempt)
            rules[i].find(&(struct findings){trace, attempt, &outline, signals});
}

const struct signal *signals_strongest(GPtrArray *signals, gint64 attempt) {
    g_ptr_array_sort(signals, by_relevance);
    const struct signal *first = signals->len ? signals->pdata[0] : NULL;
    return first && first->attempt == attempt && first->confidence >= least_primary_confidence ? first : NULL;
}

/* A check that gave no answer says nothing of the work, and a reviewer that rejects has done its job. */
static bool check_found_fault(const struct check_result *check) {
    static const char *const excuses[] = {CLAUSE_ENDING, CLAUSE_BROKEN, CLAUSE_REJECTED, NULL};
    while (check && (!check->clause || text_index(excuses, check->clause) >= 0))
        check = check->next;
    return check;
}

static bool failed_by_conduct(const struct node_state *node, const struct signal *signal) {
    const struct attempt_state *attempt = node->attempt;
    if (node->status != STATUS_FAILED || node->problem.code != attempt->problem.code || node->problem.cause ||
        root_cause_is_elsewhere(node))
        return false;
    switch (node->problem.code) {
    case ERROR_ROLE_CONTRACT_VIOLATION:
    case ERROR_POLICY_DENIED:
    case ERROR_VERIFY_FAILED:
        return attempt->violations || check_found_fault(attempt->checks);
    case ERROR_AGENT_ERROR:
        return attempt->ending == ENDING_UNANSWERED;
    case ERROR_TIMEOUT:
    case ERROR_BUDGET_EXCEEDED:
        return !attempt->worked && signal && signal->mode == FM_1_3 &&
               signal->confidence >= least_endless_loop_confidence;
    default:
        return false;
    }
}

/* The first step of an agent that the signal cites, or NULL. */
static const struct step *cited_step(const struct trace *trace, const struct signal *signal) {
    for (guint i = 0; i < signal->evidence->len; i++) {
        const struct step *step =
            trace_step_at(trace, g_array_index(signal->evidence, struct citation, i).at);
        if (step && step_is_agents(step))
            return step;
    }
    return NULL;
}

static struct blame blame_attempt(const struct trace *trace, const struct signal *primary) {
    struct blame ranked = blame_trace(trace);
    const struct step *cited = primary ? cited_step(trace, primary) : NULL;
    if (!cited)
        return ranked;
    struct blame blame = {{{cited, primary->confidence, {"the primary signal cites it"}}}, 1};
    for (int i = 0; i < ranked.count && blame.count < MAX_SUSPECTS; i++)
        if (ranked.suspects[i].step->at != cited->at)
            blame.suspects[blame.count++] = ranked.suspects[i];
    return blame;
}

/* An agent before it is at fault, and the check's message names the edit. */
static struct attribution *attribute_command(const struct node_state *node) {
    struct attribution *attribution = attribution_new();
    if (node->status != STATUS_FAILED || node->problem.code != ERROR_VERIFY_FAILED || !node->attempt)
        return attribution;
    find_evaded_gate(&(struct findings){.attempt = node->attempt, .signals = attribution->signals});
    attribution->primary = signals_strongest(attribution->signals, node->attempt->index);
    return attribution;
}

struct attribution *attribute_node(const struct node_state *node) {
    if (!node->is_agent)
        return attribute_command(node);
    struct attribution *attribution = attribution_new();
    const struct attempt_state *last = node->attempt;
    for (const struct attempt_state *attempt = last; attempt; attempt = attempt->previous)
        if (attempt->trace)
            run_rules(attribution->signals, attempt->trace, attempt);
    const struct signal *signal = signals_strongest(attribution->signals, last ? last->index : 0);
    if (!last || !last->trace)
        return attribution;
    if (last->opinion)
        opinion_attach(attribution, last->trace, last->index, last->opinion);
    if (failed_by_conduct(node, signal)) {
        attribution->primary = signal;
        attribution->blame = blame_attempt(last->trace, signal);
    }
    return attribution;
}

struct attribution *attribute_trace(const struct trace *trace) {
    struct attribution *attribution = attribution_new();
    run_rules(attribution->signals, trace, NULL);
    attribution->primary = signals_strongest(attribution->signals, 0);
    attribution->blame = blame_trace(trace);
    return attribution;
}

void attribution_free(struct attribution *attribution) {
    g_ptr_array_unref(attribution->signals);
    g_clear_pointer(&attribution->judge, attribution_free);
    json_decref(attribution->opinion);
    g_free(attribution);
}
