#include "runner/engine/landing.h"

#include "runner/job/checkout.h"
#include "runner/job/layers.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/land.h"
#include "runner/tree/patch.h"

#define NODE_VARIABLE "FLEETRUN_NODE"

enum { LARGEST_SCRIPT = 1 << 20 };

/* The merge queue has one action under way at a time. */
struct lander {
    const struct job_host *host;
    landing_answer *answer;
    void *data;
    bool has_searched, tells_nodes_apart;

    /* All that the worker sees. */
    struct action action;
    struct layering layering;
    GPtrArray *programs; /* to search for NODE_VARIABLE, beside the project; or NULL */
    struct arena *arena;
    struct core_input input;
    GError *error;
};

struct lander *lander_new(const struct job_host *host, landing_answer *answer, void *data) {
    return g_memdup2(&(struct lander){.host = host, .answer = answer, .data = data}, sizeof(struct lander));
}

void lander_free(struct lander *lander) {
    g_free(lander);
}

static void begin(struct lander *lander, const struct action *action) {
    lander->action = *action;
    lander->layering = layers_describe(lander->host, action->changes);
    lander->arena = arena_new();
}

static void finish(void *data) {
    struct lander *lander = data;
    G_GNUC_UNUSED g_autoptr(Arena) arena = g_steal_pointer(&lander->arena);
    lander->answer(lander->data, lander->input, g_steal_pointer(&lander->error));
}

/* What the agents' checks name outside the project. NULL if there are not two agents to tell apart. */
static GPtrArray *list_outside_programs(const struct lander *lander) {
    const struct plan *plan = lander->host->plan;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *paths = arena_adopt(lander->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    int agents = 0;
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        const json_t *checks =
            node->kind == NODE_AGENT
                ? json_object_get(state_node(lander->host->recorder->state, node->id)->definition, "verify")
                : NULL;
        agents += checks != NULL;
        for (size_t i = 0; i < json_array_size(checks); i++) {
            const json_t *words = json_object_get(json_array_get(checks, i), "run");
            for (size_t j = 0; j < json_array_size(words); j++) {
                const char *word = json_string_value(json_array_get(words, j)) ?: "";
                if (!g_hash_table_add(seen, (void *)word))
                    continue;
                char *path = strchr(word, '/') ? g_canonicalize_filename(word, plan->dir)
                             : j               ? NULL
                                               : g_find_program_in_path(word);
                if (path)
                    g_ptr_array_add(paths, (void *)arena_take(lander->arena, path));
            }
        }
    }
    return agents > 1 ? paths : NULL;
}

static bool reads_node_variable(const char *path) {
    struct stat status;
    g_autoptr(GBytes) content =
        stat(path, &status) == 0 && status.st_size <= LARGEST_SCRIPT ? files_read(path) : NULL;
    return content && memmem(files_subject(content).bytes, files_subject(content).size, NODE_VARIABLE,
                             strlen(NODE_VARIABLE));
}

static void fit(void *data) {
    struct lander *lander = data;
    const struct layering *layering = &lander->layering;
    const struct project *project = layering->project;
    struct fit *fit = &lander->input.fitted;
    struct conflict *conflicts = ARENA_NEW(lander->arena, struct conflict, layering->changes->len);
    *fit = (struct fit){.conflicts = conflicts,
                        .merged = arena_adopt(lander->arena, json_object(), json_release),
                        .mark.landed = land_count(project)};
    if (lander->action.may_check)
        fit->mark.edited = survey_last_edit(project);
    for (guint i = 0; lander->programs && i <= lander->programs->len && !lander->tells_nodes_apart; i++)
        lander->tells_nodes_apart = i < lander->programs->len
                                        ? reads_node_variable(lander->programs->pdata[i])
                                        : survey_finds(project, NODE_VARIABLE);
    fit->tells_nodes_apart = lander->tells_nodes_apart || !lander->has_searched;
    struct composer *composer =
        composer_new(project, lander->arena, layering->origin, !layering->from_commit);
    for (guint i = 0; i < layering->changes->len; i++) {
        const struct change *change = layering->changes->pdata[i];
        bool is_orphan = false;
        for (size_t j = 0; j < fit->n_conflicts && !is_orphan; j++)
            is_orphan = change_builds_on(change, conflicts[j].change);
        struct blending blending =
            is_orphan ? (struct blending){0} : composer_add(composer, change, BLEND_WHOLE);
        g_autofree char *key = blending.is_as_made ? NULL : g_strdup_printf("%ld", change->seq);
        if (key)
            json_object_set_new(fit->merged, key, edits_encode(blending.edits));
        if (blending.conflict.change)
            conflicts[fit->n_conflicts++] = blending.conflict;
    }
}

