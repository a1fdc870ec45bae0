#include "spec/plan/tree.h"

#include "spec/text/text.h"

#include <string.h>
#include <yaml.h>

enum { SMALL_MAP = 12, BYTES_PER_VALUE = 64 };

struct anchor {
    const struct tree *tree;
    size_t weight;
    int height;
};

struct parser {
    yaml_parser_t yaml;
    yaml_event_t event;
    struct arena *arena;
    const struct source *source;
    struct diagnostics *diagnostics;
    GPtrArray *pending; /* the items of every open collection */
    GHashTable *anchors;
    size_t weight, aliased; /* values so far with aliases expanded, and how many of them aliases gave */
    int deepest;
};

static struct place place_of(const struct parser *parser, yaml_mark_t mark) {
    return (struct place){parser->source, (int)mark.line + 1, (int)mark.column + 1};
}

static const char *syntax_hint(const char *problem) {
    if (strstr(problem, "tab") || strstr(problem, "cannot start any token"))
        return "indent with spaces, and quote a value that starts with @, % or a backtick";
    if (strstr(problem, "','"))
        return "close each bracket, and inside [ ] or { } quote a value that holds ${{ }}";
    if (strstr(problem, "escape"))
        return "a backslash is plain text in 'single quotes'";
    return "check the indentation, and quote a value that holds ': ' or starts with a quote, *, & or !";
}

static bool advance(struct parser *parser) {
    yaml_event_delete(&parser->event);
    if (yaml_parser_parse(&parser->yaml, &parser->event))
        return true;
    const yaml_parser_t *yaml = &parser->yaml;
    struct place at = yaml->error == YAML_READER_ERROR
                          ? place_at(parser->source, MIN(yaml->problem_offset, strlen(parser->source->text)))
                          : place_of(parser, yaml->problem_mark);
    g_autofree char *context =
        yaml->context ? g_strdup_printf(", %s from line %zu", yaml->context, yaml->context_mark.line + 1)
                      : NULL;
    return diagnose(parser->diagnostics, at, "bad YAML: %s%s" HINT "%s", yaml->problem, context ?: "",
                    syntax_hint(yaml->problem));
}

/* The first key so spelled among `count` pairs, or NULL. `index` holds those pairs' keys if they are many. */
static const struct tree *find_key(void *const *items, size_t count, GHashTable *index, const char *text) {
    if (index)
        return g_hash_table_lookup(index, text);
    for (size_t i = 0; i < count; i++)
        if (strcmp(((const struct tree *)items[2 * i])->text, text) == 0)
            return items[2 * i];
    return NULL;
}

static void queue_merge(struct parser *parser, const struct tree *value) {
    size_t count = value->kind == TREE_LIST ? value->count : 1;
    for (size_t i = 0; i < count; i++) {
        const struct tree *map = value->kind == TREE_LIST ? value->items[i] : value;
        if (map->kind != TREE_MAP)
            diagnose(parser->diagnostics, map->at, "only a map can be merged" HINT "write <<: *anchor");
        for (size_t j = 0; map->kind == TREE_MAP && j < 2 * (size_t)map->count; j++)
            g_ptr_array_add(parser->pending, (void *)map->items[j]);
    }
}

static bool is_merge_key(const struct tree *key) {
    return key->kind == TREE_SCALAR && !key->quoted && strcmp(key->text, "<<") == 0;
}

/* Leaves the map's final pairs pending from `base`: its own, then merged ones that it doesn't override. */
static void settle_pairs(struct parser *parser, guint base) {
    size_t own = (parser->pending->len - base) / 2, kept = 0;
    for (size_t i = 0; i < own; i++)
        if (is_merge_key(parser->pending->pdata[base + 2 * i]))
            queue_merge(parser, parser->pending->pdata[base + 2 * i + 1]);
    void **items = parser->pending->pdata + base;
    size_t count = (parser->pending->len - base) / 2;
    g_autoptr(GHashTable) index = count > SMALL_MAP ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    for (size_t i = 0; i < count; i++) {
        struct tree *key = items[2 * i];
        if (key->kind != TREE_SCALAR) {
            diagnose(parser->diagnostics, key->at,
                     "a key must be text" HINT "quote a value that starts with { or [");
            continue;
        }
        const struct tree *first = find_key(items, kept, index, key->text);
        if (first && i < own)
            diagnose(parser->diagnostics, key->at,
                     "duplicate key '%s', first given on line %d" HINT "remove or rename one", key->text,
                     first->at.line);
        if (first || is_merge_key(key))
            continue;
        if (index)
            g_hash_table_insert(index, (void *)key->text, key);
        items[2 * kept] = key;
        items[2 * kept++ + 1] = items[2 * i + 1];
    }
    g_ptr_array_set_size(parser->pending, (int)(base + 2 * kept));
}

