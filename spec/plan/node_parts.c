#include "spec/plan/node_parts.h"

#include "spec/plan/declare.h"

/* A copy of `pattern`, named after its owner. NULL after a diagnostic. */
static struct node *add_part(struct loader *loader, const struct node *owner, const struct node *pattern,
                             const char *suffix) {
    struct plan *plan = loader->plan;
    const char *id = arena_take(loader->arena, g_strconcat(owner->id, suffix, NULL));
    if (!plan_fits(loader, owner->at, 1) ||
        (plan_find(plan, id) &&
         !complain(loader, owner, "'%s' is the id of a part of '%s'" HINT "rename the node that has it", id,
                   owner->id)))
        return NULL;
    struct node part = *pattern;
    part.id = id;
    part.owner = owner;
    part.left_out = owner->left_out;
    part.allow_failure = true; /* what its failure means is for its owner to say */
    layout_add(plan, &part);
    return &plan->nodes[plan->n_nodes - 1];
}

static void add_reviewers(struct loader *loader, struct node *node) {
    node->first_reviewer = layout_size(loader->plan);
    for (int i = 0, count = 0; i < node->verify.count; i++) {
        if (!node->verify.items[i].reviewer)
            continue;
        g_autofree char *suffix = count++ ? g_strdup_printf(":review%d", count) : g_strdup(":review");
        add_part(loader, node, node->verify.items[i].reviewer, suffix);
    }
}

/* The node becomes the tally of that many copies of itself. */
static void add_trials(struct loader *loader, struct node *node) {
    int *trials = ARENA_NEW(loader->arena, int, (size_t)node->trials->count), count = 0;
    for (struct node *trial; count < node->trials->count; count++) {
        g_autofree char *suffix = g_strdup_printf("#%d", count + 1);
        if (!(trial = add_part(loader, node, node, suffix)))
            return;
        trial->trial = count + 1;
        trials[count] = layout_size(loader->plan) - 1;
        add_reviewers(loader, trial);
    }
    *node = (struct node){.id = node->id,
                          .at = node->at,
                          .unit = node->unit,
                          .group = node->group,
                          .cell = node->cell,
                          .left_out = node->left_out,
                          .needs = trials,
                          .n_needs = count,
                          .minds_failure = true,
                          .allow_failure = node->allow_failure,
                          .trials = node->trials,
                          .kind = NODE_TALLY};
}

static gint64 count_parts(const struct node *node) {
    gint64 reviewers = 0;
    for (int i = 0; i < node->verify.count; i++)
        reviewers += node->verify.items[i].reviewer != NULL;
    return node->trials ? node->trials->count * (1 + reviewers) : reviewers;
}

void add_parts(struct loader *loader) {
    struct plan *plan = loader->plan;
    int owners = plan->n_nodes;
    gint64 parts = 0;
    for (int i = 0; i < owners; i++)
        parts += count_parts(&plan->nodes[i]);
    layout_reserve(plan, parts);
    for (int i = 0; i < owners && !diagnostics_any(loader->diagnostics); i++)
        (plan->nodes[i].trials ? add_trials : add_reviewers)(loader, &plan->nodes[i]);
}
