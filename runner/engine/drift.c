#include "runner/engine/drift.h"

#include "runner/cache/inputs.h"
#include "runner/store/files.h"
#include "runner/workspace/git.h"
#include "runner/workspace/worktree.h"
#include "spec/text/path.h"
#include "spec/trace/trials.h"

struct drift {
    const struct plan *plan;
    const struct run_folder *folder;
    const struct run_state *state;
    struct arena *arena;
    gint64 stopped;      /* when the run last did anything */
    struct edits landed; /* by the run */
    GPtrArray *kept;     /* see find_changed_kept; NULL until a trial asks */
    struct memo_site memos;
    struct site *site; /* NULL until git is asked */
};

struct drift *drift_new(const struct plan *plan, const struct run_folder *folder,
                        const struct recorder *recorder) {
    const struct run_state *state = recorder->state;
    struct arena *arena = arena_new();
    g_autoptr(GPtrArray) landed = g_ptr_array_new();
    for (guint i = 0; i < state->changes->len; i++)
        if (((const struct change *)state->changes->pdata[i])->fate == CHANGE_LANDED)
            g_ptr_array_add(landed, state->changes->pdata[i]);
    struct drift drift = {.plan = plan,
                          .folder = folder,
                          .state = state,
                          .arena = arena,
                          .stopped = state_time(state, state->seq - 1),
                          .landed = edits_combine(arena, landed)};
    if (plan->has_inputs)
        drift.memos = memo_site_open(plan, recorder->mask, true);
    return arena_copy(arena, &drift, sizeof drift);
}

void drift_free(struct drift *drift) {
    g_clear_pointer(&drift->kept, g_ptr_array_unref);
    g_clear_pointer(&drift->site, site_free);
    memo_site_close(&drift->memos);
    arena_free(drift->arena);
}

/* The files that the run kept for its archive and that differ now, but for the plan's own and those that it
 * landed. */
static GPtrArray *find_changed_kept(const struct drift *drift) {
    const struct plan *plan = drift->plan;
    const struct run_state *state = drift->state;
    GPtrArray *paths = g_ptr_array_new();
    g_autoptr(GHashTable) settled = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plan->sources->len; i++)
        g_hash_table_add(settled, (void *)(path_within(plan->project,
                                                       ((const struct source *)plan->sources->pdata[i])->path)
                                               ?: ""));
    g_auto(Descriptor) tree = files_open_folder(AT_FDCWD, plan->project);
    for (guint i = state->kept->len; i-- > 0;) {
        const struct edit *kept = &g_array_index(state->kept, struct edit, i);
        struct version now;
        if (g_hash_table_add(settled, (void *)kept->path) && !edits_find(drift->landed, kept->path) &&
            worktree_read(tree, kept->path, &now, NULL, NULL) &&
            (!now.mode || !g_str_equal(now.digest.hex, kept->after.digest.hex)))
            g_ptr_array_add(paths, (void *)kept->path);
    }
    return paths;
}

/* Trials are counted together, so they must all have had the same task files, agent and checks. */
static char *describe_for_trial(struct drift *drift, const struct node *node) {
    drift->kept = drift->kept ?: find_changed_kept(drift);
    for (guint i = 0; i < drift->kept->len; i++) {
        if (globs_match(node->inputs, drift->kept->pdata[i])) {
            g_autofree char *path = g_utf8_make_valid(drift->kept->pdata[i], -1);
            return g_strdup_printf("%s changed", path);
        }
    }
    return NULL;
}

static bool is_as_landed(const struct drift *drift, const char *path, const struct input *now) {
    const struct edit *edit = edits_find(drift->landed, path);
    return edit && g_str_equal(edit->after.digest.hex, now ? now->digest.hex : "");
}

static bool was_written_during_run(const struct drift *drift, const char *path) {
    struct stat status;
    return fstatat(drift->memos.tree, path, &status, 0) == 0 &&
           status.st_ctim.tv_sec * G_USEC_PER_SEC + status.st_ctim.tv_nsec / 1000 <= drift->stopped;
}

static bool is_an_output(const struct plan *plan, const char *path) {
    for (int i = 0; i < plan->n_nodes; i++)
        if (globs_match(plan->nodes[i].outputs, path))
            return true;
    return false;
}

static const char *find_unignored(struct drift *drift, const GPtrArray *paths) {
    g_autofree char *store = g_build_filename(drift->folder->root, STORE_FOLDER, NULL);
    if (paths->len && !drift->site)
        drift->site = site_new(&(struct site_request){.root = drift->plan->project, .store = store}, NULL);
    g_autoptr(GHashTable) ignored = drift->site ? git_ignored_in_tree(drift->site, paths) : NULL;
    for (guint i = 0; i < paths->len; i++)
        if (!ignored || !g_hash_table_contains(ignored, paths->pdata[i]))
            return paths->pdata[i];
    return NULL;
}

/* The run's own work is no drift: what it landed, and the outputs and ignored by-products that it wrote. */
static const char *find_foreign_edit(struct drift *drift, GTree *before, GTree *now) {
    g_autoptr(GPtrArray) paths = inputs_compare(before, now);
    g_autoptr(GPtrArray) doubtful = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (is_as_landed(drift, path, g_tree_lookup(now, path)))
            continue;
        if (!was_written_during_run(drift, path))
            return path;
        if (!is_an_output(drift->plan, path))
            g_ptr_array_add(doubtful, (void *)path);
    }
    return find_unignored(drift, doubtful);
}

static char *describe_for_inputs(struct drift *drift, const struct node *node, const char *recorded) {
    g_autoptr(GTree) now = inputs_read(&drift->memos, node->inputs);
    if (now && g_str_equal(inputs_digest(now).hex, recorded))
        return NULL;
    struct digest name = digest_from_hex(recorded);
    g_autoptr(GTree) before = now ? inputs_recall(drift->memos.cache, &name) : NULL;
    const char *path = before ? find_foreign_edit(drift, before, now) : NULL;
    return before && !path ? NULL : inputs_explain(before, now, path);
}

char *drift_describe(struct drift *drift, const struct node *node) {
    const struct node_state *state = state_node(drift->state, node->id);
    if (node->trial)
        return trial_is_scored(state) ? describe_for_trial(drift, node) : NULL;
    /* Only the attempts that followed a look at the cache have the digest. */
    const struct attempt_state *attempt = state->status == STATUS_PASSED ? state->attempt : NULL;
    while (attempt && !attempt->inputs)
        attempt = attempt->previous;
    return attempt && drift->memos.cache ? describe_for_inputs(drift, node, attempt->inputs) : NULL;
}
