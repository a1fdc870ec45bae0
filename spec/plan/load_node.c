/* Reads a plan's nodes, each over the plan's defaults. */
#include "spec/plan/loader.h"

#include "spec/plan/expand.h"

#include <string.h>

/* A node while it is being read. */
struct draft {
    struct node node;
    bool shell;
    struct wishes wishes;
};

static void read_run(struct loader *loader, const struct tree *value, void *field) {
    struct draft *draft = field;
    if (draft->shell)
        read_script(loader, value, &draft->node.run);
    else
        read_words(loader, value, "add `shell: true` to the node, or quote it to pass it as text",
                   &draft->node.run);
}

static void use_prompt(struct loader *loader, const struct tree *at, const char *prompt, struct node *node) {
    if (!prompt[strspn(prompt, " \t\n")])
        complain(loader, at, "the prompt is empty" HINT "say what the agent should do");
    node->prompt = prompt;
}

static void read_prompt(struct loader *loader, const struct tree *value, void *field) {
    const char *prompt = NULL;
    read_template(loader, value, &prompt);
    if (prompt)
        use_prompt(loader, value, prompt, field);
}

static void read_prompt_file(struct loader *loader, const struct tree *value, void *field) {
    const char *name = text_of(loader, value);
    const struct source *source =
        name ? load_source(loader, value->at, loader->scope.unit->dir, name, NULL) : NULL;
    if (source && template_is_sound(loader, value, source->text))
        use_prompt(loader, value, source->text, field);
}

static void read_category(struct loader *loader, const struct tree *value, void *field) {
    const char *name = *(const char **)field = text_of(loader, value);
    GHashTable *routes = loader->plan->fleet.routes;
    g_autofree void **known = g_hash_table_get_keys_as_array(routes, NULL);
    if (name && *known && !g_hash_table_contains(routes, name))
        complain_unknown(loader, value, "category", name, (const char *const *)known);
}

static void read_condition(struct loader *loader, const struct tree *value, void *field) {
    struct node *node = field;
    g_autoptr(GError) error = NULL;
    if (value->kind != TREE_SCALAR || !*value->text)
        complain(loader, value,
                 "`if` must be an expression" HINT "write, for example, `if: params.full == 'true'`");
    else if (!scope_condition(&loader->scope, value->text, &(bool){0}, &error))
        complain(loader, value, "%s", error->message);
    else
        node->condition = value->text;
    node->minds_failure = loader->scope.asked_status;
}

static void read_attempts(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, REPAIR_ATTEMPT_LIMIT, field);
}

static void read_retries(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 0, RETRY_LIMIT, field);
}

static void read_revise(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 0, REVISION_LIMIT, field);
}

static void read_mode(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "mode", (const char *[]){"governed", "all", NULL});
}

static void read_repair(struct loader *loader, const struct tree *value, void *field) {
    static const struct key repair_keys[] = {
        {"attempts", read_attempts, offsetof(struct repair, attempts), 0},
        {"mode", read_mode, offsetof(struct repair, mode), 0},
        {"max_tokens", read_positive, offsetof(struct repair, max_tokens), 0},
    };
    struct repair *repair = field;
    if (value->kind != TREE_MAP)
        read_attempts(loader, value, &repair->attempts);
    else if (form_read(loader, &(struct form)FORM("repair", repair_keys), value, repair) &&
             !tree_get(value, "attempts") && !diagnostics_any(loader->diagnostics))
        complain(loader, value, "`repair` doesn't say how many attempts" HINT "add `attempts: 3`");
}

enum { FOR_COMMANDS = 1, FOR_AGENTS = 2, NAMES_THE_WORK = 4, NEEDS_A_VIEW = 8, NOT_FOR_TASKS = 16 };
enum {
    KEY_NEEDS,
    KEY_ENV,
    KEY_SHELL,
    KEY_RUN,
    KEY_PROMPT,
    KEY_PROMPT_FILE,
    KEY_AGENT,
    KEY_DIR,
    KEY_BASELINE,
    KEY_EFFORT,
    KEY_MATRIX,
    KEY_VERIFY,
    KEY_TRIALS,
    KEY_EXPAND,
    KEY_REVISE
};

