#include "runner/report/lines.h"

#include "attribution/root_cause.h"
#include "runner/report/explain.h"
#include "runner/report/findings.h"
#include "runner/report/worth.h"
#include "spec/event/trials.h"
#include "spec/text/quantity.h"
#include "spec/text/text.h"
#include "verify/review.h"

#include <string.h>

#define INDENT "           "

#define MAX_SILENT_WAIT (5 * G_TIME_SPAN_SECOND)

enum { MAX_MESSAGE_SIZE = 600, MAX_GOAL_SIZE = 80, MAX_NAMED = 20 };

static void print(GString *out, const GString *text) {
    text_append_printable(out, text->str);
}

static GString *begin_line(const char *word, const struct node_state *node) {
    GString *line = g_string_new(word);
    return g_string_append(g_string_append(line, &INDENT[strlen(word)]), node->id);
}

static void append_problem(GString *line, struct problem problem) {
    g_autofree char *message = problem_message(problem);
    g_autofree char *short_message = text_one_line(message, MAX_MESSAGE_SIZE);
    g_string_append_printf(line, ": %s: %s", error_names[problem.code], short_message);
}

static void append_indented(GString *line, const GString *detail) {
    g_auto(GStrv) lines = g_strsplit(detail->str, "\n", -1);
    for (char **each = lines; *each && **each; each++)
        g_string_append_printf(line, "\n" INDENT "%s", *each);
}

static void append_facts(GString *line, const struct node_state *node) {
    g_string_append(g_string_append(line, " ("), duration_format(node->duration).text);
    if (was_cached(node))
        g_string_append(line, ", cached");
    else if (node->attempt->passed_at_baseline)
        g_string_append(line, ", its checks already pass");
    else if (node->attempt->agent)
        g_string_append_printf(line, ", agent %s", node->attempt->agent);
    if (count_attempts(node) > 1)
        g_string_append_printf(line,
                               was_rescued(node) ? ", rescued by repair on attempt %ld" : ", %ld attempts",
                               count_attempts(node));
    if (worth_is_flaky(node))
        g_string_append(line, ", flaky");
    g_autofree char *tests = worth_count_tests(node);
    if (tests)
        g_string_append_printf(line, ", %s", tests);
    const struct change *change = node->status == STATUS_PASSED ? node->attempt->change : NULL;
    if (change && !change->edits.count && json_array_size(change->dropped))
        g_string_append(line, ", changed only ignored files, which `outputs` would keep");
    if (node->is_agent && !node->has_checks && node->status == STATUS_PASSED)
        g_string_append(line, ", unverified");
    if (node->allow_failure && !node->owner && node->status == STATUS_FAILED)
        g_string_append(line, ", failure allowed");
    g_string_append_c(line, ')');
}

static void append_ignored(GString *line, const struct node_state *node, const struct change *change) {
    bool has_others =
        json_object_get(node->definition, "hidden") || json_object_get(node->definition, "services");
    const char *title = has_others ? "\n" INDENT "dropped, as ignored, hidden or a service's own: "
                                   : "\n" INDENT "dropped, as git ignores them: ";
    for (size_t i = 0; i < json_array_size(change->dropped); i++) {
        g_autofree char *path =
            text_one_line(json_string_value(json_array_get(change->dropped, i)) ?: "", PATH_MAX);
        g_string_append_printf(line, "%s%s", i ? ", " : title, path);
    }
    if (change->dropped_in && json_array_size(change->dropped))
        g_string_append_printf(line, "\n" INDENT "copies are in %s", change->dropped_in);
    for (size_t i = 0, named = 0; i < change->edits.count && named <= MAX_NAMED; i++) {
        if (!(change->edits.items[i].traits & EDIT_FORCED) || !change->edits.items[i].after.mode)
            continue;
        g_autofree char *path = text_one_line(change->edits.items[i].path, PATH_MAX);
        g_string_append(line, named++ ? ", "
                                      : "\n" INDENT
                                        "kept although git ignores them; to commit them, use `git add -f`: ");
        g_string_append(line, named > MAX_NAMED ? "and more" : path);
    }
}

static void append_replaced(GString *line, const struct change *change) {
    for (size_t i = 0, named = 0; change->dropped_in && i < change->edits.count && named <= MAX_NAMED; i++) {
        if (!(change->edits.items[i].traits & EDIT_REPLACES_WORK))
            continue;
        g_autofree char *path = text_one_line(change->edits.items[i].path, PATH_MAX);
        if (named++ < MAX_NAMED)
            g_string_append_printf(line, "\n" INDENT "rewrote uncommitted work; your version is %s/%s",
                                   change->dropped_in, path);
        else
            g_string_append(line, "\n" INDENT "and more in that folder");
    }
}

