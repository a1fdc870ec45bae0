#include "runner/session/session.h"

#include "runner/engine/begin.h"
#include "runner/process/signals.h"
#include "runner/report/console.h"
#include "runner/report/github.h"
#include "runner/report/report.h"
#include "runner/session/answers.h"
#include "runner/session/lookup.h"
#include "runner/session/project_secrets.h"
#include "runner/session/prompter.h"
#include "runner/store/archive.h"
#include "runner/store/files.h"
#include "runner/store/history.h"
#include "runner/store/inbox.h"
#include "runner/store/runs.h"
#include "runner/tree/commits.h"
#include "spec/plan/template.h"
#include "spec/text/path.h"
#include "spec/text/text.h"
#include "verify/conclusion.h"

#include <string.h>
#include <unistd.h>

void session_clear(struct session *session) {
    g_clear_pointer(&session->recorder, recorder_free);
    g_clear_pointer(&session->folder, run_folder_free);
    cli_mask_errors(NULL);
    g_clear_pointer(&session->mask, mask_free);
    g_clear_pointer(&session->plan, plan_free);
    json_decref(session->params);
    json_decref(session->only);
    json_decref(session->from);
    g_strfreev(session->only_names);
    g_strfreev(session->from_names);
    outputs_clear(&session->outputs);
    g_strfreev(session->pairs);
    g_free(session->plan_path);
    g_free(session->plan_text);
    g_free(session->project);
    g_free(session->fleet);
    g_free(session->jobs);
}

static json_t *list_of(GStrv names) {
    json_t *list = names ? json_array() : NULL;
    for (; names && *names; names++)
        json_array_append_new(list, json_string(*names));
    return list;
}

bool session_read_options(struct session *session) {
    session->params = json_object();
    session->only = list_of(session->only_names);
    session->from = list_of(session->from_names);
    for (GStrv pair = session->pairs; pair && *pair; pair++) {
        size_t name = strcspn(*pair, "=");
        if (!(*pair)[name] ||
            json_object_setn_new(session->params, *pair, name, json_string(*pair + name + 1)) != 0)
            return !cli_fail(EXIT_USAGE, "cannot read the param '%.*s'" HINT "write -p NAME=VALUE, in UTF-8",
                             (int)strcspn(*pair, "=: "), *pair);
    }
    if (session->verbose && session->quiet)
        return !cli_fail(EXIT_USAGE, "-v and -q ask for opposites" HINT "give one of them");
    gint64 jobs = 0;
    if (session->jobs && !g_ascii_string_to_signed(session->jobs, 10, 1, G_MAXINT, &jobs, NULL))
        return !cli_fail(EXIT_USAGE, "'%s' is not a number of jobs" HINT "give -j a whole number, 1 or more",
                         session->jobs);
    session->options = (struct run_options){(int)jobs, session->fail_fast, session->no_cache, NULL, NULL};
    return true;
}

bool session_recall(struct session *session, const json_t *before, const char *root) {
    const char *fleet = json_text(before, "fleet"), *name;
    session->plan_path = g_canonicalize_filename(json_text(before, "plan") ?: "", root);
    session->plan_text = g_strdup(json_text(before, "text"));
    session->only = json_incref(json_object_get(before, "only"));
    session->from = json_incref(json_object_get(before, "from"));
    session->prints_answer = session->plan_text;
    if (!session->fleet && fleet)
        session->fleet = g_canonicalize_filename(fleet, root);
    session->options.jobs = session->options.jobs ?: (int)CLAMP(json_count(before, "jobs"), 0, G_MAXINT);
    session->options.fail_fast |= json_flag(before, "fail_fast");
    json_t *value;
    json_object_foreach(json_object_get(before, "given"), name, value) {
        if (json_object_get(session->params, name))
            continue;
        if (!json_is_string(value))
            return !cli_fail(EXIT_USAGE,
                             "the param '%s' held a secret, so it was not stored" HINT
                             "pass -p %s=VALUE again",
                             name, name);
        json_object_set(session->params, name, value);
    }
    return true;
}

void session_ask(struct session *session, const char *task, json_t *node, json_t *settings) {
    g_autofree char *literal = template_escape(task);
    json_object_set_new(node, "prompt", json_string(literal));
    g_autoptr(json_t) plan = json_pack("{ss s{sO}}", "name", "ask", "nodes", ASKED_NODE, node);
    json_object_update(plan, settings);
    session->plan_path = g_strdup("(ask)");
    session->plan_text = json_dumps(plan, JSON_INDENT(2));
}

void session_idle(struct session *session, const char *path) {
    session->plan_path = g_strdup(path);
    session->plan_text = g_strdup("nodes: {none: {run: 'true'}}");
}

static struct plan_request request_of(const struct session *session) {
    return (struct plan_request){session->plan_path,  session->fleet,     session->params,
                                 session->plan_text,  session->only,      session->from,
                                 session->to_inspect, session->elsewhere, session->bounds};
}

