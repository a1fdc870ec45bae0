/* Keywords that apply schemas to the items of an array or the members of an object. */
#include "spec/schema/validate.h"

#include "spec/schema/value.h"

enum { MEMBER_COST = 4, NAME_COST = 10 };

static bool apply_to_item(const struct visit *visit, const struct node *node, size_t index) {
    return visit_child(visit, node, json_array_get(visit->value, index), NULL, index);
}

bool holds_prefix(struct visit *visit, const struct rule *rule) {
    bool ok = true;
    size_t count = MIN(rule->n_children, json_array_size(visit->value));
    for (size_t i = 0; i < count && visit_goes_on(visit, ok); i++)
        ok &= apply_to_item(visit, rule->children[i], i);
    return ok;
}

bool holds_items(struct visit *visit, const struct rule *rule) {
    const struct rule *prefix = node_rule(rule->node, "prefixItems");
    bool ok = true;
    for (size_t i = prefix ? prefix->n_children : 0;
         i < json_array_size(visit->value) && visit_goes_on(visit, ok); i++)
        ok &= apply_to_item(visit, rule->children[0], i);
    return ok;
}

bool holds_unevaluated_items(struct visit *visit, const struct rule *rule) {
    bool ok = true;
    for (size_t i = 0; i < json_array_size(visit->value) && visit_goes_on(visit, ok); i++)
        ok &= visit->evaluated[i] || apply_to_item(visit, rule->children[0], i);
    return ok;
}

static size_t count_contained(const struct visit *visit, const struct rule *rule) {
    struct visit trial = {visit->validation, visit->value, visit->trail, true, NULL};
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(visit->value) && visit_spend(visit, 1); i++) {
        bool fits = apply_to_item(&trial, rule->children[0], i);
        count += fits;
        /* Before 2020-12, `contains` evaluated nothing. */
        if (fits && visit->evaluated && rule->node->draft == DRAFT_2020)
            visit->evaluated[i] = true;
    }
    return count;
}

bool holds_contains(struct visit *visit, const struct rule *rule) {
    const json_t *least = json_object_get(rule->node->json, "minContains");
    const json_t *most = json_object_get(rule->node->json, "maxContains");
    size_t count = count_contained(visit, rule);
    bool too_many = most && count > value_number(most);
    if (!too_many && count >= (least ? value_number(least) : 1))
        return true;
    const json_t *bound = too_many ? most : least;
    return FAULT(visit, "expected at %s %s of the items to fit %s, not %zu", too_many ? "most" : "least",
                 bound ? value_brief(bound).text : "1", value_brief(rule->value).text, count);
}

struct member {
    const char *name;
    const json_t *value;
    size_t name_size, index;
};

static bool each_member(const struct visit *visit, const struct rule *rule,
                        bool (*holds)(const struct visit *, const struct rule *, const struct member *)) {
    bool ok = true;
    struct member member = {0};
    json_object_keylen_foreach((json_t *)visit->value, member.name, member.name_size, member.value) {
        if (!visit_goes_on(visit, ok) || !visit_spend(visit, MEMBER_COST + member.name_size / 4))
            return false;
        ok &= holds(visit, rule, &member);
        member.index++;
    }
    return ok;
}

static bool apply_to_member(const struct visit *visit, const struct node *node, const struct member *member) {
    return visit_child(visit, node, member->value, member->name, member->index);
}

static bool fits_by_name(const struct visit *visit, const struct rule *rule, const struct member *member) {
    const struct node *node = g_tree_lookup(rule->index, member->name);
    return !node || apply_to_member(visit, node, member);
}

static bool fits_by_pattern(const struct visit *visit, const struct rule *rule, const struct member *member) {
    bool ok = true;
    for (size_t i = 0; i < rule->n_children && visit_goes_on(visit, ok); i++)
        if (visit_matches(visit, rule->patterns[i], member->name, member->name_size))
            ok &= apply_to_member(visit, rule->children[i], member);
    return ok;
}

static bool fits_if_additional(const struct visit *visit, const struct rule *rule,
                               const struct member *member) {
    if (json_object_get(json_object_get(rule->node->json, "properties"), member->name))
        return true;
    const struct rule *patterned = node_rule(rule->node, "patternProperties");
    for (size_t i = 0; patterned && i < patterned->n_children; i++)
        if (visit_matches(visit, patterned->patterns[i], member->name, member->name_size))
            return true;
    return apply_to_member(visit, rule->children[0], member);
}

static bool fits_if_unevaluated(const struct visit *visit, const struct rule *rule,
                                const struct member *member) {
    return visit->evaluated[member->index] || apply_to_member(visit, rule->children[0], member);
}

static bool name_fits(const struct visit *visit, const struct rule *rule, const struct member *member) {
    g_autoptr(json_t) name = json_stringn_nocheck(member->name, member->name_size);
    struct visit trial = {visit->validation, name, visit->trail, true, NULL};
    return (visit_spend(visit, NAME_COST) && visit_apply(&trial, rule->children[0])) ||
           FAULT(visit, "the name %s does not fit %s", value_brief(name).text, value_brief(rule->value).text);
}

bool holds_properties(struct visit *visit, const struct rule *rule) {
    return each_member(visit, rule, fits_by_name);
}

bool holds_pattern_properties(struct visit *visit, const struct rule *rule) {
    return each_member(visit, rule, fits_by_pattern);
}

bool holds_additional_properties(struct visit *visit, const struct rule *rule) {
    return each_member(visit, rule, fits_if_additional);
}

bool holds_unevaluated_properties(struct visit *visit, const struct rule *rule) {
    return each_member(visit, rule, fits_if_unevaluated);
}

bool holds_property_names(struct visit *visit, const struct rule *rule) {
    return each_member(visit, rule, name_fits);
}
