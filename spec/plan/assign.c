#include "spec/plan/assign.h"

enum { BY_ROLE, BY_CATEGORY, ROUTES };

struct assigner {
    struct loader *loader;
    struct node *node;
    const struct wishes *wishes;
    const struct route *routes[ROUTES]; /* never NULL */
};

const struct route *route_of_role(const struct fleet *fleet, const struct role *role) {
    for (; role; role = role->base)
        if (role->name && g_hash_table_contains(fleet->routes, role->name))
            return g_hash_table_lookup(fleet->routes, role->name);
    return NULL;
}

static int shared_tags(struct strings wanted, const struct agent *agent) {
    int count = 0;
    for (int i = 0; i < wanted.count; i++)
        count += strings_have(agent->tags, wanted.items[i]);
    return count;
}

static struct assignment assign(const struct assigner *assigner, const struct agent *agent) {
    enum { PER_SHARED_TAG = 1000 };
    const struct wishes *wishes = assigner->wishes;
    const struct route *const *routes = assigner->routes;
    /* Of two that share as many tags, the specialist goes first, which leaves the other free. */
    struct assignment assignment = {.agent = agent,
                                    .model = wishes->model,
                                    .affinity = shared_tags(wishes->tags, agent) * PER_SHARED_TAG -
                                                agent->tags.count};
    /* A route's model is of the route's agent, and would mean nothing to another. */
    for (int i = 0; i < ROUTES && !assignment.model; i++)
        assignment.model = !routes[i]->agent || routes[i]->agent == agent ? routes[i]->model : NULL;
    assignment.model = assignment.model ?: agent->model;
    const char *effort = wishes->effort ?: routes[BY_ROLE]->effort ?: assigner->node->role->effort ?: routes[BY_CATEGORY]->effort ?: agent->effort;
    if (!effort || (text_index(effort_names, effort) >= 0 && agent_offers_effort(agent, effort)))
        assignment.effort = effort;
    else
        assignment.note = arena_take(
            assigner->loader->arena,
            g_strdup_printf("effort '%s' was dropped: agent '%s' does not offer it", effort, agent->name));
    return assignment;
}

static bool suits(const struct assigner *assigner, const struct agent *agent) {
    struct strings tags = assigner->wishes->tags;
    int needed = assigner->loader->plan->fleet.routing == ROUTING_TAG ? MIN(tags.count, 1) : tags.count;
    return agent->declared && shared_tags(tags, agent) >= needed;
}

static bool is_capped_in_cost(const struct assigner *assigner) {
    return assigner->node->budget.cost > 0 || assigner->loader->plan->budget.cost > 0;
}

/* "agent 'a' offers: low, high", for each of them. */
static char *describe_efforts(const struct agent *const *agents, guint count) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        g_string_append_printf(text, "%sagent '%s' offers", i ? "; " : "", agents[i]->name);
        int offered = 0;
        for (const char *const *effort = effort_names; *effort; effort++)
            if (agent_offers_effort(agents[i], *effort))
                g_string_append_printf(text, "%s %s", offered++ ? "," : ":", *effort);
        g_string_append(text, offered ? "" : " none");
    }
    return g_string_free(text, false);
}

static void complain_of_effort(struct loader *loader, const struct tree *at, const char *effort,
                               const struct agent *const *agents, guint count) {
    g_autofree char *offers = describe_efforts(agents, count);
    if (!count)
        complain_unknown(loader, at, "effort", effort, effort_names);
    else if (text_index(effort_names, effort) < 0)
        complain(loader, at, "unknown effort '%s'" HINT "%s", effort, offers);
    else if (count == 1)
        complain(loader, at,
                 "agent '%s' does not offer the effort '%s'" HINT "%s. Its `efforts` can list others",
                 agents[0]->name, effort, offers);
    else
        complain(loader, at, "no agent for this node offers the effort '%s'" HINT "%s", effort, offers);
}

void check_effort(struct loader *loader, const struct tree *at, const char *effort,
                  const struct agent *agent) {
    if (effort && text_index(effort_names, effort) < 0)
        complain_of_effort(loader, at, effort, &agent, agent != NULL);
}

