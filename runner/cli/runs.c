/* `fleetrun runs`, `cancel` and `gc`: the project's runs as a whole. */
#include "runner/store/runs.h"
#include "runner/cli/cli.h"
#include "runner/report/report.h"
#include "runner/session/lookup.h"
#include "runner/store/history.h"
#include "runner/tree/land.h"
#include "spec/text/quantity.h"
#include "spec/text/text.h"
#include "verify/conclusion.h"

enum { RUNS_LISTED = 20, RUNS_KEPT = 20 };

static void list_run(GString *out, const struct run_folder *folder) {
    g_auto(RunSummary) run = history_summary(folder);
    g_autofree char *name = text_one_line(run.name ?: "", 80);
    g_string_append_printf(out, "%s  %-11s  %8s  ", folder->id, run.status,
                           run.name ? duration_format(run.duration).text : "");
    text_append_printable(out, name);
    g_string_append(out,
                    g_str_equal(run.status, status_names[STATUS_SKIPPED]) ? ": " NOTHING_RAN "\n" : "\n");
}

int command_runs(int argc, char **argv) {
    g_autofree char *project = NULL;
    gboolean json = false, all = false;
    int limit = RUNS_LISTED;
    const GOptionEntry entries[] = {
        {"limit", 'n', 0, G_OPTION_ARG_INT, &limit, "List this many (default: 20)", "N"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "List every run", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the list as JSON", NULL},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    if (!cli_parse(&argc, &argv, entries,
                   (struct usage_text){"", "Lists the project's runs, newest first.", 0, 0}))
        return EXIT_USAGE;
    if (limit < 0)
        return cli_fail(EXIT_USAGE, "%d is not a number of runs" HINT "give -n a whole number", limit);
    g_autofree char *root = lookup_root(project);
    guint older;
    g_autoptr(GPtrArray) folders = runs_newest(root, all ? G_MAXUINT : (guint)limit, &older);
    g_autoptr(GString) out = g_string_new(NULL);
    if (json)
        runs_put(out, NULL, folders);
    for (guint i = 0; !json && i < folders->len; i++)
        list_run(out, folders->pdata[i]);
    report_flush(g_string_append(out, json ? "\n" : ""), stdout);
    bool ok = cli_flush();
    if (older)
        (void)fprintf(stderr, "and %u older; see --all\n", older);
    else if (!folders->len && !json)
        (void)fprintf(stderr, "there are no runs in %s\n", root);
    return ok ? EXIT_PASSED : EXIT_FAULT;
}

static struct run_folder *newest_live_run(const char *project) {
    g_autofree char *root = lookup_root(project);
    g_autoptr(GPtrArray) ids = store_list_runs(root);
    for (guint i = 0; i < ids->len; i++) {
        g_autoptr(RunFolder) folder = store_run(root, ids->pdata[i]);
        if (store_runner(folder))
            return g_steal_pointer(&folder);
    }
    return NULL;
}

int command_cancel(int argc, char **argv) {
    g_autofree char *project = NULL;
    const GOptionEntry entries[] = {PROJECT_OPTION(project), G_OPTION_ENTRY_NULL};
    const struct usage_text usage = {
        "[RUN]", "Stops the named run, or the newest one under way, and waits for its reports.", 0, 1};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    g_autoptr(RunFolder) folder = (argv[1] ? NULL : newest_live_run(project)) ?: lookup_run(project, argv[1]);
    if (!folder)
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    pid_t runner = runs_cancel(folder, &error);
    if (runner < 0 || !runs_await_stop(folder, runner, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    printf(runner ? "stopped run %s\n" : "run %s is not under way\n", folder->id);
    return EXIT_PASSED;
}

struct sweep {
    int keep;
    gint64 older_than;
    gboolean dry_run;
};

/* A question is open, or its answer has yet to take effect. */
static bool has_approval_pending(const struct run_state *state, const struct node_state *node) {
    if (node->status != STATUS_PASSED)
        return node->approval.subject && node->status != STATUS_SKIPPED && !state_has_verdict(node);
    const struct change *change = state_accepted_change(node);
    return node->approval.subject && state_change_waits(state, change) && change->status == CHANGE_PENDING;
}

/* A run that was stopped, or timed out, may be waiting too. */
static bool is_waiting(const struct run_folder *folder) {
    g_auto(RunSummary) summary = history_summary(folder);
    int status = text_index(status_names, summary.status);
    g_autoptr(Recorder) recorder =
        status != STATUS_PASSED ? recorder_open(folder->journal, JOURNAL_READ, NULL) : NULL;
    for (guint i = 0; recorder && i < recorder->state->nodes->len; i++)
        if (has_approval_pending(recorder->state, recorder->state->nodes->pdata[i]))
            return true;
    return status == STATUS_WAITING;
}

static int sweep_runs(const char *root, struct sweep sweep) {
    g_autoptr(GPtrArray) ids = store_list_runs(root);
    int removed = 0, seen = 0, status = EXIT_PASSED;
    for (guint i = 0; i < ids->len; i++) {
        g_autoptr(RunFolder) folder = store_run(root, ids->pdata[i]);
        g_autoptr(GError) error = NULL;
        bool begun = store_has_begun(folder);
        /* One that has not begun is either just starting, or was killed as it did. */
        gint64 least_age = begun ? sweep.older_than : G_TIME_SPAN_MINUTE;
        if ((begun && seen++ < sweep.keep) || store_runner(folder) || store_idle_time(folder) < least_age ||
            (begun && is_waiting(folder)))
            continue;
        if (sweep.dry_run)
            printf("would remove %s\n", folder->id);
        if (sweep.dry_run || cli_tell(store_lock(folder, &error) && store_remove(folder, &error), &error))
            removed++;
        else
            status = EXIT_FAULT;
    }
    if (!sweep.dry_run)
        printf("removed %d run%s, kept %u\n", removed, plural(removed), ids->len - (guint)removed);
    return status;
}

int command_gc(int argc, char **argv) {
    g_autofree char *project = NULL, *age = NULL, *keep = NULL;
    struct sweep sweep = {0};
    const GOptionEntry entries[] = {
        {"keep", 0, 0, G_OPTION_ARG_FILENAME, &keep,
         "Keep the newest N (default: 20, or none with --older-than)", "N"},
        {"older-than", 0, 0, G_OPTION_ARG_FILENAME, &age,
         "Remove only runs untouched for this long, such as 30d", "AGE"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &sweep.dry_run, "Say what would go, and remove nothing", NULL},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "", "Removes old runs with their archives, but never one that is under way or waits for approval.", 0,
        0};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    gint64 count = age ? 0 : RUNS_KEPT;
    if (keep && !g_ascii_string_to_signed(keep, 10, 0, G_MAXINT, &count, NULL))
        return cli_fail(EXIT_USAGE, "'%s' is not a number of runs" HINT "give --keep a whole number", keep);
    if (age && !duration_parse(age, &sweep.older_than))
        return cli_fail(EXIT_USAGE,
                        "'%s' is not an age" HINT "give a positive number with a unit, such as 12h or 30d",
                        age);
    sweep.keep = (int)count;
    g_autofree char *root = lookup_root(project);
    /* Undoing an unfinished landing needs the files of the run that began it. */
    g_autofree char *store = g_build_filename(root, STORE_FOLDER, NULL);
    g_autoptr(GError) error = NULL;
    if (!sweep.dry_run && !land_recover(store, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    int status = sweep_runs(root, sweep);
    if (!sweep.dry_run)
        project_collect(root);
    return status;
}