bool session_load(struct session *session) {
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct plan_request request = request_of(session);
    session->plan = plan_load(&request, diagnostics);
    session->mask = session->plan ? project_secrets_mask(session->plan) : NULL;
    cli_mask_errors(session->mask);
    g_autofree char *errors = session->plan ? NULL : diagnostics_render(diagnostics);
    if (errors) {
        cli_print_error(errors);
        github_annotate_plan(errors);
    }
    return session->plan && outputs_check(&session->outputs, session->plan, NULL);
}

bool session_archive(const struct run_folder *folder, const struct recorder *recorder, GError **error) {
    g_autofree char *report = g_build_filename(folder->path, STORE_REPORT, NULL);
    return report_save(report_json, recorder->state, report, error) && archive_run(folder, recorder, error);
}

static bool keep_record(struct session *session, GError **error) {
    const struct run_folder *folder = session->folder;
    if (access(folder->journal, F_OK) != 0) {
        (void)fputs("fleetrun: warning: " STORE_FOLDER
                    " was deleted during the run, and with it the logs so far" HINT
                    "keep it with `git clean -e /" STORE_FOLDER "`\n",
                    stderr);
        if (!restore_run(session->plan, folder, session->recorder, error))
            return false;
    }
    return session_archive(folder, session->recorder, error);
}

static void print_left_out(const struct run_state *state, FILE *out) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char *first = NULL;
    int count = 0;
    for (guint i = state->kept->len; i-- > 0;) {
        const struct edit *file = &g_array_index(state->kept, struct edit, i);
        if (g_hash_table_add(seen, (void *)file->path) && !file->after.mode) {
            first = file->path;
            count++;
        }
    }
    g_autofree char *name = first ? g_strescape(first, NULL) : NULL;
    if (name)
        (void)fprintf(out, "warning: the archive leaves out %d file%s for a secret or for size, such as %s\n",
                      count, plural(count), name);
}

static bool has_waiting_change(const struct run_state *state) {
    for (guint i = 0; i < state->landable->len; i++)
        if (state_change_waits(state, state->landable->pdata[i]))
            return true;
    return false;
}

static void print_where(const struct session *session, FILE *out, bool archived) {
    g_autofree char *archive = cli_show_path(session->folder->archive), *nearest = lookup_root(NULL);
    g_autofree char *root = cli_show_path(session->folder->root), *quoted = g_shell_quote(root);
    bool here = g_str_equal(nearest, session->folder->root);
    g_autofree char *own_patch = g_build_filename(session->folder->path, STORE_PATCH, NULL),
                    *patch = cli_show_path(own_patch);
    if (session->plan->land == LAND_PATCH && session->recorder->state->changes->len)
        (void)fprintf(out, "patch: %s%s\n", session->outputs.paths[OUTPUT_PATCH] ?: patch,
                      has_waiting_change(session->recorder->state)
                          ? " (incomplete: resume to check the waiting changes together and add them)"
                          : "");
    if (archived) {
        (void)fprintf(out, "archive: %s\n", archive);
        print_left_out(session->recorder->state, out);
    }
    g_autofree char *run = g_strconcat(session->folder->id, here ? NULL : " -C ", quoted, NULL);
    if (session->recorder->state->status == STATUS_FAILED)
        (void)fprintf(out, "to see more: fleetrun show %s\n", run);
    g_autoptr(GString) commands = g_string_new(NULL), printable = g_string_new(NULL);
    answers_list_commands(commands, session->recorder->state, run);
    text_append_printable(printable, commands->str);
    (void)fputs(printable->str, out);
    g_autofree char *reports = outputs_spell(&session->outputs);
    if (!run_succeeded(session->recorder->state->status))
        (void)fprintf(out, "to go on: fleetrun resume %s%s\n", run, reports);
    (void)fflush(out);
}

static struct console *open_console(const struct session *session, FILE *out) {
    enum verbosity verbosity = session->quiet     ? VERBOSITY_QUIET
                               : session->verbose ? VERBOSITY_VERBOSE
                                                  : VERBOSITY_USUAL;
    return console_new(out, verbosity, session->plan, session->folder);
}

static bool run_observed(struct session *session, struct console *console, struct prompter *prompter,
                         int *signal, GError **error) {
    struct plan_request request = request_of(session);
    outputs_remove_stale(&session->outputs);
    session->recorder->mask = session->mask;
    session->recorder->observer = prompter ? prompter_observer(prompter) : console_observer(console);
    session->options.is_asking = prompter ? prompter_is_asking(prompter) : NULL;
    bool ok = engine_run(session->plan, &request, session->folder, session->recorder, &session->options,
                         signal, error);
    session->recorder->observer = (struct observer){0};
    return ok;
}

bool session_run(struct session *session, FILE *out, int *signal, GError **error) {
    g_autoptr(Console) console = open_console(session, out);
    return run_observed(session, console, NULL, signal, error);
}