static const struct tree *parse_value(struct parser *parser, int depth);

static bool parse_collection(struct parser *parser, struct tree *tree, int depth) {
    guint base = parser->pending->len;
    for (;;) {
        if (!advance(parser))
            return false;
        if (parser->event.type == YAML_SEQUENCE_END_EVENT || parser->event.type == YAML_MAPPING_END_EVENT)
            break;
        const struct tree *item = parse_value(parser, depth + 1);
        if (!item)
            return false;
        g_ptr_array_add(parser->pending, (void *)item);
    }
    if (tree->kind == TREE_MAP)
        settle_pairs(parser, base);
    guint count = parser->pending->len - base;
    tree->items = arena_copy(parser->arena, parser->pending->pdata + base, count * sizeof(void *));
    tree->count = tree->kind == TREE_MAP ? count / 2 : count;
    g_ptr_array_set_size(parser->pending, (int)base);
    return true;
}

static bool reach_depth(struct parser *parser, struct place at, int depth) {
    parser->deepest = MAX(parser->deepest, depth);
    return depth <= TREE_DEPTH_LIMIT ||
           diagnose(parser->diagnostics, at,
                    "nested deeper than the limit of %d levels" HINT "flatten the document",
                    TREE_DEPTH_LIMIT);
}

static const struct tree *parse_alias(struct parser *parser, struct place at, int depth) {
    const char *name = (const char *)parser->event.data.alias.anchor;
    const struct anchor *anchor = g_hash_table_lookup(parser->anchors, name);
    if (!anchor) {
        diagnose(parser->diagnostics, at,
                 "unknown alias '*%s'" HINT "define &%s earlier, or quote a value that starts with *", name,
                 name);
        return NULL;
    }
    parser->weight += anchor->weight;
    parser->aliased += anchor->weight;
    if (parser->aliased > TREE_ALIAS_LIMIT) {
        diagnose(parser->diagnostics, at,
                 "aliases expand past the limit of %d values" HINT "put what nodes share in `defaults`",
                 TREE_ALIAS_LIMIT);
        return NULL;
    }
    return reach_depth(parser, at, depth + anchor->height) ? anchor->tree : NULL;
}

static void parse_scalar(struct parser *parser, struct tree *tree) {
    const yaml_event_t *event = &parser->event;
    tree->text = arena_copy(parser->arena, event->data.scalar.value, event->data.scalar.length + 1);
    tree->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || event->data.scalar.tag;
    parser->weight += event->data.scalar.length / BYTES_PER_VALUE;
    if (strlen(tree->text) != event->data.scalar.length)
        diagnose(parser->diagnostics, tree->at, "text cannot hold a NUL" HINT "write \\0 in 'single quotes'");
}

static const struct tree *parse_value(struct parser *parser, int depth) {
    const yaml_event_t *event = &parser->event;
    struct place at = place_of(parser, event->start_mark);
    if (event->type == YAML_ALIAS_EVENT)
        return parse_alias(parser, at, depth);
    /* The three events that start a value all begin with the same two fields. */
    const char *tag = (const char *)event->data.scalar.tag;
    const char *name = arena_string(parser->arena, (const char *)event->data.scalar.anchor);
    if (tag && !g_str_has_prefix(tag, "tag:yaml.org,2002:"))
        diagnose(parser->diagnostics, at, "YAML reads '%s' as a tag" HINT "quote a value that starts with !",
                 tag);

    size_t weight_before = parser->weight++;
    int deepest_before = parser->deepest;
    parser->deepest = 0;
    if (!reach_depth(parser, at, depth))
        return NULL;
    struct tree *tree = ARENA_NEW(parser->arena, struct tree, 1);
    tree->at = at;
    if (event->type == YAML_SCALAR_EVENT) {
        parse_scalar(parser, tree);
    } else {
        tree->kind = event->type == YAML_MAPPING_START_EVENT ? TREE_MAP : TREE_LIST;
        if (!parse_collection(parser, tree, depth))
            return NULL;
    }
    if (name) {
        struct anchor anchor = {tree, parser->weight - weight_before, parser->deepest - depth};
        g_hash_table_insert(parser->anchors, (void *)name, arena_copy(parser->arena, &anchor, sizeof anchor));
    }
    parser->deepest = MAX(parser->deepest, deepest_before);
    return tree;
}

