/* Names schemas by $id and $anchor, and ties each $ref to the one that it means. */
#include "spec/schema/compile.h"

#include "spec/schema/pointer.h"
#include "spec/schema/value.h"

#include <string.h>

enum { CHAIN_LIMIT = 1000 };

/* The absolute form of `reference`, less its fragment; NULL if it is no URI. */
static char *resource_uri(const char *base, const char *reference) {
    g_autofree char *resource = g_strndup(reference, strcspn(reference, "#"));
    return *resource ? g_uri_resolve_relative(base, resource, G_URI_FLAGS_ENCODED, NULL) : g_strdup(base);
}

static const char *fragment_of(const char *reference) {
    const char *hash = strchr(reference, '#');
    return hash ? hash + 1 : "";
}

static bool add_name(struct compiler *compiler, struct node *node, const char *keyword, const char *name) {
    const struct node *other = g_hash_table_lookup(compiler->names, name);
    if (other && other != node)
        return compile_refuse(compiler, node, keyword,
                              "the schema at %s has the same name" HINT "give each its own",
                              value_brief_name(other->place).text);
    g_hash_table_insert(compiler->names, (char *)name, node);
    return compile_charge(compiler, node, strlen(name));
}

static bool add_anchor(struct compiler *compiler, struct node *node, const char *keyword,
                       const char *anchor) {
    return add_name(compiler, node, keyword,
                    arena_take(compiler->arena, g_strconcat(node->base, "#", anchor, NULL)));
}

static bool read_id(struct compiler *compiler, struct node *node, const char *id) {
    const char *fragment = fragment_of(id);
    node->base = arena_take(compiler->arena, resource_uri(node->base, id));
    if (!node->base || (*fragment && node->draft > DRAFT_7))
        return compile_refuse(compiler, node, "$id",
                              "expected a URI with no fragment, not %s" HINT
                              "use $anchor to name a part of a schema",
                              value_brief_name(id).text);
    /* Older drafts wrote anchors this way. */
    if (*fragment && *fragment != '/' && !add_anchor(compiler, node, "$id", fragment))
        return false;
    return (*id == '#' && *node->place) || add_name(compiler, node, "$id", node->base);
}

static bool is_anchor(const char *name) {
    for (const char *p = name; *p; p++)
        if (!g_ascii_isalnum(*p) && !strchr("-_.", *p))
            return false;
    return g_ascii_isalpha(*name) || *name == '_';
}

bool references_read_identity(struct compiler *compiler, struct node *node) {
    const char *id = json_text(node->json, "$id"), *anchor = json_text(node->json, "$anchor");
    if ((id || !*node->place) && !read_id(compiler, node, id ?: ""))
        return false;
    if (anchor && !is_anchor(anchor))
        return compile_refuse(compiler, node, "$anchor",
                              "%s is not a name" HINT
                              "start with a letter, and use letters, digits, -, _ and .",
                              value_brief_name(anchor).text);
    return !anchor || add_anchor(compiler, node, "$anchor", anchor);
}

static bool refuse_dangling(struct compiler *compiler, const struct rule *rule) {
    return compile_refuse(compiler, rule->node, "$ref",
                          "%s leads to nothing" HINT "name an $anchor, or a place such as #/$defs/name",
                          value_brief(rule->value).text);
}

static bool resolve_within(struct compiler *compiler, struct rule *rule, const struct node *resource) {
    g_autofree char *fragment = g_uri_unescape_string(fragment_of(json_string_value(rule->value)), NULL);
    if (!fragment)
        return refuse_dangling(compiler, rule);
    if (*fragment && *fragment != '/') {
        g_autofree char *name = g_strconcat(resource->base, "#", fragment, NULL);
        rule->children[0] = g_hash_table_lookup(compiler->names, name);
        return rule->children[0] || refuse_dangling(compiler, rule);
    }
    const json_t *target = pointer_follow(resource->json, fragment);
    if (!target)
        return refuse_dangling(compiler, rule);
    /* It may lie under an unknown keyword, where nothing has been compiled. */
    g_autofree char *place = g_strconcat(resource->place, fragment, NULL);
    rule->children[0] = compile_node(compiler, resource, target, place);
    return rule->children[0];
}

bool references_resolve(struct compiler *compiler) {
    for (guint i = 0; i < compiler->references->len; i++) {
        struct rule *rule = compiler->references->pdata[i];
        g_autofree char *uri = resource_uri(rule->node->base, json_string_value(rule->value));
        const struct node *resource = uri ? g_hash_table_lookup(compiler->names, uri) : NULL;
        if (!resource)
            return compile_refuse(compiler, rule->node, "$ref",
                                  "the remote reference %s is not supported" HINT
                                  "copy that schema into $defs, and refer to #/$defs/name",
                                  value_brief(rule->value).text);
        size_t size = strlen(uri) + strlen(resource->place) + json_string_length(rule->value);
        if (!compile_charge(compiler, rule->node, size) || !resolve_within(compiler, rule, resource))
            return false;
    }
    return true;
}

static bool clear_node(struct compiler *compiler, struct node *node, int depth) {
    if (node->mark == NODE_CLEARED)
        return true;
    if (node->mark == NODE_OPEN)
        return compile_refuse(compiler, node, NULL,
                              "a cycle of references comes back here with the same value" HINT
                              "a schema may refer to itself only for a property or an item");
    if (depth > CHAIN_LIMIT)
        return compile_refuse(compiler, node, NULL,
                              "a chain of references is longer than %d" HINT "refer to its end directly",
                              CHAIN_LIMIT);
    node->mark = NODE_OPEN;
    for (size_t i = 0; i < node->n_rules; i++) {
        const struct rule *rule = &node->rules[i];
        for (size_t j = 0; rule->keyword->flags & IN_PLACE && j < rule->n_children; j++)
            if (!clear_node(compiler, rule->children[j], depth + 1))
                return false;
    }
    node->mark = NODE_CLEARED;
    return true;
}

bool references_refuse_cycles(struct compiler *compiler) {
    for (guint i = 0; i < compiler->nodes->len; i++)
        if (!clear_node(compiler, compiler->nodes->pdata[i], 0))
            return false;
    return true;
}
