#include "runner/cache/vetting.h"

#include "runner/cache/inputs.h"
#include "runner/cache/stamps.h"

struct touch {
    const struct node *maker;
    const struct node *rewriter; /* NULL if no node accounts for it */
    const char *path;
};

struct visit {
    const struct ancestry *ancestry;
    bool is_over;
    GTree *now;                /* the stamps of its outputs, if they differ */
    GPtrArray *paths;          /* then, where */
    const struct touch *touch; /* of its outputs or an ancestor's, with no rewriter */
};

struct vetting {
    struct arena *arena;
    GHashTable *visits; /* ancestry → struct visit */
    GPtrArray *order;   /* of those, each after its needs' */
    GPtrArray *rewrites;
    gint64 cost;
};

struct vetting *vetting_new(void) {
    struct arena *arena = arena_new();
    struct vetting vetting = {arena, g_hash_table_new(NULL, NULL), g_ptr_array_new(), g_ptr_array_new(), 0};
    return arena_copy(arena, &vetting, sizeof vetting);
}

void vetting_free(struct vetting *vetting) {
    g_hash_table_unref(vetting->visits);
    g_ptr_array_unref(vetting->order);
    g_ptr_array_unref(vetting->rewrites);
    arena_free(vetting->arena);
}

static void compare_stamps(struct vetting *vetting, const struct cache_context *context,
                           struct visit *visit) {
    g_autoptr(GTree) now = inputs_stamp(context, visit->ancestry->node->outputs);
    g_autoptr(GPtrArray) paths = stamps_compare(visit->ancestry->stamps, now);
    vetting->cost += g_tree_nnodes(visit->ancestry->stamps) + paths->len;
    if (!paths->len)
        return;
    visit->now = arena_adopt(vetting->arena, g_steal_pointer(&now), (GDestroyNotify)g_tree_unref);
    visit->paths = arena_adopt(vetting->arena, g_steal_pointer(&paths), (GDestroyNotify)g_ptr_array_unref);
}

void vetting_look(struct vetting *vetting, const struct cache_context *context,
                  const struct ancestry *ancestry) {
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (g_ptr_array_add(stack, (void *)ancestry); stack->len;) {
        const struct ancestry *top = stack->pdata[stack->len - 1];
        struct visit *visit = g_hash_table_lookup(vetting->visits, top);
        if (!visit) {
            g_hash_table_insert(vetting->visits, (void *)top,
                                arena_copy(vetting->arena, &(struct visit){.ancestry = top}, sizeof *visit));
            for (int i = 0; i < top->n_needs; i++)
                if (top->needs[i]->weight)
                    g_ptr_array_add(stack, (void *)top->needs[i]);
            vetting->cost += top->n_needs;
            continue;
        }
        g_ptr_array_set_size(stack, (gint)stack->len - 1);
        if (visit->is_over)
            continue;
        visit->is_over = true;
        g_ptr_array_add(vetting->order, visit);
        if (top->stamps)
            compare_stamps(vetting, context, visit);
    }
}

gint64 vetting_cost(const struct vetting *vetting) {
    return vetting->cost;
}

/* Nodes may share a folder, so a file that another adds to it is no touch. */
static void judge_own_files(struct vetting *vetting, struct deps_hash *deps_hash, struct visit *visit) {
    const struct ancestry *maker = visit->ancestry;
    g_autoptr(GHashTable) rewriters = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < visit->paths->len && !visit->touch; i++) {
        const char *path = visit->paths->pdata[i];
        struct touch touch = {maker->node, deps_hash_find_rewriter(deps_hash, maker, path, visit->now), path};
        if (!touch.rewriter)
            visit->touch = arena_copy(vetting->arena, &touch, sizeof touch);
        else if (g_tree_lookup(maker->stamps, path) && g_hash_table_add(rewriters, (void *)touch.rewriter))
            g_ptr_array_add(vetting->rewrites, arena_copy(vetting->arena, &touch, sizeof touch));
    }
}

void vetting_judge(struct vetting *vetting, struct deps_hash *deps_hash) {
    for (guint i = 0; i < vetting->order->len; i++) {
        struct visit *visit = vetting->order->pdata[i];
        if (visit->paths)
            judge_own_files(vetting, deps_hash, visit);
        for (int j = 0; j < visit->ancestry->n_needs && !visit->touch; j++) {
            const struct visit *need = g_hash_table_lookup(vetting->visits, visit->ancestry->needs[j]);
            visit->touch = need ? need->touch : NULL;
        }
    }
}

/* The key covers a rewrite only if the node itself or an ancestor made it. */
static const struct touch *find_foreign_rewrite(const struct vetting *vetting, const struct plan *plan,
                                                const struct node *node) {
    g_autofree bool *ancestors = vetting->rewrites->len ? plan_ancestors(plan, node) : NULL;
    for (guint i = 0; ancestors && i < vetting->rewrites->len; i++) {
        const struct touch *touch = vetting->rewrites->pdata[i];
        if (ancestors[touch->maker - plan->nodes] && touch->rewriter != node &&
            !ancestors[touch->rewriter - plan->nodes])
            return touch;
    }
    return NULL;
}

char *vetting_objection(const struct vetting *vetting, const struct plan *plan,
                        const struct ancestry *ancestry) {
    const struct visit *visit = g_hash_table_lookup(vetting->visits, ancestry);
    const struct touch *touch = visit->touch ?: find_foreign_rewrite(vetting, plan, ancestry->node);
    return touch ? g_strdup_printf("%s changed after '%s' made it", touch->path, touch->maker->id) : NULL;
}
