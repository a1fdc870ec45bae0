/* `fleetrun __complete WORD…`: what the last word may become, for the scripts in completions/. It prints a
 * candidate a line, each with a tab and a description, and `:files` or `:folders` if the shell should add
 * those. An argument's placeholder in --help says what it takes. */
#include "runner/cli/commands.h"
#include "runner/session/lookup.h"
#include "runner/store/history.h"
#include "spec/plan/plan.h"
#include "spec/text/text.h"

#include <stdio.h>
#include <string.h>

enum { MAX_RUNS = 30, MAX_DESCRIPTION_SIZE = 100 };

struct request {
    char **words; /* between the command and the current word */
    int n_words;
    const char *current, *project, *first_argument;
};

static void offer(const struct request *request, const char *word, const char *description) {
    g_autofree char *short_description = text_one_line(description, MAX_DESCRIPTION_SIZE);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, word);
    if (!g_str_has_prefix(word, request->current) || !g_str_equal(printable->str, word) ||
        strpbrk(word, "\t\n"))
        return;
    text_append_printable(g_string_append_c(printable, '\t'), short_description);
    puts(printable->str);
}

static void offer_commands(const struct request *request) {
    for (size_t i = 1; commands_at(i); i++)
        offer(request, commands_at(i)->name, commands_at(i)->summary);
}

static void offer_runs(const struct request *request) {
    g_autofree char *root = lookup_root(request->project);
    g_autoptr(GPtrArray) ids = store_list_runs(root);
    if (ids->len)
        offer(request, "latest", "the newest run");
    for (guint i = 0, offered = 0; i < ids->len && offered < MAX_RUNS; i++) {
        if (!g_str_has_prefix(ids->pdata[i], request->current))
            continue;
        g_autoptr(RunFolder) folder = store_run(root, ids->pdata[i]);
        g_auto(RunSummary) summary = history_summary(folder);
        g_autofree char *description = g_strjoin(", ", summary.status, summary.name, NULL);
        offer(request, folder->id, description);
        offered++;
    }
}

static void offer_nodes_of_plan(const struct request *request) {
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(json_t) params = json_object();
    struct plan *plan = plan_load(
        &(struct plan_request){.path = request->first_argument, .params = params, .to_inspect = true},
        diagnostics);
    for (int i = 0; plan && i < plan->n_nodes; i++)
        if (!plan->nodes[i].owner)
            offer(request, plan->nodes[i].id, plan->nodes[i].prompt ? "agent" : "command");
    g_clear_pointer(&plan, plan_free);
}

static void offer_nodes_of_run(const struct request *request) {
    g_auto(Stored) stored = {0};
    if (lookup_named(request->project, request->first_argument, NULL, &stored))
        return;
    for (guint i = 0; i < stored.state->nodes->len; i++) {
        const struct node_state *node = stored.state->nodes->pdata[i];
        if (!node->owner)
            offer(request, node->id, status_names[node->status]);
    }
}

static void offer_values(const struct request *request, const struct command_syntax *syntax,
                         const char *placeholder) {
    static const char *const paths[] = {"PLAN", "NEW", "FILE", "ARCHIVE", NULL};
    g_auto(GStrv) kinds = g_strsplit_set(placeholder, "[|]", -1);
    for (char **each = kinds; *each; each++) {
        const char *kind = *each;
        bool from_plan = g_str_has_prefix(syntax->usage.arguments, "PLAN");
        if (g_ascii_islower(*kind))
            offer(request, kind, "");
        else if (text_index(paths, kind) >= 0)
            puts(":files");
        else if (g_str_equal(kind, "DIR"))
            puts(":folders");
        else if (g_str_has_prefix(kind, "RUN"))
            offer_runs(request);
        else if (g_str_equal(kind, "NODE") && (request->first_argument || !from_plan))
            (from_plan ? offer_nodes_of_plan : offer_nodes_of_run)(request);
        else if (g_str_equal(kind, "COMMAND") && syntax->command->run == command_help)
            offer_commands(request);
    }
}

/* The option that `word` names, if the next word is its value. */
static const GOptionEntry *awaiting_value(const GOptionEntry *options, const char *word) {
    for (const GOptionEntry *option = options; option->long_name && word[0] == '-'; option++)
        if (word[1] == '-' ? g_str_equal(word + 2, option->long_name)
                           : word[1] && word[1] == option->short_name && !word[2])
            return option->arg == G_OPTION_ARG_NONE ? NULL : option;
    return NULL;
}

static void offer_options(const struct request *request, const GOptionEntry *options) {
    for (const GOptionEntry *option = options; option->long_name; option++) {
        g_autofree char *word = g_strconcat("--", option->long_name, NULL);
        offer(request, word, option->description);
    }
    offer(request, "--help", "Explain this command");
}

static void complete(const struct command_syntax *syntax, void *data) {
    struct request *request = data;
    const GOptionEntry *open = NULL;
    int position = 0;
    for (int i = 0; i < request->n_words; i++) {
        const char *word = request->words[i];
        if (open && open->short_name == 'C')
            request->project = word;
        else if (!open && *word != '-' && position++ == 0)
            request->first_argument = word;
        open = open ? NULL : awaiting_value(syntax->options, word);
    }
    if (open) {
        offer_values(request, syntax, open->arg_description ?: "");
    } else if (*request->current == '-') {
        offer_options(request, syntax->options);
    } else if (position < syntax->usage.most) {
        g_auto(GStrv) placeholders = g_strsplit(syntax->usage.arguments, " ", -1);
        position = MIN(position, MAX((int)g_strv_length(placeholders) - 1, 0));
        /* An argument in brackets may be left out, so the next one is offered too. */
        for (char **each = placeholders + position; *each; each++) {
            offer_values(request, syntax, *each);
            if (**each != '[')
                break;
        }
    }
}

int command_complete(int argc, char **argv) {
    if (argc < 2)
        return EXIT_USAGE;
    const struct command_entry *named = argc > 2 ? commands_find(argv[1]) : NULL;
    int skipped = named ? 2 : 1;
    struct request request = {
        .words = argv + skipped, .n_words = argc - skipped - 1, .current = argv[argc - 1]};
    if (argc == 2) {
        offer_commands(&request);
        if (*request.current == '-')
            offer(&request, "--version", "Print the version");
    }
    commands_inspect(named ?: commands_at(0), complete, &request);
    return EXIT_PASSED;
}
