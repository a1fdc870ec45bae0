#include "spec/plan/secrets.h"

#include "spec/plan/scope.h"
#include "spec/plan/secret_guess.h"
#include "spec/text/dotenv.h"
#include "spec/text/secret_forms.h"

#include <string.h>
#include <unistd.h>

/* Each table maps a secret as it was written to what that stands for, which is often the same. */
struct secrets {
    const struct plan *plan;
    GHashTable *listed, *guessed;
    GHashTable *weighed; /* every guess so far, since thousands of nodes may share one */
};

static GHashTable *new_table(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

struct secrets *secrets_new(const struct plan *plan) {
    struct secrets secrets = {plan, new_table(), new_table(), new_table()};
    return g_memdup2(&secrets, sizeof secrets);
}

void secrets_free(struct secrets *secrets) {
    g_hash_table_unref(secrets->listed);
    g_hash_table_unref(secrets->guessed);
    g_hash_table_unref(secrets->weighed);
    g_free(secrets);
}

static bool is_listed(const struct plan *plan, const char *name) {
    return plan && g_hash_table_contains(plan->secret_names, name);
}

/* A real key that was pasted into a plan or a fleet is still one: reports travel further than those do. */
static bool is_public_in_plan(const struct plan *plan, const char *value) {
    if (!plan || guess_is_generated(value))
        return false;
    for (guint i = 0; i < plan->sources->len; i++)
        if (strstr(((const struct source *)plan->sources->pdata[i])->text, value))
            return true;
    return false;
}

static void add_guess(void *data, const char *written, const char *value) {
    struct secrets *secrets = data;
    bool is_new = g_hash_table_insert(secrets->weighed, g_strdup(written), NULL);
    if (is_new ? !is_public_in_plan(secrets->plan, written)
               : !g_str_equal(written, value) && g_hash_table_contains(secrets->guessed, written))
        g_hash_table_insert(secrets->guessed, g_strdup(written), g_strdup(value));
}

static void add_variable(struct secrets *secrets, const char *name, const char *value) {
    if (is_listed(secrets->plan, name))
        g_hash_table_insert(secrets->listed, g_strdup(value), g_strdup(value));
    else if (guess_is_secret(name, value))
        add_guess(secrets, value, value);
    guess_url_passwords(value, add_guess, secrets);
}

/* A plan lists a variable, not what a file such as .env.test puts in its place. So that is only a guess. */
static void add_from_file(void *data, const struct dotenv_entry *entry) {
    struct secrets *secrets = data;
    bool is_named = is_listed(secrets->plan, entry->name) && !entry->is_comment;
    if (is_named && guess_is_generated(entry->value))
        g_hash_table_insert(secrets->listed, g_strdup(entry->written), g_strdup(entry->value));
    else if (is_named ? !guess_is_placeholder(entry->value)
                      : guess_is_secret_in_file(entry->name, entry->value))
        add_guess(secrets, entry->written, entry->value);
    guess_url_passwords(entry->value, add_guess, secrets);
}

void secrets_add_env_file(struct secrets *secrets, GBytes *file) {
    dotenv_read(file, add_from_file, secrets);
}

void secrets_add_entry(struct secrets *secrets, const char *entry) {
    g_autofree char *name = g_strndup(entry, strcspn(entry, "="));
    const char *equals = strchr(entry, '=');
    if (equals)
        add_variable(secrets, name, equals + 1);
}

static void add_variables(struct secrets *secrets, struct variables variables, struct scope *scope) {
    for (int i = 0; i < variables.count; i++) {
        const struct variable *variable = &variables.items[i];
        g_autofree char *expanded = scope ? scope_variable(scope, variable->value, NULL) : NULL;
        if (!(scope && scope->resolver.deferred))
            add_variable(secrets, variable->name, expanded ?: variable->value);
        if (scope)
            scope->resolver.deferred = false;
    }
}

static void add_environment(struct secrets *secrets, char *const *entry) {
    for (; entry && *entry; entry++)
        secrets_add_entry(secrets, *entry);
}

void secrets_add_plan(struct secrets *secrets) {
    const struct plan *plan = secrets->plan;
    add_environment(secrets, environ);
    if (!plan)
        return;
    add_environment(secrets, plan->elsewhere.environment);
    for (guint i = 0; i < plan->parts->len; i++) {
        const struct unit *unit = plan->parts->pdata[i];
        const char *name;
        json_t *value;
        json_object_foreach(unit->params, name, value) {
            if (json_is_string(value))
                add_variable(secrets, name, json_string_value(value));
        }
        add_variables(secrets, unit->env, NULL);
    }
    for (guint i = 0; i < plan->fleet.agents->len; i++)
        add_variables(secrets, ((const struct agent *)plan->fleet.agents->pdata[i])->env, NULL);
    for (int i = 0; i < plan->n_nodes; i++) {
        struct scope scope = scope_of(plan, &plan->nodes[i]);
        add_variables(secrets, plan->nodes[i].env, &scope);
    }
}

static void append_lines(void *written, G_GNUC_UNUSED void *value, void *out) {
    g_auto(GStrv) lines = secret_lines(written);
    for (char **line = lines; *line; line++)
        if (!strchr(*line, '\n'))
            g_string_append_c(g_string_append(out, *line), '\n');
}

GBytes *secrets_guessed_lines(const struct secrets *secrets) {
    GString *lines = g_string_new(NULL);
    g_hash_table_foreach(secrets->guessed, append_lines, lines);
    return g_string_free_to_bytes(lines);
}

static gboolean is_within(void *written, G_GNUC_UNUSED void *value, void *data) {
    const struct subject *text = data;
    g_auto(GStrv) lines = secret_lines(written);
    for (char **line = lines; *line; line++)
        if (!text->size || !memmem(text->bytes, text->size, *line, strlen(*line)))
            return false;
    return true;
}

void secrets_drop_guesses(struct secrets *secrets, struct subject public_text) {
    g_hash_table_foreach_remove(secrets->guessed, is_within, &public_text);
}

static void add_to_mask(void *written, void *value, void *mask) {
    mask_add(mask, written);
    if (!g_str_equal(written, value))
        mask_add(mask, value);
}

struct mask *secrets_to_mask(const struct secrets *secrets) {
    struct mask *mask = NULL;
    g_hash_table_foreach(secrets->listed, add_to_mask, &mask);
    g_hash_table_foreach(secrets->guessed, add_to_mask, &mask);
    return mask;
}

struct mask *secrets_mask(const struct plan *plan) {
    g_autoptr(Secrets) secrets = secrets_new(plan);
    secrets_add_plan(secrets);
    return secrets_to_mask(secrets);
}

bool secret_is_withheld(const struct plan *plan, const struct node *node, const char *name,
                        const char *value) {
    return !strings_have(node->secrets, name) &&
           (is_listed(plan, name) || (guess_is_secret(name, value) && !is_public_in_plan(plan, value)));
}
