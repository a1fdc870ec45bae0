/* results.h: what a test runner said of its tests. All of it is safe in any thread, and takes time in
 * proportion to the text. */
#pragma once

#include "spec/text/regex.h"

enum test_status { TEST_PASSED, TEST_FAILED, TEST_SKIPPED, TEST_STATUSES };

/* Its texts are UTF-8, and not masked. */
struct test_case {
    const char *name;
    enum test_status status;
    bool is_load_error;  /* it is no test, but a file or package whose tests could not be built or loaded */
    const char *file;    /* of a failure: where it is, as the runner printed that; or NULL */
    int line;            /* from 1, or 0 */
    const char *message; /* of a failure: one line, or NULL */
};

/* It is counted, and never changes once it has been read. */
typedef struct test_results {
    gint64 counts[TEST_STATUSES]; /* a load error is among the failed */
    GArray *cases;                /* of struct test_case: those that were named, which need not be all */
    GPtrArray *accounts;          /* private: see account.h */
} TestResults;

/* Reads a command's stdout and stderr, in which any number of runners may have reported. NULL if there is no
 * sign of one. A runner that began and did not finish, or that found no test, is such a sign. */
struct test_results *results_read_output(struct subject output);
/* Reads JUnit XML, TAP or CTRF. NULL, with the place and the cause, if it is none of them. */
struct test_results *results_read_file(struct subject content, GError **error);

struct test_results *results_ref(struct test_results *results);
void results_unref(struct test_results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TestResults, results_unref)

/* Whether each runner that began also gave its account, and none had a test or a load error to tell of. */
bool results_found_no_tests(const struct test_results *results);
/* Whether that is so, and they come from a build tool that says it on its way to any goal, such as a
 * deployment. */
bool results_are_of_a_build(const struct test_results *results);
/* `results` may be NULL. */
bool results_have_load_error(const struct test_results *results);
/* Whether one of the runners can be asked to say more. */
bool results_name_on_request(const struct test_results *results);
