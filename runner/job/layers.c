#include "runner/job/layers.h"

#include "runner/tree/commits.h"

struct layering layers_describe(const struct job_host *host, const GPtrArray *changes) {
    const struct run_state *state = host->recorder->state;
    return (struct layering){.project = host->project,
                             .origin = {json_text(state->request, "base"), state->started},
                             .from_commit = host->plan->land == LAND_BRANCHES,
                             .changes = changes};
}

static bool start_from_commit(const struct layering *layering, struct arena *arena, struct layers *layers,
                              GError **error) {
    struct change clean = {0}, rest = {.edits = layers->edits};
    if (!commits_undo_uncommitted(layering->project, layering->origin.commit, arena, &clean.edits, error))
        return false;
    size_t count = 0;
    for (const struct edit *edit = clean.edits.items; edit < clean.edits.items + clean.edits.count; edit++)
        if (edit->after.mode || !layering->spared ||
            !g_ptr_array_find_with_equal_func((GPtrArray *)layering->spared, edit->path, g_str_equal, NULL))
            clean.edits.items[count++] = *edit;
    clean.edits.count = count;
    g_autoptr(GPtrArray) both = g_ptr_array_new();
    g_ptr_array_add(both, &clean);
    g_ptr_array_add(both, &rest);
    layers->edits = edits_combine(arena, both);
    for (struct edit *edit = layers->edits.items; edit < layers->edits.items + layers->edits.count; edit++) {
        const struct edit *own = edits_find(rest.edits, edit->path);
        if (own)
            *edit = (struct edit){own->path, own->before, own->after, own->traits, own->layer + 1};
    }
    return true;
}

static struct blending add(struct composer *composer, const struct change *change, enum blend blend,
                           struct arena *arena, struct layers *layers) {
    struct blending blending = composer_add(composer, change, blend);
    if (!blending.is_as_made)
        g_hash_table_insert(layers->merged, (void *)change,
                            arena_copy(arena, &blending.edits, sizeof blending.edits));
    return blending;
}

bool layers_compose(const struct layering *layering, struct arena *arena, struct layers *layers,
                    GError **error) {
    struct composer *composer =
        composer_new(layering->project, arena, layering->origin, !layering->from_commit);
    *layers = (struct layers){
        .merged = arena_adopt(arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref)};
    for (guint i = 0; i < layering->changes->len; i++) {
        const struct change *change = layering->changes->pdata[i];
        add(composer, change, change->seq ? BLEND_BY_FORCE : BLEND_OVERWRITE, arena, layers);
    }
    if (layering->keeps_last_apart)
        layers->edits = composer_edits(composer);
    if (layering->last)
        layers->last = add(composer, layering->last, layering->blend, arena, layers);
    if (!layering->keeps_last_apart)
        layers->edits = composer_edits(composer);
    /* A replay may have no repository. */
    return !layering->from_commit || !layering->origin.commit ||
           start_from_commit(layering, arena, layers, error);
}

const struct change *layers_as_seen(struct execution *execution, const struct change *change) {
    const struct edits *merged = execution->layers && change->status != CHANGE_LANDED
                                     ? g_hash_table_lookup(execution->layers->merged, change)
                                     : NULL;
    if (!merged && change_effect(change).items == change->edits.items)
        return change;
    struct change *seen = arena_copy(execution->arena, change, sizeof *change);
    seen->edits = seen->merged = merged ? *merged : change_effect(change);
    return seen;
}
