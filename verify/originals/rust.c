#include "spec/text/regex.h"
#include "verify/originals/outline.h"
#include "verify/originals/rust_lexer.h"

#include <string.h>

/* Patterns for joined tokens. */
#define UNDER_TEST "cfg \\( (?:test \\)|all \\( (?:[^()]* , )?test [,)])"
#define TEST_MARK "# \\[ (?:\\w+ : : )*(?:\\w*_)?(?:test|rstest|test_case|quickcheck|proptest) [(\\]]"

static const char *const keywords[] = {"fn",  "struct", "enum",   "union", "trait", "type",
                                       "mod", "impl",   "static", "use",   "const", "macro_rules"};

/* What a version has outside its tests, and in them. */
struct version {
    GHashTable *defined, *test_names;
    GHashTable *imports; /* the `use` of the standard library that has each word */
    GPtrArray *uses;
};

struct versions {
    struct version old, new, *scanned;
};

struct item {
    const struct token *first, *head; /* with its attributes, and after them */
    const struct token *keyword;      /* or NULL, as for a macro's call */
    const struct token *last;
    const struct token *block; /* the brace that opens its body, or NULL */
};

static bool is_keyword(const struct token *token) {
    if (token_is(token, "const") && (token_is(token + 1, "fn") || token_is(token + 1, "unsafe") ||
                                     token_is(token + 1, "async") || token_is(token + 1, "extern")))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
        if (token_is(token, keywords[i]))
            return true;
    return false;
}

static struct item read_item(const struct token *first, const struct token *end) {
    struct item item = {.first = first, .head = first};
    if (token_is(first, "#") && token_is(first + 1, "!") && token_is(first + 2, "[")) {
        item.last = first[2].last;
        return item;
    }
    while (token_is(item.head, "#") && token_is(item.head + 1, "["))
        item.head = item.head[1].last + 1;
    item.last = item.head - 1;
    bool needs_semicolon = false;
    for (const struct token *token = item.head; token < end; token = token->last + 1) {
        item.last = token->last;
        if (!item.keyword && is_keyword(token)) {
            item.keyword = token;
            needs_semicolon = token_is(token, "use") || token_is(token, "const") ||
                              token_is(token, "static") || token_is(token, "type");
        }
        if (token_is(token, ";"))
            break;
        /* Braces may also hold a generic argument. */
        if (token_is(token, "{") && !needs_semicolon && !token_is(token - 1, "<") &&
            !token_is(token->last + 1, ">") && !token_is(token->last + 1, ",")) {
            item.block = token;
            break;
        }
    }
    return item;
}

static bool is_a(const struct item *item, const char *keyword) {
    return item->keyword && token_is(item->keyword, keyword);
}

static char *key_of(const struct item *item) {
    const struct token *end = item->block ?: item->last + 1;
    if (item->keyword && !is_a(item, "impl") && !is_a(item, "use"))
        end = MIN(end, item->keyword + (is_a(item, "macro_rules") ? 3 : 2));
    return tokens_join(item->keyword ?: item->head, end);
}

static bool is_test(const struct item *item, const char *key) {
    g_autofree char *attributes = tokens_join(item->first, item->head);
    if (regex_constant_matches("# \\[ " UNDER_TEST "|" TEST_MARK, attributes) ||
        regex_constant_matches("\\A(?:mod tests|macro_rules ! (?:assert(?:_eq|_ne)?|panic))\\z|"
                               "\\A# ! \\[ (?:cfg \\( (?:.*\\btest\\b|any \\( \\)|false)|test_runner)",
                               key))
        return true;
    g_autofree char *call = item->keyword ? NULL : tokens_join(item->head, item->last);
    return call && regex_constant_matches(TEST_MARK, call);
}

static void note_names(struct version *version, const struct item *item, bool in_tests) {
    bool imports = !in_tests && is_a(item, "use") &&
                   (token_is(item->keyword + 1, "std") || token_is(item->keyword + 1, "core"));
    char *use =
        imports ? g_strndup(item->keyword->start, (size_t)(item->last->end - item->keyword->start)) : NULL;
    if (use)
        g_ptr_array_add(version->uses, use);
    for (const struct token *token = item->head; token <= item->last; token++) {
        if (!g_ascii_isalpha(*token->start) && *token->start != '_')
            continue;
        if (in_tests && token_is(token - 1, "fn"))
            g_hash_table_add(version->test_names, token_text(token));
        if (use && !token_is(token + 1, ":"))
            g_hash_table_insert(version->imports, token_text(token), use);
    }
    if (!in_tests && item->keyword && !is_a(item, "impl") && !is_a(item, "use"))
        g_hash_table_add(version->defined, token_text(item->keyword + 1));
}

