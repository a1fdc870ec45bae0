/* `fleetrun check`: loads a plan and lints it, without running or writing anything. */
#include "runner/cli/cli.h"
#include "runner/session/session.h"

#include "attribution/lint.h"
#include "runner/report/warnings.h"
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
        warnings_print_json(session.plan, warnings, session.mask);
    else
        print_text(session.plan, warnings);
    if (!cli_flush())
        return EXIT_FAULT;
    return strict && warnings->len ? EXIT_FAILED : EXIT_PASSED;
}
