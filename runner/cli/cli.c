#include "runner/cli/cli.h"

#include "runner/cli/help.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct mask *error_mask;

void cli_mask_errors(const struct mask *mask) {
    error_mask = mask;
}

void cli_print_error(const char *text) {
    g_autofree char *masked = mask_text(error_mask, text);
    (void)fflush(stdout);
    (void)fputs(masked ?: text, stderr);
}

int cli_fail(enum exit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = g_strdup_printf("fleetrun: error: %s\n", message);
    cli_print_error(line);
    return status;
}

bool cli_tell(bool ok, GError **error) {
    if (!ok)
        cli_fail(EXIT_FAULT, "%s", (*error)->message);
    g_clear_error(error);
    return ok;
}

bool cli_flush(void) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    struct pollfd out = {.fd = STDOUT_FILENO};
    return poll(&out, 1, 0) > 0 ||
           !cli_fail(EXIT_FAULT, "cannot write to stdout: %s", g_strerror(errno ?: EIO));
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
    return true;
}

char *cli_show_path(const char *path) {
    g_autofree char *here = path_resolve(".", NULL);
    return g_strdup(path_within(here, path) ?: path);
}