static void append_tasks(GString *line, const struct run_state *state, const struct node_state *planner) {
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *task = state->nodes->pdata[i];
        if (g_strcmp0(json_text(task->definition, "planner"), planner->id) != 0)
            continue;
        g_autofree char *goal = text_one_line(json_text(task->definition, "prompt") ?: "", MAX_GOAL_SIZE);
        g_string_append_printf(line, "\n" INDENT "task %s", task->id);
        const json_t *needs = json_object_get(task->definition, "needs");
        for (size_t j = 0, named = 0; j < json_array_size(needs); j++) {
            const struct node_state *need = state_node(state, json_string_value(json_array_get(needs, j)));
            if (need && g_strcmp0(json_text(need->definition, "planner"), planner->id) == 0)
                g_string_append_printf(line, "%s%s", named++ ? ", " : ", after ", need->id);
        }
        g_string_append_printf(line, ": %s", goal);
    }
}

/* One line, since a study has thousands. */
static void print_trial(GString *out, const struct node_state *node) {
    g_autoptr(GString) line = begin_line(explain_status(node), node);
    if (node->attempt)
        append_facts(line, node);
    if (node->problem.code)
        append_problem(line, node->problem);
    if (node->status == STATUS_PASSED || node->status == STATUS_FAILED)
        print(out, g_string_append_c(line, '\n'));
}

static void append_question(GString *line, const struct approval *approval) {
    g_autofree char *question = text_one_line(approval->question ?: "", MAX_MESSAGE_SIZE);
    if (approval->answer)
        g_string_append_printf(line, ": %s by %s; resume to go on",
                               approval->answer == STATUS_PASSED ? "approved" : "rejected", approval->by);
    else
        g_string_append_printf(line, ": for approval%s%s", *question ? ": " : "", question);
}

static void print_node(GString *out, const struct run_state *state, const struct node_state *node) {
    const char *status = explain_status(node);
    g_autoptr(GString) line = begin_line(status == status_names[STATUS_FAILED] ? "FAILED" : status, node);
    if (node->attempt)
        append_facts(line, node);
    if (node->status == STATUS_SKIPPED) {
        g_autofree char *why = explain_skip(node);
        g_string_append_printf(line, ": %s", why);
    } else if (node->status == STATUS_PASSED && node->is_tally) {
        g_string_append_printf(line, ": %ld of %ld trials passed", tally_of(node).passed,
                               tally_of(node).count);
    } else if (node->status == STATUS_PASSED && json_object_get(node->definition, "expand")) {
        append_tasks(line, state, node);
    } else if (node->status == STATUS_PASSED && !node->attempt) {
        g_string_append(line, ": its matrix is empty");
    } else if (node->status == STATUS_FAILED) {
        append_problem(line, node->problem);
    } else if (node->status == STATUS_WAITING) {
        append_question(line, &node->approval);
    }
    g_autoptr(GString) detail = g_string_new(NULL);
    if (node->status == STATUS_FAILED)
        explain_failure(state, node, detail);
    else
        worth_describe(node, detail);
    append_indented(line, detail);
    if (node->attempt && node->attempt->change)
        append_ignored(line, node, node->attempt->change);
    if (node->attempt && node->attempt->change && node->status == STATUS_PASSED)
        append_replaced(line, node->attempt->change);
    if (state_accepted_change(node) && state_accepted_change(node)->branch)
        g_string_append_printf(line, "\n" INDENT "on the branch %s", state_accepted_change(node)->branch);
    print(out, g_string_append_c(line, '\n'));
}

static void print_merge_start(GString *out, const struct node_state *node, const struct attempt_state *last) {
    g_autoptr(GString) line = begin_line("merging", node);
    g_string_append_printf(line, " (attempt %ld, on the newest base)", node->attempt->number);
    if (!node->finished_seq) /* or the conflict has had its own line */
        append_problem(line, last->problem);
    print(out, g_string_append_c(line, '\n'));
}

/* Agents take long and cost money, so their starts are worth a line; a command's first is not. */
static void print_start(GString *out, const struct run_state *state, const struct node_state *node) {
    const struct attempt_state *attempt = node->attempt, *last = attempt->previous;
    last = last && last->round == attempt->round ? last : NULL;
    bool turned_away = attempt->earlier && attempt->earlier->problem.cause && node->provider_faults;
    last = turned_away ? attempt->earlier : last;
    if ((!last && !attempt->agent) || node->trial || (node->owner && node->owner->trial))
        return;
    const char *again = turned_away || attempt->kind == ATTEMPT_RETRY ? "retrying" : "repairing";
    if (attempt->kind == ATTEMPT_MERGE && last && !turned_away) {
        print_merge_start(out, node, last);
        return;
    }
    g_autoptr(GString) line = begin_line(last ? again : attempt->findings ? "revising" : "started", node);
    if (last) {
        g_string_append_printf(line, " (attempt %ld%s%s)", attempt->number,
                               g_strcmp0(attempt->agent, last->agent) != 0 ? ", now agent " : "",
                               g_strcmp0(attempt->agent, last->agent) != 0 ? attempt->agent : "");
        append_problem(line, last->problem);
        g_autoptr(GString) detail = g_string_new(NULL);
        explain_evidence(state, last, detail);
        append_indented(line, detail);
    } else {
        g_string_append_printf(line, " (agent %s)%s%s", attempt->agent, attempt->note ? ": " : "",
                               attempt->note ?: "");
        g_autofree char *list = attempt->findings ? review_list(attempt->findings) : NULL;
        g_autoptr(GString) findings = g_string_new(NULL);
        explain_quote(findings, list);
        append_indented(line, findings);
    }
    print(out, g_string_append_c(line, '\n'));
}

