/* `fleetrun show` and `fleetrun report`: a stored run, for a person or in any report format. */
#include "runner/cli/cli.h"
#include "runner/report/console.h"
#include "runner/session/lookup.h"
#include "runner/session/outputs.h"

static void print_patches(const struct stored *stored, const struct attempt_state *attempt) {
    if (!attempt)
        return;
    print_patches(stored, attempt->earlier);
    g_autofree char *path =
        store_attempt_file(stored->folder, "patches", stored->node->id, attempt->index, "patch");
    g_autofree char *shown = cli_show_path(path);
    if (attempt->change && attempt->change->edits.count && g_file_test(path, G_FILE_TEST_EXISTS))
        printf("patch of attempt %ld: %s\n", attempt->index, shown);
}

static int present(const struct outputs *outputs, const struct stored *stored) {
    if (!outputs_any(outputs)) {
        console_show(stdout, stored->state, stored->node);
        if (stored->node && stored->folder)
            print_patches(stored, stored->node->newest);
    }
    return outputs_write(outputs, stored->state, stored->archive, stored->folder) ? EXIT_PASSED : EXIT_FAULT;
}

int command_show(int argc, char **argv) {
    g_autofree char *project = NULL;
    g_auto(Outputs) outputs = {0};
    g_auto(Stored) stored = {0};
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &outputs.json, "Print the run's report as JSON", NULL},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {"[RUN|ARCHIVE] [NODE]",
                                     "Shows how a run went, or each attempt of one node.", 0, 2};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    return (int)lookup_stored(project, argv + 1, &stored) ?: present(&outputs, &stored);
}

int command_report(int argc, char **argv) {
    g_autofree char *project = NULL;
    g_auto(Outputs) outputs = {0};
    g_auto(Stored) stored = {0};
    const GOptionEntry entries[] = {OUTPUT_OPTIONS(outputs), PROJECT_OPTION(project), G_OPTION_ENTRY_NULL};
    const struct usage_text usage = {"[RUN|ARCHIVE]", "Makes a run's reports again, from its events.", 0, 1};
    if (!cli_parse(&argc, &argv, entries, usage) || !outputs_check(&outputs, NULL, argv[1]))
        return EXIT_USAGE;
    return (int)lookup_named(project, argv[1], NULL, &stored) ?: present(&outputs, &stored);
}
