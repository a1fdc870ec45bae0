/* `fleetrun attribute`: where and how runs went wrong, ours or another tool's. */
#include "runner/cli/cli.h"
#include "runner/cli/judge.h"
#include "runner/session/lookup.h"
#include "runner/store/files.h"
#include "runner/traces/present.h"
#include "spec/plan/secrets.h"
#include "spec/text/text.h"

#include <stdio.h>
#include <string.h>

struct audience {
    gboolean json, summarise;
    bool csv_on_stdout;
    const char *csv; /* NULL unless it is wanted */
    GString *rows;
    struct summary summary, judged;
    struct judge *judge; /* or NULL */
    const char *project;
    const struct mask *mask;
    enum exit_status status;
};

/* A stored run was masked with the secrets of its day, which need not be ours. */
static void hide_secrets(const struct audience *audience, GString *text) {
    g_autofree char *masked = mask_text(audience->mask, text->str);
    if (masked)
        g_string_assign(text, masked);
}

static void print_all(const struct audience *audience, GString *text) {
    hide_secrets(audience, text);
    (void)fwrite(text->str, 1, text->len, stdout);
    g_string_truncate(text, 0);
}

static void visit(void *data, struct trace_source *source) {
    struct audience *audience = data;
    g_autoptr(GString) out = g_string_new(NULL);
    if (audience->judge)
        judge_answer(audience->judge, source, audience->project);
    summary_add(&audience->judged, source);
    if (audience->csv)
        present_csv(audience->rows, source);
    if (audience->summarise)
        summary_add(&audience->summary, source);
    else if (audience->json)
        present_json(out, source);
    else if (!audience->csv_on_stdout)
        present_text(out, source);
    print_all(audience, audience->csv_on_stdout ? audience->rows : out);
}

static void complain(void *data, const char *message) {
    struct audience *audience = data;
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, valid);
    hide_secrets(audience, printable);
    cli_fail(EXIT_USAGE, "%s", printable->str);
    audience->status = MAX(audience->status, EXIT_USAGE);
}

static enum exit_status read_argument(const struct trace_visitor *visitor, const char *project,
                                      const char *argument) {
    if (g_str_equal(argument, "-") || !lookup_may_name_run(argument) ||
        g_file_test(argument, G_FILE_TEST_EXISTS)) {
        traces_read_path(argument, visitor);
        return EXIT_PASSED;
    }
    g_auto(Stored) stored = {0};
    enum exit_status status = lookup_named(project, argument, NULL, &stored);
    if (!status)
        traces_read_run(stored.state->id, stored.state, visitor);
    return status;
}

static void stay_quiet(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *message) {
}

static int consult(struct judge *judge, const char *project, const struct mask *mask, GStrv names) {
    for (; *names; names++) {
        if (g_str_equal(*names, "-") || (g_file_test(*names, G_FILE_TEST_EXISTS) &&
                                         !g_file_test(*names, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR)))
            return cli_fail(EXIT_USAGE, "--judge reads each trace twice, and so cannot read a pipe" HINT
                                        "save it to a file");
        enum exit_status status =
            read_argument(&(struct trace_visitor){judge_gather, stay_quiet, judge, mask}, project, *names);
        if (status)
            return (int)status;
    }
    return judge_consult(judge);
}

/* `--csv *.json` must not cost the first trace. */
static bool may_overwrite(const char *path) {
    g_autoptr(GBytes) old = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? files_map(path) : NULL;
    return !old || !g_bytes_get_size(old) || g_str_has_suffix(path, ".csv") ||
           (g_bytes_get_size(old) >= strlen("file,") &&
            memcmp(g_bytes_get_data(old, NULL), "file,", strlen("file,")) == 0);
}

static bool check_csv(const struct audience *audience, const char *path) {
    if (audience->csv_on_stdout && (audience->json || audience->summarise))
        return !cli_fail(EXIT_USAGE,
                         "--csv - cannot share stdout with --json or --summary" HINT "give --csv a file");
    if (audience->csv_on_stdout)
        return true;
    if (!*path || *path == '-' || g_file_test(path, G_FILE_TEST_IS_DIR))
        return !cli_fail(EXIT_USAGE,
                         "'%s' is no file to write CSV to" HINT "give a file's path, or - for stdout", path);
    return may_overwrite(path) ||
           !cli_fail(EXIT_USAGE,
                     "--csv would overwrite %s, which is no CSV file" HINT "give it a file of its own", path);
}

static int conclude(const struct audience *audience) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    if (audience->summarise)
        (audience->json ? summary_json : summary_text)(out, &audience->summary);
    if (audience->summarise && audience->judge)
        (audience->json ? summary_json : summary_text)(out, &audience->judged);
    print_all(audience, audience->csv_on_stdout ? audience->rows : out);
    hide_secrets(audience, audience->rows);
    bool saved =
        !audience->csv || audience->csv_on_stdout ||
        cli_tell(files_write(audience->csv, audience->rows->str, audience->rows->len, &error), &error);
    return cli_flush() && saved ? (int)audience->status : EXIT_FAULT;
}

int command_attribute(int argc, char **argv) {
    g_autofree char *project = NULL, *csv = NULL;
    g_autoptr(Mask) mask = secrets_mask(NULL);
    g_auto(Judge) judge = {0};
    struct audience audience = {.judged.of_judge = true, .mask = mask};
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &audience.json, "Print a line of JSON for each trace", NULL},
        {"csv", 0, 0, G_OPTION_ARG_FILENAME, &csv, "Write a row for each trace; - for stdout", "FILE"},
        {"summary", 0, 0, G_OPTION_ARG_NONE, &audience.summarise, "Print only how often each mode was found",
         NULL},
        {"judge", 0, 0, G_OPTION_ARG_STRING, &judge.name,
         "Add this agent's opinion, or those in the archive of a judge's run", "AGENT"},
        {"fleet", 0, 0, G_OPTION_ARG_FILENAME, &judge.session.fleet, "The fleet that the judge is in",
         "FILE"},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "FILE|FOLDER|RUN…", "Says where and how runs went wrong, from archives and other tools' traces.", 1,
        G_MAXINT};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    audience.csv_on_stdout = g_strcmp0(csv, "-") == 0;
    if (csv && !check_csv(&audience, csv))
        return EXIT_USAGE;
    g_autoptr(GString) rows = g_string_new(NULL);
    audience.csv = csv;
    audience.rows = rows;
    present_csv_header(rows);
    int status = judge.name ? consult(&judge, project, mask, argv + 1) : 0;
    if (status)
        return status;
    audience.judge = judge.name ? &judge : NULL;
    audience.project = project;
    for (char **name = argv + 1; *name; name++) {
        enum exit_status read =
            read_argument(&(struct trace_visitor){visit, complain, &audience, mask}, project, *name);
        audience.status = MAX(audience.status, read);
    }
    audience.status = MAX(audience.status, judge.failed ? EXIT_FAILED : EXIT_PASSED);
    return conclude(&audience);
}
