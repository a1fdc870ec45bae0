/* Examples in documentation that are run as tests. Documentation that lost one goes back whole. */
#include "spec/text/regex.h"
#include "verify/originals/format.h"
#include "verify/originals/rust_lexer.h"

#include <string.h>

/* An item's documentation, which is empty if it has none. */
struct doc {
    char *owner;  /* or NULL */
    guint number; /* among those with that owner */
    const char *start, *end;
    GPtrArray *examples;
    char *tail;                 /* what must follow the documentation that is put here, or NULL */
    const struct doc *original; /* what is to be put here, or NULL */
};

static void doc_free(void *data) {
    struct doc *doc = data;
    g_ptr_array_unref(doc->examples);
    g_free(doc->owner);
    g_free(doc->tail);
    g_free(doc);
}

static struct doc *doc_add(GPtrArray *docs, char *owner, const char *start, const char *end) {
    struct doc *doc = g_new(struct doc, 1);
    *doc = (struct doc){.start = start, .end = end, .examples = g_ptr_array_new_with_free_func(g_free)};
    doc->owner = owner;
    g_ptr_array_add(docs, doc);
    return doc;
}

static char **lines_of(const struct doc *doc) {
    g_autofree char *text = g_strndup(doc->start, (size_t)(doc->end - doc->start));
    return g_strsplit_set(text, "\n", -1);
}

static void end_example(struct doc *doc, GString *example) {
    if (example->len)
        g_ptr_array_add(doc->examples, g_strdup(example->str));
    g_string_truncate(example, 0);
}

static void read_fences(struct doc *doc) {
    static const char runs[] =
        "\\A(?:```+|~~~+)(?:[ ,]*+(?:rust|should_panic|no_run|compile_fail|edition\\d+|"
        "E\\d+))*\\z";
    g_auto(GStrv) lines = lines_of(doc);
    g_autoptr(GString) example = g_string_new(NULL);
    bool is_fenced = false;
    for (char **line = lines; *line; line++) {
        char *text = g_strchug(*line);
        text = g_strstrip(text + (regex_constant_matches("\\A//[/!]", text) ? 3 : strspn(text, "*")));
        bool is_fence = g_str_has_prefix(text, "```") || g_str_has_prefix(text, "~~~");
        is_fenced ^= is_fence;
        if (is_fence && !is_fenced)
            end_example(doc, example);
        else if (is_fence ? regex_constant_matches(runs, text) : example->len && *text)
            g_string_append_printf(example, "%s\n", g_str_equal(text, "```rust") ? "```" : text);
    }
    end_example(doc, example);
}

static bool scan_rust(const char *text, GPtrArray *docs) {
    static const char item[] = "\\A(?:fn|impl|struct|enum|trait|type|mod|const|static|macro_rules) ";
    g_autofree struct token *tokens = tokens_read(&rust_lexer, text);
    if (!tokens)
        return false;
    struct doc *doc = doc_add(docs, g_strdup("the module"), text, rust_module_docs_end(tokens + 1));
    read_fences(doc);
    for (const struct token *token = tokens + 1; !token_is_end(token); token++) {
        const char *gap = token == tokens + 1 ? doc->end : token[-1].end;
        bool starts_item =
            token == tokens + 1 || (token[-1].end == token[-1].start + 1 && strchr(";{}", *token[-1].start));
        if (starts_item || memchr(gap, '/', (size_t)(token->start - gap)))
            read_fences(doc = doc_add(docs, NULL, gap, token->start));
        if (doc->owner || !g_ascii_islower(*token->start) || token_is(token + 1, "fn"))
            continue;
        g_autofree char *head = tokens_join(token, token + (token_is(token + 1, "!") ? 3 : 2));
        if (regex_constant_matches(item, head))
            doc->owner = g_steal_pointer(&head);
    }
    /* Fields, variants and the like go by their order alone. */
    for (guint i = 0; i < docs->len; i++) {
        doc = docs->pdata[i];
        if (!doc->owner && doc->examples->len)
            doc->owner = g_strdup("another item");
    }
    return true;
}

static void read_prompts(struct doc *doc) {
    g_auto(GStrv) lines = lines_of(doc);
    g_autoptr(GString) example = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        char *text = *line;
        if (!line[1] && (g_str_has_suffix(text, "\"\"\"") || g_str_has_suffix(text, "'''")))
            text[strlen(text) - 3] = '\0';
        if (line == lines)
            text += strspn(text, "rRuU\"'");
        bool is_prompt = g_str_has_prefix(g_strstrip(text), ">>>");
        if (is_prompt || !*text)
            end_example(doc, example);
        if (is_prompt || example->len)
            g_string_append_printf(example, "%s\n", text);
    }
    end_example(doc, example);
}

static const char *python_comment_end(const char *at) {
    return *at == '#' ? at + strcspn(at, "\n") : at;
}

static const char *python_token_end(const char *at, G_GNUC_UNUSED const struct token *previous) {
    const char *quote = at + (strchr("rRuU", *at) != NULL);
    return *quote == '"' || *quote == '\'' ? string_end(quote) : word_end(at);
}

