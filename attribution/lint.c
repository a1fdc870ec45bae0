/* The lint rules. A new one is a function and a row. */
#include "attribution/lint.h"

#include "attribution/write_conflicts.h"
#include "spec/plan/expansion.h"
#include "spec/plan/template.h"
#include "spec/text/regex.h"
#include "verify/policy.h"

#include <string.h>

/* What rules work out about the whole plan, each part when it is first wanted. */
struct linter {
    const struct plan *plan;
    const struct node **conflicts, **servers;
    GHashTable *authors; /* agent → the result of trace_authors */
    GHashTable *warned;  /* rules with their places */
    GArray *warnings;
};

static char *lacks_checks(struct linter *linter G_GNUC_UNUSED, const struct node *node) {
    if (node->expansion && !node->expansion->verify.count)
        return g_strdup_printf("the tasks of node '%s' have no checks under `expand`, so their agents' word "
                               "is taken for the work",
                               node->id);
    if (!node->prompt || node->verify.count)
        return NULL;
    return g_strdup_printf("node '%s' has no checks, so its agent's word is taken for the work", node->id);
}

/* Under `mode: all` a crash is repaired too, and that takes no check. */
static char *repairs_blindly(struct linter *linter G_GNUC_UNUSED, const struct node *node) {
    if (node->repair.attempts < 2 || node->repair.mode == REPAIR_ALL || node->verify.count)
        return NULL;
    return g_strdup_printf("node '%s' has `repair`, but nothing to judge an attempt by", node->id);
}

/* NULL for a command, and where routing has a choice. */
static const struct agent *sole_agent(const struct node *node) {
    for (int i = 1; i < node->n_assignments; i++)
        if (!node->assignments[i].spare)
            return NULL;
    return node->n_assignments ? node->assignments[0].agent : NULL;
}

static bool is_work_of(const struct node *node, const struct agent *agent) {
    return sole_agent(node) == agent && !node->role->reviews;
}

/* For each node, itself or an ancestor in which the agent may change files; or NULL. */
static const struct node **trace_authors(const struct plan *plan, const struct agent *agent) {
    const struct node **authors = g_new0(const struct node *, plan->n_nodes);
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[plan->order[i]], **author = &authors[plan->order[i]];
        if (is_work_of(node, agent) && (node->writes.count || node->outputs.count))
            *author = node;
        for (int j = 0; j < node->n_needs && !*author; j++)
            *author = authors[node->needs[j]];
    }
    return authors;
}

static char *reviews_itself(struct linter *linter, const struct node *node) {
    const struct agent *agent = sole_agent(node);
    for (int i = 0; agent && i < node->verify.count; i++)
        if (node->verify.items[i].reviewer && sole_agent(node->verify.items[i].reviewer) == agent)
            return g_strdup_printf("node '%s' has agent '%s' review its own work", node->id, agent->name);
    if (!agent || !node->role->reviews)
        return NULL;
    const struct plan *plan = linter->plan;
    if (!g_hash_table_contains(linter->authors, agent))
        g_hash_table_insert(linter->authors, (void *)agent, trace_authors(plan, agent));
    const struct node **authors = g_hash_table_lookup(linter->authors, agent);
    for (int i = 0; i < node->n_needs; i++) {
        /* A need's answer is under review even if it changes no file. */
        const struct node *need = &plan->nodes[node->needs[i]];
        const struct node *author = is_work_of(need, agent) ? need : authors[node->needs[i]];
        if (author)
            return g_strdup_printf("node '%s' has agent '%s' review its own work in '%s'", node->id,
                                   agent->name, author->id);
    }
    return NULL;
}

static char *is_exclusive(struct linter *linter, const struct node *node) {
    linter->conflicts = linter->conflicts ?: write_conflicts_find(linter->plan);
    const struct node *conflict = linter->conflicts[node - linter->plan->nodes];
    if (!conflict)
        return NULL;
    return g_strdup_printf("nodes '%s' and '%s' may change the same files, so they will take turns",
                           conflict->id, node->id);
}

static bool leaves_server(const struct node *node) {
    static const char detaches[] =
        "(?<![&>|])&(?![&>])|\\b(?:nohup|setsid|daemonize|start-stop-daemon)\\b|\\s--(?:daemon(?:ize)?|"
        "detach)\\b|"
        "\\b(?:pg_ctl|pm2|forever)\\b.*\\bstart\\b|\\bcompose\\b.*\\bup\\b.*\\s-d\\b";
    g_autoptr(GString) text = g_string_new(node->run.script);
    for (int i = 0; !node->run.script && i < node->run.words.count; i++)
        g_string_append_printf(text, " %s", node->run.words.items[i]);
    return !node->isolated && regex_constant_matches(detaches, text->str) &&
           !regex_constant_matches("(?:^|[;&])\\s*wait\\b", text->str);
}

