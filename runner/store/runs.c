#include "runner/store/runs.h"

#include "runner/store/history.h"
#include "spec/text/failure.h"

#include <errno.h>
#include <signal.h>

#define CANCEL_PATIENCE G_TIME_SPAN_MINUTE

GPtrArray *runs_newest(const char *root, guint limit, guint *older) {
    g_autoptr(GPtrArray) ids = store_list_runs(root);
    GPtrArray *folders = g_ptr_array_new_with_free_func((GDestroyNotify)run_folder_free);
    guint i = 0;
    for (; i < ids->len && folders->len < limit; i++) {
        g_autoptr(RunFolder) folder = store_run(root, ids->pdata[i]);
        if (store_has_begun(folder))
            g_ptr_array_add(folders, g_steal_pointer(&folder));
    }
    if (older)
        *older = ids->len - i;
    return folders;
}

/* One listing answers for all, where asking each run's lock would take three system calls apiece. */
static GHashTable *list_unarchived(const char *root) {
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) archived = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(root, STORE_RUNS, NULL);
    g_autoptr(GDir) runs = g_dir_open(path, 0, NULL);
    for (const char *name; runs && (name = g_dir_read_name(runs));)
        if (g_str_has_suffix(name, STORE_ARCHIVE_SUFFIX))
            g_ptr_array_add(archived, g_strndup(name, strlen(name) - strlen(STORE_ARCHIVE_SUFFIX)));
        else if (store_is_id(name))
            g_hash_table_add(ids, g_strdup(name));
    for (guint i = 0; i < archived->len; i++)
        g_hash_table_remove(ids, archived->pdata[i]);
    return ids;
}

/* A run has no archive until it ends, and a resume removes it. */
GPtrArray *runs_newest_or_live(const char *root, guint limit) {
    GPtrArray *folders = runs_newest(root, limit, NULL);
    g_autoptr(GHashTable) others = list_unarchived(root);
    for (guint i = 0; i < folders->len; i++)
        g_hash_table_remove(others, ((const struct run_folder *)folders->pdata[i])->id);
    GHashTableIter each;
    g_hash_table_iter_init(&each, others);
    for (void *id; g_hash_table_iter_next(&each, &id, NULL);) {
        g_autoptr(RunFolder) folder = store_run(root, id);
        if (store_runner(folder) && store_has_begun(folder))
            g_ptr_array_add(folders, g_steal_pointer(&folder));
    }
    return folders;
}

static void put_run(GString *out, const struct run_folder *folder) {
    g_auto(RunSummary) run = history_summary(folder);
    g_autoptr(GDateTime) started = g_date_time_new_from_unix_utc(run.started / G_USEC_PER_SEC);
    g_autofree char *time = run.name && started ? g_date_time_format_iso8601(started) : NULL;
    json_put_raw(out, NULL, "{");
    json_put_text(out, "run", folder->id);
    json_put_text(out, "status", run.status);
    json_put_text(out, "name", run.name);
    json_put_text(out, "started", time);
    json_put_count(out, "duration_ms", run.duration / G_TIME_SPAN_MILLISECOND);
    g_string_append_c(out, '}');
}

void runs_put(GString *out, const char *key, const GPtrArray *folders) {
    json_put_raw(out, key, "[");
    for (guint i = 0; i < folders->len; i++)
        put_run(out, folders->pdata[i]);
    g_string_append_c(out, ']');
}

pid_t runs_cancel(const struct run_folder *folder, GError **error) {
    pid_t runner = store_runner(folder);
    if (runner < 0) {
        fail(error, "run %s is under way on another machine, or in a container" HINT "cancel it there",
             folder->id);
    } else if (runner && kill(runner, SIGTERM) != 0 && errno != ESRCH) {
        fail_errno(error, "cannot stop run %s", folder->id);
        return -1;
    } else if (runner) {
        kill(runner, SIGCONT); /* in case it was suspended */
    }
    return runner;
}

bool runs_await_stop(const struct run_folder *folder, pid_t runner, GError **error) {
    for (gint64 until = g_get_monotonic_time() + CANCEL_PATIENCE; runner && store_runner(folder) == runner;) {
        if (g_get_monotonic_time() > until)
            return fail(error, "run %s is still stopping" HINT "its process is %d", folder->id, runner);
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}
