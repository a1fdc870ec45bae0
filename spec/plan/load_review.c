#include "spec/plan/load_review.h"

#include "spec/plan/assign.h"
#include "spec/plan/form.h"
#include "spec/plan/load_checks.h"
#include "spec/plan/load_fleet.h"
#include "spec/plan/load_network.h"
#include "spec/plan/load_role.h"
#include "spec/plan/load_writes.h"
#include "spec/plan/policy.h"
#include "spec/plan/values.h"

struct draft {
    struct node node;
    struct wishes wishes;
};

static void read_reviewing_role(struct loader *loader, const struct tree *value, void *field) {
    const struct role **role = field;
    read_role(loader, value, role);
    if (*role && !(*role)->reviews)
        complain(loader, value,
                 "this role gives no verdict" HINT "use `reviewer`, or a role that extends it");
}

static const struct key keys[] = {
    {"criteria", read_template, offsetof(struct draft, node.prompt), 0},
    {"agent", read_agent, offsetof(struct draft, wishes.agent), 0},
    {"tags", read_strings, offsetof(struct draft, wishes.tags), 0},
    {"model", read_text, offsetof(struct draft, wishes.model), 0},
    {"effort", read_text, offsetof(struct draft, wishes.effort), 0},
    {"role", read_reviewing_role, offsetof(struct draft, node.role), 0},
    {"budget", read_budget, offsetof(struct draft, node.budget), 0},
    {"secrets", read_secrets, offsetof(struct draft, node.secrets), 0},
};

static bool fleet_declares_agents(const struct fleet *fleet) {
    return fleet->agents->len && ((const struct agent *)fleet->agents->pdata[0])->declared;
}

/* Where routing has a choice, the one agent that is sure to have done the work does not judge it. */
static void pass_over_author(struct node *reviewer, const struct node *author) {
    if (!author->n_assignments || (author->n_assignments > 1 && !author->assignments[1].spare) ||
        reviewer->n_assignments < 2)
        return;
    int kept = 0;
    for (int i = 0; i < reviewer->n_assignments; i++)
        if (reviewer->assignments[i].agent != author->assignments[0].agent)
            reviewer->assignments[kept++] = reviewer->assignments[i];
    reviewer->n_assignments = kept;
}

void load_reviewer(struct loader *loader, const struct node *author, struct check *check) {
    struct draft draft = {.node = {.id = author->id,
                                   .kind = NODE_REVIEW,
                                   .at = check->review->at,
                                   .unit = author->unit,
                                   .group = author->group,
                                   .cell = author->cell,
                                   .needs = author->needs,
                                   .n_needs = author->n_needs,
                                   .minds_failure = true,
                                   .env = author->env,
                                   .dir = author->dir,
                                   .timeout = check->timeout,
                                   .retries = author->retries,
                                   .backend = author->backend,
                                   .hidden = author->hidden,
                                   .hidden_outside = author->hidden_outside,
                                   .hidden_names = author->hidden_names,
                                   .network = author->network,
                                   .budget = author->budget,
                                   .repair.attempts = 1}};
    struct node *reviewer = &draft.node;
    read_role(loader, tree_of_text(loader->arena, "reviewer", reviewer->at), &reviewer->role);
    if (check->review->kind == TREE_MAP)
        form_read(loader, &(struct form)FORM("a review", keys), check->review, &draft);
    else if (!tree_is_null(check->review))
        read_template(loader, check->review, &reviewer->prompt);
    if (!reviewer->prompt || !*reviewer->prompt) {
        complain(loader, check->review,
                 "this review has no criteria" HINT "add `criteria`: what must be true to approve");
        return;
    }
    if (!draft.wishes.agent && !fleet_declares_agents(&loader->plan->fleet) && author->n_assignments)
        draft.wishes.agent = author->assignments[0].agent;
    draft.wishes.effort_at = tree_get(check->review, "effort");
    struct role *role = arena_copy(loader->arena, reviewer->role, sizeof *role);
    role->reviews = true; /* even where a fleet has put a role of its own under that name */
    role->writes = (struct globs){0};
    role->tools &= ~(unsigned)TOOL_EDIT;
    reviewer->role = role;
    add_role_checks(loader, reviewer);
    assign_agents(loader, reviewer, &draft.wishes);
    pass_over_author(reviewer, author);
    apply_policy(loader->plan, reviewer);
    complete_network(loader, reviewer);
    complete_writes(reviewer, true);
    check->reviewer = arena_copy(loader->arena, reviewer, sizeof *reviewer);
    loader->plan->has_agents = true;
}
