/* The report that `--json` prints and the archive holds: one object, with a line for each node. */
#include "runner/report/report.h"

#include "attribution/root_cause.h"
#include "runner/report/explain.h"
#include "runner/report/findings.h"
#include "runner/report/studies.h"
#include "runner/report/worth.h"
#include "runner/store/store.h"
#include "spec/event/trials.h"
#include "verify/repair.h"

static void put_flag(GString *out, const char *key, bool flag) {
    json_put_raw(out, key, flag ? "true" : "false");
}

void report_put_error(GString *out, struct problem problem, const char *hint) {
    if (!problem.code)
        return;
    g_autofree char *message = problem_message(problem);
    json_put_raw(out, "error", "{");
    json_put_text(out, "code", error_names[problem.code]);
    json_put_text(out, "cause", problem.cause ? provider_fault_names[problem.cause] : NULL);
    json_put_text(out, "message", message);
    json_put_text(out, "hint", hint);
    g_string_append_c(out, '}');
}

static void put_attribution(GString *out, const struct node_state *node) {
    g_autoptr(Attribution) attribution = attribute_node(node);
    json_put_raw(out, "attribution", "{");
    findings_put(out, attribution);
    g_string_append_c(out, '}');
}

/* The cases are left to the event, since there may be thousands. */
static void put_tests(GString *out, const json_t *tests) {
    g_autoptr(json_t) summary = json_copy((json_t *)tests);
    json_object_del(summary, "cases");
    json_put(out, "tests", summary);
}

