#include "spec/plan/expression.h"

#include "spec/text/failure.h"
#include "spec/text/regex.h"
#include "spec/text/text.h"

#include <string.h>

struct parser {
    const char *p, *end;
    struct resolver *resolver;
    GError *error;
    int depth, muted;
};

static bool same_but_for_case(const char *text, const char *word) {
    return g_ascii_strcasecmp(text, word) == 0;
}

static void complain(struct parser *parser, const char *wanted) {
    if (!parser->error)
        fail(&parser->error,
             "bad expression: expected %s %s%.*s%s" HINT
             "write a reference such as params.name, or 'quoted text'",
             wanted, parser->p < parser->end ? "at '" : "at its end", (int)(parser->end - parser->p),
             parser->p, parser->p < parser->end ? "'" : "");
}

/* A no-break space, which a paste leaves behind, is a blank too. */
static size_t blank_size(const struct parser *parser) {
    if (parser->end - parser->p >= 2 && memcmp(parser->p, "\xc2\xa0", 2) == 0)
        return 2;
    return parser->p < parser->end && g_ascii_isspace(*parser->p);
}

static bool accept(struct parser *parser, const char *token) {
    for (size_t blank; (blank = blank_size(parser));)
        parser->p += blank;
    size_t size = strlen(token);
    if (parser->error || (size_t)(parser->end - parser->p) < size || memcmp(parser->p, token, size) != 0)
        return false;
    parser->p += size;
    return true;
}

static void expect(struct parser *parser, const char *token) {
    if (!accept(parser, token))
        complain(parser, token);
}

/* After the opening quote. Two quotes stand for one. */
static char *parse_quoted(struct parser *parser) {
    GString *text = g_string_new(NULL);
    for (; parser->p < parser->end; parser->p++) {
        if (*parser->p == '\'' && (++parser->p == parser->end || *parser->p != '\''))
            return g_string_free(text, false);
        g_string_append_c(text, *parser->p);
    }
    complain(parser, "a closing quote");
    return g_string_free(text, false);
}

static char *parse_name(struct parser *parser) {
    const char *start = parser->p;
    while (parser->p < parser->end && !blank_size(parser) &&
           (g_ascii_isalnum(*parser->p) || strchr("_-", *parser->p) || *parser->p & 0x80))
        parser->p++;
    if (parser->p == start)
        complain(parser, "a name");
    return g_strndup(start, (size_t)(parser->p - start));
}

/* Looks ahead. In a condition `||` may just mean "or", so only a literal after it is a fallback. */
static bool expects_absence(struct parser ahead) {
    if (accept(&ahead, "==") || accept(&ahead, "!="))
        return accept(&ahead, "null");
    if (!accept(&ahead, "||"))
        return false;
    return !ahead.resolver->in_condition || accept(&ahead, "'") || accept(&ahead, "true") ||
           accept(&ahead, "false") || (ahead.p < ahead.end && g_ascii_isdigit(*ahead.p));
}

static json_t *parse_reference(struct parser *parser) {
    g_autoptr(GPtrArray) path = g_ptr_array_new_null_terminated(4, g_free, true);
    g_ptr_array_add(path, parse_name(parser));
    for (;;) {
        if (accept(parser, ".")) {
            g_ptr_array_add(path, parse_name(parser));
        } else if (accept(parser, "[")) {
            g_ptr_array_add(path, accept(parser, "'") ? parse_quoted(parser) : parse_name(parser));
            expect(parser, "]");
        } else {
            break;
        }
    }
    if (path->len == 1 && accept(parser, "(")) {
        expect(parser, ")");
        g_ptr_array_add(path, g_strdup("()"));
    }
    if (parser->error)
        return NULL;
    const char *const *names = (const char *const *)path->pdata;
    if (g_ascii_isdigit(*names[0]) || *names[0] == '-') {
        g_autofree char *number = g_strjoinv(".", (char **)names);
        return json_string(number); /* as spelled: 3.10 is not 3.1 */
    }
    if (path->len == 1 && (same_but_for_case(names[0], "true") || same_but_for_case(names[0], "false")))
        return json_boolean(same_but_for_case(names[0], "true"));
    json_t *value = NULL;
    parser->resolver->expects_absence = expects_absence(*parser);
    if (!parser->muted && (path->len > 1 || !g_str_equal(names[0], "null")))
        parser->resolver->resolve(parser->resolver, names, &value, &parser->error);
    return value;
}

/* What `||` passes over for its fallback. A 0 or a `no` is false, yet it is a value that someone chose. */
static bool is_nothing(const json_t *value) {
    const char *text = json_string_value(value);
    return text ? !*text || same_but_for_case(text, "false")
                : !value || json_is_null(value) || json_is_false(value);
}

/* Params and YAML's scalars are text, so text is false where it spells a zero or a no. */
static bool is_true(const json_t *value) {
    const char *text = json_string_value(value);
    if (is_nothing(value))
        return false;
    if (text)
        return text_flag(text) != 0 &&
               !(strchr(text, '0') && regex_constant_matches("\\A[-+]?0*\\.?0+\\z", text));
    return !json_is_number(value) || json_number_value(value) != 0;
}

