#include "runner/cli/outputs.h"

#include "runner/cli/cli.h"
#include "runner/report/report.h"
#include "runner/store/files.h"
#include "runner/workspace/restage.h"
#include "spec/text/path.h"

#include <sys/stat.h>
#include <unistd.h>

#define DESTINATIONS(outputs)                                                                                \
    { (outputs)->junit, (outputs)->csv, (outputs)->archive, (outputs)->patch }

void outputs_clear(struct outputs *outputs) {
    g_free(outputs->junit);
    g_free(outputs->csv);
    g_free(outputs->archive);
    g_free(outputs->patch);
}

bool outputs_any(const struct outputs *outputs) {
    return outputs->json || outputs->junit || outputs->csv || outputs->archive || outputs->patch;
}

bool outputs_check(const struct outputs *outputs, const struct plan *plan, const char *input) {
    const char *destinations[] = DESTINATIONS(outputs);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; plan && i < plan->sources->len; i++)
        g_hash_table_add(taken, path_resolve(((const struct source *)plan->sources->pdata[i])->name, NULL));
    if (input)
        g_hash_table_add(taken, path_resolve(input, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(destinations); i++) {
        const char *path = destinations[i];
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
    const char *destinations[] = DESTINATIONS(outputs);
    struct stat status;
    for (size_t i = 0; i < G_N_ELEMENTS(destinations); i++)
        if (destinations[i] && lstat(destinations[i], &status) == 0 && S_ISREG(status.st_mode))
            unlink(destinations[i]);
}

static bool write_patch(const struct run_state *state, const char *archive, const struct run_folder *folder,
                        const char *path, GError **error) {
    if (!state->changes->len)
        return files_write(path, "", 0, error);
    g_auto(Restaged) unpacked = {0};
    if (!folder && !restaged_open(&unpacked, archive, error))
        return false;
    g_autofree char *own = g_build_filename((folder ?: unpacked.source)->path, STORE_PATCH, NULL);
    return files_copy(own, path, error);
}

bool outputs_write(const struct outputs *outputs, const struct run_state *state, const char *archive,
                   const struct run_folder *folder) {
    g_autoptr(GError) error = NULL;
    bool ok = !outputs->junit || cli_tell(report_save(report_junit, state, outputs->junit, &error), &error);
    if (outputs->csv)
        ok &= cli_tell(report_save(report_csv, state, outputs->csv, &error), &error);
    if (outputs->archive && archive)
        ok &= cli_tell(files_copy(archive, outputs->archive, &error), &error);
    if (outputs->patch)
        ok &= cli_tell(write_patch(state, archive, folder, outputs->patch, &error), &error);
    if (outputs->json)
        report_json(state, stdout);
    return ok && cli_flush();
}