/* `first` starts the body of a module, class or function. */
static void add_docstring(GPtrArray *docs, char *owner, const struct token *first) {
    const char *line = first->start;
    while (line > first[-1].end && (line[-1] == ' ' || line[-1] == '\t'))
        line--;
    bool is_string = !token_is_end(first) && strchr("\"'", first->end[-1]);
    struct doc *doc = doc_add(docs, owner, first->start, is_string ? first->end : first->start);
    if (is_string)
        read_prompts(doc);
    else if (token_is_end(first - 1) || line[-1] == '\n')
        doc->tail = g_strdup_printf("\n%.*s", (int)(first->start - line), line);
    else
        doc->tail = g_strdup("; ");
}

static bool scan_python(const char *text, GPtrArray *docs) {
    static const struct lexer python = {python_comment_end, python_token_end};
    g_autofree struct token *tokens = tokens_read(&python, text);
    if (!tokens)
        return false;
    add_docstring(docs, g_strdup("the module"), tokens + 1);
    const struct token *head = NULL;
    for (const struct token *token = tokens + 1; !token_is_end(token); token = token->last + 1) {
        if (token_is(token, "def") || token_is(token, "class")) {
            head = token;
        } else if (head && token_is(token, ":")) {
            add_docstring(docs, tokens_join(head, head + 2), token + 1);
            head = NULL;
        }
    }
    return true;
}

/* Items of one name, such as each type's `new`, are told apart by their order. Returns how many have each. */
static GHashTable *number_owners(GPtrArray *docs, GHashTable *numbered) {
    GHashTable *counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < docs->len; i++) {
        struct doc *doc = docs->pdata[i];
        if (!doc->owner)
            continue;
        doc->number = GPOINTER_TO_UINT(g_hash_table_lookup(counts, doc->owner)) + 1;
        g_hash_table_insert(counts, doc->owner, GUINT_TO_POINTER(doc->number));
        if (numbered)
            g_hash_table_insert(numbered, g_strdup_printf("%u %s", doc->number, doc->owner), doc);
    }
    return counts;
}

/* Counts each example up or down. Returns false if one of them ran out. */
static bool tally(GHashTable *counts, const struct doc *doc, int step) {
    bool enough = true;
    for (guint i = 0; i < doc->examples->len; i++) {
        int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, doc->examples->pdata[i])) + step;
        g_hash_table_insert(counts, doc->examples->pdata[i], GINT_TO_POINTER(count));
        enough &= count >= 0;
    }
    return enough;
}

static enum restoration restore_examples(bool (*scan)(const char *, GPtrArray *), const char *before,
                                         const char *after, GString *out) {
    g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func(doc_free);
    g_autoptr(GPtrArray) new = g_ptr_array_new_with_free_func(doc_free);
    if (!scan(before, old) || !scan(after, new))
        return RESTORATION_UNPARSED;
    g_autoptr(GHashTable) numbered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) old_owners = number_owners(old, NULL), new_owners = number_owners(new, numbered);
    g_autoptr(GHashTable) examples = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < new->len; i++)
        tally(examples, new->pdata[i], 1);
    enum restoration outcome = RESTORATION_NEEDLESS;
    for (guint i = 0; i < old->len; i++) {
        const struct doc *doc = old->pdata[i];
        if (tally(examples, doc, -1))
            continue;
        if (g_hash_table_lookup(old_owners, doc->owner) != g_hash_table_lookup(new_owners, doc->owner)) {
            outcome = RESTORATION_PARTIAL;
            continue;
        }
        g_autofree char *key = g_strdup_printf("%u %s", doc->number, doc->owner);
        ((struct doc *)g_hash_table_lookup(numbered, key))->original = doc;
        outcome = MAX(outcome, RESTORATION_DONE);
    }
    for (guint i = 0; i < new->len; i++) {
        const struct doc *doc = new->pdata[i];
        if (!doc->original)
            continue;
        g_string_append_len(out, after, doc->start - after);
        g_string_append_len(out, doc->original->start, doc->original->end - doc->original->start);
        g_string_append(out, doc->tail ?: "");
        after = doc->end;
    }
    g_string_append(out, after);
    return outcome;
}

enum restoration restore_rust_examples(const char *before, const char *after, GString *out) {
    if (!strstr(before, "```") && !strstr(before, "~~~"))
        return RESTORATION_NEEDLESS;
    return restore_examples(scan_rust, before, after, out);
}

enum restoration restore_python_examples(const char *before, const char *after, GString *out) {
    return strstr(before, ">>>") ? restore_examples(scan_python, before, after, out) : RESTORATION_NEEDLESS;
}

static bool scan_prose(const char *text, GPtrArray *docs) {
    read_prompts(doc_add(docs, g_strdup("the file"), text, text + strlen(text)));
    return true;
}

enum restoration restore_prose_examples(const char *before, const char *after, GString *out) {
    return strstr(before, ">>>") ? restore_examples(scan_prose, before, after, out) : RESTORATION_NEEDLESS;
}
