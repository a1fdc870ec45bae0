#include "spec/plan/node_keys.h"

#include "spec/plan/load_checks.h"
#include "spec/plan/load_command.h"
#include "spec/plan/load_expand.h"
#include "spec/plan/load_fleet.h"
#include "spec/plan/load_launcher.h"
#include "spec/plan/load_network.h"
#include "spec/plan/load_role.h"
#include "spec/plan/load_source.h"
#include "spec/plan/load_trials.h"
#include "spec/plan/load_writes.h"
#include "spec/plan/values.h"

#include <string.h>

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
    [KEY_EFFORT] = {"effort", read_text, WISH(effort), FOR_AGENTS},
    [KEY_MATRIX] = {"matrix", read_nothing, 0, NOT_FOR_TASKS},
    [KEY_VERIFY] = {"verify", read_checks, FIELD(verify), 0},
    [KEY_TRIALS] = {"trials", read_trials, FIELD(trials), NOT_FOR_TASKS},
    [KEY_EXPAND] = {"expand", read_expand, FIELD(expansion), FOR_AGENTS | NOT_FOR_TASKS},
    [KEY_REVISE] = {"revise", read_revise, FIELD(revise), FOR_AGENTS},
    [KEY_BRANCH] = {"branch", read_nothing, 0, NOT_FOR_TASKS},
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
    {"lock", read_text, FIELD(lock), 0},
    {"commit", read_template, FIELD(commit), 0},
    {"secrets", read_secrets, FIELD(secrets), 0},
    {"allow_failure", read_flag, FIELD(allow_failure), 0},
    {"tests", read_tests, FIELD(tests), 0},
    {"writes", read_globs, FIELD(writes), 0},
    {"protect", read_globs, FIELD(protect), NEEDS_A_WORKSPACE},
    {"hidden", read_hidden, 0, FOR_AGENTS},
    {"outputs", read_globs, FIELD(outputs), 0},
    {"setup", read_setup, FIELD(setup), NEEDS_A_WORKSPACE},
    {"services", read_services, FIELD(services), NEEDS_A_WORKSPACE},
    {"network", read_network, FIELD(network), NEEDS_A_WORKSPACE},
    {"workspace", read_workspace, FIELD(backend), NEEDS_A_WORKSPACE},
    {"resources", read_resources, FIELD(resources), 0},
};
const struct form node_form = FORM("a node", keys);
G_STATIC_ASSERT(G_N_ELEMENTS(keys) <= MAX_KEYS);
