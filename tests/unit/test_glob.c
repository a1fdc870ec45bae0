#include "tests/unit/unit.h"

#include "spec/text/glob.h"

enum { SEEDS = 3000, PATHS_EACH = 40 };

TEST(matches_paths) {
    static const struct {
        const char *pattern, *path;
        bool matches;
    } rows[] = {
        {"a.c", "a.c", true},
        {"a.c", "A.c", false},
        {"a.c", "src/a.c", false},
        {"src", "src/deep/a.c", true},
        {"src", "src-old/a.c", false},
        {"src/a.c", "src", false},
        {"*.c", ".hidden.c", true},
        {"*.c", "two\nlines.c", true},
        {"*.c", "caf\xe9.c", true},
        {"*.c", "src/a.c", false},
        {"a?c", "abc", true},
        {"a?c", "a/c", false},
        {"[a-c].h", "b.h", true},
        {"[!a-c].h", "b.h", false},
        {"\\*", "*", true},
        {"\\*", "a", false},
        {"**", ".github/ci.yaml", true},
        {"src/**", "src/deep/a.c", true},
        {"src/**", "tests/src/a.c", false},
        {"**/a.c", "a.c", true},
        {"**/a.c", "src/deep/a.c", true},
        {"**/a.c", "src/data.c", false},
        {"**/a/b", "a/a/a/b", true},
        {"a/**/b/**/c", "a/b/c", true},
        {"a/**/b/**/c", "a/x/c/b", false},
        {"a**c", "a/b/c", false},
        {"app/[id]/*.ts", "app/[id]/page.ts", true},
        {"app/[id]/*.ts", "app/i/page.ts", true},
        {"[[...slug]].*", "[[...slug]].tsx", true},
        {"[id].tsx", "[slug].tsx", false},
        {"{{name}}.[ch]", "{{name}}.c", true},
        {"{a}", "a", true},
        {"a\\b*", "a\\b.txt", true},
        {"\\*", "\\a", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        EXPECT(glob_matches(rows[i].pattern, rows[i].path) == rows[i].matches, "%s on %s", rows[i].pattern,
               rows[i].path);
}

TEST(does_not_try_every_way_to_share_out_folders) {
    g_autoptr(GString) pattern = g_string_new(NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    for (int i = 0; i < 100; i++) {
        g_string_append(pattern, "**/a/");
        g_string_append(path, "a/a/a/");
    }
    assert_false(glob_matches(g_string_append(pattern, "b")->str, g_string_append(path, "c")->str));
}

TEST(tells_apart_patterns_that_cannot_overlap) {
    static const char *const rows[][2] = {
        {"src/**", "tests/**"}, {"pkg/a/**", "pkg/ab/**"}, {"*/src/**", "*/tests/**"},
        {"*.c", "*.h"},         {"test_*", "bench_*"},     {"*.c", "Makefile"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        EXPECT(!glob_may_overlap(rows[i][0], rows[i][1]) && !glob_may_overlap(rows[i][1], rows[i][0]),
               "%s and %s", rows[i][0], rows[i][1]);
}

static char *random_path(GRand *random, const char *const *names, int n_names) {
    GString *path = g_string_new(NULL);
    for (int left = g_rand_int_range(random, 1, 5); left > 0; left--)
        g_string_append_printf(path, "%s%s", names[g_rand_int_range(random, 0, n_names)],
                               left > 1 ? "/" : "");
    return g_string_free(path, false);
}

/* A wrong "no" would let two nodes write one file at once, and a wrong "yes" a task leave its ceiling. */
TEST(no_path_disproves_an_overlap_or_a_cover) {
    static const char *const parts[] = {"a",     "ab",    "*",   "**",   "a*",   "*b",  "?",    "?b",   "b",
                                        "[ab]b", "*[!a]", "\\a", "a\\b", "*\\b", "{a}", "{a}*", "[ab]*"};
    static const char *const names[] = {"a", "b", "ab", "bb", "[ab]b", "{a}"};
    int proven = 0;
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autofree char *a = random_path(random, parts, G_N_ELEMENTS(parts));
        g_autofree char *b = random_path(random, parts, G_N_ELEMENTS(parts));
        for (int i = 0; i < PATHS_EACH; i++) {
            g_autofree char *path = random_path(random, names, G_N_ELEMENTS(names));
            bool shared = glob_matches(a, path) && glob_matches(b, path);
            EXPECT(!shared || glob_may_overlap(a, b), "%s and %s both match %s", a, b, path);
            EXPECT(shared || !glob_matches(b, path) || !glob_covers(a, b), "%s lacks %s of %s", a, path, b);
            proven += shared;
        }
    }
    assert_true(proven > SEEDS);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The alternatives, sorted, once each, with a space after each. */
static char *expanded(const char *pattern) {
    g_autoptr(GPtrArray) patterns = glob_expand_braces(pattern);
    g_ptr_array_sort(patterns, by_text);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < patterns->len; i++)
        if (i == 0 || strcmp(patterns->pdata[i], patterns->pdata[i - 1]) != 0)
            g_string_append_printf(text, "%s ", (char *)patterns->pdata[i]);
    return g_string_free(text, false);
}

TEST(expands_braces) {
    static const char *const rows[][2] = {
        {"src/**", "src/** "},
        {"*.{c,h}", "*.c *.h "},
        {"{a,b}/{c,d}", "a/c a/d b/c b/d "},
        {"a{,.in}", "a a.in "},
        {"{a,b{c,d}}", "a bc bd "},
        {"{a\\,b,c}", "a\\,b c "},
        {"{a,b", "{a,b "},
        {"{{a}}.{c,h}", "{{a}}.c {{a}}.h "},
        {"\\{a,b\\}", "\\{a,b\\} "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *got = expanded(rows[i][0]);
        EXPECT(strcmp(got, rows[i][1]) == 0, "%s gave %s", rows[i][0], got);
    }
}

#define DIGIT "{0,1,2,3,4,5,6,7,8,9}"

TEST(limits_the_alternatives) {
    g_autoptr(GPtrArray) most = glob_expand_braces(DIGIT DIGIT DIGIT);
    assert_int_equal(most->len, GLOB_ALTERNATIVE_LIMIT);
    assert_null(glob_expand_braces(DIGIT DIGIT DIGIT "{a,b}"));
}

TEST(finds_the_fixed_part) {
    static const struct {
        const char *pattern, *fixed;
        bool whole;
    } rows[] = {
        {"src/a.c", "src/a.c", true}, {"src/deep/**", "src/deep", false}, {"src/a*/b", "src", false},
        {"*.c", "", false},           {"a/[bc]/d", "a", false},           {"a/\\[id\\]", "a/[id]", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        bool whole;
        g_autofree char *fixed = glob_fixed_part(rows[i].pattern, &whole);
        EXPECT(strcmp(fixed, rows[i].fixed) == 0 && whole == rows[i].whole, "%s gave %s", rows[i].pattern,
               fixed);
    }
}

TEST(makes_a_literal_that_matches_itself_alone) {
    static const char *const texts[] = {"a", "*", "**", "?", "[a]", "\\a", "{a,b}", "a,b", "app/[id]/*.ts"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GString) pattern = g_string_new(NULL);
        glob_append_literal(pattern, texts[i]);
        g_autoptr(GPtrArray) patterns = glob_expand_braces(pattern->str);
        assert_int_equal(patterns->len, 1);
        for (size_t j = 0; j < G_N_ELEMENTS(texts); j++)
            EXPECT(glob_matches(patterns->pdata[0], texts[j]) == (i == j), "%s on %s", pattern->str,
                   texts[j]);
    }
}

TEST(names_the_first_of_a_list_that_matches) {
    const char *items[] = {"docs", "src/*.c", "src"};
    struct globs globs = {items, G_N_ELEMENTS(items)};
    assert_string_equal(globs_match(globs, "src/a.c"), "src/*.c");
    assert_null(globs_match(globs, "tests/a.c"));
    assert_null(globs_match((struct globs){0}, "src/a.c"));
    g_autofree char *all = globs_describe(globs), *none = globs_describe((struct globs){0});
    assert_string_equal(all, "docs, src/*.c, src");
    assert_string_equal(none, "nothing");
}

TEST(excludes_only_from_the_items_before) {
    const char *items[] = {"src", "!**/*.sh", "!src/gen", "src/run.sh"}, *generated[] = {"src/gen/*.c"};
    struct globs globs = {items, G_N_ELEMENTS(items)};
    assert_null(globs_match(globs, "src/other.sh"));
    assert_string_equal(globs_match(globs, "src/run.sh"), "src/run.sh");
    assert_true(globs_cover(globs, "src/*.c"));
    assert_false(globs_cover(globs, generated[0]));
    assert_false(globs_may_overlap((struct globs){items, 3}, (struct globs){generated, 1}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_paths),
        cmocka_unit_test(does_not_try_every_way_to_share_out_folders),
        cmocka_unit_test(tells_apart_patterns_that_cannot_overlap),
        cmocka_unit_test(no_path_disproves_an_overlap_or_a_cover),
        cmocka_unit_test(expands_braces),
        cmocka_unit_test(excludes_only_from_the_items_before),
        cmocka_unit_test(limits_the_alternatives),
        cmocka_unit_test(finds_the_fixed_part),
        cmocka_unit_test(makes_a_literal_that_matches_itself_alone),
        cmocka_unit_test(names_the_first_of_a_list_that_matches),
    };
    return cmocka_run_group_tests_name("glob", tests, NULL, NULL);
}