static bool are_equal(const json_t *a, const json_t *b) {
    if (!a || json_is_null(a) || !b || json_is_null(b))
        return (!a || json_is_null(a)) && (!b || json_is_null(b));
    g_autoptr(GString) left = g_string_new(NULL);
    g_autoptr(GString) right = g_string_new(NULL);
    json_append_plain(left, a);
    json_append_plain(right, b);
    if ((json_is_number(a) || json_is_number(b)) && left->len && right->len) {
        char *left_end, *right_end;
        bool same = g_ascii_strtod(left->str, &left_end) == g_ascii_strtod(right->str, &right_end);
        return same && !*left_end && !*right_end;
    }
    return json_is_boolean(a) || json_is_boolean(b) ? text_flag(left->str) == text_flag(right->str)
                                                    : g_string_equal(left, right);
}

/* `no || yes` is true, though its value is the first, so a truth is carried beside each value. */
struct operand {
    json_t *value;
    bool holds;
    const char *const *words; /* of a reference that is always one of them */
    bool is_quoted;
};

static struct operand truth(bool holds) {
    return (struct operand){.value = json_boolean(holds), .holds = holds};
}

static struct operand parse_or(struct parser *parser);

static struct operand parse_operand(struct parser *parser) {
    struct operand operand = {0};
    if (++parser->depth > EXPRESSION_DEPTH_LIMIT) {
        complain(parser, "less nesting");
    } else if (accept(parser, "!")) {
        struct operand negated = parse_operand(parser);
        json_decref(negated.value);
        operand = truth(!negated.holds);
    } else if (accept(parser, "(")) {
        struct operand inner = parse_or(parser);
        operand = (struct operand){.value = inner.value, .holds = inner.holds};
        expect(parser, ")");
    } else if (accept(parser, "'")) {
        g_autofree char *text = parse_quoted(parser);
        operand = (struct operand){.value = json_string(text), .is_quoted = true};
        operand.holds = is_true(operand.value);
    } else {
        parser->resolver->words = NULL;
        operand.value = parse_reference(parser);
        operand.holds = is_true(operand.value);
        operand.words = parser->resolver->words;
    }
    parser->depth--;
    return operand;
}

static void refuse_impossible(struct parser *parser, struct operand reference, struct operand literal) {
    if (parser->error || !reference.words || !literal.is_quoted ||
        g_strv_contains(reference.words, json_string_value(literal.value) ?: ""))
        return;
    g_autofree char *known = g_strjoinv("', '", (char **)reference.words);
    fail(&parser->error, "this value is never '%s'" HINT "it is one of '%s'",
         json_string_value(literal.value) ?: "", known);
}

static struct operand parse_comparison(struct parser *parser) {
    struct operand left = parse_operand(parser);
    bool wants_equal = accept(parser, "==");
    if (!wants_equal && !accept(parser, "!="))
        return left;
    struct operand right = parse_operand(parser);
    refuse_impossible(parser, left, right);
    refuse_impossible(parser, right, left);
    bool equal = are_equal(left.value, right.value);
    json_decref(left.value);
    json_decref(right.value);
    return truth(equal == wants_equal);
}

static struct operand parse_unless(struct parser *parser, bool needless,
                                   struct operand (*parse)(struct parser *)) {
    bool mutes = needless && parser->resolver->lazy;
    parser->muted += mutes;
    struct operand operand = parse(parser);
    parser->muted -= mutes;
    return operand;
}

/* Gives the last operand if all before it hold, else something that `||` passes over. */
static struct operand parse_and(struct parser *parser) {
    struct operand left = parse_comparison(parser);
    while (accept(parser, "&&")) {
        struct operand right = parse_unless(parser, !left.holds, parse_comparison);
        json_decref(left.holds ? left.value : right.value);
        if (left.holds) {
            left = right;
        } else if (!is_nothing(left.value)) {
            json_decref(left.value);
            left = truth(false);
        }
    }
    return left;
}

/* Gives the first operand that is something, else the last, so that `a || 'default'` works. */
static struct operand parse_or(struct parser *parser) {
    struct operand left = parse_and(parser);
    while (accept(parser, "||")) {
        struct operand right = parse_unless(parser, left.holds, parse_and);
        bool falls_back = is_nothing(left.value);
        json_decref(falls_back ? left.value : right.value);
        left = (struct operand){.value = falls_back ? right.value : left.value,
                                .holds = left.holds || right.holds};
    }
    return left;
}

bool expression_evaluate(const char *text, size_t size, struct resolver *resolver, json_t **value,
                         GError **error) {
    struct parser parser = {text, text + size, resolver, NULL, 0, 0};
    struct operand whole = parse_or(&parser);
    g_autoptr(json_t) result = whole.value;
    if (accept(&parser, "") && parser.p < parser.end)
        complain(&parser, "==, !=, && or ||");
    if (parser.error) {
        g_propagate_error(error, parser.error);
        return false;
    }
    *value = resolver->in_condition ? json_boolean(whole.holds) : g_steal_pointer(&result);
    return true;
}
