/* Keywords that apply other schemas to the same value. */
#include "spec/schema/validate.h"

#include "spec/schema/value.h"

#include <string.h>

enum { REFERENCES_FOLLOWED = 8, LOOKUP_COST = 4 };

bool holds_all(struct visit *visit, const struct rule *rule) {
    bool ok = true;
    for (size_t i = 0; i < rule->n_children && visit_goes_on(visit, ok); i++)
        ok &= visit_apply(visit, rule->children[i]);
    return ok;
}

/* The types that a choice declares. Only messages depend on it. */
static unsigned declared_types(const struct node *node) {
    for (int i = 0; i < REFERENCES_FOLLOWED; i++) {
        const struct rule *type = node_rule(node, "type"), *reference = node_rule(node, "$ref");
        if (type || !reference)
            return type ? type->types : TYPE_ANY;
        node = reference->children[0];
    }
    return TYPE_ANY;
}

/* Where one choice alone is of the right type, its faults say more than that none fitted. */
static bool explain_choices(const struct visit *visit, const struct rule *rule) {
    const struct node *likely = NULL;
    size_t n_likely = 0;
    unsigned all = 0;
    for (size_t i = 0; i < rule->n_children; i++) {
        unsigned types = declared_types(rule->children[i]);
        all |= types;
        if (types & value_types(visit->value)) {
            likely = rule->children[i];
            n_likely++;
        }
    }
    if (n_likely == 1)
        return visit_apply(visit, likely);
    if (n_likely)
        return visit_record(visit, "%s fits none of the %zu choices of %s", value_brief(visit->value).text,
                            rule->n_children, rule->keyword->name);
    g_autofree char *wanted = value_describe_types(all);
    return visit_record(visit, "expected %s, not %s", wanted, value_brief(visit->value).text);
}

bool holds_any(struct visit *visit, const struct rule *rule) {
    bool ok = false;
    /* Every choice that fits adds to what is evaluated. */
    for (size_t i = 0; i < rule->n_children && (!ok || visit->evaluated) && visit_goes_on(visit, true); i++)
        ok |= visit_try(visit, rule->children[i]);
    return ok || (visit_goes_on(visit, false) && explain_choices(visit, rule));
}

bool holds_one(struct visit *visit, const struct rule *rule) {
    size_t none = rule->n_children, first = none;
    for (size_t i = 0; i < rule->n_children && visit_goes_on(visit, true); i++) {
        if (!visit_try(visit, rule->children[i]))
            continue;
        if (first != none)
            return FAULT(visit, "expected one choice of oneOf to fit, but %zu and %zu both do", first, i);
        first = i;
    }
    return first != none || (visit_goes_on(visit, false) && explain_choices(visit, rule));
}

bool holds_not(struct visit *visit, const struct rule *rule) {
    struct visit apart = *visit;
    apart.evaluated = NULL;
    return !visit_try(&apart, rule->children[0]) ||
           FAULT(visit, "%s must not fit %s", value_brief(visit->value).text, value_brief(rule->value).text);
}

bool holds_if(struct visit *visit, const struct rule *rule) {
    const struct rule *branch = node_rule(rule->node, visit_try(visit, rule->children[0]) ? "then" : "else");
    return !branch || visit_apply(visit, branch->children[0]);
}

bool holds_dependent_schemas(struct visit *visit, const struct rule *rule) {
    bool ok = true;
    for (GTreeNode *entry = g_tree_node_first(rule->index); entry && visit_goes_on(visit, ok);
         entry = g_tree_node_next(entry)) {
        const char *name = g_tree_node_key(entry);
        if (visit_spend(visit, LOOKUP_COST + strlen(name)) && json_object_get(visit->value, name))
            ok &= visit_apply(visit, g_tree_node_value(entry));
    }
    return ok;
}
