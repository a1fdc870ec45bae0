#include "tests/unit/unit.h"

#include "spec/plan/test_paths.h"

static void expect_role(enum test_role role, const char *list) {
    g_auto(GStrv) paths = g_strsplit(list, " ", -1);
    for (char **path = paths; *path; path++)
        EXPECT(test_role_of(*path) == role, "%s has role %d", *path, test_role_of(*path));
}

TEST(knows_cases) {
    expect_role(
        TEST_ROLE_CASES,
        "tests/test_a.py app/tests.py a_test.go src/a.test.tsx a.spec.js test/a.mjs __tests__/a.js "
        "tests/a.rs "
        "src/a/tests.rs src/test/java/ATest.java m/src/test/scala/ASpec.scala test_a.c a_unittest.cc "
        "spec/a_spec.rb tests/ATest.php A.Tests/BTests.cs Tests/ATests/B/CTests.swift test/a_test.exs "
        "test/a_test.dart t/a.t a.bats test.sh src/main/a.test.ts test_caf\xe9.py");
}

TEST(knows_support) {
    expect_role(
        TEST_ROLE_SUPPORT,
        "tests/__init__.py tests/fixtures/a.js pkg/testdata/go.mod src/__mocks__/a.js src/snapshots/a.snap "
        "a.ambr A.b.approved.txt ui/a.stderr expected/a.txt a.expected a.golden expected_output.txt "
        "spec/spec_helper.rb src/test/resources/a.xml tests/fixtures/p/src/main/A.java t/lib/A.pm "
        "tests/fixtures/p/package.json");
}

TEST(knows_settings) {
    expect_role(
        TEST_ROLE_SETTINGS,
        "conftest.py src/conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py .coveragerc "
        "src/sitecustomize.py a.pth pytest.py unittest/__main__.py jest.config.js vitest.config.mts "
        "vitest.setup.ts src/setupTests.js karma.conf.js .mocharc.yml .rspec phpunit.xml.dist "
        "CTestCustom.cmake .config/nextest.toml .mvn/maven.config run_tests.sh runtests.py test.mk "
        "tests/CMakeLists.txt");
}

TEST(leaves_source_that_looks_like_tests) {
    expect_role(
        TEST_ROLE_NONE,
        "cmd/a/test.go src/commands/test.ts src/it/a.json src/abTest/a.ts latest.py contest.c Contest.java "
        "attestation/a.go spec/plan/plan.c spec/openapi.yaml "
        "numpy/testing/a.py src/testing.py shop/fixtures/a.json expected.hpp expected/a.hpp "
        "docs/testing.md tests/requirements.txt requirements-test.txt src/main/java/test/LoadTest.java "
        "src/pytest.py weights/a.pth openapi.spec.yaml node_modules/a/test/a.js pyproject.toml");
}

TEST(knows_globs_for_tests_alone) {
    static const char *const for_tests[] = {
        "tests",           "tests/**",         "src/test",    "**/*_test.go", "**/test_*.py",
        "src/**/*.test.*", "**/__snapshots__", "conftest.py", "**/test_*"};
    static const char *const others[] = {"src", "**", "*.py", "src/*", "*test*", "src/main", "*.*"};
    for (size_t i = 0; i < G_N_ELEMENTS(for_tests); i++)
        EXPECT(glob_is_for_tests(for_tests[i]), "%s", for_tests[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        EXPECT(!glob_is_for_tests(others[i]), "%s", others[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(knows_cases),
        cmocka_unit_test(knows_support),
        cmocka_unit_test(knows_settings),
        cmocka_unit_test(leaves_source_that_looks_like_tests),
        cmocka_unit_test(knows_globs_for_tests_alone),
    };
    return cmocka_run_group_tests_name("test_paths", tests, NULL, NULL);
}