/* For each node, an ancestor that leaves a server running in the user's tree; or NULL. */
static const struct node **trace_servers(const struct plan *plan) {
    const struct node **servers = g_new0(const struct node *, plan->n_nodes);
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[plan->order[i]], **server = &servers[plan->order[i]];
        *server = leaves_server(node) ? node : NULL;
        for (int j = 0; j < node->n_needs && !*server; j++)
            *server = servers[node->needs[j]];
    }
    return servers;
}

static char *checks_old_server(struct linter *linter, const struct node *node) {
    if (!node->prompt || node->services.count || !checks_look_at_files(node->verify))
        return NULL;
    linter->servers = linter->servers ?: trace_servers(linter->plan);
    const struct node *server = linter->servers[plan_index(linter->plan, node)];
    return server ? g_strdup_printf("node '%s' needs '%s', which leaves a server running on your files, so "
                                    "checks that call it never see the agent's change",
                                    node->id, server->id)
                  : NULL;
}

static bool is_fixed(const struct command *command) {
    return command->words.count && !strstr(command->words.items[0], TEMPLATE_OPEN);
}

static char *runs_denied_program(struct linter *linter, const struct node *node) {
    for (int i = -1; i < node->verify.count; i++) {
        const struct command *command = i < 0 ? &node->run : &node->verify.items[i].run;
        const char *words[] = {is_fixed(command) ? command->words.items[0]
                               : command->script ? "bash"
                                                 : NULL,
                               NULL};
        g_autofree char *refusal = *words ? policy_refuses_command(&linter->plan->fleet.policy, words) : NULL;
        if (refusal)
            return g_strdup_printf("node '%s' will fail: %.*s", node->id, (int)strcspn(refusal, "\n"),
                                   refusal);
    }
    return NULL;
}

static const struct rule {
    const char *name;
    enum mast_code mode;
    char *(*judge)(struct linter *linter, const struct node *node); /* the message, or NULL */
    const char *hint;
} rules[] = {
    {"no-checks", FM_3_2, lacks_checks, "add `verify`, with a check that fails unless the work is done"},
    {"blind-repair", FM_1_5, repairs_blindly,
     "add `verify`, whose failures tell the next attempt what to correct; for crashes, use `retries`"},
    {"self-review", FM_3_3, reviews_itself,
     "give the review to another agent, which won't share the author's blind spots"},
    {"outside-server", FM_3_3, checks_old_server, "start the server under the node's `services`"},
    {"shared-writes", FM_2_5, is_exclusive,
     "give each its own `writes`, or have one need the other, so that it is told what the first did"},
};

static const struct rule denied_program = {"denied-program", FM_1_2, runs_denied_program,
                                           "run a program that the fleet's `policy` allows"};

static void apply(struct linter *linter, const struct rule *rule, const struct node *node) {
    g_autofree char *message = rule->judge(linter, node);
    if (!message)
        return;
    struct place at = node->at;
    char *key = g_strdup_printf("%s %d %d %s", rule->name, at.line, at.column, at.source->path);
    if (!g_hash_table_add(linter->warned, key))
        return;
    struct warning warning = {rule->name, &mast_modes[rule->mode], node, g_steal_pointer(&message),
                              rule->hint};
    g_array_append_val(linter->warnings, warning);
}

static void warning_clear(void *warning) {
    g_free(((struct warning *)warning)->message);
}

GArray *lint_plan(const struct plan *plan) {
    g_autoptr(GHashTable) authors = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct linter linter = {.plan = plan, .authors = authors, .warned = warned};
    linter.warnings = g_array_new(false, false, sizeof(struct warning));
    g_array_set_clear_func(linter.warnings, warning_clear);
    const struct policy *policy = &plan->fleet.policy;
    for (int i = 0; (policy->allow_programs.items || policy->deny_programs.count) && i < plan->n_nodes; i++)
        apply(&linter, &denied_program, &plan->nodes[i]);
    /* Every other rule is about agents or writers, and those work on workspaces. */
    for (int i = 0; plan->has_workspaces && i < plan->n_nodes; i++)
        for (size_t j = 0; plan->nodes[i].isolated && j < G_N_ELEMENTS(rules); j++)
            apply(&linter, &rules[j], &plan->nodes[i]);
    g_free(linter.conflicts);
    g_free(linter.servers);
    return linter.warnings;
}
