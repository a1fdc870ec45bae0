/* `fleetrun PLAN` and `fleetrun resume`. */
#include "runner/cli/cli.h"
#include "runner/session/lookup.h"
#include "runner/session/session.h"

int command_run(int argc, char **argv) {
    g_auto(Session) session = {0};
    gboolean dry_run = false;
    const GOptionEntry entries[] = {
        RUN_OPTIONS(session),
        {"only", 0, 0, G_OPTION_ARG_STRING_ARRAY, &session.only_names,
         "Run this node and what it needs; may be repeated", "NODE"},
        {"from", 0, 0, G_OPTION_ARG_STRING_ARRAY, &session.from_names,
         "Run this node and what follows it; may be repeated", "NODE"},
        {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &dry_run, "Say what would run and why, and change nothing",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "PLAN", "Runs a plan: a graph of commands and agents, judged by its checks.", 1, 1};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session))
        return EXIT_USAGE;
    session.plan_path = g_strdup(argv[1]);
    return dry_run ? cli_dry_run(&session) : session_start(&session);
}

int command_resume(int argc, char **argv) {
    g_auto(Session) session = {0};
    const GOptionEntry entries[] = {RUN_OPTIONS(session), PROJECT_OPTION(session.project),
                                    G_OPTION_ENTRY_NULL};
    const struct usage_text usage = {
        "[RUN]",
        "Goes on with the latest or the named run, under its plan as it is now.\n"
        "What passed is kept, unless its definition changed or it follows a node that runs again.",
        0, 1};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session))
        return EXIT_USAGE;
    session.folder = lookup_run(session.project, argv[1]);
    if (!session.folder)
        return EXIT_USAGE;
    return session_reopen(&session) ?: session_carry_out(&session);
}
