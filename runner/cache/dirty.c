#include "runner/cache/dirty.h"

#include "runner/cache/inputs.h"
#include "runner/store/files.h"
#include "runner/tree/archive_files.h"
#include "runner/tree/ignore.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"

struct dirty_check {
    const struct plan *plan;
    const struct run_state *state;
    struct arena *arena;
    int tree;
    gint64 stopped;      /* in nanoseconds: just after the run last did anything */
    struct edits landed; /* by the run */
    guint n_landed;      /* changes */
    struct cache_context cache_context;
    const char *store;
    const struct project *project; /* NULL until git is asked */

    /* NULL until a trial asks. */
    GHashTable *known;     /* the plan's own files, and those that the run listed for its archive */
    GArray *kept;          /* of struct edit: those of the latter that it did not land */
    GHashTable *outside;   /* the same, by name, for hidden files outside the project */
    GPtrArray *changed;    /* the paths of those that differ now */
    GHashTable *newcomers; /* glob → a file under it that is not known, or NULL */
    const char *plan_path;
    bool works_in_tree;
};

static struct dirty_check *dirty_check_begin(const struct plan *plan, const struct run_state *state,
                                             gint64 stopped) {
    struct arena *arena = arena_new();
    const GPtrArray *landed = state->landed;
    struct dirty_check check = {.plan = plan,
                                .state = state,
                                .arena = arena,
                                .tree = files_open_folder(AT_FDCWD, plan->project),
                                .stopped = stopped,
                                .landed = edits_combine(arena, landed),
                                .n_landed = landed->len};
    return arena_copy(arena, &check, sizeof check);
}

struct dirty_check *dirty_check_new(const struct plan *plan, const struct run_folder *folder,
                                    const struct recorder *recorder) {
    const struct run_state *state = recorder->state;
    struct dirty_check *check =
        dirty_check_begin(plan, state, (state_time(state, state->seq - 1) + 1) * 1000);
    check->store = arena_take(check->arena, g_build_filename(folder->root, STORE_FOLDER, NULL));
    if (plan->has_inputs)
        check->cache_context = cache_context_open(plan, recorder->mask, true);
    return check;
}

void dirty_check_free(struct dirty_check *check) {
    G_GNUC_UNUSED g_auto(Descriptor) tree = check->tree;
    g_clear_pointer(&check->known, g_hash_table_unref);
    g_clear_pointer(&check->kept, g_array_unref);
    g_clear_pointer(&check->changed, g_ptr_array_unref);
    g_clear_pointer(&check->newcomers, g_hash_table_unref);
    cache_context_close(&check->cache_context);
    arena_free(check->arena);
}

/* NULL if there can be none. */
static const struct project *project_of(struct dirty_check *check) {
    struct project_request request = {.root = check->plan->project, .store = check->store};
    struct project *project = check->project ? NULL : project_new(&request, NULL);
    if (project)
        check->project = arena_adopt(check->arena, project, (GDestroyNotify)project_free);
    return check->project;
}

static bool is_as_landed(const struct dirty_check *check, const char *path, const struct input *now) {
    const struct edit *edit = edits_find(check->landed, path);
    return edit && g_str_equal(edit->after.digest.hex, now ? now->digest.hex : "");
}

static bool was_written_during_run(const struct dirty_check *check, const char *path) {
    struct stat status;
    return fstatat(check->tree, path, &status, 0) == 0 && !file_touched_since(&status, check->stopped);
}

static bool is_an_output(const struct plan *plan, const char *path) {
    for (int i = 0; i < plan->n_nodes; i++)
        if (globs_match(plan->nodes[i].outputs, path))
            return true;
    return false;
}

static const char *find_unignored(struct dirty_check *check, const GPtrArray *paths) {
    const struct project *project = paths->len ? project_of(check) : NULL;
    g_autoptr(GHashTable) ignored = project ? ignore_find_in_tree(project, paths, NULL) : NULL;
    for (guint i = 0; i < paths->len; i++)
        if (!ignored || !g_hash_table_contains(ignored, paths->pdata[i]))
            return paths->pdata[i];
    return NULL;
}

/* The run's own work makes nothing dirty: what it landed, and the outputs and ignored by-products that it
 * wrote. */
