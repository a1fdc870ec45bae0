#include "runner/report/worth.h"

#include "spec/text/text.h"
#include "verify/check.h"

enum { MAX_NAME_SIZE = 200, MAX_NOTE_SIZE = 600 };

const struct check_result *worth_checks(const struct node_state *node) {
    const struct attempt_state *attempt = node->attempt;
    if (!attempt)
        return NULL;
    if (node->status == STATUS_FAILED && attempt->rechecks)
        return attempt->rechecks;
    return attempt->checks || attempt->work_seq ? attempt->checks : attempt->baseline;
}

/* -1 if none of the checks has it. */
static gint64 sum(const struct check_result *checks, const char *key) {
    gint64 total = -1;
    for (const struct check_result *check = checks; check; check = check->next)
        if (!check->owner && json_object_get(check->tests, key))
            total = MAX(total, 0) + CLAMP(json_count(check->tests, key), 0, G_MAXINT32);
    return total;
}

char *worth_count_tests(const struct node_state *node) {
    const struct check_result *checks = worth_checks(node);
    gint64 passed = sum(checks, "passed"), failed = MAX(sum(checks, "failed"), 0),
           skipped = MAX(sum(checks, "skipped"), 0), total = passed + failed + skipped;
    if (passed < 0)
        return NULL;
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%ld test%s", total, plural(total));
    if (sum(checks, "fixed") >= 0)
        g_string_append_printf(out, ", %ld fixed, %ld broken", sum(checks, "fixed"), sum(checks, "broken"));
    if (failed)
        g_string_append_printf(out, ", %ld failing", failed);
    if (skipped)
        g_string_append_printf(out, ", %ld skipped", skipped);
    return g_string_free(out, false);
}

bool worth_is_flaky(const struct node_state *node) {
    const struct check_result *check = worth_checks(node);
    while (check && !check->flaky)
        check = check->next;
    return check;
}

static bool may_edit(const json_t *role) {
    const json_t *tools = json_object_get(role, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (g_strcmp0(json_string_value(json_array_get(tools, i)), "edit") == 0)
            return true;
    return !tools;
}

static bool could_write(const json_t *definition) {
    const json_t *role = json_object_get(definition, "role"),
                 *writes = json_object_get(definition, "writes") ?: json_object_get(role, "writes");
    return !json_object_get(definition, "expand") && (writes ? json_array_size(writes) > 0 : may_edit(role));
}

bool worth_changed_nothing(const struct node_state *node) {
    const struct change *change = node->attempt ? node->attempt->change : NULL;
    if (node->status != STATUS_PASSED || !node->is_agent || !change || change->edits.count ||
        !could_write(node->definition) || worth_is_flaky(node))
        return false;
    for (const struct check_result *check = node->attempt->checks; check; check = check->next)
        if (!check->clause && (g_str_equal(check->kind, check_kind_name(CHECK_RUN)) ||
                               g_str_equal(check->kind, check_kind_name(CHECK_FILE))))
            return true;
    return false;
}

char *worth_explain_flaky(const char *name) {
    g_autofree char *line = text_one_line(name, MAX_NAME_SIZE);
    return g_strdup_printf("the check `%s` both passed and failed on the same tree", line);
}

void worth_describe(const struct node_state *node, GString *out) {
    if (worth_changed_nothing(node))
        g_string_append(out, CHANGED_NOTHING "\n");
    for (const struct check_result *check = worth_checks(node); check; check = check->next) {
        if (check->flaky) {
            g_autofree char *why = worth_explain_flaky(check->name);
            g_string_append_printf(out, "flaky: %s\n", why);
        }
        if (check->note) {
            g_autofree char *name = text_one_line(check->name, MAX_NAME_SIZE),
                            *note = text_one_line(check->note, MAX_NOTE_SIZE);
            g_string_append_printf(out, "note on `%s`: %s\n", name, note);
        }
    }
}

bool worth_is_limited(const struct node_state *node) {
    const struct check_result *check = worth_checks(node);
    while (check && !check->flaky && !check->note)
        check = check->next;
    return node->status == STATUS_PASSED && (check || worth_changed_nothing(node));
}