static void scan_items(struct piece *parent, const struct token *token, const struct token *end,
                       struct version *version) {
    bool is_all_tests = false;
    while (token < end) {
        struct item item = read_item(token, end);
        /* From the token before, so that a doc comment goes with its item; but not one for the module. */
        const char *start = rust_module_docs_end(token);
        struct piece *piece = piece_add(parent, PIECE_OTHER, key_of(&item), start, item.last->end);
        is_all_tests |= regex_constant_matches("\\A# ! \\[ " UNDER_TEST, piece->key);
        bool has_items = item.block && (is_a(&item, "mod") || is_a(&item, "impl") || is_a(&item, "trait"));
        if (has_items) {
            piece->body = item.block->end;
            piece->body_end = item.block->last->start;
        }
        if (is_all_tests || is_test(&item, piece->key)) {
            piece->kind = PIECE_TEST;
            piece->meaning = tokens_join(token, item.last + 1);
        }
        token = item.last + 1;
        if (has_items && piece->kind != PIECE_TEST) {
            scan_items(piece, item.block + 1, item.block->last, version);
            item.last = item.block;
        }
        note_names(version, &item, piece->kind == PIECE_TEST);
    }
}

static bool scan_rust(struct piece *root, void *data) {
    struct versions *versions = data;
    versions->scanned = versions->scanned ? &versions->new : &versions->old;
    g_autofree struct token *tokens = tokens_read(&rust_lexer, root->start);
    if (!tokens)
        return false;
    const struct token *end = tokens + 1;
    while (!token_is_end(end))
        end = end->last + 1;
    scan_items(root, tokens + 1, end, versions->scanned);
    return true;
}

static bool imports_again(char **word, const struct version *old, GHashTable *uses) {
    for (bool in_use = false; *word; word++) {
        in_use = g_str_equal(*word, "use") || (in_use && !g_str_equal(*word, ";"));
        if (in_use && g_hash_table_contains(uses, g_hash_table_lookup(old->imports, *word)))
            return true;
    }
    return false;
}

/* Tests that left the file with the code that they test cannot go back. Those that can, get the imports that
 * they had from the code around them, where that needs them no longer. */
static bool prepare_block(struct piece *old, G_GNUC_UNUSED const struct piece *new, void *data) {
    struct versions *versions = data;
    g_auto(GStrv) words = g_strsplit_set(old->meaning ?: "", " ", -1);
    g_autoptr(GString) preamble = g_string_new(NULL);
    g_autoptr(GHashTable) imported = g_hash_table_new(NULL, NULL);
    bool test_left = false, code_left = false;
    for (char **word = words; *word; word++) {
        if (word > words && g_str_equal(word[-1], "fn"))
            test_left |= !g_hash_table_contains(versions->new.test_names, *word);
        code_left |= g_hash_table_contains(versions->old.defined, *word) &&
                     !g_hash_table_contains(versions->new.defined, *word);
        char *use = g_hash_table_lookup(versions->old.imports, *word);
        if (use && !g_hash_table_contains(versions->new.imports, *word) && g_hash_table_add(imported, use))
            g_string_append_printf(preamble, " #[allow(unused_imports)] %s", use);
    }
    /* Nothing may come before an inner attribute, and a second import of a name is an error. */
    if (old->meaning && g_str_has_prefix(old->key, "mod ") && old->body != old->start &&
        !strstr(old->meaning, "# ! [") && !imports_again(words, &versions->old, imported))
        old->preamble = g_strdup(preamble->str);
    return !(test_left && code_left);
}

static GHashTable *new_set(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static struct version version_new(void) {
    return (struct version){new_set(), new_set(), new_set(), g_ptr_array_new_with_free_func(g_free)};
}

static void version_clear(struct version *version) {
    g_hash_table_unref(version->defined);
    g_hash_table_unref(version->test_names);
    g_hash_table_unref(version->imports);
    g_ptr_array_unref(version->uses);
}

enum restoration restore_rust(const char *before, const char *after, GString *out) {
    static const struct outline_syntax rust = {scan_rust, prepare_block, false};
    struct versions versions = {version_new(), version_new(), NULL};
    g_autoptr(GString) blocks = g_string_new(NULL);
    enum restoration outcome = outline_restore(&rust, &versions, before, after, blocks);
    version_clear(&versions.old);
    version_clear(&versions.new);
    if (outcome == RESTORATION_UNPARSED)
        return outcome;
    enum restoration examples = restore_rust_examples(before, blocks->str, out);
    if (examples != RESTORATION_NEEDLESS)
        return MAX(examples, outcome);
    g_string_assign(out, blocks->str);
    return outcome;
}