#define FIELD(name) offsetof(struct draft, node.name)
#define WISH(name) offsetof(struct draft, wishes.name)
static const struct key keys[] = {
    [KEY_NEEDS] = {"needs", read_nothing, 0, NOT_FOR_TASKS},
    [KEY_ENV] = {"env", read_variables, FIELD(env), 0},
    [KEY_SHELL] = {"shell", read_flag, offsetof(struct draft, shell), FOR_COMMANDS},
    [KEY_RUN] = {"run", read_run, 0, FOR_COMMANDS | NAMES_THE_WORK},
    [KEY_PROMPT] = {"prompt", read_prompt, 0, FOR_AGENTS | NAMES_THE_WORK},
    [KEY_PROMPT_FILE] = {"prompt_file", read_prompt_file, 0, FOR_AGENTS | NAMES_THE_WORK},
    [KEY_AGENT] = {"agent", read_agent, WISH(agent), FOR_AGENTS},
    [KEY_DIR] = {"dir", read_template, FIELD(dir), NOT_FOR_TASKS},
    [KEY_BASELINE] = {"baseline", read_baseline, FIELD(baseline), 0},
    [KEY_EFFORT] = {"effort", read_effort, WISH(effort), FOR_AGENTS},
    [KEY_MATRIX] = {"matrix", read_nothing, 0, NOT_FOR_TASKS},
    [KEY_VERIFY] = {"verify", read_checks, FIELD(verify), 0},
    [KEY_TRIALS] = {"trials", read_trials, FIELD(trials), NOT_FOR_TASKS},
    [KEY_EXPAND] = {"expand", read_expand, FIELD(expansion), FOR_AGENTS | NOT_FOR_TASKS},
    [KEY_REVISE] = {"revise", read_revise, FIELD(revise), FOR_AGENTS},
    {"if", read_condition, 0, NOT_FOR_TASKS},
    {"inputs", read_globs, FIELD(inputs), 0},
    {"tags", read_strings, WISH(tags), FOR_AGENTS},
    {"category", read_category, WISH(category), FOR_AGENTS},
    {"model", read_text, WISH(model), FOR_AGENTS},
    {"budget", read_budget, FIELD(budget), FOR_AGENTS},
    {"role", read_role, FIELD(role), FOR_AGENTS},
    {"repair", read_repair, FIELD(repair), FOR_AGENTS},
    {"timeout", read_duration, FIELD(timeout), 0},
    {"idle_timeout", read_duration, FIELD(idle_timeout), 0},
    {"retries", read_retries, FIELD(retries), 0},
    {"secrets", read_secrets, FIELD(secrets), 0},
    {"allow_failure", read_flag, FIELD(allow_failure), 0},
    {"writes", read_globs, FIELD(writes), 0},
    {"protect", read_globs, FIELD(protect), NEEDS_A_VIEW},
    {"outputs", read_globs, FIELD(outputs), 0},
    {"setup", read_setup, FIELD(setup), NEEDS_A_VIEW},
    {"workspace", read_workspace, FIELD(workspace), NEEDS_A_VIEW},
    {"resources", read_resources, FIELD(resources), 0},
};
static const struct form form = FORM("a node", keys);
G_STATIC_ASSERT(G_N_ELEMENTS(keys) <= MOST_KEYS);

static int count_work(const struct tree *const *values) {
    return !!values[KEY_RUN] + !!values[KEY_PROMPT] + !!values[KEY_PROMPT_FILE];
}

/* Fills in the defaults that suit this kind of node, and refuses its own keys that don't. */
static void merge_defaults(struct loader *loader, const struct tree **values,
                           const struct tree *const *defaults) {
    bool own_work = count_work(values) > 0;
    unsigned other_kind = (own_work ? values : defaults)[KEY_RUN] ? FOR_AGENTS : FOR_COMMANDS;
    for (int i = 0; i < form.n_keys; i++) {
        if (values[i] && keys[i].flags & other_kind) {
            complain(loader, values[i], "`%s` has no meaning in %s" HINT "remove it, or give the node %s",
                     keys[i].name, other_kind == FOR_AGENTS ? "a command node" : "an agent node",
                     other_kind == FOR_AGENTS ? "a `prompt` in place of `run`"
                                              : "a `run` in place of its prompt");
            values[i] = NULL;
        }
        if (!values[i] && i != KEY_ENV && !(keys[i].flags & (other_kind | (own_work ? NAMES_THE_WORK : 0))))
            values[i] = defaults[i];
    }
}

static void add_check(struct loader *loader, struct checks *checks, struct check check) {
    struct check *items = ARENA_NEW(loader->arena, struct check, (size_t)checks->count + 1);
    for (int i = 0; i < checks->count; i++)
        items[i] = checks->items[i];
    items[checks->count] = check;
    *checks = (struct checks){items, checks->count + 1};
}

