#include "tests/unit/unit.h"

#include "spec/event/outcome.h"
#include "verify/results/compare.h"

static char *recording(const char *name) {
    g_autofree char *path = g_build_filename("tests/fixtures/results", name, NULL);
    char *text = NULL;
    EXPECT(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    return text;
}

static struct subject whole(const char *text) {
    return (struct subject){text, strlen(text), false};
}

/* `source` is the name of a recording, or else output. */
static struct test_results *results_of(const char *source) {
    bool is_file = g_str_has_suffix(source, ".xml");
    g_autofree char *text =
        is_file || g_str_has_suffix(source, ".txt") ? recording(source) : g_strdup(source);
    return is_file ? results_read_file(whole(text), NULL) : results_read_output(whole(text));
}

static char *totals_of(const struct test_results *results) {
    if (!results)
        return g_strdup("none");
    g_autoptr(json_t) encoded = results_encode(results, NULL);
    return g_strdup_printf("%s %d/%d/%d", json_text(encoded, "runner"), (int)json_count(encoded, "passed"),
                           (int)json_count(encoded, "failed"), (int)json_count(encoded, "skipped"));
}

static bool has_failure(const struct test_results *results, const char *prefix) {
    bool found = false;
    for (guint i = 0; i < results->cases->len; i++) {
        const struct test_case *test = &g_array_index(results->cases, struct test_case, i);
        g_autofree char *text =
            g_strdup_printf("%s%s @%s:%d %s", test->is_load_error ? "load " : "", test->name,
                            test->file ?: "", test->line, test->message ?: "");
        found |= test->status == TEST_FAILED && g_str_has_prefix(text, prefix);
    }
    return found;
}

static const struct {
    const char *name, *totals, *failure;
} recordings[] = {
    {"pytest.txt", "pytest 4/4/2", "test_a.py::test_lib @test_a.py:6 json.decoder.JSONDecodeError"},
    {"pytest-quiet.txt", "pytest 4/4/2", "test_a.py::TestC::test_p[a - b] @test_a.py:20 AssertionError"},
    {"pytest-qq.txt", "pytest 4/4/2", "test_a.py::test_err @test_a.py:0 OSError: no db"},
    {"pytest-verbose.txt", "pytest 4/4/2", "test_a.py::test_bad @"},
    {"pytest-xdist.txt", "pytest 1/1/0", "test_a.py::test_bad @"},
    {"pytest-load-error.txt", "pytest 0/1/0", "load test_b.py @test_b.py:1 ModuleNotFoundError"},
    {"pytest-collect.txt", "pytest 0/0/0", NULL},
    {"pairs/pytest9q-base.txt", "pytest 2/4/0", "test_m.py::T::test_c @test_m.py:7 AssertionError"},
    {"unittest.txt", "unittest 3/4/2", "test_u.T.test_lib @/project/ut/test_u.py:8 json.decoder"},
    {"unittest-verbose.txt", "unittest 3/4/2", "load test_v @/project/ut/test_v.py:1 ModuleNotFoundError"},
    {"node-tap.txt", "node:test 5/3/3", "outer > inner > worse @/project/node/a.test.js:6 boom"},
    {"node-spec.txt", "node:test 5/3/3", "outer > inner > worse @/project/node/a.test.js:6 Error: boom"},
    {"jest.txt", "jest 4/2/2", "outer › inner › bad @j/a.test.js:2 assert.strictEqual"},
    {"jest-verbose.txt", "jest 4/2/2", "load j/b.test.js @j/b.test.js:1 Cannot find module"},
    {"vitest.txt", "vitest 4/2/2", "v/a.test.js > outer > inner > bad @v/a.test.js:2 AssertionError"},
    {"vitest-verbose.txt", "vitest 4/2/2", "load v/b.test.js @v/b.test.js:1 Error: Cannot find module"},
    {"mocha.txt", "mocha 3/1/1", "outer inner bad @test/a.js:2 AssertionError"},
    {"mocha-dot.txt", "mocha 3/1/1", "outer inner bad @test/a.js:2 AssertionError"},
    {"go.txt", "go test 2/5/0", "TestSub/bar @a_test.go:6 no"},
    {"go-verbose.txt", "go test 4/5/1", "TestPanic @/project/go/d/d_test.go:3 panic: runtime error"},
    {"go-json.txt", "go test 1/2/0", "load shop/c @c/c_test.go:3 undefined: nope"},
    {"go-none.txt", "go test 0/0/0", NULL},
    {"cargo.txt", "cargo test 4/1/1", "tests::bad @src/lib.rs:7 assertion `left == right` failed"},
    {"cargo-quiet.txt", "cargo test 4/1/1", "tests::bad @src/lib.rs:7 assertion"},
    {"ctest.txt", "ctest 1/2/2", "gone @:0 Not Run"},
    {"ctest-output.txt", "ctest 1/2/2", "bad @g.cc:3 Expected equality"},
    {"ctest-none.txt", "ctest 0/0/0", NULL},
    {"gtest.txt", "GoogleTest 2/2/2", "N/P.Is/1 @g.cc:7 Expected equality"},
    {"maven.txt", "Maven 1/2/1", "shop.CartTest.bad @shop/CartTest.java:3 java.lang.AssertionError"},
    {"maven-old.txt", "Maven 1/2/1", "shop.CartTest.bad @shop/CartTest.java:3 java.lang.AssertionError"},
    {"maven-quiet.txt", "Maven 1/2/1", "shop.CartTest.boom @shop/CartTest.java:4 java.lang.IllegalState"},
    {"maven-skipped.txt", "Maven 0/0/0", NULL},
};

TEST(reads_real_runners_with_either_line_ending) {
    for (size_t i = 0; i < G_N_ELEMENTS(recordings) * 2; i++) {
        const char *name = recordings[i / 2].name, *failure = recordings[i / 2].failure;
        g_autofree char *saved = recording(name);
        g_autoptr(GString) text = g_string_new(saved);
        g_string_replace(text, "\n", i % 2 ? "\033[0m\r\n" : "\n", 0);
        g_autoptr(TestResults) results = results_read_output(subject_of(text));
        g_autofree char *totals = totals_of(results);
        EXPECT(g_str_equal(totals, recordings[i / 2].totals), "%s: %s", name, totals);
        EXPECT(failure ? has_failure(results, failure) : results_found_no_tests(results), "%s", name);
    }
}

TEST(sums_any_two_runs_in_one_output) {
    for (size_t i = 0; i < G_N_ELEMENTS(recordings); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(recordings); j++) {
            /* It has no last line, so it runs on into a session that has no first. */
            if (contains(recordings[i].name, "-qq") && contains(recordings[j].name, "pytest"))
                continue;
            g_autofree char *first = recording(recordings[i].name), *second = recording(recordings[j].name),
                            *joined = g_strconcat(first, "\n", second, NULL);
            g_autoptr(TestResults) a = results_of(first), b = results_of(second), both = results_of(joined);
            for (int status = 0; status < TEST_STATUSES; status++)
                EXPECT(both->counts[status] == a->counts[status] + b->counts[status], "%s, then %s",
                       recordings[i].name, recordings[j].name);
        }
}

TEST(takes_nothing_else_for_a_test_run) {
    static const char *const rows[] = {
        "",
        "ok",
        "OK\n",
        "PASS\n",
        "FAIL\n",
        "ok 1\n",
        "1..5\n",
        "All 5 passed\n",
        "5 passed\n",
        "The 5 passed in 0.3s\n",
        "running 3 tests\n",
        "Ran 3 tests in 0.1s\n",
        "ok  \tdeployed\n",
        "# shop/c\nc.go:3:29: undefined: nope\n",
        "  ✔ built (20ms)\n  - uploaded\n",
        "PASS src/a.js\n",
        "===== ERRORS =====\nno disk\n",
        "[ 50%] Building C object\n[100%] Built target a\n",
        "ERROR: deploy (prod)\n",
        "Test project created\n",
        "a.c:3:1: error: expected ';'\n",
        "ok: [web1]\nweb1 : ok=2 changed=1 failed=0\n",
        "Tests: none\n",
        "[INFO] BUILD SUCCESS\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        EXPECT(!results_read_output(whole(rows[i])), "%s", rows[i]);
}

TEST(reads_files) {
    static const struct {
        const char *text, *totals, *failure;
    } rows[] = {
        {"pytest.xml", "JUnit XML 3/4/2", "test_a.test_lib @test_a.py:6 json.decoder"},
        {"maven.xml", "JUnit XML 1/2/1", "shop.CartTest.bad @CartTest.java:3 expected:<1>"},
        {"\xef\xbb\xbf<testsuites><testsuite><testsuite name='s'><testcase name='a' file='a.c' line='4'>\r\n"
         "<error><![CDATA[no \xff]]></error></testcase></testsuite><testcase "
         "name='b'/></testsuite></testsuites>",
         "JUnit XML 1/1/0", "a @a.c:4 no"},
        {"1..4\r\nok\r\nnot ok 2 - b\r\n# why\r\nok 3 # SKIP no\r\nnot ok 4 d # todo", "TAP 1/1/2",
         "b @:0 why"},
        {"1..3\nok 1\nBail out! no db\n", "TAP 1/1/0", "load Bail out! @:0 no db"},
        {"{\"results\": {\"tests\": [{\"name\": \"a\", \"status\": \"pending\"}, {\"name\": \"b\", "
         "\"status\": "
         "\"failed\", \"filePath\": \"b.js\", \"line\": 2, \"message\": \"no\\nmore\"}]}}",
         "CTRF 0/1/1", "b @b.js:2 no"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *text = g_str_has_suffix(rows[i].text, ".xml") ? recording(rows[i].text) : NULL;
        g_autoptr(TestResults) results = results_read_file(whole(text ?: rows[i].text), NULL);
        g_autofree char *totals = totals_of(results);
        EXPECT(g_str_equal(totals, rows[i].totals) && has_failure(results, rows[i].failure), "row %zu: %s", i,
               totals);
    }
    gsize size;
    g_autofree char *wide =
        g_convert("<?xml version='1.0' encoding='UTF-16'?><testsuite><testcase name='é'/></testsuite>", -1,
                  "UTF-16", "UTF-8", NULL, &size, NULL);
    g_autoptr(TestResults) results = results_read_file((struct subject){wide, size, false}, NULL);
    assert_string_equal(g_array_index(results->cases, struct test_case, 0).name, "é");
}

TEST(refuses_other_files_with_the_place) {
    static const char *const rows[][2] = {
        {"", "empty"},
        {"fine\n", "line 1"},
        {"<!-- -->\n<html/>", "line 2"},
        {"<testsuite>\n<testcase>", "line 2"},
        {"{}", "results.tests"},
        {"{\"results\": {\"tests\": [{}]}}", "results.tests[0]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;
        EXPECT(!results_read_file(whole(rows[i][0]), &error) && contains(error->message, rows[i][1]),
               "row %zu", i);
    }
}

static void expect_objection(const char *base, bool succeeded, const char *now, const char *clause,
                             const char *words) {
    g_autoptr(TestResults) before = base ? results_of(base) : NULL, after = results_of(now);
    struct objection found = results_object(base ? &(struct test_run){before, succeeded} : NULL, after);
    EXPECT(!g_strcmp0(found.clause, clause) && (!words || contains(found.message, words)),
           "%s\nthen\n%s\ngave %s", or_null(base), now, or_null(found.message));
    g_free(found.message);
}

TEST(judges_real_changes) {
    static const char *const rows[][4] = {
        {"pytest9q", "fixed", "skip", "exit"}, {"pytest9q", NULL, NULL, "stop"},
        {"pytest7qq", "fixed", "skip"},        {"unittestv", "fixed", "skip", "exit"},
        {"node20", "renamed", "skip"},         {"node20", NULL, "exit"},
        {"node22", "renamed", "skip"},         {"node22", NULL, "exit"},
        {"mocha", "renamed", "skip"},          {"mocha", NULL, "gone"},
        {"jest", "renamed", "gone", "exit"},   {"vitest", "renamed", "skip"},
        {"gov", "renamed", "exit", "late"},    {"goplain", "renamed"},
        {"cargo", "fixed", "skip", "exit"},    {"cargoq", "fixed", "skip", "exit"},
    };
    static const char *const clauses[] = {NULL, CLAUSE_TESTS_MISSING, CLAUSE_TESTS_UNREPORTED};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(clauses); j++) {
            if (!rows[i][j + 1])
                continue;
            g_autofree char *base = g_strdup_printf("pairs/%s-base.txt", rows[i][0]),
                            *now = g_strdup_printf("pairs/%s-%s.txt", rows[i][0], rows[i][j + 1]);
            expect_objection(base, false, now, clauses[j], NULL);
        }
}

#define SESSION "=== test session starts ===\n"
#define LISTED(lines, totals) "=== short test summary info ===\n" lines totals " in 0.01s\n"
#define ONE_FAILS LISTED("PASSED t.py::a\nFAILED t.py::b[x]\n", "1 failed, 1 passed")
#define NOT_LOADED LISTED("ERROR t.py\n", "1 error")
#define GO_PASS(name) "=== RUN   " name "\n--- PASS: " name " (0.00s)\n"
#define NODE_FILE(mark, path, total) mark " " path " (1.5ms)\nℹ " total " 1\nℹ duration_ms 2.5\n"

TEST(compares) {
    static const struct {
        const char *base;
        bool succeeded;
        const char *now, *clause, *words;
    } rows[] = {
        {NULL, false, "2 passed in 0.1s", NULL, NULL},
        {NULL, false, ONE_FAILS, CLAUSE_TESTS_FAILED, "1 failed test: t.py::b[x]"},
        {ONE_FAILS, false, ONE_FAILS, CLAUSE_TESTS_FAILED, NULL},
        {ONE_FAILS, true, ONE_FAILS, NULL, NULL},
        {ONE_FAILS, true, "1 failed, 1 passed in 0.1s", NULL, NULL},
        {ONE_FAILS, true, "2 failed in 0.1s", CLAUSE_TESTS_FAILED, NULL},
        {ONE_FAILS, true, LISTED("FAILED t.py::a\n", "1 failed, 1 passed"), CLAUSE_TESTS_FAILED, "t.py::a"},
        {"pairs/pytest9q-base.txt", false, "pairs/pytest9q-masked.txt", CLAUSE_TESTS_FAILED, NULL},
        {NULL, false, SESSION, CLAUSE_TESTS_UNREPORTED, "pytest ended without"},
        {SESSION, true, SESSION, NULL, NULL},
        {SESSION, false, "", CLAUSE_TESTS_UNREPORTED, NULL},
        {"1..3\nok 1\nok 2\nok 3\n", true, "1..3\nok 1\n", CLAUSE_TESTS_UNREPORTED, NULL},
        {NULL, false, "[==========] Running 1 test from 1 test suite.\n[ RUN      ] S.A\n",
         CLAUSE_TESTS_UNREPORTED, NULL},
        {"1 passed in 0.1s\n1..1\nok 1\n", true, "9 passed in 0.1s", CLAUSE_TESTS_UNREPORTED, "TAP"},
        {"no tests ran in 0.1s", false, "", NULL, NULL},
        {"maven-quiet.txt", false, "", NULL, NULL},
        {"maven.txt", false, "", CLAUSE_TESTS_UNREPORTED, NULL},
        {"maven.txt", false, "maven-skipped.txt", CLAUSE_TESTS_MISSING, NULL},
        {ONE_FAILS, false, "2 passed in 0.1s", NULL, NULL},
        {ONE_FAILS, false, "1 passed, 1 deselected in 0.1s", CLAUSE_TESTS_MISSING,
         "1 test that ran before is now missing"},
        {ONE_FAILS, false, LISTED("PASSED t.py::b[y]\nPASSED t.py::a\n", "2 passed"), NULL, NULL},
        {ONE_FAILS, false, LISTED("PASSED t.py::a\nPASSED t.py::c\n", "2 passed"), CLAUSE_TESTS_MISSING,
         "t.py::b[x]"},
        {ONE_FAILS, false, LISTED("PASSED t.py::a\nPASSED t.py::b[y]\n", "2 passed, 1 skipped"),
         CLAUSE_TESTS_MISSING, "skipped: t.py::b[x]"},
        {ONE_FAILS, false, "1 passed, 1 skipped in 0.1s\n9 passed in 0.1s", CLAUSE_TESTS_MISSING, NULL},
        {"pytest-nested.txt", false,
         LISTED("PASSED test_n.py::test_1\nPASSED test_n.py::test_n\nPASSED test_n.py::test_q\nPASSED "
                "test_n.py::test_z\n",
                "4 passed"),
         NULL, NULL},
        {"pytest-quiet.txt", false, "7 passed, 2 skipped in 0.1s", NULL, NULL},
        {"pytest-quiet.txt", false, "6 passed, 3 skipped in 0.1s", CLAUSE_TESTS_MISSING, NULL},
        {"pytest-xdist.txt", false, "7 passed, 2 skipped in 0.1s", NULL, NULL},
        {NOT_LOADED, false, "1 passed, 4 skipped in 0.1s", NULL, NULL},
        {NOT_LOADED, false, "1 skipped in 0.1s", CLAUSE_TESTS_MISSING, "no test"},
        {"1..2\nok 1 a\nok 2 a\n", true, "1..3\nok 1 a\nok 2 a # SKIP\nok 3 b\n", CLAUSE_TESTS_MISSING,
         "skipped: a"},
        {"1..2\nok 1 a\nok 2 a # SKIP\n", true, "1..2\nok 1 a # SKIP\nok 2 a\n", NULL, NULL},
        {"1..5\nok 1 a\nok 2 b\nok 3 c\nok 4 d\nok 5 e\n", true, "1..0 # SKIP\n", CLAUSE_TESTS_MISSING,
         "5 tests that ran before are now missing: a, b, c and 2 more"},
        {"1..1\nnot ok 1 /a/b/x in 5ms\n", true, "1..1\nnot ok 1 /c/x in 71ms\n", NULL, NULL},
        {NODE_FILE("✔", "/a/t.js", "pass"), true, NODE_FILE("✔", "/b/t.js", "pass"), NULL, NULL},
        {NODE_FILE("✖", "t.js", "fail"), false, NODE_FILE("✔", "t.js", "pass"), CLAUSE_TESTS_MISSING, NULL},
        {"AssertionError [ERR_ASSERTION]: no\n" NODE_FILE("✖", "t.js", "fail"), false,
         NODE_FILE("✔", "t.js", "pass"), NULL, NULL},
        {"FAIL\tm [build failed]\n", false, "ok  \tm\t0.1s\n", CLAUSE_TESTS_MISSING, NULL},
        {"FAIL\tm [build failed]\n", false, GO_PASS("TestA") "ok  \tm\t(cached)\n", NULL, NULL},
        {"ok  \tm\t0.1s\n", true, GO_PASS("TestA") "ok  \tm\t0.1s\n", NULL, NULL},
        {"ok  \tm\t0.1s\n", true, "?   \tm\t[no test files]\n", CLAUSE_TESTS_MISSING, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        expect_objection(rows[i].base, rows[i].succeeded, rows[i].now, rows[i].clause, rows[i].words);
}

TEST(needs_names_only_if_a_failure_may_be_skipped) {
    static const struct {
        const char *base, *now;
        bool needs;
    } rows[] = {
        {ONE_FAILS, "2 passed, 1 skipped in 0.1s", true},
        {ONE_FAILS, "2 passed in 0.1s", false},
        {ONE_FAILS, LISTED("PASSED t.py::a\nPASSED t.py::b[x]\n", "2 passed, 1 skipped"), false},
        {NOT_LOADED, "2 passed, 1 skipped in 0.1s", false},
        {"2 passed in 0.1s", "2 passed, 1 skipped in 0.1s", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(TestResults) base = results_of(rows[i].base), now = results_of(rows[i].now);
        EXPECT(results_need_names(base, now) == rows[i].needs, "row %zu", i);
    }
}

TEST(encodes_within_limits) {
    g_autoptr(GString) text = g_string_new("1..3000\n"), name = g_string_new("x");
    for (int i = 0; i < 200; i++)
        g_string_append(name, "é");
    for (int i = 1; i <= 3000; i++)
        g_string_append_printf(text, "%sok %d %s %d\n", i % 10 ? "" : "not ", i, name->str, i);
    g_autoptr(TestResults) now = results_of(text->str), base = results_of("1..2\nnot ok 1 a\nok 2 b\n");
    g_autoptr(json_t) encoded = results_encode(now, base), alone = results_encode(now, NULL);
    const json_t *cases = json_object_get(encoded, "cases");
    assert_int_equal(json_array_size(json_object_get(encoded, "failing")), 200);
    assert_int_equal(json_array_size(cases), 2000);
    assert_string_equal(json_text(json_array_get(cases, 199), "status"), "failed");
    assert_string_equal(json_text(json_array_get(cases, 200), "status"), "passed");
    assert_int_equal(strlen(json_text(json_array_get(cases, 0), "name")), 299);
    assert_int_equal(json_count(encoded, "fixed"), 1);
    assert_int_equal(json_count(encoded, "broken"), 300);
    assert_null(json_object_get(alone, "fixed"));
}

TEST(never_objects_to_a_run_compared_with_itself) {
    for (guint32 seed = 1; seed <= 1000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = g_string_new(NULL);
        for (int part = 0; part < 3; part++) {
            g_autofree char *saved =
                recording(recordings[g_rand_int(random) % G_N_ELEMENTS(recordings)].name);
            g_auto(GStrv) lines = g_strsplit(saved, "\n", -1);
            for (char **line = lines; *line; line++)
                if (g_rand_int_range(random, 0, 10))
                    g_string_append_printf(text, "%s\n", *line);
        }
        g_autoptr(TestResults) results = results_read_output(subject_of(text));
        struct objection found = results_object(&(struct test_run){results, true}, results);
        EXPECT(!found.clause, "seed %u: %s", seed, found.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_real_runners_with_either_line_ending),
        cmocka_unit_test(sums_any_two_runs_in_one_output),
        cmocka_unit_test(takes_nothing_else_for_a_test_run),
        cmocka_unit_test(reads_files),
        cmocka_unit_test(refuses_other_files_with_the_place),
        cmocka_unit_test(judges_real_changes),
        cmocka_unit_test(compares),
        cmocka_unit_test(needs_names_only_if_a_failure_may_be_skipped),
        cmocka_unit_test(encodes_within_limits),
        cmocka_unit_test(never_objects_to_a_run_compared_with_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