int session_carry_out(struct session *session) {
    g_autoptr(GError) error = NULL;
    struct recorder *recorder = session->recorder;
    FILE *out = session->outputs.json || session->prints_answer || session->is_aside ? stderr : stdout;
    g_autoptr(Console) console = open_console(session, out);
    g_autofree char *old_report = g_build_filename(session->folder->path, STORE_REPORT, NULL);
    unlink(old_report);
    unlink(session->folder->archive);
    int signal = 0;
    g_autoptr(Prompter) prompter = session->bounds ? NULL : prompter_new(out, console, session->folder);
    bool ok = run_observed(session, console, prompter, &signal, &error);
    g_clear_pointer(&prompter, prompter_free);
    g_autoptr(GError) archive_error = NULL;
    bool ended = recorder->state->seq && recorder->state->status != STATUS_RUNNING;
    bool archived = ended && !recorder->failure && keep_record(session, &archive_error);
    g_clear_pointer(&console, console_free);
    cli_tell(ok, &error);
    cli_tell(!archive_error, &archive_error);
    if (!ended)
        return EXIT_FAULT;
    if (!session->quiet || recorder->state->status == STATUS_WAITING)
        print_where(session, out, archived);
    if (!session->is_aside)
        cli_tell(github_summarise(recorder->state, &error), &error);
    const struct node_state *asked =
        session->prints_answer && !session->outputs.json ? state_node(recorder->state, ASKED_NODE) : NULL;
    g_autofree char *answer =
        asked && asked->status == STATUS_PASSED ? state_output(recorder->state, asked->attempt) : NULL;
    if (answer)
        puts(answer);
    if (!outputs_write(&session->outputs, recorder->state, archived ? session->folder->archive : NULL,
                       session->folder) ||
        !ok || !archived)
        return EXIT_FAULT;
    if (signal)
        return EXIT_SIGNAL_BASE + signal;
    if (recorder->state->status == STATUS_WAITING)
        return EXIT_WAITING;
    return run_succeeded(recorder->state->status) ? EXIT_PASSED : EXIT_FAILED;
}

static bool can_make_branches(const struct plan *plan, GError **error) {
    bool wants = plan->land == LAND_BRANCHES && plan->has_workspaces;
    g_autofree char *commit = wants ? commits_find(plan->project, "HEAD") : NULL;
    return !wants || commit ||
           fail(error,
                "branches need a commit to start from, and %s has none" HINT
                "run `git init` if need be, and commit the project",
                plan->project);
}

bool session_create(struct session *session, const char *root, GError **error) {
    signals_hold();
    session->folder = store_create_run(root, error);
    g_autofree char *mark = session->folder && session->is_aside
                                ? g_build_filename(session->folder->path, STORE_ASIDE, NULL)
                                : NULL;
    session->recorder = session->folder && (!mark || files_write(mark, "", 0, error))
                            ? recorder_open(session->folder->journal, JOURNAL_CREATE, error)
                            : NULL;
    return session->recorder;
}

int session_reopen(struct session *session) {
    g_autoptr(GError) error = NULL;
    if (!store_lock(session->folder, &error))
        return cli_fail(store_runner(session->folder) ? EXIT_USAGE : EXIT_FAULT, "%s", error->message);
    session->recorder = recorder_open(session->folder->journal, JOURNAL_APPEND, &error);
    if (!session->recorder)
        return cli_fail(EXIT_FAULT, "%s", error->message);
    if (!session_recall(session, session->recorder->state->request, session->folder->root) ||
        !session_load(session))
        return EXIT_USAGE;
    inbox_take(session->folder, session->recorder);
    signals_hold();
    return EXIT_PASSED;
}

static void warn_of_killed_run(const struct plan *plan, const char *root) {
    g_autoptr(GPtrArray) runs = runs_newest(root, 1, NULL);
    if (!runs->len)
        return;
    const struct run_folder *last = runs->pdata[0];
    g_auto(RunSummary) summary = history_summary(last);
    if (g_str_equal(summary.status, "interrupted") && g_strcmp0(summary.name, plan->name) == 0)
        (void)fprintf(stderr,
                      "warning: this starts afresh; `fleetrun resume %s` would keep the work of the run that "
                      "was killed\n",
                      last->id);
}

static void warn_of_missing_inputs(const struct plan *plan) {
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        if (node->trial && node->prompt && node->cell > 0 && !node->n_declared_inputs) {
            (void)fputs(
                "warning: a study lists no `inputs`, so the files that its agents and scripts read are not "
                "archived, and edits to them go unnoticed\n",
                stderr);
            return;
        }
    }
}

int session_start(struct session *session) {
    if (!session_load(session))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    if (!can_make_branches(session->plan, &error))
        return cli_fail(EXIT_USAGE, "%s", error->message);
    g_autofree char *root = project_root(session->plan->folder);
    /* These are worth knowing before agents are paid. */
    if (session->plan->has_agents && !session->quiet && !session->prints_answer && !session->is_aside) {
        warn_of_killed_run(session->plan, root);
        warn_of_missing_inputs(session->plan);
    }
    return session_create(session, root, &error) ? session_carry_out(session)
                                                 : cli_fail(EXIT_FAULT, "%s", error->message);
}
