#include "tests/unit/unit.h"

#include "spec/plan/template.h"
#include "spec/text/failure.h"
#include "spec/text/regex.h"

static const struct {
    const char *path, *json;
} known[] = {
    {"v/word", "\"hello\""},        {"v/empty", "\"\""},
    {"v/version", "\"3.10\""},      {"v/count", "3"},
    {"v/list", "[1, 2]"},           {"v/nested", "\"${{ v.word }}\""},
    {"v/odd key", "\"bracketed\""}, {"v/pattern", "\"a.c|(\\\\E*\""},
};

/* `v` holds the known values, `later` is deferred, and any other name is a mistake. */
static bool resolve(struct resolver *resolver, const char *const *path, json_t **value, GError **error) {
    if (g_str_equal(path[0], "later"))
        resolver->deferred = true;
    else if (!g_str_equal(path[0], "v"))
        return fail(error, "nobody knows %s", path[0]);
    g_autofree char *joined = g_strjoinv("/", (char **)path);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_str_equal(known[i].path, joined))
            *value = json_loads(known[i].json, JSON_DECODE_ANY, NULL);
    return true;
}

TEST(fills_in_values) {
    static const struct {
        const char *template, *text;
    } rows[] = {
        {"", ""},
        {"$X ${X} {{ v.word }} }}", "$X ${X} {{ v.word }} }}"},
        {"<${{ v.word }}${{v.word}}>", "<hellohello>"},
        {"$${{ v.count }}}", "$3}"},
        {"<${{ v.empty }}>", "<>"},
        {"${{ v.list }}", "[1,2]"},
        {"${{ v['odd key'] }}", "bracketed"},
        {"${{ v.nested }}", "${{ v.word }}"},
        {"${{ '${{' }} v.word }}", "${{ v.word }}"},
        {"${{ 'it''s }}' }}", "it's }}"},
        {"${{ 3.10 }}", "3.10"},
        {"${{ v.version == 3.10 }} ${{ v.version == '3.1' }}", "true false"},
        {"${{ v.count == 3 }} ${{ v.word != 'hello' }}", "true false"},
        {"${{ v.absent == null }} ${{ v.absent == '' }}", "true false"},
        {"${{ !v.empty }} ${{ !v.word }} ${{ !v.absent }}", "true false true"},
        {"${{ v.absent || v.empty || 'fallback' }}", "fallback"},
        {"${{ v.word == 'hello' && 'yes' || 'no' }}", "yes"},
        {"${{ !0 }} ${{ !'0.0' }} ${{ !'Off' }} ${{ !'no' }} ${{ !10 }} ${{ !'0.1' }}",
         "true true true true false false"},
        {"${{ 0 || 4 }} ${{ 'no' || 'se' }} ${{ 'no' && 'a' || 'b' }} ${{ true && 0 || 1 }}", "0 no b 0"},
        {"${{ ('no' || 'yes') && 'a' || 'b' }} ${{ 'no' == false }} ${{ 'x' == false }}", "a true false"},
        {"${{\xc2\xa0v.word\xc2\xa0}}", "hello"},
        {"${{ true || false && false }} ${{ (true || false) && false }}", "true false"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct resolver resolver = {.resolve = resolve};
        g_autofree char *text = template_expand(rows[i].template, TEMPLATE_TEXT, &resolver, NULL);
        EXPECT(g_strcmp0(text, rows[i].text) == 0, "<%s> gave <%s>", rows[i].template, or_null(text));
        assert_false(resolver.deferred);
    }
}

TEST(refuses_mistakes) {
    static const struct {
        const char *template, *reason;
    } rows[] = {
        {"${{ v.word", "never closed"},
        {"${{ 'open }}", "never closed"},
        {"${{ }}", "expected a name"},
        {"${{ v. }}", "expected a name"},
        {"${{ v.word == }}", "expected a name"},
        {"${{ (v.word }}", "expected )"},
        {"${{ v.word v.word }}", "bad expression"},
        {"${{ v.word = 'x' }}", "bad expression"},
        {"${{ v.absent }}", "no value"},
        {"${{ typo.word }}", "nobody knows typo"},
        {"${{ v.word || typo.word }}", "nobody knows typo"},
        {"${{ !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!true }}", "nesting"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;
        struct resolver resolver = {.resolve = resolve};
        g_autofree char *text = template_expand(rows[i].template, TEMPLATE_TEXT, &resolver, &error);
        EXPECT(!text, "<%s> gave <%s>", rows[i].template, text);
        EXPECT(contains(error->message, rows[i].reason), "<%s>: %s", rows[i].template, error->message);
    }
}

TEST(leaves_a_deferred_value_as_written) {
    struct resolver resolver = {.resolve = resolve};
    g_autofree char *text =
        template_expand("${{later.x || 'y'}} ${{ v.word }}", TEMPLATE_TEXT, &resolver, NULL);
    assert_string_equal(text, "${{later.x || 'y'}} hello");
    assert_true(resolver.deferred);
}

TEST(makes_a_value_literal_in_a_regex) {
    static const struct {
        const char *subject;
        enum regex_result result;
    } rows[] = {
        {"12 a.c|(\\E*", REGEX_MATCH},
        {"12 abc|(\\E*", REGEX_NO_MATCH},
        {"12 a.c", REGEX_NO_MATCH},
        {"xx a.c|(\\E*", REGEX_NO_MATCH},
    };
    struct resolver resolver = {.resolve = resolve};
    g_autofree char *pattern = template_expand("^\\d+ ${{ v.pattern }}$", TEMPLATE_REGEX, &resolver, NULL);
    g_autoptr(Regex) regex = regex_new(pattern, NULL);
    assert_non_null(regex);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct subject subject = {.bytes = rows[i].subject, .size = strlen(rows[i].subject)};
        EXPECT(regex_search(regex, subject, NULL) == rows[i].result, "<%s> under %s", rows[i].subject,
               pattern);
    }
}

TEST(measures_a_placeholder) {
    assert_int_equal(template_placeholder_size("${{ a }} ${{ b }}"), 8);
    assert_int_equal(template_placeholder_size("${{ '}}' }}}"), 11);
    assert_int_equal(template_placeholder_size(" ${{ a }}"), 0);
    assert_int_equal(template_placeholder_size("${"), 0);
    assert_int_equal(template_placeholder_size("${{ a }"), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_in_values),
        cmocka_unit_test(refuses_mistakes),
        cmocka_unit_test(leaves_a_deferred_value_as_written),
        cmocka_unit_test(makes_a_value_literal_in_a_regex),
        cmocka_unit_test(measures_a_placeholder),
    };
    return cmocka_run_group_tests_name("template", tests, NULL, NULL);
}
