/* csv.h: rows of RFC 4180 CSV that a spreadsheet can open safely. Each cell ends in a comma, until the row
 * ends. */
#pragma once

#include <glib.h>

/* `text` is UTF-8, or NULL for an empty cell. It loses its control characters, and gains a leading apostrophe
 * if a spreadsheet would take it for a formula. */
void csv_put_text(GString *row, const char *text);
void csv_put_count(GString *row, gint64 count);
void csv_put_real(GString *row, double real, int decimals);
/* After at least one cell. */
void csv_end_row(GString *row);
