/* test_paths.h: which of a project's files are its tests, by the conventions of the main ecosystems. Paths
 * are from the project's root, and only their names are looked at. */
#pragma once

#include <stdbool.h>

enum test_role {
    TEST_ROLE_NONE,
    TEST_ROLE_CASES,    /* a runner takes tests from it */
    TEST_ROLE_SUPPORT,  /* a helper, fixture, mock, snapshot or expected output */
    TEST_ROLE_SETTINGS, /* all of it tells a runner what to run, or how: conftest.py, jest.config.js */
};

/* A file that holds tests or their settings beside other things has no role: see verify/originals/. */
enum test_role test_role_of(const char *path);

static inline bool path_is_test(const char *path) {
    return test_role_of(path) != TEST_ROLE_NONE;
}

/* Whether the glob is one for tests alone, as a folder of them is, or a pattern for their names. */
bool glob_is_for_tests(const char *pattern);
