#include "spec/plan/expression.h"

#include "spec/text/failure.h"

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

static bool accept(struct parser *parser, const char *token) {
    while (parser->p < parser->end && g_ascii_isspace(*parser->p))
        parser->p++;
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
    while (parser->p < parser->end &&
           (g_ascii_isalnum(*parser->p) || strchr("_-", *parser->p) || *parser->p & 0x80))
        parser->p++;
    if (parser->p == start)
        complain(parser, "a name");
    return g_strndup(start, (size_t)(parser->p - start));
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
    if (!parser->muted && (path->len > 1 || !g_str_equal(names[0], "null")))
        parser->resolver->resolve(parser->resolver, names, &value, &parser->error);
    return value;
}

bool expression_is_true(const json_t *value) {
    if (json_is_string(value))
        return *json_string_value(value) && !same_but_for_case(json_string_value(value), "false");
    return json_is_number(value) ? json_number_value(value) != 0
                                 : value && !json_is_null(value) && !json_is_false(value);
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
    return json_is_boolean(a) || json_is_boolean(b) ? same_but_for_case(left->str, right->str)
                                                    : g_string_equal(left, right);
}

static json_t *parse_or(struct parser *parser);

static json_t *parse_operand(struct parser *parser) {
    json_t *value = NULL;
    if (++parser->depth > EXPRESSION_DEPTH_LIMIT) {
        complain(parser, "less nesting");
    } else if (accept(parser, "!")) {
        g_autoptr(json_t) operand = parse_operand(parser);
        value = json_boolean(!expression_is_true(operand));
    } else if (accept(parser, "(")) {
        value = parse_or(parser);
        expect(parser, ")");
    } else if (accept(parser, "'")) {
        g_autofree char *text = parse_quoted(parser);
        value = json_string(text);
    } else {
        value = parse_reference(parser);
    }
    parser->depth--;
    return value;
}

struct operand {
    json_t *value;
    const char *const *words;
    bool is_quoted;
};

static struct operand parse_side(struct parser *parser) {
    parser->resolver->words = NULL;
    bool has_more = accept(parser, "") && parser->p < parser->end;
    struct operand side = {.is_quoted = has_more && *parser->p == '\''};
    bool is_reference = has_more && g_ascii_isalpha(*parser->p);
    side.value = parse_operand(parser);
    side.words = is_reference ? parser->resolver->words : NULL;
    return side;
}

static void refuse_impossible(struct parser *parser, struct operand reference, struct operand literal) {
    if (parser->error || !reference.words || !literal.is_quoted ||
        g_strv_contains(reference.words, json_string_value(literal.value) ?: ""))
        return;
    g_autofree char *known = g_strjoinv("', '", (char **)reference.words);
    fail(&parser->error, "this value is never '%s'" HINT "it is one of '%s'",
         json_string_value(literal.value) ?: "", known);
}

static json_t *parse_comparison(struct parser *parser) {
    struct operand left = parse_side(parser);
    bool wants_equal = accept(parser, "==");
    if (!wants_equal && !accept(parser, "!="))
        return left.value;
    struct operand right = parse_side(parser);
    refuse_impossible(parser, left, right);
    refuse_impossible(parser, right, left);
    bool equal = are_equal(left.value, right.value);
    json_decref(left.value);
    json_decref(right.value);
    return json_boolean(equal == wants_equal);
}
/* Gives the first operand whose truth is `decisive`, else the last, so that `a || 'default'` works. */
static json_t *parse_chain(struct parser *parser, const char *token, bool decisive,
                           json_t *(*parse_next)(struct parser *)) {
    json_t *value = parse_next(parser);
    while (accept(parser, token)) {
        bool decided = expression_is_true(value) == decisive, mutes = decided && parser->resolver->lazy;
        parser->muted += mutes;
        json_t *next = parse_next(parser);
        parser->muted -= mutes;
        json_decref(decided ? next : value);
        value = decided ? value : next;
    }
    return value;
}

static json_t *parse_and(struct parser *parser) {
    return parse_chain(parser, "&&", false, parse_comparison);
}

static json_t *parse_or(struct parser *parser) {
    return parse_chain(parser, "||", true, parse_and);
}

bool expression_evaluate(const char *text, size_t size, struct resolver *resolver, json_t **value,
                         GError **error) {
    struct parser parser = {text, text + size, resolver, NULL, 0, 0};
    g_autoptr(json_t) result = parse_or(&parser);
    if (accept(&parser, "") && parser.p < parser.end)
        complain(&parser, "==, !=, && or ||");
    if (parser.error) {
        g_propagate_error(error, parser.error);
        return false;
    }
    *value = g_steal_pointer(&result);
    return true;
}
