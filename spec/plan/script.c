#include "spec/plan/script.h"

#include "spec/plan/template.h"
#include "spec/text/failure.h"

#include <string.h>

enum context {
    BARE = 'b',
    PARENTHESES = '(',
    BACKTICKS = '`',
    CASE = 'c', /* whose patterns end in a parenthesis that closes nothing */
    SINGLE_QUOTES = '\'',
    DOLLAR_QUOTES = '$',
    DOUBLE_QUOTES = '"',
    ARITHMETIC = '+',
    COMMENT = '#',
    DOCUMENT = '<',
    LITERAL_DOCUMENT = 'l',
};

struct document {
    char *delimiter;
    bool literal;
};

struct scanner {
    const char *start, *p;
    GString *out;
    GString *contexts; /* a stack */
    GQueue documents;  /* announced and not yet ended */
};

static void document_free(void *data) {
    g_free(((struct document *)data)->delimiter);
    g_free(data);
}

static enum context context_of(const struct scanner *scanner) {
    return (enum context)scanner->contexts->str[scanner->contexts->len - 1];
}

static void copy(struct scanner *scanner, size_t size) {
    g_string_append_len(scanner->out, scanner->p, (gssize)size);
    scanner->p += size;
}

static bool enter(struct scanner *scanner, const char *token, enum context context) {
    if (strncmp(scanner->p, token, strlen(token)) != 0)
        return false;
    g_string_append_c(scanner->contexts, (char)context);
    copy(scanner, strlen(token));
    return true;
}

static void leave(struct scanner *scanner, size_t size) {
    g_string_truncate(scanner->contexts, scanner->contexts->len - 1);
    copy(scanner, size);
}

static bool enter_substitution(struct scanner *scanner) {
    if (strncmp(scanner->p, "$((", 3) == 0)
        return enter(scanner, "$(", ARITHMETIC);
    return enter(scanner, "$(", PARENTHESES) || enter(scanner, "`", BACKTICKS);
}

static void announce_document(struct scanner *scanner) {
    copy(scanner, scanner->p[2] == '-' ? 3 : 2);
    copy(scanner, strspn(scanner->p, " \t"));
    GString *delimiter = g_string_new(NULL);
    struct document *document = g_new0(struct document, 1);
    for (; *scanner->p && !strchr(" \t\n;&|<>()", *scanner->p); copy(scanner, 1)) {
        if (strchr("'\"\\", *scanner->p))
            document->literal = true;
        else
            g_string_append_c(delimiter, *scanner->p);
    }
    document->delimiter = g_string_free(delimiter, false);
    g_queue_push_tail(&scanner->documents, document);
}

static bool starts_word(const struct scanner *scanner) {
    return scanner->p == scanner->start || strchr(" \t\n;&|(", scanner->p[-1]);
}

static bool at_keyword(const struct scanner *scanner, const char *keyword) {
    const char *before = scanner->p;
    while (before > scanner->start && strchr(" \t", before[-1]))
        before--;
    bool starts_command = before == scanner->start || strchr("\n;&|({", before[-1]);
    size_t size = strlen(keyword);
    return starts_command && strncmp(scanner->p, keyword, size) == 0 && strchr(" \t\n;)", scanner->p[size]);
}

static void scan_bare(struct scanner *scanner) {
    const char *p = scanner->p;
    const struct document *document = g_queue_peek_head(&scanner->documents);
    enum context context = context_of(scanner);
    if ((*p == ')' && context == PARENTHESES) || (*p == '`' && context == BACKTICKS))
        leave(scanner, 1);
    else if (*p == 'c' && at_keyword(scanner, "case"))
        enter(scanner, "case", CASE);
    else if (*p == 'e' && context == CASE && at_keyword(scanner, "esac"))
        leave(scanner, strlen("esac"));
    else if (*p == '#' && starts_word(scanner))
        enter(scanner, "#", COMMENT);
    else if (*p == '\n' && document)
        enter(scanner, "", document->literal ? LITERAL_DOCUMENT : DOCUMENT);
    else if (strncmp(p, "<<<", 3) == 0)
        copy(scanner, 3);
    else if (strncmp(p, "<<", 2) == 0)
        announce_document(scanner);
    else if (!enter(scanner, "(", p[1] == '(' ? ARITHMETIC : PARENTHESES) && !enter_substitution(scanner) &&
             !enter(scanner, "$'", DOLLAR_QUOTES) && !enter(scanner, "'", SINGLE_QUOTES) &&
             !enter(scanner, "\"", DOUBLE_QUOTES))
        copy(scanner, 1);
}