static void print_note(GString *out, const char *word, const struct node_state *node, const char *note) {
    g_autoptr(GString) line = begin_line(word, node);
    g_string_append_printf(line, ": %s\n", note);
    print(out, line);
}

/* A last rejection fails the reviewer, which has a line of its own. */
static void print_rejection(GString *out, const struct node_state *node) {
    gint64 allowed = json_count(node->definition, "revise");
    if (node->revisions >= allowed || !review_is_rejection(node->attempt))
        return;
    g_autofree char *note =
        g_strdup_printf("it asks for revision %ld of at most %ld", node->revisions + 1, allowed);
    print_note(out, "rejects", node, note);
}

static void print_standing(GString *out, const struct event *event) {
    g_autoptr(GString) line = g_string_new(NULL);
    enum standing standing = event->agent_standing.standing;
    g_autofree char *why =
        event->agent_standing.message ? text_one_line(event->agent_standing.message, MAX_MESSAGE_SIZE) : NULL;
    g_string_printf(line, "agent      %s is %s", event->agent_standing.agent, standing_names[standing]);
    if (standing == STANDING_THROTTLED)
        g_string_append_printf(line, " to %ld at once", event->agent_standing.slots);
    else if (standing == STANDING_TRIPPED)
        g_string_append(line, ": it keeps failing, so work goes elsewhere until a probe passes");
    g_string_append_printf(line, "%s%s\n", why ? ": " : "", why ?: "");
    print(out, line);
}

static void print_sent_back(GString *out, const struct node_state *node) {
    g_autofree char *message = problem_message(node->problem),
                    *line = text_one_line(message, MAX_MESSAGE_SIZE);
    print_note(out, node->problem.code == ERROR_CONFLICT ? "conflict" : "sent back", node, line);
}

static void print_answer(GString *out, const struct node_state *node) {
    g_autofree char *note = g_strconcat("by ", node->approval.by, NULL);
    print_note(out, node->approval.answer == STATUS_PASSED ? "approved" : "rejected", node, note);
}

/* The node has had its line by then. */
static bool finds_flaky_late(const struct event *event) {
    return event->type == EVENT_CHECK_FINISHED && event->check_finished.flaky &&
           event->check_finished.occasion == OCCASION_RECHECK;
}

static void print_flaky(GString *out, const struct node_state *node, const char *check) {
    g_autofree char *why = worth_explain_flaky(check ?: "");
    print_note(out, "flaky", node, why);
}

static void print_refusal(GString *out, const struct node_state *node, const char *host) {
    g_autofree char *note = g_strdup_printf(
        "a connection to %s; to allow it, list it under each `network` that binds the node", host);
    print_note(out, "refused", node, note);
}

