/* The Common Test Report Format. */
#include "spec/text/failure.h"
#include "spec/text/json.h"
#include "spec/text/text.h"
#include "verify/results/account.h"

#include <string.h>

bool ctrf_read(const char *text, GPtrArray *entries, GError **error) {
    static const char *const statuses[] = {"passed", "failed", "skipped", "pending", "other", NULL};
    g_autoptr(json_t) report = json_parse(text, strlen(text), error);
    if (!report)
        return false;
    const json_t *tests = json_object_get(json_object_get(report, "results"), "tests");
    if (!json_is_array(tests))
        return fail(error, "results.tests: CTRF has a list of tests here");
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i), *suite = json_object_get(test, "suite");
        int status = text_index(statuses, json_text(test, "status") ?: "");
        if (!json_text(test, "name") || status < 0)
            return fail(error,
                        "results.tests[%zu]: a test needs a name, and a status of passed, failed, skipped, "
                        "pending or other",
                        i);
        struct entry *entry = entry_new(json_text(test, "name"), (enum test_status)MIN(status, TEST_SKIPPED));
        g_ptr_array_add(entries, entry);
        entry->suite =
            g_strdup(json_text(test, "filePath") ?: json_string_value(json_array_get(suite, 0) ?: suite));
        g_autofree char *line = g_strdup_printf("%" G_GINT64_FORMAT, json_count(test, "line"));
        entry_locate(entry, json_text(test, "filePath"), line, INNERMOST_FIRST);
        entry_explain(entry, json_text(test, "message"));
    }
    return true;
}
