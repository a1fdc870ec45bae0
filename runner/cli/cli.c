#include "runner/cli/cli.h"

#include "runner/cli/help.h"

#include <stdlib.h>
#include <string.h>

/* GLib reads "-j 2" but not "-j2", which is how make's users write it. */
static GStrv separate_short_values(char **argv, const GOptionEntry *entries) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; *argv; argv++) {
        const char *word = *argv;
        for (const GOptionEntry *entry = entries; entry->long_name && word == *argv; entry++) {
            if (word[0] == '-' && entry->short_name && word[1] == entry->short_name && word[2] &&
                entry->arg != G_OPTION_ARG_NONE) {
                g_strv_builder_add(words, (char[]){'-', word[1], 0});
                word += 2;
            }
        }
        g_strv_builder_add(words, word);
    }
    return g_strv_builder_end(words);
}

/* Projects are looked for upwards, so a mistyped folder would stand for the project around it. */
static bool project_exists(const GOptionEntry *entries) {
    while (entries->long_name && !g_str_equal(entries->long_name, "project"))
        entries++;
    const char *folder = entries->long_name ? *(char **)entries->arg_data : NULL;
    return !folder || g_file_test(folder, G_FILE_TEST_IS_DIR) ||
           !cli_fail(EXIT_USAGE, "there is no folder '%s'" HINT "give -C the project's folder", folder);
}

bool cli_parse(int *argc, char ***argv, const GOptionEntry *entries, struct usage_text usage) {
    static GStrv words; /* the arguments live as long as the program */
    if (commands_intercept(entries, usage))
        return false;
    gboolean wants_help = false;
    const GOptionEntry help[] = {{"help", 'h', 0, G_OPTION_ARG_NONE, &wants_help, NULL, NULL},
                                 G_OPTION_ENTRY_NULL};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) error = NULL;
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, help, NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    words = separate_short_values(*argv, entries);
    if (!g_option_context_parse_strv(context, &words, &error))
        return !cli_fail(EXIT_USAGE, "%s" HINT "see %s --help", error->message, g_get_prgname());
    if (wants_help) {
        help_print(&(struct command_syntax){commands_current(), entries, usage});
        exit(cli_flush() ? EXIT_PASSED : EXIT_FAULT);
    }
    *argv = words + (words[1] && strcmp(words[1], "--") == 0);
    *argc = (int)g_strv_length(*argv);
    if (*argc - 1 < usage.least || *argc - 1 > usage.most)
        return !cli_fail(EXIT_USAGE, "too %s arguments" HINT "usage: %s [OPTION…] %s",
                         *argc - 1 < usage.least ? "few" : "many", g_get_prgname(), usage.arguments);
    return project_exists(entries);
}
