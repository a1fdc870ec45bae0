#include "runner/session/lookup.h"

#include "runner/store/unpack.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <string.h>

char *lookup_root(const char *from) {
    g_autofree char *start = path_resolve(from ?: ".", NULL);
    return path_nearest(start, (const char *[]){STORE_FOLDER, ".git", NULL});
}

bool lookup_may_name_run(const char *name) {
    return g_str_equal(name, "latest") || store_is_id(name);
}

struct run_folder *lookup_run(const char *from, const char *name) {
    g_autofree char *root = lookup_root(from);
    g_autoptr(GPtrArray) ids = store_list_runs(root);
    g_autoptr(RunFolder) found = NULL;
    bool latest = !name || g_str_equal(name, "latest");
    for (guint i = 0; i < ids->len && !(latest && found); i++) {
        if (!latest &&
            !(*name && (g_str_has_prefix(ids->pdata[i], name) || g_str_has_suffix(ids->pdata[i], name))))
            continue;
        g_autoptr(RunFolder) folder = store_run(root, ids->pdata[i]);
        if (!store_has_begun(folder) || (latest && store_is_aside(folder)))
            continue;
        if (found) {
            cli_fail(EXIT_USAGE, "'%s' names more than one run" HINT "give more of its id; see fleetrun runs",
                     name);
            return NULL;
        }
        found = g_steal_pointer(&folder);
    }
    if (!found && latest)
        cli_fail(EXIT_USAGE, "there are no runs in %s" HINT "run a plan, or name its folder with -C", root);
    else if (!found)
        cli_fail(EXIT_USAGE, "there is no run '%s' in %s" HINT "see fleetrun runs", name, root);
    return g_steal_pointer(&found);
}

static enum exit_status open_run(const char *from, const char *name, struct stored *stored) {
    g_autoptr(GError) error = NULL;
    if (name && !lookup_may_name_run(name) && g_file_test(name, G_FILE_TEST_IS_REGULAR)) {
        stored->archive = g_strdup(name);
        stored->state = unpack_state(name, &error);
        return stored->state ? EXIT_PASSED : cli_fail(EXIT_FAULT, "%s", error->message);
    }
    stored->folder = lookup_run(from, name);
    if (!stored->folder)
        return EXIT_USAGE;
    bool live = store_runner(stored->folder);
    stored->archive = g_strdup(stored->folder->archive);
    stored->recorder = recorder_open(stored->folder->journal, JOURNAL_READ, &error);
    if (!stored->recorder)
        return cli_fail(EXIT_FAULT, "%s", error->message);
    stored->state = stored->recorder->state;
    if (!live && !store_runner(stored->folder))
        state_interrupt(stored->state);
    return EXIT_PASSED;
}

enum exit_status lookup_stored(const char *from, char **arguments, struct stored *stored) {
    const char *first = arguments[0];
    bool names_run = first && (arguments[1] || lookup_may_name_run(first) ||
                               g_str_has_suffix(first, STORE_ARCHIVE_SUFFIX));
    return lookup_named(from, names_run ? first : NULL, arguments[names_run], stored);
}

enum exit_status lookup_named(const char *from, const char *run, const char *id, struct stored *stored) {
    enum exit_status status = open_run(from, run, stored);
    if (status || !id)
        return status;
    stored->node = state_node(stored->state, id);
    if (stored->node)
        return EXIT_PASSED;
    struct spelling spelling = {.word = id};
    for (guint i = 0; i < stored->state->nodes->len; i++)
        spelling_offer(&spelling, ((const struct node_state *)stored->state->nodes->pdata[i])->id);
    g_autofree char *hint = spelling.best ? g_strdup_printf("did you mean '%s'?", spelling.best) : NULL;
    return cli_fail(EXIT_USAGE, "run %s has no node '%s'" HINT "%s", stored->state->id, id,
                    hint ?: "see fleetrun show");
}

void stored_clear(struct stored *stored) {
    if (!stored->recorder && stored->state)
        state_free(stored->state);
    g_clear_pointer(&stored->recorder, recorder_free);
    g_clear_pointer(&stored->folder, run_folder_free);
    g_free(stored->archive);
}
