/* Any text is a table or is refused with a place. A table that is written out again reads as the same rows,
 * and any bytes have a slug that is short, valid and its own slug. */
#include "tests/fuzz/fuzz.h"

#include "spec/text/slug.h"
#include "spec/text/table.h"
#include "spec/text/text.h"

#include <string.h>

enum { MAX_ROWS = 50 };

static void append_record(GString *out, json_t *row, bool as_header) {
    const char *name;
    json_t *value;
    json_object_foreach(row, name, value) {
        g_autoptr(GString) field = g_string_new(as_header ? name : json_string_value(value));
        g_string_replace(field, "\"", "\"\"", 0);
        g_string_append_printf(out, "\"%s\"|", field->str);
    }
    g_string_append_c(out, '\n');
}

static void check_table(const char *text, bool is_tsv) {
    g_autoptr(GError) error = NULL;
    size_t offset = 0;
    g_autoptr(json_t) rows = table_parse(text, is_tsv, MAX_ROWS, &offset, &error);
    g_assert(!rows != !error && offset <= strlen(text) && json_array_size(rows) <= MAX_ROWS);
    if (!json_array_size(rows))
        return;
    g_autoptr(GString) written = g_string_new("sep=|\n");
    append_record(written, json_array_get(rows, 0), true);
    for (size_t i = 0; i < json_array_size(rows); i++)
        append_record(written, json_array_get(rows, i), false);
    g_autoptr(json_t) again = table_parse(written->str, is_tsv, MAX_ROWS, &offset, NULL);
    g_assert(json_equal(rows, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autofree char *text = text_decode(bytes, &(bool){0});
    check_table(text, false);
    check_table(text, true);

    g_autofree char *value = g_strndup((const char *)data, size), *slug = slug_of(value ?: ""),
                    *again = slug_of(slug);
    g_assert(g_utf8_validate(slug, -1, NULL) && strlen(slug) <= MAX_SLUG_SIZE);
    g_assert(g_str_equal(slug, again));
    return 0;
}
