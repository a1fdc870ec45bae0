#include "runner/engine/landing.h"

#include "runner/job/checkout.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/land.h"
#include "runner/tree/patch.h"

struct landing {
    const struct project *project;
    const GPtrArray *changes;
    bool with_tree;
    struct conflict conflict;
    GError *error;

    struct rwlock *lock; /* that it holds, or NULL */
    landing_done *then;
    void *data;
};

static void finish(void *data) {
    g_autofree struct landing *landing = data;
    landing->then(landing->data, landing->conflict, landing->error);
    if (landing->lock)
        rwlock_leave(landing->lock);
}

static void fit(void *data) {
    struct landing *landing = data;
    landing->conflict = land_find_conflict(landing->project, landing->changes, landing->with_tree);
}

void landing_fit(const struct job_host *host, const GPtrArray *changes, landing_done *then, void *data) {
    struct landing landing = {host->project, changes, host->plan->land == LAND_TREE, .then = then,
                              .data = data};
    workers_run(fit, finish, g_memdup2(&landing, sizeof landing));
}

static void write_tree(void *data) {
    struct landing *landing = data;
    land_changes(landing->project, landing->changes, &landing->conflict, &landing->error);
}

static void begin_writing(void *landing) {
    workers_run(write_tree, finish, landing);
}

void landing_write(const struct job_host *host, const GPtrArray *changes, landing_done *then, void *data) {
    struct landing landing = {host->project, changes, .lock = checkouts_tree_lock(host->checkouts),
                              .then = then, .data = data};
    rwlock_enter(landing.lock, true, begin_writing, g_memdup2(&landing, sizeof landing));
}

/* The patch that was written for the change since the run began or was resumed, or NULL. */
static GBytes *patch_of(const struct job_host *host, const struct change *change, gint64 seq_at_start) {
    const struct node_state *node = state_node(host->recorder->state, change->node);
    if (!node || !node->attempt || node->attempt->change != change || change->seq <= seq_at_start)
        return NULL;
    g_autofree char *path =
        store_attempt_file(host->folder, "patches", node->id, node->attempt->index, "patch");
    return files_map(path);
}

bool landing_write_patch(const struct job_host *host, gint64 seq_at_start, GError **error) {
    const GPtrArray *changes = host->recorder->state->changes;
    g_autoptr(GPtrArray) settled = g_ptr_array_new();
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        if (change->status == CHANGE_LANDED || change->status == CHANGE_IN_PATCH)
            g_ptr_array_add(settled, (void *)change);
    }
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *path = g_build_filename(host->folder->path, STORE_PATCH, NULL);
    g_autoptr(GBytes) whole = settled->len == 1 ? patch_of(host, settled->pdata[0], seq_at_start) : NULL;
    if (whole)
        return files_replace(path, files_subject(whole).bytes, files_subject(whole).size, error);
    return patch_write(host->project, edits_combine(arena, settled), PATCH_TO_APPLY, path, error);
}
