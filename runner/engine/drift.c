#include "runner/engine/drift.h"

#include "runner/cache/inputs.h"
#include "runner/engine/holdings.h"
#include "runner/store/files.h"
#include "runner/workspace/ignore.h"
#include "runner/workspace/worktree.h"
#include "spec/text/path.h"

struct drift {
    const struct plan *plan;
    const struct run_state *state;
    struct arena *arena;
    int tree;
    gint64 stopped;      /* when the run last did anything */
    struct edits landed; /* by the run */
    guint n_landed;      /* changes */
    struct memo_site memos;
    const char *store;
    const struct site *site; /* NULL until git is asked */

    /* NULL until a trial asks. */
    GHashTable *known;     /* the plan's own files, and those that the run listed for its archive */
    GArray *kept;          /* of struct edit: those of the latter that it did not land */
    GPtrArray *changed;    /* the paths of those that differ now */
    GHashTable *newcomers; /* glob → a file under it that is not known, or NULL */
    const char *plan_path;
    bool works_in_tree;
};

static GPtrArray *list_landed(const struct run_state *state) {
    GPtrArray *landed = g_ptr_array_new();
    for (guint i = 0; i < state->changes->len; i++)
        if (((const struct change *)state->changes->pdata[i])->fate == CHANGE_LANDED)
            g_ptr_array_add(landed, state->changes->pdata[i]);
    return landed;
}

static struct drift *drift_begin(const struct plan *plan, const struct run_state *state, gint64 stopped) {
    struct arena *arena = arena_new();
    g_autoptr(GPtrArray) landed = list_landed(state);
    struct drift drift = {.plan = plan,
                          .state = state,
                          .arena = arena,
                          .tree = files_open_folder(AT_FDCWD, plan->project),
                          .stopped = stopped,
                          .landed = edits_combine(arena, landed),
                          .n_landed = landed->len};
    return arena_copy(arena, &drift, sizeof drift);
}

struct drift *drift_new(const struct plan *plan, const struct run_folder *folder,
                        const struct recorder *recorder) {
    const struct run_state *state = recorder->state;
    struct drift *drift = drift_begin(plan, state, state_time(state, state->seq - 1));
    drift->store = arena_take(drift->arena, g_build_filename(folder->root, STORE_FOLDER, NULL));
    if (plan->has_inputs)
        drift->memos = memo_site_open(plan, recorder->mask, true);
    return drift;
}

void drift_free(struct drift *drift) {
    G_GNUC_UNUSED g_auto(Descriptor) tree = drift->tree;
    g_clear_pointer(&drift->known, g_hash_table_unref);
    g_clear_pointer(&drift->kept, g_array_unref);
    g_clear_pointer(&drift->changed, g_ptr_array_unref);
    g_clear_pointer(&drift->newcomers, g_hash_table_unref);
    memo_site_close(&drift->memos);
    arena_free(drift->arena);
}

/* NULL if there can be none. */
static const struct site *site_of(struct drift *drift) {
    struct site_request request = {.root = drift->plan->project, .store = drift->store};
    struct site *site = drift->site ? NULL : site_new(&request, NULL);
    if (site)
        drift->site = arena_adopt(drift->arena, site, (GDestroyNotify)site_free);
    return drift->site;
}

static bool is_as_landed(const struct drift *drift, const char *path, const struct input *now) {
    const struct edit *edit = edits_find(drift->landed, path);
    return edit && g_str_equal(edit->after.digest.hex, now ? now->digest.hex : "");
}

static bool was_written_during_run(const struct drift *drift, const char *path) {
    struct stat status;
    return fstatat(drift->tree, path, &status, 0) == 0 &&
           nanoseconds_of(status.st_ctim) / 1000 <= drift->stopped;
}

static bool is_an_output(const struct plan *plan, const char *path) {
    for (int i = 0; i < plan->n_nodes; i++)
        if (globs_match(plan->nodes[i].outputs, path))
            return true;
    return false;
}

