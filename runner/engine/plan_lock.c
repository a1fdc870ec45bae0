#include "runner/engine/plan_lock.h"

#include "runner/store/files.h"

#include <errno.h>

enum { POLL_MILLISECONDS = 20 };

static bool caches_files_in_tree(const struct plan *plan) {
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++)
        if (node_may_be_cached(node) && !node->isolated && !node->left_out &&
            (node->outputs.count || node->kind == NODE_MATRIX))
            return true;
    return false;
}

/* A run that a node has started would wait for ever for that node's run. */
static bool is_nested(const struct run_folder *folder) {
    const char *id = g_getenv("FLEETRUN_RUN");
    g_autoptr(RunFolder) outer =
        id && store_is_id(id) && !g_str_equal(id, folder->id) ? store_run(folder->root, id) : NULL;
    return outer && store_runner(outer);
}

static bool is_held(int locks, const struct flock *lock) {
    return fcntl(locks, F_SETLK, lock) != 0 && (errno == EAGAIN || errno == EACCES);
}

static gboolean keep_polling(G_GNUC_UNUSED void *unused) {
    return G_SOURCE_CONTINUE;
}

int plan_lock_take(const struct plan *plan, const struct run_folder *folder, struct recorder *recorder,
                   const char *const *halt_reason, GError **error) {
    if (!plan->has_inputs || !caches_files_in_tree(plan))
        return -1;
    g_autofree char *path = g_build_filename(folder->root, STORE_FOLDER, "turns.lock", NULL);
    int locks = files_create(path, O_RDWR, error);
    /* Each plan has a byte of the file. */
    const struct flock lock = {.l_type = F_WRLCK,
                               .l_start = g_str_hash(json_text(recorder->state->request, "plan") ?: "") / 2,
                               .l_len = 1};
    if (!is_held(locks, &lock) || is_nested(folder))
        return locks;
    recorder_notice(recorder, "waiting    for another run of this plan, which writes the same files");
    guint timer = g_timeout_add(POLL_MILLISECONDS, keep_polling, NULL);
    while (!*halt_reason && is_held(locks, &lock))
        g_main_context_iteration(NULL, true);
    g_source_remove(timer);
    return locks;
}
