/* What the page shows of one node: each attempt's prompt, trace, diff, checks and output, cut to size. */
#include "runner/report/html.h"

#include "attribution/attribution.h"
#include "runner/report/explain.h"
#include "runner/report/findings.h"
#include "runner/report/report.h"
#include "runner/report/studies.h"
#include "runner/report/worth.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <string.h>

enum { ROOM_FOR_A_STEP = 256, FEWEST_STEPS = 10 };

struct detail {
    GString *out;
    const struct run_state *state;
    const struct run_folder *folder;
    const struct node_state *node;
    size_t room;
    GHashTable *cited; /* the seq of each event that evidence or blame names */
};

static const char *const step_names[] = {
    [STEP_INSTRUCTION] = "instruction", [STEP_MESSAGE] = "message", [STEP_CALL] = "call",
    [STEP_RESULT] = "result",           [STEP_ANSWER] = "answer",   [STEP_COMPACTION] = "compaction",
};

static void put_bytes(const struct detail *detail, const char *key, const char *bytes, size_t size) {
    if (!size)
        return;
    g_autofree char *excerpt = text_excerpt(bytes, size, detail->room / 2, detail->room / 2);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, excerpt);
    json_put_text(detail->out, key, printable->str);
}

static void put_long(const struct detail *detail, const char *key, const char *text) {
    put_bytes(detail, key, text, text ? strlen(text) : 0);
}

static void put_file(const struct detail *detail, const char *key, const struct attempt_state *attempt,
                     const char *kind, const char *suffix) {
    g_autofree char *path =
        store_attempt_file(detail->folder, kind, detail->node->id, attempt->index, suffix);
    g_autoptr(GBytes) content = files_map(path);
    if (content)
        put_bytes(detail, key, g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

static void note_citations(GHashTable *cited, const struct attribution *attribution) {
    for (guint i = 0; i < attribution->signals->len; i++) {
        const GArray *evidence = ((const struct signal *)attribution->signals->pdata[i])->evidence;
        for (guint j = 0; j < evidence->len; j++)
            g_hash_table_add(cited, GSIZE_TO_POINTER(g_array_index(evidence, struct citation, j).at));
    }
    for (int i = 0; i < attribution->blame.count; i++)
        g_hash_table_add(cited, GSIZE_TO_POINTER(attribution->blame.suspects[i].step->at));
}

/* A long trace keeps its two ends and the steps that are cited. */
static void put_steps(const struct detail *detail, const struct trace *trace) {
    GString *out = detail->out;
    int ends = MAX((int)(detail->room / ROOM_FOR_A_STEP), FEWEST_STEPS), left_out = 0;
    json_put_raw(out, "steps", "[");
    for (int i = 0; i < trace_length(trace); i++) {
        const struct step *step = trace_step(trace, i);
        if (i >= ends && i < trace_length(trace) - ends &&
            !g_hash_table_contains(detail->cited, GSIZE_TO_POINTER(step->at))) {
            left_out++;
            continue;
        }
        json_put_raw(out, NULL, "{");
        json_put_count(out, "event", step->at);
        json_put_text(out, "kind", step->thought ? "thought" : step_names[step->kind]);
        json_put_text(out, "label", step->label);
        put_long(detail, "text", step->text);
        if (step->failed)
            json_put_raw(out, "failed", "true");
        if (left_out)
            json_put_count(out, "left_out", left_out);
        left_out = 0;
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

/* The event behind each check and violation, in the order of their lists, for evidence to link to. */
static void put_events(GString *out, const struct attempt_state *attempt) {
    const struct check_result *lists[] = {attempt->baseline, attempt->checks, attempt->rechecks};
    const char *const keys[] = {"baseline", "checks", "rechecks"};
    json_put_raw(out, "events", "{");
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        json_put_raw(out, keys[i], "[");
        for (const struct check_result *check = lists[i]; check; check = check->next)
            json_put_count(out, NULL, check->seq);
        g_string_append_c(out, ']');
    }
    json_put_raw(out, "violations", "[");
    for (const struct violation *violation = attempt->violations; violation; violation = violation->next)
        json_put_count(out, NULL, violation->seq);
    json_put_count(g_string_append_c(out, ']'), "output", attempt->work_seq);
    json_put_count(out, "diff", attempt->change ? attempt->change->seq : 0);
    g_string_append_c(out, '}');
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        report_put_checks(out, keys[i], lists[i]);
    report_put_violations(out, attempt->violations);
}

static void put_attempt(const struct detail *detail, const struct attempt_state *attempt) {
    GString *out = detail->out;
    g_autofree char *output = state_output(detail->state, attempt);
    json_put_raw(out, NULL, "{");
    json_put_count(out, "index", attempt->index);
    json_put_text(out, "kind", name_or_null(attempt_kind_names, attempt->kind));
    json_put_text(out, "agent", attempt->agent);
    json_put_text(out, "model", attempt->model);
    json_put_text(out, "note", attempt->note);
    if (attempt->finished)
        json_put_count(out, "duration_ms",
                       (attempt->finished - attempt->first_started) / G_TIME_SPAN_MILLISECOND);
    report_put_error(out, attempt->problem, NULL);
    if (attempt->finished || attempt->work_seq || attempt->trace) {
        put_long(detail, "output", output);
        put_long(detail, "stderr", attempt->errors);
    } else { /* a command at work has only its logs */
        put_file(detail, "output", attempt, "logs", "stdout");
        put_file(detail, "stderr", attempt, "logs", "stderr");
    }
    put_events(out, attempt);
    if (attempt->trace) {
        report_put_usage(out, &attempt->usage);
        put_file(detail, "prompt", attempt, "prompts", "md");
        put_steps(detail, attempt->trace);
    }
    if (attempt->change)
        put_file(detail, "diff", attempt, "patches", "patch");
    g_string_append_c(out, '}');
}

void html_append_node(GString *out, const struct run_state *state, const struct run_folder *folder,
                      const struct node_state *node, size_t room) {
    g_autoptr(GHashTable) cited = g_hash_table_new(NULL, NULL);
    const struct detail detail = {out, state, folder, node, room, cited};
    json_put_text(g_string_append_c(out, '{'), "id", node->id);
    g_autofree char *command = explain_command(node);
    put_long(&detail, "command", command);
    report_put_error(out, node->problem, explain_hint(node));
    json_put_text(out, "repair_hint", explain_repair(node));
    g_autofree char *tests = worth_count_tests(node);
    json_put_text(out, "tests", tests);
    json_put_text(out, "differs", node->difference);
    if (node->attempt && node->attempt->change)
        report_put_changes(out, node);
    if (node->is_agent && !node->has_checks)
        json_put_raw(out, "unverified", "true");
    if (node->is_tally) {
        json_put_raw(out, "trials", "{");
        studies_put_task(out, node);
        g_string_append_c(out, '}');
    }
    if (node->is_agent || node->status == STATUS_FAILED) {
        g_autoptr(Attribution) attribution = attribute_node(node);
        note_citations(cited, attribution);
        if (attribution->judge)
            note_citations(cited, attribution->judge);
        json_put_raw(out, "attribution", "{");
        findings_put(out, attribution);
        g_string_append_c(out, '}');
    }
    json_put_raw(out, "attempts", "[");
    for (const struct attempt_state *attempt = node->newest; attempt; attempt = attempt->earlier)
        put_attempt(&detail, attempt);
    g_string_append(out, "]}");
}
