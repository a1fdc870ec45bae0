#include "runner/report/csv.h"

#include "spec/text/text.h"

#include <string.h>

void csv_put_text(GString *row, const char *text) {
    g_autoptr(GString) cell = g_string_new(NULL);
    text_append_printable(cell, text ?: "");
    char first = cell->str[strspn(cell->str, " \t\n")];
    if (first && strchr("=+-@", first))
        g_string_prepend_c(cell, '\'');
    /* Some locales' spreadsheets split at semicolons or tabs. */
    const char *quote = strpbrk(cell->str, "\",;\t\n") ? "\"" : "";
    g_string_append(row, quote);
    for (const char *p = cell->str; *p; p++)
        g_string_append_c(*p == '"' ? g_string_append_c(row, '"') : row, *p);
    g_string_append_c(g_string_append(row, quote), ',');
}

void csv_put_count(GString *row, gint64 count) {
    g_string_append_printf(row, "%ld,", count);
}

void csv_put_real(GString *row, double real, int decimals) {
    g_string_append_printf(row, "%.*f,", decimals, real);
}

void csv_end_row(GString *row) {
    g_string_append(g_string_truncate(row, row->len - 1), "\r\n");
}
