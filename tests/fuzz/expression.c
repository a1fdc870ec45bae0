/* Any text is an expression or is refused with a message, and passing over operands never changes its value.
 */
#include "tests/fuzz/fuzz.h"

#include "spec/plan/expression.h"

#include <string.h>

/* The reference's length picks its value, so that the fuzzer can reach every type. */
static bool resolve(G_GNUC_UNUSED struct resolver *resolver, const char *const *path, json_t **value,
                    G_GNUC_UNUSED GError **error) {
    static const char *const values[] = {"",  "null", "true",    "false", "0",
                                         "1", "1.5",  "\"1.5\"", "\"\"",  "[1,{}]"};
    const char *text = values[strlen(path[0]) % G_N_ELEMENTS(values)];
    *value = json_parse(text, strlen(text), NULL);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_utf8_make_valid((const char *)data, (gssize)size);
    g_autoptr(json_t) eager = NULL, lazy = NULL;
    g_autoptr(GError) error = NULL;
    bool sound =
        expression_evaluate(text, strlen(text), &(struct resolver){.resolve = resolve}, &eager, &error);
    g_assert(sound == !error);
    g_assert(sound == expression_evaluate(text, strlen(text),
                                          &(struct resolver){.resolve = resolve, .lazy = true}, &lazy, NULL));
    g_assert(eager == lazy || json_equal(eager, lazy));
    return 0;
}
