/* `fleetrun PLAN`: loads the plan, runs it, and writes its reports and its archive. */
#include "runner/cli/cli.h"

#include "runner/engine/begin.h"
#include "runner/report/console.h"
#include "runner/report/report.h"
#include "runner/store/archive.h"
#include "runner/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct arguments {
    char *jobs, *fleet, *junit, *archive;
    GStrv params;
    gboolean fail_fast, json;
} Arguments;

static void arguments_clear(struct arguments *arguments) {
    g_free(arguments->jobs);
    g_free(arguments->fleet);
    g_free(arguments->junit);
    g_free(arguments->archive);
    g_strfreev(arguments->params);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool read_params(GStrv pairs, json_t *params) {
    for (; pairs && *pairs; pairs++) {
        const char *equals = strchr(*pairs, '=');
        if (!equals ||
            json_object_setn_new(params, *pairs, (size_t)(equals - *pairs), json_string(equals + 1)) != 0)
            return !cli_fail(EXIT_USAGE, "cannot read the param '%s'" HINT "write -p NAME=VALUE, in UTF-8",
                             *pairs);
    }
    return true;
}

static bool read_options(const struct arguments *arguments, struct run_options *options) {
    gint64 jobs = 0;
    if (arguments->jobs && !g_ascii_string_to_signed(arguments->jobs, 10, 1, G_MAXINT, &jobs, NULL))
        return !cli_fail(EXIT_USAGE, "'%s' is not a number of jobs" HINT "give -j a whole number, 1 or more",
                         arguments->jobs);
    *options = (struct run_options){(int)jobs, arguments->fail_fast};
    return true;
}

static struct plan *load(const struct plan_request *request) {
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct plan *plan = plan_load(request, diagnostics);
    g_autofree char *errors = plan ? NULL : diagnostics_render(diagnostics);
    if (errors)
        (void)fputs(errors, stderr);
    return plan;
}

static bool check_destinations(const struct arguments *arguments, const struct plan *plan) {
    const char *destinations[] = {arguments->junit, arguments->archive};
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plan->sources->len; i++)
        g_hash_table_add(taken, g_strdup(((const struct source *)plan->sources->pdata[i])->path));
    for (size_t i = 0; i < G_N_ELEMENTS(destinations); i++) {
        const char *path = destinations[i];
        if (path && (!*path || *path == '-' || g_file_test(path, G_FILE_TEST_IS_DIR)))
            return !cli_fail(EXIT_USAGE, "'%s' is no file to write a report to" HINT "give a file's path",
                             path);
        if (path && !g_hash_table_add(taken, g_canonicalize_filename(path, NULL)))
            return !cli_fail(
                EXIT_USAGE,
                "%s is part of the plan, or another report" HINT "give each report a file of its own", path);
    }
    return true;
}

/* Prints an error, if there is one, and goes on: one output that cannot be written must not cost the others.
 */
static bool tell(bool ok, GError **error) {
    if (!ok)
        cli_fail(EXIT_FAULT, "%s", (*error)->message);
    g_clear_error(error);
    return ok;
}

static bool deliver(const struct arguments *arguments, const struct run_folder *folder,
                    struct recorder *recorder, FILE *console) {
    g_autoptr(GError) error = NULL;
    g_autofree char *report = g_build_filename(folder->path, STORE_REPORT, NULL);
    bool ok = !arguments->junit ||
              tell(report_save(report_junit, recorder->state, arguments->junit, &error), &error);
    bool archived = !recorder->failure && tell(report_save(report_json, recorder->state, report, &error) &&
                                                   archive_run(folder, recorder->journal, &error),
                                               &error);
    if (archived) {
        g_autofree char *shown = cli_show_path(folder->archive);
        (void)fprintf(console, "archive: %s\n", shown);
        ok &= !arguments->archive || tell(files_copy(folder->archive, arguments->archive, &error), &error);
    }
    if (arguments->json) {
        (void)fflush(console);
        report_json(recorder->state, stdout);
        /* A reader that has seen enough and left is no fault. */
        ok &= tell((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ||
                       fail_errno(&error, "cannot print the report"),
                   &error);
    }
    return ok && archived;
}

static int run_plan(const struct arguments *arguments, const struct plan_request *request,
                    const struct run_options *options) {
    g_autoptr(Plan) plan = load(request);
    if (!plan || !check_destinations(arguments, plan))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    g_autofree char *root = store_project_root(plan->folder);
    g_autoptr(RunFolder) folder = store_create_run(root, &error);
    g_autoptr(Recorder) recorder = folder ? recorder_open(folder->journal, JOURNAL_CREATE, &error) : NULL;
    if (!recorder || !begin_run(plan, request, options, folder, recorder, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);

    FILE *console = arguments->json ? stderr : stdout;
    recorder->observer = console_observer(console);
    int signal = 0;
    bool ok = tell(engine_run(plan, folder, recorder, options, &signal, &error), &error);
    if (ok && access(folder->journal, F_OK) != 0) {
        (void)fputs("fleetrun: warning: " STORE_FOLDER
                    " was deleted during the run, and with it the logs so far" HINT
                    "keep it with `git clean -e /" STORE_FOLDER "`\n",
                    stderr);
        ok = tell(restore_run(plan, folder, recorder, &error), &error);
    }
    if (!deliver(arguments, folder, recorder, console) || !ok)
        return EXIT_FAULT;
    if (signal)
        return EXIT_SIGNAL_BASE + signal;
    return recorder->state->status == STATUS_PASSED ? EXIT_PASSED : EXIT_FAILED;
}

int command_run(int argc, char **argv) {
    g_auto(Arguments) arguments = {0};
    const GOptionEntry entries[] = {
        {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &arguments.jobs,
         "Run at most N nodes at once (default: the plan's concurrency, or the cores)", "N"},
        {"param", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.params, "Set one of the plan's params",
         "NAME=VALUE"},
        {"fleet", 0, 0, G_OPTION_ARG_FILENAME, &arguments.fleet, "Use this fleet in place of the plan's",
         "FILE"},
        {"fail-fast", 0, 0, G_OPTION_ARG_NONE, &arguments.fail_fast, "Stop everything at the first failure",
         NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &arguments.json, "Print the report as JSON; the log goes to stderr",
         NULL},
        {"junit", 0, 0, G_OPTION_ARG_FILENAME, &arguments.junit, "Write the report as JUnit XML", "FILE"},
        {"archive", 0, 0, G_OPTION_ARG_FILENAME, &arguments.archive, "Copy the run's archive here", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "PLAN", "Runs a plan: a graph of commands and agents, judged by its checks.", 1, 1};
    g_autoptr(json_t) params = json_object();
    struct run_options options;
    if (!cli_parse(&argc, &argv, entries, usage) || !read_params(arguments.params, params) ||
        !read_options(&arguments, &options))
        return EXIT_USAGE;
    return run_plan(&arguments, &(struct plan_request){argv[1], arguments.fleet, params}, &options);
}
