/* Keywords that judge a value by themselves, with no schema inside them. */
#include "spec/schema/validate.h"

#include "spec/schema/value.h"

#include <string.h>

enum { FORM_COST = 4, LOOKUP_COST = 4, INSERT_COST = 30, DECIMAL_COST = 100 };

static bool type_fault(const struct visit *visit, unsigned types) {
    g_autofree char *wanted = value_describe_types(types);
    return visit_record(visit, "expected %s, not %s", wanted, value_brief(visit->value).text);
}

bool holds_type(struct visit *visit, const struct rule *rule) {
    /* In draft 4, 1.0 is not an integer. */
    bool never_whole = rule->node->draft == DRAFT_4 && json_is_real(visit->value);
    unsigned types = never_whole ? TYPE_NUMBER : value_types(visit->value);
    return types & rule->types || (visit_goes_on(visit, false) && type_fault(visit, rule->types));
}

static bool is_listed(const struct visit *visit, const struct rule *rule) {
    g_autoptr(GString) form = g_string_new(NULL);
    bool whole = value_append_canonical(form, visit->value, rule->longest);
    size_t work =
        FORM_COST * (whole ? form->len : rule->longest) + (json_is_real(visit->value) ? DECIMAL_COST : 0);
    return visit_spend(visit, work) && whole && g_tree_lookup(rule->index, form->str);
}

bool holds_const(struct visit *visit, const struct rule *rule) {
    return is_listed(visit, rule) ||
           FAULT(visit, "expected %s, not %s", value_brief(rule->value).text, value_brief(visit->value).text);
}

static bool enum_fault(const struct visit *visit, const json_t *values) {
    enum { SHOWN = 12 };
    g_autoptr(GString) list = g_string_new(json_array_size(values) ? NULL : "no values");
    for (size_t i = 0; i < json_array_size(values) && i <= SHOWN; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               i < SHOWN ? value_brief(json_array_get(values, i)).text : "…");
    return visit_record(visit, "expected one of %s, not %s", list->str, value_brief(visit->value).text);
}

bool holds_enum(struct visit *visit, const struct rule *rule) {
    return is_listed(visit, rule) || (visit_goes_on(visit, false) && enum_fault(visit, rule->value));
}

static bool is_within(long double number, const struct rule *rule) {
    long double bound = value_number(rule->value);
    if (number == bound)
        return !(rule->keyword->flags & EXCLUSIVE);
    return rule->keyword->flags & UPPER ? number < bound : number > bound;
}

static const char *relation(const struct rule *rule) {
    if (rule->keyword->flags & EXCLUSIVE)
        return rule->keyword->flags & UPPER ? "less than" : "more than";
    return rule->keyword->flags & UPPER ? "at most" : "at least";
}

bool holds_bound(struct visit *visit, const struct rule *rule) {
    return is_within(value_number(visit->value), rule) ||
           FAULT(visit, "expected %s %s, not %s", relation(rule), value_brief(rule->value).text,
                 value_brief(visit->value).text);
}

bool holds_multiple(struct visit *visit, const struct rule *rule) {
    visit_spend(visit, json_is_real(visit->value) || json_is_real(rule->value) ? DECIMAL_COST : 0);
    return value_is_multiple(visit->value, rule->value) ||
           FAULT(visit, "expected a multiple of %s, not %s", value_brief(rule->value).text,
                 value_brief(visit->value).text);
}

static const char *unit_of(const json_t *value, bool one) {
    if (json_is_object(value))
        return one ? "property" : "properties";
    if (json_is_array(value))
        return one ? "item" : "items";
    return one ? "character" : "characters";
}

bool holds_size(struct visit *visit, const struct rule *rule) {
    size_t size = json_object_size(visit->value) + json_array_size(visit->value);
    size_t bytes = json_string_length(visit->value);
    const char *text = json_string_value(visit->value);
    for (size_t i = 0; i < bytes; i++)
        size += (text[i] & 0xc0) != 0x80;
    visit_spend(visit, bytes / 4);
    return is_within(size, rule) ||
           FAULT(visit, "expected %s %s %s, not %zu", relation(rule), value_brief(rule->value).text,
                 unit_of(visit->value, value_number(rule->value) == 1), size);
}

bool holds_pattern(struct visit *visit, const struct rule *rule) {
    return visit_matches(visit, rule->patterns[0], json_string_value(visit->value),
                         json_string_length(visit->value)) ||
           FAULT(visit, "expected a match for %s, not %s", value_brief(rule->value).text,
                 value_brief(visit->value).text);
}

bool holds_unique(struct visit *visit, const struct rule *rule) {
    if (json_is_false(rule->value) || json_array_size(visit->value) < 2)
        return true;
    g_autoptr(GTree) seen = value_index_new();
    g_autoptr(GString) form = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(visit->value); i++) {
        size_t affordable = (size_t)MAX(visit->validation->work, 0) / FORM_COST;
        if (!value_append_canonical(g_string_truncate(form, 0), json_array_get(visit->value, i), affordable))
            return visit_spend(visit, G_MAXINT);
        if (!visit_spend(visit, INSERT_COST + FORM_COST * form->len))
            return false;
        size_t earlier = GPOINTER_TO_SIZE(g_tree_lookup(seen, form->str));
        if (earlier)
            return FAULT(visit, "expected unique items, but %zu and %zu are equal", earlier - 1, i);
        g_tree_insert(seen, g_strdup(form->str), GSIZE_TO_POINTER(i + 1));
    }
    return true;
}

static bool has_all(const struct visit *visit, const json_t *names, const char *needed_by) {
    bool ok = true;
    for (size_t i = 0; i < json_array_size(names) && visit_goes_on(visit, ok); i++) {
        const json_t *name = json_array_get(names, i);
        visit_spend(visit, LOOKUP_COST + json_string_length(name) / 4);
        if (!json_object_getn(visit->value, json_string_value(name), json_string_length(name)))
            ok = FAULT(visit, "missing the property %s%s%s", value_brief(name).text,
                       needed_by ? ", which must come with " : "",
                       needed_by ? value_brief_name(needed_by).text : "");
    }
    return ok;
}

bool holds_required(struct visit *visit, const struct rule *rule) {
    return has_all(visit, rule->value, NULL);
}

bool holds_dependent_required(struct visit *visit, const struct rule *rule) {
    bool ok = true;
    const char *name;
    json_t *names;
    json_object_foreach((json_t *)rule->value, name, names) {
        if (!visit_goes_on(visit, ok) || !visit_spend(visit, LOOKUP_COST + strlen(name)))
            return false;
        ok &= !json_object_get(visit->value, name) || has_all(visit, names, name);
    }
    return ok;
}
