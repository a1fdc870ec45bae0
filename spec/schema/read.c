/* Reads the values of keywords. */
#include "spec/schema/compile.h"

#include "spec/schema/ecma.h"
#include "spec/schema/pointer.h"
#include "spec/schema/value.h"

#include <string.h>

enum { INDEX_ENTRY_SIZE = 64 };

static bool expected(struct compiler *compiler, const struct rule *rule, const char *what, const char *hint) {
    return compile_refuse(compiler, rule->node, rule->keyword->name, "expected %s, not %s" HINT "%s", what,
                          value_brief(rule->value).text, hint);
}

bool rule_read_string(struct compiler *compiler, struct rule *rule) {
    return json_is_string(rule->value) || expected(compiler, rule, "a string", "write it in quotes");
}

bool rule_read_boolean(struct compiler *compiler, struct rule *rule) {
    return json_is_boolean(rule->value) || expected(compiler, rule, "a boolean", "write true or false");
}

bool rule_read_array(struct compiler *compiler, struct rule *rule) {
    return json_is_array(rule->value) || expected(compiler, rule, "an array", "write it in [brackets]");
}

bool rule_read_number(struct compiler *compiler, struct rule *rule) {
    bool old_form = json_is_boolean(rule->value) && rule->keyword->flags & EXCLUSIVE;
    return json_is_number(rule->value) ||
           expected(compiler, rule, "a number",
                    old_form ? "give the bound itself here, in place of minimum or maximum"
                             : "write a number, with no quotes");
}

bool rule_read_divisor(struct compiler *compiler, struct rule *rule) {
    return json_number_value(rule->value) > 0 ||
           expected(compiler, rule, "a number above 0", "write one such as 5 or 0.01");
}

bool rule_read_count(struct compiler *compiler, struct rule *rule) {
    return (value_types(rule->value) & TYPE_INTEGER && value_number(rule->value) >= 0) ||
           expected(compiler, rule, "a count", "write a whole number, 0 or more, with no quotes");
}

bool rule_read_type(struct compiler *compiler, struct rule *rule) {
    size_t count = json_array_size(rule->value);
    for (size_t i = 0; i < MAX(count, 1); i++) {
        unsigned type =
            value_type_named(json_string_value(count ? json_array_get(rule->value, i) : rule->value));
        if (!type || rule->types & type)
            return expected(
                compiler, rule, "a type, or a list of different types",
                "the types are string, number, integer, boolean, array, object and \"null\", in quotes");
        rule->types |= type;
    }
    return true;
}

static void start_index(struct compiler *compiler, struct rule *rule) {
    rule->index = arena_adopt(compiler->arena, value_index_new(), (GDestroyNotify)g_tree_unref);
}

static bool allow_value(struct compiler *compiler, struct rule *rule, const json_t *value) {
    g_autoptr(GString) form = g_string_new(NULL);
    if (!value_append_canonical(form, value, SCHEMA_SIZE_LIMIT / 4))
        return compile_refuse(compiler, rule->node, rule->keyword->name,
                              "the value is too large or too deep" HINT "describe it with a schema instead");
    rule->longest = MAX(rule->longest, form->len);
    g_tree_insert(rule->index, g_strdup(form->str), rule);
    return compile_charge(compiler, rule->node, INDEX_ENTRY_SIZE + form->len);
}

bool rule_read_const(struct compiler *compiler, struct rule *rule) {
    start_index(compiler, rule);
    return allow_value(compiler, rule, rule->value);
}

bool rule_read_enum(struct compiler *compiler, struct rule *rule) {
    start_index(compiler, rule);
    for (size_t i = 0; i < json_array_size(rule->value); i++)
        if (!allow_value(compiler, rule, json_array_get(rule->value, i)))
            return false;
    return rule_read_array(compiler, rule);
}

static bool add_pattern(struct compiler *compiler, struct rule *rule, size_t index, const char *source) {
    g_autoptr(GError) problem = NULL;
    rule->patterns[index] = arena_adopt(compiler->arena, ecma_new(source, &problem), ecma_free);
    if (problem)
        return compile_refuse(compiler, rule->node, rule->keyword->name,
                              "bad regex %s: %s" HINT
                              "put a backslash before a character to match it literally",
                              value_brief_name(source).text, problem->message);
    return compile_charge(compiler, rule->node, strlen(source) + ecma_size(rule->patterns[index]));
}