/* At a line feed in a here-document: leaves it if the next line is its delimiter. */
static bool end_document(struct scanner *scanner) {
    const struct document *document = g_queue_peek_head(&scanner->documents);
    if (*scanner->p != '\n' || !document)
        return false;
    const char *line = scanner->p + 1 + strspn(scanner->p + 1, "\t");
    size_t size = strcspn(line, "\n");
    if (size != strlen(document->delimiter) || strncmp(line, document->delimiter, size) != 0)
        return false;
    document_free(g_queue_pop_head(&scanner->documents));
    leave(scanner, (size_t)(line + size - scanner->p));
    return true;
}

static void scan(struct scanner *scanner) {
    enum context context = context_of(scanner);
    char c = *scanner->p;
    bool literal = context == SINGLE_QUOTES || context == COMMENT || context == LITERAL_DOCUMENT;
    if ((context == DOCUMENT || context == LITERAL_DOCUMENT) && end_document(scanner))
        return;
    if (c == '\\' && !literal && scanner->p[1])
        copy(scanner, 2);
    else if (context == BARE || context == PARENTHESES || context == BACKTICKS || context == CASE)
        scan_bare(scanner);
    else if (context == COMMENT && c == '\n')
        leave(scanner, 0);
    else if (((context == SINGLE_QUOTES || context == DOLLAR_QUOTES) && c == '\'') ||
             (context == DOUBLE_QUOTES && c == '"') || (context == ARITHMETIC && c == ')'))
        leave(scanner, 1);
    else if (literal || context == DOLLAR_QUOTES ||
             !(enter_substitution(scanner) || (context == ARITHMETIC && enter(scanner, "(", ARITHMETIC))))
        copy(scanner, 1);
}

static bool replace_placeholder(struct scanner *scanner, gssize size, GArray *values, GError **error) {
    enum context context = context_of(scanner);
    if (size < 0)
        return fail(error, "${{ is never closed" HINT "end it with }}");
    if (context == LITERAL_DOCUMENT)
        return fail(error, "a value cannot go into a here-document whose delimiter is quoted" HINT
                           "take the quotes off the delimiter, or pass the value in `env`");
    const char *before = "\"", *after = "\"";
    if (context == DOUBLE_QUOTES || context == DOCUMENT || context == ARITHMETIC) {
        before = after = "";
    } else if (context == SINGLE_QUOTES || context == DOLLAR_QUOTES) {
        before = "'\"";
        after = context == SINGLE_QUOTES ? "\"'" : "\"$'";
    }
    if (context != COMMENT) {
        struct script_value value = {scanner->p, (size_t)size, context == ARITHMETIC};
        g_array_append_val(values, value);
        g_string_append_printf(scanner->out, "%s${" SCRIPT_VARIABLE "%u}%s", before, values->len, after);
    }
    scanner->p += size;
    return true;
}

char *script_rewrite(const char *script, GArray *values, GError **error) {
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GString) contexts = g_string_new((char[]){BARE, 0});
    struct scanner scanner = {script, script, out, contexts, G_QUEUE_INIT};
    bool ok = true;
    while (ok && *scanner.p) {
        gssize size = template_placeholder_size(scanner.p);
        if (size)
            ok = replace_placeholder(&scanner, size, values, error);
        else
            scan(&scanner);
    }
    g_queue_clear_full(&scanner.documents, document_free);
    return ok ? g_string_free(g_steal_pointer(&out), false) : NULL;
}