void add_role_checks(struct loader *loader, struct node *node) {
    for (const struct role *role = node->role; role; role = role->base)
        if (role->output && !(role->base && role->base->output == role->output))
            add_check(loader, &node->verify,
                      (struct check){.kind = CHECK_OUTPUT,
                                     .name = "the role's output",
                                     .schema = role->output,
                                     .of_role = true});
    if (node->role->reviews)
        add_check(loader, &node->verify, (struct check){.kind = CHECK_VERDICT, .name = "verdict"});
}

static void complete_agent_node(struct loader *loader, struct draft *draft,
                                const struct tree *const *values) {
    struct node *node = &draft->node;
    node->timeout = node->timeout ?: DEFAULT_TIMEOUT;
    if (node->group->task)
        adopt_task(loader, node, node->group->task);
    if (node->expansion && !node->role)
        read_role(loader, tree_of_text(loader->arena, "planner", node->at), &node->role);
    node->role = node->role ?: &role_unrestricted;
    add_role_checks(loader, node);
    if (node->expansion)
        add_check(loader, &node->verify, (struct check){.kind = CHECK_TASKS, .name = "tasks"});
    if (node->expansion && (node->trials || node->role->reviews || node->baseline == BASELINE_SKIP))
        complain(loader, node,
                 "node '%s' has `expand`, and so must answer once, with tasks" HINT
                 "remove its `trials`, its `baseline` or its reviewing role",
                 node->id);
    if (node->revise && tree_get(node->group->map, "revise") && (!node->role->reviews || node->trials))
        complain(loader, values[KEY_REVISE],
                 "`revise` is for one verdict on other nodes' work" HINT
                 "give the node `role: reviewer`, and no `trials`; for a `review` check, use `repair`");
    draft->wishes.effort_at = values[KEY_EFFORT];
    if (draft->wishes.agent || !values[KEY_AGENT])
        assign_agents(loader, node, &draft->wishes);
}

static void cap_timeout(gint64 *timeout, gint64 most) {
    if (most && (!*timeout || *timeout > most))
        *timeout = most;
}

void apply_policy(struct loader *loader, struct node *node) {
    const struct policy *policy = &loader->plan->fleet.policy;
    cap_timeout(&node->timeout, policy->max_timeout);
    for (int i = 0; i < node->verify.count; i++)
        cap_timeout(&node->verify.items[i].timeout, policy->max_timeout);
    if (node->setup.count)
        cap_timeout(&node->setup.items->timeout, policy->max_timeout);
    if (!node->role || !(node->role->tools & policy->deny_tools))
        return;
    struct role *role = arena_copy(loader->arena, node->role, sizeof *role);
    role->denied = role->tools & policy->deny_tools;
    role->tools &= ~(policy->deny_tools | TOOL_OTHER); /* a tool of no known kind might be of a denied one */
    node->role = role;
}

/* The node that awaits a matrix was read only to find its errors early, and what the run must be ready for.
 */
static void keep_node(struct loader *loader, struct node *node, const struct draft *draft,
                      const struct tree *const *values) {
    struct plan *plan = loader->plan;
    plan->has_views |= draft->node.isolated;
    plan->has_inputs |= draft->node.inputs.items && !draft->node.trials && !plan->fleet.launcher;
    plan->has_agents |= !values[KEY_RUN];
    struct node bare = *node;
    *node = draft->node;
    if (node->expansion && !node->planner)
        try_expansion(loader, node);
    if (!node->awaits_matrix)
        return;
    *node = bare;
    node->role = draft->node.role; /* a reviewer holds changes back before its cells are known too */
    for (guint i = 0; !node->group->task && i < node->group->sources->len; i++) {
        bool is_need = false;
        for (int j = 0; j < node->n_needs; j++)
            is_need |= plan->nodes[node->needs[j]].group == node->group->sources->pdata[i];
        if (!is_need)
            complain(loader, node->group->matrix,
                     "'%s' is not among this node's needs" HINT
                     "list it in `needs` to compute a matrix from it",
                     ((const struct group *)node->group->sources->pdata[i])->id);
    }
}