bool rule_read_pattern(struct compiler *compiler, struct rule *rule) {
    rule->patterns = ARENA_NEW(compiler->arena, struct ecma *, 1);
    return rule_read_string(compiler, rule) && add_pattern(compiler, rule, 0, json_string_value(rule->value));
}

static bool are_names(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

bool rule_read_names(struct compiler *compiler, struct rule *rule) {
    if (!are_names(rule->value))
        return expected(compiler, rule, "an array of names",
                        "list them beside properties, as in \"required\": [\"name\"]");
    return compile_charge(compiler, rule->node, json_array_size(rule->value));
}

bool rule_read_name_lists(struct compiler *compiler, struct rule *rule) {
    bool ok = json_is_object(rule->value);
    size_t size = 0;
    const char *name;
    json_t *list;
    json_object_foreach((json_t *)rule->value, name, list) {
        size += 1 + json_array_size(list);
        ok = ok && (size > SCHEMA_SIZE_LIMIT || are_names(list));
    }
    return ok ? compile_charge(compiler, rule->node, size)
              : expected(compiler, rule, "an object of arrays of names",
                         "write one such as {\"card\": [\"address\"]}");
}

static void make_room(struct compiler *compiler, struct rule *rule, size_t count) {
    rule->children = ARENA_NEW(compiler->arena, struct node *, count);
}

bool rule_read_reference(struct compiler *compiler, struct rule *rule) {
    make_room(compiler, rule, rule->n_children = 1);
    g_ptr_array_add(compiler->references, rule);
    return rule_read_string(compiler, rule);
}

/* `step` leads from the keyword to the child, or is NULL if its value is the child. */
static struct node *add_child(struct compiler *compiler, struct rule *rule, const char *step,
                              const json_t *json) {
    g_autoptr(GString) place = g_string_new(rule->node->place);
    pointer_append(place, rule->keyword->name);
    if (step)
        pointer_append(place, step);
    struct node *child = compile_node(compiler, rule->node, json, place->str);
    rule->children[rule->n_children++] = child;
    return child;
}

bool rule_read_schema(struct compiler *compiler, struct rule *rule) {
    make_room(compiler, rule, 1);
    return add_child(compiler, rule, NULL, rule->value);
}

bool rule_read_items(struct compiler *compiler, struct rule *rule) {
    return json_is_array(rule->value)
               ? expected(compiler, rule, "one schema", "use prefixItems for a schema at each position")
               : rule_read_schema(compiler, rule);
}

bool rule_read_schema_list(struct compiler *compiler, struct rule *rule) {
    size_t count = json_array_size(rule->value);
    make_room(compiler, rule, count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *step = g_strdup_printf("%zu", i);
        if (!add_child(compiler, rule, step, json_array_get(rule->value, i)))
            return false;
    }
    return count || expected(compiler, rule, "an array of schemas", "list at least one, in [brackets]");
}

bool rule_read_schema_map(struct compiler *compiler, struct rule *rule) {
    if (!json_is_object(rule->value))
        return expected(compiler, rule, "an object of schemas",
                        "write one such as {\"name\": {\"type\": \"string\"}}");
    make_room(compiler, rule, json_object_size(rule->value));
    start_index(compiler, rule);
    const char *name;
    json_t *json;
    json_object_foreach((json_t *)rule->value, name, json) {
        struct node *child = add_child(compiler, rule, name, json);
        if (!child)
            return false;
        g_tree_insert(rule->index, g_strdup(name), child);
    }
    return true;
}

bool rule_read_pattern_map(struct compiler *compiler, struct rule *rule) {
    rule->patterns = ARENA_NEW(compiler->arena, struct ecma *, json_object_size(rule->value));
    size_t index = 0;
    const char *source;
    json_t *json;
    json_object_foreach((json_t *)rule->value, source, json) {
        if (!add_pattern(compiler, rule, index++, source))
            return false;
    }
    return rule_read_schema_map(compiler, rule);
}
