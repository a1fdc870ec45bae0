#include "spec/plan/values.h"

#include "spec/text/quantity.h"
#include "spec/text/regex.h"

#include <string.h>

static bool expect_scalar(struct loader *loader, const struct tree *value) {
    if (value->kind != TREE_SCALAR)
        return complain(loader, value,
                        "expected text, not a %s" HINT "quote text that starts with a bracket or holds ': '",
                        value->kind == TREE_MAP ? "map" : "list");
    return *value->text || value->quoted ||
           complain(loader, value, "a value is missing" HINT "write '' for empty text");
}

const char *text_of(struct loader *loader, const struct tree *value) {
    if (!expect_scalar(loader, value))
        return NULL;
    if (!strstr(value->text, TEMPLATE_OPEN))
        return value->text;
    g_autoptr(GError) error = NULL;
    loader->scope.resolver.deferred = false;
    const char *text = arena_take(loader->arena, scope_text(&loader->scope, value->text, &error));
    if (!text)
        complain(loader, value, "%s", error->message);
    else if (loader->scope.resolver.deferred &&
             !(loader->scope.node && loader->scope.node->kind == NODE_MATRIX))
        complain(loader, value,
                 "this value must be known before the run, so it cannot read a need" HINT "use a param");
    return loader->scope.resolver.deferred ? NULL : text;
}

bool template_is_sound(struct loader *loader, const struct tree *at, const char *template) {
    if (!strstr(template, TEMPLATE_OPEN))
        return true;
    g_autoptr(GError) error = NULL;
    g_autofree char *text = scope_text(&loader->scope, template, &error);
    return text || complain(loader, at, "%s", error->message);
}

bool number_of(struct loader *loader, const struct tree *value, gint64 least, gint64 most, gint64 *number) {
    const char *text = text_of(loader, value);
    if (!text)
        return false;
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, "_", "", 0);
    const char *point = strchr(digits->str, '.');
    if (point && point[1] == '0' && !point[2]) /* as programs write it; 1.000 may be a thousand */
        g_string_truncate(digits, (size_t)(point - digits->str));
    if (g_ascii_string_to_signed(digits->str, 10, least, most, number, NULL))
        return true;
    if (most == G_MAXINT64)
        return complain(loader, value,
                        "'%s' is not a number that fits here" HINT "give a whole number, %ld or more", text,
                        least);
    return complain(loader, value,
                    "'%s' is not a number that fits here" HINT "give a whole number from %ld to %ld", text,
                    least, most);
}

int choice_of(struct loader *loader, const struct tree *value, const char *what, const char *const *choices) {
    const char *text = text_of(loader, value);
    int index = text_index(choices, text);
    if (text && index < 0)
        complain_unknown(loader, value, what, text, choices);
    return index;
}

void read_text(struct loader *loader, const struct tree *value, void *field) {
    const char **text = field;
    *text = text_of(loader, value) ?: *text;
}

void read_template(struct loader *loader, const struct tree *value, void *field) {
    if (expect_scalar(loader, value) && template_is_sound(loader, value, value->text))
        *(const char **)field = value->text;
}

void read_regex(struct loader *loader, const struct tree *value, void *field) {
    if (!expect_scalar(loader, value))
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *pattern = scope_regex(&loader->scope, value->text, &error);
    g_autoptr(Regex) regex = pattern ? regex_new(pattern, &error) : NULL;
    if (!regex)
        complain(loader, value, "%s", error->message);
    else if (!*pattern)
        complain(loader, value,
                 "an empty regex matches everything" HINT "write \\A\\z to match empty output");
    else
        *(const char **)field = value->text;
}

void read_flag(struct loader *loader, const struct tree *value, void *field) {
    const char *text = text_of(loader, value);
    if (text && text_flag(text) < 0)
        complain(loader, value, "'%s' is neither true nor false" HINT "write true or false", text);
    else if (text)
        *(bool *)field = text_flag(text);
}

void read_positive(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, G_MAXINT64, field);
}

void read_duration(struct loader *loader, const struct tree *value, void *field) {
    const char *text = text_of(loader, value);
    if (text && !duration_parse(text, field))
        complain(loader, value,
                 "'%s' is not a duration" HINT "give a positive number with a unit: 500ms, 90s, 15m or 2h",
                 text);
}

