/* Our JSON reader agrees with Jansson's wherever that accepts, and what it reads can be written and read
 * back. */
#include "tests/fuzz/fuzz.h"

#include "spec/text/json.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data, *newline = memchr(text, '\n', size);
    size = newline ? (size_t)(newline - text) : size;
    g_autoptr(json_t) ours = json_read(text, size, JSON_PARSER_MAX_DEPTH);
    /* Jansson's lexer passes over a NUL between tokens. */
    g_autoptr(json_t) theirs = memchr(text, 0, size) ? NULL : json_loadb(text, size, JSON_DECODE_ANY, NULL);
    g_assert(!theirs || json_equal(ours, theirs));
    if (!ours)
        return 0;
    g_autoptr(GString) written = g_string_new(NULL);
    json_put(written, NULL, ours);
    g_autoptr(json_t) again = json_read(written->str, written->len, JSON_PARSER_MAX_DEPTH);
    g_assert(again && g_utf8_validate_len(written->str, written->len, NULL));
    return 0;
}
