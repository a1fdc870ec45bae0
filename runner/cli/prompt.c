/* `fleetrun prompt`: what a node's agent would be told, without running anything. */
#include "runner/cli/cli.h"
#include "runner/session/session.h"

#include "runner/job/prompt.h"
#include "spec/text/text.h"

#include <stdio.h>

int command_prompt(int argc, char **argv) {
    g_auto(Session) session = {.to_inspect = true};
    const GOptionEntry entries[] = {PARAM_OPTION(session), FLEET_OPTION(session), G_OPTION_ENTRY_NULL};
    const struct usage_text usage = {
        "PLAN NODE", "Prints a node's first prompt. What only a run can supply is shown as ${{ }}.", 2, 2};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session))
        return EXIT_USAGE;
    session.plan_path = g_strdup(argv[1]);
    if (!session_load(&session))
        return EXIT_USAGE;
    const struct node *node = plan_find(session.plan, argv[2]);
    if (node && !node->prompt)
        return cli_fail(EXIT_USAGE, "node '%s' is a command, and has no prompt", argv[2]);
    if (!node) {
        struct spelling spelling = {.word = argv[2]};
        for (int i = 0; i < session.plan->n_nodes; i++)
            spelling_offer(&spelling, session.plan->nodes[i].id);
        return cli_fail(EXIT_USAGE, "the plan has no node '%s'%s%s%s", argv[2],
                        spelling.best ? HINT "did you mean '" : "", spelling.best ?: "",
                        spelling.best ? "'?" : "");
    }
    g_autoptr(GError) error = NULL;
    struct scope scope = scope_of(session.plan, node);
    g_autofree char *prompt = prompt_compose(&scope, NULL, NULL, session.mask, &error);
    if (!prompt)
        return cli_fail(EXIT_USAGE, "%s", error->message);
    (void)fputs(prompt, stdout);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
