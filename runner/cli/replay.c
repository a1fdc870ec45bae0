/* `fleetrun replay`: an archive's report from its events, or its checks and contracts carried out again. */
#include "runner/cli/cli.h"
#include "runner/job/recording.h"
#include "runner/process/signals.h"
#include "runner/report/console.h"
#include "runner/report/report.h"
#include "runner/sandbox/restage.h"
#include "runner/session/lookup.h"
#include "runner/session/session.h"
#include "runner/store/files.h"
#include "runner/store/unpack.h"
#include "spec/text/path.h"
#include "spec/text/text.h"
#include "verify/conclusion.h"

#include <unistd.h>

static bool gives_report(const struct run_state *state, const struct digest *sum) {
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    report_json(state, stream);
    return fclose(stream) == 0 && g_str_equal(digest_of(text, size).hex, sum->hex);
}

static int recompute(const char *archive, const struct outputs *outputs) {
    g_autoptr(GError) error = NULL;
    struct digest sum;
    g_auto(Stored) stored = {.state = unpack_state_and_sum(archive, &sum, &error)};
    if (!stored.state)
        return cli_fail(EXIT_FAULT, "%s", error->message);
    if (!gives_report(stored.state, &sum))
        cli_print_error("fleetrun: warning: the archive's own " STORE_REPORT
                        " is not what its events give" HINT
                        "it was edited, or written by another version; this report is from the events\n");
    if (!outputs_any(outputs))
        console_show(stdout, stored.state, NULL);
    return outputs_write(outputs, stored.state, archive, NULL) ? EXIT_PASSED : EXIT_FAULT;
}

/* The project that we are in, if it is the one that the run was of. */
static char *find_base(const struct restaged *restaged) {
    g_autofree char *root = lookup_root(NULL);
    g_autofree char *plan = g_build_filename(root, path_within(restaged->home, restaged->plan_path), NULL);
    g_autoptr(RunFolder) run = store_run(root, restaged->source->id);
    bool is_new_plan = g_strcmp0(plan, restaged->new_plan) == 0;
    g_autofree char *git = g_build_filename(root, ".git", NULL);
    return (access(run->path, F_OK) == 0 ||
            (access(plan, F_OK) == 0 && (!is_new_plan || access(git, F_OK) == 0))) &&
                   g_str_equal(restaged->home, restaged->root)
               ? g_steal_pointer(&root)
               : NULL;
}

static bool load(struct session *session, struct restaged *restaged) {
    const json_t *before = restaged->recorded->state->request;
    json_t *value;
    const char *name;
    json_object_foreach(json_object_get(before, "given"), name, value) {
        if (!json_object_get(session->params, name))
            json_object_set_new(session->params, name, json_string(json_string_value(value) ?: "***"));
    }
    session_recall(session, before, restaged->home);
    g_free(session->plan_path);
    session->plan_path = g_strdup(restaged->plan_path);
    if (restaged->new_plan)
        g_clear_pointer(&session->plan_text, g_free);
    session->elsewhere =
        (struct plan_elsewhere){restaged_locate, restaged, .globbed = json_object_get(before, "globs")};
    if (!session_load(session))
        return false;
    struct plan *plan = session->plan;
    if (!g_str_equal(plan->project, restaged->root))
        return !cli_fail(EXIT_USAGE,
                         "the plan's `dir` leads out of its project, so its checks cannot run elsewhere" HINT
                         "use --plan, with a copy whose `dir` is inside");
    plan->has_inputs = false;
    plan->timeout = 0;
    plan->fleet.launcher = NULL;
    plan->fleet.policy.writable = (struct strings){0};
    return true;
}

static int conclude(const struct session *session, const struct restaged *restaged, FILE *out,
                    bool has_base) {
    const struct run_state *now = session->recorder->state, *then = restaged->recorded->state;
    gint64 differing = 0;
    for (guint i = 0; i < now->nodes->len; i++)
        differing += ((const struct node_state *)now->nodes->pdata[i])->difference != NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < then->nodes->len; i++) {
        const struct node_state *node = then->nodes->pdata[i];
        if (!state_node(now, node->id) && ++differing)
            g_string_append_printf(text, "DIFFERS    %s: it was %s, and is no longer in the plan\n", node->id,
                                   status_names[node->status]);
    }
    if (differing)
        g_string_append_printf(text, "recheck: %ld verdict%s from the archive's\n", differing,
                               differing == 1 ? " differs" : "s differ");
    else
        g_string_append(text, "recheck: every verdict is the archive's\n");
    if (differing && !has_base)
        g_string_append(
            text,
            "hint: the checks saw only the archive's files; if they need more, give a checkout with -C\n");
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text->str);
    report_flush(printable, out);
    bool stands = !differing && !restaged->new_plan;
    if (!outputs_write(&session->outputs, stands ? then : now, NULL,
                       stands ? restaged->source : session->folder))
        return EXIT_FAULT;
    return stands || (restaged->new_plan && run_succeeded(now->status)) ? EXIT_PASSED : EXIT_FAILED;
}

