/* --help, and `fleetrun help`. */
#include "runner/cli/help.h"

#include "runner/report/style.h"

#include <string.h>

enum { COLUMNS = 79, OPTION_COLUMN = 26, COMMAND_COLUMN = 14 };

const struct example help_examples[] = {
    {"", "plan.yaml -j4 -p who=you --junit report.xml",
     "Run four nodes at a time, with a param and a report"},
    {"", "plan.yaml --only test -v", "Run one node and what it needs, and watch their output"},
    {"init", "ci.yaml", "Write a plan that builds and tests this project"},
    {"check", "plan.yaml --strict", "Fail on warnings too"},
    {"graph", "plan.yaml --dot | dot -Tsvg > plan.svg", "Draw the graph with Graphviz"},
    {"ask", "'Fix the build' --agent claude --check make --repair 3", "Accept the work only if make passes"},
    {"prompt", "plan.yaml fix", "Read what the agent of the node `fix` would be told"},
    {"resume", "-j2", "Go on with the latest run, two nodes at a time"},
    {"cancel", "-C ~/project", "Stop the newest run under way in another folder"},
    {"runs", "-n 5", "List the last five runs"},
    {"show", "latest fix", "See each attempt of the node `fix` in the latest run"},
    {"diff", "fix", "See what the node `fix` changed in the latest run"},
    {"approve", "fix", "Let its change go on"},
    {"reject", "fix -m 'Keep the old name'", "Send it back to its agent"},
    {"logs", "build --follow", "Watch the node `build` from another terminal"},
    {"report", "run.tar.zst --junit report.xml", "Make a JUnit file from an archive"},
    {"attribute", "traces/ --summary", "Count the failure modes in a folder of traces"},
    {"replay", "run.tar.zst --recheck", "See whether an archive's checks still give its verdicts"},
    {"serve", "--port 0", "Serve on any free port"},
    {"mcp", "--fleet fleet.yaml", "Hold every call to this fleet's policy and budget"},
    {"bus", "query 'task.*' --fleet fleet.yaml", "List the tasks on the fleet's bus"},
    {"listen", "plan.yaml --author builder", "Serve the fleet's bus under this name"},
    {"skill", "install --client claude", "Tell Claude Code how to use fleetrun"},
    {"gc", "--older-than 30d --dry-run", "See which runs are over 30 days old"},
    {"doctor", "plan.yaml", "See whether the plan's agents can start"},
    {"schema", "plan > plan.schema.json", "Save the plan's schema for an editor"},
    {"completion", "fish > ~/.config/fish/completions/fleetrun.fish", "Set up completion for fish"},
    {"help", "resume", "The same as fleetrun resume --help"},
    {NULL, NULL, NULL},
};

char *help_invocation(const struct command_entry *command) {
    return g_strconcat("fleetrun", *command->name ? " " : "", command->name, NULL);
}

char *help_option_label(const GOptionEntry *option) {
    const char short_form[] = {'-', option->short_name, ',', ' ', 0};
    return g_strconcat(option->short_name ? short_form : "", "--", option->long_name,
                       option->arg_description ? " " : NULL, option->arg_description, NULL);
}

/* Prints `text` beside `label`, wrapped, with each of its lines starting at `indent`. */
static void print_wrapped(const char *label, int indent, const char *text) {
    g_auto(GStrv) words = g_strsplit_set(text, " \n", -1);
    int column = printf("%s", label);
    bool fresh = true;
    for (char **word = words; *word; word++) {
        if (fresh ? *label && column + 2 > indent : column + 1 + style_width(*word) > COLUMNS) {
            putchar('\n');
            column = 0;
        }
        int gap = column < indent || !column ? indent - column : 1;
        printf("%*s%s", gap, "", *word);
        column += gap + style_width(*word);
        fresh = false;
    }
    putchar('\n');
}

static void print_commands(void) {
    puts("\nCommands, each with its own --help:");
    for (size_t i = 1; commands_at(i); i++) {
        g_autofree char *label = g_strconcat("  ", commands_at(i)->name, NULL);
        print_wrapped(label, COMMAND_COLUMN, commands_at(i)->summary);
    }
}

static void print_options(const GOptionEntry *options) {
    (void)fputs(options->long_name ? "\nOptions:\n" : "", stdout);
    for (const GOptionEntry *option = options; option->long_name; option++) {
        g_autofree char *label = help_option_label(option),
                        *indented = g_strconcat(option->short_name ? "  " : "      ", label, NULL);
        print_wrapped(indented, OPTION_COLUMN, option->description);
    }
}

void help_print(const struct command_syntax *syntax) {
    g_autofree char *invocation = help_invocation(syntax->command);
    bool is_main = !*syntax->command->name;
    printf("Usage: %s%s%s%s\n%s\n", invocation, syntax->options->long_name ? " [OPTION…]" : "",
           *syntax->usage.arguments ? " " : "", syntax->usage.arguments,
           is_main ? "       fleetrun COMMAND …\n       fleetrun --version\n" : "");
    print_wrapped("", 0, syntax->usage.summary);
    if (is_main)
        print_commands();
    print_options(syntax->options);
    const char *heading = "\nExamples:\n";
    for (const struct example *example = help_examples; example->command; example++) {
        if (g_str_equal(example->command, syntax->command->name)) {
            printf("%s  # %s\n  %s %s\n", heading, example->purpose, invocation, example->arguments);
            heading = "";
        }
    }
}

static void print_inspected(const struct command_syntax *syntax, G_GNUC_UNUSED void *data) {
    help_print(syntax);
}

int command_help(int argc, char **argv) {
    const struct usage_text usage = {"[COMMAND]", "Explains a command, or lists them all.", 0, 1};
    if (!cli_parse(&argc, &argv, (const GOptionEntry[]){G_OPTION_ENTRY_NULL}, usage))
        return EXIT_USAGE;
    const struct command_entry *command = commands_find(argv[1] ?: "");
    if (!command)
        return commands_refuse(argv[1]);
    commands_inspect(command, print_inspected, NULL);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