void lander_fit(struct lander *lander, const struct action *action) {
    begin(lander, action);
    lander->input.kind = INPUT_FITTED;
    lander->action.may_check = false;
    for (guint i = 0; action->may_check && i < action->changes->len; i++)
        lander->action.may_check |=
            plan_find(lander->host->plan, ((const struct change *)action->changes->pdata[i])->node)
                ->verify.count > 0;
    lander->programs = action->may_check && !lander->has_searched && !lander->layering.from_commit
                           ? list_outside_programs(lander)
                           : NULL;
    lander->has_searched |= lander->programs != NULL;
    workers_run(fit, finish, lander);
}

static void write_tree(void *data) {
    struct lander *lander = data;
    struct land_refusal refusal = {0};
    bool ok = land_changes(lander->layering.project, lander->action.changes,
                           (struct land_terms){lander->action.mark.landed, lander->action.mark.edited},
                           &refusal, &lander->error);
    lander->input.landed =
        ok ? (struct landing_result){refusal.conflict, refusal.is_overtaken || refusal.was_edited,
                                     refusal.is_overtaken, false}
           : (struct landing_result){.failed = true};
}

static void finish_writing(void *data) {
    struct lander *lander = data;
    finish(lander);
    rwlock_leave(checkouts_tree_lock(lander->host->checkouts));
}

static void begin_writing(void *lander) {
    workers_run(write_tree, finish_writing, lander);
}

void lander_land(struct lander *lander, const struct action *action) {
    begin(lander, action);
    lander->input.kind = INPUT_LANDED;
    rwlock_enter(checkouts_tree_lock(lander->host->checkouts), true, begin_writing, lander);
}

void landing_recover(const struct job_host *host) {
    const struct run_state *state = host->recorder->state;
    g_autoptr(GPtrArray) changes = state_changes(state, state->landing);
    if (changes->len && land_was_done(host->project, changes))
        record(host->recorder, &(struct event){.type = EVENT_CHANGES_SETTLED,
                                               .changes_settled = {CHANGE_LANDED, (json_t *)state->landing}});
}

/* The patch that was written for the change since the run began or was resumed, or NULL. */
static GBytes *patch_of(const struct job_host *host, const struct change *change, gint64 seq_at_start) {
    const struct node_state *node = state_node(host->recorder->state, change->node);
    if (!node || !node->attempt || node->attempt->change != change || change->seq <= seq_at_start ||
        change->merged.items != change->edits.items)
        return NULL;
    g_autofree char *path =
        store_attempt_file(host->folder, "patches", node->id, node->attempt->index, "patch");
    return files_map(path);
}

bool landing_write_patch(const struct job_host *host, gint64 seq_at_start, GError **error) {
    const GPtrArray *changes = host->recorder->state->changes;
    g_autoptr(GPtrArray) settled = g_ptr_array_copy(host->recorder->state->landed, NULL, NULL);
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        if (change_is_settled(change) && change->status != CHANGE_LANDED)
            g_ptr_array_add(settled, (void *)change);
    }
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *path = g_build_filename(host->folder->path, STORE_PATCH, NULL);
    g_autoptr(GBytes) whole = settled->len == 1 ? patch_of(host, settled->pdata[0], seq_at_start) : NULL;
    if (whole)
        return files_replace(path, files_subject(whole).bytes, files_subject(whole).size, error);
    return patch_write(host->project, edits_combine(arena, settled), path, error);
}
