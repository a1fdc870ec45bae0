/* The table of commands. A first argument that names none of them is a plan. */
#include "runner/cli/cli.h"

#include "runner/agents/model/model.h"
#include "runner/workspace/keeper.h"

static const struct command_entry {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"init", "write a starter plan", command_init},
    {"check", "find a plan's errors and weak points", command_check},
    {"graph", "print a plan's graph as Mermaid or DOT", command_graph},
    {"ask", "give one task to an agent, with no plan", command_ask},
    {"prompt", "print what a node's agent would be told", command_prompt},
    {"resume", "go on with a run that failed or was stopped", command_resume},
    {"cancel", "stop a run", command_cancel},
    {"runs", "list the project's runs", command_runs},
    {"show", "show a run, or one of its nodes", command_show},
    {"logs", "print what nodes printed", command_logs},
    {"report", "make the reports of a run or an archive again", command_report},
    {"attribute", "say where and how runs went wrong, from their traces", command_attribute},
    {"replay", "verify an archive, or run its checks again", command_replay},
    {"serve", "show runs live in a browser, and serve metrics", command_serve},
    {"gc", "remove old runs", command_gc},
    {"doctor", "say which protections this machine gives", command_doctor},
    {"schema", "print the JSON Schema of a plan, fleet, event or report", command_schema},
    {KEEPER_COMMAND, NULL, keeper_main},
    {MODEL_COMMAND, NULL, model_main},
};

char *cli_overview(void) {
    GString *text = g_string_new("Runs a plan: a graph of commands and agents, judged by its checks.\n\n"
                                 "Commands, each with its own --help:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (commands[i].summary)
            g_string_append_printf(text, "\n  %-9s  %s", commands[i].name, commands[i].summary);
    return g_string_free(text, false);
}

int cli_dispatch(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(argv[1], commands[i].name)) {
            g_autofree char *name = g_strconcat("fleetrun ", commands[i].name, NULL);
            g_set_prgname(name);
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    g_set_prgname("fleetrun");
    return command_run(argc, argv);
}
