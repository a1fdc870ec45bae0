/* Turns a document into nodes. */
#include "spec/schema/compile.h"

#include "spec/schema/pointer.h"
#include "spec/schema/value.h"
#include "spec/text/text.h"

#include <string.h>

static const char *const drafts[] = {
    [DRAFT_4] = "json-schema.org/draft-04/schema",
    [DRAFT_6] = "json-schema.org/draft-06/schema",
    [DRAFT_7] = "json-schema.org/draft-07/schema",
    [DRAFT_2019] = "json-schema.org/draft/2019-09/schema",
    [DRAFT_2020] = "json-schema.org/draft/2020-12/schema",
    NULL,
};

bool compile_refuse(struct compiler *compiler, const struct node *node, const char *keyword,
                    const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) place = g_string_new(node->place);
    if (keyword)
        pointer_append(place, keyword);
    g_autofree char *line = text_one_line(place->str, 200);
    return fail(compiler->error, "%s%s%s", line, *line ? ": " : "", message);
}

bool compile_charge(struct compiler *compiler, const struct node *node, size_t size) {
    compiler->size += size;
    return compiler->size <= SCHEMA_SIZE_LIMIT ||
           compile_refuse(compiler, node, NULL,
                          "the schema takes more than %d MB" HINT "put what repeats in $defs, and use $ref",
                          SCHEMA_SIZE_LIMIT >> 20);
}

static bool read_draft(struct compiler *compiler, struct node *node) {
    const char *uri = json_text(node->json, "$schema");
    if (!uri)
        return true;
    const char *host = strstr(uri, "://");
    g_autofree char *name = g_strdup(host ? host + 3 : uri);
    if (g_str_has_suffix(name, "#"))
        name[strlen(name) - 1] = 0;
    int draft = text_index(drafts, name);
    if (draft < 0)
        return compile_refuse(compiler, node, "$schema",
                              "the meta-schema %s is not supported" HINT "use https://%s",
                              value_brief_name(uri).text, drafts[DRAFT_2020]);
    node->draft = (enum draft)draft;
    return true;
}

static bool check_unknown(struct compiler *compiler, const struct node *node, const char *name) {
    const char *instead = keyword_refusal(name);
    if (instead)
        return compile_refuse(compiler, node, name, "%s is not supported" HINT "%s", name, instead);
    const char *meant = keyword_meant(name);
    return !meant || compile_refuse(compiler, node, name,
                                    "unknown keyword %s, which would check nothing" HINT
                                    "did you mean \"%s\"? Start a keyword of your own with x-",
                                    value_brief_name(name).text, meant);
}

/* An older draft is taken only where it means what 2020-12 does. */
static bool check_draft(struct compiler *compiler, const struct node *node, const struct keyword *keyword) {
    bool checks = keyword->holds || keyword->flags & MODIFIER;
    bool moves_base = strcmp(keyword->name, "$id") == 0 && *node->place && node->draft <= DRAFT_7 &&
                      !g_str_has_prefix(json_text(node->json, "$id") ?: "#", "#");
    bool beside_reference = node->draft <= DRAFT_7 && json_object_get(node->json, "$ref") &&
                            (checks || moves_base) && strcmp(keyword->name, "$ref") != 0;
    if (keyword->since <= node->draft && !beside_reference)
        return true;
    return compile_refuse(compiler, node, keyword->name,
                          "the draft that $schema names ignores %s%s" HINT "set $schema to https://%s",
                          keyword->name, beside_reference ? " beside $ref" : "", drafts[DRAFT_2020]);
}

/* Reads either the LAST keywords or all the others. */
static bool read_rules(struct compiler *compiler, struct node *node, bool last) {
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)node->json, name, value) {
        const struct keyword *keyword = keyword_find(name);
        if (!keyword && !last && !check_unknown(compiler, node, name))
            return false;
        if (!keyword || (bool)(keyword->flags & LAST) != last)
            continue;
        struct rule *rule = &node->rules[node->n_rules++];
        *rule = (struct rule){.keyword = keyword, .value = value, .node = node};
        node->tracks |= last;
        if ((keyword->read && !keyword->read(compiler, rule)) || !check_draft(compiler, node, keyword))
            return false;
    }
    return true;
}

static bool read_node(struct compiler *compiler, struct node *node) {
    if (!json_is_object(node->json) && !json_is_boolean(node->json))
        return compile_refuse(compiler, node, NULL,
                              "expected a schema, not %s" HINT
                              "a schema is true, false or an object such as {\"type\": \"string\"}",
                              value_brief(node->json).text);
    if (compiler->depth > SCHEMA_NESTING_LIMIT)
        return compile_refuse(compiler, node, NULL,
                              "schemas nest deeper than %d levels" HINT "move the inner ones to $defs",
                              SCHEMA_NESTING_LIMIT);
    size_t count = json_object_size(node->json);
    if (!compile_charge(compiler, node, sizeof *node + strlen(node->place) + count * sizeof *node->rules))
        return false;
    node->rules = ARENA_NEW(compiler->arena, struct rule, count);
    return read_draft(compiler, node) && references_read_identity(compiler, node) &&
           read_rules(compiler, node, false) && read_rules(compiler, node, true);
}

struct node *compile_node(struct compiler *compiler, const struct node *parent, const json_t *json,
                          const char *place) {
    struct node *node = g_hash_table_lookup(compiler->places, place);
    if (node)
        return node;
    node = ARENA_NEW(compiler->arena, struct node, 1);
    *node = (struct node){.json = json,
                          .place = arena_string(compiler->arena, place),
                          .base = parent->base,
                          .draft = parent->draft};
    g_hash_table_insert(compiler->places, (char *)node->place, node);
    g_ptr_array_add(compiler->nodes, node);
    compiler->depth++;
    bool ok = read_node(compiler, node);
    compiler->depth--;
    return ok ? node : NULL;
}

struct schema *schema_compile(json_t *document, GError **error) {
    static const struct node outside = {.base = "schema://document/", .draft = DRAFT_2020};
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_autoptr(GPtrArray) references = g_ptr_array_new();
    struct compiler compiler = {arena, error, places, names, nodes, references, 0, 0};
    struct schema *schema = ARENA_NEW(arena, struct schema, 1);
    schema->document = arena_adopt(arena, json_incref(document), json_release);
    schema->root = compile_node(&compiler, &outside, document, "");
    if (!schema->root || !references_resolve(&compiler) || !references_refuse_cycles(&compiler))
        return NULL;
    schema->arena = g_steal_pointer(&arena);
    return schema;
}

void schema_free(struct schema *schema) {
    if (schema)
        arena_free(schema->arena);
}

const json_t *schema_document(const struct schema *schema) {
    return schema->document;
}
