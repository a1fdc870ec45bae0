#include "spec/plan/secrets.h"

#include "spec/plan/scope.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

enum { SHORTEST_UNLISTED_SECRET = 8 };

static bool is_secret_word(const char *word) {
    static const char *const whole[] = {"KEY", "KEYS", "PASS", "PAT", "AUTH", "CREDS", "SECRETS", NULL};
    static const char *const endings[] = {"APIKEY",     "ACCESSKEY",  "SECRETKEY",  "PRIVATEKEY",
                                          "TOKEN",      "SECRET",     "PASSWD",     "PASSWORD",
                                          "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(word, endings[i]))
            return true;
    return text_index(whole, word) >= 0;
}

/* True for a variable that is named like a key, token or password, and long enough to be one. */
static bool looks_secret(const char *name, const char *value) {
    /* A name that ends in one of these says where a secret is, or what kind, and holds none itself. */
    static const char *const pointers[] = {"FILE", "PATH", "DIR",  "SOCK",   "NAME",
                                           "TYPE", "ENV",  "MODE", "METHOD", NULL};
    if (strnlen(value, SHORTEST_UNLISTED_SECRET) < SHORTEST_UNLISTED_SECRET ||
        g_str_has_prefix(name, "GIT_CONFIG_KEY_"))
        return false;
    g_autofree char *upper = g_ascii_strup(name, -1);
    bool secret = false;
    char *rest = upper;
    for (const char *word; (word = strsep(&rest, "_-."));) {
        g_autofree char *letters = g_strndup(word, strcspn(word, "0123456789"));
        secret |= is_secret_word(letters) || (word != upper && g_str_equal(word, "PWD"));
        secret &= rest || text_index(pointers, word) < 0;
    }
    return secret;
}

static bool is_secret(const struct plan *plan, const char *name, const char *value) {
    return (plan && g_hash_table_contains(plan->secret_names, name)) || looks_secret(name, value);
}

static void add_variables(struct mask **mask, const struct plan *plan, struct variables variables,
                          struct scope *scope) {
    for (int i = 0; i < variables.count; i++) {
        const struct variable *variable = &variables.items[i];
        g_autofree char *expanded = scope ? scope_variable(scope, variable->value, NULL) : NULL;
        const char *value = expanded ?: variable->value;
        if (!(scope && scope->resolver.deferred) && is_secret(plan, variable->name, value))
            mask_add(mask, value);
        if (scope)
            scope->resolver.deferred = false;
    }
}

static void add_environment(struct mask **mask, const struct plan *plan, char *const *entry) {
    for (; entry && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        const char *equals = strchr(*entry, '=');
        if (equals && is_secret(plan, name, equals + 1))
            mask_add(mask, equals + 1);
    }
}

struct mask *secrets_mask(const struct plan *plan) {
    struct mask *mask = NULL;
    add_environment(&mask, plan, environ);
    if (!plan)
        return mask;
    add_environment(&mask, plan, plan->elsewhere.environment);
    for (guint i = 0; i < plan->parts->len; i++) {
        const struct unit *unit = plan->parts->pdata[i];
        const char *name;
        json_t *value;
        json_object_foreach(unit->params, name, value) {
            if (json_is_string(value) && is_secret(plan, name, json_string_value(value)))
                mask_add(&mask, json_string_value(value));
        }
        add_variables(&mask, plan, unit->env, NULL);
    }
    for (guint i = 0; i < plan->fleet.agents->len; i++)
        add_variables(&mask, plan, ((const struct agent *)plan->fleet.agents->pdata[i])->env, NULL);
    for (int i = 0; i < plan->n_nodes; i++) {
        struct scope scope = scope_of(plan, &plan->nodes[i]);
        add_variables(&mask, plan, plan->nodes[i].env, &scope);
    }
    return mask;
}

bool secret_is_withheld(const struct plan *plan, const struct node *node, const char *name,
                        const char *value) {
    return !strings_have(node->secrets, name) && is_secret(plan, name, value);
}