static const char *find_foreign_edit(struct dirty_check *check, GTree *before, GTree *now) {
    g_autoptr(GPtrArray) paths = inputs_compare(before, now);
    g_autoptr(GPtrArray) doubtful = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (is_as_landed(check, path, g_tree_lookup(now, path)))
            continue;
        if (!was_written_during_run(check, path))
            return path;
        if (!is_an_output(check->plan, path))
            g_ptr_array_add(doubtful, (void *)path);
    }
    return find_unignored(check, doubtful);
}

static char *describe_for_inputs(struct dirty_check *check, const struct node *node, const char *recorded) {
    g_autoptr(GTree) now = inputs_read(&check->cache_context, node->inputs);
    if (now && g_str_equal(inputs_digest(now).hex, recorded))
        return NULL;
    struct digest name = digest_from_hex(recorded);
    g_autoptr(GTree) before = now ? inputs_recall(check->cache_context.cache, &name) : NULL;
    const char *path = before ? find_foreign_edit(check, before, now) : NULL;
    return before && !path ? NULL : inputs_explain(before, now, path);
}

/* With no list of what they were, their times must tell. */
static char *describe_by_times(const struct dirty_check *check, const struct node *node) {
    g_autoptr(GTree) now = inputs_stamp(&check->cache_context, node->inputs);
    for (GTreeNode *each = now ? g_tree_node_first(now) : NULL; each; each = g_tree_node_next(each))
        if (!was_written_during_run(check, g_tree_node_key(each)))
            return inputs_explain(now, now, g_tree_node_key(each));
    return NULL;
}

static const char *source_path(const struct plan *plan, guint index) {
    return path_within(plan->project, ((const struct source *)plan->sources->pdata[index])->path) ?: "";
}

static void list_known(struct dirty_check *check) {
    const struct run_state *state = check->state;
    const struct plan *plan = check->plan;
    check->known = g_hash_table_new(g_str_hash, g_str_equal);
    check->kept = g_array_new(false, false, sizeof(struct edit));
    check->newcomers = g_hash_table_new(g_str_hash, g_str_equal);
    check->outside = arena_adopt(check->arena, g_hash_table_new(g_str_hash, g_str_equal),
                                 (GDestroyNotify)g_hash_table_unref);
    check->plan_path = source_path(plan, 0);
    for (guint i = 0; i < plan->sources->len; i++)
        g_hash_table_add(check->known, (void *)source_path(plan, i));
    for (guint i = state->kept->len; i-- > 0;) {
        const struct edit *kept = &g_array_index(state->kept, struct edit, i);
        if (!g_hash_table_add(check->known, (void *)kept->path))
            continue;
        if (g_str_has_prefix(kept->path, STORE_HIDDEN))
            g_hash_table_insert(check->outside, (void *)kept->path,
                                arena_copy(check->arena, kept, sizeof *kept));
        else if (kept->after.mode && !edits_find(check->landed, kept->path))
            g_array_append_vals(check->kept, kept, 1);
    }
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++)
        check->works_in_tree |= !node->isolated && (node->run.words.count || node->run.script);
}

static void compare_kept(struct dirty_check *check) {
    check->changed = g_ptr_array_new();
    for (guint i = 0; i < check->kept->len; i++) {
        const struct edit *kept = &g_array_index(check->kept, struct edit, i);
        struct version now;
        if (worktree_read(check->tree, kept->path, &now, NULL, NULL) &&
            (!now.mode || !g_str_equal(now.digest.hex, kept->after.digest.hex)))
            g_ptr_array_add(check->changed, (void *)kept->path);
    }
}

static bool may_be_runs_own(const struct dirty_check *check, const char *path) {
    return edits_find(check->landed, path) || (check->works_in_tree && was_written_during_run(check, path));
}

/* A glob that covers the plan itself also takes in the reports that are written beside it, and those must not
 * void the results that they report. */
static const char *find_newcomer(struct dirty_check *check, struct globs glob) {
    if (globs_match(glob, check->plan_path))
        return NULL;
    g_autoptr(ArchiveFiles) files = archive_files_new();
    archive_files_add_selected(files, check->tree, glob, true, check->known);
    g_autoptr(GPtrArray) paths =
        archive_files_list(files, files->found->len ? project_of(check) : NULL, NULL);
    for (guint i = 0; i < paths->len; i++)
        if (!may_be_runs_own(check, paths->pdata[i]))
            return arena_string(check->arena, paths->pdata[i]);
    return NULL;
}

