#include "runner/cli/cli.h"

#include "spec/text/text.h"

#include <stdio.h>
#include <string.h>

int cli_fail(enum exit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    (void)fflush(stdout);
    (void)fprintf(stderr, "fleetrun: error: %s\n", message);
    return status;
}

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

bool cli_parse(int *argc, char ***argv, const GOptionEntry *entries, struct usage_text usage) {
    static GStrv words; /* the arguments live as long as the program */
    g_autoptr(GOptionContext) context = g_option_context_new(usage.arguments);
    g_autoptr(GError) error = NULL;
    g_option_context_set_summary(context, usage.summary);
    g_option_context_add_main_entries(context, entries, NULL);
    words = separate_short_values(*argv, entries);
    if (!g_option_context_parse_strv(context, &words, &error))
        return !cli_fail(EXIT_USAGE, "%s" HINT "see %s --help", error->message, g_get_prgname());
    *argv = words + (words[1] && strcmp(words[1], "--") == 0);
    *argc = (int)g_strv_length(*argv);
    if (*argc - 1 < usage.least || *argc - 1 > usage.most)
        return !cli_fail(EXIT_USAGE, "too %s arguments" HINT "usage: %s [OPTION…] %s",
                         *argc - 1 < usage.least ? "few" : "many", g_get_prgname(), usage.arguments);
    return true;
}

char *cli_show_path(const char *path) {
    g_autofree char *here = g_get_current_dir();
    return g_strdup(path_within(here, path) ?: path);
}
