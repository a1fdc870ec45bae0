/* `fleetrun check`: loads a plan and lints it, without running or writing anything. */
#include "runner/cli/session.h"

#include "attribution/lint.h"
#include "spec/text/text.h"

#include <stdio.h>

static void print_warning(const struct warning *warning) {
    struct place at = warning->node->at;
    g_autofree char *text =
        g_strdup_printf("%s:%d:%d: warning: %s [%s %s]" HINT "%s\n", at.source->name, at.line, at.column,
                        warning->message, warning->mode->code, warning->mode->name, warning->hint);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, valid);
    cli_print_error(printable->str);
}

static void print_text(const struct plan *plan, const GArray *warnings) {
    for (guint i = 0; i < warnings->len; i++)
        print_warning(&g_array_index(warnings, struct warning, i));
    printf("%d node%s, no errors, %u warning%s\n", plan->n_nodes, plural(plan->n_nodes), warnings->len,
           plural(warnings->len));
}

/* A file's name need not be UTF-8. */
static void put_masked(GString *out, const char *key, const char *text, const struct mask *mask) {
    g_autofree char *valid = g_utf8_make_valid(text, -1), *masked = mask_text(mask, valid);
    json_put_text(out, key, masked ?: valid);
}

static void put_warning(GString *out, const struct warning *warning, const struct mask *mask) {
    json_put_raw(out, NULL, "{");
    put_masked(out, "file", warning->node->at.source->name, mask);
    json_put_count(out, "line", warning->node->at.line);
    json_put_count(out, "column", warning->node->at.column);
    put_masked(out, "node", warning->node->id, mask);
    json_put_text(out, "rule", warning->rule);
    json_put_text(out, "mode", warning->mode->code);
    put_masked(out, "message", warning->message, mask);
    json_put_text(out, "hint", warning->hint);
    g_string_append_c(out, '}');
}

void session_print_warnings(const struct session *session, const GArray *warnings) {
    g_autoptr(GString) out = g_string_new("{");
    json_put_count(out, "nodes", session->plan->n_nodes);
    json_put_raw(out, "warnings", "[");
    for (guint i = 0; i < warnings->len; i++)
        put_warning(out, &g_array_index(warnings, struct warning, i), session->mask);
    printf("%s]}\n", out->str);
}

int command_check(int argc, char **argv) {
    g_auto(Session) session = {.to_inspect = true};
    gboolean json = false, strict = false;
    const GOptionEntry entries[] = {
        PARAM_OPTION(session),
        FLEET_OPTION(session),
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the warnings as JSON on stdout", NULL},
        {"strict", 0, 0, G_OPTION_ARG_NONE, &strict, "Exit with 1 if there is a warning", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "PLAN", "Finds a plan's errors, and warns of the failures that it invites. Runs nothing.", 1, 1};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session))
        return EXIT_USAGE;
    session.plan_path = g_strdup(argv[1]);
    if (!session_load(&session))
        return EXIT_USAGE;
    g_autoptr(GArray) warnings = lint_plan(session.plan);
    if (json)
        session_print_warnings(&session, warnings);
    else
        print_text(session.plan, warnings);
    if (!cli_flush())
        return EXIT_FAULT;
    return strict && warnings->len ? EXIT_FAILED : EXIT_PASSED;
}