static bool begin(struct session *session, const struct restaged *restaged, GError **error) {
    session->folder = store_run(restaged->root, restaged->source->id);
    g_autofree char *recorded = g_build_filename(restaged->source->path, STORE_BLOBS, NULL),
                    *blobs = g_build_filename(session->folder->path, STORE_BLOBS, NULL);
    if (!restaged_take_scripts(restaged, session->plan, error) ||
        !store_hide_from_git(restaged->root, error) || !files_make_parent(blobs, error) ||
        (access(recorded, F_OK) == 0 && rename(recorded, blobs) != 0 &&
         !fail_errno(error, "cannot write %s", blobs)))
        return false;
    session->recorder = recorder_open(session->folder->journal, JOURNAL_CREATE, error);
    return session->recorder;
}

static int recheck(struct session *session, struct restaged *restaged, const char *archive) {
    g_autoptr(GError) error = NULL;
    signals_hold();
    if (!restaged_open(restaged, archive, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    g_autofree char *base = session->project ? path_resolve(session->project, NULL) : find_base(restaged);
    g_autoptr(Recording) recording =
        restaged_fill(restaged, base, &error) ? recording_new(restaged->recorded, &error) : NULL;
    if (!recording)
        return cli_fail(EXIT_FAULT, "%s", error->message);
    if (!load(session, restaged))
        return EXIT_USAGE;
    if (!begin(session, restaged, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    FILE *out = session->outputs.json ? stderr : stdout;
    (void)fprintf(out, "replaying  run %s on the archive's files%s\n", restaged->source->id,
                  base ? ", over a copy of the project" : "");
    session->options = (struct run_options){.jobs = session->options.jobs ?: (int)g_get_num_processors(),
                                            .recording = recording};
    int signal = 0;
    if (!session_run(session, out, &signal, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    return signal ? EXIT_SIGNAL_BASE + signal : conclude(session, restaged, out, base);
}

int command_replay(int argc, char **argv) {
    g_auto(Restaged) restaged = {0};
    g_auto(Session) session = {0};
    gboolean rechecks = false;
    g_autofree char *plan = NULL;
    const GOptionEntry entries[] = {
        {"recheck", 0, 0, G_OPTION_ARG_NONE, &rechecks,
         "Put the recorded work back, and run the checks again", NULL},
        {"plan", 0, 0, G_OPTION_ARG_FILENAME, &plan, "The same, under this plan's checks and contracts",
         "NEW"},
        {"project", 'C', 0, G_OPTION_ARG_FILENAME, &session.project,
         "Take the files that the archive lacks from a copy of this folder", "DIR"},
        JOBS_OPTION(session),
        PARAM_OPTION(session),
        FLEET_OPTION(session),
        REPORT_OPTIONS(session.outputs),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {"ARCHIVE",
                                     "Verifies an archive, and makes its report again from the events.\n"
                                     "Without --recheck or --plan it runs nothing.",
                                     1, 1};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session) ||
        !outputs_check(&session.outputs, NULL, argv[1]))
        return EXIT_USAGE;
    if (access(argv[1], F_OK) != 0)
        return cli_fail(EXIT_USAGE,
                        "there is no archive %s" HINT "a run's is " STORE_RUNS "/ID" STORE_ARCHIVE_SUFFIX,
                        argv[1]);
    if (!rechecks && !plan && (session.project || session.jobs || session.pairs || session.fleet))
        return cli_fail(EXIT_USAGE,
                        "-C, -j, -p and --fleet are for running the checks again" HINT "add --recheck");
    if (!rechecks && !plan)
        return recompute(argv[1], &session.outputs);
    g_autofree char *new_plan = plan ? path_resolve_folder(plan, NULL) : NULL,
                    *new_fleet = session.fleet ? path_resolve_folder(session.fleet, NULL) : NULL;
    restaged.new_plan = new_plan;
    restaged.new_fleet = new_fleet;
    return recheck(&session, &restaged, argv[1]);
}