static void load_node(struct loader *loader, struct node *node) {
    const struct tree *map = node->group->map, *const *defaults = node->group->part->defaults;
    const struct tree *values[MOST_KEYS] = {0};
    if (map->kind != TREE_MAP) {
        complain(loader, node, "node '%s' must be a map" HINT "write `%s: {run: COMMAND}`", node->id,
                 node->id);
        return;
    }
    form_collect(loader, &form, map, values);
    if (count_work(values) > 1 || count_work(values) + count_work(defaults) == 0) {
        complain(loader, node, "node '%s' %s" HINT "give it exactly one of run, prompt and prompt_file",
                 node->id, count_work(values) ? "has more than one thing to do" : "has nothing to do");
        return;
    }
    bool asks_for_view = false, own_baseline = values[KEY_BASELINE];
    for (int i = 0; i < form.n_keys; i++)
        asks_for_view |= values[i] && keys[i].flags & NEEDS_A_VIEW;
    merge_defaults(loader, values, defaults);
    link_needs(loader, node);
    struct draft draft = {.node = *node};
    draft.node.repair.attempts = 1;
    loader->scope = scope_of(loader->plan, &draft.node);
    loader->scope.reads = loader->reads =
        loader->reads ?: arena_adopt(loader->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    if (defaults[KEY_ENV])
        read_variables(loader, defaults[KEY_ENV], &draft.node.env);
    form_apply(loader, &form, values, &draft);
    if (!values[KEY_RUN])
        complete_agent_node(loader, &draft, values);
    apply_policy(loader, &draft.node);
    for (int i = 0; i < draft.node.verify.count; i++)
        if (draft.node.verify.items[i].review)
            load_reviewer(loader, &draft.node, &draft.node.verify.items[i]);
    complete_writes(&draft.node, asks_for_view);
    if (draft.node.inputs.items || draft.node.trials)
        add_programs_to_inputs(loader, &draft.node);
    draft.node.reads = loader->reads->len ? g_steal_pointer(&loader->reads) : NULL;
    if (draft.node.baseline > BASELINE_NONE && !checks_look_at_files(draft.node.verify)) {
        if (own_baseline)
            complain(loader, values[KEY_BASELINE],
                     "`baseline` has no check to run" HINT "add a `run` or `file` check");
        draft.node.baseline = BASELINE_NONE;
    }
    keep_node(loader, node, &draft, values);
    loader->scope = scope_of(loader->plan, node);
}

void load_nodes(struct loader *loader, int first) {
    struct plan *plan = loader->plan;
    int end = plan->n_nodes;
    for (int i = first; i < end && !diagnostics_full(loader->diagnostics); i++)
        load_node(loader, &plan->nodes[i]);
    for (int i = first; i < end && !plan->to_inspect && !diagnostics_any(loader->diagnostics); i++)
        (plan->nodes[i].trials ? add_trials : add_reviewers)(loader, &plan->nodes[i]);
}

static const struct tree *written(const struct group *group, int key) {
    return tree_get(group->map, keys[key].name) ?: group->part->defaults[key];
}

bool group_plans(const struct group *group) {
    return written(group, KEY_EXPAND);
}

bool group_has_parts(const struct group *group) {
    const struct tree *checks = written(group, KEY_VERIFY);
    for (unsigned i = 0; checks && i < list_size(checks); i++)
        if (tree_get(list_item(checks, i), "review"))
            return true;
    return written(group, KEY_TRIALS);
}

/* Those under `expand`, over the plan's. Tasks work in their planner's `dir`. */
void load_task_defaults(struct loader *loader, struct part *part, const struct node *planner) {
    const struct tree **values = part->defaults;
    form_collect(loader, &(struct form)FORM("`expand`", keys), planner->expansion->defaults, values);
    for (int i = 0; i < form.n_keys; i++) {
        bool is_barred = keys[i].flags & (NOT_FOR_TASKS | NAMES_THE_WORK | FOR_COMMANDS);
        if (values[i] && is_barred)
            complain(loader, values[i], "`%s` has no meaning under `expand`" HINT "remove it", keys[i].name);
        values[i] = is_barred ? NULL : values[i] ?: planner->group->part->defaults[i];
    }
    values[KEY_DIR] = written(planner->group, KEY_DIR);
}

void load_defaults(struct loader *loader, struct part *part, const struct tree *defaults) {
    if (!defaults || tree_is_null(defaults))
        return;
    form_collect(loader, &(struct form)FORM("defaults", keys), defaults, part->defaults);
    if (count_work(part->defaults) > 1)
        complain(loader, defaults,
                 "the defaults have more than one thing to do" HINT
                 "keep one of run, prompt and prompt_file");
}

const struct tree *default_needs(const struct part *part) {
    return part->defaults[KEY_NEEDS];
}

const struct tree *default_matrix(const struct part *part) {
    return part->defaults[KEY_MATRIX];
}
