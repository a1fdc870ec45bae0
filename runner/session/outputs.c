#include "runner/session/outputs.h"

#include "runner/report/html.h"
#include "runner/report/report.h"
#include "runner/sandbox/restage.h"
#include "runner/session/errors.h"
#include "runner/store/files.h"
#include "runner/tree/reports.h"
#include "spec/text/path.h"

#include <sys/stat.h>
#include <unistd.h>

void outputs_clear(struct outputs *outputs) {
    for (enum output i = 0; i < OUTPUTS; i++)
        g_free(outputs->paths[i]);
}

bool outputs_any(const struct outputs *outputs) {
    bool any = outputs->json;
    for (enum output i = 0; i < OUTPUTS; i++)
        any |= outputs->paths[i] != NULL;
    return any;
}

char *outputs_spell(const struct outputs *outputs) {
    struct outputs copy = *outputs;
    const GOptionEntry entries[] = {OUTPUT_OPTIONS(copy)};
    GString *words = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        const char *path = entries[i].arg == G_OPTION_ARG_FILENAME ? *(char **)entries[i].arg_data : NULL;
        if (!path)
            continue;
        g_autofree char *quoted = g_shell_quote(path);
        g_string_append_printf(words, " --%s %s", entries[i].long_name, quoted);
    }
    return g_string_free(words, false);
}

bool outputs_check(const struct outputs *outputs, const struct plan *plan, const char *input) {
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; plan && i < plan->sources->len; i++)
        g_hash_table_add(taken, path_resolve(((const struct source *)plan->sources->pdata[i])->name, NULL));
    if (input)
        g_hash_table_add(taken, path_resolve(input, NULL));
    for (enum output i = 0; i < OUTPUTS; i++) {
        const char *path = outputs->paths[i];
        if (path && (!*path || *path == '-' || g_file_test(path, G_FILE_TEST_IS_DIR)))
            return !cli_fail(EXIT_USAGE, "'%s' is no file to write a report to" HINT "give a file's path",
                             path);
        if (path && !g_hash_table_add(taken, path_resolve(path, NULL)))
            return !cli_fail(EXIT_USAGE,
                             "%s is part of the plan, an input, or another report" HINT
                             "give each report a file of its own",
                             path);
    }
    return true;
}

void outputs_remove_stale(const struct outputs *outputs) {
    struct stat status;
    for (enum output i = 0; i < OUTPUTS; i++)
        if (outputs->paths[i] && lstat(outputs->paths[i], &status) == 0 && S_ISREG(status.st_mode))
            unlink(outputs->paths[i]);
}

/* A run, and where its files are. */
struct subject_run {
    const struct run_state *state;
    const char *archive;
    const struct run_folder *folder;
};

static bool save_patch(const struct subject_run *run, const char *path, GError **error) {
    if (!run->state->changes->len)
        return files_write(path, "", 0, error);
    g_auto(Restaged) unpacked = {0};
    if (!run->folder && !restaged_open(&unpacked, run->archive, error))
        return false;
    g_autofree char *own = g_build_filename((run->folder ?: unpacked.source)->path, STORE_PATCH, NULL);
    return files_copy(own, path, error);
}

static bool save_page(const struct subject_run *run, const char *path, GError **error) {
    g_auto(Restaged) unpacked = {0};
    return (run->folder || restaged_open(&unpacked, run->archive, error)) &&
           html_save(run->state, run->folder ?: unpacked.source, path, error);
}

static bool save_archive(const struct subject_run *run, const char *path, GError **error) {
    return !run->archive || files_copy(run->archive, path, error);
}

/* Each is made from the state alone, or else needs the run's files too. */
static const struct {
    report_writer *write;
    bool (*save)(const struct subject_run *run, const char *path, GError **error);
} writers[OUTPUTS] = {
    [OUTPUT_JUNIT] = {.write = report_junit},  [OUTPUT_CSV] = {.write = report_csv},
    [OUTPUT_HTML] = {.save = save_page},       [OUTPUT_MARKDOWN] = {.write = report_markdown},
    [OUTPUT_OTLP] = {.write = report_otlp},    [OUTPUT_PATCH] = {.save = save_patch},
    [OUTPUT_ARCHIVE] = {.save = save_archive},
};

static void note_reports(const struct outputs *outputs, const struct run_folder *folder) {
    g_autofree char *store = g_build_filename(folder->root, STORE_FOLDER, NULL);
    for (enum output i = 0; i < OUTPUTS; i++)
        if (outputs->paths[i])
            reports_note(store, outputs->paths[i]);
    if (outputs->json)
        reports_note(store, "/dev/stdout");
}

bool outputs_write(const struct outputs *outputs, const struct run_state *state, const char *archive,
                   const struct run_folder *folder) {
    g_autoptr(GError) error = NULL;
    bool ok = true;
    for (enum output i = 0; i < OUTPUTS; i++) {
        const char *path = outputs->paths[i];
        if (path)
            ok &= cli_tell(writers[i].write
                               ? report_save(writers[i].write, state, path, &error)
                               : writers[i].save(&(struct subject_run){state, archive, folder}, path, &error),
                           &error);
    }
    if (folder && outputs_any(outputs))
        note_reports(outputs, folder);
    if (outputs->json)
        report_json(state, stdout);
    return ok && cli_flush() && cli_tell(state_outputs_were_read(state, &error), &error);
}