/* "'a' has: code, fast", for each agent of the fleet that has tags. */
static char *describe_tags(const struct fleet *fleet) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < fleet->agents->len; i++) {
        const struct agent *agent = fleet->agents->pdata[i];
        if (agent->tags.count)
            g_string_append_printf(text, "; '%s' has", agent->name);
        for (int j = 0; j < agent->tags.count; j++)
            g_string_append_printf(text, "%s %s", j ? "," : ":", agent->tags.items[j]);
    }
    return g_string_free(text, false);
}

static void check_assignments(const struct assigner *assigner, const GPtrArray *lacking_effort) {
    struct loader *loader = assigner->loader;
    const struct node *node = assigner->node;
    const struct wishes *wishes = assigner->wishes;
    if (!node->n_assignments && lacking_effort->len) {
        complain_of_effort(loader, wishes->effort_at, wishes->effort,
                           (const struct agent *const *)lacking_effort->pdata, lacking_effort->len);
    } else if (!node->n_assignments && wishes->tags.count) {
        g_autofree char *tags = describe_tags(&loader->plan->fleet);
        complain(loader, node,
                 "no agent has the tags of node '%s'" HINT
                 "give them to an agent of the fleet, or name an `agent`%s",
                 node->id, tags);
    } else if (!node->n_assignments) {
        complain(loader, node,
                 "node '%s' has a prompt but no agent" HINT
                 "add `agent: claude`, or another CLI's name, or a fleet",
                 node->id);
    }
    for (int i = 0; i < node->n_assignments && is_capped_in_cost(assigner); i++) {
        const struct agent *agent = node->assignments[i].agent;
        if (loader->plan->bounds && wishes->model && agent->price.known &&
            g_strcmp0(wishes->model, agent->model) != 0)
            complain(loader, node,
                     "a client's plan cannot change the model of agent '%s'" HINT
                     "its `price` is for the fleet's choice; remove `model`",
                     agent->name);
        if (!agent_has_known_cost(agent))
            complain(loader, node,
                     "node '%s' is under a cost cap, but what agent '%s' costs cannot be known" HINT "%s",
                     node->id, agent->name,
                     agent->uses == AGENT_COMMAND ? "have it print `usage` events, and set `output: events`"
                                                  : "give the agent a `price` in the fleet, or cap `tokens`");
    }
}

void assign_agents(struct loader *loader, struct node *node, const struct wishes *wishes) {
    static const struct route no_route;
    const struct fleet *fleet = &loader->plan->fleet;
    const struct route *by_category =
        wishes->category ? g_hash_table_lookup(fleet->routes, wishes->category) : NULL;
    const struct assigner assigner = {
        loader, node, wishes, {route_of_role(fleet, node->role) ?: &no_route, by_category ?: &no_route}};
    const struct agent *named = wishes->agent ?: assigner.routes[BY_ROLE]->agent ?: assigner.routes[BY_CATEGORY]->agent;
    g_autoptr(GPtrArray) lacking_effort = g_ptr_array_new();
    node->assignments = ARENA_NEW(loader->arena, struct assignment, fleet->agents->len);
    for (guint i = 0; i <= fleet->agents->len; i++) {
        const struct agent *agent = i ? fleet->agents->pdata[i - 1] : named; /* the named one comes first */
        if (!agent || (i && agent == named))
            continue;
        bool spare = named && i && named->tags.count &&
                     shared_tags(named->tags, agent) == named->tags.count && !wishes->model &&
                     node->n_assignments && node->repair.attempts > 1 &&
                     (agent_has_known_cost(agent) || !is_capped_in_cost(&assigner));
        if (i && (named ? !spare : !suits(&assigner, agent)))
            continue;
        struct assignment assignment = assign(&assigner, agent);
        assignment.spare = spare;
        if (wishes->effort && !assignment.effort)
            g_ptr_array_add(lacking_effort, (void *)agent);
        else
            node->assignments[node->n_assignments++] = assignment;
    }
    check_assignments(&assigner, lacking_effort);
}
