#include "runner/report/explain.h"

#include "attribution/root_cause.h"
#include "runner/report/findings.h"
#include "runner/report/worth.h"
#include "spec/event/trials.h"
#include "spec/text/failure.h"
#include "spec/text/text.h"
#include "verify/evidence.h"
#include "verify/recorded.h"
#include "verify/repair.h"

#include <string.h>

enum { FIRST_LINES = 15, LAST_LINES = 20, MAX_LINE_SIZE = 400, MAX_NAMED = 5, MAX_TESTS_NAMED = 10 };

const char *explain_hint(const struct node_state *node) {
    const char *own = node->problem.message ? strstr(node->problem.message, HINT) : NULL;
    if (own)
        return own + strlen(HINT);
    if (root_cause_is_elsewhere(node))
        return "give that check to the node that broke it too; or if this node is meant to mend it, set "
               "`baseline: must_fail`";
    if (node->problem.cause == PROVIDER_LOST)
        return "mend the fleet's `launcher`, the node's `resources` or the machine, then resume; no attempt "
               "was used up";
    if (node->problem.cause)
        return provider_fault_is_lasting(node->problem.cause)
                   ? "mend the agent's key, quota or program, then resume; no attempt was used up"
                   : "resume when it is back, or lower the agent's `slots`; no attempt was used up";
    switch (node->problem.code) {
    case ERROR_TIMEOUT:
        return "find what it was waiting for, or raise the `timeout` that ran out, which a fleet's "
               "`max_timeout` caps";
    case ERROR_CHECK_BROKEN:
        return "mend the check in the plan; it says nothing about the work";
    case ERROR_EXIT_NONZERO:
    case ERROR_VERIFY_FAILED:
        return node->is_agent || node->allow_failure
                   ? NULL
                   : "mend what it reports, or set `allow_failure: true` if the run may pass anyway";
    default:
        return NULL;
    }
}

const char *explain_repair(const struct node_state *node) {
    /* A budget's own hint says which one ran out. */
    bool matters = node->stop_reason && node->problem.code != ERROR_BUDGET_EXCEEDED &&
                   json_count(json_object_get(node->definition, "repair"), "attempts") > 1;
    return matters ? repair_hint(node->stop_reason) : NULL;
}

void explain_quote(GString *out, const char *text) {
    if (!text || !*text)
        return;
    g_autofree char *excerpt = evidence_excerpt((struct subject){text, strlen(text), false});
    g_auto(GStrv) lines = g_strsplit(excerpt, "\n", -1);
    guint count = g_strv_length(lines);
    for (guint i = 0; i < count; i++) {
        if (i == FIRST_LINES && count > FIRST_LINES + LAST_LINES + 1) {
            g_string_append_printf(out, "| [… %u lines …]\n", count - FIRST_LINES - LAST_LINES);
            i = count - LAST_LINES;
        }
        g_autofree char *line =
            text_excerpt(lines[i], strlen(lines[i]), MAX_LINE_SIZE / 2, MAX_LINE_SIZE / 2);
        g_string_append_printf(out, "| %s\n", g_strdelimit(line, "\n", ' '));
    }
}

static const struct check_result *find_evidence(const struct attempt_state *attempt) {
    return attempt->rechecks ?: attempt->checks ?: attempt->work_seq ? NULL : attempt->baseline;
}

void explain_evidence(const struct run_state *state, const struct attempt_state *attempt, GString *out) {
    int failed = 0;
    const struct violation *more = attempt->violations ? attempt->violations->next : NULL;
    for (; more; more = more->next)
        g_string_append_printf(out, "it also %.*s\n", (int)strcspn(more->message, "\n"), more->message);
    for (const struct check_result *check = find_evidence(attempt); check; check = check->next) {
        if (!check->clause)
            continue;
        if (g_str_equal(check->kind, CHECK_KIND_MERGE)) { /* the node's error says it all */
            failed++;
            continue;
        }
        g_autofree char *message = problem_message((struct problem){.message = check->message});
        g_autofree char *title = recorded_title(check);
        /* The first is the node's own error. */
        if (failed++)
            g_string_append_printf(out, "%s failed too: %s\n", title, g_strdelimit(message, "\n", ' '));
        recorded_list_failures(check, MAX_TESTS_NAMED, "failing: ", out);
        explain_quote(out, check->output);
    }
    if (!failed) {
        g_autofree char *output = state_output(state, attempt);
        explain_quote(out, output);
        explain_quote(out, attempt->errors);
    }
}