static char *describe_path(const char *path, const char *how) {
    g_autofree char *text = g_utf8_make_valid(path, -1);
    return g_strdup_printf("%s %s", text, how);
}

struct outside_search {
    const struct dirty_check *check;
    int parent;
    const char *name; /* of its top in the archive */
    int count;
    bool differs;
};

static void compare_outside_file(void *data, const char *path) {
    struct outside_search *search = data;
    g_autofree char *name = g_strconcat(search->name, path + strcspn(path, "/"), NULL);
    const struct edit *kept = g_hash_table_lookup(search->check->outside, name);
    struct version now;
    search->count++;
    search->differs |= !kept || (kept->after.mode && worktree_read(search->parent, path, &now, NULL, NULL) &&
                                 !g_str_equal(now.digest.hex, kept->after.digest.hex));
}

static bool outsider_differs(const struct dirty_check *check, const char *path, const char *hidden_name) {
    g_autofree char *folder = g_path_get_dirname(path), *name = g_strconcat(STORE_HIDDEN, hidden_name, NULL);
    g_auto(Descriptor) parent = files_open_folder(AT_FDCWD, folder);
    struct outside_search search = {check, parent, name, 0, false};
    worktree_list(parent, worktree_leaf(path), compare_outside_file, &search, NULL);
    GHashTableIter kept;
    g_hash_table_iter_init(&kept, check->outside);
    for (void *each; g_hash_table_iter_next(&kept, &each, NULL);)
        search.count -= g_str_has_prefix(each, name);
    return search.differs || search.count;
}

/* Trials are counted together, so they must all have had the same task files, agent and checks. */
char *dirty_check_describe_trial(struct dirty_check *check, const struct node *node) {
    if (!check->known)
        list_known(check);
    if (!check->changed)
        compare_kept(check);
    for (guint i = 0; i < check->changed->len; i++)
        if (globs_match(node->inputs, check->changed->pdata[i]))
            return describe_path(check->changed->pdata[i], "changed");
    for (int i = 0; i < node->hidden_outside.count; i++)
        if (outsider_differs(check, node->hidden_outside.items[i], node->hidden_names[i]))
            return describe_path(node->hidden_outside.items[i], "changed");
    for (int i = 0; i < node->n_declared_inputs; i++) {
        struct globs selected = globs_select(check->arena, node->inputs, i);
        const char *glob = arena_take(check->arena, globs_describe(selected));
        if (!g_hash_table_contains(check->newcomers, glob))
            g_hash_table_insert(check->newcomers, (void *)glob, (void *)find_newcomer(check, selected));
        const char *path = g_hash_table_lookup(check->newcomers, glob);
        if (path)
            return describe_path(path, "appeared");
    }
    return NULL;
}

struct dirty_check *dirty_check_new_for_trials(const struct plan *plan, const struct project *project,
                                               const struct run_state *state) {
    struct dirty_check *check = dirty_check_begin(plan, state, G_MAXINT64); /* the run has yet to stop */
    check->project = project;
    list_known(check);
    return check;
}

bool dirty_check_is_outdated(const struct dirty_check *check) {
    return check->state->landed->len != check->n_landed;
}

/* Whatever became of the node, a resume may keep its work, judge it again or go on from it. */
char *dirty_check_describe(struct dirty_check *check, const struct node *node) {
    const struct node_state *state = state_node(check->state, node->id);
    if (node->trial)
        return state->attempt ? dirty_check_describe_trial(check, node) : NULL;
    if (!state->attempt || !check->cache_context.cache || !node->inputs.items || node_is_reviewer(node))
        return NULL;
    /* Only the attempts that followed a look at the cache have the digest, so no baseline or verdict does. */
    const struct attempt_state *attempt = state->attempt;
    while (attempt && attempt->index && !attempt->inputs)
        attempt = attempt->earlier;
    return attempt && attempt->inputs ? describe_for_inputs(check, node, attempt->inputs)
                                      : describe_by_times(check, node);
}
