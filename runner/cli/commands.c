/* The table of commands. A first argument that names none of them is a plan. */
#include "runner/cli/commands.h"

#include "runner/agents/model/model.h"
#include "runner/cli/help.h"
#include "runner/engine/engine.h"
#include "runner/job/remote/worker.h"
#include "runner/process/relay.h"
#include "runner/process/signals.h"
#include "runner/sandbox/init.h"
#include "spec/text/text.h"

#include <string.h>

static const struct command_entry commands[] = {
    {"", "run a plan", command_run, true},
    {"init", "write a starter plan", command_init, false},
    {"check", "find a plan's errors and weak points", command_check, false},
    {"graph", "print a plan's graph as Mermaid or DOT", command_graph, false},
    {"ask", "give one task to an agent, with no plan", command_ask, true},
    {"prompt", "print what a node's agent would be told", command_prompt, false},
    {"resume", "go on with a run that failed or was stopped", command_resume, true},
    {"cancel", "stop a run", command_cancel, false},
    {"runs", "list the project's runs", command_runs, false},
    {"show", "show a run, or one of its nodes", command_show, false},
    {"diff", "print a node's change, or a run's", command_diff, false},
    {"approve", "approve a node that waits for a person", command_approve, false},
    {"reject", "send such a node back, with a reason", command_reject, false},
    {"logs", "print what nodes printed", command_logs, false},
    {"report", "make the reports of a run or an archive again", command_report, false},
    {"attribute", "say where and how runs went wrong, from their traces", command_attribute, true},
    {"replay", "verify an archive, or run its checks again", command_replay, true},
    {"serve", "show runs live in a browser, and serve metrics", command_serve, false},
    {"mcp", "serve the project to an AI client, over MCP", command_mcp, false},
    {"bus", "read and write an AntLegion bus", command_bus, false},
    {"listen", "run a plan for each fact on a bus", command_listen, false},
    {"skill", "teach AI clients to use fleetrun", command_skill, false},
    {"gc", "remove old runs", command_gc, false},
    {"doctor", "say which protections this machine gives", command_doctor, false},
    {"schema", "print the JSON Schema of a plan, fleet, event or report", command_schema, false},
    {"completion", "print a shell's completion script", command_completion, false},
    {"help", "explain a command", command_help, false},
    {"__complete", NULL, command_complete, false},
    {"__manual", NULL, command_manual, false},
    {REMOTE_COMMAND, NULL, remote_worker_main, true},
    {INIT_COMMAND, NULL, sandbox_init_main, false},
    {MODEL_COMMAND, NULL, model_main, false},
};

static const struct command_entry *current;

static struct {
    syntax_reader *read; /* NULL unless a command is being inspected */
    void *data;
} inspection;

const struct command_entry *commands_at(size_t index) {
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (commands[i].summary && index-- == 0)
            return &commands[i];
    return NULL;
}

static const struct command_entry *find_any(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(name, commands[i].name))
            return &commands[i];
    return NULL;
}

const struct command_entry *commands_find(const char *name) {
    const struct command_entry *command = find_any(name);
    return command && command->summary ? command : NULL;
}

const struct command_entry *commands_current(void) {
    return current;
}

int commands_refuse(const char *word) {
    struct spelling spelling = {.word = word};
    for (size_t i = 1; commands_at(i); i++)
        spelling_offer(&spelling, commands_at(i)->name);
    g_autofree char *hint = g_str_equal(word, "run") ? g_strdup("a plan needs no command: fleetrun PLAN")
                            : spelling.best          ? g_strdup_printf("did you mean '%s'?", spelling.best)
                                                     : g_strdup("see fleetrun --help");
    return cli_fail(EXIT_USAGE, "there is no command or plan '%s'" HINT "%s", word, hint);
}

void commands_inspect(const struct command_entry *command, syntax_reader *read, void *data) {
    current = command;
    inspection.read = read;
    inspection.data = data;
    command->run(1, (char *[]){(char *)command->name, NULL});
    inspection.read = NULL;
}

bool commands_intercept(const GOptionEntry *options, struct usage_text usage) {
    if (inspection.read)
        inspection.read(&(struct command_syntax){current, options, usage}, inspection.data);
    return inspection.read;
}

int cli_dispatch(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    const struct command_entry *named = *word ? find_any(word) : NULL;
    if (!named && g_ascii_isalpha(*word) && !strpbrk(word, "./") && !g_file_test(word, G_FILE_TEST_EXISTS))
        return commands_refuse(word);
    current = named ?: commands;
    g_autofree char *invocation = help_invocation(current);
    g_set_prgname(invocation);
    g_autoptr(GError) error = NULL;
    if (current->supervises && !relay_start(signals_stopping(), &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    return named ? named->run(argc - 1, argv + 1) : command_run(argc, argv);
}