/* Adds to the variables already there. A node's stay templates; all others are filled in now. */
void read_variables(struct loader *loader, const struct tree *value, void *field) {
    struct variables *variables = field;
    if (tree_is_null(value) || !expect_map(loader, value, "env") ||
        !may_set(loader, value, "env", "variables such as PATH decide what runs; pass arguments instead"))
        return;
    struct variable *items =
        ARENA_NEW(loader->arena, struct variable, (size_t)variables->count + value->count);
    int count = variables->count;
    for (int i = 0; i < count; i++)
        items[i] = variables->items[i];
    loader->scope.in_node_env = true;
    for (size_t i = 0; i < value->count; i++) {
        const struct tree *name = tree_key(value, i);
        if (!*name->text || strchr(name->text, '='))
            complain(loader, name, "'%s' cannot name a variable" HINT "write NAME: value", name->text);
        items[count].name = name->text;
        (loader->scope.node ? read_template : read_text)(loader, tree_value(value, i), &items[count].value);
        count += items[count].value != NULL;
    }
    loader->scope.in_node_env = false;
    *variables = (struct variables){items, count};
}

void read_secrets(struct loader *loader, const struct tree *value, void *field) {
    const struct plan *plan = loader->plan;
    const struct unit *unit = loader->scope.unit;
    struct strings *names = field;
    if (!may_set(loader, value, "secrets", "an agent gets its key from the fleet"))
        return;
    names->items = ARENA_NEW(loader->arena, const char *, list_size(value));
    for (unsigned i = 0; i < list_size(value); i++) {
        const struct tree *item = list_item(value, i);
        const char *name = text_of(loader, item);
        if (!name)
            continue;
        /* A misspelt name would leave the real secret unmasked. */
        if (!g_getenv(name) && !variables_get(unit->env, name) && !json_object_get(unit->params, name) &&
            !(loader->scope.node && variables_get(loader->scope.node->env, name)))
            complain(loader, item,
                     "this secret is not set" HINT
                     "list the name of a variable or param, and set it, if only to ''");
        names->items[names->count++] = name;
        g_hash_table_add(plan->secret_names, (void *)name);
    }
}

void read_strings(struct loader *loader, const struct tree *value, void *field) {
    struct strings *strings = field;
    *strings = (struct strings){ARENA_NEW(loader->arena, const char *, list_size(value)), 0};
    for (unsigned i = 0; i < list_size(value); i++) {
        strings->items[strings->count] = text_of(loader, list_item(value, i));
        strings->count += strings->items[strings->count] != NULL;
    }
}

void read_amount(struct loader *loader, const struct tree *value, void *field) {
    const char *text = text_of(loader, value);
    char *end = NULL;
    double amount = text ? g_ascii_strtod(text, &end) : 0;
    if (text && (end == text || *end || !(amount >= 0 && amount < 1e15)))
        complain(loader, value, "'%s' is not an amount" HINT "write a plain number, such as 2.50", text);
    else
        *(double *)field = amount;
}

static void read_cost_cap(struct loader *loader, const struct tree *value, void *field) {
    read_amount(loader, value, field);
    if (*(double *)field == 0 && !diagnostics_any(loader->diagnostics))
        complain(loader, value,
                 "nothing can run on a budget of 0" HINT "give more, or leave `cost` out for no cap");
}

void read_budget(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"cost", read_cost_cap, offsetof(struct budget, cost), 0},
        {"tokens", read_positive, offsetof(struct budget, tokens), 0},
    };
    if (value->kind != TREE_MAP || !value->count)
        complain(loader, value,
                 "a budget must say what it caps" HINT "write {cost: 20} or {tokens: 5000000}");
    else
        form_read(loader, &(struct form)FORM("a budget", keys), value, field);
}

void read_size(struct loader *loader, const struct tree *value, void *field) {
    const char *text = text_of(loader, value);
    if (text && !size_parse(text, field))
        complain(loader, value, "'%s' is not a size" HINT "give a number with a unit: 500MB, 2GB or 1GiB",
                 text);
}

void read_effort(struct loader *loader, const struct tree *value, void *field) {
    int index = choice_of(loader, value, "effort", effort_names);
    if (index >= 0)
        *(const char **)field = effort_names[index];
}
