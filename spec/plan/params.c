#include "spec/plan/params.h"

#include "spec/plan/form.h"
#include "spec/plan/values.h"

#include <string.h>

enum param_type { PARAM_STRING, PARAM_INTEGER, PARAM_NUMBER, PARAM_BOOLEAN };
static const char *const type_names[] = {"string", "integer", "number", "boolean", NULL};

struct param {
    int type;
    const char *fallback, *description;
    bool required;
    struct strings choices;
};

static void read_type(struct loader *loader, const struct tree *value, void *field) {
    int type = choice_of(loader, value, "type", type_names);
    *(int *)field = MAX(type, 0);
}

static const struct key keys[] = {
    {"type", read_type, offsetof(struct param, type), 0},
    {"default", read_text, offsetof(struct param, fallback), 0},
    {"required", read_flag, offsetof(struct param, required), 0},
    {"choices", read_strings, offsetof(struct param, choices), 0},
    {"description", read_text, offsetof(struct param, description), 0},
};

/* The value as the plan will see it, or NULL if it is not of the type. */
static const char *as_type(const char *value, enum param_type type) {
    char *end;
    if (type == PARAM_INTEGER)
        return g_ascii_string_to_signed(value, 10, G_MININT64, G_MAXINT64, NULL, NULL) ? value : NULL;
    if (type == PARAM_NUMBER)
        return g_ascii_strtod(value, &end),
               *value && end == value + strspn(value, "0123456789+-.eE") && !*end ? value : NULL;
    int flag = text_flag(value);
    if (type == PARAM_BOOLEAN && flag >= 0)
        return flag ? "true" : "false";
    return type == PARAM_STRING ? value : NULL;
}

/* NULL unless there are few that it could be. */
static const char *const *possible_values(struct loader *loader, const struct param *param) {
    static const char *const flags[] = {"true", "false", NULL};
    if (param->type == PARAM_BOOLEAN)
        return flags;
    if (!param->choices.items)
        return NULL;
    const char **values = ARENA_NEW(loader->arena, const char *, (size_t)param->choices.count + 1);
    return memcpy(values, param->choices.items, (size_t)param->choices.count * sizeof *values);
}

/* The value as the plan will see it, or NULL after a complaint. */
static const char *admit(struct loader *loader, const struct tree *key, const struct param *param,
                         const char *value) {
    const char *typed = as_type(value, param->type);
    if (!typed)
        complain(loader, key, "param '%s' is '%s', which is no %s" HINT "give it a value of that type",
                 key->text, value, type_names[param->type]);
    if (typed && param->choices.items && !strings_have(param->choices, value) &&
        !strings_have(param->choices, typed)) {
        g_autofree char *what = g_strdup_printf("value of param '%s',", key->text);
        complain_unknown(loader, key, what, typed, possible_values(loader, param));
    }
    return typed;
}

static json_t *settle_param(struct loader *loader, const struct tree *key, const struct tree *declared,
                            const char *given) {
    struct param param = {.required = !tree_get(declared, "default")};
    if (declared->kind == TREE_MAP)
        form_read(loader, &(struct form)FORM("a param", keys), declared, &param);
    else if (!tree_is_null(declared))
        param = (struct param){.fallback = given ?: text_of(loader, declared) ?: "?"};
    const char *value = given ?: param.required ? NULL : param.fallback;
    const char *typed = value ? admit(loader, key, &param, value) : NULL;
    /* A slip in the declaration should not wait for the run that leaves out -p. */
    if (param.fallback && param.fallback != value)
        admit(loader, key, &param, param.fallback);
    for (int i = 0; i < param.choices.count; i++)
        admit(loader, key, &(struct param){.type = param.type}, param.choices.items[i]);
    if (!value && !param.required)
        return json_null();
    if (!value)
        complain(loader, key, "param '%s' has no value%s%s" HINT "%s", key->text,
                 param.description ? ": " : "", param.description ?: "",
                 *loader->scope.unit->prefix
                     ? "give it under the include's `params`"
                     : arena_take(loader->arena,
                                  g_strdup_printf("pass -p %s=VALUE, or give it a default", key->text)));
    json_t *settled = json_string(typed ?: "?");
    g_hash_table_insert(loader->scope.unit->choices, (void *)key->text,
                        (void *)possible_values(loader, &param));
    return settled;
}

void load_params(struct loader *loader, const struct tree *declared, json_t *given, struct place given_at) {
    json_t *params = loader->scope.unit->params, *unused;
    if (declared && !tree_is_null(declared) && expect_map(loader, declared, "params")) {
        for (size_t i = 0; i < declared->count; i++) {
            const struct tree *key = tree_key(declared, i);
            json_object_set_new(
                params, key->text,
                settle_param(loader, key, tree_value(declared, i), json_text(given, key->text)));
        }
    }
    const char *name;
    json_object_foreach(given, name, unused) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) value = NULL;
        struct resolver *resolver = &loader->scope.resolver;
        /* A replay passes on the params of its run, which a new plan may have dropped. */
        if (!loader->plan->elsewhere.locate &&
            !resolver->resolve(resolver, (const char *[]){"params", name, NULL}, &value, &error))
            diagnose(loader->diagnostics, given_at, "%s%s", given_at.source ? "" : "-p: ", error->message);
    }
}
