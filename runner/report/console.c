#include "runner/report/console.h"

#include "runner/report/explain.h"
#include "runner/report/report.h"
#include "spec/text/quantity.h"
#include "spec/text/text.h"

#include <string.h>

#define INDENT "           "

enum { LONGEST_MESSAGE = 600, MOST_FAILURES_NAMED = 10 };

static void print(FILE *out, const GString *text) {
    g_autoptr(GString) printable = g_string_sized_new(text->len);
    text_append_printable(printable, text->str);
    report_flush(printable, out);
}

static GString *begin_line(const char *word, const struct node_state *node) {
    GString *line = g_string_new(word);
    return g_string_append(g_string_append(line, &INDENT[strlen(word)]), node->id);
}

static void append_problem(GString *line, struct problem problem) {
    g_autofree char *message = explain_message(problem);
    g_autofree char *short_message = text_one_line(message, LONGEST_MESSAGE);
    g_string_append_printf(line, ": %s: %s", error_names[problem.code], short_message);
}

static void append_indented(GString *line, const GString *detail) {
    g_auto(GStrv) lines = g_strsplit(detail->str, "\n", -1);
    for (char **each = lines; *each && **each; each++)
        g_string_append_printf(line, "\n" INDENT "%s", *each);
}

static void append_facts(GString *line, const struct node_state *node) {
    g_string_append(g_string_append(line, " ("), duration_format(node->duration).text);
    if (node->attempt->agent)
        g_string_append_printf(line, ", agent %s", node->attempt->agent);
    if (count_attempts(node) > 1)
        g_string_append_printf(line,
                               was_rescued(node) ? ", rescued by repair on attempt %ld" : ", %ld attempts",
                               count_attempts(node));
    if (node->is_agent && !node->has_checks && node->status == STATUS_PASSED)
        g_string_append(line, ", unverified");
    if (node->allow_failure && node->status == STATUS_FAILED)
        g_string_append(line, ", failure allowed");
    g_string_append_c(line, ')');
}

void console_node(FILE *out, const struct run_state *state, const struct node_state *node) {
    g_autoptr(GString) line =
        begin_line(node->status == STATUS_FAILED ? "FAILED" : status_names[node->status], node);
    if (node->attempt)
        append_facts(line, node);
    if (node->status == STATUS_SKIPPED) {
        g_autofree char *why = explain_skip(node);
        g_string_append_printf(line, ": %s", why);
    } else if (node->status == STATUS_FAILED) {
        append_problem(line, node->problem);
        g_autoptr(GString) detail = g_string_new(NULL);
        explain_failure(state, node, detail);
        append_indented(line, detail);
    }
    print(out, g_string_append_c(line, '\n'));
}

static void append_failed_ids(GString *text, const struct run_state *state) {
    int named = 0;
    for (guint i = 0; i < state->nodes->len && named <= MOST_FAILURES_NAMED; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        if (node->status == STATUS_FAILED && !node->allow_failure) {
            g_string_append(text, named ? ", " : "root causes: ");
            g_string_append(text, named++ < MOST_FAILURES_NAMED ? node->id : "…");
        }
    }
    g_string_append(text, named ? "\n" : "");
}

void console_summary(FILE *out, const struct run_state *state) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "\n%s: %s in %s (", state->name,
                    state->status == STATUS_FAILED ? "FAILED" : status_names[state->status],
                    duration_format(state->updated - state->started).text);
    for (enum status status = STATUS_PENDING, shown = 0; status <= STATUS_CANCELLED; status++) {
        int count = count_nodes(state, status);
        if (count)
            g_string_append_printf(text, "%s%d %s", shown++ ? ", " : "", count, status_names[status]);
    }
    g_string_append_printf(text, ")%s%s\n", state->reason ? ": " : "", state->reason ?: "");
    append_failed_ids(text, state);
    const struct usage *usage = &state->usage;
    if (usage->input_tokens || usage->output_tokens || usage->cost > 0) {
        g_string_append_printf(text, "usage: %ld tokens in, %ld out, ", usage->input_tokens,
                               usage->output_tokens);
        if (usage->unpriced && usage->cost == 0)
            g_string_append(text, "cost unknown\n");
        else
            g_string_append_printf(text, "cost %s%.4f\n", usage->unpriced ? "at least " : "", usage->cost);
    }
    print(out, text);
}

/* Agents take long and cost money, so their starts are worth a line; a command's first is not. */
static void print_start(FILE *out, const struct run_state *state, const struct node_state *node) {
    const struct attempt_state *attempt = node->attempt, *last = attempt->previous;
    if (!last && !node->is_agent)
        return;
    g_autoptr(GString) line = begin_line(last ? "repairing" : "started", node);
    if (last) {
        g_string_append_printf(line, " (attempt %ld)", attempt->number);
        append_problem(line, last->problem);
        g_autoptr(GString) detail = g_string_new(NULL);
        explain_evidence(state, last, detail);
        append_indented(line, detail);
    } else {
        g_string_append_printf(line, " (agent %s)", attempt->agent);
    }
    print(out, g_string_append_c(line, '\n'));
}

static void on_event(void *out, const struct run_state *state, const struct event *event) {
    if (event->type == EVENT_ATTEMPT_STARTED)
        print_start(out, state, state_node(state, event->node));
    else if (event->type == EVENT_NODE_FINISHED)
        console_node(out, state, state_node(state, event->node));
    else if (event->type == EVENT_RUN_FINISHED)
        console_summary(out, state);
}

static void on_commit(void *out) {
    (void)fflush(out);
}

struct observer console_observer(FILE *out) {
    return (struct observer){on_event, on_commit, out};
}
