/* `fleetrun __manual`: prints the man page, for `make install`. */
#include "runner/cli/help.h"
#include "spec/version.h"

#include <stdio.h>

/* Prints a line of roff: `request` as it is, then `text` as nothing but text. */
static void print_line(const char *request, const char *text) {
    printf("%s\\&", request);
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character == '-')
            (void)fputs("\\-", stdout);
        else if (character == U'…') /* which an ASCII terminal would drop */
            (void)fputs("...", stdout);
        else if (character >= 0x80)
            printf("\\[u%04X]", character);
        else if (character == '\\' || character == '\'' || character == '"' || character == '`' ||
                 character == '~')
            printf("\\N'%u'", character);
        else
            putchar(character == '\n' ? ' ' : *text);
    }
    putchar('\n');
}

static void print_command(const struct command_syntax *syntax, G_GNUC_UNUSED void *data) {
    g_autofree char *invocation = help_invocation(syntax->command),
                    *title = g_strjoin(" ", invocation, syntax->usage.arguments, NULL);
    print_line(".SS ", g_strchomp(title));
    print_line("", syntax->usage.summary);
    for (const GOptionEntry *option = syntax->options; option->long_name; option++) {
        g_autofree char *label = help_option_label(option);
        print_line(".TP\n.B ", label);
        print_line("", option->description);
    }
    for (const struct example *example = help_examples; example->command; example++) {
        if (!g_str_equal(example->command, syntax->command->name))
            continue;
        g_autofree char *purpose = g_strconcat(example->purpose, ":", NULL),
                        *line = g_strjoin(" ", invocation, example->arguments, NULL);
        print_line(".PP\n", purpose);
        print_line(".RS 2\n", line);
        puts(".RE");
    }
}

int command_manual(G_GNUC_UNUSED int argc, G_GNUC_UNUSED char **argv) {
    puts(
        ".TH FLEETRUN 1 \"\" \"fleetrun " FLEETRUN_VERSION "\"\n.nh\n.ad l\n"
        ".SH NAME\nfleetrun \\- run a graph of commands and AI agents, judged by its checks\n"
        ".SH SYNOPSIS\n.B fleetrun\n[OPTION...] PLAN\n.br\n.B fleetrun\nCOMMAND [OPTION...] [ARGUMENT...]\n"
        ".br\n.B fleetrun \\-\\-version\n"
        ".SH DESCRIPTION\nA plan is a YAML file of nodes, each a command or a task for an agent. fleetrun "
        "runs "
        "them in order of their needs, accepts work only when its checks pass, says why the rest failed, and "
        "archives the run.\n"
        ".PP\nA RUN is an id, a unique start or end of one, or \\fBlatest\\fP, the default.\n"
        ".SH COMMANDS");
    for (size_t i = 0; commands_at(i); i++)
        commands_inspect(commands_at(i), print_command, NULL);
    puts(".SH EXIT STATUS\n"
         ".TP\n0\nEvery node passed, was skipped by a condition, or was allowed to fail.\n"
         ".TP\n1\nA node failed, the run timed out, or what \\-\\-only named was skipped.\n"
         ".TP\n2\nThe arguments, plan or fleet are wrong; nothing ran.\n"
         ".TP\n3\nfleetrun itself failed.\n"
         ".TP\n4\nThe run waits for a person's approval.\n"
         ".TP\n128+N\nSignal N cancelled the run.\n"
         ".SH ENVIRONMENT\n"
         ".TP\n.B NO_COLOR\nUnless empty, turns colour off.\n"
         ".TP\n.B TERM\nIf unset or \\fBdumb\\fP, turns colour and live progress off.\n"
         ".SH FILES\n.TP\n.I .fleetrun/runs/\nEach run's journal, logs, report and archive.\n"
         ".SH SEE ALSO\nThe full manual is in \\fIshare/doc/fleetrun\\fP, under the prefix that holds the "
         "program.");
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
