/* Any bytes give results or none. Results can be encoded, and show no failure, silence or loss when they are
 * compared with themselves. */
#include "tests/fuzz/fuzz.h"

#include "verify/results/compare.h"

static void check(const struct test_results *results, const struct test_results *other) {
    if (!results)
        return;
    g_assert(!results_object(&(struct test_run){results, true}, results).clause);
    g_free(results_object(&(struct test_run){other, false}, results).message);
    results_need_names(other, results);
    g_autoptr(json_t) encoded = results_encode(results, results);
    g_assert(json_is_array(json_object_get(encoded, "cases")) && !json_count(encoded, "fixed"));
    for (guint i = 0; i < results->cases->len; i++) {
        const struct test_case *test = &g_array_index(results->cases, struct test_case, i);
        g_assert(g_utf8_validate(test->name, -1, NULL) && g_utf8_validate(test->message ?: "", -1, NULL) &&
                 g_utf8_validate(test->file ?: "", -1, NULL));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct subject text = {(const char *)data, size, false};
    g_autoptr(TestResults) whole = results_read_output(text);
    g_autoptr(TestResults) half = results_read_output((struct subject){text.bytes, size / 2, false});
    check(whole, half);
    check(half, whole);

    g_autoptr(GError) error = NULL;
    g_autoptr(TestResults) file = results_read_file(text, &error);
    g_assert(!file != !error);
    check(file, whole);
    return 0;
}
