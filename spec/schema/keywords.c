/* The keywords. A new one is a row, a reader and a check. */
#include "spec/schema/compile.h"
#include "spec/schema/validate.h"
#include "spec/text/text.h"

#include <string.h>

enum { MAX_EDITS = 2 };

static const struct keyword keywords[] = {
    {"$schema", rule_read_string, NULL, 0, DRAFT_4, 0},
    {"$id", rule_read_string, NULL, 0, DRAFT_6, 0},
    {"$anchor", rule_read_string, NULL, 0, DRAFT_2019, 0},
    {"$ref", rule_read_reference, holds_all, TYPE_ANY, DRAFT_4, IN_PLACE},
    {"$defs", rule_read_schema_map, NULL, 0, DRAFT_4, 0},
    {"definitions", rule_read_schema_map, NULL, 0, DRAFT_4, 0},
    {"$comment", rule_read_string, NULL, 0, DRAFT_4, 0},
    {"type", rule_read_type, holds_type, TYPE_ANY, DRAFT_4, 0},
    {"const", rule_read_const, holds_const, TYPE_ANY, DRAFT_6, 0},
    {"enum", rule_read_enum, holds_enum, TYPE_ANY, DRAFT_4, 0},
    {"minimum", rule_read_number, holds_bound, TYPE_NUMBER, DRAFT_4, 0},
    {"maximum", rule_read_number, holds_bound, TYPE_NUMBER, DRAFT_4, UPPER},
    {"exclusiveMinimum", rule_read_number, holds_bound, TYPE_NUMBER, DRAFT_6, EXCLUSIVE},
    {"exclusiveMaximum", rule_read_number, holds_bound, TYPE_NUMBER, DRAFT_6, EXCLUSIVE | UPPER},
    {"multipleOf", rule_read_divisor, holds_multiple, TYPE_NUMBER, DRAFT_4, 0},
    {"minLength", rule_read_count, holds_size, TYPE_STRING, DRAFT_4, 0},
    {"maxLength", rule_read_count, holds_size, TYPE_STRING, DRAFT_4, UPPER},
    {"pattern", rule_read_pattern, holds_pattern, TYPE_STRING, DRAFT_4, 0},
    {"minItems", rule_read_count, holds_size, TYPE_ARRAY, DRAFT_4, 0},
    {"maxItems", rule_read_count, holds_size, TYPE_ARRAY, DRAFT_4, UPPER},
    {"uniqueItems", rule_read_boolean, holds_unique, TYPE_ARRAY, DRAFT_4, 0},
    {"prefixItems", rule_read_schema_list, holds_prefix, TYPE_ARRAY, DRAFT_2020, 0},
    {"items", rule_read_items, holds_items, TYPE_ARRAY, DRAFT_4, 0},
    {"contains", rule_read_schema, holds_contains, TYPE_ARRAY, DRAFT_6, 0},
    {"minContains", rule_read_count, NULL, 0, DRAFT_2019, MODIFIER},
    {"maxContains", rule_read_count, NULL, 0, DRAFT_2019, MODIFIER},
    {"unevaluatedItems", rule_read_schema, holds_unevaluated_items, TYPE_ARRAY, DRAFT_2019, LAST},
    {"minProperties", rule_read_count, holds_size, TYPE_OBJECT, DRAFT_4, 0},
    {"maxProperties", rule_read_count, holds_size, TYPE_OBJECT, DRAFT_4, UPPER},
    {"required", rule_read_names, holds_required, TYPE_OBJECT, DRAFT_4, 0},
    {"dependentRequired", rule_read_name_lists, holds_dependent_required, TYPE_OBJECT, DRAFT_2019, 0},
    {"dependentSchemas", rule_read_schema_map, holds_dependent_schemas, TYPE_OBJECT, DRAFT_2019, IN_PLACE},
    {"properties", rule_read_schema_map, holds_properties, TYPE_OBJECT, DRAFT_4, 0},
    {"patternProperties", rule_read_pattern_map, holds_pattern_properties, TYPE_OBJECT, DRAFT_4, 0},
    {"additionalProperties", rule_read_schema, holds_additional_properties, TYPE_OBJECT, DRAFT_4, 0},
    {"propertyNames", rule_read_schema, holds_property_names, TYPE_OBJECT, DRAFT_6, 0},
    {"unevaluatedProperties", rule_read_schema, holds_unevaluated_properties, TYPE_OBJECT, DRAFT_2019, LAST},
    {"allOf", rule_read_schema_list, holds_all, TYPE_ANY, DRAFT_4, IN_PLACE},
    {"anyOf", rule_read_schema_list, holds_any, TYPE_ANY, DRAFT_4, IN_PLACE},
    {"oneOf", rule_read_schema_list, holds_one, TYPE_ANY, DRAFT_4, IN_PLACE},
    {"not", rule_read_schema, holds_not, TYPE_ANY, DRAFT_4, IN_PLACE},
    {"if", rule_read_schema, holds_if, TYPE_ANY, DRAFT_7, IN_PLACE},
    {"then", rule_read_schema, NULL, 0, DRAFT_7, IN_PLACE | MODIFIER},
    {"else", rule_read_schema, NULL, 0, DRAFT_7, IN_PLACE | MODIFIER},
    {"title", rule_read_string, NULL, 0, DRAFT_4, 0},
    {"description", rule_read_string, NULL, 0, DRAFT_4, 0},
    {"default", NULL, NULL, 0, DRAFT_4, 0},
    {"examples", rule_read_array, NULL, 0, DRAFT_4, 0},
    {"deprecated", rule_read_boolean, NULL, 0, DRAFT_4, 0},
    {"readOnly", rule_read_boolean, NULL, 0, DRAFT_4, 0},
    {"writeOnly", rule_read_boolean, NULL, 0, DRAFT_4, 0},
    {"format", rule_read_string, NULL, 0, DRAFT_4, 0},
    {"contentEncoding", rule_read_string, NULL, 0, DRAFT_4, 0},
    {"contentMediaType", rule_read_string, NULL, 0, DRAFT_4, 0},
    {"contentSchema", rule_read_schema, NULL, 0, DRAFT_4, 0},
};

static const struct {
    const char *name, *instead;
} refused[] = {
    {"$dynamicRef", "use $ref"},
    {"$dynamicAnchor", "use $anchor"},
    {"$recursiveRef", "use $ref"},
    {"$recursiveAnchor", "use $anchor"},
    {"$vocabulary", "leave it out: the vocabularies are those of draft 2020-12"},
    {"dependencies", "use dependentRequired for names, and dependentSchemas for schemas"},
    {"additionalItems", "use prefixItems for the first items, and items for the rest"},
};

const struct keyword *keyword_find(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
        if (strcmp(name, keywords[i].name) == 0)
            return &keywords[i];
    return NULL;
}

const char *keyword_meant(const char *name) {
    if (g_str_has_prefix(name, "x-"))
        return NULL;
    struct spelling spelling = {.word = name};
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
        spelling_offer(&spelling, keywords[i].name);
    return spelling.distance <= MAX_EDITS ? spelling.best : NULL;
}

const char *keyword_refusal(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        if (strcmp(name, refused[i].name) == 0)
            return refused[i].instead;
    return NULL;
}

const struct rule *node_rule(const struct node *node, const char *keyword) {
    for (size_t i = 0; i < node->n_rules; i++)
        if (strcmp(keyword, node->rules[i].keyword->name) == 0)
            return &node->rules[i];
    return NULL;
}