static const char *find_unignored(struct drift *drift, const GPtrArray *paths) {
    const struct site *site = paths->len ? site_of(drift) : NULL;
    g_autoptr(GHashTable) ignored = site ? git_ignored_in_tree(site, paths) : NULL;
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

/* With no list of what they were, their times must tell. */
static char *describe_by_times(const struct drift *drift, const struct node *node) {
    g_autoptr(GTree) now = inputs_stamp(&drift->memos, node->inputs);
    for (GTreeNode *each = now ? g_tree_node_first(now) : NULL; each; each = g_tree_node_next(each))
        if (!was_written_during_run(drift, g_tree_node_key(each)))
            return inputs_explain(now, now, g_tree_node_key(each));
    return NULL;
}

static const char *source_path(const struct plan *plan, guint index) {
    return path_within(plan->project, ((const struct source *)plan->sources->pdata[index])->path) ?: "";
}

static void list_known(struct drift *drift) {
    const struct run_state *state = drift->state;
    const struct plan *plan = drift->plan;
    drift->known = g_hash_table_new(g_str_hash, g_str_equal);
    drift->kept = g_array_new(false, false, sizeof(struct edit));
    drift->newcomers = g_hash_table_new(g_str_hash, g_str_equal);
    drift->plan_path = source_path(plan, 0);
    for (guint i = 0; i < plan->sources->len; i++)
        g_hash_table_add(drift->known, (void *)source_path(plan, i));
    for (guint i = state->kept->len; i-- > 0;) {
        const struct edit *kept = &g_array_index(state->kept, struct edit, i);
        if (g_hash_table_add(drift->known, (void *)kept->path) && kept->after.mode &&
            !edits_find(drift->landed, kept->path))
            g_array_append_vals(drift->kept, kept, 1);
    }
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++)
        drift->works_in_tree |= !node->isolated && (node->run.words.count || node->run.script);
}

static void compare_kept(struct drift *drift) {
    drift->changed = g_ptr_array_new();
    for (guint i = 0; i < drift->kept->len; i++) {
        const struct edit *kept = &g_array_index(drift->kept, struct edit, i);
        struct version now;
        if (worktree_read(drift->tree, kept->path, &now, NULL, NULL) &&
            (!now.mode || !g_str_equal(now.digest.hex, kept->after.digest.hex)))
            g_ptr_array_add(drift->changed, (void *)kept->path);
    }
}

static bool may_be_runs_own(const struct drift *drift, const char *path) {
    return edits_find(drift->landed, path) || (drift->works_in_tree && was_written_during_run(drift, path));
}

/* A glob that covers the plan itself also takes in the reports that are written beside it, and those must not
 * void the results that they report. */
static const char *find_newcomer(struct drift *drift, struct globs glob) {
    if (globs_match(glob, drift->plan_path))
        return NULL;
    g_autoptr(Holdings) holdings = holdings_new();
    holdings_add_selected(holdings, drift->tree, glob, true, drift->known);
    g_autoptr(GPtrArray) paths = holdings_list(holdings, holdings->found->len ? site_of(drift) : NULL);
    for (guint i = 0; i < paths->len; i++)
        if (!may_be_runs_own(drift, paths->pdata[i]))
            return arena_string(drift->arena, paths->pdata[i]);
    return NULL;
}

static char *describe_path(const char *path, const char *how) {
    g_autofree char *text = g_utf8_make_valid(path, -1);
    return g_strdup_printf("%s %s", text, how);
}

/* Trials are counted together, so they must all have had the same task files, agent and checks. */
char *drift_describe_trial(struct drift *drift, const struct node *node) {
    if (!drift->known)
        list_known(drift);
    if (!drift->changed)
        compare_kept(drift);
    for (guint i = 0; i < drift->changed->len; i++)
        if (globs_match(node->inputs, drift->changed->pdata[i]))
            return describe_path(drift->changed->pdata[i], "changed");
    for (int i = 0; i < node->n_declared_inputs; i++) {
        struct globs selected = globs_select(drift->arena, node->inputs, i);
        const char *glob = arena_take(drift->arena, globs_describe(selected));
        if (!g_hash_table_contains(drift->newcomers, glob))
            g_hash_table_insert(drift->newcomers, (void *)glob, (void *)find_newcomer(drift, selected));
        const char *path = g_hash_table_lookup(drift->newcomers, glob);
        if (path)
            return describe_path(path, "appeared");
    }
    return NULL;
}

struct drift *drift_new_for_trials(const struct plan *plan, const struct site *site,
                                   const struct run_state *state) {
    struct drift *drift = drift_begin(plan, state, G_MAXINT64); /* the run has yet to stop */
    drift->site = site;
    list_known(drift);
    return drift;
}

bool drift_is_outdated(const struct drift *drift) {
    g_autoptr(GPtrArray) landed = list_landed(drift->state);
    return landed->len != drift->n_landed;
}

/* Whatever became of the node, a resume may keep its work, judge it again or go on from it. */
char *drift_describe(struct drift *drift, const struct node *node) {
    const struct node_state *state = state_node(drift->state, node->id);
    if (node->trial)
        return state->attempt ? drift_describe_trial(drift, node) : NULL;
    if (!state->attempt || !drift->memos.cache || !node->inputs.items || node_is_reviewer(node))
        return NULL;
    /* Only the attempts that followed a look at the cache have the digest, so no baseline or verdict does. */
    const struct attempt_state *attempt = state->attempt;
    while (attempt && attempt->index && !attempt->inputs)
        attempt = attempt->earlier;
    return attempt && attempt->inputs ? describe_for_inputs(drift, node, attempt->inputs)
                                      : describe_by_times(drift, node);
}