static const struct tree *parse_stream(struct parser *parser) {
    const struct tree empty = {.at = {parser->source, 1, 1}, .text = ""};
    const struct tree *root = arena_copy(parser->arena, &empty, sizeof empty);
    while (advance(parser)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct tree *document = advance(parser) ? parse_value(parser, 1) : NULL;
        if (!document)
            return NULL;
        if (tree_is_null(root))
            root = document;
        else if (!tree_is_null(document))
            diagnose(parser->diagnostics, document->at,
                     "a second YAML document" HINT "remove the --- above it");
    }
    return NULL;
}

/* JSON is YAML but for tabs, a character escaped as two halves, a raw DEL or C1 control, and a line break
 * before a colon. What follows a string keeps its column where it can. */
static char *json_as_yaml(const char *text) {
    if (!strchr("{[", text[strspn(text, " \t\n")]) ||
        !regex_constant_matches("[\\t\\x7f-\\x9f\\x{2028}\\x{2029}]|\\\\u[dD][89abAB]|\\n *:", text))
        return NULL;
    g_autoptr(json_t) is_json = json_read(text, strlen(text), TREE_DEPTH_LIMIT);
    GString *yaml = is_json ? g_string_new(NULL) : NULL;
    bool in_string = false;
    int columns_saved = 0;
    for (const char *p = text; yaml && *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        g_autofree char *pair =
            c == '\\' && p[1] == 'u' && strnlen(p, 12) == 12 ? g_strdup_printf("\"%.12s\"", p) : NULL;
        g_autoptr(json_t) decoded = pair ? json_read(pair, strlen(pair), 0) : NULL;
        gunichar whole = decoded ? g_utf8_get_char(json_string_value(decoded)) : 0;
        if (whole > 0xffff || (c >= 0x7f && c <= 0x9f) || c == 0x2028 || c == 0x2029) {
            g_string_append_printf(yaml, "\\U%08x", whole > 0xffff ? whole : c);
            p += whole > 0xffff ? 11 : 0;
            columns_saved += whole > 0xffff ? 2 : 0;
        } else if (c == '"' && in_string) {
            g_string_append_printf(yaml, "\"%s%*s", p[1 + strspn(p + 1, " \t\n")] == ':' ? ":" : "",
                                   columns_saved, "");
            columns_saved = 0;
            in_string = false;
            p += p[1] == ':';
        } else if (c == '\\') {
            g_string_append_len(yaml, p++, 2);
        } else {
            in_string |= c == '"';
            g_string_append_unichar(yaml, c == '\t' || (c == ':' && !in_string) ? ' ' : c);
        }
    }
    return yaml ? g_string_free(yaml, false) : NULL;
}

/* YAML would take such a comment for part of the next key or value. */
static bool refuse_json_comment(const struct source *source, struct diagnostics *diagnostics) {
    static const char outside_strings[] =
        "(?:\"(?:[^\"\\\\]|\\\\.)*+\"|'[^']*+'|#.*)(*SKIP)(*FAIL)"
        "|(?:^|(?<=[,\"\\[\\]{}])|(?<=\"):\\h*[\\w.]+\\h)\\h*\\K(?://|/\\*+)\\s";
    const char *text = source->text;
    size_t start;
    if (!strchr("{[/", text[strspn(text, " \t\n")]) || (!strstr(text, "//") && !strstr(text, "/*")) ||
        regex_search(regex_constant(outside_strings), (struct subject){text, strlen(text), false}, &start) !=
            REGEX_MATCH)
        return false;
    diagnose(diagnostics, place_at(source, start),
             "JSON has no comments" HINT "remove it, or start it with #, as in YAML");
    return true;
}