void report_put_checks(GString *out, const char *key, const struct check_result *checks) {
    if (!checks)
        return;
    json_put_raw(out, key, "[");
    for (const struct check_result *check = checks; check; check = check->next) {
        json_put_raw(out, NULL, "{");
        json_put_text(out, "name", check->name);
        put_flag(out, "passed", !check->clause);
        json_put_text(out, "message", check->clause ? check->message : NULL);
        json_put_text(out, "output", check->clause ? check->output : NULL);
        json_put_text(out, "clause",
                      check->clause && clause_is_of_tests(check->clause) ? check->clause : NULL);
        if (check->tests)
            put_tests(out, check->tests);
        if (check->files)
            json_put(out, "files", check->files);
        if (check->flaky)
            put_flag(out, "flaky", true);
        json_put_text(out, "note", check->note);
        json_put_text(out, "owner", check->owner);
        json_put_text(out, "broken_by", check->broken_by);
        if (check->probes)
            json_put_count(out, "probes", check->probes);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

static void put_attempt(GString *out, const struct run_state *state, const struct attempt_state *attempt) {
    g_autofree char *output = state_output(state, attempt);
    json_put_text(out, "agent", attempt->agent);
    json_put_text(out, "model", attempt->model);
    json_put_text(out, "effort", attempt->effort);
    json_put_text(out, "note", attempt->note);
    json_put_text(out, "output", output);
    if (attempt->cut)
        put_flag(out, "output_cut", true);
    json_put_text(out, "stderr", attempt->errors && *attempt->errors ? attempt->errors : NULL);
    if (attempt->work_seq)
        json_put_count(out, attempt->signal ? "signal" : "exit", attempt->signal ?: attempt->exit);
    report_put_checks(out, "checks", attempt->checks);
    report_put_checks(out, "baseline", attempt->baseline);
    report_put_checks(out, "rechecks", attempt->rechecks);
}

void report_put_violations(GString *out, const struct violation *violations) {
    if (!violations)
        return;
    json_put_raw(out, "violations", "[");
    for (const struct violation *violation = violations; violation; violation = violation->next) {
        g_autofree char *message = problem_message((struct problem){.message = violation->message});
        json_put_raw(out, NULL, "{");
        json_put_text(out, "clause", violation->clause);
        json_put_text(out, "message", message);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

void report_put_changes(GString *out, const struct node_state *node) {
    const struct change *change = node->attempt->change;
    json_put_text(out, "workspace", change->backend);
    json_put_raw(out, "changes", "{");
    json_put_text(out, "status", change->edits.count ? explain_change_status(node) : NULL);
    json_put_raw(out, "files", "[");
    for (const struct edit *edit = change->edits.items; edit < change->edits.items + change->edits.count;
         edit++) {
        if (edit->traits & EDIT_IGNORED)
            continue;
        g_autofree char *path = g_utf8_make_valid(edit->path, -1);
        json_put_raw(out, NULL, "{");
        json_put_text(out, "path", path);
        json_put_text(out, "change", edit_verb(edit));
        if (edit->traits & EDIT_REFUSED)
            put_flag(out, "refused", true);
        g_string_append_c(out, '}');
    }
    json_put(g_string_append_c(out, ']'), "dropped", change->dropped);
    json_put_text(out, "dropped_in", change->dropped_in);
    g_string_append_c(out, '}');
}

static void put_repair(GString *out, const struct node_state *node) {
    json_put_raw(out, "repair", "{");
    json_put_text(out, "stop_reason", stop_names[node->stop_reason]);
    put_flag(out, "rescued", was_rescued(node));
    json_put_text(out, "hint", repair_hint(node->stop_reason));
    g_string_append_c(out, '}');
}

static void put_sources(GString *out, const struct node_state *node) {
    g_autoptr(GPtrArray) sources = root_cause_sources(node);
    if (!sources->len)
        return;
    json_put_raw(out, "caused_by", "[");
    for (guint i = 0; i < sources->len; i++)
        json_put_text(out, NULL, sources->pdata[i]);
    g_string_append_c(out, ']');
}

static void put_approval(GString *out, const struct approval *approval) {
    g_autoptr(GDateTime) time =
        approval->answer ? g_date_time_new_from_unix_utc(approval->time / G_USEC_PER_SEC) : NULL;
    g_autofree char *when = time ? g_date_time_format_iso8601(time) : NULL;
    json_put_raw(out, "approval", "{");
    json_put_text(out, "status",
                  !approval->answer                   ? "waiting"
                  : approval->answer == STATUS_PASSED ? "approved"
                                                      : "rejected");
    json_put_text(out, "question", approval->question);
    json_put_text(out, "digest", approval->subject);
    json_put_text(out, "by", approval->by);
    json_put_text(out, "time", when);
    json_put_text(out, "comment", approval->comment);
    g_string_append_c(out, '}');
}

static void put_node(GString *out, const struct run_state *state, const struct node_state *node);

/* Its trials, or the reviewers that were called. */
static void put_parts(GString *out, const char *key, const struct run_state *state,
                      const struct node_state *node) {
    json_put_raw(out, key, "{");
    for (guint i = 0; node->children && i < node->children->len; i++) {
        const struct node_state *part = node->children->pdata[i];
        if (part->trial || part->subject)
            put_node(out, state, part);
    }
    g_string_append_c(out, '}');
}

static void put_trials(GString *out, const struct run_state *state, const struct node_state *node) {
    json_put_raw(out, "trials", "{");
    studies_put_task(out, node);
    put_parts(out, "results", state, node);
    g_string_append_c(out, '}');
}

static void put_team(GString *out, const struct run_state *state, const struct node_state *node) {
    if (json_text(node->definition, "planner")) {
        json_put_text(out, "planner", json_text(node->definition, "planner"));
        json_put(out, "needs", json_object_get(node->definition, "needs") ?: json_null());
    }
    if (node->revisions)
        json_put_count(out, "revisions", node->revisions);
    if (node->trial && node->status == STATUS_FAILED && trial_is_scored(node))
        studies_put_label(out, node);
    if (node->is_tally)
        put_trials(out, state, node);
    else if (node->children)
        put_parts(out, "reviewers", state, node);
}

static void put_node(GString *out, const struct run_state *state, const struct node_state *node) {
    json_put_raw(out, node->id, "{");
    json_put_text(out, "status", explain_status(node));
    json_put_text(out, "reason", name_or_null(node_reason_names, node->reason));
    json_put_text(out, "rerun_reason", node->rerun_reason);
    if (node->blocked_by)
        json_put(out, "blocked_by", node->blocked_by);
    if (node->allow_failure && !node->owner)
        put_flag(out, "allow_failure", true);
    put_flag(out, "cached", was_cached(node));
    json_put_count(out, "attempts", count_attempts(node));
    json_put_count(out, "duration_ms", node->duration / G_TIME_SPAN_MILLISECOND);
    if (node->attempt)
        put_attempt(out, state, node->attempt);
    if (node->attempt && node->attempt->change)
        report_put_changes(out, node);
    const struct change *accepted = state_accepted_change(node);
    json_put_text(out, "branch", accepted ? accepted->branch : NULL);
    json_put_text(out, "commit", accepted ? accepted->commit : NULL);
    if (node->approval.subject)
        put_approval(out, &node->approval);
    report_put_violations(out, node->attempt ? node->attempt->violations : NULL);
    report_put_error(out, node->problem, explain_hint(node));
    json_put_text(out, "differs", node->difference);
    if (node->status == STATUS_FAILED)
        put_sources(out, node);
    if (worth_is_flaky(node))
        put_flag(out, "flaky", true);
    if (worth_changed_nothing(node))
        put_flag(out, "changed_nothing", true);
    if (node->is_agent) {
        put_flag(out, "unverified", !node->has_checks);
        report_put_usage(out, &node->usage);
    }
    put_team(out, state, node);
    if (node->stop_reason)
        put_repair(out, node);
    if (node->is_agent || node->status == STATUS_FAILED)
        put_attribution(out, node);
    g_string_append_c(out, '}');
}

static void put_failures(GString *out, const struct run_state *state) {
    int modes[MAST_MODES] = {0};
    findings_put_root_causes(out, state);
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        if (node->status != STATUS_FAILED || (node->owner && !node->trial))
            continue;
        g_autoptr(Attribution) attribution = attribute_node(node);
        if (attribution->primary)
            modes[attribution->primary->mode]++;
    }
    json_put_raw(out, "modes", "{");
    for (int mode = 0; mode < MAST_MODES; mode++)
        if (modes[mode])
            json_put_count(out, mast_modes[mode].code, modes[mode]);
    g_string_append_c(out, '}');
}

void report_put_summary(GString *text, const struct run_state *state) {
    g_autofree char *archive = g_strconcat(STORE_RUNS "/", state->id, STORE_ARCHIVE_SUFFIX, NULL);
    json_put_count(text, "format", REPORT_FORMAT);
    json_put_text(text, "run", state->id);
    json_put_text(text, "name", state->name);
    json_put_text(text, "status", status_names[state->status]);
    json_put_text(text, "message", state->reason);
    json_put_text(text, "archive", archive);
    g_autofree char *patch = g_strconcat(STORE_RUNS "/", state->id, "/" STORE_PATCH, NULL);
    json_put_text(text, "patch", state->changes->len ? patch : NULL);
    json_put_count(text, "duration_ms", state->duration / G_TIME_SPAN_MILLISECOND);
    report_put_usage(text, &state->usage);
    put_failures(text, state);
    studies_put(text, state);
}

void report_json(const struct run_state *state, FILE *out) {
    g_autoptr(GString) text = g_string_new("{");
    report_put_summary(text, state);
    json_put_raw(text, "nodes", "{\n");
    g_autoptr(GPtrArray) nodes = shown_nodes(state);
    for (guint i = 0; i < nodes->len; i++) {
        put_node(g_string_append(text, i ? ",\n" : ""), state, nodes->pdata[i]);
        report_flush(text, out);
    }
    report_flush(g_string_append(text, "\n}}\n"), out);
}