void explain_failure(const struct run_state *state, const struct node_state *node, GString *out) {
    if (node->attempt)
        explain_evidence(state, node->attempt, out);
    worth_describe(node, out);
    for (const struct check_result *check = node->attempt ? node->attempt->checks : NULL; check;
         check = check->next)
        if (check->broken_by)
            g_string_append_printf(out, "cause: `%s` passes before the change of '%s', and fails after it\n",
                                   check->name, check->broken_by);
    g_autoptr(Attribution) attribution = attribute_node(node);
    const struct signal *primary = attribution->primary;
    const char *hint = explain_hint(node);
    if (primary) {
        findings_describe(out, "mode", primary);
        hint = hint ?: mast_modes[primary->mode].remedy;
    }
    findings_describe_judge(out, attribution);
    if (hint)
        g_string_append_printf(out, "hint: %s\n", hint);
    if (explain_repair(node))
        g_string_append_printf(out, "repair: %s: %s\n", stop_names[node->stop_reason], explain_repair(node));
}

char *explain_command(const struct node_state *node) {
    const json_t *run = json_object_get(node->definition, "run");
    GString *line = g_string_new(json_string_value(run));
    for (size_t i = 0; i < json_array_size(run); i++) {
        const char *word = json_string_value(json_array_get(run, i)) ?: "";
        g_autofree char *quoted =
            !*word || strpbrk(word, " \t\n'\"\\$`*?[;&|<>()#~") ? g_shell_quote(word) : NULL;
        g_string_append_printf(line, "%s%s", i ? " " : "", quoted ?: word);
    }
    return g_string_free(line, false);
}

char *explain_skip(const struct node_state *node) {
    if (!json_array_size(node->blocked_by))
        return g_strdup(node->skip_note ?: "by a condition");
    GString *out = g_string_new("blocked by ");
    size_t count = json_array_size(node->blocked_by);
    for (size_t i = 0; i < MIN(count, MAX_NAMED); i++)
        g_string_append_printf(out, "%s%s", i ? ", " : "",
                               json_string_value(json_array_get(node->blocked_by, i)) ?: "?");
    return g_string_free(g_string_append(out, count > MAX_NAMED ? " and more" : ""), false);
}

int count_nodes(const struct run_state *state, enum status status) {
    int count = 0;
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        count += node->status == status && !node->owner;
    }
    return count;
}

gint64 count_attempts(const struct node_state *node) {
    return node->attempt ? node->attempt->number : 0;
}

bool was_rescued(const struct node_state *node) {
    return node->status == STATUS_PASSED && node->attempt && repair_subject(node->attempt) &&
           node->attempt->kind != ATTEMPT_MERGE && !repair_passed_by_chance(node->attempt);
}

const char *explain_status(const struct node_state *node) {
    bool is_open = node->trial && node->status != STATUS_RUNNING && trial_is_pending(node);
    return status_names[is_open ? STATUS_PENDING : node->status];
}

GPtrArray *shown_nodes(const struct run_state *state) {
    GPtrArray *nodes = g_ptr_array_sized_new(state->nodes->len);
    for (guint i = 0; i < state->nodes->len; i++)
        if (!((const struct node_state *)state->nodes->pdata[i])->owner)
            g_ptr_array_add(nodes, state->nodes->pdata[i]);
    return nodes;
}

const char *explain_change_status(const struct node_state *node) {
    if (node->trial)
        return NULL;
    const struct change *change = node->attempt->change;
    if (change->commit)
        return change_status_names[CHANGE_IN_BRANCH];
    if (change->status == CHANGE_LANDED || node->status != STATUS_FAILED)
        return change_status_names[change->status];
    return node->problem.code == ERROR_CONFLICT ? change_status_names[CHANGE_WITHHELD] : "refused";
}

bool was_cached(const struct node_state *node) {
    return node->attempt && node->attempt->kind == ATTEMPT_CACHE && !node->attempt->problem.code;
}