const struct tree *tree_parse(struct arena *arena, const struct source *source,
                              struct diagnostics *diagnostics) {
    if (refuse_json_comment(source, diagnostics))
        return NULL;
    g_autoptr(GPtrArray) pending = g_ptr_array_sized_new(64);
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    struct parser parser = {
        .arena = arena, .source = source, .diagnostics = diagnostics, .pending = pending, .anchors = anchors};
    yaml_parser_initialize(&parser.yaml);
    g_autofree char *mended = json_as_yaml(source->text);
    const char *text = mended ?: source->text;
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)text, strlen(text));
    const struct tree *root = parse_stream(&parser);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    return root;
}

const struct tree *tree_get(const struct tree *map, const char *key) {
    for (size_t i = 0; map && map->kind == TREE_MAP && i < map->count; i++)
        if (strcmp(tree_key(map, i)->text, key) == 0)
            return tree_value(map, i);
    return NULL;
}

bool tree_is_null(const struct tree *tree) {
    return tree->kind == TREE_SCALAR && !tree->quoted &&
           (!*tree->text || strcmp(tree->text, "~") == 0 || g_ascii_strcasecmp(tree->text, "null") == 0);
}

static json_t *scalar_to_json(const struct tree *tree, bool keep_spelling) {
    if (!keep_spelling && tree_is_null(tree))
        return json_null();
    int flag = text_index((const char *[]){"False", "True", "FALSE", "TRUE", NULL}, tree->text);
    if (!keep_spelling && !tree->quoted && flag >= 0)
        return json_boolean(flag % 2);
    g_autoptr(json_t) typed = tree->quoted || !*tree->text || !strchr("-0123456789tfn", *tree->text)
                                  ? NULL
                                  : json_read(tree->text, strlen(tree->text), 0);
    g_autoptr(GString) written = typed && keep_spelling ? g_string_new(NULL) : NULL;
    if (written)
        json_put(written, NULL, typed);
    return typed && (!written || g_str_equal(written->str, tree->text)) ? g_steal_pointer(&typed) : json_string(tree->text) ?: json_string("?");
}

static json_t *field_to_json(const struct tree *field, bool keep_spelling) {
    return tree_is_null(field) && *field->text ? json_null() : tree_to_json(field, keep_spelling);
}

json_t *tree_to_json(const struct tree *tree, bool keep_spelling) {
    if (tree->kind == TREE_SCALAR)
        return scalar_to_json(tree, keep_spelling);
    json_t *value = tree->kind == TREE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < tree->count; i++) {
        if (tree->kind == TREE_MAP)
            json_object_set_new(value, tree_key(tree, i)->text,
                                field_to_json(tree_value(tree, i), keep_spelling));
        else
            json_array_append_new(value, tree_to_json(tree->items[i], keep_spelling));
    }
    return value;
}

const struct tree *tree_of_text(struct arena *arena, const char *text, struct place at) {
    struct tree tree = {.at = at, .text = arena_string(arena, text), .kind = TREE_SCALAR, .quoted = true};
    return arena_copy(arena, &tree, sizeof tree);
}

const struct tree *tree_of_json(struct arena *arena, const json_t *value, struct place at) {
    if (json_is_string(value))
        return tree_of_text(arena, json_string_value(value), at);
    size_t count = json_object_size(value) + json_array_size(value);
    const struct tree **items = ARENA_NEW(arena, const struct tree *, 2 * count), **next = items;
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)value, key, member) {
        *next++ = tree_of_text(arena, key, at);
        *next++ = tree_of_json(arena, member, at);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        items[i] = tree_of_json(arena, json_array_get(value, i), at);
    struct tree tree = {.at = at,
                        .items = items,
                        .count = (unsigned)count,
                        .kind = json_is_array(value) ? TREE_LIST : TREE_MAP};
    return arena_copy(arena, &tree, sizeof tree);
}