void lines_of_event(GString *out, const struct run_state *state, const struct event *event) {
    const struct node_state *node =
        event->type == EVENT_NODE_FINISHED ? state_node(state, event->node) : NULL;
    g_autoptr(GPtrArray) nodes = event->type == EVENT_RUN_RESUMED ? shown_nodes(state) : NULL;
    if (nodes)
        g_string_append_printf(out, "resuming   run %s, in which %d of %u nodes had passed\n", state->id,
                               count_nodes(state, STATUS_PASSED), nodes->len);
    else if (event->type == EVENT_NODE_RESET && event->node_reset.why && !event->node_reset.findings)
        print_note(out, "redoing", state_node(state, event->node), event->node_reset.why);
    else if (event->type == EVENT_ATTEMPT_WAITING)
        print_note(out, "queued", state_node(state, event->node),
                   event->attempt_waiting.text ?: "its launcher has not started it yet");
    else if (event->type == EVENT_ATTEMPT_RESUMED)
        print_note(out, "checking", state_node(state, event->node),
                   "its work was done before the interruption");
    else if (event->type == EVENT_PROVIDER_FAULT && event->provider_fault.delay >= MAX_SILENT_WAIT)
        g_string_append_printf(out, "waiting    a provider asks for a pause of %s\n",
                               duration_format(event->provider_fault.delay).text);
    else if (event->type == EVENT_NOTICE && event->node)
        print_note(out, "notice", state_node(state, event->node), event->notice.text);
    else if (event->type == EVENT_CONNECTION_REFUSED)
        print_refusal(out, state_node(state, event->node), event->connection_refused.text);
    else if (event->type == EVENT_NOTICE)
        g_string_append_printf(out, "notice     %s\n", event->notice.text);
    else if (event->type == EVENT_VERDICT_DIFFERS)
        print_note(out, "DIFFERS", state_node(state, event->node), event->verdict_differs.text);
    else if (finds_flaky_late(event))
        print_flaky(out, state_node(state, event->node), event->check_finished.name);
    else if (event->type == EVENT_AGENT_STANDING)
        print_standing(out, event);
    else if (event->type == EVENT_ATTEMPT_STARTED)
        print_start(out, state, state_node(state, event->node));
    else if (event->type == EVENT_ATTEMPT_FINISHED)
        print_rejection(out, state_node(state, event->node));
    else if (event->type == EVENT_APPROVAL_ASKED)
        print_node(out, state, state_node(state, event->node));
    else if (event->type == EVENT_APPROVAL_ANSWERED)
        print_answer(out, state_node(state, event->node));
    else if (event->type == EVENT_BRANCH_MADE)
        print_note(out, "branch", state_node(state, event->node), event->branch_made.branch);
    else if (node && node->reason == FAILED_SENT_BACK)
        print_sent_back(out, node);
    else if (node && node->trial)
        print_trial(out, node);
    else if (node && !node->hidden && !node->owner)
        print_node(out, state, node);
}

bool lines_tell_of_trouble(const struct run_state *state, const struct event *event) {
    const struct node_state *node =
        event->type == EVENT_NODE_FINISHED ? state_node(state, event->node) : NULL;
    return event->type == EVENT_VERDICT_DIFFERS || finds_flaky_late(event) ||
           (node && !node->trial && node->reason != FAILED_SENT_BACK &&
            (node->status == STATUS_FAILED || worth_is_limited(node)));
}

static void print_attempts(GString *out, const struct run_state *state, const struct node_state *node) {
    g_autoptr(GSList) attempts = NULL;
    for (struct attempt_state *attempt = node->newest; attempt; attempt = attempt->earlier)
        attempts = g_slist_prepend(attempts, attempt);
    for (const GSList *each = attempts; each; each = each->next) {
        const struct attempt_state *attempt = each->data;
        g_autoptr(GString) line = g_string_new(NULL);
        g_autoptr(GString) detail = g_string_new(NULL);
        g_string_printf(line, "attempt %-2ld %s", attempt->index,
                        attempt->finished ? duration_format(attempt->finished - attempt->started).text
                                          : "running");
        if (attempt->agent)
            g_string_append_printf(line, ", agent %s, %ld tool call%s, %ld tokens", attempt->agent,
                                   attempt->n_calls, plural(attempt->n_calls),
                                   attempt->usage.input_tokens + attempt->usage.output_tokens);
        if (attempt->problem.code)
            append_problem(line, attempt->problem);
        explain_evidence(state, attempt, detail);
        append_indented(line, detail);
        print(out, g_string_append_c(line, '\n'));
    }
    if (node->rerun_reason)
        print_note(out, "redone", node, node->rerun_reason);
}

static void print_warnings(GString *out, const struct node_state *node) {
    g_autoptr(Attribution) attribution = attribute_node(node);
    for (guint i = 0; i < attribution->signals->len; i++) {
        const struct signal *signal = attribution->signals->pdata[i];
        if (signal->attempt != node->attempt->index)
            break;
        g_autoptr(GString) warning = g_string_new(NULL);
        findings_describe(warning, "warning", signal);
        g_string_append_printf(warning, "hint: %s\n", mast_modes[signal->mode].remedy);
        print(out, warning);
    }
}

void lines_of_node(GString *out, const struct run_state *state, const struct node_state *node) {
    print_attempts(out, state, node);
    for (guint i = 0; node->is_tally && node->children && i < node->children->len; i++)
        print_trial(out, node->children->pdata[i]);
    print_node(out, state, node);
    if (node->status == STATUS_PASSED)
        print_warnings(out, node);
}

void lines_of_run(GString *out, const struct run_state *state) {
    g_autofree char *id = text_one_line(state->id, MAX_MESSAGE_SIZE),
                    *heading = g_strdup_printf("run %s\n\n", id);
    text_append_printable(out, heading);
    g_autoptr(GPtrArray) nodes = shown_nodes(state);
    for (guint i = 0; i < nodes->len; i++)
        print_node(out, state, nodes->pdata[i]);
}
